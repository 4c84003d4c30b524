"""A data set as the trainer takes it: plain arrays, which travel well between processes."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dropstudy_trainer.data.encoding import Encoding


class DataError(Exception):
    """A data set is missing or damaged. The message names the file, or says where the files go."""


class Split(NamedTuple):
    inputs: NDArray[np.float32]
    """C-contiguous, shaped (rows, features). May be read-only."""
    labels: NDArray[np.int64]


class Shape(NamedTuple):
    """The sizes of a prepared data set."""

    features: int
    classes: int
    train: int
    validation: int
    test: int


@dataclass(frozen=True)
class Dataset:
    train: Split
    validation: Split
    test: Split
    class_names: tuple[str, ...]
    preprocessing: dict[str, NDArray[np.float32]] = field(default_factory=dict)
    """What turns a raw row into inputs: `(raw * scale - mean) @ components`, each part only if present."""
    fingerprint: str = ""
    """That of the raw data which these arrays came from."""
    encoding: Encoding | None = None
    """For a table, what turns its columns into a raw row."""
    image: tuple[int, ...] | None = None
    """The shape of a raw row, if it is a picture."""

    @property
    def shape(self) -> Shape:
        rows = (len(split.labels) for split in (self.train, self.validation, self.test))
        return Shape(self.train.inputs.shape[1], len(self.class_names), *rows)
