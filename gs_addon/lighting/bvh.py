"""Builds a bounding volume hierarchy, by the surface area heuristic over bins (Wald 2007).

A tree is rows of four numbers, and starts with its root. A node has up to sixteen children, so that
a ray tests them all at once: for each, the low corner, the high corner, and a link. A link is
LINK_ROW times the rows from the node to its child, plus the number of items if that is a leaf.
"""

from typing import Any

import numpy as np

from ..core import jit
from ..core.arrays import Array
from ..raster.simd_types import WIDTH
from ..raster.vectors import Vector
from .constants import INDEX_BASE, LINK_ROW, NODE_LINKS, NODE_ROWS, TREE_DEPTH

_BINS = 12
_HALVED = 7  # the last levels only halve their items, so that any number fit in a tree's depth
_FAR: Any = np.float32(1e30)
_EMPTY = (_FAR,) * 3, (-_FAR,) * 3

Box = tuple[Vector, Vector]


def build(low: Array, high: Array, items: Array, leaf_size: int) -> Array:
    """The float32 tree of (n, rows, 4) items, whose boxes have these (n, 3) corners.

    Those whose boxes are not finite are left out.
    """
    boxes, items = np.hstack([low, high], dtype=np.float32), np.ascontiguousarray(items, np.float32)
    order = np.flatnonzero((np.abs(boxes) < 1e15).all(axis=1))
    # A node has more items under it than a leaf holds, and is full if it has any node under it.
    most_nodes = 1 + len(order) // (leaf_size + 1) + len(order) // (WIDTH - 1)
    tree = np.empty(((most_nodes * NODE_ROWS + len(order) * items.shape[1]), 4), np.float32)
    flat = items.reshape(len(items), 4 * items.shape[1])
    rows = _build(boxes[order], order, flat, leaf_size, tree.ravel())
    return tree[:rows].copy()


def bounds(tree: Array) -> Array:
    """The (2, 3) corners of all that it holds. They are the wrong way round if that is nothing."""
    low, high = tree[:NODE_LINKS].reshape(2, 3, WIDTH)
    return np.array([low.min(axis=1), high.max(axis=1)])


@jit.inline
def _box(rows: Array, i: int) -> Box:
    return (rows[i, 0], rows[i, 1], rows[i, 2]), (rows[i, 3], rows[i, 4], rows[i, 5])


@jit.inline
def _put(rows: Array, i: int, box: Box) -> None:
    (rows[i, 0], rows[i, 1], rows[i, 2]), (rows[i, 3], rows[i, 4], rows[i, 5]) = box


@jit.inline
def _union(one: Box, other: Box) -> Box:
    (a, b), (c, d) = one, other
    low = min(a[0], c[0]), min(a[1], c[1]), min(a[2], c[2])
    return low, (max(b[0], d[0]), max(b[1], d[1]), max(b[2], d[2]))


@jit.inline
def _area(box: Box) -> float:
    low, high = box
    x, y, z = high[0] - low[0], high[1] - low[1], high[2] - low[2]
    return np.float64(x) * (y + z) + np.float64(y) * z


@jit.inline
def _bounds(boxes: Array, start: int, stop: int) -> tuple[Box, Box]:
    """Of some boxes, and of twice their centres."""
    whole = centres = _EMPTY
    for i in range(start, stop):
        low, high = _box(boxes, i)
        centre = low[0] + high[0], low[1] + high[1], low[2] + high[2]
        whole, centres = _union(whole, (low, high)), _union(centres, (centre, centre))
    return whole, centres


@jit.inline
def _bin(boxes: Array, i: int, along: Any) -> int:
    axis, least, gain = along
    place = (boxes[i, axis] + boxes[i, 3 + axis] - least) * gain
    return int(min(max(place, 0), _BINS - 1))  # rounding may put it far outside


