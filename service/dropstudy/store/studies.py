"""Studies in the store: each one's record, definition, cells and cancel marker, and their engines' heartbeats."""

import json
import re
import secrets
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import ValidationError

from dropstudy.errors import NotFoundError
from dropstudy.store import parquet
from dropstudy.store.files import Entry, Files
from dropstudy.store.records import Cell, Heartbeat, StudyRecord
from dropstudy_trainer.spec import TrialSpec

_ID = re.compile(r"[0-9a-f]{12}")
_CELLS = pa.schema(
    {"spec": pa.string(), "fingerprint": pa.string(), "seeds": pa.list_(pa.int64()), "trial_ids": pa.list_(pa.string())}
)
_UPLOADS = "uploads.json"
_SETTLED_SECONDS = 5
"""S3 gives times in whole seconds, so only an older file is known to be unchanged by its time."""
_FORGET_ENGINE_SECONDS = 86_400


class Studies:
    def __init__(self, files: Files) -> None:
        self._files = files
        self._listed: dict[Entry, StudyRecord] = {}

    def create(
        self, definition: Mapping[str, Any], cells: Sequence[Cell], uploads: Mapping[str, str] | None = None
    ) -> str:
        """Store a new study's content and return its id. The study is listed once its record is saved."""
        study = secrets.token_hex(6)
        try:
            self._files.write(f"studies/{study}/definition.json", json.dumps(definition).encode())
            if uploads:
                self._files.write(f"studies/{study}/{_UPLOADS}", json.dumps(uploads).encode())
            self.add_cells(study, cells)
        except OSError:
            self.delete(study)
            raise
        return study

    def save(self, record: StudyRecord) -> None:
        self._files.write(f"studies/{record.id}.json", record.model_dump_json().encode())

    def stored(self, study: str) -> StudyRecord:
        """The record as its engine last wrote it. Raises `NotFoundError`."""
        try:
            if _ID.fullmatch(study):
                return self._files.record(f"studies/{study}.json", StudyRecord)
        except FileNotFoundError:
            pass
        except ValidationError:
            raise NotFoundError("id", f"the record studies/{study}.json in the store is damaged", study) from None
        raise NotFoundError("id", "no study has this id", study)

    def get(self, study: str) -> StudyRecord:
        """The record, corrected for a cancel marker or a dead engine. Raises `NotFoundError`."""
        return self._corrected(self.stored(study))

    def all(self) -> list[StudyRecord]:
        return [self._corrected(record) for record in self.all_stored()]

    def all_stored(self) -> list[StudyRecord]:
        found = {}
        for entry in self._files.list("studies"):
            with suppress(NotFoundError):
                found[entry] = self._listed.get(entry) or self.stored(entry.name.removesuffix(".json"))
        settled = time.time() - _SETTLED_SECONDS
        self._listed = {entry: record for entry, record in found.items() if entry.modified < settled}
        return list(found.values())

    def delete(self, study: str) -> None:
        self._files.delete(f"studies/{study}.json")
        self._files.delete_folder(f"studies/{study}")
        self.set_cancelled(study, False)

    def definition(self, study: str) -> dict[str, Any]:
        """The definition as it was given."""
        try:
            return dict(json.loads(self._files.read(f"studies/{study}/definition.json")))
        except FileNotFoundError:
            raise NotFoundError("id", "no study has this id", study) from None

    def uploads(self, study: str) -> dict[str, str]:
        """The content that each uploaded name stood for when the study was submitted."""
        try:
            return dict(json.loads(self._files.read(f"studies/{study}/{_UPLOADS}")))
        except FileNotFoundError:
            return {}

    def contents_in_use(self) -> set[str]:
        paths = (entry.name.partition("/") for entry in self._files.list("studies", recursive=True))
        return {content for study, _, name in paths if name == _UPLOADS for content in self.uploads(study).values()}

    def add_cells(self, study: str, cells: Sequence[Cell]) -> None:
        """Cells are stored resolved, so a later change of defaults cannot alter a study."""
        rows = [cell._asdict() | {"spec": cell.spec.model_dump_json()} for cell in cells]
        batch = len(self.batches(study))
        self._files.write(
            f"studies/{study}/cells/{batch:06}.parquet", parquet.encode(pa.Table.from_pylist(rows, _CELLS))
        )

    def batches(self, study: str) -> list[str]:
        """One file for each call of `add_cells`, in order."""
        return [f"studies/{study}/cells/{entry.name}" for entry in self._files.list(f"studies/{study}/cells")]

    def cells(self, study: str, trial: str | None = None) -> list[Cell]:
        """All, or only those that have this trial."""
        table = self._cell_table(self.batches(study))
        if trial:
            ids = table["trial_ids"].combine_chunks()
            table = table.take(ids.value_parent_indices().filter(pc.equal(ids.flatten(), trial)))
        return [Cell(**row | {"spec": TrialSpec.model_validate(json.loads(row["spec"]))}) for row in table.to_pylist()]

    def trial_ids(self, study: str) -> list[str]:
        """In the order of the cells, then of the seeds."""
        return list(pc.unique(pc.list_flatten(self._cell_table(self.batches(study))["trial_ids"])).to_pylist())

    def trials_in_use(self) -> set[str]:
        """The trials of every study, including one whose record is about to be saved."""
        paths = [f"studies/{entry.name}" for entry in self._files.list("studies", recursive=True)]
        table = self._cell_table([path for path in paths if "/cells/" in path])
        return set(pc.list_flatten(table["trial_ids"]).to_pylist())

    def set_cancelled(self, study: str, cancelled: bool) -> None:
        """The marker is how a process cancels a study that another engine runs."""
        if cancelled:
            self._files.write(f"cancelled/{study}", b"")
        else:
            self._files.delete(f"cancelled/{study}")

    def cancelled(self) -> set[str]:
        return {entry.name for entry in self._files.list("cancelled")}

    def beat(self, engine: str, heartbeat: Heartbeat | None) -> None:
        """Write an engine's heartbeat, or with None declare the engine gone."""
        if heartbeat:
            self._files.write(f"engines/{engine}.json", heartbeat.model_dump_json().encode())
        else:
            self._files.delete(f"engines/{engine}.json")

    def heartbeat(self, engine: str) -> Heartbeat | None:
        """None if the engine is dead."""
        try:
            heartbeat = self._files.record(f"engines/{engine}.json", Heartbeat)
        except (FileNotFoundError, ValidationError):
            return None
        return heartbeat if heartbeat.alive else None

    def other_engines(self, engine: str) -> list[Heartbeat]:
        others = []
        for entry in self._files.list("engines"):
            other = entry.name.removesuffix(".json")
            if other != engine and (heartbeat := self.heartbeat(other)):
                others.append(heartbeat)
            elif time.time() - entry.modified > _FORGET_ENGINE_SECONDS:
                self.beat(other, None)
        return others

    def _corrected(self, record: StudyRecord) -> StudyRecord:
        if not record.active:
            return record
        if self._files.exists(f"cancelled/{record.id}"):
            return record.ended("cancelled")
        if self.heartbeat(record.owner.id):
            return record
        with suppress(NotFoundError):  # The engine may have ended the study, and then itself, since the first read.
            if (latest := self.stored(record.id)) != record:
                return self._corrected(latest)
        return record.ended("interrupted", "the process that ran this study has stopped")

    def _cell_table(self, paths: list[str]) -> pa.Table:
        tables = [_CELLS.empty_table()]
        for path in paths:
            with suppress(FileNotFoundError):  # The study was deleted meanwhile.
                tables.append(parquet.read(self._files, path).cast(_CELLS))
        return pa.concat_tables(tables)
