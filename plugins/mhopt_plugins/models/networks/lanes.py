"""A Numba type for several floats that are computed on at once.

Numba vectorizes neither `exp` nor a sum that is kept in registers across an inner loop. With
explicit vectors it does both, on any processor, and adds in an order that never varies.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

STRIP = 32  # Four 512-bit registers: enough independent work to hide each operation's latency.
NARROW = 8  # One register, for loops that keep many sums.

_DOUBLE = ir.DoubleType()


class _Lanes(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Lanes({width})")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(_DOUBLE, lanes.width))


def _compiled(typer: Callable[..., Any]) -> Any:
    return intrinsic(prefer_literal=True)(typer)


def _address(context: Any, builder: Any, signature: Any, args: Any, width: int) -> Any:
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, args[0])
    index = cgutils.unpack_tuple(builder, args[1], len(index_type))
    first = cgutils.get_item_pointer(context, builder, array_type, array, index)
    return builder.bitcast(first, ir.VectorType(_DOUBLE, width).as_pointer())


def _is_plain(array: Any) -> bool:
    return bool(array.dtype == types.float64 and array.layout == "C")


@_compiled
def load(_: Any, array: Any, index: Any, width: Any) -> Any:
    """`width` values along the last axis, from a tuple `index`. Nothing checks the bounds."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args, width.literal_value)
        return builder.load(address, typ=ir.VectorType(_DOUBLE, width.literal_value), align=8)

    if _is_plain(array):
        return _Lanes(width.literal_value)(array, index, width), generate
    return None


@_compiled
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, signature, args, lanes.width), align=8)

    return (types.void(array, index, lanes), generate) if _is_plain(array) else None


def _repeat(builder: Any, number: Any, width: int) -> Any:
    vector = ir.Constant(ir.VectorType(number.type, width), None)
    first = builder.insert_element(vector, number, ir.IntType(32)(0))
    everywhere = ir.Constant(ir.VectorType(ir.IntType(32), width), None)
    return builder.shuffle_vector(first, vector, everywhere)


@_compiled
def repeat(_: Any, number: Any, width: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _repeat(builder, args[0], width.literal_value)

    return _Lanes(width.literal_value)(types.float64, width), generate


@_compiled
def total(_: Any, lanes: Any) -> Any:
    """The sum over the lanes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        [vector], width = args, lanes.width
        while (width := width // 2) >= 1:
            mask = ir.VectorType(ir.IntType(32), width)
            low, high = (mask(list(range(start, start + width))) for start in (0, width))
            halves = (builder.shuffle_vector(vector, vector, half) for half in (low, high))
            vector = builder.fadd(*halves)
        return builder.extract_element(vector, ir.IntType(32)(0))

    return types.float64(lanes), generate


@_compiled
def clip(_: Any, lanes: Any, low: Any, high: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = args[0]
        for inside, bound in zip("><", args[1:], strict=True):
            bounds = _repeat(builder, bound, lanes.width)
            vector = builder.select(builder.fcmp_ordered(inside, vector, bounds), vector, bounds)
        return vector

    return lanes(lanes, types.float64, types.float64), generate


@_compiled
def low_bits_as_exponent(_: Any, lanes: Any) -> Any:
    """The floats whose exponent fields are the lowest bits of these."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(args[0], ir.VectorType(ir.IntType(64), lanes.width))
        shifted = builder.shl(bits, _repeat(builder, ir.IntType(64)(52), lanes.width))
        return builder.bitcast(shifted, args[0].type)

    return lanes(lanes), generate


def _define(symbol: Any, instruction: str) -> None:
    """An arithmetic operator between lanes, or between lanes and a float."""

    def result_type(left: Any, right: Any) -> Any:
        operands = {left, right} - {types.float64}
        return operands.pop() if [type(operand) for operand in operands] == [_Lanes] else None

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        width = signature.return_type.width
        vectors = [_repeat(builder, a, width) if a.type == _DOUBLE else a for a in args]
        return getattr(builder, instruction)(*vectors, flags=["contract"])

    type_callable(symbol)(lambda context: result_type)
    for operands in [(_Lanes, _Lanes), (_Lanes, types.float64), (types.float64, _Lanes)]:
        lower_builtin(symbol, *operands)(generate)


_define(operator.add, "fadd")
_define(operator.iadd, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
