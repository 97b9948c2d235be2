"""Finds the surface that each pixel shows, and the large splats that belong to it.

A first walk along a tile's list averages the splats in the middle of each pixel's blend. At an
outline that gives a point in the air, to which no splat belongs, so soft edges keep their light.
A second walk sums the colours of those that do belong.
"""

from typing import Any

import numpy as np

from ..core import constants as picture
from ..core import jit
from ..core.arrays import Array
from ..core.constants import SH_0
from ..raster import cpu, pixels, simd
from ..raster.pixels import BATCH, BLOCKS
from ..raster.projection import DEPTH, TO_BASE_2, UX, UY, VY, Pinhole
from ..raster.simd import F32x16
from ..raster.vectors import combine, dot, dot_each, scaled
from . import constants, lanes
from .lanes import FLATNESS, NORMAL, POINT, RECEIVER_COLUMNS, THICKNESS
from .shadows import LIT

# The columns of a table of colours: their means as drawn and as captured, and their weight.
DRAWN, CAPTURED, WEIGHT, COLOUR_COLUMNS = 0, 3, 6, 7
_ROUGHNESS = 7  # the sum of how far the splats of a surface lie from its plane
_TRUST, _SUMS = RECEIVER_COLUMNS + 1, RECEIVER_COLUMNS + 2  # after a receiver's columns and weight
_ROOM = _SUMS * BLOCKS


@jit.inline
def _largeness(gaussians: Array, i: int) -> float:
    ux, uy, vy = gaussians[i, UX], gaussians[i, UY], gaussians[i, VY]
    size = np.sqrt(TO_BASE_2 * (ux * ux + uy * uy + vy * vy)) / (ux * vy)
    t = min(max(size / constants.LARGE_SIZE - 1, 0.0), 1.0)
    return t * t * (3 - 2 * t)


@jit.kernel
def has_large(starts: Array, entries: Array, gaussians: Array, first: int, stop: int) -> Array:
    found = np.zeros(len(starts) - 1, np.bool_)
    for tile in range(len(found)):
        for i in entries[starts[tile] : starts[tile + 1]]:
            if first <= i < stop and _largeness(gaussians, i) > 0:
                found[tile] = True
                break
    return found


@jit.inline
def _alpha(ellipse: Any, depth: float, block: int, max_depths: F32x16) -> F32x16:
    xs, ys = pixels.block_pixels(block)
    alpha = pixels.evaluate_gaussian(ellipse, xs, ys)[2]
    shows = (alpha >= picture.MIN_ALPHA) & (max_depths[block] >= depth)
    return simd.where(shows, simd.minimum(alpha, picture.MAX_ALPHA), 0)


@jit.inline
def _share_of_surface(before: F32x16, after: F32x16) -> F32x16:
    """Of a splat that lowers the transmittance so."""
    start = simd.minimum(before, constants.SURFACE_START)
    return simd.maximum(start - simd.maximum(after, constants.SURFACE_END), 0)


@jit.inline
def _three(table: Array, place: int, column: int) -> tuple[float, float, float]:
    i, lane = place >> 4, place & 15
    return table[i, column, lane], table[i, column + 1, lane], table[i, column + 2, lane]


@jit.inline
def _add(sums: F32x16, at: int, values: Any, weight: F32x16) -> None:
    sums[at] += weight * values[0]
    sums[at + 1] += weight * values[1]
    sums[at + 2] += weight * values[2]


@jit.inline
def _find_surface(
    entries: Array, gaussians: Array, cloud: Any, eye: Array, tile: Any, sums: F32x16
) -> None:
    """Sum the receivers of the splats that take each pixel through the middle of its blend.

    Their normals face the homogeneous `eye`, and count for less where they are nearly edge-on.
    """
    first, places, table = cloud[:3]
    left, top, max_depths, transmittance, active = tile
    for k in range(len(entries)):
        if not active:
            break
        cpu.prefetch(gaussians, np.int64(entries[min(k + BATCH, len(entries) - 1)]) * 8)
        i = entries[k]
        blocks = pixels.touched_blocks(gaussians, i, left, top) & active
        if not blocks:
            continue
        is_own = first <= i < first + len(places)
        place = places[i - first] if is_own else 0
        point, normal = _three(table, place, POINT), _three(table, place, NORMAL)
        view = combine((eye[0], eye[1], eye[2]), np.float32(1), point, -eye[3])
        facing = dot(normal, view) / (constants.SURE_FACING * np.sqrt(dot(view, view)))
        normal = scaled(normal, np.float32(min(max(facing, -1), 1)))
        rest = table[place >> 4, FLATNESS, place & 15], table[place >> 4, THICKNESS, place & 15], 1
        ellipse = pixels.ellipse_of(gaussians, i, left, top)
        while blocks:
            block = cpu.trailing_zeros(blocks)
            blocks &= blocks - 1
            before, at = transmittance[block], block * _SUMS
            after = before * (1 - _alpha(ellipse, gaussians[i, DEPTH], block, max_depths))
            transmittance[block] = after
            active ^= np.int64(simd.movemask(after > constants.SURFACE_END) == 0) << block
            if is_own:
                weight = _share_of_surface(before, after)
                _add(sums, at + POINT, point, weight)
                _add(sums, at + NORMAL, normal, weight)
                _add(sums, at + FLATNESS, rest, weight)


