"""One pass over a layer's weights gives the inputs' gradient, the weights' gradient and the update."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from dropstudy_trainer.kernels.cpu.compiling import inlined, kernel, part, sweep
from dropstudy_trainer.kernels.cpu.dense import ROWS, accumulate, input_gradient
from dropstudy_trainer.kernels.cpu.memory import item, load, prefetch, put, store
from dropstudy_trainer.kernels.cpu.panels import LINE, TILE, Floats, clear, read_columns, scratch, share
from dropstudy_trainer.kernels.cpu.pattern import Bits, Entries, by_row, find_non_zeros, masked, sparse_pays, trial_mask
from dropstudy_trainer.kernels.cpu.vector import dot, line_of, zeros
from dropstudy_trainer.optimizers import Rule

AT_NON_ZEROS, EVERYWHERE = 1, 2  # As in `Need`.
AHEAD = 5 * TILE
"""How far ahead of the update its operands are fetched."""
BLOCK_ROWS = 2 * ROWS
CACHED_EXAMPLES = 128
"""With more, a panel of gradients leaves the first cache level, which slows the sparse path but not the dense one."""


class Job(NamedTuple):
    """One thread's part of one trial's update."""

    weights: Floats
    moments: tuple[Floats, ...]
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
        squares: Floats | None,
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
            job = Job(weights, moments, trial * weights[0].size, step, start, stop)
            if masks is not None and masks[2][trial] > 0:
                bits, count = find_non_zeros(batch, need == EVERYWHERE)
                mask = trial_mask(masks, trial, width, weights.shape[1])
                _sparse(rule, job, squares, batch, bits, count, passed, mask, need != 0, of_inputs, tiles)
                continue
            bits, count = find_non_zeros(batch, outputs <= LINE)
            sparse = sparse_pays(count * (1 if examples <= CACHED_EXAMPLES else 1.6), batch.size, outputs)
            fused = sparse and need == AT_NON_ZEROS
            if need and not fused:
                input_gradient(passed, weights[trial], of_inputs, start, min(stop, width))
            if sparse:
                _sparse(rule, job, squares, batch, bits, count, passed, None, fused, of_inputs, tiles)
            else:
                _dense(rule, job, squares, _strips(batch, start, stop), passed, tiles, block)

    return kernel(backward)


@part
def _sparse(
    rule: Rule,
    job: Job,
    squares: Any,
    inputs: Floats,
    bits: Bits,
    count: int,
    gradient: Floats,
    mask: Any,
    need: bool,
    result: Floats,
    tiles: Floats,
) -> None:
    examples, width = inputs.shape
    entries = by_row(inputs, bits, count, mask)
    sums = np.zeros(len(entries.values) if need else 0, np.float32)
    for panel in range(job.weights.shape[1]):
        read_columns(gradient, panel * TILE, tiles)
        _sparse_panel(rule, job, squares, panel, entries, tiles, mask, sums)
    if need:
        scale = np.float32(1 if mask is None else mask.scale)
        for example in range(examples):
            for row in range(job.start, min(job.stop, width)):
                put(result, example * width + row, 0)
        for row in range(job.start, min(job.stop, width)):
            for entry in range(item(entries.bounds, row), item(entries.bounds, row + 1)):
                put(result, (item(entries.offsets, entry) >> 6) * width + row, item(sums, entry) * scale)


@sweep
def _sparse_panel(
    rule: Rule, job: Job, squares: Any, panel: int, entries: Entries, tiles: Floats, mask: Any, sums: Floats
) -> None:
    """A panel of the outputs' gradient stays in the first cache level while the weights stream past it."""
    weights, moments, origin, numbers, start, stop = job
    (bounds, offsets, values, draws), height, threshold = entries, weights.shape[2], 0
    for row in range(start, stop):
        at = origin + (panel * height + row) * TILE
        for line in range(AHEAD, AHEAD + TILE, LINE):
            prefetch(weights, at + line)
            prefetch(moments, at + line)
        first, last = np.int64(item(bounds, row)), np.int64(item(bounds, row + 1))
        if mask is not None:
            threshold = mask.threshold if row < height - 1 else mask.bias_threshold
        if len(sums):
            tile = load(weights, at, TILE)
            for entry in range(first, last):
                passed = load(tiles, item(offsets, entry), TILE)
                if mask is not None:
                    passed = masked(passed, mask, panel, item(draws, entry), threshold)
                put(sums, entry, item(sums, entry) + dot(tile, passed))
        total = zeros(TILE)
        for entry in range(first, last):
            passed = load(tiles, item(offsets, entry), TILE)
            if mask is not None:
                passed = masked(passed, mask, panel, item(draws, entry), threshold)
            total = total + item(values, entry) * passed
        # A line at a time, since a whole tile of each operand would not fit in the registers.
        _update(rule, weights, moments, squares, numbers, at, line_of(total, 0))
        _update(rule, weights, moments, squares, numbers, at + LINE, line_of(total, 1))
        _update(rule, weights, moments, squares, numbers, at + 2 * LINE, line_of(total, 2))
        _update(rule, weights, moments, squares, numbers, at + 3 * LINE, line_of(total, 3))


@part
def _strips(inputs: Floats, start: int, stop: int) -> Floats:
    """Each block of columns made contiguous. In place, its lines would lie a row apart and evict each other."""
    examples, width = inputs.shape
    strips = scratch((stop - start + BLOCK_ROWS) * examples + LINE)
    for first in range(start, min(stop, width), BLOCK_ROWS):
        for example in range(examples):
            source, target = example * width + first, (first - start) * examples + example * BLOCK_ROWS
            if source + LINE <= inputs.size:
                store(strips, target, load(inputs, source, LINE))
            else:
                for column in range(min(BLOCK_ROWS, width - first)):
                    put(strips, target + column, item(inputs, source + column))
    return strips


@sweep
def _dense(rule: Rule, job: Job, squares: Any, strips: Floats, gradient: Floats, tiles: Floats, block: Floats) -> None:
    (examples, outputs), (weights, moments, origin, numbers, start, stop) = gradient.shape, job
    width = weights.shape[2] - 1
    for panel in range(weights.shape[1]):
        read_columns(gradient, panel * TILE, tiles)
        lanes = min(TILE, outputs - panel * TILE)
        for first in range(start, stop, BLOCK_ROWS):
            rows = min(BLOCK_ROWS, stop - first)
            clear(block, rows)
            accumulate(
                strips,
                (first - start) * examples,
                1,
                BLOCK_ROWS,
                min(rows, width - first),
                tiles,
                examples,
                lanes,
                block,
            )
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
    rule: Rule, weights: Floats, moments: tuple[Floats, ...], squares: Any, numbers: Any, at: int, gradient: Any
) -> None:
    old = load(weights, at, LINE)
    if squares is not None:
        gradient = gradient + 2 * old * load(squares, at, LINE)
    new, new_moments = rule(old, gradient, load(moments, at, LINE), numbers)
    store(weights, at, new)
    store(moments, at, new_moments)
