"""Error and sparsity along one numeric axis."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import altair as alt
import numpy as np

from dropstudy.analysis.cells import Indices, floats
from dropstudy.analysis.charts.figure import (
    GREY,
    MOST_POINTS,
    MOST_SERIES,
    PERCENT,
    WIDTH,
    Datum,
    Figure,
    crosses,
    if_any,
    logarithmic,
    series_colour,
    thinned,
    ticks,
    tooltip,
)
from dropstudy.analysis.charts.points import Points, heading, interval, label
from dropstudy.analysis.sparsity import layers_of
from dropstudy_trainer.objectives import Objective

_MOST_AXES = 6
_MOST_LAYERS = 4
_MOST_PER_LINE = 30
_MOST_BARS = 15
_LOG_RANGE = 15


class Sweep(NamedTuple):
    axis: str
    held: list[str]
    """The axes that tell its series apart."""
    chosen: Indices
    joined: bool
    """Whether neighbours differ in this axis alone, so that a line may join them."""
    note: str


def figures(points: Points, scattered: bool) -> Iterator[Figure]:
    numeric = sorted(filter(points.is_numeric, points.axes), key=lambda axis: not axis.startswith("noise."))
    found = [sweep for axis in numeric[:_MOST_AXES] if (sweep := _sweep(points, axis, scattered))]
    found = [sweep for sweep in found if not points.diverged[sweep.chosen].all()]
    for sweep in found:
        yield _error(points, sweep)
    for sweep in found:
        if sweep.axis.startswith(("noise.", "dataset.")):
            yield from _sparsity(points, sweep)


def _sweep(points: Points, axis: str, scattered: bool) -> Sweep | None:
    values = floats(points.table[axis])
    known = np.flatnonzero(np.isfinite(values))
    if len(np.unique(values[known])) < 2:
        return None
    others = [other for other in points.axes if other != axis]
    moving = [other for other in others if other.startswith("noise.") and axis.startswith("noise.")]
    for held in [] if scattered else [others, [other for other in others if other not in moving]]:
        series = points.groups(held)[0][known]
        lines = np.flatnonzero(np.bincount(series) > 1)
        if len(lines) and len(np.unique([series, values[known]], axis=1).T) == len(known):
            each = [known[series == line] for line in lines[:MOST_SERIES]]
            each.sort(key=lambda own: points.places[own].min())
            chosen = np.concatenate([thinned(own[np.argsort(values[own])].tolist(), _MOST_PER_LINE) for own in each])
            note = f" The best {MOST_SERIES} of {len(lines):,} lines." * (len(lines) > MOST_SERIES)
            note += f" At most {_MOST_PER_LINE} points a line." * bool(np.bincount(series).max() > _MOST_PER_LINE)
            note += f" {heading(moving)} moves along with it." * (held != others)
            return Sweep(axis, held, chosen, True, note)
    note = " Other settings vary too." * bool(others) + f" A sample of {MOST_POINTS:,}." * (len(known) > MOST_POINTS)
    note += " Pruned points are left out." * bool(points.cells.pruned.any())
    held = [other for other in others if other == "scheme"]
    return Sweep(axis, held, np.array(thinned(known.tolist(), MOST_POINTS)), False, note)


def _error(points: Points, sweep: Sweep) -> Figure:
    objective = points.objective
    data = [
        {"x": row[sweep.axis], "series": label(row, sweep.held), "diverged": row["diverged"] or None}
        | ({"setting": row["setting"]} if row["diverged"] else interval(row, objective.test, objective.worst))
        for row in points.rows(sweep.chosen, objective.test)
    ]
    note = f"Means over seeds, with 95% intervals.{sweep.note}"
    note += " A cross marks a cell with a diverged seed." * any(datum["diverged"] for datum in data)
    if "scheme" in points.axes and sweep.axis.startswith("noise.") and sweep.joined and not points.cells.data.any():
        plain = np.intersect1d(np.flatnonzero(points.table["scheme"].to_numpy() == "none"), points.sound)
        for row in points.rows(plain[:1], objective.test):
            data.append({"baseline": row[f"{objective.test}.mean"]})
            note += " Dashed: the best cell without noise."
    return Figure(
        f"error.{sweep.axis}",
        f"Test {objective.title} against {sweep.axis}",
        note,
        data,
        partial(_errors, objective, sweep, data),
    )


def _sparsity(points: Points, sweep: Sweep) -> Iterator[Figure]:
    layers = layers_of(points.table)[:_MOST_LAYERS]
    data = [
        {"x": row[sweep.axis], "series": label(row, sweep.held), "layer": f"layer {layer}"}
        | interval(row, f"sparsity.{layer}")
        for row in points.rows(sweep.chosen, *(f"sparsity.{layer}" for layer in layers))
        for layer in layers
        if row[f"sparsity.{layer}.mean"] is not None
    ]

    def draw() -> Any:
        width = WIDTH // len({datum["layer"] for datum in data}) - 10
        panel = alt.layer(*_marks(sweep, data, "sparsity", PERCENT)).properties(width=width, height=215)
        return panel.facet(column=alt.Column("layer:N", title=None), data=alt.NamedData("rows"))

    if any(datum["mean"] for datum in data):
        note = f"The share of activations that are exactly 0, with 95% intervals.{sweep.note}"
        yield Figure(f"sparsity.{sweep.axis}", f"Sparsity against {sweep.axis}", note, data, draw)


def _errors(objective: Objective, sweep: Sweep, data: list[Datum]) -> Any:
    title, style = f"test {objective.title}", ticks(objective)
    baseline = alt.Chart().mark_rule(color=GREY, strokeDash=[5, 4], strokeWidth=1.5)
    return alt.layer(
        *if_any(data, "baseline", baseline.encode(y=_y("baseline", title, style))),
        *_marks(sweep, data, title, style),
        *if_any(data, "diverged", crosses().encode(x=_x(sweep, data))),
    )


def _marks(sweep: Sweep, data: list[Datum], measure: str, style: str) -> list[alt.Chart]:
    drawn = [datum["series"] for datum in data if "mean" in datum]
    series = list(dict.fromkeys(drawn))
    crowded = sweep.joined and len({datum.get("x") for datum in data}) > _MOST_BARS
    base = alt.Chart().encode(x=_x(sweep, data), color=series_colour(series, heading(sweep.held)))
    step = min(5, 22 / len(series)) if sweep.joined and not crowded else 0  # Or intervals would hide each other.
    shift = alt.ExprRef(f"(indexof(domain('color'), datum.series) - {(len(series) - 1) / 2}) * {step}")
    span = base.mark_area(opacity=0.12) if crowded else base.mark_rule(opacity=0.55, strokeWidth=1.5, xOffset=shift)
    dots = base.mark_circle(size=12 if crowded else 45, opacity=0.9, xOffset=shift)
    return if_any(
        data,
        "mean",
        span.encode(y=_y("low", measure, style), y2="high:Q"),
        *[base.mark_line(strokeWidth=2, xOffset=shift).encode(y=_y("mean", measure, style))] * sweep.joined,
        dots.encode(y=_y("mean", measure, style), tooltip=tooltip(style, mean=measure, low="from", high="to")),
    )


def _x(sweep: Sweep, data: list[Datum]) -> alt.X:
    values = [datum["x"] for datum in data if "x" in datum]
    scale: dict[str, Any] = {"nice": False, "zero": False}
    axis: dict[str, Any] = {}
    if 0 < _LOG_RANGE * min(values) < max(values) and not sweep.axis.startswith("noise."):
        scale, axis = logarithmic(values, "~g").values()
    if len(set(values)) <= _MOST_BARS:
        axis |= {"values": sorted(set(values)), "labelOverlap": "greedy"}
    return alt.X("x:Q", title=sweep.axis, scale=scale | {"padding": 18}, axis=axis | {"format": ".4~g", "grid": False})


def _y(field: str, title: str, style: str) -> alt.Y:
    return alt.Y(f"{field}:Q", title=title, scale={"zero": False}, axis={"format": style})
