"""Points in blocks of sixteen, so that kernels light one in each SIMD lane.

A table of such points is (blocks, columns, 16) float32.
"""

from typing import Any, TypeAlias

import numpy as np

from ..core import jit
from ..core.arrays import Array
from ..raster import simd
from ..raster.simd import F32x16
from ..raster.simd_types import WIDTH
from ..raster.vectors import dot, scaled

Vectors: TypeAlias = Any  # a tuple of three `F32x16`, which `raster.vectors` takes too

# The columns of a table of receivers. Unused lanes have a POINT of NaN.
POINT, NORMAL, FLATNESS, THICKNESS, RECEIVER_COLUMNS = 0, 3, 6, 7, 8


def table_of(*fields: Array) -> Array:
    """From arrays with one row a point. The last block is filled up with NaN."""
    count, columns = len(fields[0]), [np.atleast_2d(field.T) for field in fields]
    table = np.empty((-(-count // WIDTH), sum(map(len, columns)), WIDTH), np.float32)
    table[-1:], first = np.nan, 0
    for field in columns:
        _fill(np.ascontiguousarray(field.T, np.float32), first, table)
        first += len(field)
    return table


@jit.kernel
def _fill(rows: Array, first: int, table: Array) -> None:
    for i in range(len(rows)):
        for column in range(rows.shape[1]):
            table[i // WIDTH, first + column, i % WIDTH] = rows[i, column]


@jit.inline
def get(table: Array, block: int, column: int) -> F32x16:
    return simd.load(table, (block * table.shape[1] + column) * WIDTH)


@jit.inline
def get3(table: Array, block: int, column: int) -> Vectors:
    return get(table, block, column), get(table, block, column + 1), get(table, block, column + 2)


@jit.inline
def put(table: Array, block: int, column: int, values: F32x16) -> None:
    simd.store(table, (block * table.shape[1] + column) * WIDTH, values)


@jit.inline
def put3(table: Array, block: int, column: int, vectors: Vectors) -> None:
    put(table, block, column, vectors[0])
    put(table, block, column + 1, vectors[1])
    put(table, block, column + 2, vectors[2])


@jit.inline
def full3(vector: Any) -> Vectors:
    return simd.full(vector[0]), simd.full(vector[1]), simd.full(vector[2])


@jit.inline
def clamp(values: F32x16, least: Any, most: Any) -> F32x16:
    """NaN becomes the least."""
    return simd.minimum(simd.maximum(values, least), most)


@jit.inline
def smooth(t: F32x16) -> F32x16:
    t = clamp(t, 0, 1)
    return t * t * (3 - 2 * t)


@jit.inline
def unit(v: Vectors) -> Vectors:
    return scaled(v, 1 / simd.sqrt(dot(v, v) + 1e-37))


@jit.inline
def exp_of_minus(depth: F32x16) -> F32x16:
    """What is left of light after an optical depth."""
    return simd.exp2(simd.maximum(depth * (-1 / np.log(2)), -100))
