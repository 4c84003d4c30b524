"""Learns the price of each kind of work from stored rows.

A trial's log time is that of its priced counts, plus a smooth correction (a Gaussian process) that picks up whatever
the counts miss among similar workloads. The prices have a log-normal prior with a common factor, so one row is enough
to learn how fast the machine is, and further rows set the prices apart.
"""

import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dropstudy.cost import terms
from dropstudy.cost.terms import FIRST_PRICES, Workload
from dropstudy.store import Store, schema
from dropstudy_trainer.errors import SpecError

Floats = NDArray[np.float64]

MOST_ROWS = 20_000
MOST_WORKLOADS = 200
"""Only the latest count, so the model follows a change of hardware."""

# Standard deviations of logarithms.
_MACHINE, _PRICE, _SCHEME, _SIMILAR, _NOISE = 1.5, 0.6, 0.08, 0.15, 0.08
_JITTER_SECONDS = 0.02
_ITERATIONS = 12
_ALIKE = ("scheme", "dataset", "architecture.activation", "architecture.batch_norm", "training.optimizer")
_FREE = (
    "seed",
    "dataset.fold",
    "training.learning_rate",
    "training.refit_learning_rate",
    "training.momentum",
    "training.weight_decay",
    "training.decay_start",
)
"""These have no bearing on the time."""


class CostModel:
    def __init__(self, seen: Sequence[tuple[Workload, float]] = ()) -> None:
        """`seen` holds workloads with their `train_seconds`."""
        self.seen = [load for load, _ in seen]
        self.on_gpu = any(load.columns.get("device", "cpu") != "cpu" for load in self.seen)
        self._prices = np.array(list(FIRST_PRICES.values()))
        self._weights = np.zeros(0)
        if seen:
            self._fit(np.array([seconds for _, seconds in seen]))

    @classmethod
    def learn(cls, store: Store) -> Self:
        return cls(observations(store.trials.latest(MOST_ROWS)))

    def train_seconds(self, loads: Sequence[Workload]) -> Floats:
        seconds: Floats = _counts(terms.training, loads) @ self._prices
        if self.seen and loads:
            seconds *= np.exp(_covariance(loads, self.seen) @ self._weights)
        return seconds

    def measure_seconds(self, loads: Sequence[Workload]) -> Floats:
        seconds: Floats = _counts(terms.measuring, loads) @ self._prices
        return seconds

    def _fit(self, seconds: Floats) -> None:
        """Gauss-Newton. Noise has Student's tails, since a row may include a compilation or a busy machine."""
        parts = _counts(terms.training, self.seen) * self._prices
        prior = _MACHINE**2 + _PRICE**2 * np.eye(len(self._prices))
        similar = _covariance(self.seen, self.seen)
        usual = noise = _NOISE**2 + (_JITTER_SECONDS / (seconds * [load.stack for load in self.seen])) ** 2
        logs = np.full(len(self._prices), np.median(np.log(seconds / parts.sum(1))))
        for _ in range(_ITERATIONS):
            priced = parts * np.exp(logs)
            shares, residual = priced / priced.sum(1, keepdims=True), np.log(seconds / priced.sum(1))
            covariance = shares @ prior @ shares.T + similar + np.diag(noise)
            weights = np.linalg.solve(covariance, residual + shares @ logs)
            step = prior @ shares.T @ weights - logs
            logs += step.clip(-0.5, 0.5)
            noise = (3 * usual + (residual - shares @ step) ** 2) / 4
        self._prices = self._prices * np.exp(logs)
        self._weights = np.linalg.solve(similar + np.diag(noise), np.log(seconds / (parts @ np.exp(logs))))


def observations(rows: pa.Table) -> list[tuple[Workload, float]]:
    """The latest distinct workloads on the latest kind of device, each with its median time."""
    rows = rows.filter((pc.field("status") == "finished") & (pc.field("train_seconds") > 0))
    if not len(rows):
        return []
    rows = rows.select([name for name in rows.column_names if not schema.is_series(name)])
    rows = rows.sort_by([("finished_at", "descending")])
    rows = rows.filter(pc.equal(rows["device"], rows["device"][0]))
    # The trials of a stack share their time, so one of them stands for all.
    rows = rows.take(np.sort(np.unique(rows["train_seconds"].to_numpy(), return_index=True)[1])[: 5 * MOST_WORKLOADS])
    names = [name for name in schema.definition_columns() if name not in _FREE]
    groups: defaultdict[Hashable, list[tuple[Workload, float]]] = defaultdict(list)
    for row in rows.select([*names, "device", "stack_size", "threads", "train_seconds"]).to_pylist():
        with suppress(SpecError):  # Its data set is no longer known.
            terms.shape_of(row)
            load = Workload(row, row["stack_size"] or 1, row["threads"] or 1.0)
            fixed = [row[name] for name in names if not name.startswith("noise.")]
            key = repr(fixed), round(3 * _level(row)), round(math.log2(load.stack)), round(load.threads)
            groups[key].append((load, row["train_seconds"]))
    return [_median(group) for group in list(groups.values())[:MOST_WORKLOADS]]


def _median(group: list[tuple[Workload, float]]) -> tuple[Workload, float]:
    middle = statistics.median_low(seconds for _, seconds in group)
    return next(each for each in group if each[1] == middle)


def _counts(count: Callable[[Workload], Mapping[str, float]], loads: Sequence[Workload]) -> Floats:
    table = [[counts.get(name, 0.0) for name in FIRST_PRICES] for counts in map(count, loads)]
    return np.array(table).reshape(len(loads), len(FIRST_PRICES))


def _level(columns: terms.Columns) -> float:
    return min(1.0, statistics.fmean([columns["noise.input"], *columns["noise.layers"]]))


def _place(load: Workload) -> list[float]:
    """Scaled so that workloads one unit apart behave alike, but no longer the same."""
    columns, hidden = load.columns, load.columns["architecture.hidden"]
    sizes = 1 + sum(hidden), columns["training.batch_size"], load.stack**0.5, terms.useful_threads(load) ** 2
    return [*map(math.log, sizes), len(hidden) / 2, 2 * _level(columns), bool(columns["dataset.pca"])]


def _covariance(these: Sequence[Workload], those: Sequence[Workload]) -> Floats:
    here, there = (np.array([_place(load) for load in loads]) for loads in (these, those))
    distance = ((here[:, None] - there[None]) ** 2).sum(2)
    differs = {}
    for name in _ALIKE:
        ours, theirs = (np.array([str(load.columns[name]) for load in loads]) for loads in (these, those))
        differs[name] = ours[:, None] != theirs[None]
    covariance: Floats = _SIMILAR**2 * np.exp(-(distance + sum(differs.values())) / 2) + _SCHEME**2 * ~differs["scheme"]
    return covariance
