"""Sixteen float32 values that kernels compute with at once.

numba vectorises a loop only when it can prove that safe, and gives up silently. These are LLVM's
own vectors, which become AVX-512, AVX2 or NEON instructions, whichever the processor has.

Inside a kernel, lanes take `+ - * /` and `< <= > >=` with each other and with numbers. Comparing
gives a mask, which takes `&` and `|`.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

intrinsic: Any = extending.intrinsic  # its declared type does not describe calls from kernels

WIDTH = 16
Lanes: TypeAlias = Any  # for annotations

_I32, _I64 = ir.IntType(32), ir.IntType(64)
_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTS = ir.VectorType(_I32, WIDTH)
# 2^x on 0..1, lowest power first: a minimax fit through (0, 1), within 3e-6.
_EXP2 = (1.0, 0.69304484, 0.24128021, 0.05224247, 0.01342668)


class _Vector(types.Type):
    def __init__(self, name: str, element: ir.Type) -> None:
        self.element = element
        # Other copies of this module may be loaded, and numba tells types apart by name.
        super().__init__(f"{__name__}.{name}")


@register_model(_Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(vector.element, WIDTH))


_lanes = _Vector("lanes", ir.FloatType())
_mask = _Vector("mask", ir.IntType(1))


def _widened(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """The arguments, with each number repeated across the lanes."""
    values = []
    for kind, value in zip(signature.args, arguments, strict=True):
        if isinstance(kind, types.Number):
            number = context.cast(builder, value, kind, types.float32)
            first = builder.insert_element(_FLOATS(None), number, _I32(0))
            value = builder.shuffle_vector(first, first, _INTS(None))
        values.append(value)
    return values


def _call(builder: Any, name: str, result: ir.Type, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def _operator(function: Any, operand: _Vector, result: _Vector, emit: Callable[..., Any]) -> None:
    pairs = [(_Vector, _Vector), (_Vector, types.Number), (types.Number, _Vector)]

    @type_callable(function)
    def _type(_context: Any) -> Any:
        return lambda a, b: result if operand in (a, b) else None

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit(builder, *_widened(context, builder, signature, arguments))

    for pair in pairs:
        lower_builtin(function, *pair)(lower)


for _name, _emit in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _prefix in ("", "i"):
        _operator(getattr(operator, _prefix + _name), _lanes, _lanes, getattr(ir.IRBuilder, _emit))
for _name, _sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items():
    _operator(
        getattr(operator, _name), _lanes, _mask, lambda b, x, y, s=_sign: b.fcmp_ordered(s, x, y)
    )
_operator(operator.and_, _mask, _mask, ir.IRBuilder.and_)
_operator(operator.or_, _mask, _mask, ir.IRBuilder.or_)


def _function(result: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make a function for kernels from one that writes its instructions with an IR builder."""

    def define(emit: Callable[..., Any]) -> Any:
        def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return emit(builder, *_widened(context, builder, signature, arguments))

        typers: list[Any] = [
            lambda a: result,
            lambda a, b: result,
            lambda a, b, c: result,
        ]
        type_callable(emit)(lambda _context: typers[emit.__code__.co_argcount - 2])
        lower_builtin(emit, types.VarArg(types.Any))(lower)
        return emit

    return define


@_function(_lanes)
def full(builder: Any, number: Any) -> Any:
    return number


@_function(_lanes)
def where(builder: Any, mask: Any, a: Any, b: Any) -> Any:
    return builder.select(mask, a, b)


@_function(_lanes)
def minimum(builder: Any, a: Any, b: Any) -> Any:
    """`b` where either is NaN."""
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


@_function(_lanes)
def maximum(builder: Any, a: Any, b: Any) -> Any:
    """`b` where either is NaN."""
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@_function(_lanes)
def sqrt(builder: Any, x: Any) -> Any:
    return _call(builder, "llvm.sqrt.v16f32", _FLOATS, x)


