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
    RED,
    WIDTH,
    Datum,
    Figure,
    if_any,
    ticks,
    tooltip,
)
from dropstudy.analysis.charts.points import Points, interval, label, rows_note
from dropstudy_trainer.objectives import Objective

_MOST = 12
_KEY = "Dot and line: test {0}, with its 95% interval over seeds. Diamond: validation {0}."
_BAND = " Band: the test set's own 95% interval for the best cell."


def figures(points: Points) -> Iterator[Figure]:
    if not len(points.sound):
        return
    yield _figure(points, "ranking", f"The leading cells, by validation {points.objective.title}", points.sound[:_MOST])
    if "scheme" in points.axes and len(best := points.groups(["scheme"])[1]) > 1:
        yield _figure(points, "schemes", "Each scheme at its best setting", best)


def _figure(points: Points, name: str, title: str, chosen: Indices) -> Figure:
    objective = points.objective
    rows = points.rows(chosen, objective.test, objective.validation, "test_set")
    data: list[Datum] = []
    for row in rows:
        datum = {"label": label(row, points.axes) or "the only setting", "best": row["comparison"] == "best"}
        if row["diverged"]:
            data.append(datum | {"trouble": f"{row['diverged']} of {row['seeds']} seeds diverged"})
        else:
            data.append(
                datum
                | interval(row, objective.test, objective.worst)
                | {"validation": row[f"{objective.validation}.mean"]}
            )
    banded = bool(not np.any(points.cells.data) and data[0]["best"] and "mean" in data[0])
    if banded:
        data[0] |= {"from": rows[0]["test_set.ci_low"], "to": rows[0]["test_set.ci_high"]}
    note = _KEY.format(objective.title) + _BAND * banded + rows_note(points.axes)
    return Figure(name, title, note, data, lambda: _draw(objective, data))


def _draw(objective: Objective, data: list[Datum]) -> alt.LayerChart | alt.FacetChart:
    def x(field: str) -> alt.X:
        return alt.X(
            f"{field}:Q", title=objective.title, scale={"zero": False, "padding": 8}, axis={"format": ticks(objective)}
        )

    labels = [datum["label"] for datum in data]
    cells = alt.Chart().encode(y=alt.Y("label:N", title=None, scale={"domain": labels}))
    marks = cells.encode(
        color=alt.condition("datum.best", alt.value(ORANGE), alt.value(BLUE)),
        tooltip=tooltip(objective.format, mean="test", low="from", high="to", validation="validation"),
    )
    return alt.layer(
        *if_any(data, "to", alt.Chart().mark_rect(color=ORANGE, opacity=0.1).encode(x=x("from"), x2="to:Q")),
        marks.mark_rule(strokeWidth=2).encode(x=x("low"), x2="high:Q"),
        cells.mark_point(shape="diamond", color=GREY, size=45, strokeWidth=1.5).encode(x=x("validation")),
        marks.mark_circle(size=70, opacity=1).encode(x=x("mean")),
        *if_any(data, "trouble", cells.mark_text(color=RED, align="left", x=6).encode(text="trouble:N")),
    ).properties(width=WIDTH - 100, height=min(HEIGHT + 20, 60 * len(data)))
