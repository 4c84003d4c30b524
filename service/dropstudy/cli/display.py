"""A study's progress and its closing table, on a terminal or in a log."""

import logging
import sys
from collections.abc import Iterable

import pyarrow as pa
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Table

from dropstudy import progress
from dropstudy.store import StudyRecord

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
    shown = (record.model_dump() for record in records)
    with Progress(
        *columns, console=console, transient=True, refresh_per_second=4, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("", total=1)
        for record in shown if console.is_terminal else progress.logged(shown):
            bar.update(task, completed=record["progress"], description=progress.state(record))
    return StudyRecord.model_validate(record)


def conclude(record: StudyRecord, rows: pa.Table, store: str) -> None:
    console, trials = _console(stderr=False), record.trials
    if trials.finished and len(rows):
        _print_summary(console, record, rows)
    counts = f"{trials.finished} of {trials.total} trials finished, {trials.reused} of them reused"
    console.print(f"Study {record.id} ({record.name!r}) is {record.status}: {counts}. Store: {store}", soft_wrap=True)
    if record.message:
        print(f"dropstudy: {record.message}", file=sys.stderr)


def _console(stderr: bool) -> Console:
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = _LOG_WIDTH
    return console


def _print_summary(console: Console, record: StudyRecord, rows: pa.Table) -> None:
    from dropstudy.analysis.leaders import leaders  # SciPy must not delay the start of training.
    from dropstudy.analysis.summary import summarise

    seeds = len(rows["seed"].unique())
    summary = summarise(rows, record.axes, seeds, record.trials.total // seeds, record.status == "finished")
    shown = leaders(summary, _MOST_CELLS, detail=False)
    table = Table(box=box.SIMPLE_HEAD, caption=shown.caption, pad_edge=False, collapse_padding=True)
    headings = _fitted(shown.headings, shown.rows, console.width)
    for heading in headings:
        table.add_column(heading, justify="right", overflow="fold")
    for row, standing in zip(shown.rows, shown.standings, strict=True):
        table.add_row(*row[: len(headings)], style="bold" if standing == "best" else None)
    console.print(table)
    for message in dict.fromkeys([summary.message, *(finding.message for finding in summary.findings)]):
        console.print(f"\n{message}", soft_wrap=not console.is_terminal)
    console.print()


def _fitted(headings: list[str], rows: list[list[str]], room: int) -> list[str]:
    """On a narrow terminal, headings break and then sparsity goes, before any figure has to wrap."""

    def too_wide() -> bool:
        columns = zip(headings, *rows, strict=False)
        return sum(max(map(len, "\n".join(column).splitlines())) + 2 for column in columns) > room

    if too_wide():
        headings = [heading.replace(" ", "\n", 1).replace(".", ".\n", 1) for heading in headings]
    while too_wide() and headings[-1].startswith("sparsity"):
        headings = headings[:-1]
    return headings
