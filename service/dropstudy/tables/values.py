"""Reads one column as numbers or as text, however its file typed it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dropstudy_trainer.errors import SpecError

MISSING = ["", "NA", "N/A", "n/a", "na", "NaN", "nan", "NAN", "#N/A", "null", "NULL", "None", "?", "-", "."]
"""Among numbers. Among categories, any text but the empty one is a category."""
PLAIN = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
_GROUPED = r"^[-+]?[1-9]\d{{0,2}}([{0}]\d{{2,3}})*[{0}]\d{{3}}([{1}]\d*)?$"
_SPACES = " '’\xa0\u202f"
_SIGNS = "$€£¥₹%"


class Texts(NamedTuple):
    codes: NDArray[np.int32]
    distinct: pa.Array
    """Sorted and trimmed. A missing value is the empty text."""

    def holds(self, flags: pa.Array) -> NDArray[np.bool_]:
        """For each row, the flag of its text."""
        rows: NDArray[np.bool_] = flags.to_numpy(zero_copy_only=False)[self.codes]
        return rows

    def case_twins(self) -> list[str] | None:
        """Two texts that differ only in letter case, if there are any."""
        spellings: dict[str, str] = {}
        pairs = ([spellings.setdefault(each.casefold(), each), each] for each in self.distinct.to_pylist())
        return next((pair for pair in pairs if pair[0] != pair[1]), None)

    def at(self, row: int) -> str:
        return str(self.distinct[self.codes[row]].as_py())


class Numbers(NamedTuple):
    values: NDArray[Any]
    """NaN where there is none."""
    odd: NDArray[np.intp]
    """The rows that hold something else."""


def is_number(kind: pa.DataType) -> bool:
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean, pa.types.is_null)
    return any(test(kind) for test in tests)


def spelled(column: pa.ChunkedArray) -> Texts:
    """As written, but a truth value or an accent has one spelling."""
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column := column.cast(pa.float64())), None, column)
    column = column if pa.types.is_string(column.type) else column.cast(pa.large_string())
    encoded = column.fill_null("").dictionary_encode().combine_chunks()
    names = pc.utf8_normalize(pc.utf8_trim_whitespace(encoded.dictionary.cast(pa.large_string())), "NFC")
    names = pc.if_else(pc.match_substring_regex(names, "^(?i:true|false)$"), pc.utf8_lower(names), names)
    return _merged(encoded.indices.to_numpy(), names)


def texts(text: Texts) -> Texts:
    """Gives a whole number one spelling, be it 1 or 1.0. Not for columns of numbers, where 1.000 may be a thousand."""
    names = pc.replace_substring_regex(text.distinct, r"^(-?\d+)\.0+$", r"\1")
    return text if names == text.distinct else _merged(text.codes, names)


def _merged(codes: NDArray[np.int32], names: pa.Array) -> Texts:
    distinct = pc.unique(names).sort()
    return Texts(pc.index_in(names, distinct).to_numpy()[codes], distinct)


def numbers(name: str, column: pa.ChunkedArray | Texts, decimal: str | None, missing: Sequence[str] = ()) -> Numbers:
    """`decimal` is the file's mark, if that is known. Raises `SpecError` if it decides the values and is not."""
    if isinstance(column, Texts):
        text = column
        absent = pc.is_in(text.distinct, pa.array([*MISSING, *missing], pa.large_string()))
        parsed = _parsed(name, pc.if_else(absent, None, text.distinct), decimal)
        odd = text.holds(pc.and_not(parsed.is_null(), absent))
        values, unread = parsed.to_numpy(zero_copy_only=False)[text.codes], np.flatnonzero(odd)
    else:
        whole = pa.types.is_integer(column.type) and not column.null_count
        values = (column if whole else column.cast(pa.float64(), safe=False)).to_numpy()
        unread = np.empty(0, np.intp)
    if marks := _with_mark(pa.array(missing, pa.string()), decimal or ".").drop_null().to_pylist() if missing else []:
        values = np.where(np.isin(values, marks), np.nan, values)
    return Numbers(values, unread)


def decimal_mark(cells: pa.Array) -> tuple[str | None, str | None]:
    """The mark that these texts settle on, if they do, and one that reads differently under each, if there is one."""
    point, comma = _with_mark(cells, "."), _with_mark(cells, ",")
    only = [
        mark
        for mark, own, other in ((".", point, comma), (",", comma, point))
        if own.filter(other.is_null()).is_valid().true_count
    ]
    doubtful = cells.filter(pc.not_equal(point, comma))
    return only[0] if len(only) == 1 else None, doubtful[0].as_py() if len(doubtful) else None


def ambiguous(field: str, example: str) -> SpecError:
    rule = "may have a decimal mark or a thousands separator; set the option decimal to '.' or ','"
    return SpecError(field, rule, example)


def _parsed(name: str, cells: pa.Array, decimal: str | None) -> pa.Array:
    cells, divisor = pc.replace_substring(cells, "−", "-"), 1
    if pc.all(pc.is_in(cells.drop_null(), pa.array(["true", "false"], cells.type))).as_py():
        return pc.equal(cells, "true").cast(pa.float64())
    for sign in _SIGNS:
        if pc.all(pc.match_substring(cells, sign)).as_py():
            cells, divisor = pc.utf8_trim_whitespace(pc.replace_substring(cells, sign, "")), 100 if sign == "%" else 1
            break
    own, doubtful = decimal_mark(cells)
    if not (own or decimal) and doubtful and "," in doubtful:
        raise ambiguous(f"column {name!r}", doubtful)
    return pc.divide(_with_mark(cells, own or decimal or "."), float(divisor))


def _with_mark(cells: pa.Array, mark: str) -> pa.Array:
    """The numbers that these texts spell under this decimal mark, and otherwise null."""
    separators = _SPACES + ("," if mark == "." else ".")
    grouped = pc.match_substring_regex(cells, _GROUPED.format(separators, mark))
    if grouped.true_count:
        cells = pc.if_else(grouped, pc.replace_substring_regex(cells, f"[{separators}]", ""), cells)
    if mark == ",":
        cells = pc.if_else(pc.match_substring(cells, "."), None, pc.replace_substring(cells, ",", "."))
    valid = pc.match_substring_regex(cells, f"^({PLAIN}|[-+]?(?i:inf|infinity))$")
    return pc.if_else(valid, cells, None).cast(pa.float64())
