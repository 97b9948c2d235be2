"""Small copies of images, which are kept for as long as the images seem the same."""

from functools import lru_cache
from typing import Any

import bpy
import numpy as np

from ...core.arrays import Array

Key = tuple[Any, ...]  # the session ID, and then what may change


def key_of(image: Any) -> Key:
    image = image.original
    source = image.filepath, image.colorspace_settings.name, tuple(image.generated_color)
    return image.session_uid, *source, *image.size, image.is_dirty


@lru_cache(16)
def small_copy(key: Key, most_rows: int, most_columns: int) -> Array:
    """(height, width, 4) float32 light and alpha, bottom row first."""
    from ...compositing.view_tables import srgb_to_linear

    image: Any = next(each for each in bpy.data.images if each.session_uid == key[0])
    width, height = image.size
    if not width * height:
        return np.array([[(1, 0, 1, 1)]], "f")  # as Blender shows a missing image
    pixels = np.empty((height, width, image.channels), "f")
    image.pixels.foreach_get(pixels.ravel())
    if image.channels < 4:
        colours = pixels if image.channels == 3 else pixels[..., [0, 0, 0]]
        pixels = np.dstack([colours, np.ones((height, width), "f")])
    for axis, size in enumerate((min(most_rows, height), min(most_columns, width))):
        edges = np.arange(size + 1) * pixels.shape[axis] // size
        counts = np.expand_dims(np.diff(edges), (1 - axis, 2)).astype("f")
        pixels = np.add.reduceat(pixels, edges[:-1], axis) / counts
    if not image.is_float and image.colorspace_settings.name == "sRGB":
        pixels[..., :3] = srgb_to_linear(pixels[..., :3])
    return pixels