@jit.inline
def _best_cut(boxes: Array, start: int, stop: int, along: Any, bins: Array) -> int:
    """The last bin of the first half. `bins` has room for a box, a count and a cost each."""
    for k in range(_BINS):
        _put(bins, k, _EMPTY)
        bins[k, 6] = 0
    for i in range(start, stop):
        k = _bin(boxes, i, along)
        _put(bins, k, _union(_box(bins, k), _box(boxes, i)))
        bins[k, 6] += 1
    box, count = _EMPTY, 0.0
    for k in range(_BINS - 1, 0, -1):
        box, count = _union(box, _box(bins, k)), count + bins[k, 6]
        bins[k, 7] = _area(box) * count
    box, count, least, best = _EMPTY, 0.0, np.inf, 0
    for k in range(_BINS - 1):
        box, count = _union(box, _box(bins, k)), count + bins[k, 6]
        cost = _area(box) * count + bins[k + 1, 7]
        if cost < least:
            least, best = cost, k
    return best


@jit.inline
def _split(boxes: Array, order: Array, start: int, stop: int, centres: Box, bins: Array) -> int:
    """Sort some boxes into two halves along their longest axis, and say where the second starts."""
    low, high = centres
    x, y, z = high[0] - low[0], high[1] - low[1], high[2] - low[2]
    axis = 0 if x >= max(y, z) else 1 if y >= z else 2
    if not max(x, y, z) > 1e-30:
        return (start + stop) // 2
    along = axis, low[axis], np.float32(_BINS / max(x, y, z))
    cut, middle = _best_cut(boxes, start, stop, along, bins), start
    for i in range(start, stop):
        if _bin(boxes, i, along) <= cut:
            own = _box(boxes, i)
            _put(boxes, i, _box(boxes, middle))
            _put(boxes, middle, own)
            order[i], order[middle] = order[middle], order[i]
            middle += 1
    return middle if start < middle < stop else (start + stop) // 2


@jit.inline
def _children(boxes: Array, order: Array, work: Any, cuts: Array, found: Array, bins: Array) -> int:
    """Split the largest of a node's parts until it is full, and count them.

    `cuts` gets the start and the stop of each, and `found` its box and then that of its centres.
    """
    start, stop, depth = work
    cuts[0, 0], cuts[0, 1], count, chosen = start, stop, 1, 0
    while True:
        for k in (chosen, count - 1):
            whole, centres = _bounds(boxes, cuts[k, 0], cuts[k, 1])
            _put(found, k, whole)
            _put(found, WIDTH + k, centres)
        is_halved, largest, chosen = depth >= TREE_DEPTH - _HALVED, -1.0, -1
        for k in range(count):
            number = cuts[k, 1] - cuts[k, 0]
            size = float(number) if is_halved else _area(_box(found, k))
            if number > 1 and size > largest:
                largest, chosen = size, k
        if chosen < 0 or count == WIDTH:
            return count
        start, stop = cuts[chosen, 0], cuts[chosen, 1]
        middle = (start + stop) // 2
        if not is_halved:
            middle = _split(boxes, order, start, stop, _box(found, WIDTH + chosen), bins)
        cuts[chosen, 1], cuts[count, 0], cuts[count, 1], count = middle, middle, stop, count + 1


@jit.kernel
def _build(boxes: Array, order: Array, items: Array, leaf_size: int, tree: Array) -> int:
    """Fill a flat tree, and count its rows."""
    bins, found = np.empty((_BINS, 8), np.float32), np.empty((2 * WIDTH, 6), np.float32)
    cuts, words = np.empty((WIDTH, 2), np.int64), tree.view(np.int32)
    waiting, rows = [(0, (0, len(boxes), 0))], NODE_ROWS
    while waiting:
        node, work = waiting.pop()
        count = _children(boxes, order, work, cuts, found, bins) if len(boxes) else 0
        for k in range(WIDTH):
            for column in range(6):
                value = found[k, column] if k < count else _FAR if column < 3 else -_FAR
                tree[4 * node + column * WIDTH + k] = value
            words[4 * (node + NODE_LINKS) + k] = INDEX_BASE
        for k in range(count):
            start, stop = cuts[k, 0], cuts[k, 1]
            held = stop - start if stop - start <= leaf_size else 0
            words[4 * (node + NODE_LINKS) + k] += LINK_ROW * (rows - node) + held
            for i in range(start, start + held):
                for column in range(items.shape[1]):
                    tree[4 * rows + column] = items[order[i], column]
                rows += items.shape[1] // 4
            if not held:
                waiting.append((rows, (start, stop, work[2] + 1)))
                rows += NODE_ROWS
    return rows
