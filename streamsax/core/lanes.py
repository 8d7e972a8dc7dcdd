"""Eight float64 values that kernels treat as one: SIMD, spelled out.

Loops across 14 channels are too short for the compiler to vectorise by itself. LLVM maps these vectors
onto whatever the processor has, and each lane gives exactly what scalar IEEE arithmetic would.

Lanes take ``+ - * /``, ``abs`` and comparisons, with each other or with a number. Positions are flat
indices into contiguous float64 arrays, and are not checked.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from streamsax.core.jit import inline

WIDTH = 8

Lanes = Any
Mask = Any

_I32, _I64 = ir.IntType(32), ir.IntType(64)
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_BITS = ir.VectorType(ir.IntType(1), WIDTH)
_ALIGNMENT = 8


class _VectorType(types.Type):  # type: ignore[misc]
    pass


_LANES, _MASK = _VectorType("lanes"), _VectorType("mask")
register_model(_VectorType)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR if kind is _LANES else _BITS)
)


def _primitive(result: Any, emit: Callable[..., Any], arity: int) -> Any:
    """A function for kernels, from one that emits its LLVM code. Arrays reach that as pointers."""

    def typed(*kinds: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            def lower(kind: Any, value: Any) -> Any:
                if isinstance(kind, types.Array):
                    return context.make_array(kind)(context, builder, value).data
                if isinstance(kind, types.Integer):
                    return context.cast(builder, value, kind, types.int64)
                return value

            emitted = emit(builder, *map(lower, signature.args, values))
            return context.get_dummy_value() if result is types.none else emitted

        return result(*kinds), generate

    # numba reads the number of arguments from the Python signature.
    by_arity = {
        1: lambda _, a: typed(a),
        2: lambda _, a, b: typed(a, b),
        3: lambda _, a, b, c: typed(a, b, c),
        4: lambda _, a, b, c, d: typed(a, b, c, d),
    }
    return intrinsic(by_arity[arity])


def _broadcast(builder: Any, value: Any) -> Any:
    empty = ir.VectorType(value.type, WIDTH)(ir.Undefined)
    return builder.shuffle_vector(
        builder.insert_element(empty, value, _I32(0)), empty, ir.VectorType(_I32, WIDTH)([0] * WIDTH)
    )


def _vector(builder: Any, value: Any) -> Any:
    if isinstance(value.type, ir.IntType):
        value = builder.sitofp(value, ir.DoubleType())
    return value if value.type == _VECTOR else _broadcast(builder, value)


def _address(builder: Any, data: Any, position: Any) -> Any:
    return builder.bitcast(builder.gep(data, [position]), _VECTOR.as_pointer())


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def _first(builder: Any, count: Any) -> Any:
    return builder.icmp_signed(
        "<", ir.VectorType(_I64, WIDTH)(list(range(WIDTH))), _broadcast(builder, count)
    )


def _load_first(builder: Any, data: Any, position: Any, count: Any) -> Any:
    address, rest = _address(builder, data, position), _VECTOR([0.0] * WIDTH)
    return _call(
        builder, "llvm.masked.load.v8f64.p0", _VECTOR, address, _I32(_ALIGNMENT), _first(builder, count), rest
    )


def _load_spaced(builder: Any, data: Any, position: Any, step: Any) -> Any:
    lanes = _VECTOR(ir.Undefined)
    for lane in range(WIDTH):
        address = builder.gep(data, [builder.add(position, builder.mul(step, _I64(lane)))])
        lanes = builder.insert_element(lanes, builder.load(address), _I32(lane))
    return lanes


def _prefetch(builder: Any, data: Any, position: Any) -> None:
    for_reading, into_second_level, as_data = _I32(0), _I32(2), _I32(1)
    address = _address(builder, data, position)
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, for_reading, into_second_level, as_data)


def _store_first(builder: Any, data: Any, position: Any, count: Any, lanes: Any) -> None:
    address, mask = _address(builder, data, position), _first(builder, count)
    _call(builder, "llvm.masked.store.v8f64.p0", ir.VoidType(), lanes, address, _I32(_ALIGNMENT), mask)


def _count(builder: Any, mask: Any) -> Any:
    bits = builder.zext(builder.bitcast(mask, ir.IntType(WIDTH)), _I64)
    return builder.ctpop(bits)


def _swapper(distance: int) -> Any:
    order = ir.VectorType(_I32, WIDTH)([lane ^ distance for lane in range(WIDTH)])
    return _primitive(_LANES, lambda builder, lanes: builder.shuffle_vector(lanes, lanes, order), 1)


splat = _primitive(_LANES, _vector, 1)
"""``splat(number)``: the number in every lane."""
load = _primitive(_LANES, lambda b, data, at: b.load(_address(b, data, at), align=_ALIGNMENT), 2)
"""``load(array, position)``"""
store = _primitive(types.none, lambda b, data, at, v: b.store(v, _address(b, data, at), align=_ALIGNMENT), 3)
"""``store(array, position, lanes)``"""
load_first = _primitive(_LANES, _load_first, 3)
"""``load_first(array, position, count)``: reads at most ``count`` values. Other lanes are 0."""
load_spaced = _primitive(_LANES, _load_spaced, 3)
"""``load_spaced(array, position, step)``: values that lie ``step`` apart."""
prefetch = _primitive(types.none, _prefetch, 2)
"""``prefetch(array, position)``: a hint, which is harmless past the array's end."""
store_first = _primitive(types.none, _store_first, 4)
"""``store_first(array, position, count, lanes)``: writes at most ``count`` values."""
where = _primitive(_LANES, lambda b, mask, yes, no: b.select(mask, _vector(b, yes), _vector(b, no)), 3)
"""``where(mask, yes, no)``"""
count = _primitive(types.int64, _count, 1)
"""``count(mask)``: how many lanes are true."""
mask_of = _primitive(_MASK, lambda b, bits: b.bitcast(b.trunc(bits, ir.IntType(WIDTH)), _BITS), 1)
"""``mask_of(0b11110000)``: lane ``i`` is true where bit ``i`` is set."""

