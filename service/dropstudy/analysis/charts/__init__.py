"""Every chart, defined once. The dashboard, the report and the image formats all draw the same Vega-Lite."""

from collections.abc import Mapping
from typing import Any

from dropstudy.analysis.charts import heat, ranks, search, sweeps, training
from dropstudy.analysis.charts.figure import Figure
from dropstudy.analysis.charts.points import Points
from dropstudy.analysis.summary import Summary

__all__ = ["Figure", "figures"]


def figures(summary: Summary, searches: Mapping[str, Any] | None = None) -> dict[str, Figure]:
    """The charts that the rows so far allow, by name. `searches` is the study's search report, if it has one."""
    if not len(summary.table):
        return {}
    points = Points(summary)
    found = [
        *ranks.figures(points),
        *(search.figures(searches) if searches else ()),
        *sweeps.figures(points, scattered=bool(searches)),
        *(() if searches else heat.figures(points)),
        *training.figures(points),
    ]
    return {figure.name: figure for figure in found}
