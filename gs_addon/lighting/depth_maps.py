"""Draws the depth of ellipsoids and triangles, as a lamp sees them. Nothing needs a sort."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core import jit
from ..core.arrays import Array
from ..core.camera import Camera
from ..raster import cpu, simd
from ..raster.simd import F32x16
from ..raster.simd_types import WIDTH
from ..raster.vectors import Vector, combine, cross, dot, dot_each, row, scaled
from . import lanes
from .lanes import Vectors
from .scene import Mesh

_CENTRE, _AXES, _RADIUS = 0, 3, 12  # the columns of a table of ellipsoids
# What `_outline` works out for `_fill`. The first four are linear functions of a texel.
_S, _T, _N, _DEPTH, _ORIGIN, _BOX, _ITEMS = 0, 3, 6, 9, 12, 14, 18


class DepthMap(NamedTuple):
    """Only the part of a camera's picture that has anything in it, within a border of infinity."""

    view: Array  # (3, 4) from the world
    focal: float
    orthographic: bool
    side: int  # of the whole picture
    depth: Array  # (height, width) float32
    left: int  # where `depth` starts
    top: int
    nearest: float


def ellipsoid_table(casters: Array) -> Array:
    """From what `splat_casters` gives."""
    with np.errstate(all="ignore"):
        radii = np.sqrt(np.einsum("nij,nij->n", casters[:, 1:], casters[:, 1:]))
    return lanes.table_of(casters.reshape(-1, 12), radii)


def casters_in(table: Array) -> Array:
    """The inverse of `ellipsoid_table`, with NaN for its unused lanes."""
    return table[:, :_RADIUS].transpose(0, 2, 1).reshape(-1, 4, 3)


def draw(
    camera: Camera,
    ellipsoids: Sequence[tuple[Array, Array]] = (),
    meshes: Sequence[tuple[Mesh, Array]] = (),
) -> DepthMap:
    """Each `ellipsoid_table` comes with a (4, 4) matrix, and each mesh with (n, 4, 4) of them."""
    side, lens = camera.width, (camera.fx, bool(camera.orthographic))
    depth = np.full((side, side + WIDTH), np.inf, np.float32)  # rows are filled 16 at a time
    for table, matrix in ellipsoids:
        if np.isfinite(to_view := camera.world_to_view @ matrix).all():
            stretch = np.linalg.norm(to_view[:3, :3], 2)
            _draw_ellipsoids(table, to_view, stretch, *lens, camera.near, depth)
    for mesh, matrices in meshes:
        to_view = camera.world_to_view @ matrices
        _draw_mesh(
            mesh.vertices, mesh.triangles, to_view[_in_view(mesh, to_view, camera)], *lens, depth
        )
    columns, rows = (depth[:, :side].min(axis=axis) for axis in (0, 1))
    (left, right), (top, bottom) = (
        (int(used[0]), int(used[-1]) + 1) if len(used) else (0, 0)
        for used in (np.flatnonzero(columns < np.inf), np.flatnonzero(rows < np.inf))
    )
    part = np.pad(depth[top:bottom, left:right], 1, constant_values=np.inf)
    view = camera.world_to_view[:3].copy()
    return DepthMap(view, *lens, side, part, left - 1, top - 1, float(rows.min()))


def _in_view(mesh: Mesh, to_view: Array, camera: Camera) -> Array:
    """Which copies of a mesh may show."""
    (middle, half), slope = mesh.box, camera.width / 2 / camera.fx
    with np.errstate(all="ignore"):
        centres = to_view[:, :3, :3] @ middle + to_view[:, :3, 3]
        halves = np.abs(to_view[:, :3, :3]) @ half
        limits = slope * (1 if camera.orthographic else centres[:, 2:] + halves[:, 2:])
        return (np.abs(centres[:, :2]) - halves[:, :2] <= limits).all(axis=1)


@jit.inline
def _keep(items: F32x16, first: int, vectors: Vectors) -> None:
    items[first], items[first + 1], items[first + 2] = vectors


@jit.inline
def _range(u: Vectors, v: Vectors, axis: int, gap: F32x16) -> tuple[F32x16, F32x16]:
    """The ends of an ellipse in perspective, from where its centre shows."""
    middle = (0 - u[axis] * u[2] - v[axis] * v[2]) / gap
    half = simd.sqrt(middle * middle + (u[axis] * u[axis] + v[axis] * v[axis]) / gap)
    return simd.where(gap > 0, middle - half, -1e9), simd.where(gap > 0, middle + half, 1e9)


