"""The 8 × 8 handwritten digits that come with scikit-learn (Alpaydin and Kaynak, UCI; CC BY 4.0)."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from dropstudy_trainer.data.dataset import DataError, Shape
from dropstudy_trainer.data.source import Raw, Source
from dropstudy_trainer.spec import DatasetSpec


class Digits(Source):
    scale = 1 / 16
    image = (8, 8)

    def shape(self, spec: DatasetSpec) -> Shape:
        return Shape(features=64, classes=10, train=1077, validation=360, test=360)

    def read(self, spec: DatasetSpec, files: Sequence[Path]) -> Raw:
        table = np.loadtxt(_table_path(), delimiter=",", dtype=np.uint8)
        # RandomState's stream is frozen, which a Generator's is not.
        table = table[np.random.RandomState(0).permutation(len(table))]
        # Spreading each class evenly over the order stratifies every split, and every `train_size` too.
        place = np.empty(len(table))
        for label in range(10):
            (rows,) = np.nonzero(table[:, -1] == label)
            place[rows] = (np.arange(len(rows)) + 0.5) / len(rows)
        table = table[np.argsort(place, kind="stable")]
        return Raw(table[:, :-1], table[:, -1])


def _table_path() -> Path:
    """The file behind `load_digits`. Importing scikit-learn would take longer than a small study's training."""
    package = find_spec("sklearn")
    if package and package.origin and (path := Path(package.origin).parent / "datasets/data/digits.csv.gz").is_file():
        return path
    raise DataError("digits comes with scikit-learn, which is missing or incomplete: pip install scikit-learn")
