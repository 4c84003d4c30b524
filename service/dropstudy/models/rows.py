"""Reads the raw rows that a model is to classify, from CSV, Parquet or NPY."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
from numpy.typing import NDArray

from dropstudy_trainer.fields import SpecError, nearest

_INDEX_NAMES = ("", "Unnamed: 0", "__index_level_0__")
"""What pandas calls a saved index."""


def read_rows(path: Path, features: int, keep: Sequence[str] = ()) -> tuple[NDArray[Any], dict[str, pa.Array]]:
    """The features, in order, and the columns named in `keep`, which are no features. Raises `SpecError`."""
    try:
        with path.open("rb") as file:
            start = file.read(6)
        if start == b"\x93NUMPY":
            return _array(path, keep), {}
        table = pyarrow.parquet.read_table(path) if start.startswith(b"PAR1") else _csv(path, keep)
    except SpecError:
        raise
    except UnicodeDecodeError:
        raise SpecError("rows", "must be Parquet, NPY, or CSV saved as UTF-8", str(path)) from None
    except (OSError, ValueError, csv.Error, pa.ArrowException) as error:
        raise SpecError("rows", f"cannot be read: {str(error)[:150]}", str(path)) from None
    names = [name.strip() for name in table.column_names]
    for name in keep:
        if name not in names:
            raise SpecError("rows", f"has no such column; {nearest(name, [*names[:3], *names[3:][-3:]])}", name)
    used = [n for n, name in enumerate(names) if name not in keep and name not in _INDEX_NAMES]
    numbered = [re.fullmatch(r"(\D*)(\d{1,9})", names[n]) for n in used]
    if all(numbered) and len({match[1] for match in numbered if match}) == 1:  # Tools sort pixel10 before pixel2.
        used.sort(key=lambda n: int(re.sub(r"\D", "", names[n])))
    blocks = [_numbers(table.column(n).combine_chunks(), names[n]) for n in used]
    if (found := sum(block.shape[1] for block in blocks)) != features:
        span = f", from {names[used[0]]!r} to {names[used[-1]]!r}" if used else ""
        advice = "; name any other with --label or --keep" if found > features else ""
        raise SpecError("rows", f"must have {features} columns of features, but has {found}{span}{advice}")
    return np.hstack(blocks), {name: table.column(names.index(name)).combine_chunks() for name in keep}


def _array(path: Path, keep: Sequence[str]) -> NDArray[Any]:
    if keep:
        raise SpecError("rows", "an NPY file has no named columns", keep[0])
    array: NDArray[Any] = np.load(path, mmap_mode="r", allow_pickle=False)
    if array.dtype.kind not in "biuf":
        raise SpecError("rows", "must hold numbers", str(array.dtype))
    return array[None] if array.ndim == 1 else array


def _csv(path: Path, keep: Sequence[str]) -> pa.Table:
    with path.open(encoding="utf-8-sig", newline="") as file:
        lines = enumerate(iter(lambda: file.readline(2**24), ""))
        skipped, first = next(((n, line) for n, line in lines if line.strip(",; \t\r\n")), (0, ""))
    if not first:
        raise SpecError("rows", "is empty", str(path))
    delimiter = next((mark for mark in "\t;," if mark in first), " ")
    cells = [cell.strip() for cell in next(csv.reader([first], delimiter=delimiter))]
    header = _is_header(cells, keep, skipped + 1)
    names = cells if header else [str(n + 1) for n in range(len(cells))]
    table = pyarrow.csv.read_csv(
        path,
        pyarrow.csv.ReadOptions(skip_rows=skipped + header, column_names=names, block_size=2**25),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=True,
            invalid_row_handler=lambda row: "error" if row.text.strip() else "skip",
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(keep, pa.string()), null_values=[""], strings_can_be_null=True
        ),
    )
    filled = np.logical_or.reduce([column.is_valid().to_numpy() for column in table.columns])
    return table if filled.all() else table.filter(filled)


def _is_header(cells: Sequence[str], keep: Sequence[str], line: int) -> bool:
    """A header has names, or numbers the columns as pandas does. Without one, columns are called 1, 2 and so on."""
    named = [cell for n, cell in enumerate(cells, 1) if cell and cell not in keep and str(n) not in keep]
    numbers = [cell for cell in named if _is_number(cell)]
    if len(numbers) > 2 and any(numbers == [str(first + n) for n in range(len(numbers))] for first in (0, 1)):
        return (
            len(numbers) < len(named) or numbers[0] == "0" or len(numbers) > 16 or any(cell in keep for cell in cells)
        )
    if 0 < len(numbers) < len(named):
        word = next(cell for cell in named if cell not in numbers)
        raise SpecError("rows", f"line {line} must be all names or all numbers, apart from --label and --keep", word)
    return not numbers


def _is_number(text: str) -> bool:
    try:
        float(text.replace(",", "."))
    except ValueError:
        return False
    return True


def _numbers(column: pa.Array, name: str) -> NDArray[np.float32]:
    """Shaped (rows, values in each), since a Parquet column may hold a whole row as a list."""
    rows = len(column)
    if column.null_count:
        row = pc.index(column.is_null(), True).as_py() + 1
        raise SpecError("rows", f"row {row} has no value in the column {name!r}")
    while hasattr(column, "value_lengths") or pa.types.is_fixed_size_list(column.type):
        if len(pc.unique(pc.list_value_length(column))) > 1:
            raise SpecError("rows", "must have lists of one length in this column", name)
        column = column.flatten()
    try:
        if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
            column = _with_decimal_points(pc.utf8_trim_whitespace(column), name)
        values: NDArray[np.float32] = column.cast(pa.float32(), safe=False).to_numpy(zero_copy_only=False)
    except pa.ArrowException as error:
        advice = "if it is no feature, name it with --label or --keep"
        raise SpecError("rows", f"the column {name!r} must hold numbers ({str(error)[:100]}); {advice}") from None
    return values.reshape(rows, -1 if rows else 1)


def _with_decimal_points(texts: pa.Array, name: str) -> pa.Array:
    with_comma = texts.filter(pc.match_substring(texts, ","))
    if len(with_comma) and pc.all(pc.match_substring_regex(with_comma, r"^[-+]?[1-9]\d{0,2},\d{3}$")).as_py():
        rule = f"the comma in the column {name!r} may mark decimals or thousands; save the file with decimal points"
        raise SpecError("rows", rule, with_comma[0].as_py())
    return pc.replace_substring(texts, ",", ".")
