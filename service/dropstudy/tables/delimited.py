"""Finds the table in a CSV or TSV file, and has Arrow read it."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.csv

from dropstudy.tables import values
from dropstudy.tables.options import MOST_COLUMNS, Reading, folded
from dropstudy_trainer.errors import SpecError

SAMPLE_ROWS = 200
_SAMPLE_CHARACTERS = 2**23
"""Also the longest line, and the size of Arrow's blocks."""
_DECIMAL_CELLS = 20_000
_SMALL = re.compile(r"\s*-?\d{1,3}\s*")


class Layout(NamedTuple):
    delimiter: str
    rows: list[list[str]]
    """The table's first row, which may be its header, and a sample of the others."""
    lines: tuple[int, int]
    """How many lines come before the end of the previous row, and before the end of the first."""


def first_row(rows: Sequence[Sequence[str]], names: Collection[str]) -> int | None:
    """The header, which has one of the folded `names`, or else the first row that is mostly filled. Titles are not."""
    filled = [sum(map(bool, map(str.strip, row))) for row in rows]
    if not any(filled):
        return None
    usual = Counter(count for count in reversed(filled) if count).most_common(1)[0][0]
    full = [n for n, count in enumerate(filled) if count >= min(2, usual) and 2 * count > usual]
    return next((n for n in full if any(folded(cell) in names for cell in rows[n])), full[0])


def layout(path: Path, names: Collection[str], reading: Reading) -> Layout:
    """Raises `SpecError` and `UnicodeError`."""
    with path.open(encoding=reading.encoding, newline="") as file:
        sample = file.read(_SAMPLE_CHARACTERS).removeprefix("\ufeff")
    lines = [match[0] for match in islice(re.finditer(r"[^\r\n]*(\r\n?|\n)|[^\r\n]+", sample), SAMPLE_ROWS)]
    if "\0" in sample:
        raise UnicodeError
    found = [each for delimiter in "\t;,| " if (each := _layout(lines, delimiter, names))]
    if not found:
        raise SpecError("file", "is empty")

    def fit(each: Layout) -> tuple[bool, bool, bool, float, bool]:
        """A decimal comma splits rows evenly too, so a tie goes to the delimiter that was listed first."""
        first, body = each.rows[0], [row for row in each.rows if len(row) > 1]
        even = sum(len(row) == len(first) for row in body) / len(each.rows)
        named = any(folded(cell) in names for cell in first)
        return len(first) > 1, named, even > 0.5 and each.delimiter != " ", round(even, 1), each.delimiter != " "

    best = max(found, key=fit)
    if len(best.rows[0]) > MOST_COLUMNS:
        raise SpecError("file", f"must have at most {MOST_COLUMNS:,} columns", len(best.rows[0]))
    return best


def _layout(lines: list[str], delimiter: str, names: Collection[str]) -> Layout | None:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ")
    rows, ends = [], [0]
    with suppress(csv.Error):  # A cell of over 128 kB, which under this delimiter may be a whole line.
        for row in reader:
            rows.append(row)
            ends.append(reader.line_num)
    if (first := first_row(rows, names)) is None:
        return None
    return Layout(delimiter, [row for row in rows[first:] if "".join(row).strip()], (ends[first], ends[first + 1]))


def read(
    path: Path, found: Layout, header: bool, is_text: Callable[[str], bool], reading: Reading
) -> tuple[pa.Table, str | None]:
    """The table, and its decimal mark if that is known. Without a header, columns are called 1, 2 and so on."""
    width = len(found.rows[0])
    names = [cell.strip() for cell in found.rows[0]] if header else [str(n + 1) for n in range(width)]
    sample = list(zip(*(row for row in found.rows[header:] if len(row) == width), strict=True)) or [()] * width
    sample = [("text",) if is_text(name) else cells for name, cells in zip(names, sample, strict=True)]
    decimal = reading.decimal or _decimal(sample, found.delimiter)
    keys, mark = [str(n) for n in range(width)], "," if decimal == "," else "."
    start = pyarrow.csv.ReadOptions(
        skip_rows=found.lines[header], column_names=keys, block_size=_SAMPLE_CHARACTERS, encoding=reading.encoding
    )
    parse = pyarrow.csv.ParseOptions(
        delimiter=found.delimiter, newlines_in_values=_quotes_below_header(path), invalid_row_handler=_skip_remarks
    )
    # Given types, Arrow frees each block once it is converted. If later rows belie the sample, wider ones are tried.
    guessed = [_guess(cells, mark) for cells in sample]
    widened = [pa.float64() if kind == pa.int16() else kind for kind in guessed]
    for kinds in dict.fromkeys(map(tuple, [guessed, widened, [pa.string()] * width])):
        types = dict(zip(keys, kinds, strict=True))
        convert = pyarrow.csv.ConvertOptions(column_types=types, null_values=values.MISSING, decimal_point=mark)
        try:
            return pyarrow.csv.read_csv(path, start, parse, convert).rename_columns(names), decimal
        except pa.ArrowInvalid as error:
            failure = str(error)
            if "conversion error" not in failure:
                break
    if "invalid UTF8" in failure:
        raise UnicodeError
    if "Empty CSV" in failure or "Could not skip" in failure:
        raise SpecError("file", "has no rows below its header")
    raise SpecError("file", f"cannot be read: {failure[:200]}")


def _quotes_below_header(path: Path) -> bool:
    """Without any, no value spans lines, and Arrow can share the file among its threads sooner."""
    with path.open("rb") as file:
        body = file.read(_SAMPLE_CHARACTERS)
        body = body.partition(b"\n")[2] if body.partition(b"\n")[0].count(b'"') % 2 == 0 else body
        return any(b'"' in block for block in chain([body], iter(partial(file.read, 2**20), b"")))


def _skip_remarks(row: pyarrow.csv.InvalidRow) -> str:
    """A line with a single cell, or with empty ones, is no row of the table."""
    return "skip" if row.actual_columns == 1 or not row.text.strip(',;| \t"') else "error"


def _decimal(sample: list[tuple[str, ...]], delimiter: str) -> str | None:
    cells = [cell.strip() for column in sample for cell in column[: 1 + _DECIMAL_CELLS // len(sample)]]
    mark, doubtful = values.decimal_mark(pa.array(cells, pa.string()))
    if not mark and doubtful and delimiter == ";":
        raise values.ambiguous("file", doubtful)
    return mark


def _guess(cells: Sequence[str], mark: str) -> pa.DataType:
    present = [cell for cell in cells if cell not in values.MISSING]
    if all(map(_SMALL.fullmatch, present)):
        return pa.int16() if present else pa.string()
    number = re.compile(rf"\s*{values.PLAIN.replace(re.escape('.'), re.escape(mark))}\s*")
    return pa.float64() if all(map(number.fullmatch, present)) else pa.string()
