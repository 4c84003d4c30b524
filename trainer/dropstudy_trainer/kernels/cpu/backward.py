"""One pass over a layer's weights gives the inputs' gradient, the weights' gradient and the update."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from dropstudy_trainer.kernels.cpu.compiling import inlined, kernel, part
from dropstudy_trainer.kernels.cpu.dense import ROWS, accumulate, input_gradient
from dropstudy_trainer.kernels.cpu.panels import LINE, TILE, Floats, clear, read_columns, scratch, share
from dropstudy_trainer.kernels.cpu.pattern import Bits, by_row, find_non_zeros, sparse_pays, trial_mask
from dropstudy_trainer.kernels.cpu.vector import dot, item, keep, load, prefetch, put, store, zeros
from dropstudy_trainer.optimizers import Rule

AT_NON_ZEROS, EVERYWHERE = 1, 2  # As in `Need`.
AHEAD = int(__import__("os").environ.get("AHEAD", 8)) * TILE
BLOCK_ROWS = 2 * ROWS


class Job(NamedTuple):
    """One thread's part of one trial's update."""

    weights: Floats
    moments: tuple[Floats, ...]
    squares: Floats
    """Empty if the loss does not depend on the squared weights."""
    origin: int
    """Where the trial starts in each of the above."""
    numbers: tuple[Any, ...]
    start: int
    stop: int


@cache
def backward_kernel(rule: Rule) -> Callable[..., None]:
    """The kernel that applies this update rule. Threads share out the rows, so no sum is split between them."""

    def backward(
        inputs: Floats,
        gradient: Floats,
        weights: Floats,
        moments: tuple[Floats, ...],
        squares: Floats,
        numbers: Floats,
        masks: Any,
        need: int,
        result: Floats,
        thread: int,
        threads: int,
    ) -> None:
        trials, examples, outputs = gradient.shape
        width, tiles, block = inputs.shape[2], scratch(examples * TILE), scratch(BLOCK_ROWS * TILE)
        first, last = share(width // TILE + 1, thread, threads)
        start, stop = first * TILE, min(last * TILE, width + 1)
        for trial in range(trials):
            batch, passed, of_inputs = inputs[trial % len(inputs)], gradient[trial], result[trial]
            step = (numbers[trial, 0], numbers[trial, 1], numbers[trial, 2], numbers[trial, 3])
            job = Job(weights, moments, squares, trial * weights[0].size, step, start, stop)
            if masks is not None and masks[2][trial] > 0:
                bits, count = find_non_zeros(batch, need == EVERYWHERE)
                mask = trial_mask(masks, trial, width, weights.shape[1])
                _sparse(rule, job, batch, bits, count, passed, mask, need != 0, of_inputs, tiles)
                continue
            bits, count = find_non_zeros(batch, outputs <= LINE)
            sparse = sparse_pays(count, batch.size, outputs)
            fused = sparse and need == AT_NON_ZEROS
            if need and not fused:
                input_gradient(passed, weights[trial], of_inputs, start, min(stop, width))
            if sparse:
                _sparse(rule, job, batch, bits, count, passed, None, fused, of_inputs, tiles)
            else:
                _dense(rule, job, batch, passed, tiles, block)

    return kernel(backward)


@part
def _sparse(
    rule: Rule,
    job: Job,
    inputs: Floats,
    bits: Bits,
    count: int,
    gradient: Floats,
    mask: Any,
    need: bool,
    result: Floats,
    tiles: Floats,
) -> None:
    """A panel of the outputs' gradient stays in the first cache level while the weights stream past it."""
    examples, width = inputs.shape
    weights, moments, squares, origin, numbers, start, stop = job
    bounds, offsets, values, draws = by_row(inputs, bits, count, mask)
    sums, threshold = np.zeros(len(values) if need else 0, np.float32), 0
    for panel in range(weights.shape[1]):
        read_columns(gradient, panel * TILE, tiles)
        for row in range(start, stop):
            at = origin + (panel * (width + 1) + row) * TILE
            for line in range(AHEAD, AHEAD + TILE, LINE):
                prefetch(weights, at + line)
                prefetch(moments, at + line)
            entries = range(item(bounds, row), item(bounds, row + 1))
            if mask is not None:
                threshold = mask.threshold if row < width else mask.bias_threshold
            if need:
                tile = load(weights, at, TILE)
                for entry in entries:
                    passed = load(tiles, item(offsets, entry), TILE)
                    if mask is not None:
                        passed = keep(passed, mask.columns, panel * TILE, item(draws, entry), threshold)
                    put(sums, entry, item(sums, entry) + dot(tile, passed))
            total = zeros(TILE)
            for entry in entries:
                passed = load(tiles, item(offsets, entry), TILE)
                if mask is not None:
                    passed = keep(passed, mask.columns, panel * TILE, item(draws, entry), threshold)
                total = total + item(values, entry) * passed
            _update(rule, weights, moments, squares, numbers, at, total)
    if need:
        scale = np.float32(1 if mask is None else mask.scale)
        for example in range(examples):
            result[example, start:stop] = 0
        for row in range(start, min(stop, width)):
            for entry in range(item(bounds, row), item(bounds, row + 1)):
                put(result, item(offsets, entry) // TILE * width + row, item(sums, entry) * scale)


@part
def _dense(rule: Rule, job: Job, inputs: Floats, gradient: Floats, tiles: Floats, block: Floats) -> None:
    examples, width = inputs.shape
    weights, moments, squares, origin, numbers, start, stop = job
    for panel in range(weights.shape[1]):
        read_columns(gradient, panel * TILE, tiles)
        lanes = min(TILE, gradient.shape[1] - panel * TILE)
        for first in range(start, stop, BLOCK_ROWS):
            rows = min(BLOCK_ROWS, stop - first)
            clear(block, rows)
            accumulate(inputs.reshape(-1), first, 1, width, min(rows, width - first), tiles, examples, lanes, block)
            if first + rows > width:
                total = zeros(TILE)
                for example in range(examples):
                    total = total + load(tiles, example * TILE, TILE)
                store(block, (rows - 1) * TILE, total)
            at = origin + (panel * (width + 1) + first) * TILE
            for row in range(rows):
                for lane in range(row * TILE, row * TILE + lanes, LINE):
                    prefetch(weights, at + lane + BLOCK_ROWS * TILE)
                    prefetch(moments, at + lane + BLOCK_ROWS * TILE)
                    _update(rule, weights, moments, squares, numbers, at + lane, load(block, lane, LINE))


@inlined
def _update(
    rule: Rule, weights: Floats, moments: tuple[Floats, ...], squares: Floats, numbers: Any, at: int, gradient: Any
) -> None:
    old = load(weights, at, gradient)
    if len(squares):
        gradient = gradient + 2 * old * load(squares, at, gradient)
    new, new_moments = rule(old, gradient, load(moments, at, gradient), numbers)
    store(weights, at, new)
    store(moments, at, new_moments)
