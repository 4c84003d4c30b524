"""A study's progress and its closing table, on a terminal or in a log."""

import logging
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Iterable
from datetime import timedelta
from typing import Any

import pyarrow as pa
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Table

from dropstudy.store import StudyRecord

_LOG_SECONDS = 10
_MOST_CELLS = 20
_LOG_WIDTH = 200


class LogHandler(logging.Handler):
    """Looks `sys.stderr` up each time, since the progress bar replaces it to keep lines above itself."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr)


def follow(records: Iterable[StudyRecord]) -> StudyRecord:
    """Show each record on standard error, as a bar or else as a line now and then. Returns the last."""
    console = _console(stderr=True)
    columns = BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    due = 0.0
    with Progress(
        *columns, console=console, transient=True, refresh_per_second=4, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("", total=1)
        for record in records:
            bar.update(task, completed=record.progress, description=_state(record))
            if not console.is_terminal and record.active and time.monotonic() >= due:
                due = time.monotonic() + _LOG_SECONDS
                console.print(f"Study {record.id}: {record.progress:.0%}, {_state(record)}", soft_wrap=True)
    return record


def conclude(record: StudyRecord, rows: pa.Table, store: str) -> None:
    console, trials = _console(stderr=False), record.trials
    if trials.finished:
        console.print(_cells_table(record, rows))
    counts = f"{trials.finished} of {trials.total} trials finished, {trials.reused} of them reused"
    console.print(f"Study {record.id} ({record.name!r}) is {record.status}: {counts}. Store: {store}", soft_wrap=True)
    if record.message:
        print(f"dropstudy: {record.message}", file=sys.stderr)


def _console(stderr: bool) -> Console:
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = _LOG_WIDTH
    return console


def _state(record: StudyRecord) -> str:
    trials = record.trials
    parts = [f"{trials.finished}/{trials.total} trials finished", f"{trials.running} running"]
    if trials.failed:
        parts.append(f"{trials.failed} failed")
    if record.seconds_left is not None:
        parts.append(f"{timedelta(seconds=round(record.seconds_left))} left")
    if record.message or record.status == "queued":
        parts.append(record.message or "waiting for a worker")
    return ", ".join(parts)


def _cells_table(record: StudyRecord, rows: pa.Table) -> Table:
    """Means over seeds. A cell with a seed that did not finish ranks below every cell whose seeds all did."""
    axes = [axis for axis in record.axes if axis in rows.column_names]
    sparsities = [name for name in rows.column_names if name.startswith("sparsity.")][:3]
    cells: defaultdict[tuple[str, ...], list[dict[str, Any]]] = defaultdict(list)
    for row in rows.select([*axes, "status", "validation_error", "test_error", *sparsities]).to_pylist():
        cells[tuple("" if row[axis] is None else str(row[axis]) for axis in axes)].append(row)

    def mean(seeds: list[dict[str, Any]], column: str) -> float | None:
        values = [row[column] for row in seeds if row[column] is not None]
        return statistics.fmean(values) if values else None

    def unfinished(seeds: list[dict[str, Any]]) -> list[str]:
        return [row["status"] for row in seeds if row["status"] != "finished"]

    ranked = sorted(cells.items(), key=lambda c: (bool(unfinished(c[1])), mean(c[1], "validation_error") or 0))
    shown = f"The best {_MOST_CELLS} of {len(cells)} cells" if len(cells) > _MOST_CELLS else "Cells"
    table = Table(box=box.SIMPLE_HEAD, caption=f"{shown} by validation error; means over seeds.", pad_edge=False)
    for heading in (*axes, "seeds", "validation error", "test error", *sparsities):
        table.add_column(heading, justify="right", overflow="fold")
    for key, seeds in ranked[:_MOST_CELLS]:
        bad = unfinished(seeds)
        count = f"{len(seeds)}" + "".join(f" ({bad.count(status)} {status})" for status in sorted(set(bad)))
        means = [mean(seeds, column) for column in ("validation_error", "test_error", *sparsities)]
        table.add_row(*key, count, *("" if value is None else f"{value:.2%}" for value in means))
    return table
