"""The interface of a data set's reader."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dropstudy_trainer.data.dataset import Shape
from dropstudy_trainer.data.files import Download
from dropstudy_trainer.spec import DatasetSpec


class Raw(NamedTuple):
    """Decoded examples in their own units: the training rows, then the validation rows, then the test rows."""

    inputs: NDArray[Any]
    labels: NDArray[np.uint8]

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for array in self:
            digest.update(f"{array.dtype.name}{array.shape}".encode())
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()


class Source(ABC):
    """Where one data set's examples come from. Scaling, subsets and PCA are the same for all, and are not its job."""

    class_names: tuple[str, ...] = tuple("0123456789")
    scale: float = 1.0
    """Raw values are multiplied by this."""
    image: tuple[int, ...] | None = None
    """The shape of a raw row, if it is a picture."""

    @abstractmethod
    def shape(self, spec: DatasetSpec) -> Shape:
        """The sizes of the raw splits, known without reading a file."""

    @abstractmethod
    def read(self, spec: DatasetSpec, files: Sequence[Path]) -> Raw:
        """Decode what `files` found. Raises `DataError`."""

    def files(self) -> list[Path]:
        """The files to read, downloaded if need be. Raises `DataError`."""
        return []


class Published(Source):
    """One that is downloaded, unless the user has its files."""

    download: Download

    @abstractmethod
    def own_files(self) -> list[Path] | None:
        """Those under `DROPSTUDY_DATA`. Raises `DataError`."""

    def files(self) -> list[Path]:
        return self.own_files() or self.download.fetch()
