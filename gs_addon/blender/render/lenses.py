"""The ray of each pixel, for Blender's panoramic lenses."""

import math

import bpy
import numpy as np

from ...core.arrays import Array
from ...core.camera import equirectangular_rays


def rays_of(lens: bpy.types.Camera, width: int, height: int, aspect: float) -> Array:
    """(height, width, 3), in view space, and zero outside the picture. `aspect` is the frame's."""
    # From -1 to 1, rightwards and downwards.
    x = ((np.arange(width, dtype=np.float32) + 0.5) / width * 2 - 1 + 2 * lens.shift_x)[None, :]
    y = ((np.arange(height, dtype=np.float32) + 0.5) / height * 2 - 1 - 2 * lens.shift_y)[:, None]
    kind = lens.panorama_type
    if kind == "EQUIRECTANGULAR":
        return equirectangular_rays(
            _spread(x, lens.longitude_min, lens.longitude_max),
            _spread(-y, lens.latitude_min, lens.latitude_max),
        )
    if kind == "CENTRAL_CYLINDRICAL":
        up = _spread(-y, lens.central_cylindrical_range_v_min, lens.central_cylindrical_range_v_max)
        return equirectangular_rays(
            _spread(x, lens.central_cylindrical_range_u_min, lens.central_cylindrical_range_u_max),
            np.arctan(up / lens.central_cylindrical_radius),
        )
    if kind == "EQUIANGULAR_CUBEMAP_FACE":
        x, y = np.tan(x * math.pi / 4), np.tan(y * math.pi / 4)
        return _round_the_axis(x, y, np.arctan(np.hypot(x, y)), math.pi)
    if kind == "FISHEYE_EQUIDISTANT":
        return _round_the_axis(x, y, np.hypot(x, y) * lens.fisheye_fov / 2, lens.fisheye_fov / 2)
    if kind == "MIRRORBALL":
        return _round_the_axis(x, y, _twice_arcsine(np.hypot(x, y)), math.pi)

    # The rest measure on the sensor, in millimetres.
    if lens.sensor_fit == "VERTICAL":
        across = lens.sensor_height * aspect
    else:
        across = lens.sensor_width * (min(aspect, 1) if lens.sensor_fit == "AUTO" else 1)
    x, y = x * across / 2, y * across / aspect / 2
    if kind == "FISHEYE_EQUISOLID":
        angle = _twice_arcsine(np.hypot(x, y) / (2 * lens.fisheye_lens))
    else:
        terms = [getattr(lens, f"fisheye_polynomial_k{power}") for power in range(4, -1, -1)]
        angle = -np.polyval(terms, np.hypot(x, y))
    return _round_the_axis(x, y, angle, lens.fisheye_fov / 2)


def _spread(place: Array, least: float, most: float) -> Array:
    return least + (place + 1) / 2 * (most - least)


def _twice_arcsine(value: Array) -> Array:
    return np.where(value <= 1, 2 * np.arcsin(np.minimum(value, 1)), 100)


def _round_the_axis(x: Array, y: Array, angle: Array, widest: float) -> Array:
    """Rays that leave the view axis by `angle`, toward (x, y)."""
    outwards = np.sin(angle) / np.maximum(np.hypot(x, y), 1e-20)
    rays = np.stack([x * outwards, y * outwards, np.cos(angle)], axis=2)
    rays[np.abs(angle) > widest] = 0
    return rays.astype(np.float32)