_swap1, _swap2, _swap4 = _swapper(1), _swapper(2), _swapper(4)


def _define(symbol: Any, result: Any, emit: Callable[..., Any]) -> None:
    apply = _primitive(result, lambda b, x, y: emit(b, _vector(b, x), _vector(b, y)), 2)
    overload(symbol, inline="always")(lambda x, y: (lambda x, y: apply(x, y)) if _LANES in (x, y) else None)


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, x, y: builder.fcmp_ordered(sign, x, y)


_define(operator.add, _LANES, ir.IRBuilder.fadd)
_define(operator.sub, _LANES, ir.IRBuilder.fsub)
_define(operator.mul, _LANES, ir.IRBuilder.fmul)
_define(operator.truediv, _LANES, ir.IRBuilder.fdiv)
_define(operator.lt, _MASK, _comparison("<"))
_define(operator.le, _MASK, _comparison("<="))
_define(operator.gt, _MASK, _comparison(">"))
_define(operator.eq, _MASK, _comparison("=="))

_absolute = _primitive(_LANES, lambda b, lanes: _call(b, "llvm.fabs.v8f64", _VECTOR, lanes), 1)
overload(abs, inline="always")(lambda x: (lambda x: _absolute(x)) if x is _LANES else None)


@inline
def finite(lanes: Lanes) -> Mask:
    return abs(lanes) < float("inf")


@inline
def lesser(one: Lanes, other: Lanes) -> Lanes:
    """Lane by lane; ``other`` where either is NaN."""
    return where(one < other, one, other)


@inline
def greater(one: Lanes, other: Lanes) -> Lanes:
    """Lane by lane; ``other`` where either is NaN."""
    return where(one > other, one, other)


@inline
def swapped(lanes: Lanes, pattern: int) -> Lanes:
    """Lane ``i`` takes the value of lane ``i ^ pattern``: one instruction, for a constant pattern."""
    lanes = _swap1(lanes) if pattern & 1 else lanes
    lanes = _swap2(lanes) if pattern & 2 else lanes
    return _swap4(lanes) if pattern & 4 else lanes


@inline
def groups_of(channels: int) -> int:
    """How many vectors hold one value of each channel."""
    return (channels + WIDTH - 1) // WIDTH
