"""Where training stands. A position counts chunks: runs of whole batches, between which training can pause."""

from typing import NamedTuple

from dropstudy_trainer.data.dataset import Shape
from dropstudy_trainer.sizing import CHUNK_ROWS
from dropstudy_trainer.spec import Training


class Place(NamedTuple):
    epoch: int
    """Counted from 0, and on through the refit."""
    refit: bool
    rows: slice
    """Of the epoch's order."""
    epoch_rows: int
    steps: range
    """Within the epoch."""
    epoch_steps: int


class Timeline:
    def __init__(self, training: Training, shape: Shape) -> None:
        self._epochs, self._batch = training.epochs, training.batch_size
        self._chunk = -(-CHUNK_ROWS // self._batch) * self._batch
        self._rows = shape.train, shape.train + shape.validation
        self._chunks = [-(-rows // self._chunk) for rows in self._rows]
        self.refit_start = training.epochs * self._chunks[0]
        self.end = self.refit_start + training.refit_epochs * self._chunks[1]

    def at(self, position: int) -> Place:
        refit = position >= self.refit_start
        epoch, chunk = divmod(position - refit * self.refit_start, self._chunks[refit])
        rows, batch = self._rows[refit], self._batch
        start, stop = chunk * self._chunk, min((chunk + 1) * self._chunk, rows)
        steps = range(start // batch, -(-stop // batch))
        return Place(epoch + refit * self._epochs, refit, slice(start, stop), rows, steps, -(-rows // batch))
