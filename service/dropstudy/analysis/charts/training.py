"""Learning curves, and the responses of Figure 4 in Konda et al."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import altair as alt
import numpy as np

from dropstudy.analysis.cells import floats
from dropstudy.analysis.charts.figure import HEIGHT, PERCENT, WIDTH, Datum, Figure, logarithmic, series_colour, thinned
from dropstudy.analysis.charts.points import Points, heading, interval, label, rows_note
from dropstudy_trainer.objectives import OBJECTIVES

_CURVES = {each.validation: f"validation {each.title}" for each in OBJECTIVES.values()} | {
    "train_loss": "training loss"
}
_CELLS = 4
_MOST_EPOCHS = 200
_MOST_UNITS = 400
_RESPONSES = {
    "clean": "the example",
    "noisy": "with noise",
    "same_class": "another of its class",
    "other_class": "one of another class",
}


def figures(points: Points) -> Iterator[Figure]:
    for curve in (points.objective.validation, "train_loss"):
        yield from _curves(points, curve)
    if "responses.same_class.mean" in points.table.column_names:
        measured = np.flatnonzero(np.isfinite(floats(points.table["responses.same_class.mean"])))
        if len(measured):
            yield _example(points, measured[0])
            yield _distances(points, measured[: _CELLS + 1].tolist())


def _curves(points: Points, curve: str) -> Iterator[Figure]:
    column, sound = f"curve.{curve}", points.sound.tolist()
    if column not in points.cells.rows.column_names:
        return
    chosen = list(dict.fromkeys(sound[:_CELLS] + sound[-1:]))
    data: list[Datum] = []
    for point, row in zip(chosen, points.rows(chosen), strict=True):
        if seeds := list(filter(None, points.cells.trials(points.places[point], [column])[column].to_pylist())):
            epochs, series = min(map(len, seeds)), label(row, points.axes)
            means = np.mean([seed[:epochs] for seed in seeds], axis=0).tolist()
            data += [{"epoch": n + 1, "y": means[n], "series": series} for n in thinned(range(epochs), _MOST_EPOCHS)]
    if data:
        note = "Means over seeds" + f", for the best {_CELLS} cells and the worst" * (len(sound) > len(chosen)) + "."
        draw = partial(_lines, curve, heading(points.axes), data)
        yield Figure(f"curves.{curve}", f"Learning curves: {_CURVES[curve]}", note, data, draw)


def _lines(curve: str, axes: str, data: list[Datum]) -> Any:
    style = PERCENT if curve.endswith("error") else ".3~g"
    return (
        alt.Chart()
        .mark_line(strokeWidth=1.6, point=max(datum["epoch"] for datum in data) <= 10)
        .encode(
            x=alt.X(
                "epoch:Q", scale={"zero": False, "nice": False}, axis={"tickMinStep": 1, "grid": False, "format": "d"}
            ),
            y=alt.Y("y:Q", title=_CURVES[curve], **logarithmic((datum["y"] for datum in data), style)),
            color=series_colour((datum["series"] for datum in data), axes),
            tooltip=[alt.Tooltip("series:N"), alt.Tooltip("epoch:Q"), alt.Tooltip("y:Q", title=curve, format=style)],
        )
    )


def _example(points: Points, point: int) -> Figure:
    names = {f"responses.example.{kind}": name for kind, name in _RESPONSES.items()}
    columns = [column for column in names if column in points.cells.rows.column_names]
    trial = points.cells.trials(points.places[point], ["seed", *columns]).to_pylist()[0]
    shown = [names[column] for column in columns if trial[column]]
    data = [
        {"series": names[column], "unit": unit + 1, "response": trial[column][unit]}
        for column in columns
        for unit in thinned(range(len(trial[column] or ())), _MOST_UNITS)
    ]

    def draw() -> Any:
        header = {"labelOrient": "top", "labelAnchor": "start", "labelPadding": 1}
        return (
            alt.Chart(width=WIDTH, height=HEIGHT // 5)
            .mark_area(interpolate="step")
            .encode(
                x=alt.X("unit:Q", title="hidden unit", scale={"nice": False}, axis={"grid": False}),
                y=alt.Y("response:Q", title=None, axis={"tickCount": 2}),
                color=alt.Color("series:N", scale={"domain": list(_RESPONSES.values())}, legend=None),
                row=alt.Row("series:N", title=None, sort=shown, header=header, spacing=4),
            )
        )

    note = "The second hidden layer (or the only one), with units sorted by their response to one training example."
    note += f" Seed {trial['seed']} of {points.rows([point])[0]['setting']}."
    return Figure("responses", "Responses to an example and its variants", note, data, draw)


def _distances(points: Points, chosen: list[int]) -> Figure:
    kinds = {f"responses.{kind}": name for kind, name in _RESPONSES.items()}
    data = [
        interval(row, measure, math.inf) | {"label": label(row, points.axes), "series": name}
        for row in points.rows(chosen, *kinds)
        for measure, name in kinds.items()
        if row.get(f"{measure}.mean") is not None
    ]

    def draw() -> Any:
        names = list(_RESPONSES.values())
        bars = alt.Chart().encode(
            y=alt.Y("label:N", title=None, sort=None),
            yOffset=alt.YOffset("series:N", scale={"domain": names[1:]}),
        )
        colour = alt.Color("series:N", title=None, scale={"domain": names}, legend={"values": names[1:]})
        return alt.layer(
            bars.mark_bar().encode(
                x=alt.X("mean:Q", title="distance", stack=None), color=colour, tooltip=["setting:N", "mean:Q"]
            ),
            bars.mark_rule(color="#111827").encode(x="low:Q", x2="high:Q"),
        ).properties(width=WIDTH - 100, height=min(HEIGHT, 70 * len(chosen)))

    note = (
        "The mean Euclidean distance from an example's response, in the leading cells, with 95% intervals over seeds."
    )
    return Figure("response-distances", "How far noise moves a response", note + rows_note(points.axes), data, draw)
