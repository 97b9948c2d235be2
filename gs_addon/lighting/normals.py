"""The direction that each splat faces, for the Normal pass."""

from collections.abc import Sequence

import numpy as np

from ..core.arrays import Array
from ..core.camera import Camera
from ..core.instance import Instance
from .surface import surface_of


def normals(instances: Sequence[Instance], camera: Camera) -> Array:
    """The (n, 3) unit world normals by which lamps light the splats, turned towards the camera."""
    parts = [np.empty((0, 3), np.float32)]
    forward = camera.world_to_view[2, :3].astype("f")
    for instance in (each for each in instances if len(each.splats)):
        surface = surface_of(instance.splats).placed(instance.object_to_world)
        away = forward if camera.orthographic else surface.points - camera.eye.astype("f")
        is_backward = np.einsum("...j,...j->...", surface.normals, away) > 0
        parts.append(np.empty_like(surface.normals))
        parts[-1][surface.rows] = (
            surface.normals * np.where(is_backward, -1, 1).astype("f")[:, None]
        )
    return np.concatenate(parts)
