"""Finds how much of a lamp each point sees, with shadow maps that soften as the lamp grows.

The filter is that of percentage-closer soft shadows (Fernando 2005).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core import jit
from ..core.arrays import Array
from ..raster import simd
from ..raster.simd import F32x16
from ..raster.simd_types import WIDTH
from ..raster.vectors import combine, dot, dot_each, scaled
from . import constants, lanes
from .constants import FEW_TAPS, MANY_TAPS, SEARCH_TAPS
from .depth_maps import DepthMap
from .scene import OPAQUE, Triple, channels_of

LIT = 255  # the visibility of a point that sees the whole lamp
_PENDING = -1.0
_CUBE = 6


@dataclass(frozen=True, eq=False)
class Shadow:
    """One lamp's maps of the splats, or of one `MeshLayer`, as `map_cameras.cameras` lists them."""

    maps: Sequence[DepthMap]
    radius: float  # the lamp's
    of_meshes: bool = False
    opacity: Triple = OPAQUE
    tolerance: float = 1.0  # multiplies the bias. With any other, corners are not looked for.


def visibility(receivers: Array, shadows: Sequence[Shadow], of_pixels: bool = False) -> Array:
    """(blocks, 1 or 3, 16) uint8, up to `LIT`, for a table of receivers."""
    channels = channels_of(shadow.opacity for shadow in shadows)
    seen = np.full((len(receivers), channels, WIDTH), LIT, np.uint8)
    clear = np.ones((len(receivers), WIDTH) if shadows else 0, np.float32)
    for shadow in shadows:
        maps, of_meshes = shadow.maps, shadow.of_meshes
        blocked = np.full((len(receivers), WIDTH), _PENDING, np.float32)
        coarsest = len(maps) - (_CUBE if len(maps) >= _CUBE else 1)  # the first of those
        blur = of_pixels * (constants.MESH_BLUR if of_meshes else constants.SPLAT_BLUR)
        rules = float(shadow.radius), shadow.tolerance, blur, of_meshes
        for index, each in enumerate(maps):
            if not _filter(receivers, each, *rules, of_meshes and index < coarsest, blocked):
                break
        _dim(seen, clear, blocked, np.array(shadow.opacity, np.float32))
    return seen


@jit.kernel
def _dim(seen: Array, clear: Array, blocked: Array, opacity: Array) -> None:
    """Casters first cover what is still `clear` of the lamp, or those that abut would leak."""
    passed = simd.stack(1)
    for block in range(len(seen)):
        at = block * WIDTH
        covers, free = simd.maximum(simd.load(blocked, at), 0), simd.load(clear, at)
        if not simd.movemask(covers > 0):
            continue
        beside = simd.minimum(covers, free)
        behind = (covers - beside) / simd.maximum(1 - free, 1e-6)
        simd.store(clear, at, free - beside)
        for c in range(seen.shape[1]):
            old = simd.load_bytes(seen, (block * seen.shape[1] + c) * WIDTH)
            lost = opacity[c] * (beside * LIT + behind * (old - free * LIT))
            passed[0] = lanes.clamp(old - lost + 0.5, 0, LIT)
            for i in range(WIDTH):
                seen[block, c, i] = np.int32(simd.scalars(passed)[i])


@jit.inline
def _look(depth: Array, receiver: Any, dx: F32x16, dy: F32x16, limit: F32x16) -> Any:
    """A texel near a receiver: its height over that one's plane, in biases, and its depth.

    The height is 0 unless the depth is under the limit.
    """
    x, y, z, plane, base = receiver
    column, line = simd.floor(x + dx), simd.floor(y + dy)
    height, width = depth.shape
    at = lanes.clamp(line, 0, height - 1) * width + lanes.clamp(column, 0, width - 1)
    found = simd.minimum(simd.gather(depth, at), limit)
    dx, dy = column - x + 0.5, line - y + 0.5
    rise = (plane[0] * dx + plane[1] * dy) * (base[0] + base[1] * found) + plane[2] * (found - z)
    return simd.where(found < limit, rise, 0), found


@jit.inline
def _tap(depth: Array, receiver: Any, dx: F32x16, dy: F32x16) -> tuple[F32x16, F32x16]:
    """How far a texel near a receiver blocks it, from 0 to 1, and the texel's depth.

    What counts is its height over the receiver's plane, so a wide filter needs no more bias.
    """
    rise, found = _look(depth, receiver, dx, dy, receiver[2])
    return lanes.clamp(rise - 1, 0, 1), found


