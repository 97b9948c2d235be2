"""Splits a rendered picture into layers that each have one depth a pixel.

A depth pass holds one sample, but a pixel on a mesh's edge, or on a see-through material, shows two
surfaces, and splats can lie between them. The mist pass is filtered like the picture, so it says
how much of the pixel the nearer surface covers. Without it, the colours have to say.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...core import jit, pool
from ...core.arrays import Array
from ...core.camera import Camera

_STEP = 1.02  # depths further apart than this ratio are different surfaces
_NONE = 2e-3  # less coverage than this is rounding
_CELL = 8  # pixels along a side of the coarse depth image


class MistCurve(NamedTuple):
    """mist = clip((distance - start) / depth, 0, 1) ** power"""

    start: float = 0.0
    depth: float = 1.0
    power: float = 1.0


_PLAIN_MIST = MistCurve()


@dataclass(frozen=True, eq=False)
class Rendered:
    """A renderer's passes: float32, top row first, colours premultiplied and scene-linear."""

    rgba: Array  # (height, width, 4)
    depth: Array  # (height, width), infinite where there is only the world
    transparent: bool = False  # the world is left out of `rgba`
    mist: Array | None = None  # (height, width)
    mist_curve: MistCurve = _PLAIN_MIST
    world: Array | None = None  # (height, width, 3): the world's part of `rgba`
    blurred: bool = False  # by the lens or the shutter, which scatters the depth samples
    # Surfaces that are in `rgba` but in none of the passes above, and the nearest one's depth.
    blended: Array | None = None  # (height, width, 4)
    blended_depth: Array | None = None


@dataclass(frozen=True, eq=False)
class Layer:
    """The picture is the sum over its layers of `weights` × `rgba`."""

    pixels: Array | slice  # which of the flattened picture's pixels it has: m of them
    weights: Array  # (m, 1)
    rgba: Array  # (m, 4)
    depth: Array  # (height, width), and -inf at the pixels that it does not have


def split(scene: Rendered, camera: Camera) -> list[Layer]:
    """The furthest layer comes first, and has every pixel."""
    rgba, in_front = scene.rgba, []
    if scene.blended is not None and scene.blended_depth is not None:
        blended = scene.blended.reshape(-1, 4)
        pixels = np.flatnonzero((blended > 1e-5).any(axis=1))
        weights = blended[pixels, 3:].clip(_NONE, 1 - _NONE)
        rgba = rgba.copy()
        opaque = rgba.reshape(-1, 4)
        opaque[pixels] = (opaque[pixels] - blended[pixels]) / (1 - weights)
        known = scene.blended_depth < np.inf  # or else, as with hair, it goes in front
        depth = np.where(known, np.minimum(scene.blended_depth, scene.depth), np.float32(0))
        in_front.append(_sparse(pixels, weights, blended[pixels], depth))

    coverage, near_depth, far_depth, far = _find_edges(scene, rgba, camera)
    pixels = np.flatnonzero(coverage)
    coverage, far = coverage.reshape(-1, 1), far.reshape(-1, 4)
    weights = coverage[pixels]
    near = rgba.reshape(-1, 4)[pixels] - (1 - weights) * far[pixels]
    layers = [Layer(slice(None), 1 - coverage, far, far_depth)]
    layers.append(_sparse(pixels, weights, near, near_depth))
    for front in in_front:
        clear = np.ones_like(coverage)
        clear[front.pixels] -= front.weights
        for layer in layers:
            layer.weights[:] *= clear[layer.pixels]
    return [layer for layer in layers + in_front if len(layer.weights)]


def _sparse(pixels: Array, weights: Array, weighted: Array, depth: Array) -> Layer:
    own_depth = np.full(depth.shape, -np.inf, np.float32)
    own_depth.ravel()[pixels] = depth.ravel()[pixels]
    return Layer(pixels, weights, weighted / weights, own_depth)


class _Settings(NamedTuple):
    transparent: bool
    furthest: float  # the greatest finite depth in the picture
    # A pixel's distance is its depth times the length of (x - cx) / fx, (y - cy) / fy, 1.
    cx: float
    cy: float
    fx: float
    fy: float


