"""Principal components, without whitening. Rows are taken a block at a time, so no float copy of the data is made."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

BLOCK_ROWS = 2000


def fit(raw: NDArray[Any], scale: float) -> NDArray[np.float32]:
    """The mean of `raw * scale` as row 0, and then every component, that of most variance first."""
    mean = (raw.mean(axis=0, dtype=np.float64) * scale).astype(np.float32)
    scatter = np.zeros((len(mean), len(mean)))
    for _, block in _centred(raw, scale, mean):
        scatter += block.T @ block
    components = np.linalg.eigh(scatter).eigenvectors.T[::-1]
    # An eigenvector's sign is arbitrary, and differs between libraries.
    largest = np.take_along_axis(components, np.abs(components).argmax(axis=1, keepdims=True), axis=1)
    return np.vstack([mean, components * np.sign(largest)]).astype(np.float32)


def leading(fitted: NDArray[np.float32], width: int) -> dict[str, NDArray[np.float32]]:
    """The last two arguments of `project`."""
    return {"mean": fitted[0].copy(), "components": np.ascontiguousarray(fitted[1 : 1 + width].T)}


def project(
    raw: NDArray[Any], scale: float, mean: NDArray[np.float32], components: NDArray[np.float32]
) -> NDArray[np.float32]:
    """`(raw * scale - mean) @ components`."""
    projected = np.empty((len(raw), components.shape[1]), np.float32)
    for rows, block in _centred(raw, scale, mean):
        np.matmul(block, components, out=projected[rows])
    return projected


def _centred(raw: NDArray[Any], scale: float, mean: NDArray[np.float32]) -> Iterator[tuple[slice, NDArray[np.float32]]]:
    for start in range(0, len(raw), BLOCK_ROWS):
        rows = slice(start, start + BLOCK_ROWS)
        yield rows, raw[rows] * np.float32(scale) - mean