@jit.inline
def _place_surface(sums: F32x16, block: int, pixel: Any, camera: Pinhole, to_world: Array) -> None:
    """Turn a block's sums into receivers, where its rays meet their mean planes.

    `pixel` has their x, y and scene depth. A splat may reach into a mesh, but its light must not.
    """
    at, (xs, ys, max_depth) = block * _SUMS, pixel
    share = 1 / sums[at + RECEIVER_COLUMNS]
    mean = scaled((sums[at + POINT], sums[at + POINT + 1], sums[at + POINT + 2]), share)
    normal = sums[at + NORMAL], sums[at + NORMAL + 1], sums[at + NORMAL + 2]
    # It means little where this capture is a small part of the pixel, or has no sure side.
    sums[at + _TRUST] = lanes.smooth(simd.sqrt(dot(normal, normal)) / constants.SURE_WEIGHT)
    normal = lanes.unit(normal)
    rows = lanes.full3(to_world[0]), lanes.full3(to_world[1]), lanes.full3(to_world[2])
    x, y = (xs - camera.cx) / camera.fx, (ys - camera.cy) / camera.fy
    flat = np.float32(camera.orthographic)
    origin = combine(dot_each(rows, (x, y, 0)), flat, lanes.full3(to_world[:, 3]), 1.0)
    deeper = dot_each(rows, (x * (1 - flat), y * (1 - flat), 1))
    ray = lanes.unit(deeper)
    distance = dot(combine(mean, 1.0, origin, -1.0), ray)
    point = combine(origin, 1.0, ray, distance)
    cosine, flatness = dot(normal, ray), sums[at + FLATNESS] * share
    height = dot(normal, combine(mean, 1.0, point, -1.0)) * flatness
    normal = scaled(normal, simd.where(cosine > 0, -1, 1))
    sums[at + NORMAL], sums[at + NORMAL + 1], sums[at + NORMAL + 2] = normal
    least = (flat + (1 - flat) * distance) * (constants.LEAST_THICKNESS / camera.fx)
    sums[at + FLATNESS] = flatness
    sums[at + THICKNESS] = simd.maximum(sums[at + THICKNESS] * share, least)
    distance += height * cosine / (cosine * cosine + constants.GRAZING)
    distance = simd.minimum(max_depth * dot(deeper, ray) - constants.MESH_GAP * least, distance)
    point = combine(origin, 1.0, ray, distance)
    sums[at + POINT], sums[at + POINT + 1], sums[at + POINT + 2] = point


@jit.inline
def _base_colour(sh: Array, i: int) -> Any:
    red, green, blue = sh[i, 0, 0] * SH_0 + 0.5, sh[i, 0, 1] * SH_0 + 0.5, sh[i, 0, 2] * SH_0 + 0.5
    return np.float32(max(red, 0)), np.float32(max(green, 0)), np.float32(max(blue, 0))


