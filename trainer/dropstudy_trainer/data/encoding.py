"""Turns a table's columns into a network's inputs, and back. The rules are fitted on training rows alone."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.intp]

MOST_CATEGORIES = 200
"""Of one column. The rarer ones count as unseen."""
_BLOCK_ROWS = 16_384


class Column(NamedTuple):
    name: str
    values: NDArray[Any]
    """Numbers, with NaN for a missing one, or else indices into `categories`."""
    categories: Sequence[str] | None = None
    """A missing category is the empty text."""


class Rule(NamedTuple):
    """A category gives one input for each of `categories`. A number gives `(value - centre) * factor`."""

    name: str
    categories: list[str] | None = None
    centre: float = 0.0
    factor: float = 1.0
    fill: float = 0.0
    """Stands in for a missing number."""
    flag: bool = False
    """Whether a second input says that the number is missing."""

    @property
    def width(self) -> int:
        return 1 + self.flag if self.categories is None else len(self.categories)


class Encoding(NamedTuple):
    """All that a model needs to read further rows of a table."""

    columns: list[Rule]
    label: str
    missing: list[str]
    """Values that stand for a missing number, besides the usual ones."""

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {"columns": [rule._asdict() for rule in self.columns]}

    @classmethod
    def from_json(cls, given: dict[str, Any]) -> Self:
        return cls([Rule(**rule) for rule in given["columns"]], given["label"], given["missing"])


def layout(columns: Sequence[Column], rows: Rows) -> list[Rule]:
    """The part of the rules that decides the number of inputs."""
    rules = []
    for name, values, categories in columns:
        if categories is None:
            gaps = values.dtype.kind == "f" and np.isnan(values.min()) and np.isnan(values[rows]).any()
            rules.append(Rule(name, flag=bool(gaps)))
        else:
            counts = np.bincount(values[rows])
            common = np.sort(np.argsort(-counts, kind="stable")[:MOST_CATEGORIES])
            rules.append(Rule(name, [categories[code] for code in common if counts[code]]))
    return rules


def fit(columns: Sequence[Column], rows: Rows, shared_scale: bool) -> list[Rule]:
    """Each number gets mean 0 and deviation 1, or all are divided by the largest, which keeps an image's zeros."""
    rules, largest, rows = layout(columns, rows), 0.0, np.sort(rows)
    for index, rule in enumerate(rules):
        if rule.categories is None:
            known = columns[index].values[rows].astype(np.float64)
            known = known[~np.isnan(known)] if rule.flag else known
            known = known if len(known) else np.zeros(1)
            mean, largest = float(known.mean()), max(largest, float(np.abs(known).max()))
            factor = 1 / float(known.std()) if np.ptp(known) > 1e-100 else 0.0  # A constant teaches nothing.
            rules[index] = rule._replace(centre=mean, fill=mean, factor=factor)
    return [rule._replace(centre=0.0, factor=1 / (largest or 1)) for rule in rules] if shared_scale else rules


def encode(rules: Sequence[Rule], columns: Sequence[Column], rows: Rows) -> NDArray[np.float32]:
    inputs = np.empty((len(rows), sum(rule.width for rule in rules)), np.float32)
    slots = [_slots(rule, column) for rule, column in zip(rules, columns, strict=True)]
    for start in range(0, len(rows), _BLOCK_ROWS):
        some = rows[start : start + _BLOCK_ROWS]
        block = np.empty((inputs.shape[1], len(some)), np.float32)
        for (rule, own), column, slot in zip(_spans(rules), columns, slots, strict=True):
            values = column.values[some]
            if rule.categories is not None:
                block[own] = slot[values] == np.arange(rule.width)[:, None]
                continue
            missing = np.isnan(values := values.astype(np.float64))
            values[missing] = rule.fill
            block[own.start] = (values - rule.centre) * rule.factor
            block[own.start + 1 : own.stop] = missing
        inputs[start : start + _BLOCK_ROWS] = block.T
    return inputs


def decode(rules: Sequence[Rule], inputs: NDArray[np.float32]) -> list[Column]:
    """The nearest values in the columns' own units. A category whose inputs all lie below one half is missing."""
    columns = []
    for rule, own in _spans(rules):
        block = inputs[:, own]
        if rule.categories is not None:
            codes = np.where(block.max(1) >= 0.5, block.argmax(1), rule.width)
            columns.append(Column(rule.name, codes, [*rule.categories, ""]))
            continue
        values = block[:, 0].astype(np.float64) * (1 / rule.factor if rule.factor else 0) + rule.centre
        values = np.where(block[:, 1] >= 0.5, np.nan, values) if rule.flag else values
        fits = abs(rule.centre * rule.factor) < 1000 and 1e-30 < rule.factor < 1e30  # Or float32 would blur the spread.
        columns.append(
            Column(rule.name, values.astype(np.float32) if fits or not (rule.factor or rule.centre) else values)
        )
    return columns


def _spans(rules: Sequence[Rule]) -> Iterator[tuple[Rule, slice]]:
    start = 0
    for rule in rules:
        yield rule, slice(start, start := start + rule.width)


def _slots(rule: Rule, column: Column) -> Rows:
    """For each of the column's categories, its input among the rule's, or -1 if training never saw it."""
    known = {category: slot for slot, category in enumerate(rule.categories or ())}
    return np.array([known.get(category, -1) for category in column.categories or ()], np.intp)
