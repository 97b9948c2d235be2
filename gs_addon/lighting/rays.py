"""Finds how much of a part of the sky each point sees, by tracing rays.

The soft edge of a shadow map is a blur, which for so large a light would reach through walls.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core import jit
from ..core.arrays import Array
from ..raster import cpu, simd
from ..raster.simd_types import WIDTH
from ..raster.vectors import Vector, combine, cross, dot, dot_each, scaled
from . import constants
from .constants import COPY_IS_CLOUD, COPY_PASSED, INDEX_BASE, LINK_ROW, NODE_LINKS, SKY_RAYS
from .lanes import FLATNESS, NORMAL, POINT, THICKNESS
from .shadows import LIT

_NUMBERS: Any = np.array([0, 1, 1e-20, constants.RAY_SLACK], "f")  # which keep sums in float32
_ZERO, _ONE, _TINY, _SLACK = _NUMBERS


@dataclass(frozen=True, eq=False)
class TracedShadow:
    rays: Array  # as `sky.ray_table` gives them
    scene: Array  # a `scene_tree`
    shapes: Array  # the trees that it refers to
    channels: int
    of_objects: bool


def traced(receivers: Array, shadow: TracedShadow, of_pixels: bool = False) -> Array:
    """(blocks, 1 or 3, 16) uint8, up to `LIT`. Each lane has its own share of the rays."""
    seen = np.empty((len(receivers), shadow.channels, WIDTH), np.uint8)
    trees = [(each.ravel(), each.ravel().view(np.int32)) for each in (shadow.scene, shadow.shapes)]
    _trace(receivers, shadow.rays, *trees, of_pixels and not shadow.of_objects, seen)
    return seen


@jit.inline
def _three(values: Array, at: Any, step: int = 1) -> Vector:
    return values[np.uint64(at)], values[np.uint64(at + step)], values[np.uint64(at + 2 * step)]


@jit.inline
def _matrix(values: Array, at: int) -> tuple[tuple[Vector, Vector, Vector], Vector]:
    """Three rows, as their first three columns and their last."""
    rows = _three(values, at), _three(values, at + 4), _three(values, at + 8)
    return rows, _three(values, at + 3, 4)


@jit.inline
def _slabs(origin: Vector, way: Vector) -> Any:
    """What `_children_met` needs of a ray: with its origin, its inverse and its nearer corner."""
    x = _ONE / (way[0] if abs(way[0]) > _TINY else _TINY)
    y = _ONE / (way[1] if abs(way[1]) > _TINY else _TINY)
    z = _ONE / (way[2] if abs(way[2]) > _TINY else _TINY)
    return origin, (x, y, z), (3 * WIDTH * (x < 0), 3 * WIDTH * (y < 0), 3 * WIDTH * (z < 0))


@jit.inline
def _children_met(values: Array, node: int, slabs: Any) -> int:
    """A bit for each child whose box a ray meets."""
    (origin, gains, nearer), start, end = slabs, simd.full(0), simd.full(1e30)
    for axis in range(3):
        near = simd.load(values, node + axis * WIDTH + nearer[axis])
        far = simd.load(values, node + (3 + axis) * WIDTH - nearer[axis])
        start = simd.maximum((near - origin[axis]) * gains[axis], start)
        end = simd.minimum((far - origin[axis]) * gains[axis], end)
    return simd.movemask(start <= end * (_ONE + _SLACK))


@jit.inline
def _next_leaf(tree: Any, slabs: Any, stack: Array, state: Any) -> tuple[int, int, Any]:
    """Walk on to the next items whose box a ray meets: where they start, and how many they are.

    The new state follows: a node, its children that are yet to be visited, and the stack's height.
    """
    (values, words), (node, waiting, height) = tree, state
    while waiting or height:
        if not waiting:
            height -= 1
            node, waiting = stack[height] >> WIDTH, stack[height] & (1 << WIDTH) - 1
        link = words[np.uint64(node + 4 * NODE_LINKS + cpu.trailing_zeros(waiting))] - INDEX_BASE
        waiting &= waiting - 1
        child, count = node + 4 * (link // LINK_ROW), link % LINK_ROW
        if count:
            return child, count, (node, waiting, height)
        stack[height] = node << WIDTH | waiting
        node, height = child, height + (waiting != 0)
        waiting = _children_met(values, node, slabs) if link else 0
    return 0, 0, (0, 0, 0)


@jit.inline
def _meets_triangle(axes: Any, gap: Vector, way: Vector) -> bool:
    """It has a corner at `gap` from the ray's origin, and two sides from there."""
    _, a, b = axes
    gain = _ONE / dot(way, cross(a, b))
    u, v = dot(gap, cross(way, b)) * gain, dot(gap, cross(a, way)) * gain
    is_inside = (u > -_SLACK) & (v > -_SLACK) & (u + v < _ONE + _SLACK)
    return is_inside & (dot(gap, cross(a, b)) * gain > 0)


