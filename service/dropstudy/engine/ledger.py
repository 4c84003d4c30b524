"""The counts and the time left of a study that an engine is running."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import groupby

from dropstudy.cost.forecast import Group
from dropstudy.engine.queue import Line, Trial
from dropstudy.store import Counts, Status, StudyRecord
from dropstudy_trainer import sizing

_FIRST_ESTIMATE_SECONDS = 0.4
"""A study that ends sooner is spared the fit of the cost model."""


@dataclass(eq=False)
class Ledger:
    record: StudyRecord
    """The latest snapshot."""
    line: Line
    ids: set[str] = field(default_factory=set)
    work: float = 0.0
    """Of all its trials."""
    failed: int = 0
    reused: int = 0
    first_error: str | None = None
    fault: str | None = None
    """Why the whole study must fail."""

    def update(self, running: Iterable[Trial], message: str | None = None, estimate: bool = True) -> StudyRecord:
        ours = [trial for trial in running if trial.id in self.line.pending]
        total = max(len(self.ids), self.line.policy.planned)
        done = len(self.ids) - len(self.line.pending)
        counts = Counts(
            total=total,
            queued=total - done - len(ours),
            running=len(ours),
            finished=done - self.failed,
            failed=self.failed,
            reused=self.reused,
        )
        unasked = self.work * (total - len(self.ids)) / max(1, len(self.ids))
        left = max(0.0, self.line.work - sum(trial.progress * trial.kind.work for trial in ours)) + unasked
        started = bool(ours) or self.record.status == "running"
        update = {
            "status": "running" if started else "queued",
            "trials": counts,
            "progress": max(self.record.progress, round(1 - left / ((self.work + unasked) or 1), 4)),
            "seconds_left": self._seconds_left(ours) if estimate else None,
            "message": message,
        }
        self.record = self.record.model_copy(update=update)
        return self.record

    def close(self, status: Status, message: str | None = None) -> StudyRecord:
        record = self.update([], estimate=False).ended(status, message)
        return record.model_copy(update={"ended_at": datetime.now(UTC)})

    def complete(self) -> StudyRecord:
        """The record once every trial has a row."""
        self.line.policy.planned = 0
        message = f"{self.failed} of {len(self.ids)} trials failed: {self.first_error}" if self.failed else None
        return self.close("failed" if self.failed else "finished", message).model_copy(update={"progress": 1.0})

    def _seconds_left(self, running: list[Trial]) -> float | None:
        if not self.line.pending or self.line.used < _FIRST_ESTIMATE_SECONDS:
            return None
        seconds = self.line.policy.seconds_left(lambda: self._groups(running), self.line.used)
        return None if seconds is None else round(seconds, 1)

    def _groups(self, running: list[Trial]) -> list[Group]:
        groups = []
        for (kind, progress), trials in groupby(running, lambda trial: (trial.kind, trial.progress)):
            specs = [trial.cell for trial in trials]
            most = sizing.stack_size(kind.spec, kind.shape)
            groups.append(Group(specs, 1 - progress, math.ceil(len(specs) / most)))
        for waiting in self.line.groups.values():
            queued = list(waiting.trials.values())
            groups.append(Group([trial.cell for trial in queued], 1 - queued[0].progress))
        return groups
