"""Removes the weights of a running study's cells as soon as they are beaten."""

import logging
import time
from functools import cached_property

from dropstudy.errors import StoreError
from dropstudy.models.best import best_cells, cells_of, rows_of
from dropstudy.store import Store, StudyRecord

log = logging.getLogger("dropstudy")

TIDY_SECONDS = 2.0


class Keeper:
    def __init__(self, store: Store, record: StudyRecord, seeds: int) -> None:
        self._store, self._record, self._seeds = store, record, seeds
        self._tidied = time.monotonic()

    def tidy_if_due(self) -> None:
        """Cheap, since only the cells that have weights are compared."""
        if time.monotonic() - self._tidied > TIDY_SECONDS:
            self.tidy(against_all=False)

    def tidy(self, against_all: bool = True) -> None:
        try:
            self._tidy(against_all)
        except StoreError as error:
            log.warning("cannot remove the weights of beaten cells: %s", error)
        self._tidied = time.monotonic()
        if against_all:  # A search adds cells next.
            vars(self).pop("_cells", None)

    @cached_property
    def _cells(self) -> dict[str, list[str]]:
        return {trial: cell for cell in cells_of(self._store, self._record.id, self._seeds) for trial in cell}

    def _tidy(self, against_all: bool) -> None:
        if not (held := self._store.weights.trials()) or not (held := held & self._cells.keys()):
            return
        cells = [cell for trial, cell in self._cells.items() if trial == cell[0]]
        cells = cells if against_all else [cell for cell in cells if not held.isdisjoint(cell)]
        rows = rows_of(self._store, self._record.id, cells)
        best = {row["trial_id"] for cell in best_cells(cells, rows) for row in cell}
        decided = {trial for cell in cells if all(map(rows.__contains__, cell)) for trial in cell}
        # Weights from before this study are there because they are another's best.
        ours = {trial for trial in held & decided if rows[trial]["finished_at"] >= self._record.created_at}
        self._store.weights.remove(ours - best)
