"""Makes activations and gradients ready to be multiplied: rounded, and padded with zeros to aligned rows.

They are small beside the weights, so the copy costs little. In return cuBLAS and Triton read whole vectors, which they
could not in rows of 1,250 or 10.
"""

import torch
import triton.language as tl
from torch import Tensor

from dropstudy_trainer.kernels.cuda.compiling import Tiling, kernel, launch, part, tile
from dropstudy_trainer.spec import Precision

TILING = Tiling(8, 128, warps=4)


@part
def rounded(values: tl.tensor, PRECISION: tl.constexpr) -> tl.tensor:
    """As `interface.rounded`. Left to themselves, the matrix units would cut TF32's spare bits off."""
    if PRECISION == "bfloat16":
        values = values.to(tl.bfloat16).to(tl.float32)
    if PRECISION == "tf32":
        bits = (values.to(tl.int32, bitcast=True) + 0x1000) & -0x2000
        # A GPU's NaN has every bit set, and the carry would turn it into zero.
        values = tl.where(values == values, bits.to(tl.float32, bitcast=True), values)
    return values


@kernel("values", "trial_stride", "row_stride", "column_stride", "constant", "rows", "columns")
def _fill_factor(
    values: tl.tensor,
    trial_stride: tl.tensor,
    row_stride: tl.tensor,
    column_stride: tl.tensor,
    constant: tl.tensor,
    result: tl.tensor,
    rows: tl.tensor,
    columns: tl.tensor,
    width: tl.tensor,
    PRECISION: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    trial, row, column = tile(width, ROWS, COLUMNS)
    source = values + trial * trial_stride + row * row_stride + column.to(tl.int64) * column_stride
    value = rounded(tl.load(source, (row < rows) & (column < columns), other=0.0), PRECISION)
    value = tl.where(column == columns, constant, value).to(result.dtype.element_ty)
    tl.store(result + (trial * rows + row) * width + column, value, (row < rows) & (column < width))


def factor(values: Tensor, width: int, precision: Precision, *, constant: float = 0.0, narrow: bool = False) -> Tensor:
    """A copy with rows of `width`, in which `constant` follows the values. If `narrow`, bfloat16 is stored as such."""
    trials, rows, columns = values.shape
    dtype = torch.bfloat16 if narrow and precision == "bfloat16" else torch.float32
    values, result = values.float(), values.new_empty((trials, rows, width), dtype=dtype)
    arguments = values, *values.stride(), constant, result, rows, columns, width
    launch(_fill_factor, TILING, result, *arguments, PRECISION=precision)
    return result