@jit.inline
def _sum_colours(
    entries: Array,
    gaussians: Array,
    cloud: Any,
    colours: Any,
    tile: Any,
    surface: F32x16,
    sums: F32x16,
) -> None:
    """Sum the colours of the splats that take each pixel's light."""
    first, places, table, in_view, scales, stretch = cloud
    left, top, max_depths, transmittance, active = tile
    for k in range(len(entries)):
        if not active:
            break
        cpu.prefetch(gaussians, np.int64(entries[min(k + BATCH, len(entries) - 1)]) * 8)
        i = entries[k]
        blocks = pixels.touched_blocks(gaussians, i, left, top) & active
        if not blocks:
            continue
        is_own = first <= i < first + len(places)
        own = i - first if is_own else 0
        place = places[own]
        large = np.float32(_largeness(gaussians, i) * is_own)
        hidden = np.float32(is_own * (1 - in_view[place] / LIT))
        point = _three(table, place, POINT)
        size = stretch * max(abs(scales[own, 0]), abs(scales[own, 1]), abs(scales[own, 2]))
        reach = constants.SURFACE_REACH * size + table[place >> 4, THICKNESS, place & 15]
        gain = np.float32(1 / (3 * reach * reach))
        drawn, captured = _base_colour(colours[0], own), _base_colour(colours[1], own)
        ellipse = pixels.ellipse_of(gaussians, i, left, top)
        while blocks:
            block = cpu.trailing_zeros(blocks)
            blocks &= blocks - 1
            before, at = transmittance[block], block * _SUMS
            weight = before * _alpha(ellipse, gaussians[i, DEPTH], block, max_depths)
            transmittance[block] = before - weight
            is_open = before - weight > constants.LEAST_TRANSMITTANCE
            active ^= np.int64(simd.movemask(is_open) == 0) << block
            gap = surface[at] - point[0], surface[at + 1] - point[1], surface[at + 2] - point[2]
            normal = surface[at + NORMAL], surface[at + NORMAL + 1], surface[at + NORMAL + 2]
            if is_own:
                height = simd.absolute(dot(gap, normal))
                sums[at + _ROUGHNESS] += _share_of_surface(before, before - weight) * height
            if large + hidden > 0:
                share = lanes.clamp(4 / 3 - dot(gap, gap) * gain, 0, 1) * large
                # What shows through a surface, such as a reflection in it, is lit as that is.
                # It fades in, or a lit outline would light what lies behind it.
                weight *= simd.maximum(share, hidden * (1 - before * (1 / constants.SURFACE_END)))
                _add(sums, at + DRAWN, drawn, weight)
                _add(sums, at + CAPTURED, captured, weight)
                sums[at + WEIGHT] += weight


@jit.kernel
def walk(
    tiles: Array,
    first_tile: int,
    starts: Array,
    entries: Array,
    gaussians: Array,
    cloud: Any,
    colours: Any,
    camera: Pinhole,
    to_world: Array,
    eye: Array,
    scene_depth: Array,
    receivers: Array,
    out: Array,
) -> None:
    """Fill 64 blocks for each tile: receivers, and the colours that take their light."""
    surface, sums = simd.stack(_ROOM), simd.stack(_ROOM)
    transmittance, max_depths = simd.stack(BLOCKS), simd.stack(BLOCKS)
    for index, tile in enumerate(tiles):
        left, top, _, _ = window = pixels.window_of(first_tile + tile, scene_depth)
        listed, active = entries[starts[tile] : starts[tile + 1]], 0
        pixels.load_max_depths(scene_depth, window, max_depths)
        for item in range(_ROOM):
            surface[item] = sums[item] = simd.full(0)
        for block in range(BLOCKS):
            is_open = max_depths[block] >= gaussians[listed[0], DEPTH]
            transmittance[block] = simd.where(is_open, 1, 0)
            active |= int(simd.movemask(is_open) != 0) << block
        state = left, top, max_depths, transmittance, active
        _find_surface(listed, gaussians, cloud, eye, state, surface)
        for block in range(BLOCKS):
            xs, ys = pixels.block_pixels(block)
            pixel = xs + left, ys + top, max_depths[block]
            _place_surface(surface, block, pixel, camera, to_world)
            transmittance[block] = simd.where(surface[block * _SUMS + RECEIVER_COLUMNS] > 0, 1, 0)
        _sum_colours(listed, gaussians, cloud, colours, state, surface, sums)
        for block in range(BLOCKS):
            at, row = block * _SUMS, index * BLOCKS + block
            trust, weight = surface[at + _TRUST], sums[at + WEIGHT]
            roughness = sums[at + _ROUGHNESS] / surface[at + RECEIVER_COLUMNS]
            surface[at + THICKNESS] = simd.maximum(surface[at + THICKNESS], roughness)
            is_used = (weight * trust > 1e-3) & (simd.absolute(surface[at]) < 1e30)
            for column in range(RECEIVER_COLUMNS):
                lanes.put(receivers, row, column, simd.where(is_used, surface[at + column], np.nan))
            for column in range(WEIGHT):
                lanes.put(out, row, column, simd.where(is_used, sums[at + column] / weight, 0))
            lanes.put(out, row, WEIGHT, simd.where(is_used, weight * trust, 0))
