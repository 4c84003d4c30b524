"""The counts and the time left of a study that an engine is running."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime

from dropstudy.engine.queue import Line, Trial
from dropstudy.store import Counts, Status, StudyRecord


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
    _first_seen: tuple[float, float] | None = None
    """The time and the work left when training was first seen to advance."""

    def update(self, running: Iterable[Trial], message: str | None = None) -> StudyRecord:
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
            "seconds_left": self._seconds_left(left) if self.line.used else None,
            "message": message,
        }
        self.record = self.record.model_copy(update=update)
        return self.record

    def close(self, status: Status, message: str | None = None) -> StudyRecord:
        record = self.update([]).ended(status, message)
        return record.model_copy(update={"ended_at": datetime.now(UTC)})

    def complete(self) -> StudyRecord:
        """The record once every trial has a row."""
        self.line.policy.planned = 0
        message = f"{self.failed} of {len(self.ids)} trials failed: {self.first_error}" if self.failed else None
        return self.close("failed" if self.failed else "finished", message).model_copy(update={"progress": 1.0})

    def _seconds_left(self, left: float) -> float | None:
        now = time.monotonic()
        self._first_seen = since, before = self._first_seen or (now, left)
        return round(left * (now - since) / (before - left), 1) if left < before else None
