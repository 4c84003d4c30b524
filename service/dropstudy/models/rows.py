"""Reads the raw rows that a model is to classify."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dropstudy.tables import columns, formats
from dropstudy.tables.frame import Frame
from dropstudy.tables.given import arrow_table
from dropstudy.tables.options import Reading, folded
from dropstudy_trainer.data import encoding
from dropstudy_trainer.data.encoding import Column, Encoding, Rule
from dropstudy_trainer.errors import SpecError


def read_rows(
    path: Path, coding: Encoding | None, features: int, keep: Sequence[str], reading: Reading
) -> tuple[Frame | NDArray[Any], dict[str, pa.Array]]:
    """The rows as `Model.probabilities` takes them, and the columns named in `keep`. Raises `SpecError`."""
    if _is_array(path):
        return _array(path, keep), {}
    rules, kept = coding.columns if coding else [], set(map(folded, keep))
    text = kept | {folded(rule.name) for rule in rules if rule.categories is not None}
    wanted = formats.Wanted(kept | {folded(rule.name) for rule in rules}, text)
    sheet = formats.read(path, wanted if coding else wanted._replace(is_header=partial(_is_header, kept)), reading)
    frame = Frame(sheet, reading)
    filled = np.ones(len(frame.rows), bool)
    filled[frame.blank_rows(filled)] = False
    frame.keep(filled)
    copied = {name: frame.columns[frame.key(name, "rows")].combine_chunks() for name in keep}
    return frame if coding else _by_position(frame, features, kept), copied


def encoded(coding: Encoding, raw: Any) -> NDArray[np.float32]:
    """A table's columns are found by name, and an array's by position. Raises `SpecError`."""
    frame = raw if isinstance(raw, Frame) else Frame(formats.Sheet(_as_table(raw, coding.columns)), Reading())
    frame.missing = [*frame.missing, *coding.missing]
    found = [_column(frame, rule) for rule in coding.columns]
    return encoding.encode(coding.columns, found, np.arange(len(frame.rows)))


def _as_table(raw: Any, rules: list[Rule]) -> pa.Table:
    import pandas as pd

    if not isinstance(raw, pd.DataFrame):
        array = np.asarray(raw)
        if array.ndim < 2 or np.prod(array.shape[1:]) != len(rules):
            raise SpecError("rows", f"must be a DataFrame, or be shaped (rows, {len(rules)})", list(array.shape))
        raw = pd.DataFrame(array.reshape(-1, len(rules)), columns=[rule.name for rule in rules])
    return arrow_table(raw)


def _column(frame: Frame, rule: Rule) -> Column:
    key = frame.key(rule.name, "rows")
    if rule.categories is not None:
        text, known = frame.texts(key), {category.casefold(): category for category in rule.categories}
        known = known if len(known) == len(rule.categories) else {}  # Training told them apart by letter case.
        return Column(rule.name, text.codes, [known.get(each.casefold(), each) for each in text.distinct.to_pylist()])
    columns.finite(frame, key, read := frame.numbers(key))
    return Column(rule.name, read.values)


def _by_position(frame: Frame, features: int, kept: set[str]) -> NDArray[np.float32]:
    """The built-in data sets have no column names, and no missing values."""
    used = [key for key in frame.names if key not in kept and not columns.INDEX_NAME.fullmatch(key)]
    numbered = [re.fullmatch(r"(\D*)(\d{1,9})", key) for key in used]
    if all(numbered) and len({match[1] for match in numbered if match}) == 1:  # Tools sort pixel10 before pixel2.
        used.sort(key=lambda key: int(re.sub(r"\D", "", key)))
    if len(used) != features:
        span = f", from {frame.names[used[0]]!r} to {frame.names[used[-1]]!r}" if used else ""
        advice = "; name any other with --label or --keep" if len(used) > features else ""
        raise SpecError("rows", f"must have {features} columns of features, but has {len(used)}{span}{advice}")
    rows = np.empty((features, len(frame.rows)), np.float32)
    for values, key in zip(rows, used, strict=True):
        values[:] = _column(frame, Rule(key)).values
        if (absent := np.isnan(values)).any():
            row = int(absent.argmax())
            raise SpecError("rows", f"{frame.where(row)} has no value in the column {frame.names[key]!r}")
    return rows.T


def _is_array(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(6) == b"\x93NUMPY"
    except OSError as error:
        raise SpecError("rows", f"cannot be read: {error.strerror}", str(path)) from None


def _array(path: Path, keep: Sequence[str]) -> NDArray[Any]:
    if keep:
        raise SpecError("rows", "an NPY file has no named columns", keep[0])
    try:
        array: NDArray[Any] = np.load(path, mmap_mode="r", allow_pickle=False)
    except (ValueError, EOFError) as error:
        raise SpecError("rows", f"cannot be read: {error!s:.150}", str(path)) from None
    if array.dtype.kind not in "biuf":
        raise SpecError("rows", "must hold numbers", str(array.dtype))
    return array[None] if array.ndim == 1 else array


def _is_header(kept: set[str], cells: list[str], line: int) -> bool:
    """A header has names, or numbers the columns as pandas does. Without one, columns are called 1, 2 and so on."""
    named = [cell for n, cell in enumerate(cells, 1) if cell and folded(cell) not in kept and str(n) not in kept]
    numbers = [cell for cell in named if _is_number(cell)]
    if len(numbers) > 2 and any(numbers == [str(first + n) for n in range(len(numbers))] for first in (0, 1)):
        is_named = len(numbers) < len(named) or not kept.isdisjoint(map(folded, cells))
        return is_named or numbers[0] == "0" or len(numbers) > 16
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
