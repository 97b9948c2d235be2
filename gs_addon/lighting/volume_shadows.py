"""Finds how much of a lamp's light reaches each point through volumes, by Beer's law."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..core import jit
from ..core.arrays import Array
from ..raster import simd
from ..raster.simd import F32x16
from ..raster.simd_types import WIDTH
from ..raster.vectors import combine, cross, dot, dot_each, scaled
from . import lanes
from .constants import VOLUME_TAPS
from .lanes import Vectors, full3
from .scene import EXTINCTION, MARCH, Lamp, Volume
from .shadows import LIT

_FAR = 1e15  # of a sun


@dataclass(frozen=True)
class VolumeShadow:
    """Of one volume, from one lamp."""

    lamp: Lamp = field(compare=False)
    geometry: Hashable  # the lamp's
    volume: Volume


def transmittance(receivers: Array, shadows: Sequence[VolumeShadow]) -> Array:
    """(blocks, 3, 16) uint8, up to `LIT`, for a table of receivers."""
    passed = np.ones((len(receivers), 3, WIDTH), np.float32)
    for each in shadows:
        packed = each.volume.packed(each.lamp)
        _dim(receivers, np.array(each.lamp.place, "f"), packed, each.volume.densities, passed)
    return (passed * LIT + 0.5).astype(np.uint8)


@jit.inline
def _between(a: F32x16, b: F32x16, share: F32x16) -> F32x16:
    return a + (b - a) * share


@jit.inline
def _cell(place: F32x16, count: int) -> tuple[F32x16, F32x16, F32x16]:
    """The voxel before a place, the way to the next one, and the share of that way."""
    place = lanes.clamp(place - 0.5, 0, count - 1)
    before = simd.floor(place)
    return before, simd.minimum(count - 1 - before, 1), place - before


@jit.inline
def _density_at(densities: Array, p: Vectors) -> F32x16:
    nx, ny, nz = densities.shape
    (x, dx, u), (y, dy, v), (z, dz, w) = _cell(p[0], nx), _cell(p[1], ny), _cell(p[2], nz)
    first, total = (x * ny + y) * nz + z, simd.full(0)
    for side in range(2):
        at = first + dx * (side * ny * nz)
        near = _between(simd.gather(densities, at), simd.gather(densities, at + dz), w)
        at += dy * nz
        far = _between(simd.gather(densities, at), simd.gather(densities, at + dz), w)
        total += _between(near, far, v) * (u if side else 1 - u)
    return total


@jit.inline
def _optical_depth(densities: Array, p: Vectors, ray: Vectors, end: F32x16, stride: Any) -> F32x16:
    """The integral of the density along p + t ray, in voxels, for t from 0 to `end`."""
    start = simd.full(0)
    for axis in range(3):
        gain = 1 / simd.where(simd.absolute(ray[axis]) > 1e-20, ray[axis], 1e-20)
        a, b = (0 - p[axis]) * gain, (densities.shape[axis] - p[axis]) * gain
        start, end = simd.maximum(simd.minimum(a, b), start), simd.minimum(simd.maximum(a, b), end)
    left = simd.maximum(end - start, 0)
    if densities.size == 1:
        return left * densities[0, 0, 0]
    step, total = stride / simd.sqrt(dot(ray, ray)), simd.full(0)
    for _ in range(sum(densities.shape)):
        if not simd.movemask(left > 0):
            break
        length = simd.minimum(left, step)
        middle = combine(p, 1.0, ray, start + left - 0.5 * length)
        total, left = total + length * _density_at(densities, middle), left - length
    return simd.maximum(total, 0)


@jit.kernel
def _dim(receivers: Array, source: Array, volume: Array, densities: Array, passed: Array) -> None:
    """`source` is the lamp's homogeneous place, and `volume` is packed."""
    rows = full3(volume[0]), full3(volume[1]), full3(volume[2])
    radius, stride, rays = volume[MARCH, 0], volume[MARCH, 1], int(volume[MARCH, 2])
    sums = simd.stack(3)
    for block in range(len(receivers)):
        point = lanes.get3(receivers, block, lanes.POINT)
        to = combine(full3(source), 1.0, point, -source[3])
        p = combine(dot_each(rows, point), 1.0, full3(volume[:, 3]), 1.0)
        across = lanes.unit(cross(to, full3((0.8, 0.6, 0.0))))
        along = lanes.unit(cross(to, across))
        sums[0] = sums[1] = sums[2] = simd.full(0)
        for k in range(rays):
            aside = combine(across, VOLUME_TAPS[k, 0], along, VOLUME_TAPS[k, 1])
            way = combine(to, 1.0, aside, radius)
            length = simd.sqrt(dot(way, way))
            ray = dot_each(rows, scaled(way, 1 / length))
            depth = _optical_depth(
                densities, p, ray, length if source[3] else simd.full(_FAR), stride
            )
            for c in range(3):
                sums[c] += lanes.exp_of_minus(depth * volume[EXTINCTION, c])
        for c in range(3):
            lanes.put(passed, block, c, lanes.get(passed, block, c) * sums[c] / rays)
