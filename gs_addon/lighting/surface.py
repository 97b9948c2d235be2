"""Finds the surface that splats lie on, from each one's neighbourhood.

A splat's own shortest axis is too noisy to light. So an octree is cut until its cells hold a few
dozen splats, and each splat gets the flattest direction of all that lies in the cells around it.
A normal that the splat was trained with takes the place of that.
"""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ..core import jit, pool
from ..core.arrays import Array
from ..core.directions import TRAINED_NORMALS
from ..core.splats import Splats
from ..raster.vectors import Vector, dot, put, row, scaled, scaled_axes
from .map_cameras import middle_of

_BITS = 20  # of a cell's number on each axis
_LEAF = 96  # splats, at most
_NEIGHBOURS = 14 * _LEAF  # splats in the 27 cells round one, at most
_SAMPLES = 64  # that stand for a neighbouring cell, at least
_REACH = 256  # times the median distance from the middle. Strays beyond that share cells.
_LEAST_AGREEMENT = 0.65  # the mean cosine of trained and fitted normals, which is 0.5 by chance

_known: WeakKeyDictionary[Splats, "Surface"] = WeakKeyDictionary()


class Surface(NamedTuple):
    """One row a splat, with neighbours close together. All values are float32."""

    rows: Array  # (n,) of the cloud
    points: Array  # (n, 3)
    normals: Array  # (n, 3) unit, to either side
    flatness: Array  # (n,) from 0 in foliage, where the normal means nothing, to 1
    thickness: Array  # (n,) standard deviation along the normal

    def part(self, rows: slice | Array) -> "Surface":
        return Surface(*(np.ascontiguousarray(each[rows]) for each in self))

    def placed(self, matrix: Array) -> "Surface":
        """After a (4, 4) transform."""
        linear = matrix[:3, :3]
        normals = self.normals @ np.linalg.pinv(linear).astype("f")
        shrinks = np.sqrt(np.einsum("ij,ij->i", normals, normals)).clip(1e-20)
        normals /= shrinks[:, None]
        with np.errstate(all="ignore"):
            points = self.points @ linear.T.astype("f") + matrix[:3, 3].astype("f")
        return Surface(self.rows, points, normals, self.flatness, self.thickness / shrinks)


def surface_of(splats: Splats) -> Surface:
    """In the cloud's own frame. It is kept for as long as the cloud is."""
    if splats not in _known:
        twins = (other for ref in _known.keyrefs() if (other := ref()) is not None)
        twin = next((other for other in twins if _differ_only_in_colour(splats, other)), None)
        _known[splats] = _with_trained(splats, _estimate(splats)) if twin is None else _known[twin]
    return _known[splats]


def _differ_only_in_colour(a: Splats, b: Splats) -> bool:
    ours, theirs = ([id(each) for each in s.arrays() if each is not s.sh] for s in (a, b))
    return ours == theirs


def _with_trained(splats: Splats, surface: Surface) -> Surface:
    """Some trainers store offsets or noise as normals, so those must suit the flat parts."""
    names = next((each for each in TRAINED_NORMALS if splats.extras.keys() >= set(each)), None)
    if names is None:
        return surface
    with np.errstate(all="ignore"):
        trained = np.column_stack([splats.extras[name] for name in names]).astype("f")[surface.rows]
        trained /= np.linalg.norm(trained, axis=1, keepdims=True)
        agreement = np.abs(np.einsum("ij,ij->i", trained, surface.normals))
    has_one = np.isfinite(agreement) & trained.any(axis=1)
    if surface.flatness[has_one] @ (agreement[has_one] - _LEAST_AGREEMENT) < 0:
        return surface
    normals = np.where(has_one[:, None], trained, surface.normals)
    return surface._replace(normals=normals, flatness=np.maximum(surface.flatness, has_one))


