"""Works out what a column of features is."""

import re
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from dropstudy.tables.about import ColumnAbout
from dropstudy.tables.frame import Frame
from dropstudy.tables.values import Numbers, Texts, is_number
from dropstudy_trainer.data.encoding import Column
from dropstudy_trainer.errors import SpecError

INDEX_NAME = re.compile(r"unnamed: \d+|__index_level_\d+__")
_ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|uuid|index|row|no|nr)\.?|(id|row)[\W_].*)|.*[a-z](Id|ID)")
_DATE = r"^(\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d{1,2}[- ]\pL{3,9}\.?[- ]\d{2,4}|\d{1,2}:\d\d)([ T:].*)?$"
_QUANTITY = r"^[-+<>~($€£¥₹ ]*\d[\d.,' ]*[\pL°%/²³$€£)]{0,8}$"
_FEW = 10
"""Distinct values. More than this many numbers are no set of codes."""
_LARGEST = 1e100
_OTHERWISE = ", or the column in categorical or ignore"


def understand(frame: Frame, key: str, forced: str | None) -> tuple[Column | None, ColumnAbout]:
    """The feature, unless the column is none. `forced` is the kind that the user gave. Raises `SpecError`."""
    name = frame.names[key]
    if forced == "categorical":
        return _categorical(name, frame.texts(key))
    if not forced and INDEX_NAME.fullmatch(key) and _counts_rows(frame, key):
        return None, ColumnAbout(name=name, kind="identifier")
    read = frame.numbers(key)
    if not len(read.odd) or forced:
        return _numeric(frame, key, read, bool(forced))
    text, known = frame.texts(key), read.values[~np.isnan(read.values)]
    if len(known) >= len(read.odd) or len(np.unique(known)) > _FEW:
        raise _not_a_number(frame, key, read, _OTHERWISE)
    odd = text.distinct.take(np.unique(text.codes[read.odd]))
    if pc.match_substring_regex(odd, _DATE).true_count > 0.9 * len(odd):
        return None, ColumnAbout(name=name, kind="date", values=text.at(read.odd[0])[:40])
    if pc.match_substring_regex(odd, _QUANTITY).true_count > max(_FEW, 0.9 * len(odd)):
        raise _not_a_number(frame, key, read, _OTHERWISE)
    if len(odd) > max(2 * _FEW, len(read.odd) / 2):
        return None, ColumnAbout(name=name, kind="identifier", values=f"{len(odd):,} different texts")
    if twins := text.case_twins():
        rule = "has values that differ only in letter case; mend them or, to keep both, give the column in categorical"
        raise SpecError(f"column {name!r}", rule, twins)
    return _categorical(name, text)


def finite(frame: Frame, key: str, read: Numbers) -> tuple[float, float]:
    """The least and the greatest number, or NaN if there is none. Raises `SpecError` unless all are usable."""
    if len(read.odd):
        raise _not_a_number(frame, key, read)
    low, high = (float(extreme.reduce(read.values)) if len(read.values) else np.nan for extreme in (np.fmin, np.fmax))
    if max(-low, high) > _LARGEST:
        row = int(np.argmax(np.abs(read.values) > _LARGEST))
        rule = f"{frame.where(row)} is infinite or too large; mend it, or leave its cell empty"
        raise SpecError(f"column {frame.names[key]!r}", rule, str(read.values[row]))
    return low, high


def _not_a_number(frame: Frame, key: str, read: Numbers, otherwise: str = "") -> SpecError:
    advice = f"mend it, or give its value in the option missing{otherwise}"
    rule = f"must hold numbers, but {frame.where(read.odd[0])} does not; {advice}"
    return SpecError(f"column {frame.names[key]!r}", rule, frame.texts(key).at(read.odd[0])[:100])


def _numeric(frame: Frame, key: str, read: Numbers, forced: bool) -> tuple[Column | None, ColumnAbout]:
    name, values, (low, high) = frame.names[key], read.values, finite(frame, key, read)
    if np.isnan(low):
        return None, ColumnAbout(name=name, kind="empty", missing=len(values))
    missing, whole = int(np.count_nonzero(np.isnan(values))), _is_whole(values[:100]) and _is_whole(values)
    about = ColumnAbout(name=name, kind="numeric", missing=missing, values=f"{low + 0:.6g} to {high + 0:.6g}")
    if whole and not forced and _is_identifier(name, values, high - low):
        return None, about.model_copy(update={"kind": "identifier"})
    # The type follows from the values alone, so that every format gives the same content.
    size = max(-low, high)
    coarse = size > 1e30 or size > 1000 * (high - low) or (whole and size > 2**24)
    kind = np.uint8 if whole and low >= 0 and high <= 255 else np.float64 if coarse else np.float32
    stored: NDArray[Any] = values.astype(kind)
    if kind != np.uint8:
        stored += 0  # Makes -0 plain 0.
    if missing:
        stored[np.isnan(stored)] = np.nan
    return Column(name, stored), about


def _is_whole(values: NDArray[Any]) -> bool:
    return values.dtype.kind != "f" or bool((values == np.floor(values)).all())


def _is_identifier(name: str, values: NDArray[Any], span: float) -> bool:
    """Whole numbers that count the rows, or that are named like an id and mostly distinct."""
    if _ID_NAME.fullmatch(name):
        return len(np.unique(values)) > max(_FEW, len(values) / 2) or len(np.unique(values)) == len(values)
    return _FEW < len(values) <= span + 1 <= 1.05 * len(values) and len(np.unique(values)) == len(values)


def _counts_rows(frame: Frame, key: str) -> bool:
    """pandas and R save their index without a name."""
    column = frame.columns[key]
    return not is_number(column.type) or _is_whole(frame.numbers(key).values)


def _categorical(name: str, text: Texts) -> tuple[Column, ColumnAbout]:
    categories = text.distinct.to_pylist()
    present = [category[:40] for category in categories if category]
    shown = ", ".join(present[:6]) + f", … ({len(present):,} in all)" * (len(present) > 6)
    missing = int(np.count_nonzero(text.codes == 0)) if "" in categories[:1] else 0
    return Column(name, text.codes, categories), ColumnAbout(
        name=name, kind="categorical", missing=missing, values=shown
    )
