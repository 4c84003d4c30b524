"""Weights lie in panels of 64 columns, so that a panel's row is one vector, and a pass over it is one stream.

A layer is shaped (panels, inputs + 1, 64); the last row is the bias, and columns past the layer's width are zero.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dropstudy_trainer.kernels.cpu.compiling import inlined, kernel, part, sweep
from dropstudy_trainer.kernels.cpu.memory import item, load, put, store
from dropstudy_trainer.kernels.cpu.vector import zeros

Floats = NDArray[np.float32]

TILE = 64
LINE = 16
"""Floats in a cache line."""


@part
def scratch(size: int) -> Floats:
    """Uninitialised floats that start on a cache line."""
    memory = np.empty(size + LINE, np.float32)
    start = -(memory.ctypes.data // 4) % LINE
    return memory[start : start + size]


@inlined
def share(count: int, thread: int, threads: int) -> tuple[int, int]:
    """The bounds of one thread's part of `count` items."""
    return count * thread // threads, count * (thread + 1) // threads


@sweep
def clear(tiles: Floats, rows: int) -> None:
    for row in range(rows):
        store(tiles, row * TILE, zeros(TILE))


@sweep
def read_columns(matrix: Floats, first: int, tiles: Floats) -> None:
    """Copy 64 columns of a matrix into a panel, with zeros past its edge."""
    rows, width = matrix.shape
    for row in range(rows):
        if first + TILE <= width:
            store(tiles, row * TILE, load(matrix, row * width + first, TILE))
        else:
            store(tiles, row * TILE, zeros(TILE))
            for lane in range(width - first):
                put(tiles, row * TILE + lane, item(matrix, row * width + first + lane))


@sweep
def write_columns(tiles: Floats, matrix: Floats, first: int) -> None:
    """The reverse of `read_columns`."""
    rows, width = matrix.shape
    for row in range(rows):
        if first + TILE <= width:
            store(matrix, row * width + first, load(tiles, row * TILE, TILE))
        else:
            for lane in range(width - first):
                put(matrix, row * width + first + lane, item(tiles, row * TILE + lane))


@kernel
def limit_norms(weights: Floats, max_norm: Any, thread: int, threads: int) -> None:
    trials, panels, rows, _ = weights.shape
    factors = scratch(TILE)
    for trial in range(trials):
        for panel in range(*share(panels, thread, threads)):
            tiles, squares = weights[trial, panel], zeros(TILE)
            for row in range(rows - 1):
                tile = load(tiles, row * TILE, TILE)
                squares = squares + tile * tile
            store(factors, 0, max_norm[trial] / squares.sqrt())
            too_long = False
            for lane in range(TILE):
                too_long |= factors[lane] < 1
                factors[lane] = min(factors[lane], 1)
            for row in range(rows - 1 if too_long else 0):
                store(tiles, row * TILE, load(tiles, row * TILE, TILE) * load(factors, 0, TILE))
