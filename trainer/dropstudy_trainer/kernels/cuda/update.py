"""The weights' gradient and their update in one pass. The gradient never leaves the registers."""

import triton.language as tl
from torch import Tensor

from dropstudy_trainer.kernels.cuda import masks
from dropstudy_trainer.kernels.cuda.compiling import Tiling, borrowed, kernel, launch, part, tile
from dropstudy_trainer.kernels.cuda.draws import kept_gain
from dropstudy_trainer.kernels.cuda.masks import UNROLL, add_kept, threshold, zeros_like
from dropstudy_trainer.kernels.interface import Update, WeightMask
from dropstudy_trainer.spec import Precision

TILING = Tiling(64, 64, warps=4)
LIMIT_TILING = Tiling(64, 32, warps=4)
_DEPTH = tl.constexpr(16)


@part
def _apply(
    weights: tl.tensor,
    moments: tl.tuple,
    squares: tl.tensor,
    numbers: tl.tensor,
    gradient: tl.tensor,
    place: tl.tensor,
    inside: tl.tensor,
    is_weight: tl.tensor,
    RULE: tl.constexpr,
) -> None:
    """`numbers` points at the trial's own."""
    old = tl.load(weights + place, inside, other=0.0)
    if squares is not None:
        gradient += 2 * old * tl.load(squares + place, inside & is_weight, other=0.0)
    old_moments = [tl.load(moment + place, inside, other=0.0) for moment in moments]
    settings = tl.load(numbers), tl.load(numbers + 1), tl.load(numbers + 2), tl.load(numbers + 3)
    new, new_moments = RULE(old, gradient, old_moments, settings)
    tl.store(weights + place, new, inside)
    for index in tl.static_range(len(moments)):
        tl.store(moments[index] + place, new_moments[index], inside)


@kernel("numbers", "examples", "inputs")
def _update(
    values: tl.tensor,
    gradient: tl.tensor,
    weights: tl.tensor,
    moments: tl.tuple,
    squares: tl.tensor,
    numbers: tl.tensor,
    examples: tl.tensor,
    inputs: tl.tensor,
    height: tl.tensor,
    width: tl.tensor,
    RULE: tl.constexpr,
    DOT: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    trial, index, unit = tile(width, ROWS, COLUMNS)
    example = tl.arange(0, _DEPTH)
    left = values + (trial * examples + example[None, :]) * height + index
    right = gradient + (trial * examples + example[:, None]) * width + unit
    sums = tl.full((ROWS, COLUMNS), 0.0, tl.float32)
    for start in range(0, examples, _DEPTH):
        some_values = tl.load(left, (index < height) & (start + example[None, :] < examples), other=0.0)
        some_gradient = tl.load(right, (start + example[:, None] < examples) & (unit < width), other=0.0)
        sums = tl.dot(some_values, some_gradient, sums, input_precision=DOT)
        left += _DEPTH * height
        right += _DEPTH * width
    place, inside = (trial * height + index) * width + unit, (index < height) & (unit < width)
    _apply(weights, moments, squares, numbers + 4 * trial, sums, place, inside, index < inputs, RULE)


@kernel("numbers", "examples", "inputs", "rates", "mask_bias")
def _update_masked(
    values: tl.tensor,
    gradient: tl.tensor,
    weights: tl.tensor,
    moments: tl.tuple,
    squares: tl.tensor,
    numbers: tl.tensor,
    examples: tl.tensor,
    inputs: tl.tensor,
    height: tl.tensor,
    width: tl.tensor,
    of_inputs: tl.tensor,
    of_units: tl.tensor,
    rates: tl.tensor,
    mask_bias: tl.tensor,
    RULE: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    trial, index, unit = tile(width, ROWS, COLUMNS)
    rate, is_unit = tl.where((index < inputs) | (mask_bias != 0), tl.load(rates + trial), 0.0), unit < width
    least, unit_hash = threshold(rate), tl.load(of_units + trial * width + unit, is_unit, other=0)
    source = trial * examples * height + tl.minimum(index, height - 1)
    value, input_hash = values + source, of_inputs + source
    row, place = gradient + trial * examples * width, (trial * height + index) * width + unit
    sums = zeros_like(weights + place, unit < -width)
    for _ in tl.range(examples, loop_unroll_factor=UNROLL):
        draws = tl.load(input_hash) * unit_hash
        sums = add_kept(sums, tl.load(value), tl.load(row + unit, is_unit, other=0.0), draws, least)
        value += height
        input_hash += height
        row += width
    inside = (index < height) & is_unit
    _apply(weights, moments, squares, numbers + 4 * trial, sums * kept_gain(rate), place, inside, index < inputs, RULE)


def update_weights(
    factors: tuple[Tensor, Tensor],
    state: list[Tensor],
    squares: Tensor | None,
    update: Update,
    inputs: int,
    precision: Precision,
    mask: WeightMask | None,
) -> None:
    """`factors` are the inputs with their constant, and the outputs' gradient; `state` the weights and moments."""
    weights, numbers, rule = state[0], update.numbers.float().contiguous(), borrowed(update.rule)
    arguments = *factors, weights, tuple(state[1:]), squares, numbers, factors[0].shape[1], inputs, *weights.shape[1:]
    if mask is None:
        # Unless told otherwise, Triton multiplies float32 as TF32.
        launch(_update, TILING, weights, *arguments, RULE=rule, DOT="tf32" if precision == "tf32" else "ieee")
    else:
        tables = masks.tabulate(mask, factors[0], inputs, weights.shape[2])
        launch(_update_masked, masks.TILING, weights, *arguments, *tables, int(mask.bias), RULE=rule)


@kernel("max_norm", "inputs")
def _limit(
    weights: tl.tensor,
    max_norm: tl.tensor,
    inputs: tl.tensor,
    height: tl.tensor,
    width: tl.tensor,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """A program takes whole columns, and reads again only those that are too long."""
    trial, index, unit = tile(width, ROWS, COLUMNS)
    columns, is_unit = weights + trial * height * width + unit, unit < width
    energy = tl.full((ROWS, COLUMNS), 0.0, tl.float32)
    for start in range(0, inputs, ROWS):
        weight = tl.load(columns + (start + index) * width, (start + index < inputs) & is_unit, other=0.0)
        energy += weight * weight
    scale = tl.div_rn(tl.load(max_norm + trial), tl.sqrt_rn(tl.sum(energy, 0, keep_dims=True)))
    for start in range(0, inputs, ROWS):
        place, wanted = columns + (start + index) * width, (start + index < inputs) & is_unit & (scale < 1)
        tl.store(place, tl.load(place, wanted, other=0.0) * scale, wanted)


def limit_norms(weights: Tensor, inputs: int, max_norm: Tensor) -> None:
    launch(_limit, LIMIT_TILING, weights[:, :1], weights, max_norm.float().contiguous(), inputs, *weights.shape[1:])
