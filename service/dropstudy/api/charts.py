"""Routes for a study's charts and its report."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Annotated, Literal

from fastapi import APIRouter, Path, Response
from pydantic import BaseModel

from dropstudy.analysis import images
from dropstudy.api.inputs import StudyId, TheService
from dropstudy.errors import NotFoundError
from dropstudy.service import Service
from dropstudy.web import pages

if TYPE_CHECKING:
    from dropstudy.web.analysed import Analysed

router = APIRouter(prefix="/studies", tags=["analysis"])

_MEDIA = {"json": "application/json", "png": "image/png", "svg": "image/svg+xml", "pdf": "application/pdf"}


class Chart(BaseModel):
    """A chart that the study's rows allow."""

    name: str
    title: str
    note: str


def analysed(service: Service, study: str) -> Analysed:
    from dropstudy.web.analysed import Analysed  # SciPy would slow the server's start.

    return Analysed(service.store, service.study(study))


@router.get("/{id}/charts")
def list_charts(service: TheService, id: StudyId) -> list[Chart]:
    """Which charts there are depends on what the study varies, and on the rows so far."""
    return [Chart(name=f.name, title=f.title, note=f.note) for f in analysed(service, id).figures.values()]


@router.get(
    "/{id}/charts/{name}", response_class=Response, responses={200: {"content": {m: {} for m in _MEDIA.values()}}}
)
def get_chart(
    service: TheService,
    id: StudyId,
    name: Annotated[str, Path(examples=["ranking"])],
    format: Literal["json", "png", "svg", "pdf"] = "json",
) -> Response:
    """One chart, as Vega-Lite with its data or as an image."""
    figures = analysed(service, id).figures
    if name not in figures:
        raise NotFoundError("name", f"this study's charts are: {', '.join(figures) or 'none yet'}", name)
    spec = figures[name].spec()
    content = json.dumps(spec).encode() if format == "json" else images.render([spec], format)[0]
    headers = {"Content-Disposition": f'inline; filename="{id}-{name}.{format}"'}
    return Response(content, headers=headers, media_type=_MEDIA[format])


@router.get("/{id}/report", response_class=Response, responses={200: {"content": {"text/html": {}}}})
def get_report(service: TheService, id: StudyId) -> Response:
    """The findings, the leading cells and every chart, in one HTML file."""
    headers = {"Content-Disposition": f'attachment; filename="{id}-report.html"'}
    return Response(pages.report(analysed(service, id)), headers=headers, media_type="text/html")
