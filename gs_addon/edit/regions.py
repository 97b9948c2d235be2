"""The pixels that a box, a lasso or a brush stroke covers, as (height, width) bool images.

Points are (k, 2) pixels from the top left corner.
"""

from itertools import pairwise

import numpy as np

from ..core.arrays import Array


def box(points: Array, width: int, height: int) -> Array:
    (left, top), (right, bottom) = points.min(axis=0), points.max(axis=0)
    x, y = np.arange(width) + 0.5, np.arange(height)[:, None] + 0.5
    return ((left <= x) & (x <= right)) & ((top <= y) & (y <= bottom))


def lasso(points: Array, width: int, height: int) -> Array:
    """A pixel is inside when an odd number of edges cross its row to the left of it."""
    crossings = np.zeros((height, width + 1), bool)
    centres = np.arange(height) + 0.5
    for (x0, y0), (x1, y1) in pairwise([*points, points[0]]):
        rows = np.flatnonzero((y0 <= centres) != (y1 <= centres))
        x = x0 + (centres[rows] - y0) * (x1 - x0) / (y1 - y0)
        crossings[rows, np.clip(x + 0.5, 0, width).astype(int)] ^= True
    return np.logical_xor.accumulate(crossings[:, :width], axis=1)


def stroke(points: Array, radius: float, width: int, height: int) -> Array:
    covered = np.zeros((height, width), bool)
    for start, end in pairwise([points[0], *points]):
        corners = [np.minimum(start, end) - radius, np.maximum(start, end) + radius + 1]
        (left, top), (right, bottom) = np.clip(corners, 0, (width, height)).astype(int)
        x = np.arange(left, right) + 0.5 - start[0]
        y = np.arange(top, bottom)[:, None] + 0.5 - start[1]
        dx, dy = end - start
        along = np.clip((x * dx + y * dy) / (dx * dx + dy * dy or 1), 0, 1)
        covered[top:bottom, left:right] |= np.hypot(x - along * dx, y - along * dy) <= radius
    return covered