def _estimate(splats: Splats) -> Surface:
    count = len(splats)
    middle, distances = middle_of(splats.means)
    unit = 2 * _REACH * (float(np.median(distances)) or 1.0) / 2**_BITS
    # Off the middle, where a flat cloud would lie on the border of cells of every size.
    corner, codes = middle - unit * 2**_BITS * 0.4714, np.empty(count, np.int64)
    parts = pool.split(count, 1 << 12, per_core=8)
    pool.run(lambda part: _encode(splats.means[part], corner, unit, codes[part]), parts)
    rows = np.argsort(codes)
    codes, shapes = codes[rows], np.empty((count, 10), "f")
    fields = splats.means, splats.scales, splats.quats, splats.opacities
    pool.run(lambda part: _gather(*fields, rows[part], shapes[part]), parts)
    normals, flatness, thickness = (np.empty(s, "f") for s in ((count, 3), count, count))
    results = normals, flatness, thickness
    pool.run(lambda p: _fit(codes, shapes, corner, unit, p.start, p.stop, *results), parts)
    return Surface(rows, shapes[:, :3].copy(), *results)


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
def _encode(means: Array, corner: Array, unit: float, codes: Array) -> None:
    for i in range(len(means)):
        codes[i] = 0
        for axis in range(3):
            codes[i] |= _spread(_cell(means[i, axis], corner[axis], unit)) << axis


@jit.kernel
def _gather(
    means: Array, scales: Array, quats: Array, opacities: Array, rows: Array, shapes: Array
) -> None:
    """Give each row a centre, a weight, and the xx, yy, zz, xy, yz and zx of a covariance."""
    for n in range(len(rows)):
        i = rows[n]
        a, b, c = scaled_axes(quats, i, row(scales, i))
        size, mean = dot(a, a) + dot(b, b) + dot(c, c), row(means, i)
        put(shapes, n, 0, mean)
        # Opaque splats count for more. Large ones would drown all others with their covariance.
        is_sound = size + dot(mean, mean) < 1e30 and opacities[i] > 0
        shapes[n, 3] = min(opacities[i], 1.0) if is_sound else 0.0
        for j in range(3):
            k = (j + 1) % 3
            shapes[n, 4 + j] = a[j] * a[j] + b[j] * b[j] + c[j] * c[j]
            shapes[n, 7 + j] = a[j] * a[k] + b[j] * b[k] + c[j] * c[k]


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
def _rows_of(codes: Array, code: int, level: int, near: int) -> tuple[int, int]:
    """The start and stop of the rows in the cell of this level that holds a code."""
    code = code >> 3 * level << 3 * level
    start = _first_from(codes, code, near)
    return start, _first_from(codes, code + (1 << 3 * level), start)


@jit.inline
def _length(rows: tuple[int, int]) -> int:
    return rows[1] - rows[0]


@jit.inline
def _neighbours(
    codes: Array, cell: tuple[int, int, int], level: int, near: int, slots: Array
) -> tuple[int, int]:
    """List the place and rows of each cell in use round one. Counts them, and their splats."""
    used = count = 0
    for n in range(27):
        slots[used, 0], slots[used, 1], slots[used, 2] = n % 3, n // 3 % 3, n // 9
        code = 0
        for axis in range(3):
            code |= _spread((cell[axis] + slots[used, axis] - 1 << level) % 2**_BITS) << axis
        slots[used, 3], slots[used, 4] = rows = _rows_of(codes, code, level, near)
        used, count = used + (_length(rows) > 0), count + _length(rows)
    return used, count


