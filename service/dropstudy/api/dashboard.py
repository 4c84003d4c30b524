"""The dashboard: a public shell that holds no study's data, and the parts of pages that its script asks for."""

from typing import Annotated, Any, Literal, get_args

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse, HTMLResponse

from dropstudy.analysis import images
from dropstudy.api.charts import analysed
from dropstudy.api.inputs import TheService, read_body
from dropstudy.api.studies import Offset
from dropstudy.errors import NotFoundError
from dropstudy.study import parse_definition, shipped_studies
from dropstudy.study.limits import MAX_DEFINITION_BYTES
from dropstudy.web import STATIC, pages
from dropstudy_trainer.data import SOURCES, DataError, needs_download
from dropstudy_trainer.errors import SpecError
from dropstudy_trainer.objectives import OBJECTIVES
from dropstudy_trainer.schemes import registry
from dropstudy_trainer.spec import DEFAULT_LEARNING_RATE, ActivationName

router = APIRouter(include_in_schema=False)

STUDIES_PER_PAGE = 50
MOST_CELLS = 1000
MOST_COLUMNS = 1000
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_HEADERS = {"Content-Security-Policy": POLICY, "X-Content-Type-Options": "nosniff", "Cache-Control": "no-cache"}
# Python takes types from the system, and Windows may call a script plain text.
_MEDIA = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_FILES = {path.name: path for path in STATIC.iterdir() if path.suffix in _MEDIA}


def _html(template: str, **values: Any) -> Response:
    return HTMLResponse(pages.page(template, **values), headers=_HEADERS)


@router.get("/")
def get_shell(service: TheService) -> Response:
    return _html("index", locked=bool(service.settings.token), script_version=images.script_version())


@router.get("/static/vega.js")
def get_vega() -> Response:
    """The shell puts the version in the address, so a browser may keep this."""
    return Response(images.script(), headers=_HEADERS | {"Cache-Control": "max-age=31536000"}, media_type=_MEDIA[".js"])


@router.get("/static/{name}")
def get_static(name: str) -> Response:
    if name not in _FILES:
        raise NotFoundError("path", "not found", name)
    return FileResponse(_FILES[name], headers=_HEADERS, media_type=_MEDIA[_FILES[name].suffix])


@router.get("/ui/studies")
def get_list(service: TheService, offset: Offset = 0) -> Response:
    records, size = service.studies(), STUDIES_PER_PAGE
    offset = offset if offset < len(records) else 0
    return _html("studies", records=records[offset : offset + size], offset=offset, size=size, total=len(records))


@router.get("/ui/studies/{id}")
def get_state(service: TheService, id: str) -> Response:
    try:
        return _html("state", record=service.study(id))
    except NotFoundError:
        return _html("missing")


@router.get("/ui/studies/{id}/findings")
def get_findings(service: TheService, id: str, cells: Annotated[int, Query(ge=1)] = 10) -> Response:
    return _html("findings", study=analysed(service, id), most=min(cells, MOST_CELLS), limit=MOST_CELLS)


@router.get("/ui/studies/{id}/{part}")
def get_part(service: TheService, id: str, part: Literal["charts", "details"]) -> Response:
    return _html(part, study=analysed(service, id))


@router.get("/ui/datasets")
def get_datasets(service: TheService) -> Response:
    return _html("datasets", datasets=service.store.datasets.all())


@router.get("/ui/datasets/{name}")
def get_dataset(service: TheService, name: str) -> Response:
    return _html("dataset", about=service.store.datasets.find(name), most=MOST_COLUMNS)


@router.get("/ui/new")
def get_composer(service: TheService, ready: str = "", copy: str = "", dataset: str = "") -> Response:
    shipped = {name: path.read_text(encoding="utf-8") for name, path in shipped_studies().items()}
    text, uploaded = (
        pages.as_yaml(service.definition(copy)) if copy else shipped.get(ready, ""),
        service.store.datasets.names(),
    )
    if text and dataset in uploaded:
        text = pages.as_yaml(parse_definition(text.encode()) | {"name": f"{ready} on {dataset}", "dataset": dataset})
    return _html(
        "new",
        text=text,
        ready=shipped,
        chosen=ready,
        datasets=[*SOURCES, *uploaded],
        schemes=list(registry()),
        activations=get_args(ActivationName),
        objectives=list(OBJECTIVES),
        optimizers=list(DEFAULT_LEARNING_RATE),
    )


@router.post("/ui/plan")
async def post_plan(service: TheService, request: Request) -> Response:
    """A definition that is half typed is no failed request, so its fault is shown where the plan would be."""

    def planned(body: bytes) -> Response:
        from dropstudy.analysis.ranking import MIN_SEEDS

        study = service.expand(parse_definition(body))
        if absent := sorted(filter(needs_download, {cell.dataset.name for cell in study.cells})):
            return _html("plan", absent=absent)  # Picking a name from a list must not start a download.
        return _html("plan", plan=service.plan(study), least_seeds=MIN_SEEDS)

    try:
        return await run_in_threadpool(planned, await read_body(request, MAX_DEFINITION_BYTES))
    except (SpecError, DataError) as error:
        return _html("plan", problem=str(error).encode(errors="replace").decode())
