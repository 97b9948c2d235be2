"""The light that a surface of splats reflects from lamps, in the units of Cycles."""

from typing import Any

import numpy as np

from ..core import jit
from ..core.arrays import Array
from ..raster import simd
from ..raster.simd import F32x16
from ..raster.simd_types import WIDTH
from ..raster.vectors import combine, cross, dot, row, scaled
from . import constants, lanes
from .constants import OCTAGON, SPREAD_STEPS, SQUARE
from .lanes import Vectors, full3, smooth, unit
from .scene import ACROSS, ALONG, AXIS, CONE, ELLIPSE, FOG, POINT, POSITION, POWER, SHAPE, SUN
from .shadows import LIT

# The columns of a table of light: the radiance of a white diffuse surface, the highlight, and
# that radiance as it would be without meshes and as it is with them, for Catch Shadows.
DIFFUSE, HIGHLIGHT, OPEN, BLOCKED, LIGHT_COLUMNS = range(0, 15, 3)
# acos(x) / sqrt(1 - x) from 0 to 1, highest power first: a least-squares fit, within 2e-5.
_STEPS = np.linspace(0, 0.9999, 64)
_ARCCOS = np.polyfit(_STEPS, np.arccos(_STEPS) / np.sqrt(1 - _STEPS), 5)


@jit.inline
def _from_point(lamp: Array, offset: Vectors) -> Vectors:
    squared = dot(offset, offset)
    gain = 1 / (4 * np.pi * simd.maximum(squared, lamp[SHAPE, 1] ** 2) * simd.sqrt(squared))
    if lamp[CONE, 0] > -1:
        across, along, edge = row(lamp, ACROSS), row(lamp, ALONG), lamp[CONE, 0]
        x, y = dot(offset, across) / dot(across, across), dot(offset, along) / dot(along, along)
        z = dot(offset, row(lamp, AXIS))
        cosine = z / simd.sqrt(x * x + y * y + z * z)
        gain *= smooth((cosine - edge) / max((1 - edge) * lamp[SHAPE, 2], 1e-6))
    return scaled(offset, gain)


@jit.inline
def _angle_over_sine(cosine: F32x16) -> F32x16:
    x, total = simd.absolute(cosine), simd.full(0)
    for coefficient in _ARCCOS:
        total = total * x + coefficient
    acute = total / simd.sqrt(1 + x)
    return simd.where(cosine > 0, acute, np.pi / simd.sqrt(simd.maximum(1 - x * x, 1e-7)) - acute)


