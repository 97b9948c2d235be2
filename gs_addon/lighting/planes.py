"""Fits a plane to the splats round each one, sixteen at a time.

Each splat gets the flattest direction of all that lies in the octree's cells around it. A cell
counts for less where the splat is off that cell's own plane, or the plane is thick. So a floor
stays flat and thin up to a wall or a step.
"""

from typing import Any

import numpy as np

from ..core import jit, pool
from ..core.arrays import Array
from ..core.splats import Splats
from ..raster import cpu, simd
from ..raster.simd import F32x16
from ..raster.simd_types import WIDTH
from ..raster.vectors import Vector, combine, dot, dot_each, put, row, scaled, scaled_axes
from . import lanes, octree
from .lanes import Vectors
from .octree import START, STOP, Octree

# A shape is a weight, a centre, and the xx, yy, zz, xy, yz and zx of a covariance. Moments are the
# weighted sums of 1, of the centres and of their products, in the same order.
_WEIGHT, _CENTRE, _SQUARES, _PRODUCTS, _SHAPE = 0, 1, 4, 7, 10
# A cell's plane is its normal, its distance from the origin, and the least misfit of any splat.
_DISTANCE, _MISFIT, _PLANE = 3, 4, 5
_CELLS = 2 * WIDTH  # room for 27
_MOMENTS_ROOM, _PLANES_ROOM = 2 * _SHAPE, 2 * _PLANE

# A misfit is a squared distance, in sides of a cell. These are added to it, the second over the
# cell's weight, so that the cells of a curved or noisy surface count alike.
_LEAST_MISFIT, _SPARSE_MISFIT = 0.05**2, 0.05
# A splat that is as large as its cell is placed vaguely. Its plane's variance is at least the first
# times the splat's size to the fourth, up to the second times what was measured.
_LARGE_VARIANCE, _MOST_VARIANCE = 0.3, 9.0
# Flatness rises with the purity of `_plane_of`. A strip needs more of that, since trainers fill an
# object's edge with a wedge of splats, whose plane is that of neither face.
_LEAST_PURITY, _PURITY_FADE, _STRIP_PURITY = 0.36, 0.24, 0.38
_STRIP_AREA, _STRIP_FADE = 0.03, 0.12  # the adjugate's trace, which is a quarter for a disc


def fit(splats: Splats) -> tuple[Array, Array, Array, Array, Array]:
    """The fields of a `Surface`."""
    (tree, rows), count = octree.octree_of(splats.means), len(splats)
    shapes = np.zeros((_SHAPE, count + WIDTH), "f")
    points, normals, flatness, thickness = (
        np.empty(shape, "f") for shape in ((count, 3), (count, 3), count, count)
    )
    fields = splats.means, splats.scales, splats.quats, splats.opacities
    parts = pool.split(count, 1 << 12, per_core=8)
    pool.run(lambda part: _gather(*fields, rows, part.start, part.stop, points, shapes), parts)
    results = normals, flatness, thickness
    pool.run(lambda part: _fit(tree, points, shapes, part.start, part.stop, *results), parts)
    return rows, points, *results


@jit.kernel
def _gather(
    means: Array,
    scales: Array,
    quats: Array,
    opacities: Array,
    rows: Array,
    first: int,
    stop: int,
    points: Array,
    shapes: Array,
) -> None:
    """Copy the centres and the shapes into the octree's order. A bad splat's shape stays zero."""
    for n in range(first, stop):
        i, soon = rows[n], rows[min(n + WIDTH, stop - 1)]
        cpu.prefetch(means, 3 * soon)
        cpu.prefetch(scales, 3 * soon)
        cpu.prefetch(quats, 4 * soon)
        cpu.prefetch(opacities, soon)
        a, b, c = scaled_axes(quats, i, row(scales, i))
        size, mean = dot(a, a) + dot(b, b) + dot(c, c), row(means, i)
        put(points, n, 0, mean)
        if size + dot(mean, mean) < 1e20:
            # Opaque splats count for more. Large ones would drown all others with their covariance.
            shapes[_WEIGHT, n] = min(opacities[i], 1.0) if opacities[i] > 0 else 0.0
            for j in range(3):
                k = (j + 1) % 3
                shapes[_CENTRE + j, n] = mean[j]
                shapes[_SQUARES + j, n] = a[j] * a[j] + b[j] * b[j] + c[j] * c[j]
                shapes[_PRODUCTS + j, n] = a[j] * a[k] + b[j] * b[k] + c[j] * c[k]


@jit.inline
def _three(shapes: Array, column: int, first: int) -> Vectors:
    at, step = column * shapes.shape[1] + first, shapes.shape[1]
    return simd.load(shapes, at), simd.load(shapes, at + step), simd.load(shapes, at + 2 * step)


