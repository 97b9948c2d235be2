"""Where along the camera's rays the scene's other objects can be, going by their boxes."""

from typing import NamedTuple

import numpy as np

from ..core import jit, pool
from ..core.arrays import Array
from ..core.camera import Camera
from ..raster.vectors import dot, row
from .snapshot import Surroundings

_CORNERS = np.array([(*corner, 0.5) for corner in np.ndindex(2, 2, 2)]) * 2 - (1, 1, 1, 0)


class Bounds(NamedTuple):
    """(rows, columns) images of view depths."""

    nearest: Array  # where a ray enters its first box, or infinite
    furthest: Array  # where it leaves its last, or 0
    behind: Array  # the first place beyond the given depth where a surface can be, or infinite
    before: Array  # the last place up to the given depth that is in a box, or 0
    after: Array  # and the first from there on, or infinite


def bounds_of(
    scene: Surroundings, camera: Camera, xs: Array, ys: Array, depths: Array, margin: float
) -> Bounds:
    """For the rays through the pixel coordinates `xs` by `ys`, which have these `depths`.

    All but `behind` also count boxes that a ray misses by up to `margin` pixels.
    """
    if scene.boxes is None:
        return Bounds(np.zeros_like(depths), np.full_like(depths, np.inf), *[depths] * 3)
    found = Bounds(*(np.full_like(depths, value) for value in (np.inf, 0, np.inf, 0, np.inf)))
    to_view = camera.world_to_view @ scene.boxes
    corners = (to_view @ _CORNERS.T)[:, :3]
    distances = 1 if camera.orthographic else np.linalg.norm(corners, axis=1).max(axis=1)[:, None]
    widened = (
        margin * distances / min(camera.fx, camera.fy) / np.linalg.norm(to_view[:, :3, :3], axis=1)
    )
    boxes = (
        np.linalg.pinv(to_view),
        1 + widened,
        scene.are_surfaces,
        _windows(corners, camera, xs, ys, margin),
    )
    rays = camera.points_at(xs, ys, 0), camera.points_at(xs, ys, 1)
    pool.run(
        lambda rows: _intersect(rows.start, rows.stop, *boxes, *rays, depths, *found),
        pool.split(len(ys), 16, per_core=4),
    )
    return found


def shares_of(boxes: Array, camera: Camera) -> Array:
    """How much of the picture each of (n, 4, 4) boxes can cover."""
    corners = (camera.world_to_view @ boxes @ _CORNERS.T)[:, :3]
    xs, ys = np.arange(camera.width), np.arange(camera.height)
    left, right, top, bottom = _windows(corners, camera, xs, ys, 0).T
    shares = (right - left) * (bottom - top) / (camera.width * camera.height)
    if camera.rays is None:
        return shares
    distances = np.linalg.norm(corners.mean(axis=2), axis=1)
    return (np.linalg.norm(boxes[:, :3, :3], axis=(1, 2)) / (distances + 1e-9)).clip(0, 1) ** 2 / 4


def _windows(corners: Array, camera: Camera, xs: Array, ys: Array, margin: float) -> Array:
    """(n, 4): the first and the last column and row that each box can reach."""
    places, z = camera.pixels_of(corners.transpose(0, 2, 1)), corners[:, 2]
    ends = [
        np.searchsorted(grid, end)
        for grid, at in zip((xs, ys), places, strict=True)
        for end in (at.min(axis=1) - margin, at.max(axis=1) + margin)
    ]
    windows = np.stack(ends, axis=1)
    windows[(z.min(axis=1) <= 0) | (camera.rays is not None)] = 0, len(xs), 0, len(ys)
    windows[(z.max(axis=1) <= 0) & (camera.rays is None)] = 0
    return windows


@jit.inline
def _span(
    start: tuple[float, ...], step: tuple[float, ...], half: tuple[float, ...]
) -> tuple[float, float]:
    """The depths at which a ray enters and leaves a box. It misses if they are out of order."""
    enters, leaves = 0.0, 1e30
    for axis in range(3):
        gain = 1 / (step[axis] if abs(step[axis]) > 1e-20 else 1e-20)
        a, b = (-half[axis] - start[axis]) * gain, (half[axis] - start[axis]) * gain
        enters, leaves = max(enters, min(a, b)), min(leaves, max(a, b))
    return enters, leaves


@jit.kernel
def _intersect(
    top: int,
    bottom: int,
    to_boxes: Array,
    halves: Array,
    are_surfaces: Array,
    windows: Array,
    starts: Array,
    ends: Array,
    depths: Array,
    nearest: Array,
    furthest: Array,
    behind: Array,
    before: Array,
    after: Array,
) -> None:
    for i in range(len(to_boxes)):
        m = to_boxes[i]
        a, b, c = row(m, 0), row(m, 1), row(m, 2)
        for y in range(max(windows[i, 2], top), min(windows[i, 3], bottom)):
            starts_in_row, ends_in_row = starts[y], ends[y]
            for x in range(windows[i, 0], windows[i, 1]):
                p, q = row(starts_in_row, x), row(ends_in_row, x)
                way = q[0] - p[0], q[1] - p[1], q[2] - p[2]
                start = dot(a, p) + m[0, 3], dot(b, p) + m[1, 3], dot(c, p) + m[2, 3]
                step = dot(a, way), dot(b, way), dot(c, way)
                enters, leaves = _span(start, step, row(halves, i))
                if enters > leaves:
                    continue
                nearest[y, x], furthest[y, x] = (
                    min(nearest[y, x], enters),
                    max(furthest[y, x], leaves),
                )
                if enters <= depths[y, x]:
                    before[y, x] = max(before[y, x], min(leaves, depths[y, x]))
                if leaves >= depths[y, x]:
                    after[y, x] = min(after[y, x], max(enters, depths[y, x]))
                enters, leaves = _span(start, step, (1.0, 1.0, 1.0))
                if are_surfaces[i] and leaves >= max(enters, depths[y, x]):
                    behind[y, x] = min(behind[y, x], max(enters, depths[y, x]))
