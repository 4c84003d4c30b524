"""Routes under /studies."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel

from dropstudy import results
from dropstudy.api.inputs import DEFINITION_BODY, Definition, StudyId, TheService
from dropstudy.store import StudyRecord

router = APIRouter(prefix="/studies", tags=["studies"])

DEFAULT_PAGE = 1000
MOST_PAGE = 10_000
_PARQUET = "application/vnd.apache.parquet"
_NOT_FILTERS = ("sort", "limit", "offset", "columns", "format")
Offset = Annotated[int, Query(ge=0, le=2**53, description="How many to skip.")]


class Page(BaseModel):
    """`total` counts every row that matches, on this page or not."""

    total: int
    rows: list[dict[str, Any]]


@router.post("", status_code=201, openapi_extra=DEFINITION_BODY)
def submit_study(service: TheService, definition: Definition, response: Response) -> StudyRecord:
    """Start a study. Only trials without a stored row are trained."""
    record = service.submit(definition)
    response.headers["Location"] = f"/studies/{record.id}"
    return record


@router.get("")
def list_studies(
    service: TheService, limit: Annotated[int | None, Query(ge=0, le=2**53)] = None, offset: Offset = 0
) -> list[StudyRecord]:
    """Every study in the store, newest first, including those of `dropstudy run`."""
    return service.studies()[offset:][:limit]


@router.get("/{id}")
def get_study(service: TheService, id: StudyId) -> StudyRecord:
    """A study's status, progress and time left."""
    return service.study(id)


@router.get("/{id}/definition")
def get_definition(service: TheService, id: StudyId) -> dict[str, Any]:
    """The definition as it was submitted."""
    return service.definition(id)


@router.get("/{id}/results", response_model=Page, responses={200: {"content": {"text/csv": {}, _PARQUET: {}}}})
def get_results(
    service: TheService,
    id: StudyId,
    request: Request,
    sort: Annotated[list[str] | None, Query(description="Columns; `-` in front of one reverses it.")] = None,
    columns: Annotated[list[str] | None, Query(description="Names or patterns; `*` includes the curves.")] = None,
    limit: Annotated[int | None, Query(ge=0, le=2**53, description="For JSON: 1,000, and at most 10,000.")] = None,
    offset: Offset = 0,
    format: Literal["json", "csv", "parquet"] = "json",
) -> Response:
    """The rows so far. Any other parameter is a filter, such as `noise.input=0.2`; repeat it to allow more values."""
    given = request.query_params
    filters = {name: given.getlist(name) for name in given if name not in _NOT_FILTERS}
    if format == "json":
        limit = DEFAULT_PAGE if limit is None else min(limit, MOST_PAGE)
    total, page = results.select(service.rows(id), results.Query(filters, _split(sort), _split(columns), offset, limit))
    if format == "json":
        return Response(results.to_page(total, page), media_type="application/json")
    headers = {"Content-Disposition": f'attachment; filename="{id}.{format}"'}
    if format == "csv":
        return Response(results.to_csv(page), headers=headers, media_type="text/csv")
    return Response(results.to_parquet(page), headers=headers, media_type=_PARQUET)


@router.post("/{id}/cancel")
def cancel_study(service: TheService, id: StudyId) -> StudyRecord:
    """Stop a study and keep its rows. Trials that another study wants go on."""
    return service.cancel(id)


@router.post("/{id}/resume")
def resume_study(service: TheService, id: StudyId) -> StudyRecord:
    """Train what a cancelled, interrupted or failed study still lacks."""
    return service.resume(id)


@router.delete("/{id}", status_code=204)
def delete_study(service: TheService, id: StudyId) -> None:
    """Cancel and remove a study, with those of its trials that no other study uses."""
    service.delete(id)


def _split(values: list[str] | None) -> list[str]:
    return [part.strip() for value in values or () for part in value.split(",") if part.strip()]
