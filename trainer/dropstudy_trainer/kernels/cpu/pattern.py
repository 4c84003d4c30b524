"""Where a batch's non-zeros are, and lists of them in the orders that the kernels walk."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dropstudy_trainer.kernels.cpu.compiling import AVX512, inlined, part
from dropstudy_trainer.kernels.cpu.memory import item, load, put
from dropstudy_trainer.kernels.cpu.panels import LINE, TILE, Floats
from dropstudy_trainer.kernels.cpu.vector import count_bits, keep, lowest_bit, non_zero_bits
from dropstudy_trainer.streams import derive, mix

Bits = NDArray[np.int64]
"""Shaped (words, examples): a bit for each of `WORD` neighbouring inputs."""
WORD = 48
BLOCK_WORDS = 2
"""96 rows of a panel take 24 kB, which leaves room for the sums in a first cache level of 32 kB."""

# Processor cycles, measured: a non-zero in one panel, listing a non-zero, and a dense entry in 16 columns.
SPARSE_CYCLES, LISTING_CYCLES, DENSE_CYCLES = (3.8, 8.0, 0.55) if AVX512 else (6.2, 8.0, 1.1)


class Entries(NamedTuple):
    """Group g is entries `bounds[g]` up to `bounds[g + 1]`."""

    bounds: NDArray[np.int32]
    offsets: NDArray[np.int32]
    """Of the tile that each entry multiplies."""
    values: Floats
    draws: NDArray[np.int32]
    """Each entry's factor in the weight mask, if there is one."""


class Mask(NamedTuple):
    """One trial's `WeightMask`."""

    low: int
    high: int
    stride: int
    """Between the counters of neighbouring examples."""
    columns: NDArray[np.int32]
    threshold: int
    scale: float
    bias_threshold: int
    bias_scale: float


@part
def trial_mask(masks: Any, trial: int, inputs: int, panels: int) -> Mask:
    keys, number, rates, per_example, bias = masks
    low, high = derive(number, keys[trial, 0], keys[trial, 1])
    columns = np.empty(panels * TILE, np.int32)
    for column in range(len(columns)):
        put(columns, column, mix(column, high, low))
    threshold, scale = int(rates[trial] * 2.0**32) - 2**31, 1 / (1 - rates[trial])
    stride = inputs + 1 if per_example else 0
    return Mask(low, high, stride, columns, threshold, scale, threshold if bias else -(2**31), scale if bias else 1.0)


@inlined
def row_draw(mask: Mask, example: int, row: int) -> Any:
    return mix(example * mask.stride + row, mask.low, mask.high) | 1


@inlined
def masked(tile: Any, mask: Mask, panel: int, draw: int, threshold: int) -> Any:
    return keep(tile, load(mask.columns, panel * TILE, TILE) * draw, threshold)


@part
def find_non_zeros(inputs: Floats, zeros_too: bool | np.bool_) -> tuple[Bits, int]:
    examples, width = inputs.shape
    bits, count = np.empty((-(-width // WORD), examples), np.int64), 0
    for example in range(examples):
        for word in range(len(bits)):
            start, lanes = example * width + word * WORD, min(WORD, width - word * WORD)
            if zeros_too or start + TILE <= inputs.size:
                found = -1 if zeros_too else non_zero_bits(load(inputs, start, TILE))
                found &= (1 << lanes) - 1
            else:
                found = 0
                for lane in range(lanes):
                    found |= (item(inputs, start + lane) != 0) << lane
            put(bits, word * examples + example, found)
            count += count_bits(found)
    return bits, count


@inlined
def sparse_pays(count: float, size: int, outputs: int) -> bool:
    """Chosen from the counts alone, never from a clock, so that runs repeat."""
    return count * (SPARSE_CYCLES * -(-outputs // TILE) + LISTING_CYCLES) < size * DENSE_CYCLES * -(-outputs // LINE)


@part
def _empty(groups: int, count: int) -> Entries:
    return Entries(
        np.zeros(groups + 2, np.int32),
        np.empty(count, np.int32),
        np.empty(count, np.float32),
        np.empty(count, np.int32),
    )


@part
def by_block(inputs: Floats, bits: Bits, count: int, mask: Any) -> Entries:
    """A group for each block of inputs and each example. Offsets point to rows of a weight panel."""
    (words, examples), width = bits.shape, inputs.shape[1]
    entries = _empty(-(-words // BLOCK_WORDS) * examples, count)
    bounds, offsets, values, draws = entries
    group = entry = 0
    for first in range(0, words, BLOCK_WORDS):
        for example in range(examples):
            for word in range(first, min(first + BLOCK_WORDS, words)):
                left = item(bits, word * examples + example)
                while left:
                    row = word * WORD + lowest_bit(left)
                    left &= left - 1
                    value = item(inputs, example * width + row)
                    if mask is not None:
                        value *= np.float32(mask.scale)
                        put(draws, entry, row_draw(mask, example, row))
                    put(offsets, entry, row * TILE)
                    put(values, entry, value)
                    entry += 1
            group += 1
            put(bounds, group, entry)
    return entries


@part
def by_row(inputs: Floats, bits: Bits, count: int, mask: Any) -> Entries:
    """A group for each input, and one for the bias. Offsets point to examples in a panel of output gradients."""
    (words, examples), width = bits.shape, inputs.shape[1]
    entries = _empty(width + 1, count + examples)
    bounds, offsets, values, draws = entries
    for word in range(words):
        for example in range(examples):
            left = item(bits, word * examples + example)
            while left:
                slot = word * WORD + lowest_bit(left) + 2
                left &= left - 1
                put(bounds, slot, item(bounds, slot) + 1)
    # Each group's start sits one place late, and is moved to its end as the group fills.
    for slot in range(2, width + 2):
        put(bounds, slot, item(bounds, slot) + item(bounds, slot - 1))
    for word in range(words):
        for example in range(examples):
            left = item(bits, word * examples + example)
            while left:
                row = word * WORD + lowest_bit(left)
                left &= left - 1
                entry, value = item(bounds, row + 1), item(inputs, example * width + row)
                put(bounds, row + 1, entry + 1)
                if mask is not None:
                    value *= np.float32(mask.scale)
                    put(draws, entry, row_draw(mask, example, row))
                put(offsets, entry, example * TILE)
                put(values, entry, value)
    for example in range(examples):
        put(offsets, count + example, example * TILE)
        put(values, count + example, 1.0)
        if mask is not None:
            put(values, count + example, mask.bias_scale)
            put(draws, count + example, row_draw(mask, example, width))
    put(bounds, width + 1, count + examples)
    return entries
