"""A study's summary: a row for each cell, the best of them, and what can be concluded."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dropstudy.analysis import advice
from dropstudy.analysis.cells import Cells, Indices, members
from dropstudy.analysis.estimates import Floats, Interval, normal_interval, wilson_interval
from dropstudy.analysis.ranking import Contest, Verdict, contest, rank
from dropstudy.store import Store, StudyRecord
from dropstudy.study.expansion import seeds_of
from dropstudy_trainer import data
from dropstudy_trainer.errors import SpecError
from dropstudy_trainer.spec import DatasetSpec

_SUFFIXES = ("mean", "ci_low", "ci_high")


@dataclass(frozen=True)
class Finding:
    """What holds on one data set. Errors on different examples are never compared."""

    best: dict[str, Any] | None
    """The best cell's row, with its `trial_ids`."""
    verdict: Verdict
    message: str


@dataclass(frozen=True)
class Summary(Finding):
    table: pa.Table
    """A row for each cell that has a trial's row, in the study's order."""
    axes: list[str]
    findings: list[Finding]
    cells: Cells


def summary_of(store: Store, record: StudyRecord) -> Summary:
    """Read `record` first: rows only grow, so they are then at least as complete as it says."""
    seeds = len(seeds_of(store.studies.definition(record.id)))
    planned = record.trials.total // seeds
    return summarise(store.rows(record.id), record.axes, seeds, planned, record.status == "finished")


def summarise(rows: pa.Table, axes: Sequence[str], seeds: int, planned: int = 0, finished: bool = True) -> Summary:
    """`seeds` and `planned` are how many seeds and cells the study has once it is finished."""
    cells = Cells(rows, seeds)
    axes = [axis for axis in axes if axis in cells.settings.column_names]
    ranked, errors, to_come = (
        rank(cells),
        cells.values(cells.objective.test),
        0 if finished else max(0, planned - len(cells)),
    )
    datasets = members(cells.data) or [ranked]
    contests = [contest(cells, ranked[np.isin(ranked, own)], errors, len(own) + to_come, finished) for own in datasets]
    table = _table(cells, contests, _test_sizes(cells, datasets))
    findings = []
    for own, result in zip(datasets, contests, strict=True):
        best = _best(cells, table, result.ranked)
        findings.append(
            Finding(
                best,
                result.verdict,
                advice.recommend(best, result, cells.objective, axes, int(cells.pruned[own].sum())),
            )
        )
    if len(findings) == 1:
        return Summary(findings[0].best, findings[0].verdict, findings[0].message, table, axes, findings, cells)
    message = advice.several_datasets(len(findings))
    return Summary(_best(cells, table, ranked), "several_datasets", message, table, axes, findings, cells)


def _best(cells: Cells, table: pa.Table, ranked: Indices) -> dict[str, Any] | None:
    if not len(ranked) or not cells.status["finished"][ranked[0]].any():
        return None
    trials = cells.trials(ranked[0], ["trial_id"])["trial_id"].to_pylist()
    return dict(table.slice(ranked[0], 1).to_pylist()[0], trial_ids=trials)


def _table(cells: Cells, contests: list[Contest], test_sizes: Floats) -> pa.Table:
    columns = dict(zip(cells.settings.column_names, cells.settings.columns, strict=True))
    columns["seeds"] = (cells.ended | cells.status["pruned"]).sum(axis=1)
    columns |= {status: cells.status[status].sum(axis=1) for status in ("diverged", "pruned", "failed")}
    columns |= _comparisons(cells, contests)
    for measure in cells.measures:
        columns |= _interval_columns(measure, cells.interval(measure))
    score = columns[f"{cells.objective.test}.mean"]
    if cells.objective.name == "error":
        spread, (low, high) = np.sqrt(score * (1 - score) / test_sizes), wilson_interval(score, test_sizes)
    else:
        spread = columns.get("objective_standard_error.mean", np.full(len(cells), np.nan))
        low, high = normal_interval(score, spread, cells.objective.worst)
    columns["test_set.size"] = _nullable(test_sizes).cast(pa.int64())
    columns |= {"test_set.standard_error": spread, "test_set.ci_low": low, "test_set.ci_high": high}
    return pa.table({name: _nullable(column) for name, column in columns.items()})


def _comparisons(cells: Cells, contests: list[Contest]) -> dict[str, Any]:
    place, mean, low, high, p_value, p_adjusted = np.full((6, len(cells)), np.nan)
    standing = np.where(cells.pruned, "pruned", "incomplete").astype(object)
    for result in contests:
        first, rest = result.ranked[:1], result.ranked[1:]
        place[result.ranked] = np.arange(len(result.ranked)) + 1
        mean[rest], low[rest], high[rest] = result.difference
        p_value[rest], p_adjusted[rest], standing[rest] = result.p_value, result.p_adjusted, result.standing
        standing[first] = "best" if cells.status["finished"][first].any() else "unclear"
    return {
        "rank": _nullable(place).cast(pa.int64()),
        "comparison": pa.array(standing, pa.string()),
        **_interval_columns("difference", Interval(mean, low, high)),
        "p_value": p_value,
        "p_adjusted": p_adjusted,
    }


def _interval_columns(name: str, interval: Interval) -> dict[str, Floats]:
    return {f"{name}.{suffix}": values for suffix, values in zip(_SUFFIXES, interval, strict=True)}


def _test_sizes(cells: Cells, datasets: list[Indices]) -> Floats:
    sizes = np.full(len(cells), np.nan)
    for own in filter(len, datasets):
        row = cells.settings.slice(own[0], 1).to_pylist()[0]
        with suppress(SpecError, data.DataError):  # The data set may have been removed since.
            sizes[own] = data.shape(DatasetSpec.of_row(row)).test
    return sizes


def _nullable(column: Any) -> pa.Array:
    """What is not finite becomes null, which every format can hold."""
    if not isinstance(column, np.ndarray):
        return column
    array = pa.array(column)
    return pc.if_else(pc.is_finite(array), array, None)
