"""A user's own table as a data set. It is known by its content, so any library that holds it will do."""

from dataclasses import dataclass
from typing import Any, Protocol
from weakref import WeakSet

import numpy as np
from numpy.typing import NDArray

from dropstudy_trainer.data import encoding, pca
from dropstudy_trainer.data.dataset import Dataset, Shape, Split
from dropstudy_trainer.data.encoding import Column, Encoding, Rows
from dropstudy_trainer.errors import SpecError
from dropstudy_trainer.spec import DatasetSpec

TRAIN, VALIDATION, TEST, LEFT_OUT = range(4)
MOST_INPUT_BYTES = 16 * 2**30
MOST_PCA_FEATURES = 10_000


@dataclass(frozen=True)
class Table:
    columns: list[Column]
    label: Column
    parts: NDArray[np.uint8]
    """Each row's split."""
    places: NDArray[np.float32]
    """In [0, 1), for the rows outside the test split: even within each class, and equal for identical rows."""
    shared_scale: bool = False
    image: tuple[int, ...] | None = None
    """The shape of a row, if it is a picture."""
    missing: tuple[str, ...] = ()
    """The values that the user said stand for a missing number."""

    def rows(self, spec: DatasetSpec) -> tuple[Rows, Rows, Rows]:
        """Of each split. The training rows take turns by class, so their first few are stratified too."""
        parts = self.parts
        if spec.folds:
            folds = np.minimum((self.places * spec.folds).astype(np.intp), spec.folds - 1)
            parts = np.where(parts < TEST, np.where(folds == (spec.fold or 0), VALIDATION, TRAIN), parts)
        train, validation, test = (np.flatnonzero(parts == part) for part in (TRAIN, VALIDATION, TEST))
        if not len(train) or not len(validation):
            raise SpecError("folds", f"is too many for the distinct rows of {spec.name}", spec.folds)
        return train[np.argsort(self.places[train], kind="stable")][: spec.train_size], validation, test

    def shape(self, spec: DatasetSpec) -> Shape:
        """Before any PCA. Raises `SpecError`."""
        rows = self.rows(spec)
        width = sum(rule.width for rule in encoding.layout(self.columns, rows[0]))
        if (size := 4 * width * sum(map(len, rows))) > MOST_INPUT_BYTES:
            rule = f"its inputs would take {size / 2**30:.0f} GiB, and the limit is {MOST_INPUT_BYTES // 2**30} GiB"
            raise SpecError("dataset", rule, spec.name)
        if spec.pca and width > MOST_PCA_FEATURES:
            raise SpecError("dataset.pca", f"needs at most {MOST_PCA_FEATURES:,} features, not {width:,}", spec.pca)
        return Shape(width, len(self.label.categories or ()), *map(len, rows))

    def dataset(self, spec: DatasetSpec) -> Dataset:
        rows = self.rows(spec)
        rules = encoding.fit(self.columns, rows[0], self.shared_scale)
        inputs = [encoding.encode(rules, self.columns, each) for each in rows]
        basis: dict[str, NDArray[Any]] = {}
        if spec.pca:
            basis = pca.leading(pca.fit(inputs[0], 1), spec.pca)
            inputs = [pca.project(each, 1, **basis) for each in inputs]
        labels = (self.label.values[each].astype(np.int64) for each in rows)
        train, validation, test = map(Split, inputs, labels)
        classes, content = tuple(self.label.categories or ()), spec.content or ""
        coding = Encoding(rules, self.label.name, list(self.missing))
        return Dataset(train, validation, test, classes, basis, content, coding, self.image)


class Library(Protocol):
    def table(self, content: str) -> Table | None: ...


LIBRARIES: WeakSet[Library] = WeakSet()
"""Those that this process has open."""


def find(spec: DatasetSpec) -> Table:
    """Raises `SpecError`."""
    for library in list(LIBRARIES):
        if table := library.table(spec.content or ""):
            return table
    raise SpecError("dataset", "this version of the data set is no longer in the store", spec.name)
