"""A layer's outputs: for each example, add up the weight rows of its non-zero inputs."""

from typing import Any

import numpy as np

from dropstudy_trainer.kernels.cpu.compiling import kernel, part
from dropstudy_trainer.kernels.cpu.dense import accumulate
from dropstudy_trainer.kernels.cpu.panels import LINE, TILE, Floats, scratch, share, write_columns
from dropstudy_trainer.kernels.cpu.pattern import Bits, by_block, find_non_zeros, row_draw, sparse_pays, trial_mask
from dropstudy_trainer.kernels.cpu.vector import item, keep, load, prefetch, store, zeros


@kernel
def product(
    inputs: Floats, weights: Floats, masks: Any, bias: bool, outputs: Floats, thread: int, threads: int
) -> None:
    """Threads share out the panels. Each trial takes the sparse or the dense path by its own inputs."""
    trials, examples, width = outputs.shape
    start, stop = share(weights.shape[1], thread, threads)
    sums = scratch(examples * TILE)
    for trial in range(trials):
        batch, layer = inputs[trial % len(inputs)], weights[trial]
        if masks is not None and masks[2][trial] > 0:
            bits, count = find_non_zeros(batch, np.bool_(False))
            mask = trial_mask(masks, trial, batch.shape[1], len(layer))
            _sparse(batch, bits, count, layer, mask, bias, outputs[trial], sums, start, stop)
            continue
        if width > LINE:
            bits, count = find_non_zeros(batch, np.bool_(False))
            if sparse_pays(count, batch.size, width):
                _sparse(batch, bits, count, layer, None, bias, outputs[trial], sums, start, stop)
                continue
        _dense(batch, layer, bias, outputs[trial], sums, start, stop)


@part
def _dense(inputs: Floats, weights: Floats, bias: bool, outputs: Floats, sums: Floats, start: int, stop: int) -> None:
    examples, rows = inputs.shape
    for panel in range(start, stop):
        tiles = weights[panel].reshape(-1)
        for example in range(examples):
            store(sums, example * TILE, load(tiles, rows * TILE, TILE) if bias else zeros(TILE))
        lanes = min(TILE, outputs.shape[1] - panel * TILE)
        accumulate(inputs.reshape(-1), 0, rows, 1, examples, tiles, rows, lanes, sums)
        write_columns(sums, outputs, panel * TILE)


BLOCK = int(__import__("os").environ.get("BLOCK", 2))


@part
def _sparse(
    inputs: Floats,
    bits: Bits,
    count: int,
    weights: Floats,
    mask: Any,
    bias: bool,
    outputs: Floats,
    sums: Floats,
    start: int,
    stop: int,
) -> None:
    """A block of a panel stays in the first cache level while every example uses it, and the next is fetched."""
    examples, rows = inputs.shape
    words = BLOCK
    block_rows = words * TILE
    bounds, offsets, values, draws = by_block(inputs, bits, count, words, mask)
    lines = -(-block_rows * (TILE // LINE) // examples)
    for panel in range(start, stop):
        tiles, group = weights[panel], 0
        for example in range(examples):
            tile = load(tiles, rows * TILE, TILE) if bias else zeros(TILE)
            if mask is not None:
                draw = row_draw(mask, example, rows)
                tile = keep(tile, mask.columns, panel * TILE, draw, mask.bias_threshold) * mask.bias_scale
            store(sums, example * TILE, tile)
        for first in range(0, rows, block_rows):
            ahead = min(first + block_rows, rows) * TILE
            last = ahead + block_rows * TILE
            for example in range(examples):
                for _ in range(lines if ahead < last else 0):
                    prefetch(tiles, ahead)
                    ahead += LINE
                total = load(sums, example * TILE, TILE)
                for entry in range(item(bounds, group), item(bounds, group + 1)):
                    tile = load(tiles, item(offsets, entry), TILE)
                    if mask is not None:
                        tile = keep(tile, mask.columns, panel * TILE, item(draws, entry), mask.threshold)
                    total = total + item(values, entry) * tile
                store(sums, example * TILE, total)
                group += 1
        write_columns(sums, outputs, panel * TILE)
