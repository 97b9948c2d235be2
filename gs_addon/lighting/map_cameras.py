"""Aims shadow maps. Importing this loads no numba.

A capture is dense in its middle and reaches far, so nested maps are aimed at that middle.
"""

from typing import NamedTuple

import numpy as np

from ..core.arrays import Array, subsample
from ..core.camera import Camera
from .constants import MAP_MARGIN
from .scene import SUN, Lamp, Triple

_NESTING = 4.0  # the ratio of one map's reach to the next one's, where three maps will do
_FURTHEST = 300.0  # inner radii. Strays beyond that would leave float32 depths no precision.
_SUN_DISTANCE = 1000.0  # inner radii
_NEAREST = 0.7  # a map that reaches this share of the way to its lamp gives way to a cube


class Extent(NamedTuple):
    """Two spheres: round most of something, and round all of it."""

    middle: Triple
    inner: float
    outer: float


def middle_of(points: Array) -> tuple[Array, Array]:
    """The (3,) median of the finite points, and the distances of some of them from it."""
    some = subsample(points, 1 << 14).astype(np.float64)
    some = some[np.isfinite(some).all(axis=1)]
    some = some if len(some) else np.zeros((1, 3))
    middle = np.median(some, axis=0)
    return middle, np.linalg.norm(some - middle, axis=1)


def extent_of(points: Array) -> Extent:
    middle, distances = middle_of(points)
    inner = np.percentile(distances, 60)
    outer = min(1.25 * distances.max(), _FURTHEST * inner)
    return Extent(tuple(middle.tolist()), float(inner) + 1e-6, float(outer) + 1e-6)


def cameras(extent: Extent, lamp: Lamp, side: int, of_meshes: bool = False) -> list[Camera]:
    """From the finest to the coarsest: nested maps, and a cube for a lamp that is among them.

    Maps of splats are aimed at what receives their shadows. Those `of_meshes` are aimed at the
    meshes themselves, and wider ones follow for soft shadows that are larger than these.
    """
    middle, (_, inner, outer) = np.array(extent.middle), extent
    axis, position = np.array(lamp.axis), np.array(lamp.position)
    distance = np.linalg.norm(middle - position)
    count = int(np.clip(np.log(outer / inner) / np.log(_NESTING) + 1.6, 1, 3))
    reaches = list(np.geomspace(outer, inner, count)[::-1])
    if of_meshes and lamp.radius:
        reaches += [outer * _NESTING, outer * _NESTING**2]
    half = side * (0.5 - MAP_MARGIN)
    near = 1e-4 * inner if of_meshes else max(0.02 * inner, 0.5 * lamp.radius)

    def camera(eye: Array, axes: Array, focal: float) -> Camera:
        view = np.eye(4)
        view[:3, :3], view[:3, 3] = axes, -axes @ eye
        lens = float(focal), float(focal), side / 2, side / 2
        return Camera(side, side, view, *lens, float(near), orthographic=lamp.kind == SUN)

    if lamp.kind == SUN:
        # Splats beyond the eye are cut off, and a statue may stand in a far building's shadow.
        away = max(2 * outer, (1 if of_meshes else _SUN_DISTANCE) * inner)
        eye, axes = middle + axis * away, _axes_along(-axis)
        return [camera(eye, axes, half / reach) for reach in reaches]
    focals = [half * np.sqrt(distance**2 / r**2 - 1) for r in reaches if r < _NEAREST * distance]
    axes = _axes_along((middle - position) / distance) if focals else np.eye(3)
    found = [camera(position, axes, focal) for focal in focals]
    for turn in range(6) if len(found) < len(reaches) else ():
        axes = np.roll(np.eye(3), turn, axis=1) * (1 if turn < 3 else [[-1], [1], [-1]])
        found.append(camera(position, axes, 0.999 * half))  # so that the faces overlap
    return found


def _axes_along(forward: Array) -> Array:
    """They turn smoothly with a lamp, unless it shines straight up."""
    x, y, z = forward
    share = 1 / max(1 - z, 1e-9)
    right = np.array([1 - x * x * share, -x * y * share, x]) if z < 0.999 else np.eye(3)[0]
    right -= forward * (right @ forward)
    right /= np.linalg.norm(right)
    # Turned, since edges along the rows of a map would jump by whole texels.
    right = 0.96 * right + 0.28 * np.cross(forward, right)
    return np.array([right, np.cross(forward, right), forward])
