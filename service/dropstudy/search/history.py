"""What became of a search's points, judged from their rows alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from statistics import fmean
from typing import Any

import numpy as np
import optuna
import pyarrow as pa
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState, create_trial

from dropstudy.search.shapes import Status
from dropstudy.store.searches import Point
from dropstudy.study.searches import Search
from dropstudy.study.space import Dimension

Row = Mapping[str, Any]

FEWEST_TO_PRUNE = 4
"""Nothing is pruned until this many points have finished."""
_COLUMNS = ("trial_id", "status", "train_seconds", "validation_", "curve.validation_", "sparsity.")

if optuna.logging.get_verbosity() == optuna.logging.INFO:  # The default, which announces each study in memory.
    optuna.logging.set_verbosity(optuna.logging.WARNING)


def visible_rows(table: pa.Table) -> dict[str, Row]:
    """By trial id, with the only columns that a search may see. Nothing that depends on a test label is among them."""
    rows = table.select([name for name in table.column_names if name.startswith(_COLUMNS)]).to_pylist()
    return {row["trial_id"]: row for row in rows}


def review_epochs(search: Search) -> list[int]:
    pruner = search.options.pruning
    epochs = set() if pruner.name == "none" else {max(1, round(share * search.epochs)) for share in pruner.reviews}
    return sorted(epoch for epoch in epochs if epoch < search.epochs)


def distribution(dimension: Dimension) -> BaseDistribution:
    if not (interval := dimension.interval):
        return CategoricalDistribution(range(dimension.axis.size))
    if dimension.whole:
        return IntDistribution(int(interval.low), int(interval.high), interval.log, int(interval.step or 1))
    return FloatDistribution(interval.low, interval.high, interval.log, interval.step)


@dataclass
class Verdict:
    point: Point
    status: Status
    seconds: float
    objectives: list[float] = field(default_factory=list)
    """Of a finished point: means over its seeds."""
    rows: Sequence[Row] = ()
    reviews: dict[int, float] = field(default_factory=dict)
    """At each review that it reached, the best so far of its worst seed."""
    error: float | None = None
    """The first objective, or for a pruned point its mean when it was stopped."""


class History:
    """One search's points. A point is judged against earlier generations only, so timing can never matter."""

    def __init__(self, search: Search) -> None:
        self.search, self.reviews = search, review_epochs(search)
        self.verdicts: list[Verdict] = []
        self.distributions = {dimension.name: distribution(dimension) for dimension in search.dimensions}
        self.curve = f"curve.{search.options.objectives[0]}"
        self.directions = [StudyDirection.MINIMIZE, *[StudyDirection.MAXIMIZE] * (len(search.options.objectives) - 1)]
        self._trials: list[FrozenTrial] = []
        pruning = search.options.pruning
        self._percentile = 50.0 if pruning.name == "median" else pruning.percentile or 25.0
        self._bars: dict[int, float] = {}
        """What a trial must reach by each review. Optuna's own pruners would work this out anew for every trial."""

    def tell(self, points: Sequence[Point], rows: Mapping[str, Row]) -> None:
        """Add whole generations."""
        for _, generation in groupby(points, lambda point: point.generation):
            verdicts = [self._judge(point, [rows.get(trial) for trial in point.trial_ids]) for point in generation]
            self.verdicts += verdicts
            finished = [verdict for verdict in self.verdicts if verdict.status == "finished"]
            for epoch in self.reviews:
                if len(values := [v.reviews[epoch] for v in finished if epoch in v.reviews]) >= FEWEST_TO_PRUNE:
                    self._bars[epoch] = float(np.percentile(values, self._percentile))

    def trials(self) -> list[FrozenTrial]:
        """The points as Optuna takes them. All must have a result."""
        self._trials += map(self._trial, self.verdicts[len(self._trials) :])
        return self._trials

    def lags(self, curve: Sequence[float], epoch: int) -> bool:
        """Whether a trial of the next generation is to stop at this epoch."""
        return epoch in self._bars and len(curve) >= epoch and min(curve[:epoch]) > self._bars[epoch]

    def params(self, point: Point) -> dict[str, Any]:
        pairs = zip(self.distributions.items(), point.coordinates, strict=True)
        return {name: kind.to_external_repr(at) for (name, kind), at in pairs}

    def _judge(self, point: Point, found: Sequence[Row | None]) -> Verdict:
        rows = [row for row in found if row]
        statuses, seconds = {row["status"] for row in rows}, sum(row["train_seconds"] or 0 for row in rows)
        if len(rows) < len(found) or "failed" in statuses:
            return Verdict(point, "failed" if "failed" in statuses else "pending", seconds)
        # Comparing worst seeds makes "some seed lags" one test, so that more seeds do not mean more pruning.
        curves, reviews = [row.get(self.curve) or [] for row in rows], {}
        for epoch in (epoch for epoch in self.reviews if epoch <= min(map(len, curves))):
            worst = max((curve[:epoch] for curve in curves), key=min)
            reviews[epoch] = min(worst)
            # The rule is applied to a row that another study finished too, so the store's content changes nothing.
            stopped = any(row["status"] == "pruned" and len(row[self.curve]) == epoch for row in rows)
            if stopped or (epoch < max(map(len, curves)) and self.lags(worst, epoch)):
                return Verdict(point, "pruned", seconds, [], rows, reviews, fmean(min(c[:epoch]) for c in curves))
        if statuses != {"finished"}:
            return Verdict(point, "diverged" if "diverged" in statuses else "pruned", seconds)
        objectives = [mean_of(rows, name) for name in self.search.options.objectives]
        return Verdict(point, "finished", seconds, objectives, rows, reviews, objectives[0])

    def _trial(self, verdict: Verdict) -> FrozenTrial:
        """A diverged point is a pruned one that reached no review, which TPE ranks below every other."""
        return create_trial(
            state=TrialState.COMPLETE if verdict.objectives else TrialState.PRUNED,
            values=verdict.objectives or None,
            params=self.params(verdict.point),
            distributions=self.distributions,
            intermediate_values=verdict.reviews,
        )


def mean_of(rows: Sequence[Row], measure: str) -> float:
    """Over seeds. `sparsity` is also the mean over hidden layers. A loss too large to be stored counts as infinite."""
    if measure == "sparsity":
        layers = [value for row in rows for name, value in row.items() if name.startswith("sparsity.")]
        return fmean([value for value in layers if value is not None] or [0.0])
    return fmean(float("inf") if row[measure] is None else row[measure] for row in rows)