@jit.inline
def _add_cell(shapes: Array, start: int, stop: int, origin: Vector, sums: Array, slot: int) -> None:
    """Sum the weights of some rows, and their first and second moments about `origin`."""
    step = max((stop - start) // _SAMPLES, 1)
    sums[slot] = 0
    for i in range(start, stop, step):
        weight = shapes[i, 3] * step
        if weight > 0:
            offset = shapes[i, 0] - origin[0], shapes[i, 1] - origin[1], shapes[i, 2] - origin[2]
            sums[slot, 0] += weight
            for j in range(3):
                sums[slot, 1 + j] += weight * offset[j]
                sums[slot, 4 + j] += weight * (shapes[i, 4 + j] + offset[j] * offset[j])
                sums[slot, 7 + j] += weight * (shapes[i, 7 + j] + offset[j] * offset[(j + 1) % 3])


@jit.inline
def _plane_of(total: Array) -> tuple[Vector, float, float]:
    """The normal, flatness and thickness of what has these moments."""
    share = 1 / total[0]
    x, y, z = total[1] * share, total[2] * share, total[3] * share
    xx, yy, zz = total[4] * share - x * x, total[5] * share - y * y, total[6] * share - z * z
    xy, yz, zx = total[7] * share - x * y, total[8] * share - y * z, total[9] * share - z * x
    # The adjugate's largest eigenvector is the covariance's smallest, and squaring brings it out.
    a = yy * zz - yz * yz, zx * yz - xy * zz, xy * yz - yy * zx
    b = a[1], xx * zz - zx * zx, xy * zx - xx * yz
    c = a[2], b[2], xx * yy - xy * xy
    purity = 0.0  # a third for a ball, a half for a line, and 1 for a plane
    for squaring in range(3):
        unit = 1 / (a[0] + b[1] + c[2])
        p, q, r = scaled(a, unit), scaled(b, unit), scaled(c, unit)
        a = dot(p, p), dot(p, q), dot(p, r)
        b = a[1], dot(q, q), dot(q, r)
        c = a[2], b[2], dot(r, r)
        purity = purity if squaring else a[0] + b[1] + c[2]
    n = a if a[0] > max(b[1], c[2]) else b if b[1] > c[2] else c
    n = scaled(n, 1 / np.sqrt(dot(n, n)))
    variance = dot(n, (dot(n, (xx, xy, zx)), dot(n, (xy, yy, yz)), dot(n, (zx, yz, zz))))
    if not abs(variance) < 1e30:
        return (0.0, 0.0, 1.0), 0.0, 0.0
    t = min(max((purity - 0.36) / 0.24, 0.0), 1.0)
    return n, t * t * (3 - 2 * t), np.sqrt(max(variance, 0.0))


@jit.kernel
def _fit(
    codes: Array,
    shapes: Array,
    corner: Array,
    unit: float,
    first: int,
    stop: int,
    normals: Array,
    flatness: Array,
    thickness: Array,
) -> None:
    sums, total, weights = np.empty((27, 10)), np.empty(10), np.empty((3, 3))
    slots = np.empty((27, 5), np.int64)
    while first < stop:
        level, code = 0, codes[first]
        while level < _BITS - 2 and _length(_rows_of(codes, code, level + 1, first)) <= _LEAF:
            level += 1
        while True:
            x = _cell(shapes[first, 0], corner[0], unit) >> level
            y = _cell(shapes[first, 1], corner[1], unit) >> level
            z = _cell(shapes[first, 2], corner[2], unit) >> level
            used, count = _neighbours(codes, (x, y, z), level, first, slots)
            # A large cell may be nearly empty only because it just touches a dense surface.
            if count <= _NEIGHBOURS or level == 0:
                break
            level -= 1
        side, end = unit * (1 << level), _rows_of(codes, code, level, first)[1]
        origin = corner[0] + side * x, corner[1] + side * y, corner[2] + side * z
        for n in range(used):
            _add_cell(shapes, slots[n, 3], slots[n, 4], origin, sums, n)
        for i in range(first, min(end, stop)):
            for axis in range(3):  # a quadratic B-spline, so that cells leave no trace
                t = min(max((shapes[i, axis] - origin[axis]) / side, 0.0), 1.0)
                weights[axis, 0], weights[axis, 2] = 0.5 * (1 - t) ** 2, 0.5 * t * t
                weights[axis, 1] = 0.5 + t * (1 - t)
            total[:] = 0
            for n in range(used):
                weight = weights[0, slots[n, 0]] * weights[1, slots[n, 1]] * weights[2, slots[n, 2]]
                for k in range(10):
                    total[k] += weight * sums[n, k]
            normal, flatness[i], thickness[i] = _plane_of(total)
            put(normals, i, 0, normal)
        first = end
