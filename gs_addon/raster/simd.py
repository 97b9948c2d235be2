"""SIMD vectors of sixteen float32 lanes, for kernels.

numba vectorises a loop only when it can prove that safe, and gives up silently. These are LLVM's
own vectors, which become AVX-512, AVX2 or NEON instructions, whichever the processor has.

Inside a kernel, vectors take `+ - * /` and `< <= > >=` with each other and with numbers. Comparing
gives a mask, which takes `&` and `|`.
"""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from ..core.arrays import Array
from .simd_types import FLOATS, I32, I64, INTS, LANES, WIDTH, call, data_of, instructions, intrinsic

F32x16: TypeAlias = Any  # for annotations

# 2^x on 0..1, lowest power first: a minimax fit through (0, 1), within 3e-6.
_EXP2 = (1.0, 0.69304484, 0.24128021, 0.05224247, 0.01342668)
# log(1 + x) on 0..1, likewise: a least-squares fit through (0, 0), within 3e-7.
_LOG = (0.0, 0.99997851, -0.49942323, 0.32793667, -0.22500527, 0.13334844, -0.05417297, 0.0104852)


@instructions(LANES)
def full(builder: Any, number: Any) -> Any:
    """Broadcast a number to all lanes."""
    return number


@instructions(LANES)
def where(builder: Any, mask: Any, a: Any, b: Any) -> Any:
    """Choose `a` in the lanes where the mask is true, and `b` in the rest."""
    return builder.select(mask, a, b)


@instructions(LANES)
def minimum(builder: Any, a: Any, b: Any) -> Any:
    """The lesser in each lane, or `b` where either is NaN."""
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


@instructions(LANES)
def maximum(builder: Any, a: Any, b: Any) -> Any:
    """The greater in each lane, or `b` where either is NaN."""
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@instructions(LANES)
def absolute(builder: Any, x: Any) -> Any:
    return call(builder, "llvm.fabs.v16f32", FLOATS, x)


@instructions(LANES)
def sqrt(builder: Any, x: Any) -> Any:
    return call(builder, "llvm.sqrt.v16f32", FLOATS, x)


def _polynomial(builder: Any, coefficients: Sequence[float], x: Any) -> Any:
    value = FLOATS([coefficients[-1]] * WIDTH)
    for coefficient in reversed(coefficients[:-1]):
        value = call(
            builder, "llvm.fmuladd.v16f32", FLOATS, value, x, FLOATS([coefficient] * WIDTH)
        )
    return value


@instructions(LANES)
def exp2(builder: Any, x: Any) -> Any:
    """2^x for x within ±126."""
    whole = call(builder, "llvm.floor.v16f32", FLOATS, x)
    power = _polynomial(builder, _EXP2, builder.fsub(x, whole))
    exponent = builder.shl(builder.fptosi(whole, INTS), INTS([23] * WIDTH))
    return builder.bitcast(builder.add(builder.bitcast(power, INTS), exponent), FLOATS)


@instructions(LANES)
def log(builder: Any, x: Any) -> Any:
    """The natural logarithm of normal numbers above zero, within 1e-5."""
    pattern = builder.bitcast(x, INTS)
    exponent = builder.sub(builder.ashr(pattern, INTS([23] * WIDTH)), INTS([127] * WIDTH))
    mantissa = builder.sub(pattern, builder.shl(exponent, INTS([23] * WIDTH)))
    fraction = builder.fsub(builder.bitcast(mantissa, FLOATS), FLOATS([1.0] * WIDTH))
    whole = builder.fmul(builder.sitofp(exponent, FLOATS), FLOATS([math.log(2)] * WIDTH))
    return builder.fadd(whole, _polynomial(builder, _LOG, fraction))


@instructions(types.float32)
def reduce_sum(builder: Any, x: Any) -> Any:
    """Add up the lanes."""
    return call(builder, "llvm.vector.reduce.fadd.v16f32", ir.FloatType(), ir.FloatType()(0), x)


@instructions(types.int64)
def movemask(builder: Any, mask: Any) -> Any:
    """Pack a mask into an integer whose bit i is set where lane i is true."""
    return builder.zext(builder.bitcast(mask, ir.IntType(WIDTH)), I64)


@instructions(types.int64)
def span_mask(builder: Any, ends: Any) -> Any:
    """An 8×8 grid of bits. Row j is set from column `ends[j]` to below `ends[8 + j]`, both 0..8."""
    columns = builder.fptosi(call(builder, "llvm.ceil.v16f32", FLOATS, ends), INTS)
    onwards = builder.shl(INTS([255] * WIDTH), columns)
    rows = builder.trunc(onwards, ir.VectorType(ir.IntType(8), WIDTH))
    grids = builder.bitcast(rows, ir.VectorType(I64, 2))
    from_start, from_end = (builder.extract_element(grids, I32(half)) for half in (0, 1))
    return builder.and_(from_start, builder.not_(from_end))