def _find_edges(scene: Rendered, rgba: Array, camera: Camera) -> tuple[Array, Array, Array, Array]:
    depth = scene.depth
    parts = [(rows.start, rows.stop) for rows in pool.split(len(depth), 32, per_core=4)]
    ranges = np.empty((3, *depth.shape), np.float32)
    radius = 3 if scene.blurred else 1
    furthest = max(pool.run(lambda rows: _depth_ranges(*rows, depth, radius, ranges), parts))

    focal = (np.inf, np.inf) if camera.orthographic or camera.rays is not None else (camera.fx, camera.fy)
    settings = _Settings._make(
        [scene.transparent, *map(float, (furthest, camera.cx, camera.cy, *focal))]
    )
    mist = np.empty((0, 0), np.float32) if scene.mist is None else scene.mist
    world = np.empty((0, 0, 3), np.float32) if scene.world is None else scene.world
    inputs = rgba, depth, ranges, _nearest_around(ranges[0]), mist, scene.mist_curve, world
    outputs = np.empty_like(depth), np.empty_like(depth), np.empty_like(depth), np.empty_like(rgba)
    pool.run(lambda rows: _separate(*rows, settings, *inputs, *outputs), parts)
    return outputs


def _nearest_around(nearest: Array) -> Array:
    """A coarse guess at the depth of surfaces that the depth samples missed, or else 0."""
    height, width = nearest.shape
    cells = np.minimum.reduceat(nearest[::2], np.arange(0, height, _CELL) // 2)
    cells = np.minimum.reduceat(cells, np.arange(0, width, _CELL), axis=1)
    for _ in range(8):
        grown = np.pad(cells, 1, "edge")
        grown = np.minimum(np.minimum(grown[:-2], grown[2:]), grown[1:-1])
        grown = np.minimum(np.minimum(grown[:, :-2], grown[:, 2:]), grown[:, 1:-1])
        cells = np.where(cells < np.inf, cells, grown)
    return np.where(cells < np.inf, cells, np.float32(0))


@jit.kernel
def _depth_ranges(top: int, bottom: int, depth: Array, radius: int, ranges: Array) -> float:
    """The least, the greatest finite (or 0) and the greatest depth around each pixel."""
    height, width = depth.shape
    furthest = np.float32(0)
    for y in range(top, bottom):
        least, finite, most = ranges[0, y], ranges[1, y], ranges[2, y]
        for x in range(width):
            least[x], finite[x], most[x] = np.inf, 0, 0
        for other in range(max(y - radius, 0), min(y + radius + 1, height)):
            for dx in range(-radius, radius + 1):
                source, shift = depth[other, max(dx, 0) : width + min(dx, 0)], max(-dx, 0)
                for x in range(len(source)):
                    z, at = source[x], np.uint64(x + shift)
                    least[at] = z if z < least[at] else least[at]
                    most[at] = z if z > most[at] else most[at]
                    finite[at] = z if (z > finite[at]) & (z < np.inf) else finite[at]
        for x in range(width):
            furthest = max(furthest, finite[x])
    return float(furthest)


@jit.inline
def _mist_at(curve: MistCurve, distance: float) -> float:
    mist = min(max((distance - curve.start) / curve.depth, 0.0), 1.0)
    return mist if curve.power == 1 else mist**curve.power


@jit.inline
def _is_even(mist: Array, x: int, y: int, base: float) -> bool:
    """Whether the mist above a base is alike all round, unlike the fringe of a nearby edge."""
    most = 0.0
    for other_y in range(max(y - 1, 0), min(y + 2, mist.shape[0])):
        for other_x in range(max(x - 1, 0), min(x + 2, mist.shape[1])):
            most = max(most, mist[other_y, other_x])
    return most - base < 4 * (mist[y, x] - base)


@jit.inline
def _purest(x: int, y: int, depth: Array, bound: Array, split: float, side: int) -> tuple[int, int]:
    """A close pixel on one side of a depth, with its neighbours on that side too if possible."""
    best, best_x, best_y = -1, x, y
    for other_y in range(max(y - 3, 0), min(y + 4, depth.shape[0])):
        for other_x in range(max(x - 3, 0), min(x + 4, depth.shape[1])):
            if (depth[other_y, other_x] - split) * side > 0:
                score = 20 - (other_x - x) ** 2 - (other_y - y) ** 2
                score += 20 * ((bound[other_y, other_x] - split) * side > 0)
                if score > best:
                    best, best_x, best_y = score, other_x, other_y
    return best_x, best_y


@jit.kernel
def _separate(
    top: int,
    bottom: int,
    settings: _Settings,
    rgba: Array,
    depth: Array,
    ranges: Array,
    around: Array,
    mist: Array,
    curve: MistCurve,
    world: Array,
    coverage: Array,
    near_depth: Array,
    far_depth: Array,
    far_rgba: Array,
) -> None:
    least, most = ranges[0], ranges[2]
    for y in range(top, bottom):
        for x in range(depth.shape[1]):
            coverage[y, x], far_depth[y, x] = 0, depth[y, x]
            for c in range(4):
                far_rgba[y, x, c] = rgba[y, x, c]
            near, far = 1.0 * least[y, x], 1.0 * most[y, x]
            share = -1.0  # of the nearer surface, once it is known

            if mist.size:
                seen = mist[y, x]
                if near == np.inf:
                    if seen > 1 - _NONE:
                        continue
                    near = around[y // _CELL, x // _CELL]
                across, down = (x - settings.cx) / settings.fx, (y - settings.cy) / settings.fy
                slant = np.sqrt(1 + across * across + down * down)
                surface = max(1.0 * ranges[1, y, x], near)
                near_mist = _mist_at(curve, near * slant)
                far_mist = _mist_at(curve, surface * slant)
                if seen > far_mist * _STEP + 1e-5:
                    # Something shows that lies beyond every surface here.
                    if (
                        far == np.inf
                        or rgba[y, x, 3] < 1 - _NONE
                        or (world.size and world[y, x, 0] + world[y, x, 1] + world[y, x, 2] > 0)
                        or seen > _mist_at(curve, settings.furthest * slant) + 0.1
                    ):
                        far, far_mist = np.inf, 1.0
                    elif far < near * _STEP and seen < 1 and _is_even(mist, x, y, far_mist):
                        # A surface behind a see-through one. Only the mean depth is known.
                        mean = (seen ** (1 / curve.power) * curve.depth + curve.start) / slant
                        far, share = 2 * mean - near, 0.5
                elif far_mist < 1 - _NONE:
                    far = surface
                else:
                    far_mist = 1.0 if far == np.inf else far_mist
                if share < 0 and far_mist > near_mist * _STEP + 1e-5:
                    share = min(max((far_mist - seen) / (far_mist - near_mist), 0.0), 1.0)
            if not far > near * _STEP:
                continue

            middle = min(near * 1.5, (near + far) / 2)
            far_x, far_y = _purest(x, y, depth, least, middle, 1)
            if far == np.inf and settings.transparent and (share < 0 or rgba[y, x, 3] > 0):
                share = min(rgba[y, x, 3], 1.0)
            if share < 0:
                # Where the pixel's colour lies between those of the two surfaces.
                near_x, near_y = _purest(x, y, depth, most, middle, -1)
                along, length = 1e-6 * (depth[y, x] < middle), 1e-6
                for c in range(3):
                    span = rgba[near_y, near_x, c] - rgba[far_y, far_x, c]
                    along += (rgba[y, x, c] - rgba[far_y, far_x, c]) * span
                    length += span * span
                share = along / length

            if not _NONE < share < 1 - _NONE:
                if share <= _NONE:
                    far_depth[y, x] = far
                elif depth[y, x] > middle:
                    far_depth[y, x] = near
                continue
            coverage[y, x], near_depth[y, x], far_depth[y, x] = share, near, far
            for c in range(4):
                if far < np.inf or not (settings.transparent or world.size):
                    behind = rgba[far_y, far_x, c]
                elif settings.transparent:
                    behind = 0.0
                else:
                    behind = world[y, x, c] / (1 - share) if c < 3 else 1.0
                # The nearer surface cannot have less than no light.
                far_rgba[y, x, c] = min(behind, rgba[y, x, c] / (1 - share))
