"""What can be done with studies. HTTP, the command line and Python are thin doors onto this."""

import logging
import threading
import time
from collections.abc import Iterator, Mapping
from typing import Any, Self

import pyarrow as pa
import pyarrow.compute as pc

from dropstudy import jobs
from dropstudy.engine.engine import Engine
from dropstudy.errors import ConflictError, NotFoundError, StoreError
from dropstudy.models.shelf import Shelf
from dropstudy.plan import Plan, plan
from dropstudy.settings import Settings
from dropstudy.store import Cell, Role, Store, StudyRecord
from dropstudy.store.cells import identify
from dropstudy.study import Study, expand
from dropstudy_trainer.identity import trial_ids

log = logging.getLogger("dropstudy")

_ADOPT_SECONDS = 10
_STOP_SECONDS = 5
"""How long to wait for another engine to notice a cancel marker."""


class Service:
    """A store and an engine. Use it in a `with` block; it is safe to call from several threads.

    Methods raise `SpecError` (of which `NotFoundError` and `ConflictError` are kinds) and `StoreError`.
    A `server` also takes up the unfinished studies of servers that have stopped.
    """

    def __init__(self, settings: Settings, role: Role = "run") -> None:
        jobs.refuse_if_temporary("store", settings.store)
        self.settings = settings
        self.store = Store(settings.store)
        self.store.files.sweep()
        self.store.datasets.sweep()
        self.models = Shelf(self.store)
        self.engine = Engine(self.store, settings, role)
        self._lifecycle = threading.Lock()
        self._closing = threading.Event()
        if role == "server":
            self._adopt()
            threading.Thread(target=self._keep_adopting, name="adopter", daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        with self._lifecycle:
            self.engine.close()

    def expand(self, definition: Mapping[str, Any]) -> Study:
        """Checks a definition. Reads no built-in data set."""
        return expand(definition, self.store.datasets.contents())

    def plan(self, study: Study) -> Plan:
        return plan(self.store, study, self.settings, self.engine.scheduler.capacity.workers)

    def submit(self, definition: Mapping[str, Any]) -> StudyRecord:
        """Once this returns, the study is in the store and outlives the process."""
        study = self.expand(definition)
        if study.searches:
            from dropstudy.search.steering import first_generation  # A grid need not wait for Optuna to load.

            points, cells = first_generation(study)
        else:
            points, cells = [], identify(study.cells, study.seeds)
        key = self.store.studies.create(study.definition, cells, study.uploads)
        record = StudyRecord(id=key, name=study.name, axes=study.axes, owner=self.engine.owner)
        try:
            self.store.datasets.require(study.uploads)
            if points:
                self.store.searches.save(key, 0, points)
            return self.engine.admit(record, cells, fresh=True)
        except Exception:
            self.engine.cancel(key)
            self.store.studies.delete(key)
            raise

    def study(self, study: str) -> StudyRecord:
        return self.engine.books.records.get(study) or self.store.studies.get(study)

    def studies(self) -> list[StudyRecord]:
        """Newest first."""
        records = {record.id: record for record in self.store.studies.all()} | self.engine.books.records.copy()
        return sorted(records.values(), key=lambda record: record.created_at, reverse=True)

    def definition(self, study: str) -> dict[str, Any]:
        return self.store.studies.definition(self.study(study).id)

    def rows(self, study: str) -> pa.Table:
        """Every row so far, with every column. `dropstudy.results` filters, sorts and exports it."""
        return self.store.rows(self.study(study).id)

    def watch(self, study: str, interval: float = 0.05) -> Iterator[StudyRecord]:
        """The study's record at intervals, up to and including the one in which it has ended."""
        while (record := self.study(study)).active:
            yield record
            time.sleep(interval)
        yield record

    def cancel(self, study: str) -> StudyRecord:
        """Stop a study and keep its rows. One that has ended stays as it is."""
        if record := self.engine.cancel(study):
            return record
        record = self.study(study)
        if record.active or record.status == "interrupted":
            self.store.studies.set_cancelled(study, True)
        return self.study(study)

    def resume(self, study: str) -> StudyRecord:
        """Train what a study lacks, its failed trials included. One that is running or finished stays as it is."""
        with self._lifecycle:
            record = self.study(study)
            if record.active or record.status == "finished":
                return record
            self._await_stop(study)
            cells = self._unchanged_cells(study)
            own = self.store.own_rows(study)
            rows = self.store.rows(study)
            own.remove(rows.filter(pc.equal(rows["status"], "failed"))["trial_id"].to_pylist())
            self.store.studies.set_cancelled(study, False)
            return self.engine.admit(record, cells, fresh=False)

    def delete(self, study: str) -> None:
        """Cancel and remove a study, with those of its trials that no other study uses."""
        with self._lifecycle:
            self.cancel(study)
            self._await_stop(study)
            self.store.delete(study)
            self.engine.forget(study)

    def _await_stop(self, study: str) -> None:
        studies, deadline = self.store.studies, time.monotonic() + _STOP_SECONDS
        while (stored := studies.stored(study)).active and stored.owner != self.engine.owner:
            if not studies.heartbeat(stored.owner.id):
                return
            if time.monotonic() > deadline:
                raise ConflictError("id", "the process that runs this study has not stopped yet; try again", study)
            time.sleep(0.1)

    def _unchanged_cells(self, study: str) -> list[Cell]:
        """Training under an id that this version would not give would put a wrong row in the store."""
        cells = self.store.studies.cells(study)
        if any(trial_ids(cell.spec, cell.fingerprint, cell.seeds[:1]) != cell.trial_ids[:1] for cell in cells):
            raise ConflictError("id", "this version computes the study's trials differently; submit it again", study)
        return cells

    def _keep_adopting(self) -> None:
        while not self._closing.wait(_ADOPT_SECONDS):
            try:
                self._adopt()
            except StoreError as error:
                log.warning("%s", error)

    def _adopt(self) -> None:
        for stored in sorted(self.store.studies.all_stored(), key=lambda record: record.created_at):
            if stored.active and stored.owner.role == "server" and stored.owner != self.engine.owner:
                with self._lifecycle:
                    self._adopt_if_orphaned(stored.id)

    def _adopt_if_orphaned(self, study: str) -> None:
        try:
            if self._closing.is_set() or (record := self.study(study)).status != "interrupted":
                return
            try:
                self.engine.admit(record, self._unchanged_cells(study), fresh=False)
            except ConflictError as error:
                self.store.studies.save(record.ended("failed", error.rule))
        except NotFoundError:
            pass
        except (StoreError, ValueError) as error:
            log.warning("cannot take up study %s: %s", study, error)
