"""A summary's cells, as the charts take them."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from dropstudy.analysis.cells import Indices, floats, group
from dropstudy.analysis.charts.figure import Datum
from dropstudy.analysis.leaders import best_first
from dropstudy.analysis.sparsity import with_levels
from dropstudy.analysis.summary import Summary
from dropstudy.analysis.words import setting_text, value_text


class Points:
    """The cells that have means, best first. Arrays and indices follow that order."""

    def __init__(self, summary: Summary) -> None:
        table, self.axes = with_levels(summary)
        order = best_first(summary)
        self.cells, self.objective = summary.cells, summary.cells.objective
        self.places = order[np.isfinite(floats(table[f"{self.objective.validation}.mean"])[order])]
        """Each point's number in `cells`."""
        self.table: pa.Table = table.take(self.places)
        self.diverged = floats(self.table["diverged"]) > 0
        self.sound: Indices = np.flatnonzero(~self.diverged)
        """Those that are drawn to scale. A diverged seed's 100% would flatten every other difference."""

    def __len__(self) -> int:
        return len(self.table)

    def is_numeric(self, axis: str) -> bool:
        kind = self.table[axis].type
        return bool(pa.types.is_floating(kind) or pa.types.is_integer(kind))

    def groups(self, axes: Sequence[str]) -> tuple[Indices, Indices]:
        """Each point's group, and each group's best point. Groups are numbered from the best."""
        return group(self.table, axes)

    def rows(self, indices: Iterable[int], *measures: str) -> list[dict[str, Any]]:
        """The axes and the measures' columns of these points, with their `setting` in words."""
        named = [name for name in self.table.column_names if name.rpartition(".")[0] in measures]
        columns = dict.fromkeys([*self.axes, "scheme", "seeds", "diverged", "comparison", *named])
        rows = self.table.select(list(columns)).take(np.fromiter(indices, np.intp)).to_pylist()
        return [row | {"setting": setting_text(row, self.axes) or "the only setting"} for row in rows]


def label(row: dict[str, Any], axes: Sequence[str]) -> str:
    """The values alone. `heading` names them."""
    return " · ".join(value_text(row[axis]) for axis in axes)


def heading(axes: Sequence[str]) -> str:
    return " · ".join(axes)


def rows_note(axes: Sequence[str]) -> str:
    """For a chart with a row for each cell. As an axis title, this would be taller than the chart."""
    return f" Rows: {heading(axes)}." if axes else ""


def interval(row: dict[str, Any], measure: str, ceiling: float = 1.0) -> Datum:
    """The interval is cut to what the measure can be."""
    mean, low, high = (row[f"{measure}.{part}"] for part in ("mean", "ci_low", "ci_high"))
    low, high = (mean, mean) if low is None else (max(low, 0), min(high, ceiling))
    return {"setting": row["setting"], "mean": mean, "low": low, "high": high}
