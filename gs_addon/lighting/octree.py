"""An octree as sorted Morton codes, in which each cell is a run of rows."""

from typing import NamedTuple

import numpy as np

from ..core import jit, pool
from ..core.arrays import Array
from .map_cameras import middle_of

_BITS = 20  # of a cell's number on each axis
_LEAF = 96  # points, at most
_NEIGHBOURS = 14 * _LEAF  # points in the 27 cells round one, at most
_REACH = 256  # times the median distance from the middle. Strays beyond that share cells.
_RECENT = 2039  # cells whose rows are remembered, a prime

Cell = tuple[int, int, int]
START, STOP = 3, 4  # the columns of a list of cells, after each one's place from 0 to 2


class Octree(NamedTuple):
    codes: Array  # (n,) int64, sorted
    corner: Array  # (3,)
    unit: float  # the side of the smallest cell


def octree_of(points: Array) -> tuple[Octree, Array]:
    """Also gives which of the (n, 3) points each of its rows is."""
    middle, distances = middle_of(points)
    unit = 2 * _REACH * (float(np.median(distances)) or 1.0) / 2**_BITS
    # Off the middle, where a flat cloud would lie on the border of cells of every size.
    corner, codes = middle - unit * 2**_BITS * 0.4714, np.empty(len(points), np.int64)
    pool.run(lambda part: _encode(points[part], corner, unit, codes[part]), pool.split(len(points)))
    rows = np.argsort(codes)
    return Octree(codes[rows], corner, unit), rows


@jit.inline
def _spread(value: int) -> int:
    """Move each bit to three times its place."""
    value = (value | value << 32) & 0x1F00000000FFFF
    value = (value | value << 16) & 0x1F0000FF0000FF
    value = (value | value << 8) & 0x100F00F00F00F00F
    value = (value | value << 4) & 0x10C30C30C30C30C3
    return (value | value << 2) & 0x1249249249249249


@jit.inline
def _cell(value: float, corner: float, unit: float) -> int:
    place = (value - corner) / unit
    return int(min(place, 2.0**_BITS - 1)) if place > 0 else 0


@jit.kernel
def _encode(points: Array, corner: Array, unit: float, codes: Array) -> None:
    for i in range(len(points)):
        codes[i] = 0
        for axis in range(3):
            codes[i] |= _spread(_cell(points[i, axis], corner[axis], unit)) << axis


@jit.inline
def _first_from(codes: Array, code: int, near: int) -> int:
    """Where a code belongs among sorted ones, searched outwards from a row."""
    low, high, step = near, near, 16
    while low > 0 and codes[low - 1] >= code:
        high, low, step = low, max(low - step, 0), 4 * step
    while high < len(codes) and codes[high] < code:
        low, high, step = high, min(high + step, len(codes)), 4 * step
    while low < high:
        half = (low + high) >> 1
        if codes[half] < code:
            low = half + 1
        else:
            high = half
    return low


@jit.inline
def new_memory() -> Array:
    """For `find_leaf`, since neighbouring leaves ask for the same cells."""
    return np.zeros((_RECENT, 3), np.int64)


@jit.inline
def _rows_of(codes: Array, code: int, level: int, near: int, memory: Array) -> tuple[int, int]:
    """The start and stop of the rows in the cell of this level that holds a code."""
    key = (code | 1 << 3 * _BITS) >> 3 * level
    slot = key % _RECENT
    if memory[slot, 0] != key:
        code = code >> 3 * level << 3 * level
        start = _first_from(codes, code, near)
        memory[slot, 0], memory[slot, 1] = key, start
        memory[slot, 2] = _first_from(codes, code + (1 << 3 * level), start)
    return memory[slot, 1], memory[slot, 2]


@jit.inline
def _neighbours(
    codes: Array, cell: Cell, level: int, near: int, memory: Array, cells: Array
) -> tuple[int, int]:
    """List the cells in use round one. Counts them, and their points."""
    used = count = 0
    for n in range(27):
        cells[used, 0], cells[used, 1], cells[used, 2] = n % 3, n // 3 % 3, n // 9
        code = 0
        for axis in range(3):
            code |= _spread((cell[axis] + cells[used, axis] - 1 << level) % 2**_BITS) << axis
        cells[used, START], cells[used, STOP] = start, stop = _rows_of(
            codes, code, level, near, memory
        )
        used, count = used + (stop > start), count + stop - start
    return used, count


@jit.inline
def find_leaf(
    tree: Octree, row: int, point: tuple[float, float, float], memory: Array, cells: Array
) -> tuple[tuple[float, float, float], float, int, int]:
    """Find the cell of a few dozen points that holds a row, and list those round it in `cells`.

    Gives its corner, its side, the stop of its rows, and the length of the (27, 5) list.
    """
    (codes, corner, unit), level = tree, 0
    while level < _BITS - 2:
        start, stop = _rows_of(codes, codes[row], level + 1, row, memory)
        if stop - start > _LEAF:
            break
        level += 1
    while True:
        x = _cell(point[0], corner[0], unit) >> level
        y = _cell(point[1], corner[1], unit) >> level
        z = _cell(point[2], corner[2], unit) >> level
        used, count = _neighbours(codes, (x, y, z), level, row, memory, cells)
        # A large cell may be nearly empty only because it just touches a dense surface.
        if count <= _NEIGHBOURS or level == 0:
            break
        level -= 1
    side, stop = unit * (1 << level), _rows_of(codes, codes[row], level, row, memory)[1]
    return (corner[0] + side * x, corner[1] + side * y, corner[2] + side * z), side, stop, used
