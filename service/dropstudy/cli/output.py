"""What commands write: files, rows and plain tables."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dropstudy.jobs import refuse_if_temporary
from dropstudy_trainer.errors import SpecError

if TYPE_CHECKING:
    import pyarrow as pa

ROW_SUFFIXES = (".parquet", ".csv", ".json")


def check_output(path: Path | None, suffixes: Sequence[str] = ()) -> None:
    """Refuse now what would otherwise fail after hours of work."""
    if path is None:
        return
    refuse_if_temporary("--output", str(path))
    if suffixes and path.suffix.lower() not in suffixes:
        raise SpecError("--output", f"must end in {', '.join(suffixes)}", str(path))
    existing = next(folder for folder in path.absolute().parents if folder.exists())
    if ":/" in str(path) or path.is_dir() or not existing.is_dir() or not os.access(existing, os.W_OK):
        raise SpecError("--output", "must be a file in a local folder that can be written to", str(path))


def write(content: bytes, path: Path | None) -> None:
    """To standard output, if there is no path."""
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    else:
        sys.stdout.buffer.write(content)


def write_rows(rows: pa.Table, path: Path | None, curves: bool = False) -> None:
    """As the path's suffix says, or else as CSV. Only Parquet gets the curves, unless they are asked for."""
    from dropstudy import results

    suffix = path.suffix.lower() if path else ".csv"
    if suffix == ".parquet":
        return write(results.to_parquet(rows), path)
    rows = rows if curves else results.select(rows, results.Query())[1]
    write(results.to_csv(rows) if suffix == ".csv" else results.to_page(len(rows), rows), path)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Without the control characters by which a user's text could command a terminal."""
    lines = [[heading.upper() for heading in headings]] * bool(headings)
    lines += [[re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())
