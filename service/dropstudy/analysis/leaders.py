"""The leading cells as a table of text, for a terminal or a page."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from dropstudy.analysis.cells import Indices, floats
from dropstudy.analysis.sparsity import layers_of
from dropstudy.analysis.summary import Summary
from dropstudy.analysis.words import count, percent, value_text
from dropstudy_trainer.objectives import Objective

_MOST_LAYERS = 3
_STANDINGS = {"too_few_seeds": "too few seeds", "better": "better on test"}


class Leaders(NamedTuple):
    headings: list[str]
    rows: list[list[str]]
    standings: list[str]
    """Each row's `comparison`."""
    caption: str


def best_first(summary: Summary) -> Indices:
    """The rows of a summary's table by rank, and then those that have none yet."""
    scores = summary.table[f"{summary.cells.objective.validation}.mean"]
    return np.lexsort((floats(scores), floats(summary.table["rank"])))


def leaders(summary: Summary, most: int, detail: bool) -> Leaders:
    """Best first. `detail` adds the columns that a terminal has no room for."""
    table, layers = summary.table, layers_of(summary.table)[:_MOST_LAYERS]
    order, objective = best_first(summary)[:most], summary.cells.objective
    rows = table.take(order[np.argsort(summary.cells.data[order], kind="stable")]).to_pylist()
    runs = "trials" if any(row.get("dataset.folds") for row in rows) else "seeds"
    headings = [*summary.axes, runs, f"validation {objective.title}", f"test {objective.title}"]
    headings += ["test error"] * (objective.name != "error")
    headings += ["test set's s.e.", "minus the best", "corrected p"] * detail
    headings += ["against the best", *(f"sparsity.{layer}" for layer in layers)]
    lines = [
        [*(value_text(row[axis]) for axis in summary.axes), *_figures(row, objective, detail)]
        + [percent(row[f"sparsity.{layer}.mean"]) for layer in layers]
        for row in rows
    ]
    shown = f"The best {most:,} of {len(table):,} cells" if len(table) > most else count(len(table), "cell")
    caption = f"{shown} by validation {objective.title}. Means over {runs}; ± is the 95% interval."
    return Leaders(headings, lines, [row["comparison"] for row in rows], caption)


def _figures(row: Mapping[str, Any], objective: Objective, detail: bool) -> list[str]:
    troubles = ", ".join(f"{row[status]} {status}" for status in ("diverged", "pruned", "failed") if row[status])
    figures = [f"{row['seeds']} ({troubles})" if troubles else str(row["seeds"])]
    figures += [objective.text(row[f"{objective.validation}.mean"]), _with_interval(row, objective.test, objective)]
    figures += [percent(row["test_error.mean"])] * (objective.name != "error")
    if detail:
        p = row["p_adjusted"]
        figures += [objective.text(row["test_set.standard_error"]), _with_interval(row, "difference", objective, "+")]
        figures.append("–" if p is None else "< 0.001" if p < 0.001 else f"{p:.3f}")
    return [*figures, _STANDINGS.get(row["comparison"], row["comparison"])]


def _with_interval(row: Mapping[str, Any], name: str, objective: Objective, sign: str = "") -> str:
    mean, high = row[f"{name}.mean"], row[f"{name}.ci_high"]
    if mean is None:
        return "–"
    return objective.text(mean, sign) + ("" if high is None else f" ± {objective.text(high - mean).removesuffix('%')}")