@jit.inline
def _outline(
    p: Vectors, axes: Vectors, focal: float, orthographic: bool, side: int, items: F32x16
) -> int:
    """Find the flat ellipse p + s u + t v that is each ellipsoid's outline.

    At a texel, s = S / N and t = T / N. Gives a bit for each that may cover a texel.
    """
    a, b, c = axes
    ray = lanes.full3((0, 0, 1)) if orthographic else p
    e = lanes.unit(dot_each((cross(b, c), cross(c, a), cross(a, b)), ray))
    x, y, z = scaled(e, simd.where(e[2] < 0, -1, 1))
    k = -1 / (1 + z)
    u = combine(combine(a, 1 + x * x * k, b, x * y * k), 1.0, c, 0 - x)
    v = combine(combine(a, x * y * k, b, 1 + y * y * k), 1.0, c, 0 - y)

    # Homogeneous texels, counted from near the centre to keep float32 exact, with p's depth as 1.
    gain = simd.full(1) if orthographic else 1 / (simd.absolute(p[2]) + 1e-20)
    bend = simd.full(0) if orthographic else gain
    w = simd.full(1) if orthographic else p[2] * gain
    x, y, uw, vw = p[0] * gain * focal, p[1] * gain * focal, u[2] * bend, v[2] * bend
    gap = simd.where(w > 0, 1 - uw * uw - vw * vw, 0)  # not positive if it reaches the lamp's plane
    x0, y0 = simd.where(gap > 0, x, 0), simd.where(gap > 0, y, 0)
    across = u[0] * gain * focal - x0 * uw, u[1] * gain * focal - y0 * uw, uw
    along = v[0] * gain * focal - x0 * vw, v[1] * gain * focal - y0 * vw, vw
    centre = x - x0, y - y0, w
    s, t, n = cross(along, centre), cross(centre, across), cross(across, along)
    _keep(items, _S, s)
    _keep(items, _T, t)
    _keep(items, _N, n)
    _keep(items, _DEPTH, combine(combine(s, u[2], t, v[2]), 1.0, n, p[2]))
    items[_ORIGIN], items[_ORIGIN + 1] = x0, y0 = x0 + (side - 1) / 2, y0 + (side - 1) / 2
    (left, right), (top, bottom) = _range(across, along, 0, gap), _range(across, along, 1, gap)
    left, right = (
        simd.floor(lanes.clamp(x0 + left + 1, 0, side)),
        simd.floor(lanes.clamp(x0 + right + 1, 0, side)),
    )
    top, bottom = (
        simd.floor(lanes.clamp(y0 + top + 1, 0, side)),
        simd.floor(lanes.clamp(y0 + bottom + 1, 0, side)),
    )
    items[_BOX], items[_BOX + 1], items[_BOX + 2], items[_BOX + 3] = left, right, top, bottom
    return simd.movemask((left < right) & (top < bottom) & (dot(n, n) > 0))


@jit.inline
def _linear(values: Array, first: int, x: F32x16, y: float) -> F32x16:
    return x * values[first] + (y * values[first + WIDTH] + values[first + 2 * WIDTH])


@jit.inline
def _fill(values: Array, lane: int, near: float, depth: Array) -> None:
    """Lower the depth to one lane's ellipse."""
    box, origin = _BOX * WIDTH + lane, _ORIGIN * WIDTH + lane
    for column in range(int(values[box]), int(values[box + WIDTH]), WIDTH):
        x = simd.lane_index() + (np.float32(column) - values[origin])
        for line in range(int(values[box + 2 * WIDTH]), int(values[box + 3 * WIDTH])):
            y, at = np.float32(line) - values[origin + WIDTH], line * depth.shape[1] + column
            s = _linear(values, _S * WIDTH + lane, x, y)
            t = _linear(values, _T * WIDTH + lane, x, y)
            n = _linear(values, _N * WIDTH + lane, x, y)
            z, old = _linear(values, _DEPTH * WIDTH + lane, x, y) / n, simd.load(depth, at)
            is_hit = (s * s + t * t < n * n) & (z > near) & (z < old)
            simd.store(depth, at, simd.where(is_hit, z, old))


