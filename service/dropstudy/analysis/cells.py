"""Lays a study's rows out by cell and seed."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dropstudy.analysis.estimates import Floats, Interval, t_interval
from dropstudy.store import schema
from dropstudy_trainer.objectives import OBJECTIVES

Indices = NDArray[np.intp]

DIVERGED_ERROR = OBJECTIVES["error"].worst
"""A network that gives no answer gets every example wrong."""
ERRORS = tuple(f"{split}_{name}" for split in ("validation", "test", "train") for name in ("error", "balanced_error"))
_WITHIN_A_CELL = ("seed", "dataset.fold")


def group(table: pa.Table, columns: Sequence[str]) -> tuple[Indices, Indices]:
    """Numbers the distinct values of `columns` by first appearance. Gives each row's number, and the first rows."""
    numbers = np.zeros(len(table), np.intp)
    for name in columns:
        column = table[name].combine_chunks()
        if pa.types.is_list(column.type):
            column = pc.binary_join(column.cast(pa.list_(pa.string())), ",")
        encoded = column.dictionary_encode(null_encoding="encode")
        if (distinct := len(encoded.dictionary)) > 1:
            numbers = np.unique(numbers * distinct + encoded.indices.to_numpy(), return_inverse=True)[1]
    first = np.unique(numbers, return_index=True)[1]
    order = np.argsort(first)
    return np.argsort(order)[numbers], first[order]


def members(numbers: Indices) -> list[Indices]:
    """The rows of each group, in order."""
    return np.split(np.argsort(numbers, kind="stable"), np.cumsum(np.bincount(numbers)))[:-1]


def floats(column: pa.Array | pa.ChunkedArray) -> Floats:
    """Null becomes NaN."""
    return np.array(column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))


class Cells:
    """The cells that have a row so far, in the study's order. `seeds` is how many each will have in the end."""

    def __init__(self, rows: pa.Table, seeds: int) -> None:
        self.rows, self.seeds = rows, seeds
        self.objective = OBJECTIVES[rows["training.objective"][0].as_py() if len(rows) else "error"]
        columns = [
            name for name in schema.definition_columns() if name in rows.column_names and name not in _WITHIN_A_CELL
        ]
        self._cell, first = group(rows, columns)
        self._seed, first_of_seed = group(rows, ["seed"])
        self._shape = len(first), len(first_of_seed)
        self.settings: pa.Table = rows.select(columns).take(first)
        self.data: Indices = group(rows.select(["data_fingerprint"]).take(first), ["data_fingerprint"])[0]
        """Cells with the same number are scored on the same examples."""
        self.status = {
            status: self._spread(pc.equal(rows["status"], status).to_numpy(), False)
            for status in ("finished", "diverged", "pruned", "failed")
        }
        self.ended: NDArray[np.bool_] = self.status["finished"] | self.status["diverged"]
        self.complete: NDArray[np.bool_] = self.ended.sum(axis=1) >= seeds
        self.pruned: NDArray[np.bool_] = self.status["pruned"].any(axis=1).astype(bool)

    def __len__(self) -> int:
        return self._shape[0]

    @cached_property
    def measures(self) -> list[str]:
        """Every column that holds one measured number for each trial."""
        others = schema.definition_columns()
        numbers = [field.name for field in self.rows.schema if pa.types.is_floating(field.type)]
        return [*(name for name in numbers if name not in others), "best_epoch"]

    def values(self, measure: str) -> Floats:
        """By cell and seed, and NaN where there is none."""
        values = self._spread(floats(self.rows[measure]), np.nan)
        if measure.partition(".")[0] in ERRORS:
            measured = np.isfinite(values).any(axis=1, keepdims=True) | (measure in ERRORS)
            values[self.status["diverged"] & measured] = DIVERGED_ERROR
        elif measure in (self.objective.validation, self.objective.test):
            values[self.ended & np.isnan(values)] = self.objective.worst
        return values

    def interval(self, measure: str) -> Interval:
        """Never over survivors alone: undefined if a seed was pruned, or diverged and so lacks the measure."""
        return t_interval(self.values(measure), self.ended & ~self.pruned[:, None])

    def trials(self, cell: int, columns: Sequence[str]) -> pa.Table:
        return self.rows.select(columns).take(np.flatnonzero(self._cell == cell))

    def _spread(self, values: NDArray[Any], missing: float) -> NDArray[Any]:
        spread = np.full(self._shape, missing, values.dtype)
        spread[self._cell, self._seed] = values
        return spread
