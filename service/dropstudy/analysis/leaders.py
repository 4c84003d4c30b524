"""The leading cells as a table of text, for a terminal or a page."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dropstudy.analysis.cells import Indices, floats
from dropstudy.analysis.sparsity import layers_of
from dropstudy.analysis.summary import Summary
from dropstudy.analysis.words import count, percent, value_text

_MOST_LAYERS = 3
_STANDINGS = {"too_few_seeds": "too few seeds", "better": "better on test"}


class Leaders(NamedTuple):
    headings: list[str]
    rows: list[list[str]]
    standings: list[str]
    """Each row's `comparison`."""
    caption: str


def best_first(table: pa.Table) -> Indices:
    """The rows of a summary's table by rank, and then those that have none yet."""
    return np.lexsort((floats(table["validation_error.mean"]), floats(table["rank"])))


def leaders(summary: Summary, most: int, detail: bool) -> Leaders:
    """Best first. `detail` adds the columns that a terminal has no room for."""
    table, layers = summary.table, layers_of(summary.table)[:_MOST_LAYERS]
    order = best_first(table)[:most]
    rows = table.take(order[np.argsort(summary.cells.data[order], kind="stable")]).to_pylist()
    headings = [*summary.axes, "seeds", "validation error", "test error"]
    headings += ["test set's s.e.", "minus the best", "corrected p"] * detail
    headings += ["against the best", *(f"sparsity.{layer}" for layer in layers)]
    lines = [
        [*(value_text(row[axis]) for axis in summary.axes), *_figures(row, detail)]
        + [percent(row[f"sparsity.{layer}.mean"]) for layer in layers]
        for row in rows
    ]
    shown = f"The best {most:,} of {len(table):,} cells" if len(table) > most else count(len(table), "cell")
    caption = f"{shown} by validation error. Means over seeds; ± is the 95% interval."
    return Leaders(headings, lines, [row["comparison"] for row in rows], caption)


def _figures(row: Mapping[str, Any], detail: bool) -> list[str]:
    troubles = ", ".join(f"{row[status]} {status}" for status in ("diverged", "pruned", "failed") if row[status])
    figures = [f"{row['seeds']} ({troubles})" if troubles else str(row["seeds"])]
    figures += [percent(row["validation_error.mean"]), _with_interval(row, "test_error")]
    if detail:
        p = row["p_adjusted"]
        figures += [percent(row["test_set.standard_error"]), _with_interval(row, "difference", "+")]
        figures.append("–" if p is None else "< 0.001" if p < 0.001 else f"{p:.3f}")
    return [*figures, _STANDINGS.get(row["comparison"], row["comparison"])]


def _with_interval(row: Mapping[str, Any], name: str, sign: str = "") -> str:
    mean, high = row[f"{name}.mean"], row[f"{name}.ci_high"]
    if mean is None:
        return "–"
    return f"{mean:{sign}.2%}" + ("" if high is None else f" ± {100 * (high - mean):.2f}")
