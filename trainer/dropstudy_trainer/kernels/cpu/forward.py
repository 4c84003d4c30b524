"""A layer's outputs: for each example, add up the weight rows of its non-zero inputs."""

from typing import Any

import numpy as np

from dropstudy_trainer.kernels.cpu.compiling import kernel, part, sweep
from dropstudy_trainer.kernels.cpu.dense import accumulate
from dropstudy_trainer.kernels.cpu.memory import item, load, prefetch, store
from dropstudy_trainer.kernels.cpu.panels import LINE, TILE, Floats, scratch, share, write_columns
from dropstudy_trainer.kernels.cpu.pattern import (
    BLOCK_WORDS,
    WORD,
    Bits,
    Entries,
    by_block,
    find_non_zeros,
    masked,
    row_draw,
    sparse_pays,
    trial_mask,
)
from dropstudy_trainer.kernels.cpu.vector import zeros


@kernel
def product(
    inputs: Floats, weights: Floats, masks: Any, bias: bool, outputs: Floats, thread: int, threads: int
) -> None:
    """Threads share out the panels. Each trial takes the sparse or the dense path by its own inputs."""
    trials, examples, width = outputs.shape
    start, stop = share(weights.shape[1], thread, threads)
    sums, zeros_too = scratch(examples * TILE), np.bool_(False)  # A literal would compile another copy.
    for trial in range(trials):
        batch, layer = inputs[trial % len(inputs)], weights[trial]
        if masks is not None and masks[2][trial] > 0:
            bits, count = find_non_zeros(batch, zeros_too)
            mask = trial_mask(masks, trial, batch.shape[1], len(layer))
            _sparse(batch, bits, count, layer, mask, bias, outputs[trial], sums, start, stop)
            continue
        if width > LINE:
            bits, count = find_non_zeros(batch, zeros_too)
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
    entries = by_block(inputs, bits, count, mask)
    for panel in range(start, stop):
        _sparse_panel(weights[panel], panel, entries, mask, bias, len(inputs), sums)
        write_columns(sums, outputs, panel * TILE)


@sweep
def _sparse_panel(
    tiles: Floats, panel: int, entries: Entries, mask: Any, bias: bool, examples: int, sums: Floats
) -> None:
    """A block of the panel stays in the first cache level while every example uses it, and the next is fetched."""
    (bounds, offsets, values, draws), rows, block_rows, group = entries, len(tiles) - 1, BLOCK_WORDS * WORD, 0
    for example in range(examples):
        tile = load(tiles, rows * TILE, TILE) if bias else zeros(TILE)
        if mask is not None:
            draw = row_draw(mask, example, rows)
            tile = masked(tile, mask, panel, draw, mask.bias_threshold) * mask.bias_scale
        store(sums, example * TILE, tile)
    rounds = -(-block_rows // examples)
    for first in range(0, rows, block_rows):
        ahead = min(first + block_rows, rows) * TILE
        last = ahead + block_rows * TILE
        for example in range(examples):
            for _ in range(rounds if ahead < last else 0):
                for line in range(0, TILE, LINE):
                    prefetch(tiles, ahead + line)
                ahead += TILE
            total = load(sums, example * TILE, TILE)
            for entry in range(np.int64(item(bounds, group)), np.int64(item(bounds, group + 1))):
                tile = load(tiles, item(offsets, entry), TILE)
                if mask is not None:
                    tile = masked(tile, mask, panel, item(draws, entry), mask.threshold)
                total = total + item(values, entry) * tile
            store(sums, example * TILE, total)
            group += 1