@jit.inline
def _origin_in(corner: Vector, side: float, shapes: Array, first: int) -> tuple[Vectors, Vectors]:
    """A leaf's first centre, and how many sides that is from its corner.

    Splats may fill a tiny part of their leaf, and float32 would lose their spread from the corner.
    """
    x = min(max(shapes[_CENTRE, first], corner[0]), corner[0] + side)
    y = min(max(shapes[_CENTRE + 1, first], corner[1]), corner[1] + side)
    z = min(max(shapes[_CENTRE + 2, first], corner[2]), corner[2] + side)
    return lanes.full3((x, y, z)), lanes.full3(combine((x, y, z), 1 / side, corner, -1 / side))


@jit.inline
def _shapes_in(shapes: Array, first: int, origin: Vectors, gain: F32x16) -> Any:
    """Sixteen centres, squares and products, in sides of a leaf from an origin."""
    centre = scaled(combine(_three(shapes, _CENTRE, first), 1.0, origin, -1.0), gain)
    squares, products = _three(shapes, _SQUARES, first), _three(shapes, _PRODUCTS, first)
    return centre, scaled(squares, gain * gain), scaled(products, gain * gain)


@jit.inline
def _moments(shapes: Array, start: int, stop: int, origin: Vectors, gain: F32x16) -> F32x16:
    """Of some rows, in the first ten lanes."""
    total = simd.full(0)
    firsts = seconds = mixed = total, total, total
    for first in range(start, stop, WIDTH):
        weight = simd.where(simd.lane_index() < stop - first, simd.load(shapes, first), 0)
        centre, squares, products = _shapes_in(shapes, first, origin, gain)
        x, y, z = centre = _where(weight > 0, centre)
        total, firsts = total + weight, combine(firsts, 1.0, centre, weight)
        seconds = combine(seconds, 1.0, combine(squares, 1.0, (x * x, y * y, z * z), 1.0), weight)
        mixed = combine(mixed, 1.0, combine(products, 1.0, (x * y, y * z, z * x), 1.0), weight)
    return simd.reduce_sums((total, *firsts, *seconds, *mixed))


@jit.inline
def _where(mask: Any, v: Vectors) -> Vectors:
    return simd.where(mask, v[0], 0), simd.where(mask, v[1], 0), simd.where(mask, v[2], 0)


@jit.inline
def _variance_along(n: Vectors, squares: Vectors, products: Vectors) -> F32x16:
    x, y, z = n
    return dot(squares, (x * x, y * y, z * z)) + 2 * dot(products, (x * y, y * z, z * x))


@jit.inline
def _plane_of(moments: F32x16, first: int, step: int) -> tuple[Vectors, F32x16, F32x16, F32x16]:
    """The normal, distance from the origin, flatness and variance of what has these moments."""
    share = 1 / moments[first]

    def means(column: int) -> Vectors:
        at = first + column * step
        return scaled((moments[at], moments[at + step], moments[at + 2 * step]), share)

    x, y, z = middle = means(_CENTRE)
    squares = combine(means(_SQUARES), 1.0, (x * x, y * y, z * z), -1.0)
    products = combine(means(_PRODUCTS), 1.0, (x * y, y * z, z * x), -1.0)
    unit = 1 / (squares[0] + squares[1] + squares[2])
    (xx, yy, zz), (xy, yz, zx) = scaled(squares, unit), scaled(products, unit)
    # The adjugate's largest eigenvector is the covariance's smallest, and squaring brings it out.
    a = yy * zz - yz * yz, zx * yz - xy * zz, xy * yz - yy * zx
    b = a[1], xx * zz - zx * zx, xy * zx - xx * yz
    c = a[2], b[2], xx * yy - xy * xy
    is_strip = 1 - lanes.smooth((a[0] + b[1] + c[2] - _STRIP_AREA) / _STRIP_FADE)
    purity = simd.full(0)  # a third for a ball, a half for a line, and 1 for a plane
    for squaring in range(3):
        unit = 1 / (a[0] + b[1] + c[2])
        p, q, r = scaled(a, unit), scaled(b, unit), scaled(c, unit)
        a, b, c = dot_each((p, q, r), p), dot_each((p, q, r), q), dot_each((p, q, r), r)
        purity = purity if squaring else a[0] + b[1] + c[2]
    is_a, is_b = a[0] > simd.maximum(b[1], c[2]), b[1] > c[2]
    n = combine(b, simd.where(is_b, 1, 0), c, simd.where(is_b, 0, 1))
    n = lanes.unit(combine(a, simd.where(is_a, 1, 0), n, simd.where(is_a, 0, 1)))
    variance = simd.absolute(_variance_along(n, squares, products))
    flatness = lanes.smooth((purity - _LEAST_PURITY - _STRIP_PURITY * is_strip) / _PURITY_FADE)
    return n, dot(n, middle), flatness, variance