@_function(_lanes)
def exp2(builder: Any, x: Any) -> Any:
    """2^x for x within ±126."""
    whole = _call(builder, "llvm.floor.v16f32", _FLOATS, x)
    fraction = builder.fsub(x, whole)
    power = _FLOATS([_EXP2[-1]] * WIDTH)
    for coefficient in reversed(_EXP2[:-1]):
        power = _call(
            builder, "llvm.fmuladd.v16f32", _FLOATS, power, fraction, _FLOATS([coefficient] * WIDTH)
        )
    exponent = builder.shl(builder.fptosi(whole, _INTS), _INTS([23] * WIDTH))
    return builder.bitcast(builder.add(builder.bitcast(power, _INTS), exponent), _FLOATS)


@_function(types.float32)
def total(builder: Any, x: Any) -> Any:
    return _call(builder, "llvm.vector.reduce.fadd.v16f32", ir.FloatType(), ir.FloatType()(0), x)


@_function(types.int64)
def bits(builder: Any, mask: Any) -> Any:
    """Bit i is set where lane i is true."""
    return builder.zext(builder.bitcast(mask, ir.IntType(WIDTH)), _I64)


@_function(types.int64)
def spans(builder: Any, ends: Any) -> Any:
    """An 8×8 grid of bits. Row j is set from column `ends[j]` to below `ends[8 + j]`, both 0..8."""
    columns = builder.fptosi(_call(builder, "llvm.ceil.v16f32", _FLOATS, ends), _INTS)
    onwards = builder.shl(_INTS([255] * WIDTH), columns)
    rows = builder.trunc(onwards, ir.VectorType(ir.IntType(8), WIDTH))
    grids = builder.bitcast(rows, ir.VectorType(_I64, 2))
    from_start, from_end = (builder.extract_element(grids, _I32(half)) for half in (0, 1))
    return builder.and_(from_start, builder.not_(from_end))


def constant(values: Sequence[float]) -> Any:
    """A function for kernels that gives these sixteen values."""

    @intrinsic
    def give(_typing: Any) -> Any:
        return _lanes(), lambda *_: _FLOATS([float(value) for value in values])

    return give


@intrinsic(prefer_literal=True)
def stack(_typing: Any, count: Any) -> Any:
    """Room for a constant number of lanes, indexed like an array, until the kernel returns."""

    def lower(_context: Any, builder: Any, _signature: Any, _arguments: Any) -> Any:
        return cgutils.alloca_once(builder, _FLOATS, size=count.literal_value)

    return types.CPointer(_lanes)(count), lower


@intrinsic
def on(_typing: Any, array: Any) -> Any:
    """Like `stack`, inside a float32 array that has 16 values to spare and is still used later."""

    def lower(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        address = builder.ptrtoint(
            context.make_array(array)(context, builder, arguments[0]).data, _I64
        )
        aligned = builder.and_(builder.add(address, _I64(63)), _I64(-64))
        return builder.inttoptr(aligned, _FLOATS.as_pointer())

    return types.CPointer(_lanes)(array), lower


@intrinsic
def floats(_typing: Any, room: Any) -> Any:
    """What `stack` gave, indexed by single values: lane i of item j is at `j * WIDTH + i`."""

    def lower(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], ir.FloatType().as_pointer())

    return types.CPointer(types.float32)(room), lower


@intrinsic
def lowest_bit(_typing: Any, number: Any) -> Any:
    """The position of the lowest set bit of a non-zero int64."""
    return types.int64(types.int64), lambda _c, builder, _s, x: builder.cttz(x[0], cgutils.true_bit)


@intrinsic
def take_next(_typing: Any, counter: Any) -> Any:
    """Add one to an int64 array's first item and give what it was, safely among threads."""

    def lower(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        data = context.make_array(counter)(context, builder, arguments[0]).data
        return builder.atomic_rmw("add", data, _I64(1), "monotonic")

    return types.int64(counter), lower


@intrinsic
def prefetch(_typing: Any, array: Any, item: Any) -> Any:
    """Start loading an item of a contiguous array, counted as if it were flat, into the cache."""

    def lower(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _I32(0), _I32(3), _I32(1))

    return types.none(array, types.int64), lower
