"""What fitting needs of `raster.lanes` beyond drawing: lanes to and from arrays, and many sums."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from ..core.arrays import Array
from ..raster.lanes import _FLOATS, _INTS, WIDTH, _lanes, intrinsic


def aligned_rows(count: int) -> Array:
    """An empty (count, 16) float32 array with each row in one cache line."""
    room = np.empty((count + 1) * WIDTH, np.float32)
    skip = -room.ctypes.data // 4 % WIDTH
    return room[skip : skip + count * WIDTH].reshape(count, WIDTH)


def _address(context: Any, builder: Any, array: Any, arguments: Any) -> Any:
    data = context.make_array(array)(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), _FLOATS.as_pointer())


@intrinsic
def load(_typing: Any, array: Any, at: Any) -> Any:
    """Sixteen items of a contiguous float32 array, counted as if it were flat."""

    def lower(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, arguments), align=4)

    return _lanes(array, types.int64), lower


@intrinsic
def store(_typing: Any, array: Any, at: Any, values: Any) -> Any:
    def lower(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, array, arguments), align=4)

    return types.none(array, types.int64, _lanes), lower


@intrinsic
def totals(_typing: Any, items: Any) -> Any:
    """Lane i is the sum of `items[i]`, or zero past the end of that tuple.

    Each round folds two vectors into one, so this takes a third of the work of separate sums.
    """

    def lower(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        vectors = [builder.extract_value(arguments[0], i) for i in range(len(items))]
        vectors += [_FLOATS([0.0] * WIDTH)] * (WIDTH - len(vectors))
        evens, odds = (ir.Constant(_INTS, list(range(first, 2 * WIDTH, 2))) for first in (0, 1))
        while len(vectors) > 1:
            vectors = [
                builder.fadd(
                    builder.shuffle_vector(a, b, evens), builder.shuffle_vector(a, b, odds)
                )
                for a, b in zip(vectors[::2], vectors[1::2], strict=True)
            ]
        return vectors[0]

    return _lanes(items), lower
