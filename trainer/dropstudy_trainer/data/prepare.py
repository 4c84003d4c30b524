"""Turns a source's raw examples into the splits that a network trains on."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dropstudy_trainer.data import pca
from dropstudy_trainer.data.cache import cached
from dropstudy_trainer.data.dataset import Dataset, Split
from dropstudy_trainer.data.files import reading
from dropstudy_trainer.data.source import Raw, Source
from dropstudy_trainer.spec import DatasetSpec

CACHE_VERSION = 1
"""Raise this when a reader or the PCA changes what it gives for the same files."""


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
        if self.spec.pca:
            projected, basis = self._principal_components(self.spec.pca)
            preprocessing |= basis
        held = self.sizes.train + self.sizes.validation
        splits = [
            Split(projected[rows] if self.spec.pca else self.raw.inputs[rows] * scale, labels[rows].astype(np.int64))
            for rows in (
                slice(self.spec.train_size or self.sizes.train),
                slice(self.sizes.train, held),
                slice(held, None),
            )
        ]
        return Dataset(splits[0], splits[1], splits[2], self.source.class_names, preprocessing, fingerprint)

    def _principal_components(self, width: int) -> tuple[NDArray[np.float32], dict[str, NDArray[np.float32]]]:
        """Every row projected, and how. One fit on the whole training split serves every width and `train_size`."""
        key, scale = (self.fingerprint, self.sizes.train), self.source.scale
        fit = self._cached("pca", key, lambda: pca.fit(self.raw.inputs[: self.sizes.train], scale), keep=8)
        mean, components = fit[0].copy(), np.ascontiguousarray(fit[1 : 1 + width].T)
        projected = self._cached(
            "projections", (key, width), lambda: pca.project(self.raw.inputs, scale, mean, components), keep=8
        )
        return projected, {"mean": mean, "components": components}

    def _cached(self, kind: str, key: object, compute: Callable[[], NDArray[Any]], keep: int) -> NDArray[Any]:
        """The sources that have no files are too small to be worth caching."""
        return cached(kind, (CACHE_VERSION, key), compute, keep) if self.files else compute()
