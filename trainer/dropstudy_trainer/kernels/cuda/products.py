"""Products with the weights, forward and back, where there is no mask."""

import triton.language as tl
from torch import Tensor

from dropstudy_trainer.kernels.cuda import cublas
from dropstudy_trainer.kernels.cuda.compiling import Tiling, kernel, launch, tile
from dropstudy_trainer.spec import Precision

TILING = Tiling(128, 128, warps=8)
_DEPTH = tl.constexpr(32)


@kernel("rows")
def _multiply_bfloat16(
    values: tl.tensor,
    weights: tl.tensor,
    result: tl.tensor,
    rows: tl.tensor,
    depth: tl.tensor,
    columns: tl.tensor,
    TRANSPOSED: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """Rounds the weights in registers. cuBLAS would need a rounded copy, which doubles the traffic."""
    trial, row, column = tile(columns, ROWS, COLUMNS)
    inner = tl.arange(0, _DEPTH)
    left = values + (trial * rows + row) * depth + inner[None, :]
    right = weights + trial * depth * columns
    if TRANSPOSED:
        right, step = right + column.to(tl.int64) * depth + inner[:, None], _DEPTH
    else:
        right, step = right + inner[:, None].to(tl.int64) * columns + column, _DEPTH * columns
    sums = tl.full((ROWS, COLUMNS), 0.0, tl.float32)
    for start in range(0, depth, _DEPTH):
        some_values = tl.load(left, (row < rows) & (start + inner[None, :] < depth), other=0.0)
        some_weights = tl.load(right, (start + inner[:, None] < depth) & (column < columns), other=0.0)
        sums = tl.dot(some_values, some_weights.to(tl.bfloat16), sums)
        left += _DEPTH
        right += step
    tl.store(result + (trial * rows + row) * columns + column, sums, (row < rows) & (column < columns))


def multiply(values: Tensor, weights: Tensor, precision: Precision, *, transposed: bool = False) -> Tensor:
    """A narrow `factor` times the weights or their transpose."""
    right = weights.mT if transposed else weights
    if precision != "bfloat16":
        return cublas.multiply(values, right, tf32=precision == "tf32")
    result = weights.new_empty((*values.shape[:2], right.shape[2]))
    sizes = values.shape[1], *right.shape[1:]
    launch(_multiply_bfloat16, TILING, result, values, weights, result, *sizes, TRANSPOSED=transposed)
    return result
