"""Takes splats through all the steps of the rasteriser."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ..core.arrays import Array
from ..core.camera import Camera
from ..core.instance import Instance
from . import ray_blending, rays
from .blending import Picture, blend
from .projection import Projected, project
from .tiles import TileLists, tile_lists


def render(
    instances: Sequence[Instance], camera: Camera, scene_depth: Array | None = None
) -> Array:
    """Rasterise to (height, width, 4) float32 premultiplied display values, top row first.

    A splat is hidden where its centre is behind `scene_depth`, a (height, width) view depth.
    """
    return draw(instances, camera, scene_depth).rgba


def draw(
    instances: Sequence[Instance],
    camera: Camera,
    scene_depth: Array | None = None,
    *,
    depth: bool = False,
    per_pixel: bool = False,
) -> Picture:
    """Rasterise as `render` does, and also give the splats' median depth if `depth` is set.

    `per_pixel` orders and cuts splats by their depth along each ray, not by that of their centres.
    """
    if scene_depth is not None:
        scene_depth = np.ascontiguousarray(scene_depth, np.float32)
        if scene_depth.shape != (camera.height, camera.width):
            raise ValueError(f"scene_depth has shape {scene_depth.shape}, unlike the camera")
    projected, blend_tiles = prepare(instances, camera, per_pixel)
    picture = Picture.blank(camera, depth=depth)
    for lists in tile_lists(projected):
        blend_tiles(projected, lists, picture, scene_depth)
    return picture


def prepare(
    instances: Sequence[Instance], camera: Camera, per_pixel: bool
) -> tuple[Projected, Callable[[Projected, TileLists, Picture, Array | None], None]]:
    """Project by the fastest path that can draw this, and give that path's `blend`."""
    clouds = {instance.splats for instance in instances}
    if per_pixel or camera.rays is not None or any(map(rays.is_2dgs, clouds)):
        projected = rays.project(instances, camera, per_pixel)
        return projected, partial(ray_blending.blend, per_pixel=per_pixel)
    return project(instances, camera), blend


def contributions(instances: Sequence[Instance], camera: Camera) -> Array:
    """Sum each splat's alpha × transmittance over the picture. Gives (n,) float64, in pixels."""
    return contributions_of(project(instances, camera))


def contributions_of(projected: Projected) -> Array:
    """As `contributions`, for splats that are projected already."""
    picture = Picture.blank(projected.camera)
    sums = np.zeros(projected.starts[-1])
    for lists in tile_lists(projected):
        weights = np.zeros(len(lists.entries), np.float32)
        blend(projected, lists, picture, weights=weights)
        sums += np.bincount(lists.entries, weights, len(sums))
    return sums