@jit.inline
def _from_area(lamp: Array, offset: Vectors) -> Vectors:
    across, along, is_round = row(lamp, ACROSS), row(lamp, ALONG), lamp[SHAPE, 0] == ELLIPSE
    total, height = full3((0, 0, 0)), dot(offset, row(lamp, AXIS))
    if lamp[CONE, 0] > 1e-3:  # the spread acts as the grid of a soft box does
        count = 0
        for k in range(SPREAD_STEPS**2):
            u = (2 * (k % SPREAD_STEPS) + 1) / SPREAD_STEPS - 1
            v = (2 * (k // SPREAD_STEPS) + 1) / SPREAD_STEPS - 1
            if not (is_round and u * u + v * v > 1):
                to = combine(offset, 1.0, combine(across, u, along, v), 1.0)
                squared, count = dot(to, to), count + 1
                tangent = simd.sqrt(simd.maximum(squared / (height * height) - 1, 0))
                share = simd.maximum(lamp[CONE, 1] - tangent, 0)
                total = combine(total, 1.0, to, share * height / (squared * squared))
        return scaled(total, simd.where(height > 0, 1 / (np.pi * count * lamp[CONE, 2]), 0))
    # Lambert's formula for a polygon. Crossing with the edge keeps a small one exact.
    corners = OCTAGON if is_round else SQUARE
    start = combine(offset, 1.0, combine(across, corners[0, 0], along, corners[0, 1]), 1.0)
    for k in range(1, len(corners)):
        u, v = corners[k, 0] - corners[k - 1, 0], corners[k, 1] - corners[k - 1, 1]
        edge = combine(across, u, along, v)
        end = combine(start, 1.0, edge, 1.0)
        gain = 1 / simd.sqrt(dot(start, start) * dot(end, end))
        gain *= _angle_over_sine(dot(start, end) * gain)
        total, start = combine(total, 1.0, cross(start, edge), gain), end
    quarter = cross(across, along)
    gain = 1 / (2 * np.pi * np.sqrt(dot(quarter, quarter)) * (np.pi if is_round else 4.0))
    return scaled(total, simd.where(height > 0, simd.where(dot(total, offset) > 0, gain, -gain), 0))


@jit.inline
def _highlight(n: Vectors, view: Vectors, to: Vectors, squared: F32x16, specular: float) -> F32x16:
    """GGX times the cosine, with the Fresnel term of the Principled BSDF's Specular IOR Level."""
    facing, lit, half = dot(n, view), dot(n, to), unit(combine(view, 1.0, to, 1.0))
    is_seen, facing, lit = facing * lit > 0, simd.absolute(facing), simd.absolute(lit)
    peak, grazing = dot(n, half) * dot(n, half) * (squared - 1) + 1, 1 - dot(view, half)
    masking = lit * simd.sqrt(facing * facing * (1 - squared) + squared)
    masking += facing * simd.sqrt(lit * lit * (1 - squared) + squared)
    head_on, fifth = 0.08 * specular, grazing * grazing * grazing * grazing * grazing
    fresnel = head_on + (min(4 * specular, 1.0) - head_on) * fifth
    return simd.where(is_seen, fresnel * squared * lit / (2 * np.pi * peak * peak * masking), 0)


@jit.inline
def _add(sums: F32x16, first: int, power: Vectors, shares: Any) -> None:
    """To each channel's light on a surface's front and back, and then without a surface."""
    for channel in range(3):
        for side in range(4):
            sums[first + 4 * channel + side] += shares[side] * power[channel]


@jit.inline
def _scattered(cosine: F32x16, strength: F32x16, flat: F32x16) -> F32x16:
    behind = lanes.clamp(cosine / (strength * -constants.WALL_FADE), 0, 1)
    is_wall = lanes.clamp(flat / constants.WALL_FLATNESS, 0, 1)
    return strength * constants.SCATTER * (1 - behind * is_wall)


@jit.inline
def _times(a: Vectors, b: Vectors) -> Vectors:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@jit.inline
def _seen(seen: Array, block: int, layer: int) -> F32x16:
    return simd.load_bytes(seen, (block * seen.shape[1] + layer) * WIDTH) * (1 / LIT)


@jit.inline
def _through_fog(lamp: Array, distance: F32x16) -> Vectors:
    red, green, blue = scaled(full3(row(lamp, FOG)), distance)
    return lanes.exp_of_minus(red), lanes.exp_of_minus(green), lanes.exp_of_minus(blue)


@jit.kernel
def shade(
    receivers: Array,
    lamps: Array,
    seen: Array,
    eye: Array,
    roughness: float,
    specular: float,
    fill: float,
    ceiling: Array,
    light: Array,
) -> None:
    """Fill a table of light for a table of receivers, and n packed lamps.

    `seen` is (blocks, 2 n + 1 or 4 n + 1, 16): each lamp's visibility past splats and, in grey or
    in colour, past objects, and then the viewer's. Where that is hidden, the brighter side counts.
    `eye` is homogeneous. With a `fill` the lamps are the sky, and Catch Shadows adds that to their
    power and ignores splats.
    Where there is no surface, the diffuse light is at most the (3,) `ceiling`.
    """
    sums, count = simd.stack(36), len(lamps)
    stride = 2 if seen.shape[1] == 2 * count + 1 else 4
    for block in range(len(receivers)):
        p, n = lanes.get3(receivers, block, lanes.POINT), lanes.get3(receivers, block, lanes.NORMAL)
        flat = lanes.get(receivers, block, lanes.FLATNESS)
        view, gloss = unit(combine(full3(eye), 1.0, p, -eye[3])), full3((0, 0, 0))
        for item in range(36):
            sums[item] = simd.full(0)
        for k in range(count if simd.movemask(dot(p, p) < 1e30) else 0):
            past_splats, red = _seen(seen, block, stride * k), _seen(seen, block, stride * k + 1)
            if not (fill or simd.movemask(past_splats > 0)):
                continue
            past_objects = red, red, red
            if stride == 4:
                past_objects = red, _seen(seen, block, 4 * k + 2), _seen(seen, block, 4 * k + 3)
            # The irradiance as a vector, for one watt.
            lamp, size = lamps[k], simd.full(lamps[k, SHAPE, 1])
            flux, power = full3(row(lamp, AXIS)), full3(row(lamp, POWER))
            if lamp[SHAPE, 0] != SUN:
                offset = combine(row(lamp, POSITION), 1.0, p, -1.0)
                is_point = lamp[SHAPE, 0] == POINT
                flux = _from_point(lamp, offset) if is_point else _from_area(lamp, offset)
                distance = simd.sqrt(dot(offset, offset))
                size = size / distance
                if max(row(lamp, FOG)) > 0:
                    power = _times(power, _through_fog(lamp, distance))
            strength, cosine = lanes.clamp(simd.sqrt(dot(flux, flux)), 0, 1e20), dot(flux, n)
            front, back = lanes.clamp(cosine, 0, strength), lanes.clamp(0 - cosine, 0, strength)
            around = _scattered(cosine, strength, flat), _scattered(0 - cosine, strength, flat)
            shares = front, back, around[0], around[1]
            arriving = scaled(_times(power, past_objects), past_splats)
            _add(sums, 0, arriving, shares)
            filled = combine(power, simd.full(1) if fill else past_splats, (1, 1, 1), fill)
            _add(sums, 12, filled, shares)
            _add(sums, 24, _times(filled, past_objects), shares)
            if specular > 0:
                squared = simd.minimum(size * size / 4 + (roughness**4 + 1e-3), 1)
                share = _highlight(n, view, scaled(flux, 1 / strength), squared, specular)
                gloss = combine(gloss, 1.0, arriving, simd.maximum(share * strength * flat, 0))
        # Near an outline, noise in the normal decides which side shows, so neither is ruled out.
        facing, in_view = dot(n, view), _seen(seen, block, stride * count)
        front = 1 - in_view * smooth((0 - facing - constants.SIDE_MARGIN) / constants.SIDE_FADE)
        back = 1 - in_view * smooth((facing - constants.SIDE_MARGIN) / constants.SIDE_FADE)
        flat = lanes.clamp(flat, 0, 1)
        for at in range(0, 36, 4):
            for side in range(2):
                limit = ceiling[at // 4] if at < 12 else np.inf
                scattered = simd.minimum(sums[at + 2 + side], limit) * (1 - flat)
                sums[at + side] = (sums[at + side] * flat + scattered) * (back if side else front)
        for channel in range(3):
            for index, column in enumerate((DIFFUSE, OPEN, BLOCKED)):
                at, chooser = 12 * index + 4 * channel, 12 * min(index, 1) + 4 * channel
                value = simd.where(sums[chooser] > sums[chooser + 1], sums[at], sums[at + 1])
                lanes.put(light, block, column + channel, value * (1 / np.pi))
        lanes.put3(light, block, HIGHLIGHT, gloss)
