"""Draws all that is seen from one point, as the image of a world texture."""

from collections.abc import Sequence

import numpy as np

from .. import raster
from ..core import axes, feedback
from ..core.arrays import Array
from ..core.camera import Camera
from ..core.extent import bulk_box
from ..core.instance import Instance

_NEAR = 0.02
_CLEARANCE = 0.01  # of the capture's size


def clear_of(instance: Instance, point: Array) -> Array:
    """The point, raised a little if it lies on the capture's surface, where it sees nothing."""
    means, matrix = instance.splats.means, instance.object_to_world
    sample = means[:: len(means) // 200_000 + 1] @ matrix[:3, :3].T + matrix[:3, 3]
    clearance = _CLEARANCE * np.ptp(bulk_box(sample), axis=0).max()
    is_buried = (np.linalg.norm(sample - point, axis=1) < clearance / 2).any()
    return point + np.array([0, 0, 2 * clearance * is_buried])


def panorama(instances: Sequence[Instance], eye: Array, width: int) -> Array:
    """(width / 2, width, 4) premultiplied display values, +Z at the top and +X in the middle."""
    height, side = width // 2, width // 3
    around = (0.5 - (np.arange(width, dtype=np.float32) + 0.5) / width) * 2 * np.pi
    above = (0.5 - (np.arange(height, dtype=np.float32)[:, None] + 0.5) / height) * np.pi
    rays = np.stack(
        np.broadcast_arrays(
            np.cos(above) * np.cos(around), np.cos(above) * np.sin(around), np.sin(above)
        ),
        axis=-1,
    )
    picture = np.zeros((height, width, 4), np.float32)
    for index, face in enumerate(axes.UP_AXES):  # of a cube
        feedback.progress(index / 6)
        to_view = axes.turn(face)
        seen = rays @ to_view[:3, :3].T.astype(np.float32)
        to_view[:3, 3] = -to_view[:3, :3] @ eye
        half = side / 2
        drawn = raster.render(instances, Camera(side, side, to_view, half, half, half, half, _NEAR))
        facing = seen[..., 2] >= np.maximum(np.abs(seen[..., 0]), np.abs(seen[..., 1]))
        x, y, z = seen[facing].T
        column, line = np.minimum((np.array([x, y]) / z + 1) * side / 2, side - 1).astype(int)
        picture[facing] = drawn[line, column]
    return picture
