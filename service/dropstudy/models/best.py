"""Chooses the cell whose weights are kept. It is the summary's best cell, unless that has a diverged seed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from statistics import fmean
from typing import TYPE_CHECKING, Any

from dropstudy_trainer.objectives import OBJECTIVES
from dropstudy_trainer.spec import TrialSpec

if TYPE_CHECKING:  # Workers import this module, and need no Arrow.
    from dropstudy.store import Store

Row = Mapping[str, Any]
_OBJECTIVE = "training.objective"
_COLUMNS = ["trial_id", "status", "data_fingerprint", "finished_at", _OBJECTIVE]
_COLUMNS += [objective.validation for objective in OBJECTIVES.values()]


def standing(seeds: Collection[Row]) -> tuple[float, float]:
    """Of finished seeds; lower is better. Equal counts of mistakes can give means that differ in the last bit."""

    def mean(name: str) -> float:
        return fmean(float("inf") if row.get(name) is None else row[name] for row in seeds)

    return round(mean(OBJECTIVES[next(iter(seeds))[_OBJECTIVE]].validation), 12), mean("validation_loss")


def contenders(ended: Mapping[int, Row | None], specs: Sequence[TrialSpec], seeds: int) -> set[int]:
    """Of a stack's trials that ended together, those whose cell may yet be best. One that did not finish is None."""
    cells: defaultdict[TrialSpec, dict[int, Row]] = defaultdict(dict)
    for index, row in ended.items():
        if row:
            cells[specs[index].with_seed(0)][index] = {**row, _OBJECTIVE: specs[index].training.objective}
    whole = [cell for cell in cells.values() if len(cell) == seeds]
    best = min(whole, key=lambda cell: standing(cell.values()), default={})
    return {index for cell in cells.values() if len(cell) < seeds or cell is best for index in cell}


def cells_of(store: Store, study: str, seeds: int) -> list[list[str]]:
    """The trial ids of each cell."""
    ids = store.studies.trial_ids(study)
    return [ids[start : start + seeds] for start in range(0, len(ids), seeds)]


def rows_of(store: Store, study: str, cells: Sequence[Sequence[str]]) -> dict[str, Row]:
    ids = [trial for cell in cells for trial in cell]
    tables = (segments.take(ids).select(_COLUMNS) for segments in (store.trials, store.own_rows(study)))
    return {row["trial_id"]: row for table in tables for row in table.to_pylist()}


def best_cells(cells: Sequence[Sequence[str]], rows: Mapping[str, Row]) -> list[list[Row]]:
    """For each data set, the best of the cells whose seeds have all finished."""
    rivals: defaultdict[Hashable, list[list[Row]]] = defaultdict(list)
    for cell in cells:
        if all(trial in rows and rows[trial]["status"] == "finished" for trial in cell):
            rivals[rows[cell[0]]["data_fingerprint"]].append([rows[trial] for trial in cell])
    return [min(each, key=standing) for each in rivals.values()]
