"""Keeps the queue and the store in step: admits studies, stores rows and records, and watches other engines."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version
from typing import TypeVar

import pyarrow as pa

from dropstudy.engine.ledger import Ledger
from dropstudy.engine.policy import policy_for
from dropstudy.engine.queue import Line, Trial, trials_of
from dropstudy.engine.scheduler import Ended, Scheduler
from dropstudy.errors import NotFoundError, StoreError, explained
from dropstudy.store import Cell, Owner, Store, StudyRecord, schema
from dropstudy.store.records import SILENT_SECONDS, Heartbeat

log = logging.getLogger("dropstudy")
T = TypeVar("T")

_VERSION = version("dropstudy")
_REUSABLE = ("finished", "diverged")


class Books:
    """Not thread-safe: the engine calls it under its lock. Only `records` may be read without."""

    def __init__(self, store: Store, scheduler: Scheduler, owner: Owner) -> None:
        self.records: dict[str, StudyRecord] = {}
        """The studies that run here, and those whose end the store does not know yet."""
        self.ledgers: dict[str, Ledger] = {}
        self.rows_stored: Counter[str] = Counter(finished=0, diverged=0, pruned=0, failed=0)
        self.has_peers = False
        self._store, self._scheduler, self._queue, self._owner = store, scheduler, scheduler.queue, owner
        self._unsaved: list[pa.Table] = []
        """Reusable rows that the store has yet to accept. They outlast a full disk."""
        self._saved: dict[str, StudyRecord] = {}
        self._heartbeat: Heartbeat | None = None
        self._rows_seen = -1

    def admit(self, record: StudyRecord, cells: Sequence[Cell], fresh: bool) -> StudyRecord:
        """Take a study up. `cells` must be in the store already. Raises `StoreError`."""
        self.save_rows([])
        self.beat()
        record = record.model_copy(update={"owner": self._owner, "status": "queued", "ended_at": None, "progress": 0})
        ledger = Ledger(record, Line(record.id, policy_for(self._store, record)))
        try:
            self._enqueue(ledger, cells)
            ledger.reused = ledger.reused if fresh else min(record.trials.reused, ledger.reused)
            self._store.studies.save(ledger.update(self._running()))
        except Exception:
            self._queue.remove(ledger.line)
            raise
        self.ledgers[record.id] = ledger
        self.records[record.id] = self._saved[record.id] = ledger.record
        log.info("study %s (%r) has %d trials to train", record.id, record.name, len(ledger.line.pending))
        self.watch_others()
        return self._review(ledger)

    def end(self, ledger: Ledger, record: StudyRecord) -> StudyRecord:
        self._queue.remove(ledger.line)
        del self.ledgers[record.id]
        self.records[record.id] = record
        log.info("study %s is %s%s", record.id, record.status, f": {record.message}" if record.message else "")
        with suppress(StoreError):  # `sync` tries again, and says why it cannot.
            self._save(record)
        return record

    def fail_all(self, reason: str) -> None:
        for ledger in list(self.ledgers.values()):
            self.end(ledger, ledger.close("failed", reason))

    def ask(self, line: Line, question: Callable[[], T], otherwise: T) -> T:
        """Put a question to a study's policy. If that raises, only this study fails."""
        try:
            return question()
        except Exception as error:
            log.exception("study %s cannot go on", line.id)
            if ledger := self.ledgers.get(line.id):
                ledger.fault = explained(error)
            return otherwise

    def save_rows(self, ended: Sequence[Ended]) -> None:
        """A trial counts as done only once its row is stored. Raises `StoreError` only without `ended`."""
        rows = [(end.trial, _row(end)) for end in ended]
        if reusable := [row for _, row in rows if row["status"] in _REUSABLE]:
            self._unsaved.append(schema.to_table(reusable))
        try:
            if self._unsaved:
                self._store.trials.add(schema.concatenate(self._unsaved))
                self._unsaved = []
            self._save_own([(trial, row) for trial, row in rows if row["status"] not in _REUSABLE])
        except StoreError as error:
            if not rows:
                raise
            for line in {line for trial, _ in rows for line in trial.studies}:
                ledger = self.ledgers[line.id]
                self.end(ledger, ledger.close("failed", f"{error}; resume the study once that is mended"))
            return
        for trial, row in rows:
            self.rows_stored[row["status"]] += 1
            for line in self._queue.settle(trial):
                if row["status"] == "failed":
                    self.ledgers[line.id].failed += 1
                    self.ledgers[line.id].first_error = self.ledgers[line.id].first_error or row["error"]
        if done := {trial.id for trial, row in rows if row["status"] != "failed" and trial.position}:
            with suppress(StoreError):
                self._store.checkpoints.remove(done)

    def review(self) -> None:
        """Bring every study's record up to date, and end or extend those with nothing left to train."""
        for ledger in list(self.ledgers.values()):
            self._review(ledger)

    def sync(self) -> None:
        """Exchange news with the store. Raises `StoreError`."""
        if self.ledgers:
            for study in self._store.studies.cancelled() & self.ledgers.keys():
                self.end(self.ledgers[study], self.ledgers[study].close("cancelled"))
            self.watch_others()
        if self.ledgers or (self._heartbeat and self._heartbeat.training):
            self.beat()
        self.save_rows([])
        for record in list(self.records.values()):
            self._save(record)
        self._store.trials.compact()

    def watch_others(self) -> None:
        """Leave alone what other engines are training, and count what they have stored."""
        others = self._store.studies.other_engines(self._owner.id)
        self.has_peers = bool(others)
        self._store.trials.refresh()  # After the claims, since a claim ends only once its row is stored.
        if self._rows_seen != self._store.trials.added:
            self._rows_seen = self._store.trials.added
            for trial in self._store.trials.present(self._queue.trials):
                for line in self._queue.settle(self._queue.trials[trial]):
                    self.ledgers[line.id].reused += 1
        claimed = {trial for other in others for trial in other.training}
        released = any(trial.id not in claimed for trial in self._queue.elsewhere)
        self._queue.leave_to_others(claimed, self._store.checkpoints.positions() if released else {})

    def beat(self) -> None:
        """Show that this engine lives, and claim the trials that it is training."""
        training, last = sorted(trial.id for trial in self._scheduler.training), self._heartbeat
        if not last or last.training != training or time.time() - last.at > SILENT_SECONDS / 6:
            self._store.studies.beat(self._owner.id, heartbeat := Heartbeat(training=training))
            self._heartbeat = heartbeat

    def release(self) -> None:
        """Leave the store. Studies that have not ended show as interrupted, and a server's are taken up again."""
        try:
            self.save_rows([])
            for record in list(self.records.values()):
                self._save(record)
        finally:
            self._store.studies.beat(self._owner.id, None)

    def _enqueue(self, ledger: Ledger, cells: Sequence[Cell]) -> None:
        positions = self._store.checkpoints.positions()
        trials = {key: trial for key, trial in trials_of(cells, positions).items() if key not in ledger.ids}
        self._store.trials.refresh()
        own = self._store.own_rows(ledger.record.id)
        own.refresh()
        ours = own.take(trials).select(["trial_id", "error"]).to_pydict()
        stored = self._store.trials.present(trials).difference(ours["trial_id"])
        errors = list(filter(None, ours["error"]))
        ledger.ids.update(trials)
        ledger.work += sum(trial.kind.work for trial in trials.values())
        ledger.reused += len(stored)
        ledger.failed += len(errors)
        ledger.first_error = ledger.first_error or next(iter(errors), None)
        done = stored.union(ours["trial_id"])
        self._queue.add(ledger.line, (trial for key, trial in trials.items() if key not in done))

    def _extend(self, ledger: Ledger) -> bool:
        if cells := ledger.line.policy.more_cells():
            self._store.studies.add_cells(ledger.record.id, cells)
            self._enqueue(ledger, cells)
        return bool(cells)

    def _review(self, ledger: Ledger) -> StudyRecord:
        line = ledger.line
        while not line.pending and self.ask(line, lambda: self._extend(ledger), False):
            pass
        if ledger.fault:
            return self.end(ledger, ledger.close("failed", ledger.fault))
        if not line.pending:
            with suppress(StoreError):  # Those that a crash or another engine left.
                self._store.checkpoints.remove(self._store.trials.present(self._store.checkpoints.positions()))
            return self.end(ledger, ledger.complete())
        shortage = self._scheduler.capacity.shortage
        message = shortage and f"waiting for {shortage}"
        self.records[line.id] = self.ask(line, lambda: ledger.update(self._running(), message), ledger.record)
        return ledger.record

    def _running(self) -> list[Trial]:
        return [*self._scheduler.training, *self._queue.elsewhere]

    def _save_own(self, rows: list[tuple[Trial, schema.Row]]) -> None:
        for line in {line for trial, _ in rows for line in trial.studies}:
            own = self._store.own_rows(line.id)
            own.add(schema.to_table([row for trial, row in rows if line in trial.studies]))
            own.compact()

    def _save(self, record: StudyRecord) -> None:
        if record == self._saved.get(record.id):
            return
        if self._still_ours(record.id):
            self._store.studies.save(record)
            self._saved[record.id] = record
            if record.active:
                return
        elif ledger := self.ledgers.pop(record.id, None):
            log.warning("study %s was deleted or taken over while this engine was silent", record.id)
            self._queue.remove(ledger.line)
        del self.records[record.id], self._saved[record.id]

    def _still_ours(self, study: str) -> bool:
        try:
            return self._store.studies.stored(study).owner == self._owner
        except NotFoundError:
            return False


def _row(end: Ended) -> schema.Row:
    trial, ending, host = end
    origin = {"host": host, "data_fingerprint": trial.kind.fingerprint, "version": _VERSION}
    outcome = {"seed": trial.seed, "trial_id": trial.id, "status": ending.status, "finished_at": datetime.now(UTC)}
    return trial.cell.columns() | ending.measures | origin | outcome
