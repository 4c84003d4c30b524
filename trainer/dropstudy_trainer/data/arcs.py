"""The toy problem of Figure 1 in Konda et al.: points on the unit circle, in arcs whose classes take turns."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dropstudy_trainer.data.dataset import Shape
from dropstudy_trainer.data.source import Raw, Source
from dropstudy_trainer.errors import SpecError
from dropstudy_trainer.spec import DatasetSpec

POINTS = 15_000
CLASSES = 10
DEFAULT_TRAIN_SIZE = 5000
DEFAULT_ARC_LENGTH = 500


class Arcs(Source):
    @staticmethod
    def normalise(spec: DatasetSpec) -> DatasetSpec:
        if spec.folds:
            raise SpecError("folds", "does not apply to arcs, whose splits follow from its train_size", spec.folds)
        length, rows = spec.arc_length or DEFAULT_ARC_LENGTH, spec.train_size or DEFAULT_TRAIN_SIZE
        if (POINTS // CLASSES) % length:
            raise SpecError("dataset.arc_length", f"must divide {POINTS // CLASSES}", length)
        if rows > POINTS - 2:
            rule = f"must be at most {POINTS - 2}, since validation and test take the rest of the {POINTS} points"
            raise SpecError("dataset.train_size", rule, rows)
        return spec.model_copy(update={"arc_length": length, "train_size": rows})

    def shape(self, spec: DatasetSpec) -> Shape:
        train = spec.train_size or DEFAULT_TRAIN_SIZE
        validation = (POINTS - train) // 2
        return Shape(2, CLASSES, train, validation, POINTS - train - validation)

    def read(self, spec: DatasetSpec, files: Sequence[Path]) -> Raw:
        index = np.random.RandomState(0).permutation(POINTS)
        angle = index * (2 * np.pi / POINTS)
        labels = index // (spec.arc_length or DEFAULT_ARC_LENGTH) % CLASSES
        return Raw(np.stack([np.cos(angle), np.sin(angle)], axis=1).astype(np.float32), labels.astype(np.uint8))
