"""Each published test error beside ours."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from dropstudy.paper.results import DATASETS, Cell, Results, error_of, widths


class Line(NamedTuple):
    title: str
    study: str
    where: dict[str, Any]
    published: tuple[float | None, ...] = (None, None)
    """In percent, for MNIST and CIFAR-10. A control has none."""
    measure: str | None = None


_DROPOUT = {"scheme": "dropout", "noise.hidden": 0.5}
KONDA = [
    Line("Dropout on the input", "table-1", {"scheme": "dropout", "noise.hidden": 0}, (1.12, 40.9)),
    Line("Dropout", "table-1", _DROPOUT, (0.95, 39.0)),
    Line("Projection", "table-1", {"scheme.steps": 20}, (0.99, 37.9)),
    Line("Projection with no steps", "table-1", {"scheme.steps": 0}),
    Line("Rectified tanh, dropout", "section-4.4", _DROPOUT, (1.02, 39.61)),
    Line("The same, binary inference", "section-4.4", _DROPOUT, (1.41, 41.02), "test_error.binary"),
    Line("Rectified tanh, random dropout", "section-4.4", {"scheme": "random_dropout"}, (0.91, 38.42)),
    Line("Rectified tanh, dropout at its mean rate", "section-4.4", {"scheme": "dropout", "noise.hidden": 0.25}),
    Line("PGN, input deviation 0.2", "pgn", {"noise.input": 0.2}, (0.92,)),
    Line("PGN, input deviation 0.447", "pgn", {"noise.input": 0.447}, (0.92,)),
]
_WAN = {"relu": (1.62, 1.28, 1.20), "sigmoid": (1.78, 1.38, 1.55), "tanh": (1.65, 1.58, 1.36)}
WAN = [
    Line(f"{activation}, {title}", "wan", {"architecture.activation": activation, "scheme": scheme}, (error,), measure)
    for activation, (plain, dropout, dropconnect) in _WAN.items()
    for title, scheme, error, measure in [
        ("no noise", "none", plain, None),
        ("dropout", "dropout", dropout, None),
        ("DropConnect, by sampling", "dropconnect", dropconnect, "test_error.sampling"),
        ("DropConnect, by its mean", "dropconnect", None, None),
    ]
]
RECIPES = [Line("Our recipe, against the paper's best", "recipe-{dataset}", {}, (0.91, 37.9))]
TABLES = {"Konda et al.": KONDA, "Wan et al.": WAN, "Recipes": RECIPES}
_HEADINGS = [
    "Data",
    "Setting",
    "Published, %",
    "Ours, %",
    "Seeds",
    "Units",
    "Epochs",
    "Learning rate",
    "Minutes a seed",
]


def markdown(lines: list[Line], results: Results) -> str:
    rows = [_HEADINGS, ["---"] * len(_HEADINGS), *_rows(lines, results)]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def _rows(lines: list[Line], results: Results) -> Iterator[list[str]]:
    for place, (dataset, name) in enumerate(DATASETS.items()):
        for line in (line for line in lines if place < len(line.published)):
            start = [name, line.title, "" if line.published[place] is None else f"{line.published[place]:.2f}"]
            cells = results.cells(line.study.format(dataset=dataset), line.where | {"dataset": dataset})
            found = [_figures(cell, line.measure or error_of(cell)) for cell in cells]
            yield from (start + figures for figures in found or [["Not run", *[""] * 5]])


def _figures(cell: Cell, measure: str) -> list[str]:
    mean, high, seconds = cell.get(f"{measure}.mean"), cell.get(f"{measure}.ci_high"), cell["train_seconds.mean"]
    ours = "Diverged" if cell["diverged"] or mean is None else f"{100 * mean:.2f}"
    ours += "" if cell["diverged"] or high is None else f" ± {100 * (high - mean):.2f}"
    epochs = " + ".join(str(count) for name in ("epochs", "refit_epochs") if (count := cell[f"training.{name}"]))
    minutes = "" if seconds is None else f"{seconds / 60:.1f}"
    return [ours, str(cell["seeds"]), widths(cell), epochs, f"{cell['training.learning_rate']:g}", minutes]
