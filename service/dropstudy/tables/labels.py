"""Reads the column to predict, and refuses one that holds no classes."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dropstudy.tables import columns
from dropstudy.tables.frame import Frame
from dropstudy.tables.options import MOST_CLASSES
from dropstudy_trainer.data.encoding import Column
from dropstudy_trainer.errors import SpecError

_DOUBTFUL = ["NA", "N/A", "n/a", "NaN", "nan", "#N/A", "NULL", "?"]
_ANYWAY = "if these really are classes, give the label in the option categorical too"


def unlabelled(frame: Frame, key: str, forced: bool) -> NDArray[np.bool_]:
    """Raises `SpecError` for a text that may be a class or may mean that there is none."""
    text = frame.texts(key)
    absent = text.holds(pc.is_in(text.distinct, pa.array(["", *frame.missing], text.distinct.type)))
    doubtful = text.holds(pc.is_in(text.distinct, pa.array(_DOUBTFUL, text.distinct.type))) & ~absent
    if forced or not doubtful.any():
        return absent
    if len(frame.numbers(key).odd):
        row = int(doubtful.argmax())
        rule = f"in {frame.where(row)} may be a class or a gap; give it in the option missing or, {_ANYWAY}"
        raise SpecError("label", rule, text.at(row))
    return absent | doubtful


def classes(frame: Frame, key: str, forced: bool) -> Column:
    """Classes are sorted, as numbers if they all are. Raises `SpecError`."""
    name, text = frame.names[key], frame.texts(key)
    codes: NDArray[np.integer] = text.codes
    count, rows = len(text.distinct), len(codes)
    read = frame.numbers(key)
    numeric = not len(read.odd) and not np.isnan(read.values).any()
    fractions = numeric and bool((read.values != np.floor(read.values)).any())
    if numeric:
        columns.finite(frame, key, read)
    rare = np.count_nonzero(np.bincount(codes) < 3)
    if count > MOST_CLASSES or (not forced and count > 10 and (rare > count / 3 or (fractions and count > 20))):
        what = "is continuous" if numeric else "looks like an identifier"
        advice = f"the limit is {MOST_CLASSES:,} classes" if count > MOST_CLASSES else _ANYWAY
        rule = f"{what}, with {count:,} values in {rows:,} rows, and dropstudy only classifies; group it, or {advice}"
        raise SpecError("label", rule.replace(", or the limit", ": the limit"), name)
    names = text.distinct.to_pylist()
    if numeric and not forced and names != ["false", "true"]:
        numbers, codes = np.unique(read.values + 0, return_inverse=True)
        names = [f"{number:.15g}" for number in numbers]
    if len(names) < 2:
        raise SpecError("label", f"needs two classes or more, but the column {name!r} has only one", names[0])
    if not (forced or numeric) and (twins := text.case_twins()):
        raise SpecError("label", f"has classes that differ only in letter case; mend them or, {_ANYWAY}", twins)
    return Column(name, codes.astype(np.int16), names)