def constant(values: Sequence[float]) -> Any:
    """A function for kernels that gives these sixteen values."""

    @intrinsic
    def give(_typing: Any) -> Any:
        return LANES(), lambda *_: FLOATS([float(value) for value in values])

    return give


lane_index = constant(range(WIDTH))  # gives each lane its own number


@intrinsic(prefer_literal=True)
def stack(_typing: Any, count: Any) -> Any:
    """Room for a constant number of vectors, indexed like an array, until the kernel returns."""

    def lower(_context: Any, builder: Any, _signature: Any, _arguments: Any) -> Any:
        return cgutils.alloca_once(builder, FLOATS, size=count.literal_value)

    return types.CPointer(LANES)(count), lower


@intrinsic
def stack_in(_typing: Any, array: Any) -> Any:
    """Use a float32 array as `stack` does. It needs 16 spare values, and must be kept alive."""

    def lower(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        address = builder.ptrtoint(data_of(context, builder, array, arguments[0]), I64)
        aligned = builder.and_(builder.add(address, I64(63)), I64(-64))
        return builder.inttoptr(aligned, FLOATS.as_pointer())

    return types.CPointer(LANES)(array), lower


@intrinsic
def scalars(_typing: Any, storage: Any) -> Any:
    """View what `stack` gave as single floats: lane i of item j is at `j * WIDTH + i`."""

    def lower(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], ir.FloatType().as_pointer())

    return types.CPointer(types.float32)(storage), lower


def aligned_rows(count: int) -> Array:
    """An empty (count, 16) float32 array with each row in one cache line."""
    storage = np.empty((count + 1) * WIDTH, np.float32)
    skip = -storage.ctypes.data // 4 % WIDTH
    return storage[skip : skip + count * WIDTH].reshape(count, WIDTH)


def _address(context: Any, builder: Any, array: Any, arguments: Any) -> Any:
    data = data_of(context, builder, array, arguments[0])
    return builder.bitcast(builder.gep(data, [arguments[1]]), FLOATS.as_pointer())


@intrinsic
def load(_typing: Any, array: Any, at: Any) -> Any:
    """Load sixteen items of a contiguous float32 array, indexed as if it were flat."""

    def lower(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, arguments), align=4)

    return LANES(array, types.int64), lower


@intrinsic
def store(_typing: Any, array: Any, at: Any, values: Any) -> Any:
    """Store sixteen items in a contiguous float32 array, indexed as if it were flat."""

    def lower(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, array, arguments), align=4)

    return types.none(array, types.int64, LANES), lower


@intrinsic
def reduce_sums(_typing: Any, items: Any) -> Any:
    """Sum each of a tuple of vectors. Lane i is the sum of `items[i]`, or zero past the end.

    Each round folds two vectors into one, so this takes a third of the work of separate sums.
    """

    def lower(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        vectors = [builder.extract_value(arguments[0], i) for i in range(len(items))]
        vectors += [FLOATS([0.0] * WIDTH)] * (WIDTH - len(vectors))
        evens, odds = (ir.Constant(INTS, list(range(first, 2 * WIDTH, 2))) for first in (0, 1))
        while len(vectors) > 1:
            vectors = [
                builder.fadd(
                    builder.shuffle_vector(a, b, evens), builder.shuffle_vector(a, b, odds)
                )
                for a, b in zip(vectors[::2], vectors[1::2], strict=True)
            ]
        return vectors[0]

    return LANES(items), lower


@instructions(LANES)
def floor(builder: Any, x: Any) -> Any:
    return call(builder, "llvm.floor.v16f32", FLOATS, x)


@intrinsic
def gather(_typing: Any, array: Any, indices: Any) -> Any:
    """Items of a contiguous float32 array, indexed as if it were flat, under 2²⁴."""

    def lower(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        data, values = data_of(context, builder, array, arguments[0]), FLOATS(None)
        places = builder.fptosi(arguments[1], INTS)
        for lane in map(I32, range(WIDTH)):
            item = builder.load(builder.gep(data, [builder.extract_element(places, lane)]))
            values = builder.insert_element(values, item, lane)
        return values

    return LANES(array, LANES), lower


@intrinsic
def load_bytes(_typing: Any, array: Any, at: Any) -> Any:
    """Load sixteen items of a contiguous uint8 array, indexed as if it were flat."""

    def lower(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        first = builder.gep(data_of(context, builder, array, arguments[0]), [arguments[1]])
        address = builder.bitcast(first, ir.VectorType(ir.IntType(8), WIDTH).as_pointer())
        return builder.uitofp(builder.load(address, align=1), FLOATS)

    return LANES(array, types.int64), lower
