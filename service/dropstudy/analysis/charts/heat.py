"""The objective on validation, over two axes."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations, islice
from typing import Any

import altair as alt
import numpy as np

from dropstudy.analysis.cells import Indices, floats
from dropstudy.analysis.charts.figure import HEIGHT, ORANGE, WIDTH, Datum, Figure, if_any, thinned, ticks, tooltip
from dropstudy.analysis.charts.points import Points
from dropstudy.analysis.words import value_text
from dropstudy_trainer.objectives import Objective

_MOST_MAPS = 3
_MOST_VALUES = 24
_MOST_LABELLED = 11
_LEAST_FILLED = 0.6
"""Axes that move together, or take turns, leave most of a map empty."""


def figures(points: Points) -> Iterator[Figure]:
    axes = sorted(points.axes, key=lambda axis: not axis.startswith("noise."))
    yield from islice(filter(None, (_figure(points, x, y) for x, y in combinations(axes, 2))), _MOST_MAPS)


def _figure(points: Points, x: str, y: str) -> Figure | None:
    best, objective = points.groups([x, y])[1], points.objective
    (across, columns), (up, rows) = points.groups([x]), points.groups([y])
    if min(len(columns), len(rows)) < 2 or len(best) <= _LEAST_FILLED * len(columns) * len(rows):
        return None
    shown_columns, shown_rows = _shown(points, x, columns), _shown(points, y, rows)
    chosen = best[np.isin(across[best], across[shown_columns]) & np.isin(up[best], up[shown_rows])]
    data = [
        {"x": value_text(row[x]), "y": value_text(row[y]), "setting": row["setting"]}
        | {
            "error": None if row["diverged"] else row[f"{objective.validation}.mean"],
            "test": row[f"{objective.test}.mean"],
        }
        | {"best": row["comparison"] == "best", "diverged": row["diverged"] or None}
        for row in points.rows(chosen, objective.validation, objective.test)
    ]
    if all(datum["error"] is None for datum in data):
        return None
    note = "Means over seeds; darker is better, and the best cell is outlined."
    note += " Each tile is the best over the other axes." * (len(best) < len(points))
    note += " Grey: a seed diverged." * any(datum["error"] is None for datum in data)
    note += f" {len(chosen):,} of {len(best):,} tiles, evenly spaced." * (len(chosen) < len(best))
    domains = [
        [value_text(row[axis]) for row in points.rows(shown)] for axis, shown in ((x, shown_columns), (y, shown_rows))
    ]
    draw = partial(_draw, objective, x, y, domains, data)
    return Figure(f"heatmap.{x}.{y}", f"Validation {objective.title} by {x} and {y}", note, data, draw)


def _shown(points: Points, axis: str, examples: Indices) -> list[int]:
    """A point for each value of the axis that is shown, in the axis's order. The best cell's is among them."""
    order = floats(points.table[axis]) if points.is_numeric(axis) else points.places
    ordered = examples[np.argsort(order[examples])].tolist()
    kept = {*thinned(ordered, _MOST_VALUES), 0}
    return [point for point in ordered if point in kept]


def _draw(objective: Objective, x: str, y: str, domains: list[list[str]], data: list[Datum]) -> Any:
    errors = [datum["error"] for datum in data if datum["error"] is not None]
    # A few hopeless cells must not use up the colours.
    low, upper = min(errors), float(np.quantile(errors, 0.75))
    high = max(min(max(errors), upper + 1.5 * (upper - low)), low + 1e-4)
    labels = {"labelOverlap": True, "domain": False}
    slant = -35 if sum(map(len, domains[0])) > 60 and len(domains[0]) <= _MOST_LABELLED else 0
    tiles = alt.Chart().encode(
        x=alt.X("x:O", title=x, scale={"domain": domains[0]}, axis=labels | {"labelAngle": slant}),
        y=alt.Y("y:O", title=y, scale={"domain": domains[1][::-1]}, axis=labels),
        tooltip=tooltip(objective.format, error="validation", test="test"),
    )
    scale = {"domain": [low, high], "clamp": True, "range": ["#123f7a", "#5b9bd5", "#e8f1fa"]}
    colour = alt.Color("error:Q", title=None, scale=scale, legend={"format": ticks(objective), "orient": "right"})
    layers = [
        *if_any(data, "diverged", tiles.mark_rect(color="#d4d7dc", stroke="white", strokeWidth=1)),
        tiles.mark_rect(stroke="white", strokeWidth=1).encode(color=colour),
        tiles.mark_rect(filled=False, stroke=ORANGE, strokeWidth=3).transform_filter("datum.best"),
    ]
    if max(map(len, domains)) <= _MOST_LABELLED:
        ink = alt.condition(f"datum.error < {(low + high) / 2}", alt.value("white"), alt.value("#111827"))
        text = tiles.mark_text(fontSize=10).encode(text=alt.Text("error:Q", format=objective.format), color=ink)
        layers.append(text.transform_filter("isValid(datum.error)"))
    return alt.layer(*layers).properties(width=WIDTH - 50, height=HEIGHT)
