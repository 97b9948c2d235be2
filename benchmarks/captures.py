"""The real captures at any size. GS_CAPTURES names their folder, if it is not the usual one."""

import math
from dataclasses import replace

import numpy as np

from gs_addon import Splats
from gs_addon.core.transform import join
from tests.captures import FOLDER, UP_AXES, read_capture

__all__ = ["FOLDER", "UP_AXES", "read_capture", "tiled", "tiled_garden"]


def tiled(splats: Splats, count: int) -> Splats:
    """Exactly `count` splats: copies side by side on the ground, the last one thinned evenly."""
    low, high = np.percentile(splats.means[::100], [1, 99], axis=0)
    copies = math.ceil(count / len(splats))
    tiles = []
    for index in range(copies):
        wanted = min(len(splats), count - index * len(splats))
        tile = splats[np.arange(wanted) * len(splats) // wanted]
        row, column = divmod(index, math.ceil(copies**0.5))
        steps = np.insert([column, row], "XYZ".index(splats.up_axis[-1]), 0)
        tiles.append(replace(tile, means=tile.means + ((high - low) * steps).astype(np.float32)))
    return join(tiles)


def tiled_garden(count: int) -> Splats:
    return tiled(replace(read_capture("garden"), up_axis=UP_AXES["garden"]), count)
