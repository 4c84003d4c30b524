"""Reads a CSV, TSV, Parquet, xlsx or NPZ file as named columns. Its first bytes say which it is."""

import math
import re
import warnings
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet
from numpy.typing import NDArray

from dropstudy.tables import delimited
from dropstudy.tables.options import MOST_BYTES, MOST_COLUMNS, MOST_SHEET_VALUES, MOST_VALUES, Reading, folded
from dropstudy_trainer.errors import SpecError, nearest

NPZ_SPLIT = "split"
_SUFFIXED = re.compile(r"(.+)_(train|validation|valid|val|test)")
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old or encrypted Excel file; save it as xlsx or CSV",
    b"\x1f\x8b": "compressed with gzip; unpack it first",
    b"\x93NUMPY": "a single NumPy array; save the features and the labels together with numpy.savez",
}


class Sheet(NamedTuple):
    table: pa.Table
    decimal: str | None = None
    image: tuple[int, ...] | None = None
    """The shape of an example, if the columns came from one array of pictures."""
    split: str | None = None
    """A column that holds the splits that the file itself made."""


class Wanted(NamedTuple):
    """What the reader looks for. Names are folded."""

    header: Collection[str]
    """The header is the row that has one of these."""
    text: Collection[str] = ()
    """Columns whose spelling matters, as that of 007 does."""
    is_header: Callable[[list[str], int], bool] = lambda cells, line: True


def read(path: Path, wanted: Wanted, reading: Reading) -> Sheet:
    """Raises `SpecError`."""
    with _explained(reading):
        with path.open("rb") as file:
            start = file.read(6)
        for magic, what in _OTHER_FORMATS.items():
            if start.startswith(magic):
                raise SpecError("file", f"is {what}")
        if start.startswith(b"PAR1"):
            return _parquet(path)
        if start.startswith(b"PK\x03\x04"):
            return _archive(path, wanted, reading)
        found = delimited.layout(path, wanted.header, reading)
        header = wanted.is_header([cell.strip() for cell in found.rows[0]], found.lines[1])
        table, decimal = delimited.read(path, found, header, lambda name: folded(name) in wanted.text, reading)
        _check_size(len(table), table.num_columns)
        return Sheet(table, decimal)


@contextmanager
def _explained(reading: Reading) -> Iterator[None]:
    try:
        yield
    except SpecError:
        raise
    except UnicodeError:
        rule = (
            f"is not Parquet, xlsx, NPZ or text in {reading.encoding}; set the option encoding, as to cp1252 or utf-16"
        )
        raise SpecError("file", rule) from None
    # openpyxl passes on whatever its XML leads to, and XML's parse errors are syntax errors.
    except (OSError, ValueError, LookupError, TypeError, EOFError, SyntaxError, RuntimeError) as error:
        raise SpecError("file", f"cannot be read: {getattr(error, 'strerror', None) or error!s:.200}") from None
    except (pa.ArrowException, zipfile.BadZipFile, zlib.error) as error:
        raise SpecError("file", f"is damaged or cut short: {error!s:.200}") from None


def _check_size(rows: int, columns: int, most: int = MOST_VALUES) -> None:
    if columns > MOST_COLUMNS or rows * columns > most:
        rule = f"must have at most {MOST_COLUMNS:,} columns and {most:,} values"
        raise SpecError("file", rule, f"{rows:,} rows of {columns:,}")


