"""A folder of immutable Parquet files that several writers add to without locks, mirrored in memory."""

import heapq
import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from dropstudy.store import parquet, schema
from dropstudy.store.files import Files

MERGE_COUNT = 16
"""This many segments of one size class are merged, so a row is rewritten only a few times in its life."""
FULL_ROWS = MERGE_COUNT**4


class _Place(NamedTuple):
    finished_at: int
    segment: str
    row: int


class Segments:
    """One row for each trial id. Of a trial's duplicates, every reader shows the one that finished first."""

    def __init__(self, files: Files, folder: str) -> None:
        self._files, self._folder = files, folder
        self._tables: dict[str, pa.Table] = {}
        self._places: dict[str, _Place] = {}
        self._lock = threading.RLock()
        self.added = 0
        """Rises whenever a trial gains a row."""
        self.revised = 0
        """Rises whenever a trial's row is replaced or removed."""

    def __len__(self) -> int:
        return len(self._places)

    def present(self, ids: Iterable[str]) -> set[str]:
        """Those of `ids` that had a row at the last `refresh`."""
        with self._lock:
            return self._places.keys() & ids

    def take(self, ids: Iterable[str]) -> pa.Table:
        """The rows of those `ids` that have one, in no particular order."""
        wanted: defaultdict[str, list[int]] = defaultdict(list)
        with self._lock:
            for place in filter(None, map(self._places.get, ids)):
                wanted[place.segment].append(place.row)
            parts = [(self._tables[name], rows) for name, rows in wanted.items()]
        return schema.concatenate(table if len(rows) == len(table) else table.take(rows) for table, rows in parts)

    def latest(self, count: int) -> pa.Table:
        """The rows that finished last, in no particular order."""
        with self._lock:
            return self.take(heapq.nlargest(count, self._places, key=lambda trial: self._places[trial].finished_at))

    def refresh(self) -> None:
        """Catch up with other writers."""
        with self._lock:
            gone = self._tables.keys() - self._load_new()
            if gone:  # A listing taken during a merge can miss both the old files and the new one.
                self._forget(gone - self._load_new())

    def add(self, table: pa.Table) -> None:
        name = f"{time.time_ns():x}-{uuid.uuid4().hex[:8]}.parquet"
        content = parquet.encode(table)
        with self._lock:
            self._files.write(f"{self._folder}/{name}", content)
            self._index(name, table)

    def compact(self) -> None:
        """Merge small segments. If two writers merge the same ones, the duplicates go in a later merge."""
        with self._lock:
            classes = defaultdict(list)
            for name, table in self._tables.items():
                if len(table) < FULL_ROWS:
                    classes[len(f"{len(table):x}")].append(name)  # Hexadecimal digits: a class spans a factor of 16.
            for names in classes.values():
                if len(names) >= MERGE_COUNT:
                    self._rewrite(names, without=())

    def remove(self, ids: Collection[str]) -> None:
        with self._lock:
            self.refresh()
            doomed = pa.array(list(ids), pa.string())
            hit = [name for name, table in self._tables.items() if pc.any(pc.is_in(table["trial_id"], doomed)).as_py()]
            self._rewrite(hit, without=ids)

    def _rewrite(self, names: list[str], without: Collection[str]) -> None:
        """Writes before it deletes, so no crash and no reader can lose a row."""
        ids = {trial for name in names for trial in self._tables[name]["trial_id"].to_pylist()}
        if kept := ids.difference(without):
            self.add(self.take(kept).combine_chunks())
        for name in names:
            self._files.delete(f"{self._folder}/{name}")
        self._forget(names)

    def _load_new(self) -> set[str]:
        while True:
            names = {entry.name for entry in self._files.list(self._folder) if entry.name.endswith(".parquet")}
            try:
                for name in sorted(names - self._tables.keys()):
                    self._index(name, parquet.read(self._files, f"{self._folder}/{name}"))
            except FileNotFoundError:
                continue  # It was merged since the listing; the next one has its successor.
            return names

    def _index(self, name: str, table: pa.Table) -> None:
        self._tables[name] = table
        times = table["finished_at"].cast(pa.int64()).to_pylist()
        for row, (trial, finished_at) in enumerate(zip(table["trial_id"].to_pylist(), times, strict=True)):
            known = self._places.get(trial)
            if known is None or finished_at <= known.finished_at:
                self._places[trial] = _Place(finished_at, name, row)
                self.added += known is None
                self.revised += known is not None and finished_at < known.finished_at

    def _forget(self, names: Collection[str]) -> None:
        ids = [trial for name in names for trial in self._tables.pop(name)["trial_id"].to_pylist()]
        if any(self._places[trial].segment in names for trial in ids):
            self._places = {}
            self.revised += 1
            for name, table in list(self._tables.items()):
                self._index(name, table)
