"""Figures 1 to 5 of Konda et al."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import altair as alt

from dropstudy.analysis.charts import training
from dropstudy.analysis.charts.figure import PERCENT, Datum, Figure, if_any, series_colour
from dropstudy.analysis.charts.points import Points, interval
from dropstudy.paper.results import DATASETS, Cell, Results, error_of, widths

_INPUT: Cell = {"scheme": "dropout", "noise.hidden": 0.5}
_HIDDEN: Cell = {"scheme": "dropout", "noise.input": 0.2}
_RANDOM: Cell = {"scheme": "random_dropout"}


def figures(results: Results) -> list[Figure]:
    """Those that the results allow."""
    found = [_arcs(results), _errors(results), _random_sparsity(results), *_responses(results), _sparsity(results)]
    return [figure for figure in found if figure.data]


def _arcs(results: Results) -> Figure:
    data = [
        _datum(cell, panel, cell["dataset.arc_length"], measure, f"{cell['dataset.train_size']:,} training points")
        for panel, measure in (("Sparsity", "sparsity.1"), ("Test error", "test_error"))
        for cell in results.cells("figure-1")
        if not cell["diverged"]
    ]
    note = "Means over seeds, with 95% intervals."
    return Figure(
        "figure-1", "Sparsity and error by arc length", note, data, partial(_draw, data, "arc length", 2, "log")
    )


def _errors(results: Results) -> Figure:
    data: list[Datum] = []
    for dataset, name in DATASETS.items():
        for title, where, axis in [
            ("input rate, at hidden 0.5", _INPUT, "noise.input"),
            ("hidden rate, at input 0.2", _HIDDEN, "noise.hidden"),
            ("top rate of random dropout", _RANDOM, "noise.input"),
        ]:
            data += _sweep(results.cells("figure-2", where | {"dataset": dataset}), f"{name}: {title}", axis)
        dropout = results.cells("figure-2", {"scheme": "dropout", "dataset": dataset})
        means = [cell for cell in dropout if cell["noise.input"] == cell["noise.hidden"] <= 0.4]
        control = _sweep(means, f"{name}: {title}", "noise.input")
        data += [datum | {"x": 2 * datum["x"], "control": True} for datum in control]
    note = "Dashed: plain dropout at half the top rate, which is random dropout's mean. Diverged cells are left out."
    return Figure("figure-2", "Test error against noise", note, data, partial(_draw, data, "rate", 3))


def _random_sparsity(results: Results) -> Figure:
    data: list[Datum] = []
    for layer in (1, 2):
        for dataset, name in DATASETS.items():
            cells = results.cells("figure-3", _RANDOM | {"dataset": dataset})
            data += _sweep(cells, f"{name}, layer {layer}: random dropout", "noise.input", f"sparsity.{layer}")
        cells = results.cells("figure-3", {"scheme": "gaussian"})
        data += _sweep(cells, f"MNIST, layer {layer}: Gaussian input noise", "noise.input", f"sparsity.{layer}")
    note = "The share of activations that are exactly 0."
    return Figure("figure-3", "Sparsity against noise", note, data, partial(_draw, data, "top rate, or deviation", 3))


def _responses(results: Results) -> Iterator[Figure]:
    names = {"responses": "figure-4", "response-distances": "figure-4-distances"}
    for figure in training.figures(Points(results.summaries["figure-4"])) if "figure-4" in results.summaries else ():
        if figure.name in names:
            yield replace(figure, name=names[figure.name])


def _sparsity(results: Results) -> Figure:
    data: list[Datum] = []
    for dataset, name in DATASETS.items():
        for layer, (where, level) in enumerate([(_INPUT, "input"), (_HIDDEN, "hidden")], start=1):
            cells = results.cells("figure-5", where | {"dataset": dataset})
            data += _sweep(cells, f"{name}, layer {layer}: {level} rate", f"noise.{level}", f"sparsity.{layer}")
    note = "Each layer against the dropout on what enters it. The other rate is 0.5 hidden, or 0.2 input."
    return Figure("figure-5", "Sparsity against dropout", note, data, partial(_draw, data, "rate", 2))


def _sweep(cells: Iterable[Cell], panel: str, axis: str, measure: str | None = None) -> list[Datum]:
    sound = (cell for cell in cells if not cell["diverged"])
    return [_datum(cell, panel, cell[axis], measure or error_of(cell), f"{widths(cell)} units") for cell in sound]


def _datum(cell: Cell, panel: str, x: float, measure: str, series: str) -> Datum:
    return interval(cell | {"setting": series}, measure) | {"panel": panel, "x": x, "series": series}


def _draw(data: list[Datum], x_title: str, columns: int, x_scale: str = "linear") -> Any:
    def y(field: str) -> alt.Y:
        return alt.Y(f"{field}:Q", title=None, scale={"zero": False}, axis={"format": PERCENT})

    scale: dict[str, Any] = {"type": x_scale, "nice": False, "padding": 8}
    x = alt.X("x:Q", title=x_title, scale=scale, axis={"grid": False})
    base = alt.Chart().encode(x=x, color=series_colour((datum["series"] for datum in data), None))
    own = base.transform_filter("!datum.control")
    layers = [
        own.mark_rule(opacity=0.5).encode(y=y("low"), y2="high:Q"),
        own.mark_line(point=True, strokeWidth=1.8).encode(y=y("mean")),
        *if_any(data, "control", base.mark_line(strokeDash=[4, 3], strokeWidth=1.3).encode(y=y("mean"))),
    ]
    panels = alt.Facet("panel:N", title=None, sort=list(dict.fromkeys(datum["panel"] for datum in data)))
    chart = alt.layer(*layers).properties(width=230, height=170)
    return chart.facet(panels, columns=columns, data=alt.NamedData("rows")).resolve_scale(
        x="independent", y="independent"
    )
