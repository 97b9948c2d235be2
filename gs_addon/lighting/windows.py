"""Which of the few points that look at the world are neighbours. Importing this loads no numba.

They are listed along a curve through their cloud, or in the rows of a picture, `line` to a row.
"""

from . import constants
from .constants import SKY_RAYS

Window = list[tuple[int, float]]  # places in that list, counted from one of them, with weights

_MOST_SPACING = 64


def spacing_for(count: int) -> int:
    """One in so many of a cloud's splats is among them. That grows as the root of its size."""
    doublings = ((count - 1) // constants.SKY_RECEIVERS).bit_length()
    return min(1 << (doublings + 1) // 2, _MOST_SPACING)


def mean_window(line: int) -> Window:
    """Each of the rays counts alike in it."""
    if not line:
        return _box(SKY_RAYS)
    side = _box(round(SKY_RAYS**0.5))
    return [(x + y * line, across * down) for y, down in side for x, across in side]


def nearest_window(spacing: int, line: int) -> Window:
    """For sixteen points, counted from the first of the few among them, or from each if all are."""
    if line:
        return [(x + y * line, 1) for y in (-1, 0, 1) for x in (-1, 0, 1)]
    return [(x, 1) for x in range(-2, -(-16 // spacing) + 2)] if spacing > 1 else [(0, 1)]


def _box(length: int) -> Window:
    half = length // 2
    return [(x, 0.5 if abs(x) == half else 1) for x in range(-half, half + 1)]