@jit.inline
def _fit_cells(moments: F32x16, count: int, planes: F32x16) -> None:
    """Both have two vectors for each column, with a cell in each lane."""
    for half in range(-(-count // WIDTH)):
        normal, distance, _, variance = _plane_of(moments, half, 2)
        misfit = variance + _LEAST_MISFIT + _SPARSE_MISFIT / moments[2 * _WEIGHT + half]
        for column, values in enumerate((*normal, distance, misfit)):
            planes[2 * column + half] = values


@jit.inline
def _sum_cells(
    splats: Any, inset: Vectors, cells: Array, moments: Array, planes: Array, total: F32x16
) -> None:
    """Sum the moments of the cells round sixteen splats, as each of those weighs them."""
    (centre, squares, products), splines = splats, simd.stack(9)
    for axis in range(3):  # a quadratic B-spline, so that cells leave no trace
        t = lanes.clamp(centre[axis] + inset[axis], 0, 1)
        splines[3 * axis], splines[3 * axis + 2] = 0.5 * (1 - t) * (1 - t), 0.5 * t * t
        splines[3 * axis + 1] = 0.5 + t * (1 - t)
    for k in range(_SHAPE):
        total[k] = simd.full(0)
    for n in range(len(cells)):
        normal = lanes.full3((planes[n], planes[_CELLS + n], planes[2 * _CELLS + n]))
        height = dot(normal, centre) - planes[_DISTANCE * _CELLS + n]
        misfit = height * height + _variance_along(normal, squares, products)
        misfit = simd.minimum(misfit + planes[_MISFIT * _CELLS + n], 1)  # or NaN, with no plane
        weight = splines[cells[n, 0]] * splines[3 + cells[n, 1]] * splines[6 + cells[n, 2]]
        weight /= misfit * misfit
        for k in range(_SHAPE):
            total[k] += weight * moments[k * _CELLS + n]


@jit.inline
def _thickness(splats: Any, normal: Vectors, distance: F32x16, variance: F32x16) -> F32x16:
    """That of the plane, or more for a splat that is large or lies off it.

    Real surfaces are a thin skin with larger splats under it, which the skin must not shade.
    """
    centre, squares, products = splats
    height, size = dot(normal, centre) - distance, squares[0] + squares[1] + squares[2]
    own = height * height + _variance_along(normal, squares, products)
    variance = lanes.clamp(_LARGE_VARIANCE * size * size, variance, _MOST_VARIANCE * variance)
    return simd.sqrt(simd.maximum(variance, own))


@jit.kernel
def _fit(
    tree: Octree,
    points: Array,
    shapes: Array,
    first: int,
    stop: int,
    normals: Array,
    flatness: Array,
    thickness: Array,
) -> None:
    cells, memory = np.empty((27, 5), np.int64), octree.new_memory()
    moments, planes, total = simd.stack(_MOMENTS_ROOM), simd.stack(_PLANES_ROOM), simd.stack(_SHAPE)
    each_moment, each_total = simd.scalars(moments), simd.scalars(total)
    while first < stop:
        corner, side, end, used = octree.find_leaf(tree, first, row(points, first), memory, cells)
        origin, inset = _origin_in(corner, side, shapes, first)
        gain, end = simd.full(1 / side), min(end, stop)
        for n in range(used):
            total[0] = _moments(shapes, cells[n, START], cells[n, STOP], origin, gain)
            for k in range(_SHAPE):
                each_moment[k * _CELLS + n] = each_total[k]
        _fit_cells(moments, used, planes)
        for start in range(first, end, WIDTH):
            splats = _shapes_in(shapes, start, origin, gain)
            _sum_cells(splats, inset, cells[:used], each_moment, simd.scalars(planes), total)
            normal, distance, flat, variance = _plane_of(total, 0, 1)
            depth = _thickness(splats, normal, distance, variance) * side
            for k, values in enumerate((*normal, flat, depth)):
                total[k] = simd.where(depth < 1e15, values, 1.0 if k == 2 else 0.0)
            for lane in range(min(WIDTH, end - start)):
                for k in range(3):
                    normals[start + lane, k] = each_total[k * WIDTH + lane]
                flatness[start + lane] = each_total[3 * WIDTH + lane]
                thickness[start + lane] = each_total[4 * WIDTH + lane]
        first = end