@jit.inline
def _low_tap(depth: Array, receiver: Any, dx: F32x16, dy: F32x16, limit: F32x16) -> F32x16:
    """As `_tap`, but for what is from half a bias to a few biases high."""
    rise = _look(depth, receiver, dx, dy, limit)[0]
    return lanes.clamp(simd.minimum(2 * rise - 1, 2 - rise * (1 / constants.CORNER_HEIGHT)), 0, 1)


@jit.inline
def _in_corner(depth: Array, receiver: Any, blocked: F32x16, raised: Any, width: F32x16) -> F32x16:
    """How far the foot of a wall blocks a receiver, which the bias hides from `_tap`.

    The same wall blocks a point over the receiver. `raised` is that point's offset and depth.
    `blocked` is what is known so far, which spares most receivers the work.
    """
    (dx, dy, limit), total = raised, simd.full(0)
    is_near = blocked + _low_tap(depth, receiver, dx, dy, limit) > 0
    is_open = is_near & (blocked < 1 - constants.STRAY_SHARE)
    for k in range(len(FEW_TAPS) if simd.movemask(is_open) else 0):
        x, y = dx + width * FEW_TAPS[k, 0], dy + width * FEW_TAPS[k, 1]
        total += _low_tap(depth, receiver, x, y, limit)
    # A wall blocks more than half of the taps, and a stray splat fewer.
    return simd.where(is_open, simd.maximum(total * (2 / len(FEW_TAPS)) - 1, 0), 0)


@jit.inline
def _over_disc(depth: Array, receiver: Any, taps: Array, width: F32x16) -> tuple[F32x16, F32x16]:
    """The mean of the taps, and the mean depth of those that block."""
    count = total = simd.full(0)
    for k in range(len(taps)):
        share, found = _tap(depth, receiver, width * taps[k, 0], width * taps[k, 1])
        count, total = count + share, total + share * found
    return count / len(taps), total / count


@jit.inline
def _spline(place: F32x16, step: int) -> F32x16:
    t = place - simd.floor(place)
    return 0.5 + t * (1 - t) if step == 0 else 0.5 * (t * t if step > 0 else (1 - t) * (1 - t))


@jit.inline
def _over_square(depth: Array, receiver: Any) -> F32x16:
    total = simd.full(0)
    for k in range(9):
        i, j = k % 3 - 1, k // 3 - 1
        share = _tap(depth, receiver, simd.full(i), simd.full(j))[0]
        total += share * _spline(receiver[0], i) * _spline(receiver[1], j)
    return total


@jit.inline
def _raised(p: Any, offset: Any, focal: float, radius: float, orthographic: bool) -> Any:
    """For `_in_corner`, from a point and its offset in a map's view."""
    q = combine(p, 1.0, offset, 1.0)
    before, after = (simd.full(1), simd.full(1)) if orthographic else (1 / p[2], 1 / q[2])
    soft = simd.minimum(before * (radius / constants.SKY_RADIUS), 1)
    behind = soft * constants.CORNER_SOFT_DEPTH + (1 - soft) * constants.CORNER_HARD_DEPTH
    x, y, _ = combine(q, after * focal, p, before * -focal)
    return x, y, q[2] + behind / (before * focal)


