"""Splits a table's rows. Identical ones stay together, so that no score rests on a row that was trained on."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dropstudy.tables.frame import Frame
from dropstudy_trainer.data.encoding import Column
from dropstudy_trainer.data.table import LEFT_OUT, TEST, TRAIN, VALIDATION
from dropstudy_trainer.errors import SpecError

Parts = NDArray[np.uint8]

NAMES = ("train", "validation", "test")
HELD_SHARE = 0.2
"""Of the rows, for each of the test and the validation split."""
_WORDS = {"train": TRAIN, "training": TRAIN, "test": TEST, "testing": TEST} | dict.fromkeys(
    ("validation", "validate", "valid", "val", "dev"), VALIDATION
)
_ODD = np.uint64(0x9E3779B97F4A7C15)
_BLOCK_ROWS = 32_768


def from_column(frame: Frame, key: str) -> Parts:
    """The rows of a test file need no word. Raises `SpecError`."""
    text = frame.texts(key)
    parts = np.array([_WORDS.get(word.casefold(), LEFT_OUT) for word in text.distinct.to_pylist()], np.uint8)
    parts = np.where(frame.rows < frame.own_rows, parts[text.codes], TEST).astype(np.uint8)
    if parts[row := int(parts.argmax())] == LEFT_OUT:
        raise SpecError("split", f"must say train, validation or test, but {frame.where(row)} does not", text.at(row))
    return parts


def split(
    columns: Sequence[Column], label: Column, given: Parts, seed: int, sources: NDArray[Any] | None
) -> tuple[Parts, NDArray[np.float32]]:
    """A table's `parts` and `places`. A split that `given` lacks is drawn from its training rows."""
    # Groups of identical rows are numbered in the order of their hashes, which shuffles them.
    groups = np.unique(_hashes(columns, seed), return_inverse=True)[1]
    groups = groups if sources is None else _with_kin(groups, sources)
    latest = np.zeros(len(groups), np.uint8)
    for part in (VALIDATION, TEST):
        latest[groups[given == part]] = part
    parts = np.where(given < latest[groups], LEFT_OUT, given).astype(np.uint8)
    if not (parts == TEST).any():
        parts[_places(groups, label.values, parts == TRAIN) >= 1 - HELD_SHARE] = TEST
    places = _places(groups, label.values, parts < TEST)
    if not (parts == VALIDATION).any():
        share = HELD_SHARE if (given == TEST).any() else HELD_SHARE / (1 - HELD_SHARE)
        parts[places >= 1 - share] = VALIDATION
    for part, name in enumerate(NAMES):
        if not (parts == part).any():
            rule = f"has too few distinct rows to fill the {name} split, which takes about five of some class"
            raise SpecError("file", rule, int(groups.max()) + 1)
    return parts, places


def _hashes(columns: Sequence[Column], seed: int) -> NDArray[np.uint64]:
    hashes = np.full(len(columns[0].values), seed + 1, np.uint64) * _ODD
    for start in range(0, len(hashes), _BLOCK_ROWS):
        block = hashes[start : start + _BLOCK_ROWS]
        for column in [*columns, columns[0]]:  # One more round mixes the last column as well as the others.
            block ^= column.values[start : start + _BLOCK_ROWS].view(f"u{column.values.itemsize}")
            block *= _ODD
            block ^= block >> np.uint64(32)
    return hashes


def _with_kin(groups: NDArray[np.intp], sources: NDArray[Any]) -> NDArray[np.intp]:
    """Joins the groups of an example and of its augmented copies."""
    from scipy.sparse import coo_array, csgraph

    rows = np.flatnonzero(~np.isnan(sources))
    _, first, source = np.unique(sources[rows], return_index=True, return_inverse=True)
    links = coo_array((np.ones(len(rows)), (groups[rows], groups[rows[first[source]]])), shape=(len(groups),) * 2)
    return np.asarray(csgraph.connected_components(links, directed=False)[1], np.intp)[groups]


def _places(groups: NDArray[np.intp], labels: NDArray[np.int16], among: NDArray[np.bool_]) -> NDArray[np.float32]:
    """Lays each class's groups end to end along [0, 1), and gives each row the middle of its own. Others get 0."""
    sizes = np.bincount(groups[among], minlength=len(groups))
    classes = np.zeros(len(sizes), np.int16)
    np.maximum.at(classes, groups[among], labels[among])  # Identical rows may disagree.
    order = np.argsort(classes, kind="stable")
    totals = np.bincount(classes, sizes)
    middles = np.empty(len(sizes))
    middles[order] = np.cumsum(sizes[order]) - sizes[order] / 2
    middles = (middles - (np.cumsum(totals) - totals)[classes]) / np.maximum(totals, 1)[classes]
    return np.where(among, middles[groups], 0).astype(np.float32)
