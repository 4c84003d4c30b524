"""The columns of one or more files, by name, with the rows that are still in play."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dropstudy.tables import values
from dropstudy.tables.formats import Sheet
from dropstudy.tables.options import Reading, folded
from dropstudy_trainer.errors import SpecError, nearest


class Frame:
    """Columns are keyed by their folded names."""

    def __init__(self, sheet: Sheet, reading: Reading) -> None:
        self.decimal, self.missing = sheet.decimal or reading.decimal, reading.missing
        self.names: dict[str, str] = {}
        self.columns: dict[str, pa.ChunkedArray] = {}
        self._spellings: dict[str, tuple[pa.ChunkedArray, values.Texts]] = {}
        self.rows = np.arange(len(sheet.table))
        """Each row's place in the files."""
        self.own_rows = len(sheet.table)
        """Those past this came from the test file."""
        for number, (given, column) in enumerate(zip(sheet.table.column_names, sheet.table.columns, strict=True)):
            if not given.strip() and _is_blank(column).all():
                continue
            name = " ".join(given.split()) or f"Unnamed: {number}"
            if folded(name) in self.names:
                raise SpecError("file", "has two columns of this name", name)
            self.names[folded(name)], self.columns[folded(name)] = name, column

    def key(self, name: str, option: str) -> str:
        """Raises `SpecError`."""
        if folded(name) not in self.names:
            shown = self.names.values()
            advice = nearest(name, self.names if len(shown) <= 30 else [])
            if len(shown) > 30 and not (advice := nearest(name, self.names)).startswith("did"):
                advice = f"its {len(shown):,} columns begin with {', '.join(list(shown)[:5])}"
            raise SpecError(option, f"the file has no such column; {advice[:500]}", name)
        return folded(name)

    def where(self, row: int) -> str:
        place = int(self.rows[row])
        return f"row {place + 1:,}" if place < self.own_rows else f"row {place - self.own_rows + 1:,} of the test file"

    def texts(self, key: str) -> values.Texts:
        return values.texts(self._spelled(key))

    def numbers(self, key: str) -> values.Numbers:
        column = self.columns[key] if values.is_number(self.columns[key].type) else self._spelled(key)
        return values.numbers(self.names[key], column, self.decimal, self.missing)

    def release(self, key: str) -> None:
        del self.columns[key]
        self._spellings.pop(key, None)

    def _spelled(self, key: str) -> values.Texts:
        column = self.columns[key]
        if self._spellings.get(key, [None])[0] is not column:
            try:
                self._spellings[key] = column, values.spelled(column)
            except pa.ArrowException:
                rule = "holds neither numbers nor text; leave it out with the option ignore"
                raise SpecError(f"column {self.names[key]!r}", rule, str(column.type)) from None
        return self._spellings[key][1]

    def blank_rows(self, among: NDArray[np.bool_]) -> NDArray[np.intp]:
        """Those of these rows that hold nothing at all."""
        rows = np.flatnonzero(among)
        for column in self.columns.values():
            if len(rows):
                rows = rows[_is_blank(column if len(rows) == len(column) else column.take(rows))]
        return rows

    def keep(self, rows: NDArray[np.bool_]) -> None:
        if not rows.all():
            self.rows = self.rows[rows]
            for key, column in self.columns.items():
                self.columns[key] = column.filter(pa.array(rows))

    def append(self, test: "Frame", unneeded: Sequence[str]) -> None:
        """Add the rows of a test file. Raises `SpecError`."""
        for key, own in self.columns.items():
            if key not in test.columns and key not in unneeded:
                raise SpecError("test", "must have every column of the first file", self.names[key])
            if key in unneeded:
                parts = [own, pa.chunked_array([pa.nulls(len(test.rows), own.type)])]
            elif own.type == test.columns[key].type and self.decimal == test.decimal:
                parts = [own, test.columns[key]]
            elif any(len((read := frame.numbers(key)).odd) or np.isnan(read.values).all() for frame in (self, test)):
                parts = [own.cast(pa.string()), test.columns[key].cast(pa.string())]
            else:
                parts = [pa.chunked_array([frame.numbers(key).values.astype(np.float64)]) for frame in (self, test)]
            self.columns[key] = pa.chunked_array([chunk for part in parts for chunk in part.chunks], parts[0].type)
        self.rows = np.concatenate([self.rows, test.rows + self.own_rows])


def _is_blank(column: pa.ChunkedArray) -> NDArray[np.bool_]:
    blank: NDArray[np.bool_] = column.is_null().to_numpy()
    with suppress(pa.ArrowException):
        if not values.is_number(column.type):
            text = values.spelled(column)
            blank = text.holds(pa.compute.equal(text.distinct, ""))
    return blank
