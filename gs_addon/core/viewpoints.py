"""Places cameras around things that come with none. +Z is up unless splats say otherwise."""

from dataclasses import replace

import numpy as np

from . import axes
from .arrays import Array
from .camera import Camera
from .splats import Splats

_FOCAL = 50 / 36  # picture widths: a 50 mm lens
_MARGIN = 1.05


def directions(count: int, lowest: float = -1.0, turn: float = 0.0) -> Array:
    """(count, 3) unit vectors, spread evenly over the part of the sphere with z above `lowest`."""
    z = 1 - (np.arange(count) + 0.5) / count * (1 - lowest)
    angles, radii = turn + np.arange(count) * np.pi * (3 - 5**0.5), np.sqrt(1 - z * z)
    return np.column_stack([radii * np.cos(angles), radii * np.sin(angles), z])


def seen_from(direction: Array) -> Array:
    """(4, 4): the turn into the view of an upright camera on this side, a unit vector."""
    right = np.cross((0, 0, 1) if abs(direction[2]) < 0.9999 else (0, 1, 0), direction)
    right = right / np.linalg.norm(right)
    to_view = np.eye(4)
    to_view[:3, :3] = right, np.cross(right, direction), -direction
    return to_view


def looking_at(point: Array, direction: Array, distance: float, size: int, focal: float) -> Camera:
    """A square camera that stands in this unit direction from the point."""
    to_view = seen_from(direction)
    to_view[:3, 3] = (0, 0, distance) - to_view[:3, :3] @ point
    return Camera(size, size, to_view, focal, focal, size / 2, size / 2, near=distance / 50)


def framing(points: Array, direction: Array, size: int) -> Camera:
    """A square camera on this side of the (n, 3) points, as near as shows them all."""
    centre = (points.min(axis=0) + points.max(axis=0)) / 2
    x, y, z = seen_from(direction)[:3, :3] @ (points - centre).T
    distance = float((np.maximum(abs(x), abs(y)) * 2 * _FOCAL * _MARGIN - z).max())
    distance = max(distance, -1.2 * float(z.min()))  # clear of a point that faces the camera
    camera = looking_at(centre, direction, distance, size, _FOCAL * size)
    return replace(camera, far=2 * (distance + float(z.max())))


def orbit(splats: Splats, count: int, width: int = 960, height: int = 720) -> list[Camera]:
    """Around the bulk of the splats, at several heights. Strays and sky do not push them away."""
    means = splats.means[:: len(splats) // 100_000 + 1].astype(np.float64)
    centre = np.median(means, axis=0)
    radius = np.percentile(np.linalg.norm(means - centre, axis=1), 80)
    distance = 2.2 * (radius or 3 * float(splats.scales.max()) or 1)
    cameras = []
    for index in range(count):
        around, above = 2 * np.pi * (index + 0.1) / count, np.radians((20, 45, 5)[index % 3])
        side = np.array([np.cos(around), np.sin(around), np.tan(above)]) * np.cos(above)
        to_view = seen_from(side) @ axes.turn(splats.up_axis)
        to_view[:3, 3] = (0, 0, distance) - to_view[:3, :3] @ centre
        intrinsics = height, height, width / 2, height / 2
        cameras.append(Camera(width, height, to_view, *intrinsics, near=distance / 50))
    return cameras