@jit.inline
def _meets_ellipsoid(axes: Any, gap: Vector, way: Vector, up: Vector) -> bool:
    """Only one whose centre is over the ray's origin counts, so a surface does not shade itself.

    This goes by the adjugate of its axes, since a flat one has no inverse.
    """
    a, b, c = axes
    p, q, r = cross(b, c), cross(c, a), cross(a, b)
    areas, misses = dot_each((p, q, r), way), dot_each(axes, cross(gap, way))
    is_ahead = dot(dot_each((p, q, r), gap), areas) > 0
    return (dot(misses, misses) < dot(areas, areas)) & is_ahead & (dot(gap, up) > 0)


@jit.inline
def _is_open(passed: Vector) -> bool:
    return passed[0] + passed[1] + passed[2] > constants.LEAST_PASSED


@jit.inline
def _past_copy(shapes: Any, scene: Any, copy: int, ray: Any, stack: Array, so_far: Any) -> Any:
    """Add one copy of a shape to the colours that have passed so far, and to the leaves visited."""
    (origin, way, up), ((x, y, z), shift), (passed, leaves) = ray, _matrix(scene[0], copy), so_far
    origin, way = combine(dot_each((x, y, z), origin), _ONE, shift, _ONE), dot_each((x, y, z), way)
    up = dot_each((cross(y, z), cross(z, x), cross(x, y)), up)
    up = scaled(up, _ONE if dot(up, way) > 0 else -_ONE)  # the copy may be mirrored
    tint, is_cloud = _three(scene[0], copy + 4 * COPY_PASSED), scene[0][copy + 4 * COPY_IS_CLOUD]
    root, slabs = 4 * (scene[1][copy + 4 * COPY_PASSED + 3] - INDEX_BASE), _slabs(origin, way)
    state = root, _children_met(shapes[0], root, slabs), 0
    while _is_open(passed) and leaves < constants.MOST_LEAVES:
        first, count, state = _next_leaf(shapes, slabs, stack, state)
        if not count:
            break
        leaves += 1
        for item in range(first, first + 12 * count, 12):
            axes, point = _matrix(shapes[0], item)
            gap = combine(point, _ONE, origin, -_ONE)
            if (
                _meets_ellipsoid(axes, gap, way, up)
                if is_cloud
                else _meets_triangle(axes, gap, way)
            ):
                passed = passed[0] * tint[0], passed[1] * tint[1], passed[2] * tint[2]
    return passed, leaves + 1


@jit.inline
def _past_scene(shapes: Any, scene: Any, ray: Any, stacks: Any) -> Vector:
    """The share of each colour that gets through."""
    passed, leaves, slabs = (_ONE, _ONE, _ONE), 0, _slabs(ray[0], ray[1])
    state = 0, _children_met(scene[0], 0, slabs), 0
    while _is_open(passed) and leaves < constants.MOST_LEAVES:
        copy, count, state = _next_leaf(scene, slabs, stacks[0], state)
        if not count:
            break
        passed, leaves = _past_copy(shapes, scene, copy, ray, stacks[1], (passed, leaves))
    return passed


@jit.kernel
def _trace(
    receivers: Array, rays: Array, scene: Any, shapes: Any, has_one_side: bool, seen: Array
) -> None:
    stacks = np.empty(constants.TREE_DEPTH, np.int64), np.empty(constants.TREE_DEPTH, np.int64)
    axis, rise, count = _three(rays[0], 0), rays[0, 3], (len(rays) - 1) // SKY_RAYS
    columns, ways = receivers.ravel(), rays.ravel()
    for i in range(len(receivers) * WIDTH):
        block, lane = divmod(i, WIDTH)
        at = block * receivers.shape[1] * WIDTH + lane
        p, n = (
            _three(columns, at + POINT * WIDTH, WIDTH),
            _three(columns, at + NORMAL * WIDTH, WIDTH),
        )
        flat, cosine = receivers[block, FLATNESS, lane], dot(n, axis)
        up = combine(n, flat if cosine > 0 else -flat, axis, _ONE - flat)
        up = scaled(up, _ONE / np.sqrt(dot(up, up)))
        origin = combine(p, _ONE, up, rise * receivers[block, THICKNESS, lane])
        # Light from this far behind a wall would not count, as in `shading`.
        is_behind = flat > constants.WALL_FLATNESS and cosine < 2 * (flat - 1) * constants.WALL_FADE
        is_wanted = dot(origin, origin) < 1e30 and not (has_one_side and is_behind)
        total = _ZERO, _ZERO, _ZERO
        for k in range(count if is_wanted else 0):
            way = _three(ways, 4 * (1 + i % SKY_RAYS * count + k))
            under = min(dot(up, way), _ZERO)  # a ray into the surface is mirrored out of it
            ray = origin, combine(way, _ONE, up, -under - under), up
            total = combine(total, _ONE, _past_scene(shapes, scene, ray, stacks), _ONE)
        for c in range(seen.shape[1]):
            seen[block, c, lane] = np.int32(total[c] * LIT / count + 0.5)
