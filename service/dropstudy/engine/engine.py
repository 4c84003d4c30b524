"""The thread that runs a process's studies."""

import logging
import secrets
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue

from dropstudy.engine.books import Books
from dropstudy.engine.crew import ClusterError, Crew
from dropstudy.engine.launcher import Driver
from dropstudy.engine.messages import Curves, Event
from dropstudy.engine.queue import Line
from dropstudy.engine.scheduler import Ended, Scheduler
from dropstudy.errors import StoreError, explained
from dropstudy.settings import Settings
from dropstudy.store import Cell, Owner, Role, Store, StudyRecord

log = logging.getLogger("dropstudy")

SYNC_SECONDS = 1.0
REVIEW_SECONDS = 0.1
CLOSING_SECONDS = 8.0
"""How long a closing engine waits for checkpoints. Docker allows ten seconds."""


class Engine:
    """Starts no Ray until a trial needs training, except that a server warms an embedded one up."""

    def __init__(self, store: Store, settings: Settings, role: Role) -> None:
        self.owner = Owner(id=secrets.token_hex(6), role=role)
        self.scheduler = Scheduler(settings.checkpoint_seconds, self._prunes, self._keeps_weights)
        self.books = Books(store, self.scheduler, self.owner)
        self._events: SimpleQueue[tuple[Driver, Event] | None] = SimpleQueue()
        settings = settings.model_copy(update={"store": store.files.location})
        self.crew = Crew(settings, self.scheduler, role == "server", lambda *event: self._events.put(event))
        self._lock = threading.RLock()
        self._synced = self._reviewed = 0.0
        self._complaint = ""
        self._closed = False
        self._thread = threading.Thread(target=self._loop, name="engine", daemon=True)
        self._thread.start()

    @property
    def alive(self) -> bool:
        return self._thread.is_alive()

    def admit(self, record: StudyRecord, cells: Sequence[Cell], fresh: bool) -> StudyRecord:
        """Run a study whose cells are in the store. Unless it is `fresh`, its stored rows are its own."""
        with self._lock:
            if ledger := self.books.ledgers.get(record.id):
                return ledger.record
            record = self.books.admit(record, cells, fresh)
        self._events.put(None)
        return record

    def cancel(self, study: str) -> StudyRecord | None:
        """None unless the study runs here."""
        with self._lock:
            ledger = self.books.ledgers.get(study)
            return self.books.end(ledger, ledger.close("cancelled")) if ledger else None

    def forget(self, study: str) -> None:
        """Drop the record of a deleted study, which is still here if the store refused it."""
        with self._lock:
            self.books.records.pop(study, None)

    def close(self) -> None:
        """Checkpoint what is in training, then end every process."""
        self.scheduler.closing = True
        self._events.put(None)
        try:
            deadline = time.monotonic() + CLOSING_SECONDS
            while self.alive and time.monotonic() < deadline and self._training():
                time.sleep(0.02)
        finally:
            self._closed = True
            self._events.put(None)
            self._thread.join()
            self.crew.stop()
            with suppress(StoreError):
                self.books.review()
                self.books.release()

    def _training(self) -> bool:
        with self._lock:
            return bool(self.scheduler.training)

    def _loop(self) -> None:
        while not self._closed:
            events = self._next_events()
            with self._lock:
                try:
                    self._turn(events)
                except Exception as error:  # No study may hang on a fault that nobody foresaw.
                    if not isinstance(error, ClusterError) or not self.books.ledgers:  # Else its studies say why.
                        log.error("%s", error, exc_info=not isinstance(error, ClusterError))
                    self.crew.stop()
                    self.books.fail_all(explained(error))

    def _next_events(self) -> list[tuple[Driver, Event]]:
        events = []
        with suppress(Empty):
            events.append(self._events.get(timeout=REVIEW_SECONDS if self.books.ledgers else SYNC_SECONDS))
            while True:
                events.append(self._events.get_nowait())
        return list(filter(None, events))

    def _turn(self, events: list[tuple[Driver, Event]]) -> None:
        ended: list[Ended] = []
        try:
            for source, event in events:
                ended += self.crew.handle(source, event)
            if not self.books.has_peers:
                self.crew.direct()  # Before the store is written, so that no worker waits for it.
        finally:
            if ended:
                self.books.save_rows(ended)
        now = time.monotonic()
        if self.books.has_peers:
            self._direct_beside_peers()
        if ended or now - self._reviewed >= REVIEW_SECONDS:
            self._reviewed = now
            self.books.review()
            if ended:
                self._events.put(None)  # A search may have queued more.
        if now - self._synced >= SYNC_SECONDS:
            self._synced = now
            self._sync()

    def _direct_beside_peers(self) -> None:
        """Read the others' claims just before a stack starts, and publish ours just after."""
        idle = any(not worker.stack for worker in self.scheduler.workers.values())
        starting = idle and self.scheduler.queue.waiting
        with suppress(StoreError):  # At worst, a trial is trained twice.
            if starting:
                self.books.watch_others()
        self.crew.direct()
        with suppress(StoreError):
            if starting:
                self.books.beat()

    def _sync(self) -> None:
        try:
            self.books.sync()
            self._complaint = ""
        except StoreError as error:
            if not self._complaint:
                log.warning("%s", error)
            self._complaint = str(error)

    def _prunes(self, line: Line, trial: str, epoch: int, curves: Curves) -> bool:
        return self.books.ask(line, lambda: line.policy.prunes(trial, epoch, curves), False)

    def _keeps_weights(self, line: Line, trial: str) -> bool:
        return self.books.ask(line, lambda: line.policy.keeps_weights(trial), False)
