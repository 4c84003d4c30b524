"""The leading cells, and each scheme at its best, side by side."""

from collections.abc import Iterator

import altair as alt
import numpy as np

from dropstudy.analysis.cells import Indices
from dropstudy.analysis.charts.figure import (
    BLUE,
    GREY,
    HEIGHT,
    ORANGE,
    PERCENT,
    RED,
    WIDTH,
    Datum,
    Figure,
    if_any,
    tooltip,
)
from dropstudy.analysis.charts.points import Points, interval, label, rows_note

_MOST = 12
_KEY = "Dot and line: test error, with its 95% interval over seeds. Diamond: validation error."
_BAND = " Band: the test set's own 95% interval for the best cell."


def figures(points: Points) -> Iterator[Figure]:
    if not len(points.sound):
        return
    yield _figure(points, "ranking", "The leading cells, by validation error", points.sound[:_MOST])
    if "scheme" in points.axes and len(best := points.groups(["scheme"])[1]) > 1:
        yield _figure(points, "schemes", "Each scheme at its best setting", best)


def _figure(points: Points, name: str, title: str, chosen: Indices) -> Figure:
    rows = points.rows(chosen, "test_error", "validation_error", "test_set")
    data: list[Datum] = []
    for row in rows:
        datum = {"label": label(row, points.axes) or "the only setting", "best": row["comparison"] == "best"}
        if row["diverged"]:
            data.append(datum | {"trouble": f"{row['diverged']} of {row['seeds']} seeds diverged"})
        else:
            data.append(datum | interval(row, "test_error") | {"validation": row["validation_error.mean"]})
    banded = bool(not np.any(points.cells.data) and data[0]["best"] and "mean" in data[0])
    if banded:
        data[0] |= {"from": rows[0]["test_set.ci_low"], "to": rows[0]["test_set.ci_high"]}
    return Figure(name, title, _KEY + _BAND * banded + rows_note(points.axes), data, lambda: _draw(data))


def _draw(data: list[Datum]) -> alt.LayerChart | alt.FacetChart:
    def x(field: str) -> alt.X:
        return alt.X(f"{field}:Q", title="error", scale={"zero": False, "padding": 8}, axis={"format": PERCENT})

    labels = [datum["label"] for datum in data]
    cells = alt.Chart().encode(y=alt.Y("label:N", title=None, scale={"domain": labels}))
    marks = cells.encode(
        color=alt.condition("datum.best", alt.value(ORANGE), alt.value(BLUE)),
        tooltip=tooltip(mean="test error", low="from", high="to", validation="validation error"),
    )
    return alt.layer(
        *if_any(data, "to", alt.Chart().mark_rect(color=ORANGE, opacity=0.1).encode(x=x("from"), x2="to:Q")),
        marks.mark_rule(strokeWidth=2).encode(x=x("low"), x2="high:Q"),
        cells.mark_point(shape="diamond", color=GREY, size=45, strokeWidth=1.5).encode(x=x("validation")),
        marks.mark_circle(size=70, opacity=1).encode(x=x("mean")),
        *if_any(data, "trouble", cells.mark_text(color=RED, align="left", x=6).encode(text="trouble:N")),
    ).properties(width=WIDTH - 100, height=min(HEIGHT + 20, 60 * len(data)))
