"""Products under DropConnect's mask.

A mask that differs for each example rules out the matrix units. Each program keeps a tile of sums in registers and adds
one outer product at a time, at three instructions a term. A weight's draw is the product of two hashes (see
`WeightMask`): one for each example and input, and one for each unit. Only those two are stored.
"""

import torch
import triton.language as tl
from torch import Tensor

from dropstudy_trainer.kernels.cuda.compiling import Tiling, aligned, kernel, launch, part, tile
from dropstudy_trainer.kernels.cuda.draws import kept_gain, mix, words
from dropstudy_trainer.kernels.cuda.factors import factor, rounded
from dropstudy_trainer.kernels.interface import WeightMask
from dropstudy_trainer.spec import Precision

TILING = Tiling(32, 64, warps=4)
UNROLL = tl.constexpr(4)


@kernel("keys", "number", "row_step", "column_step", "rows")
def _fill_hashes(
    keys: tl.tensor,
    number: tl.tensor,
    row_step: tl.tensor,
    column_step: tl.tensor,
    result: tl.tensor,
    rows: tl.tensor,
    columns: tl.tensor,
    OF_UNITS: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    trial, row, column = tile(columns, ROWS, COLUMNS)
    low, high = words(keys, number, trial)
    counter = (row * row_step + column.to(tl.int64) * column_step).to(tl.uint32)
    bits = mix(counter, high, low) if OF_UNITS else mix(counter, low, high) | 1
    target = result + (trial * rows + row) * columns + column
    tl.store(target, bits.to(tl.int32, bitcast=True), (row < rows) & (column < columns))


def tabulate(
    mask: WeightMask, like: Tensor, inputs: int, width: int, *, transposed: bool = False
) -> tuple[Tensor, ...]:
    """The hashes of examples and inputs, laid out `like` the inputs or their transpose; those of units; the rates."""
    stream, steps = (mask.stream.keys.contiguous(), mask.stream.number), ((inputs + 1) * int(mask.per_example), 1)
    of_inputs = like.new_empty(like.shape, dtype=torch.int32)
    of_units = like.new_empty((len(like), 1, width), dtype=torch.int32)
    for table, its_steps in ((of_inputs, steps[::-1] if transposed else steps), (of_units, (0, 1))):
        launch(_fill_hashes, TILING, table, *stream, *its_steps, table, *table.shape[1:], OF_UNITS=table is of_units)
    return of_inputs, of_units, mask.rate.float().flatten().contiguous()


@part
def threshold(rate: tl.tensor) -> tl.tensor:
    """The least draw that is kept."""
    return ((rate * 4294967296.0).to(tl.int64) - 2147483648).to(tl.int32)


@part
def zeros_like(pointers: tl.tensor, nowhere: tl.tensor) -> tl.tensor:
    """Zeros, from a load that reads nothing but makes Triton give each thread four columns of a few rows.

    Otherwise a thread gets one column of many rows, loads two values for every term, and runs out of registers.
    """
    return tl.load(pointers, nowhere, other=0.0)


@part
def add_kept(sums: tl.tensor, left: tl.tensor, right: tl.tensor, draws: tl.tensor, least: tl.tensor) -> tl.tensor:
    return tl.where(draws >= least, sums + left * right, sums)


@kernel("rates", "mask_bias", "examples", "inputs")
def _forward(
    values: tl.tensor,
    weights: tl.tensor,
    of_inputs: tl.tensor,
    of_units: tl.tensor,
    rates: tl.tensor,
    mask_bias: tl.tensor,
    result: tl.tensor,
    examples: tl.tensor,
    inputs: tl.tensor,
    height: tl.tensor,
    width: tl.tensor,
    bias: tl.tensor,
    PRECISION: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    trial, example, unit = tile(width, ROWS, COLUMNS)
    rate, is_unit = tl.load(rates + trial), unit < width
    least, unit_hash = threshold(rate), tl.load(of_units + trial * width + unit, is_unit, other=0)
    start = (trial * examples + tl.minimum(example, examples - 1)) * height
    row, target = weights + trial * height * width, result + (trial * examples + example) * width + unit
    sums = zeros_like(target, unit < -width)
    for index in tl.range(inputs, loop_unroll_factor=UNROLL):
        weight = rounded(tl.load(row + unit, is_unit, other=0.0), PRECISION)
        draws = tl.load(of_inputs + start + index) * unit_hash
        sums = add_kept(sums, tl.load(values + start + index), weight, draws, least)
        row += width
    gain = kept_gain(rate)
    bias_gain = tl.where(tl.load(of_inputs + start + inputs) * unit_hash >= least, gain, 0.0)
    sums = sums * gain + tl.load(row + unit, is_unit, other=0.0) * bias * tl.where(mask_bias != 0, bias_gain, 1.0)
    tl.store(target, sums, (example < examples) & is_unit)


def forward(values: Tensor, weights: Tensor, mask: WeightMask, precision: Precision, *, bias: bool) -> Tensor:
    """The outputs, with rows as wide as those of the weights."""
    (trials, examples, inputs), (height, width) = values.shape, weights.shape[1:]
    result = weights.new_empty((trials, examples, width))
    values = factor(values, height, precision)
    sources = values, weights, *tabulate(mask, values, inputs, width), int(mask.bias)
    sizes = examples, inputs, height, width
    launch(_forward, TILING, result, *sources, result, *sizes, float(bias), PRECISION=precision)
    return result


@kernel("rates", "outputs")
def _backward(
    gradient: tl.tensor,
    weights: tl.tensor,
    of_inputs: tl.tensor,
    of_units: tl.tensor,
    rates: tl.tensor,
    result: tl.tensor,
    outputs: tl.tensor,
    height: tl.tensor,
    width: tl.tensor,
    length: tl.tensor,
    PRECISION: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """Examples run along rows of `length` here, so that neighbouring threads read neighbouring words."""
    trial, index, example = tile(length, ROWS, COLUMNS)
    place, inside = (trial * height + index) * length + example, (index < height) & (example < length)
    rate, input_hash = tl.load(rates + trial), tl.load(of_inputs + place, inside, other=0)
    start = weights + (trial * height + tl.minimum(index, height - 1)) * width
    least, row = threshold(rate), gradient + trial * outputs * length
    sums = zeros_like(result + place, example < -length)
    for unit in tl.range(outputs, loop_unroll_factor=UNROLL):
        weight, draws = rounded(tl.load(start + unit), PRECISION), input_hash * tl.load(of_units + trial * width + unit)
        sums = add_kept(sums, weight, tl.load(row + example, example < length, other=0.0), draws, least)
        row += length
    tl.store(result + place, sums * kept_gain(rate), inside)


def backward(gradient: Tensor, weights: Tensor, mask: WeightMask, precision: Precision, inputs: int) -> Tensor:
    """The inputs' gradient, with rows as long as the weights are high."""
    (trials, examples, outputs), (height, width) = gradient.shape, weights.shape[1:]
    length = aligned(examples)
    result = weights.new_empty((trials, height, length))
    sources = factor(gradient.mT, length, precision), weights, *tabulate(mask, result, inputs, width, transposed=True)
    launch(_backward, TILING, result, *sources, result, outputs, height, width, length, PRECISION=precision)
    return result.mT[:, :examples]
