"""The store as a whole: its parts, and the operations that span them."""

import json
import threading
from collections import OrderedDict
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from dropstudy.errors import NotFoundError, StoreError
from dropstudy.store import schema
from dropstudy.store.blobs import Checkpoints, Weights
from dropstudy.store.datasets import Datasets
from dropstudy.store.files import Files
from dropstudy.store.searches import Searches
from dropstudy.store.segments import Segments
from dropstudy.store.studies import Studies

FORMAT = 1
_MARKER = "dropstudy.json"
_CACHED_VIEWS = 32


@dataclass
class _View:
    """A study's rows as one table, with the versions of what it was built from."""

    own: Segments
    lock: threading.Lock
    ids: list[str]
    batches: int = 0
    table: pa.Table | None = None
    revision: tuple[int, ...] = ()
    added: int = -1


class Store:
    """Safe to use from several threads, and from several processes at once."""

    def __init__(self, location: str, create: bool = True) -> None:
        """Raises `StoreError`, and unless a store may be created, `NotFoundError`."""
        schema.definition_columns()
        self.files = Files(location)
        self._check_format(create)
        self.studies = Studies(self.files)
        self.datasets = Datasets(self.files, self.studies)
        self.trials = Segments(self.files, "trials")
        """Rows that any study may reuse: those that finished or diverged."""
        self.checkpoints = Checkpoints(self.files)
        self.searches = Searches(self.files)
        self.weights = Weights(self.files)
        self._views: OrderedDict[str, _View] = OrderedDict()
        self._lock = threading.Lock()

    def own_rows(self, study: str) -> Segments:
        """Rows that hold for this study alone: those that were pruned or failed."""
        return self._view(study).own

    def rows(self, study: str) -> pa.Table:
        """Every row that the study has so far, in the order of its cells and seeds."""
        view = self._view(study)
        with view.lock:
            if (batches := len(self.studies.batches(study))) != view.batches:
                view.ids, view.batches = self.studies.trial_ids(study), batches
            view.own.refresh()
            complete = view.table is not None and len(view.table) == len(view.ids)
            if not complete:
                self.trials.refresh()
            revision, added = (batches, view.own.added, view.own.revised, self.trials.revised), self.trials.added
            if revision != view.revision or not (complete or added == view.added):
                view.table, view.revision, view.added = self._assemble(view), revision, added
            return view.table

    def delete(self, study: str) -> None:
        """Remove a study, and those of its trials that no other study uses."""
        ids, uploads = self.studies.trial_ids(study), self.studies.uploads(study)
        self.studies.delete(study)
        self.datasets.release(set(uploads.values()))
        with self._lock:
            self._views.pop(study, None)
        unused = set(ids) - self.studies.trials_in_use()
        self.trials.refresh()
        removed = self.trials.take(unused)
        self.trials.remove(unused)
        # A study stores its cells before it looks for rows. So if a new one counted on these rows, it shows by now.
        if wanted := unused & self.studies.trials_in_use():
            restored = removed.filter(pc.is_in(removed["trial_id"], pa.array(list(wanted))))
            if len(restored):
                self.trials.add(restored)
        self.checkpoints.remove(unused - wanted)
        self.weights.remove(unused - wanted)

    def _view(self, study: str) -> _View:
        with self._lock:
            if study not in self._views:
                self._views[study] = _View(Segments(self.files, f"studies/{study}/rows"), threading.Lock(), [])
            self._views.move_to_end(study)
            if len(self._views) > _CACHED_VIEWS:
                self._views.popitem(last=False)
            return self._views[study]

    def _assemble(self, view: _View) -> pa.Table:
        own = view.own.present(view.ids)
        table = schema.concatenate([view.own.take(own), self.trials.take(t for t in view.ids if t not in own)])
        unused = [name for name in table.column_names if table[name].null_count == len(table)]
        table = table.drop_columns([name for name in unused if schema.is_optional(name)])
        order = pc.index_in(pa.array(view.ids, pa.string()), table["trial_id"].combine_chunks()).drop_null()
        return table.take(order).combine_chunks()

    def _check_format(self, create: bool) -> None:
        try:
            found = json.loads(self.files.read(_MARKER))["format"]
        except FileNotFoundError:
            if not create:
                raise NotFoundError("store", "does not exist; name another, or a server", self.files.name) from None
            self.files.write(_MARKER, json.dumps({"format": FORMAT}).encode())
            return
        except (ValueError, KeyError, TypeError):
            raise StoreError(f"{self.files.name} is not a store: its {_MARKER} gives no format") from None
        if found != FORMAT:
            raise StoreError(f"the store {self.files.name} has format {found}, and this version reads format {FORMAT}")
