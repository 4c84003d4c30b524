"""The route for a study's summary."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, ConfigDict

from dropstudy import results
from dropstudy.api.inputs import StudyId, TheService
from dropstudy.api.studies import Offset

router = APIRouter(prefix="/studies", tags=["analysis"])


class SummaryPage(BaseModel):
    """Means, intervals and comparisons over seeds."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    total: int
    """How many cells have a row so far."""
    rows: list[dict[str, Any]]
    """For each cell: its settings, `seeds`, `diverged`, `rank`, `comparison`, `p_adjusted`, and each measure's
    `.mean`, `.ci_low` and `.ci_high`."""
    best: dict[str, Any] | None
    """The row with the lowest mean validation error, among cells with all their seeds and the fewest diverged."""
    verdict: str
    """`winner`, `no_clear_winner`, `too_few_seeds`, `one_cell`, `incomplete`, `diverged` or `several_datasets`."""
    message: str
    findings: list[dict[str, Any]]
    """`best`, `verdict` and `message` for each data set."""
    correlations: list[dict[str, Any]]
    """The rank correlation of each layer's sparsity with each noise level that varies."""


@router.get("/{id}/summary", response_model=SummaryPage, responses={200: {"content": {"text/csv": {}}}})
def get_summary(
    service: TheService,
    id: StudyId,
    sort: Annotated[str, Query(description="Columns, such as `rank`; `-` in front of one reverses it.")] = "",
    limit: Annotated[int | None, Query(ge=0, le=2**53, description="By default, every cell.")] = None,
    offset: Offset = 0,
    format: Literal["json", "csv"] = "json",
) -> Response:
    """Which cell is best, and whether the difference is real. Also answers while the study runs."""
    from dropstudy.analysis.answer import answer  # SciPy would slow the server's start.
    from dropstudy.analysis.summary import summary_of

    summary = summary_of(service.store, service.study(id))
    query = results.Query(sort=[key.strip() for key in sort.split(",") if key.strip()], offset=offset, limit=limit)
    total, page = results.select(summary.table, query)
    if format == "csv":
        headers = {"Content-Disposition": f'attachment; filename="{id}-summary.csv"'}
        return Response(results.to_csv(page), headers=headers, media_type="text/csv")
    return Response(answer(summary, total, page), media_type="application/json")
