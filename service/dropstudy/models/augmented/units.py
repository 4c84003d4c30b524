"""Takes a network's inputs back to the data set's own columns and units."""

import numpy as np
from numpy.typing import NDArray

from dropstudy_trainer import data
from dropstudy_trainer.data import encoding, table
from dropstudy_trainer.data.encoding import Column
from dropstudy_trainer.spec import DatasetSpec


class Units:
    """Of the first `rows` rows of a training split."""

    def __init__(self, spec: DatasetSpec, dataset: data.Dataset, rows: int) -> None:
        self._spec, self._dataset, self.inputs = spec, dataset, dataset.train.inputs[:rows]
        whole = data.load(spec.model_copy(update={"pca": None})) if spec.pca else dataset
        self._unprojected = whole.train.inputs[:rows]

    def originals(self) -> list[Column]:
        """Exactly as they were given."""
        if self._spec.content:
            source = table.find(self._spec)
            rows = source.rows(self._spec)[0][: len(self.inputs)]
            return [column._replace(values=column.values[rows]) for column in source.columns]
        scaled = "scale" in self._dataset.preprocessing  # Such data sets hold whole numbers.
        return [column._replace(values=column.values.round()) if scaled else column for column in self.of(self.inputs)]

    def of(self, changed: NDArray[np.float32]) -> list[Column]:
        """`changed` has a row for each of `inputs`. What PCA leaves out of a row is put back unchanged."""
        steps = self._dataset.preprocessing
        if "components" in steps:
            changed = self._unprojected + (changed - self.inputs) @ steps["components"].T
        if self._dataset.encoding:
            return encoding.decode(self._dataset.encoding.columns, changed)
        raw = np.ascontiguousarray((changed / steps.get("scale", np.float32(1))).T)
        return [Column(f"x_{n}", values) for n, values in enumerate(raw)]
