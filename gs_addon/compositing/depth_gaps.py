"""Mends Cycles' depth pass, which comes from one sample and is empty where fog scattered that."""

import numpy as np

from ..core.arrays import Array
from . import grids

_SURFACE_RATIO = 0.1  # by which two depths of one surface can differ within a few pixels
# Steps to a pixel's neighbours, nearest first, and only one of each opposite pair.
_OPPOSITES = sorted(
    ((y, x) for y in range(3) for x in range(-2, 3) if (y, x) > (0, 0)),
    key=lambda step: np.hypot(*step),
)


def without_gaps(depth: Array, may_be_mesh: Array, sheet_depth: Array) -> Array:
    """All are (height, width). `depth` is infinite in the gaps, and where there is no mesh."""
    depth = depth.copy()
    for _ in range(2):  # the first fills in neighbours for the second
        _interpolate(depth, may_be_mesh & (depth == np.inf))
    # At a mesh's rim there are no opposite neighbours. It runs on towards the sheet.
    furthest = grids.spread(np.where(depth < np.inf, depth, np.float32(0)), np.maximum)
    is_rim = may_be_mesh & (depth == np.inf) & (furthest > 0) & (furthest < sheet_depth)
    return np.where(is_rim, furthest, depth)


def _interpolate(depth: Array, is_gap: Array) -> None:
    """A plane's 1 / depth is linear, so the mean of two opposite neighbours is exact."""
    rows, columns = np.nonzero(is_gap & grids.spread(depth < np.inf, np.maximum, 2))
    around = np.pad(1 / depth, 2)
    for y, x in _OPPOSITES:
        a, b = around[rows + 2 + y, columns + 2 + x], around[rows + 2 - y, columns + 2 - x]
        is_found = abs(a - b) < _SURFACE_RATIO * np.minimum(a, b)
        depth[rows[is_found], columns[is_found]] = 2 / (a + b)[is_found]
        rows, columns = rows[~is_found], columns[~is_found]
