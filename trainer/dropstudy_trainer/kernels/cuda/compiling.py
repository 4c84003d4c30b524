"""How the Triton kernels are compiled and launched.

Triton compiles a kernel anew for each integer argument that turns out to be 1 or a multiple of 16. Here every size is
either always such a multiple or exempt, so all networks run the very machine code that the first-use check has tried.
"""

from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any, NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

ALIGNMENT = 16


class Tiling(NamedTuple):
    """What one program computes, and with how many warps. A test holds each free of register spills."""

    rows: int
    columns: int
    warps: int


def aligned(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT


def kernel(*exempt: str) -> Callable[[Callable[..., None]], Any]:
    """Compile a function that Python launches. The arguments named may have any value or address."""
    decorator: Callable[[Callable[..., None]], Any] = triton.jit(do_not_specialize=exempt)
    return decorator


def part(function: Callable[..., Any]) -> Any:
    """Let kernels call a function."""
    return triton.jit(function)


@cache
def borrowed(function: Any, **callees: Any) -> Any:
    """Let kernels call a function of a module that knows nothing of Triton, given those that it calls in turn."""
    # Triton evaluates annotations, and its interpreter looks for `tl`.
    return part(
        FunctionType(function.__code__, {"__name__": function.__module__, "tl": tl, "Any": tl.tensor} | callees)
    )


def launch(function: Any, tiling: Tiling, over: Tensor, *arguments: object, **constants: object) -> None:
    """Run a program for each tile of each trial of `over`."""
    trials, rows, columns = over.shape
    grid = -(-rows // tiling.rows) * -(-columns // tiling.columns), trials  # Only the first may exceed 65,535.
    constants |= {"ROWS": tiling.rows, "COLUMNS": tiling.columns}
    with torch.cuda.device(over.get_device()):  # Triton launches on the current device, wherever the tensors are.
        function[grid](*arguments, **constants, num_warps=tiling.warps, enable_fp_fusion=True)


@part
def tile(columns: tl.tensor, ROWS: tl.constexpr, COLUMNS: tl.constexpr) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """This program's trial, its rows as a column, and its columns as a row.

    The first two have 64 bits, and so has any offset made from them: a stack can hold more than 2³¹ weights.
    """
    across = (columns + COLUMNS - 1) // COLUMNS
    row = (tl.program_id(0) // across).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    column = tl.program_id(0) % across * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    return tl.program_id(1).to(tl.int64), row, column