def _parquet(path: Path) -> Sheet:
    file = pyarrow.parquet.ParquetFile(path)
    about = file.metadata
    chunks = (about.row_group(g).column(c) for g in range(about.num_row_groups) for c in range(about.num_columns))
    _check_size(sum(chunk.num_values for chunk in chunks) // max(1, about.num_columns), about.num_columns)
    table, columns = file.read(), list[tuple[str, Any]]()
    for name, column in zip(table.column_names, table.columns, strict=True):
        columns += _spread(name, _nested(name, column)) if hasattr(column.type, "value_field") else [(name, column)]
    return Sheet(pa.table([column for _, column in columns], [name for name, _ in columns]))


def _nested(name: str, column: pa.ChunkedArray) -> NDArray[Any]:
    """A column of equally long lists, as an array."""
    values, rows = column.combine_chunks(), len(column)
    while hasattr(values.type, "value_field"):
        if values.null_count or len(pa.compute.unique(pa.compute.list_value_length(values))) > 1:
            raise SpecError(f"column {name!r}", "must have lists of one length")
        values = values.flatten()
    flat: NDArray[Any] = values.to_numpy(zero_copy_only=False)
    return flat.reshape(rows, -1 if rows else 1)


def _spread(name: str, array: NDArray[Any]) -> list[tuple[str, pa.Array]]:
    """One column for each value of an example."""
    _check_size(len(array), width := math.prod(array.shape[1:]))
    kind = str if array.dtype.kind in "SU" else array.dtype.newbyteorder("=")
    columns = array.reshape(len(array), width).T.astype(kind, order="C")
    return [(name if width == 1 else f"{name}_{n}", pa.array(column)) for n, column in enumerate(columns)]


def _archive(path: Path, wanted: Wanted, reading: Reading) -> Sheet:
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
    if (size := sum(member.file_size for member in members)) > MOST_BYTES:
        raise SpecError("file", f"must unpack to at most {MOST_BYTES:,} bytes", size)
    if all(member.filename.endswith(".npy") for member in members):
        return _npz(path)
    if any(member.filename.startswith("xl/workbook.xml") for member in members):
        return _workbook(path, wanted, reading)
    raise SpecError("file", "is a zip archive, but neither xlsx nor NPZ; unpack it, or save it as one of those")


def _npz(path: Path) -> Sheet:
    """Arrays such as x_train and x_test are joined, and then give the splits."""
    with np.load(path, allow_pickle=False) as file:
        try:
            arrays = {name: np.atleast_1d(file[name]) for name in file.files}
        except MemoryError:
            raise SpecError("file", "declares an array that is larger than the file") from None
        except ValueError as error:
            rule = "holds Python objects, which are never unpickled; save text with .astype(str)"
            raise (SpecError("file", rule) if "allow_pickle" in str(error) else error) from None
    matches = [match for name in arrays if (match := _SUFFIXED.fullmatch(name))]
    if suffixed := len(matches) == len(arrays):
        stems, parts = (list(dict.fromkeys(match[n] for match in matches)) for n in (1, 2))
        if len(
            {(part, len(array)) for part, array in zip((m[2] for m in matches), arrays.values(), strict=True)}
        ) > len(parts):
            raise SpecError(
                "file", "the arrays of one split must be equally long", {n: len(a) for n, a in arrays.items()}
            )
        split = np.repeat(parts, [len(arrays[f"{stems[0]}_{part}"]) for part in parts])
        arrays = {stem: np.concatenate([arrays[f"{stem}_{part}"] for part in parts]) for stem in stems}
        arrays[NPZ_SPLIT] = split
    if len({len(array) for array in arrays.values()}) > 1:
        raise SpecError("file", "every array must have one entry for each row", {n: len(a) for n, a in arrays.items()})
    columns = [column for name, array in arrays.items() for column in _spread(name, array)]
    shapes = [array.shape[1:] for array in arrays.values() if math.prod(array.shape[1:]) > 1]
    image = shapes[0] if len(shapes) == 1 and len(shapes[0]) > 1 else None
    table = pa.table([column for _, column in columns], [name for name, _ in columns])
    return Sheet(table, image=image, split=NPZ_SPLIT if suffixed else None)


def _workbook(path: Path, wanted: Wanted, reading: Reading) -> Sheet:
    import openpyxl

    with (
        path.open("rb") as file,
        warnings.catch_warnings(action="ignore", category=UserWarning),
        closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book,
    ):
        sheets = {sheet.title: sheet for sheet in book.worksheets if reading.sheet in (None, sheet.title)}
        if not sheets:
            raise SpecError(
                "sheet", f"is not in the workbook; {nearest(reading.sheet, book.sheetnames)}", reading.sheet
            )
        found = {title: table for title, sheet in sheets.items() if (table := _sheet_table(sheet, wanted))}
        named = [title for title, (names, _) in found.items() if any(folded(n) in wanted.header for n in names)]
        if len(titles := named or list(found)) > 1:
            raise SpecError("sheet", "several sheets may hold the table; set this option to one", titles)
        if not titles:
            raise SpecError("file", "is empty")
        names, body = found[titles[0]]
        rows = list(islice(body, MOST_SHEET_VALUES // len(names) + 1))
    _check_size(len(rows), len(names), MOST_SHEET_VALUES)
    columns = [_cells([row[n] if n < len(row) else None for row in rows]) for n in range(len(names))]
    return Sheet(pa.table(columns, names), reading.decimal)


def _sheet_table(sheet: Any, wanted: Wanted) -> tuple[list[str], Iterator[Sequence[Any]]] | None:
    """The header, and the rows below it."""
    sheet.reset_dimensions()  # Some programs record them wrongly.
    rows = sheet.iter_rows(values_only=True)
    sample = list(islice(rows, delimited.SAMPLE_ROWS))
    texts = [["" if cell is None else str(cell).strip() for cell in row] for row in sample]
    if (first := delimited.first_row(texts, wanted.header)) is None:
        return None
    header = wanted.is_header(texts[first], first + 1)
    # Formatting alone can stretch a sheet to its last row and column.
    width = 1 + max(n for row in texts[first:] for n, cell in enumerate(row) if cell)
    names = (texts[first] + [""] * width)[:width] if header else [str(n + 1) for n in range(width)]
    return names, (row for row in chain(sample[first + header :], rows) if row.count(None) < len(row))


def _cells(cells: list[Any]) -> pa.Array:
    if all(cell is None or type(cell) in (int, float) for cell in cells):
        return pa.array([None if cell is None else float(cell) for cell in cells], pa.float64())
    return pa.array([None if cell is None else str(cell) for cell in cells], pa.string())
