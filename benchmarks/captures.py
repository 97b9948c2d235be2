"""The real captures at any size. GS_CAPTURES names their folder, if it is not the usual one."""

import math
from dataclasses import replace

import numpy as np

from gs_addon import Splats
from gs_addon.core.transform import join
from tests.captures import UP_AXES, read_capture

__all__ = ["UP_AXES", "read_capture", "tiled_garden"]


def tiled_garden(count: int) -> Splats:
    """Exactly `count` splats: copies of the garden side by side, the last one thinned evenly."""
    garden = read_capture("garden")
    low, high = np.percentile(garden.means[::100], [1, 99], axis=0)
    copies = math.ceil(count / len(garden))
    tiles = []
    for index in range(copies):
        wanted = min(len(garden), count - index * len(garden))
        tile = garden[np.arange(wanted) * len(garden) // wanted]
        row, column = divmod(index, math.ceil(copies**0.5))
        offset = ((high - low) * (column, row, 0)).astype(np.float32)
        tiles.append(replace(tile, means=tile.means + offset))
    return join(tiles)
