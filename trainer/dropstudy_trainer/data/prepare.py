"""Turns a source's raw examples into the splits that a network trains on."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dropstudy_trainer.data import pca
from dropstudy_trainer.data.cache import cached
from dropstudy_trainer.data.dataset import Dataset, Shape, Split
from dropstudy_trainer.data.files import reading
from dropstudy_trainer.data.source import Raw, Source
from dropstudy_trainer.spec import DatasetSpec

Selection = slice | NDArray[np.intp]

CACHE_VERSION = 1
"""Raise this when a reader or the PCA changes what it gives for the same files."""


def split_sizes(source: Source, spec: DatasetSpec) -> Shape:
    """The source's own, or those of the spec's fold."""
    sizes = source.shape(spec)
    held = sizes.train + sizes.validation
    validation = len(range(spec.fold or 0, held, spec.folds)) if spec.folds else sizes.validation
    return sizes._replace(train=held - validation, validation=validation)


class Preparation:
    """One request for a data set. Its files are decoded only if something that is not cached needs them."""

    def __init__(self, source: Source, spec: DatasetSpec) -> None:
        self.source, self.spec = source, spec
        self.sizes = source.shape(spec)
        self.files = source.files()

    @cached_property
    def raw(self) -> Raw:
        return self.source.read(self.spec, self.files)

    @cached_property
    def fingerprint(self) -> str:
        states = []
        for path in self.files:
            with reading(path):
                stat = path.stat()
            # Unlike the time of modification, that of change cannot be set back by a copy.
            states.append((str(path), stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
        return str(self._cached("fingerprints", states, lambda: np.array([self.raw.fingerprint()]), keep=100)[0])

    def dataset(self) -> Dataset:
        fingerprint = self.fingerprint
        labels = self._cached("labels", fingerprint, lambda: self.raw.labels, keep=100)
        scale = np.float32(self.source.scale)
        preprocessing = {} if scale == 1 else {"scale": np.full(self.sizes.features, scale)}
        train, validation = self._training_rows(labels)
        if self.spec.pca:
            projected, basis = self._principal_components(self.spec.pca, train)
            preprocessing |= basis
        size = self.spec.train_size
        kept = slice(size or self.sizes.train) if isinstance(train, slice) else train[:size]
        test = slice(self.sizes.train + self.sizes.validation, None)
        splits = [
            Split(projected[rows] if self.spec.pca else self.raw.inputs[rows] * scale, labels[rows].astype(np.int64))
            for rows in (kept, validation, test)
        ]
        names, image = self.source.class_names, self.source.image
        return Dataset(splits[0], splits[1], splits[2], names, preprocessing, fingerprint, image=image)

    def _training_rows(self, labels: NDArray[Any]) -> tuple[Selection, Selection]:
        """Those of the training and the validation split. Each class's rows are dealt to the folds in turn."""
        held = self.sizes.train + self.sizes.validation
        if not self.spec.folds:
            return slice(self.sizes.train), slice(self.sizes.train, held)
        validation = np.sort(np.argsort(labels[:held], kind="stable")[self.spec.fold :: self.spec.folds])
        return np.delete(np.arange(held), validation), validation

    def _principal_components(
        self, width: int, train: Selection
    ) -> tuple[NDArray[np.float32], dict[str, NDArray[np.float32]]]:
        """Every row projected, and how. One fit on the whole training split serves every width and `train_size`."""
        key, scale = (self.fingerprint, self.sizes.train, self.spec.folds, self.spec.fold), self.source.scale
        basis = pca.leading(self._cached("pca", key, lambda: pca.fit(self.raw.inputs[train], scale), keep=8), width)
        projected = self._cached(
            "projections", (key, width), lambda: pca.project(self.raw.inputs, scale, **basis), keep=8
        )
        return projected, basis

    def _cached(self, kind: str, key: object, compute: Callable[[], NDArray[Any]], keep: int) -> NDArray[Any]:
        """The sources that have no files are too small to be worth caching."""
        return cached(kind, (CACHE_VERSION, key), compute, keep) if self.files else compute()
