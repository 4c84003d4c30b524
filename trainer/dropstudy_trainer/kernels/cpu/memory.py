"""Moves vectors and numbers between arrays and registers.

Offsets count elements from the start of a C-contiguous array, whatever its shape, and are not checked. Where an
optimiser's moments are concerned, a tuple of arrays stands for an array, and a tuple of vectors for a vector.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from dropstudy_trainer.kernels.cpu.compiling import instruction
from dropstudy_trainer.kernels.cpu.vector import FLOAT, INT32, INT64, Vector, call_llvm


def _pointer(context: Any, builder: Any, array_type: Any, array: Any, offset: Any, to: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), to.as_pointer())


def _members(builder: Any, kind: Any, value: Any) -> list[tuple[Any, Any]]:
    """The type and value of each member of a tuple, or of the one thing that is not a tuple."""
    if not hasattr(kind, "types"):
        return [(kind, value)]
    return list(zip(kind.types, cgutils.unpack_tuple(builder, value), strict=True))


@instruction
def load(_: Any, array: Any, offset: Any, width: Any) -> Any:
    several = hasattr(array, "types")
    vector = Vector(width.literal_value, types.float32 if several else array.dtype)
    result = types.Tuple([vector] * len(array)) if several else vector

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        vectors = [
            builder.load(
                _pointer(context, builder, kind, source, arguments[1], context.get_value_type(vector)), align=4
            )
            for kind, source in _members(builder, array, arguments[0])
        ]
        return context.make_tuple(builder, result, vectors) if several else vectors[0]

    return result(array, types.intp, width), emit


@instruction
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        targets, values = _members(builder, array, arguments[0]), _members(builder, vector, arguments[2])
        for (kind, target), (_, value) in zip(targets, values, strict=True):
            builder.store(value, _pointer(context, builder, kind, target, arguments[1], value.type), align=4)

    return types.void(array, types.intp, vector), emit


@instruction
def item(_: Any, array: Any, offset: Any) -> Any:
    """One element, without the test for a negative index."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        element = context.get_value_type(array.dtype)
        return builder.load(_pointer(context, builder, array, arguments[0], arguments[1], element))

    return array.dtype(array, types.intp), emit


@instruction
def put(_: Any, array: Any, offset: Any, value: Any) -> Any:
    """The reverse of `item`."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        builder.store(arguments[2], _pointer(context, builder, array, arguments[0], arguments[1], arguments[2].type))

    return types.void(array, types.intp, array.dtype), emit


@instruction
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Ask for the cache line at an offset, which may lie past the end."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        for kind, source in _members(builder, array, arguments[0]):
            pointer = _pointer(context, builder, kind, source, arguments[1], ir.IntType(8))
            call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, INT32(0), INT32(2), INT32(1))

    return types.void(array, types.intp), emit


@instruction
def transpose(_: Any, source: Any, source_offset: Any, target: Any, target_offset: Any) -> Any:
    """Copy an 8 × 8 block, transposed, between arrays whose rows are 64 apart."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        def row(kind: Any, array: Any, offset: Any, n: int) -> Any:
            return _pointer(context, builder, kind, array, builder.add(offset, INT64(64 * n)), ir.VectorType(FLOAT, 8))

        rows = [builder.load(row(source, arguments[0], arguments[1], n), align=4) for n in range(8)]
        for span in (1, 2, 4):  # Swap the off-diagonal quarters of ever larger squares.
            for top in (n for n in range(8) if not n & span):
                upper = [8 + lane - span if lane & span else lane for lane in range(8)]
                rows[top], rows[top + span] = (
                    builder.shuffle_vector(rows[top], rows[top + span], ir.Constant(ir.VectorType(INT32, 8), lanes))
                    for lanes in (upper, [lane + span for lane in upper])
                )
        for n, values in enumerate(rows):
            builder.store(values, row(target, arguments[2], arguments[3], n), align=4)

    return types.void(source, types.intp, target, types.intp), emit
