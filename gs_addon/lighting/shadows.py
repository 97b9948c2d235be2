"""Finds how much of a lamp each point sees, with shadow maps that soften as the lamp grows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..core import jit
from ..core.arrays import Array
from ..raster import simd
from ..raster.simd_types import WIDTH
from ..raster.vectors import combine, dot, dot_each, scaled
from . import constants, filters, lanes
from .depth_maps import DepthMap
from .scene import OPAQUE, Triple, Viewer, channels_of, homogeneous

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


def visibility(receivers: Array, shadows: Sequence[Shadow], viewer: Viewer | None = None) -> Array:
    """(blocks, 1 or 3, 16) uint8, up to `LIT`. With a viewer, the receivers are its pixels."""
    channels = channels_of(shadow.opacity for shadow in shadows)
    seen = np.full((len(receivers), channels, WIDTH), LIT, np.uint8)
    clear = np.ones((len(receivers), WIDTH) if shadows else 0, np.float32)
    for shadow in shadows:
        _dim(seen, clear, _blocked(receivers, shadow, viewer), np.array(shadow.opacity, np.float32))
    return seen


def _blocked(receivers: Array, shadow: Shadow, viewer: Viewer | None = None) -> Array:
    """The (blocks, 16) shares of the lamp, or `_PENDING` outside all maps."""
    maps, of_meshes = shadow.maps, shadow.of_meshes
    blocked = np.full((len(receivers), WIDTH), _PENDING, np.float32)
    walled = blocked.copy()
    coarsest = len(maps) - (_CUBE if len(maps) >= _CUBE else 1)  # the first of those
    blur = bool(viewer) * (constants.MESH_BLUR if of_meshes else constants.SPLAT_BLUR)
    eye = np.array(homogeneous(viewer), np.float32)
    rules = eye, float(shadow.radius), shadow.tolerance, blur, of_meshes
    for index, each in enumerate(maps):
        if not _filter(receivers, each, *rules, of_meshes and index < coarsest, blocked, walled):
            break
    if not eye[3]:
        return blocked
    for share in constants.SIGHT_SHARES:
        rows = np.unique(np.flatnonzero(walled > blocked) // WIDTH)
        if not len(rows):
            return blocked
        air = receivers[rows]
        air[:, : lanes.NORMAL] += share * (eye[:3, None] - air[:, : lanes.NORMAL])
        air[:, lanes.FLATNESS :] = 0
        walled[rows] = np.minimum(walled[rows], _blocked(air, replace(shadow, radius=0)))
    return np.maximum(blocked, walled)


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


@jit.kernel
def _filter(
    receivers: Array,
    source: DepthMap,
    eye: Array,
    radius: float,
    tolerance: float,
    blur: float,
    of_meshes: bool,
    has_coarser: bool,
    blocked: Array,
    walled: Array,
) -> bool:
    """Settle the pending receivers that this map is for, and say if any are left.

    For the pixels of an `eye` that is not distant, `walled` gets what `filters.by_wall` gives.
    """
    view, focal, orthographic, side, depth, left, top, nearest = source
    rows = lanes.full3(view[0]), lanes.full3(view[1]), lanes.full3(view[2])
    origin, most, remaining = lanes.full3(view[:, 3]), constants.MOST_RADIUS * side, 0
    inner, zero, one = side * (0.5 - constants.MAP_MARGIN), simd.full(0), simd.full(1)
    thick = constants.MESH_THICKNESS_BIAS if of_meshes else constants.THICKNESS_BIAS
    stray = 0.0 if of_meshes else constants.STRAY_SHARE
    rise = constants.PIXEL_RISE if blur and not of_meshes else 0.0  # a pixel's normal has a sign
    least_cosine = constants.MESH_LEAST_COSINE if of_meshes else constants.PIXEL_COSINE * bool(rise)
    most_cosine = constants.MESH_MOST_COSINE if of_meshes else least_cosine
    sun, lamp = constants.SUN_SEARCH * side * radius, constants.LAMP_SEARCH * radius
    viewer = combine(dot_each(rows, lanes.full3(eye)), 1.0, origin, 1.0)
    lens = focal, orthographic, radius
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
        remaining |= simd.movemask(simd.where(is_own, 0, old) < 0)
        x, y, width = x + (side / 2 - left), y + (side / 2 - top), lanes.clamp(width, least, most)
        beyond = simd.maximum(
            simd.maximum(0 - x, x - depth.shape[1]), simd.maximum(0 - y, y - len(depth))
        )
        is_open = is_own & (beyond < width + 1) & (z > nearest)
        result = zero
        if simd.movemask(is_open):
            ray = (zero, zero, one) if orthographic else scaled(p, 1 / z)
            normal, flat = dot_each(rows, n), lanes.get(receivers, block, lanes.FLATNESS)
            to_lamp = scaled(lanes.unit(ray), -1.0)
            signed = flat if rise else simd.where(dot(normal, ray) < 0, flat, 0 - flat)
            up = lanes.unit(combine(normal, signed, to_lamp, 1 - flat))
            wanted = constants.MESH_TILT * radius / (texel * focal)
            wanted = lanes.clamp(wanted, least_cosine, most_cosine)
            up = combine(up, 1.0, to_lamp, simd.maximum(wanted - dot(up, to_lamp), 0))
            bias = thick * thickness + constants.TEXEL_BIAS * texel
            n = scaled(up, 1 / (tolerance * bias))
            plane = n[0] / focal, n[1] / focal, dot(n, ray)
            receiver = x, y, z, plane, ((one, zero) if orthographic else (zero, one))
            search = simd.full(sun) if orthographic else lamp / texel
            widths = search, width, radius / texel, least, most
            result = filters.softened(depth, receiver, is_open, widths, orthographic)
            if not of_meshes and tolerance == 1:
                raised = filters.raised(p, scaled(up, flat), (thickness, bias, texel, least), lens)
                corner = filters.in_corner(depth, receiver, simd.where(is_open, result, 1), raised)
                result += (1 - result) * flat * corner
            result = lanes.clamp((result - stray) / (1 - 2 * stray), 0, 1)
            is_lit = is_open & (result < 1)
            if eye[3] and simd.movemask(is_lit):
                toward = lanes.unit(combine(viewer, 1.0, p, -1.0))
                way = combine(lanes.unit(combine(normal, flat, toward, 1 - flat)), 1.0, toward, 1.0)
                air = p, way, constants.THICKNESS_BIAS * thickness + texel, texel
                found = filters.by_wall(depth, receiver, is_lit, air, lens)
                earlier = simd.load(walled, block * WIDTH)
                simd.store(walled, block * WIDTH, simd.where(is_lit, found, earlier))
        simd.store(blocked, block * WIDTH, simd.where(is_own, simd.where(is_open, result, 0), old))
    return remaining != 0