@jit.kernel
def _filter(
    receivers: Array,
    source: DepthMap,
    radius: float,
    tolerance: float,
    blur: float,
    of_meshes: bool,
    has_coarser: bool,
    blocked: Array,
) -> bool:
    """Settle the pending receivers that this map is for, and say if any are left."""
    view, focal, orthographic, side, depth, left, top, nearest = source
    rows = lanes.full3(view[0]), lanes.full3(view[1]), lanes.full3(view[2])
    origin, most, remaining = lanes.full3(view[:, 3]), constants.MOST_RADIUS * side, 0
    inner, zero, one = side * (0.5 - constants.MAP_MARGIN), simd.full(0), simd.full(1)
    thick = constants.MESH_THICKNESS_BIAS if of_meshes else constants.THICKNESS_BIAS
    stray = 0.0 if of_meshes else constants.STRAY_SHARE
    rise = constants.PIXEL_RISE if blur and not of_meshes else 0.0  # a pixel's normal has a sign
    for block in range(len(receivers)):
        old = simd.load(blocked, block * WIDTH)
        if not simd.movemask(old < 0):
            continue
        p, n = lanes.get3(receivers, block, lanes.POINT), lanes.get3(receivers, block, lanes.NORMAL)
        thickness = lanes.get(receivers, block, lanes.THICKNESS)
        p = combine(dot_each(rows, combine(p, 1.0, n, rise * thickness)), 1.0, origin, 1.0)
        z, texel = p[2], (one if orthographic else p[2]) / focal
        x, y = p[0] / texel, p[1] / texel
        is_own = (old < 0) & (simd.absolute(x) < inner) & (simd.absolute(y) < inner) & (texel > 0)
        if not simd.movemask(is_own):
            remaining = 1
            continue
        # No penumbra is wider than that of the nearest blocker.
        width = (z - nearest) * (radius / (1.0 if orthographic else max(nearest, 1e-9))) / texel
        least = thickness * blur / texel
        if has_coarser:
            is_own = is_own & (simd.maximum(width, 0) <= most)
        elif not of_meshes:
            sun, lamp = constants.SUN_SEARCH * side * radius, constants.LAMP_SEARCH * radius
            width = simd.minimum(width, simd.full(sun) if orthographic else lamp / texel)
        remaining |= simd.movemask(simd.where(is_own, 0, old) < 0)
        x, y, width = x + (side / 2 - left), y + (side / 2 - top), lanes.clamp(width, least, most)
        beyond = simd.maximum(
            simd.maximum(0 - x, x - depth.shape[1]), simd.maximum(0 - y, y - len(depth))
        )
        is_open = is_own & (beyond < width + 1) & (z > nearest)
        result = zero
        if simd.movemask(is_open):
            ray = (zero, zero, one) if orthographic else scaled(p, 1 / z)
            n, flat = dot_each(rows, n), lanes.get(receivers, block, lanes.FLATNESS)
            n = combine(n, simd.where(dot(n, ray) < 0, flat, 0 - flat), lanes.unit(ray), flat - 1)
            bias = thick * thickness + constants.TEXEL_BIAS * texel
            up = lanes.unit(n)
            n = scaled(up, 1 / (tolerance * bias))
            plane = n[0] / focal, n[1] / focal, dot(n, ray)
            receiver = x, y, z, plane, ((one, zero) if orthographic else (zero, one))
            widths = width, radius / texel, least, most
            result = _softened(depth, receiver, is_open, widths, orthographic)
            if not of_meshes and tolerance == 1:
                height = constants.CORNER_BIASES * bias + constants.CORNER_TEXELS * texel
                raised = _raised(p, scaled(up, height * flat), focal, radius, orthographic)
                width = simd.maximum(least, constants.SHARP_RADIUS)
                result += flat * _in_corner(
                    depth, receiver, simd.where(is_open, result, 1), raised, width
                )
            result = lanes.clamp((result - stray) / (1 - 2 * stray), 0, 1)
        simd.store(blocked, block * WIDTH, simd.where(is_own, simd.where(is_open, result, 0), old))
    return remaining != 0


@jit.inline
def _softened(depth: Array, receiver: Any, is_open: Any, widths: Any, orthographic: bool) -> F32x16:
    """The share of the lamp that is blocked, in the lanes that are open."""
    search, radius, least, most = widths  # in texels: of the search, the lamp and the filter
    result, width, settled = simd.full(0), search, simd.maximum(least, constants.SHARP_RADIUS)
    is_soft = search > settled
    if simd.movemask(is_open & is_soft):
        result, blocker = _over_disc(depth, receiver, SEARCH_TAPS, search)
        is_open = is_open & ((search <= settled) | ((result > 0) & (result < 0.999)))
        width = radius * (receiver[2] - blocker) / (simd.full(1) if orthographic else blocker)
        width = simd.where(is_soft, lanes.clamp(width, least, most), search)
    is_sharp = is_open & (width <= constants.SHARP_RADIUS)
    if simd.movemask(is_sharp):
        result = simd.where(is_sharp, _over_square(depth, receiver), result)
    is_open = is_open & (width > constants.SHARP_RADIUS)
    is_narrow = is_open & (width <= constants.FEW_TAPS_RADIUS)
    if simd.movemask(is_narrow):
        result = simd.where(is_narrow, _over_disc(depth, receiver, FEW_TAPS, width)[0], result)
    is_wide = is_open & (width > constants.FEW_TAPS_RADIUS)
    if simd.movemask(is_wide):
        result = simd.where(is_wide, _over_disc(depth, receiver, MANY_TAPS, width)[0], result)
    return result
