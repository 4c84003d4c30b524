"""A study's progress for Python callers: a bar in a notebook or on a terminal."""

import sys
import time
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

Record = dict[str, Any]
"""A study as the HTTP API shows it."""

ACTIVE = ("queued", "running")
LOG_SECONDS = 10


def follow(records: Iterable[Record], shown: bool | None) -> Record:
    """Returns the last record. By default the bar shows in a notebook or on a terminal, but not in a log."""
    with warnings.catch_warnings(action="ignore"):  # Without ipywidgets a notebook gets a bar of text, and a warning.
        from tqdm.auto import tqdm

    if shown is None:
        shown = "ipykernel" in sys.modules or sys.stderr.isatty()
    layout = "{percentage:3.0f}%|{bar}| {elapsed}{postfix}"
    with tqdm(total=1000, bar_format=layout, disable=not shown, miniters=0, mininterval=0.2) as bar:
        for record in records:
            bar.set_postfix_str(state(record), refresh=False)
            bar.update(round(1000 * record["progress"]) - bar.n)
    return record


def logged(records: Iterable[Record]) -> Iterator[Record]:
    """Passes records on, and writes a line about one now and then to standard error."""
    due = 0.0
    for record in records:
        if record["status"] in ACTIVE and time.monotonic() >= due:
            due = time.monotonic() + LOG_SECONDS
            print(f"Study {record['id']}: {record['progress']:.0%}, {state(record)}", file=sys.stderr)
        yield record


def state(record: Mapping[str, Any]) -> str:
    trials = record["trials"]
    parts = [f"{trials['finished']}/{trials['total']} trials finished"]
    parts += [f"{trials[kind]} {kind}" for kind in ("running", "failed") if trials[kind]]
    if record["seconds_left"] is not None:
        parts.append(f"{duration(record['seconds_left'])} left")
    if record["status"] in ACTIVE and (record["message"] or record["status"] == "queued"):
        parts.append(record["message"] or "waiting for a worker (a first run also compiles kernels)")
    return ", ".join(parts)


def duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.{int(seconds < 10 * size)}f} {unit}"
    return f"{seconds:.{int(seconds < 10)}f} s"