@jit.kernel
def _draw_ellipsoids(
    table: Array,
    to_view: Array,
    stretch: float,
    focal: float,
    orthographic: bool,
    near: float,
    depth: Array,
) -> None:
    side, items = len(depth), simd.stack(_ITEMS)
    rows = lanes.full3(to_view[0]), lanes.full3(to_view[1]), lanes.full3(to_view[2])
    origin, half = lanes.full3(to_view[:, 3]), side / 2 / focal
    slack = 1.0 if orthographic else np.sqrt(1 + half * half)
    for block in range(len(table)):
        p = combine(dot_each(rows, lanes.get3(table, block, _CENTRE)), 1.0, origin, 1.0)
        radius = lanes.get(table, block, _RADIUS) * stretch
        limit = (simd.full(half) if orthographic else p[2] * half) + radius * slack
        is_near = (simd.absolute(p[0]) < limit) & (simd.absolute(p[1]) < limit)
        waiting = simd.movemask(is_near & (p[2] + radius > near) & (radius < 1e12))
        if not waiting:
            continue
        axes = (
            dot_each(rows, lanes.get3(table, block, _AXES)),
            dot_each(rows, lanes.get3(table, block, _AXES + 3)),
            dot_each(rows, lanes.get3(table, block, _AXES + 6)),
        )
        waiting &= _outline(p, axes, focal, orthographic, side, items)
        while waiting:
            _fill(simd.scalars(items), cpu.trailing_zeros(waiting), near, depth)
            waiting &= waiting - 1


@jit.inline
def _on_screen(point: Vector, focal: float, half: float, orthographic: bool) -> Vector:
    """Homogeneous pixel coordinates."""
    w = 1.0 if orthographic else point[2]
    return point[0] * focal + half * w, point[1] * focal + half * w, w


@jit.inline
def _span(a: Vector, b: Vector, c: Vector, axis: int, side: int) -> tuple[int, int]:
    """The pixels that a triangle may cover along one axis."""
    if max(a[axis], b[axis], c[axis]) < 0:
        return 0, 0
    if min(a[axis] - side * a[2], b[axis] - side * b[2], c[axis] - side * c[2]) > 0:
        return 0, 0
    if min(a[2], b[2], c[2]) <= 0:
        return 0, side
    p, q, r = a[axis] / a[2], b[axis] / b[2], c[axis] / c[2]
    return int(max(min(p, q, r), 0.0) + 0.5), int(min(max(p, q, r) + 0.5, side))


@jit.kernel
def _draw_mesh(
    vertices: Array,
    triangles: Array,
    matrices: Array,
    focal: float,
    orthographic: bool,
    depth: Array,
) -> None:
    """Lower the depth to a mesh's copies. Homogeneous edges need no clipping."""
    side, placed = len(depth), np.empty((len(vertices), 4))
    for m in matrices:
        for i in range(len(vertices)):
            vertex = row(vertices, i)
            z = dot(row(m, 2), vertex) + m[2, 3]
            point = dot(row(m, 0), vertex) + m[0, 3], dot(row(m, 1), vertex) + m[1, 3], z
            placed[i, 0], placed[i, 1], placed[i, 2] = _on_screen(
                point, focal, side / 2, orthographic
            )
            placed[i, 3] = z
        for n in range(len(triangles)):
            i, j, k = triangles[n, 0], triangles[n, 1], triangles[n, 2]
            a, b, c = row(placed, i), row(placed, j), row(placed, k)
            if not (max(a[2], b[2], c[2]) > 0 and dot(a, a) + dot(b, b) + dot(c, c) < 1e60):
                continue
            (left, right), (top, bottom) = _span(a, b, c, 0, side), _span(a, b, c, 1, side)
            if left >= right or top >= bottom:
                continue
            p, q, r = cross(b, c), cross(c, a), cross(a, b)
            sign = 1.0 if dot(a, p) > 0 else -1.0
            depths = combine(combine(p, placed[i, 3], q, placed[j, 3]), 1.0, r, placed[k, 3])
            for y in range(top, bottom):
                for x in range(left, right):
                    pixel = sign * (x + 0.5), sign * (y + 0.5), sign
                    u, v, w = dot(p, pixel), dot(q, pixel), dot(r, pixel)
                    if min(u, v, w) >= 0 and u + v + w > 0:
                        depth[y, x] = min(depth[y, x], dot(depths, pixel) / (u + v + w))
