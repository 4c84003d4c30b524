"""A search's history, importances and Pareto front, from its report."""

import math
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import altair as alt

from dropstudy.analysis.charts.figure import (
    GREY,
    HEIGHT,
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
from dropstudy.analysis.charts.points import heading, label
from dropstudy.analysis.words import setting_text
from dropstudy_trainer.objectives import OBJECTIVES, Objective

Search = Mapping[str, Any]


def figures(report: Mapping[str, Any]) -> Iterator[Figure]:
    objective = OBJECTIVES[report["objectives"][0].removeprefix("validation_")]
    ranked = sorted(
        report["searches"], key=lambda s: math.inf if s["best"] is None else s["points"][s["best"]]["error"]
    )
    searches, axes = ranked[:MOST_SERIES], list(ranked[0]["cell"])
    cut = f" The best {MOST_SERIES} of {len(ranked):,} searches." * (len(ranked) > MOST_SERIES)
    data = [datum for search in searches for datum in _points(search, MOST_POINTS // len(searches))]
    cut += " A sample of the points." * any(len(s["points"]) > MOST_POINTS // len(searches) for s in searches)
    colour = partial(series_colour, [label(search["cell"], axes) for search in searches], heading(axes))
    if any(datum["error"] is not None for datum in data):
        note = (
            f"Each point's mean validation {objective.title}, and the best so far. Rings were pruned; crosses diverged."
        )
        yield Figure("history", "Search history", note + cut, data, lambda: _history(objective, colour(), data))
    shares = [
        {"series": label(search["cell"], axes), "setting": field, "share": share}
        for search in searches
        for field, share in search["importances"].items()
    ]
    if shares:
        note = "How much each field sets the best points apart from the rest (PED-ANOVA)."
        yield Figure("importances", "Which fields matter", note + cut, shares, lambda: _importances(colour(), shares))
    if scored := [datum for datum in data if datum["sparsity"]]:
        note = f"The line joins the points that no other beats in both {objective.title} and sparsity."
        yield Figure(
            "pareto",
            f"Pareto front: {objective.title} against sparsity",
            note + cut,
            scored,
            lambda: _front(objective, colour(), scored),
        )


def _points(search: Search, most: int) -> Iterator[Datum]:
    points, front = search["points"], set(search["front"])
    kept = {*thinned(range(len(points)), most), *thinned(search["front"], most)}
    for point in (points[number] for number in sorted(kept)):
        values = search["cell"] | point["values"]
        yield {name: point[name] for name in ("number", "error", "best_error", "sparsity")} | {
            point["status"]: True,
            "series": label(search["cell"], list(search["cell"])),
            "setting": setting_text(values, list(values)),
            "front": point["number"] in front,
        }


def _history(objective: Objective, colour: alt.Color, data: list[Datum]) -> Any:
    def y(field: str) -> alt.Y:
        return alt.Y(
            f"{field}:Q",
            title=f"validation {objective.title}",
            **logarithmic((datum["error"] for datum in data), ticks(objective)),
        )

    x = alt.X("number:Q", title="point", scale={"nice": False, "padding": 8}, axis={"grid": False, "tickMinStep": 1})
    dots = alt.Chart().encode(x=x, y=y("error"), tooltip=tooltip(objective.format, error="validation"))
    best = alt.Chart().mark_line(interpolate="step-after", strokeWidth=2).encode(x=x, y=y("best_error"), color=colour)
    return alt.layer(
        *if_any(data, "pruned", dots.mark_point(color=GREY, size=28, strokeWidth=1)),
        *if_any(data, "finished", dots.mark_circle(size=45, opacity=0.8).encode(color=colour)),
        *if_any(data, "best_error", best),
        *if_any(data, "diverged", crosses().encode(x=x)),
    )


def _importances(colour: alt.Color, shares: list[Datum]) -> Any:
    return (
        alt.Chart(width=WIDTH - 100, height=min(HEIGHT, 44 * len(shares)))
        .mark_bar()
        .encode(
            x=alt.X("share:Q", title="importance", axis={"format": PERCENT}),
            y=alt.Y("setting:N", title=None, sort="-x"),
            yOffset="series:N",
            color=colour,
            tooltip=tooltip(share="importance"),
        )
    )


def _front(objective: Objective, colour: alt.Color, data: list[Datum]) -> Any:
    base = alt.Chart().encode(
        x=alt.X("sparsity:Q", scale={"zero": False}, axis={"format": PERCENT, "grid": False}),
        y=alt.Y(
            "error:Q",
            title=f"validation {objective.title}",
            **logarithmic((datum["error"] for datum in data), ticks(objective)),
        ),
        color=colour,
        tooltip=tooltip(objective.format, error="validation", sparsity="sparsity"),
    )
    front = base.transform_filter("datum.front")
    return alt.layer(
        base.mark_circle(size=35, opacity=0.3),
        front.mark_line(interpolate="step-before", strokeWidth=1.5),
        front.mark_circle(size=65, opacity=1),
    )
