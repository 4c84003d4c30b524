"""Does a layer grow sparser with more noise?"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dropstudy.analysis.cells import Indices, floats, group, members
from dropstudy.analysis.estimates import Floats
from dropstudy.analysis.summary import Summary

_LEAST_CELLS = 3
"""Any two are perfectly correlated."""


@dataclass(frozen=True)
class Correlation:
    """Spearman's rank correlation of a layer's mean sparsity with one noise level, under one scheme."""

    layer: int
    noise: str
    scheme: str
    rho: float | None
    """The mean over sweeps. None if sparsity never varies, as under tanh."""
    cells: int
    sweeps: int
    """Sets of cells that differ in this level alone. With 0, other settings vary too, and `rho` is over all cells."""


def with_levels(summary: Summary) -> tuple[pa.Table, list[str]]:
    """The summary's table and axes, with `noise.layers` split into one number for each layer."""
    table, axes = summary.table, list(summary.axes)
    if "noise.layers" in axes:
        axes.remove("noise.layers")
        layers = table["noise.layers"].to_pylist()
        for layer in range(max(map(len, layers), default=0)):
            levels = pa.array([each[layer] if layer < len(each) else None for each in layers], pa.float64())
            if len(pc.unique(levels).drop_null()) > 1:
                axes.append(f"noise.layers.{layer}")
                table = table.append_column(axes[-1], levels)
    return table, axes


def layers_of(table: pa.Table) -> list[int]:
    names = [name.split(".") for name in table.column_names]
    return [int(parts[1]) for parts in names if parts[0] == "sparsity" and parts[-1] == "mean"]


def correlations(summary: Summary) -> list[Correlation]:
    """Over complete cells. Schemes are kept apart, since one's level is a rate and another's a deviation."""
    table, axes = with_levels(summary)
    table = table.filter(pc.is_valid(table["rank"]))
    noises = [axis for axis in axes if axis.startswith("noise.")]
    found: list[Correlation] = []
    for own in members(group(table, ["scheme"])[0]):
        part = table.take(own)
        for noise in noises:
            found += _by_layer(part, noise, [axis for axis in axes if axis != noise])
    return found


def _by_layer(table: pa.Table, noise: str, others: list[str]) -> Iterator[Correlation]:
    levels, scheme = floats(table[noise]), table["scheme"][0].as_py()
    held = group(table, others)[0]
    for layer in layers_of(table):
        sparsity = floats(table[f"sparsity.{layer}.mean"])
        usable = np.flatnonzero(np.isfinite(levels) & np.isfinite(sparsity))
        if len(usable) >= _LEAST_CELLS and len(np.unique(levels[usable])) > 1:
            sweeps = [usable[own] for own in members(held[usable]) if len(own) > 1]
            rho = _mean_spearman(levels, sparsity, sweeps or [usable])
            yield Correlation(layer, noise, scheme, rho, sum(map(len, sweeps)) or len(usable), len(sweeps))


def _mean_spearman(levels: Floats, sparsity: Floats, sweeps: list[Indices]) -> float | None:
    from scipy.stats import rankdata  # Slow to import, and a study without a noise axis never needs it.

    by_length: defaultdict[int, list[Indices]] = defaultdict(list)
    for sweep in sweeps:
        by_length[len(sweep)].append(sweep)
    each = []
    for length, same in by_length.items():
        x, y = (rankdata(values[np.array(same)], axis=1) - (length + 1) / 2 for values in (levels, sparsity))
        spread = np.sqrt((x * x).sum(axis=1) * (y * y).sum(axis=1))
        each.append((x * y).sum(axis=1)[spread > 0] / spread[spread > 0])
    defined = np.concatenate(each)
    return float(defined.mean()) if len(defined) else None
