"""Random draws, hashed from their counters. The hash keeps only 32 bits, so here it runs on unsigned 32-bit words."""

import torch
import triton.language as tl
from torch import Tensor

from dropstudy_trainer import streams
from dropstudy_trainer.kernels.cuda.compiling import Tiling, borrowed, kernel, launch, part, tile
from dropstudy_trainer.kernels.interface import Stream

mix = borrowed(streams.mix)
_derive = borrowed(streams.derive, mix=mix)
_to_uniform = borrowed(streams.to_uniform)
_STEP = tl.constexpr(streams.UNIFORM_STEP)

TILING = Tiling(8, 128, warps=4)


@part
def words(keys: tl.tensor, number: tl.tensor, trial: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    """The key of a trial's stream."""
    low, high = tl.load(keys + 2 * trial).to(tl.uint32), tl.load(keys + 2 * trial + 1).to(tl.uint32)
    low, high = _derive(number.to(tl.uint32), low, high)
    return low, high


@part
def kept_gain(rate: tl.tensor) -> tl.tensor:
    """Rounded as IEEE 754 asks, which Triton's `/` is not."""
    return tl.div_rn(1.0, 1.0 - rate)


@part
def _draws(keys: tl.tensor, number: tl.tensor, trial: tl.tensor, counter: tl.tensor) -> tl.tensor:
    low, high = words(keys, number, trial)
    return _to_uniform(mix(counter.to(tl.uint32), low, high)).to(tl.float32) * _STEP


@kernel("keys", "number", "rows", "columns")
def _fill_uniform(
    keys: tl.tensor,
    number: tl.tensor,
    result: tl.tensor,
    rows: tl.tensor,
    columns: tl.tensor,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    trial, row, column = tile(columns, ROWS, COLUMNS)
    counter = row * columns + column
    draws = _draws(keys, number, trial, counter)
    tl.store(result + trial * rows * columns + counter, draws, (row < rows) & (column < columns))


@kernel("values", "values_stride", "rates", "rates_stride", "rates_step", "keys", "number", "rows", "columns")
def _fill_dropped(
    values: tl.tensor,
    values_stride: tl.tensor,
    rates: tl.tensor,
    rates_stride: tl.tensor,
    rates_step: tl.tensor,
    keys: tl.tensor,
    number: tl.tensor,
    result: tl.tensor,
    rows: tl.tensor,
    columns: tl.tensor,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    trial, row, column = tile(columns, ROWS, COLUMNS)
    counter, inside = row * columns + column, (row < rows) & (column < columns)
    rate = tl.load(rates + trial * rates_stride + row * rates_step, row < rows, other=0.0)
    gain = tl.where(_draws(keys, number, trial, counter) >= rate, kept_gain(rate), 0.0)
    value = tl.load(values + trial * values_stride + counter, inside, other=0.0)
    tl.store(result + trial * rows * columns + counter, value * gain, inside)


def uniform(stream: Stream, rows: int, columns: int) -> Tensor:
    result = stream.keys.new_empty((len(stream.keys), rows, columns), dtype=torch.float32)
    launch(_fill_uniform, TILING, result, stream.keys.contiguous(), stream.number, result, rows, columns)
    return result


def drop(values: Tensor, rate: Tensor, stream: Stream) -> Tensor:
    trials, rows, columns = len(stream.keys), *values.shape[1:]
    values, rate = values.float().contiguous().expand(trials, -1, -1), rate.float().expand(trials, rows, 1)
    result = values.new_empty(values.shape)
    sources = values, values.stride(0), rate, *rate.stride()[:2], stream.keys.contiguous(), stream.number
    launch(_fill_dropped, TILING, result, *sources, result, rows, columns)
    return result
