"""Vector types for Numba, so that a kernel's running sums stay in registers.

LLVM splits a vector into whatever registers the processor has.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, models, overload_method, register_model, type_callable

from dropstudy_trainer.kernels.cpu.compiling import instruction

FLOAT, INT32, INT64 = ir.FloatType(), ir.IntType(32), ir.IntType(64)


class Vector(types.Type):
    """Lanes of float32, or of int32 that wrap around and shift as unsigned."""

    def __init__(self, width: int, lane: Any = types.float32) -> None:
        self.width, self.lane = width, lane
        super().__init__(f"{lane}x{width}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lanes = ir.VectorType(FLOAT if vector.lane == types.float32 else INT32, vector.width)
        super().__init__(manager, vector, lanes)  # type: ignore[no-untyped-call]


def _lanes(builder: Any, vector: Any, lanes: Any) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(INT32, len(lanes)), list(lanes)))


def _splat(builder: Any, scalar: Any, width: int) -> Any:
    first = builder.insert_element(ir.Constant(ir.VectorType(scalar.type, width), None), scalar, INT32(0))
    return _lanes(builder, first, [0] * width)


def call_llvm(builder: Any, name: str, returns: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(returns, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


@instruction
def zeros(_: Any, width: Any) -> Any:
    vector = Vector(width.literal_value)
    return vector(width), lambda context, *_: ir.Constant(context.get_value_type(vector), None)


@instruction
def line_of(_: Any, vector: Any, number: Any) -> Any:
    """The n-th 16 lanes."""
    lanes = range(16 * number.literal_value, 16 * number.literal_value + 16)
    return Vector(16)(vector, number), lambda _c, builder, _s, arguments: _lanes(builder, arguments[0], lanes)


@instruction
def dot(_: Any, left: Any, right: Any) -> Any:
    def emit(_context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        products = [
            builder.fmul(*(_lanes(builder, each, range(low, low + 16)) for each in arguments), flags=("contract",))
            for low in range(0, left.width, 16)
        ]
        total = products[0]
        for product in products[1:]:
            total = builder.fadd(total, product, flags=("contract",))
        for half in (8, 4, 2, 1):
            total = builder.fadd(_lanes(builder, total, range(half)), _lanes(builder, total, range(half, 2 * half)))
        return builder.extract_element(total, INT32(0))

    return types.float32(left, right), emit


@instruction
def lane_numbers(_: Any, width: Any) -> Any:
    vector = Vector(width.literal_value, types.int32)
    return vector(width), lambda context, *_: ir.Constant(context.get_value_type(vector), list(range(vector.width)))


@instruction
def to_floats(_: Any, vector: Any) -> Any:
    floats = Vector(vector.width)
    return floats(vector), lambda context, builder, _, given: builder.sitofp(given[0], context.get_value_type(floats))


@instruction
def keep(_: Any, vector: Any, draws: Any, threshold: Any) -> Any:
    """Zero each lane whose draw, an int32, is below `threshold`."""

    def emit(_context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        dropped = builder.icmp_signed("<", arguments[1], _splat(builder, arguments[2], vector.width))
        return builder.select(dropped, ir.Constant(arguments[0].type, None), arguments[0])

    return vector(vector, draws, types.int32), emit


@instruction
def non_zero_bits(_: Any, vector: Any) -> Any:
    """Bit n is set if lane n, of 64, is not zero."""

    def emit(_context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.bitcast(builder.fcmp_unordered("!=", arguments[0], ir.Constant(arguments[0].type, None)), INT64)

    return types.int64(vector), emit


@instruction
def lowest_bit(_: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda _c, builder, _s, arguments: builder.cttz(arguments[0], cgutils.true_bit)


@instruction
def count_bits(_: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda _c, builder, _s, arguments: builder.ctpop(arguments[0])


@instruction
def _square_root(_: Any, vector: Any) -> Any:
    name = f"llvm.sqrt.v{vector.width}f32"
    return vector(vector), lambda _c, builder, _s, arguments: call_llvm(builder, name, arguments[0].type, *arguments)


overload_method(Vector, "sqrt")(lambda vector: lambda vector: _square_root(vector))


def _define(symbol: Callable[[Any, Any], Any], on_floats: str | None, on_integers: str | None) -> None:
    """Give vectors an operator, under which a number stands for a vector of it."""

    def infer(left: Any, right: Any) -> Any:
        return next((each for each in (left, right) if isinstance(each, Vector)), None)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = signature.return_type
        operands = [
            each if kind == vector else _splat(builder, context.cast(builder, each, kind, vector.lane), vector.width)
            for kind, each in zip(signature.args, arguments, strict=True)
        ]
        if vector.lane == types.float32:
            return getattr(builder, str(on_floats))(*operands, flags=("contract",))
        return getattr(builder, str(on_integers))(*operands)

    type_callable(symbol)(lambda _: infer)
    for kinds in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
        lower_builtin(symbol, *kinds)(emit)


_define(operator.add, "fadd", "add")
_define(operator.sub, "fsub", "sub")
_define(operator.mul, "fmul", "mul")
_define(operator.truediv, "fdiv", None)
_define(operator.xor, None, "xor")
_define(operator.and_, None, "and_")
_define(operator.or_, None, "or_")
_define(operator.rshift, None, "lshr")
