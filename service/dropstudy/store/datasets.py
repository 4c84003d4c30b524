"""Uploaded tables. A name points to a content, which stays while a name or a study refers to it."""

import json
import re
import threading
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

import pyarrow as pa
from pydantic import ValidationError

from dropstudy.errors import ConflictError, NotFoundError, StoreError
from dropstudy.store.files import ABANDONED_SECONDS, Files
from dropstudy.store.studies import Studies
from dropstudy.tables.about import About
from dropstudy.tables.options import Options
from dropstudy_trainer.data import SOURCES
from dropstudy_trainer.data.encoding import Column
from dropstudy_trainer.data.table import LIBRARIES, Table
from dropstudy_trainer.errors import SpecError, nearest

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")
_OPEN_TABLES = 2
_AT_ONCE = 2
"""Uploads being read, each of which takes memory."""


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise SpecError("name", "must be up to 100 letters, digits, dots, dashes and underscores", name)
    if name in SOURCES:
        raise SpecError("name", "is that of a built-in data set; choose another", name)


class Datasets:
    def __init__(self, files: Files, studies: Studies) -> None:
        self._files, self._studies = files, studies
        self._open: dict[str, Table] = {}
        self._lock, self._intakes = threading.RLock(), threading.Semaphore(_AT_ONCE)
        LIBRARIES.add(self)

    def names(self) -> list[str]:
        return [entry.name.removesuffix(".json") for entry in self._files.list("datasets")]

    def all(self) -> list[About]:
        return list(filter(None, map(self.find, self.names())))

    def find(self, name: str) -> About | None:
        try:
            return self._files.record(f"datasets/{name}.json", About) if _NAME.fullmatch(name) else None
        except FileNotFoundError:
            return None
        except ValidationError:
            raise StoreError(f"datasets/{name}.json in the store {self._files.name} is damaged; remove it") from None

    def about(self, name: str) -> About:
        if not (about := self.find(name)):
            advice = nearest(name, names) if (names := self.names()) else "none has been added"
            raise NotFoundError("name", f"no uploaded data set has this name; {advice}", name)
        return about

    def contents(self) -> Mapping[str, str]:
        """What each name stands for, as of the first time that it is looked up."""
        return _Contents(self)

    def add(self, name: str, path: Path, options: Options, test: Path | None = None) -> About:
        """Take a file in, replacing any data set of this name. Raises `SpecError`, and then stores nothing."""
        from dropstudy.tables.intake import take_in

        check_name(name)
        with self._intakes:
            table, about = take_in(name, path, options, test)
            content = _encode(table)
            with self._lock:
                old = self.find(name)
                try:
                    self._files.write(self._path(about.content), content)
                    self._files.write(f"datasets/{name}.json", about.model_dump_json().encode())
                finally:
                    self.release({about.content, *([old.content] if old else [])})
        del table, content
        pa.default_memory_pool().release_unused()
        return about

    def require(self, uploads: Mapping[str, str]) -> None:
        """For a study that has just been stored. Until then, nothing kept its contents from being released."""
        for name, content in uploads.items():
            with self._lock:
                if not self._files.exists(self._path(content)):
                    raise ConflictError("dataset", "was replaced or deleted just now; submit the study again", name)

    def delete(self, name: str) -> None:
        with self._lock:
            content = self.about(name).content
            self._files.delete(f"datasets/{name}.json")
            self.release({content})

    def release(self, contents: set[str]) -> None:
        """Remove those of these contents that nothing refers to."""
        if not contents:
            return
        with self._lock:
            if not (unnamed := contents - {about.content for about in self.all()}):
                return
            for content in unnamed - self._studies.contents_in_use():
                self._open.pop(content, None)
                self._files.delete(self._path(content))

    def sweep(self) -> None:
        """Remove the tables of uploads that were killed before they had a name."""
        old = (entry for entry in self._files.list("tables") if time.time() - entry.modified > ABANDONED_SECONDS)
        self.release({entry.name.removesuffix(".arrow") for entry in old})

    def table(self, content: str) -> Table | None:
        if table := self._open.get(content):
            return table
        try:
            table = _decode(self._files.mapped(self._path(content)))
        except FileNotFoundError:
            return None
        except (pa.ArrowException, KeyError, ValueError) as error:
            raise StoreError(
                f"{self._path(content)} in the store {self._files.name} is damaged; add it again"
            ) from error
        self._open = dict([*self._open.items(), (content, table)][-_OPEN_TABLES:])
        return table

    @staticmethod
    def _path(content: str) -> str:
        return f"tables/{content}.arrow"


class _Contents(Mapping[str, str]):
    def __init__(self, datasets: Datasets) -> None:
        self._datasets, self._seen = datasets, dict[str, str]()

    def __getitem__(self, name: str) -> str:
        if name not in self._seen and (about := self._datasets.find(name)):
            self._seen[name] = about.content
        return self._seen[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._datasets.names())

    def __len__(self) -> int:
        return len(self._datasets.names())


def _encode(table: Table) -> pa.Buffer:
    """An Arrow file of one batch, without compression, so that its columns can be used where they lie."""
    columns = [*table.columns, table.label, Column(".part", table.parts), Column(".place", table.places)]
    about = {
        "categories": [each.categories for each in columns],
        "shared_scale": table.shared_scale,
        "image": table.image,
        "missing": table.missing,
    }
    batch = pa.record_batch([each.values for each in columns], [each.name for each in columns])
    batch = batch.replace_schema_metadata({"dropstudy": json.dumps(about)})
    sink = pa.BufferOutputStream()
    with pa.ipc.new_file(sink, batch.schema) as writer:
        writer.write(batch)
    return sink.getvalue()


def _decode(content: pa.Buffer) -> Table:
    file = pa.ipc.open_file(content)
    batch, about = file.get_batch(0), json.loads(file.schema.metadata[b"dropstudy"])
    arrays = (column.to_numpy() for column in batch.columns)
    *columns, label, parts, places = map(Column, batch.schema.names, arrays, about["categories"])
    image = tuple(about["image"]) if about["image"] else None
    return Table(columns, label, parts.values, places.values, about["shared_scale"], image, tuple(about["missing"]))
