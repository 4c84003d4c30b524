"""The time left of a running study: the cost model's forecast, corrected by how the study has kept to it."""

import time
from collections.abc import Callable, Sequence
from functools import cached_property

from dropstudy.cost.forecast import Group, forecast
from dropstudy.cost.model import CostModel

FORECAST_SECONDS = 1.0
TRUST_SECONDS = 1.0
"""The model counts for as much as this much of the study's own training."""
MOST_CORRECTION = 50


class Countdown:
    def __init__(self, learn: Callable[[], CostModel], clock: Callable[[], float] = time.monotonic) -> None:
        self._learn, self._clock = learn, clock
        self._first: tuple[float, float] | None = None
        """The workers' seconds that had been used, and that were forecast, at the first estimate."""
        self._answered_at, self._answer, self._workers = -FORECAST_SECONDS, 0.0, 1

    @cached_property
    def _model(self) -> CostModel:
        return self._learn()

    def seconds_left(
        self, pending: Callable[[], Sequence[Group]], later: Callable[[], tuple[Sequence[Group], float]], used: float
    ) -> float:
        """`later` gives a search's typical generation, and how many times its cost is to come after `pending`."""
        if (age := self._clock() - self._answered_at) < FORECAST_SECONDS:
            return max(0.0, self._answer - age)
        groups, (generation, times) = pending(), later()
        busy = sum(group.stacks or 0 for group in groups)
        # While trials wait, the study has all the workers that it can get.
        self._workers = max(busy, 1 if any(group.stacks is None for group in groups) else self._workers)
        now, each = (forecast(self._model, part, self._workers) for part in (groups, generation))
        ahead = now.worker_seconds + times * each.worker_seconds
        self._first = used_before, ahead_before = self._first or (used, ahead)
        spent, earned = TRUST_SECONDS + used - used_before, TRUST_SECONDS + max(0.0, ahead_before - ahead)
        self._answer = (now.seconds + times * each.seconds) * min(spent / earned, MOST_CORRECTION)
        self._answered_at = self._clock()
        return self._answer
