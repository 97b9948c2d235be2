"""Cameras for judging a capture that comes with none."""

import numpy as np

from . import axes
from .camera import Camera
from .splats import Splats


def orbit(splats: Splats, count: int, width: int = 960, height: int = 720) -> list[Camera]:
    """Around the bulk of the splats, at several heights. Strays and sky do not push them away."""
    means = splats.means[:: len(splats) // 100_000 + 1].astype(np.float64)
    centre = np.median(means, axis=0)
    radius = np.percentile(np.linalg.norm(means - centre, axis=1), 80)
    distance = 2.2 * (radius or 3 * float(splats.scales.max()) or 1)
    from_upright = axes.turn("Z", splats.up_axis)[:3, :3]
    cameras = []
    for index in range(count):
        around, above = 2 * np.pi * (index + 0.1) / count, np.radians((20, 45, 5)[index % 3])
        forward = -np.array(
            [*np.cos(above) * np.array([np.cos(around), np.sin(around)]), np.sin(above)]
        )
        right = np.array([-np.sin(around), np.cos(around), 0])
        to_view = np.eye(4)
        to_view[:3, :3] = np.array([right, np.cross(forward, right), forward]) @ from_upright.T
        to_view[:3, 3] = (0, 0, distance) - to_view[:3, :3] @ centre
        intrinsics = height, height, width / 2, height / 2
        cameras.append(Camera(width, height, to_view, *intrinsics, near=distance / 50))
    return cameras
