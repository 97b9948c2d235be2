"""Reduces many colours to a few, since each tint needs shadow maps of its own."""

from functools import lru_cache

import numpy as np

from ...core.arrays import Array
from . import images

_COLOURS, _SIDE = 7, 512  # of an image
_SAME = 0.1  # the distance under which the roots of two of its colours count as one


def nearest(colours: Array, palette: Array) -> Array:
    """For each of (n, 3) colours, its index in a (k, 3) palette."""
    return ((palette**2).sum(axis=1) - 2 * colours @ palette.T).argmin(axis=1)


def most_distinct(colours: Array, palette: Array, count: int, least_gap: float = 0.0) -> Array:
    """Add up to `count` of the colours to a palette, each as far as can be from all before it."""
    for _ in range(count):
        gaps = np.linalg.norm(colours - palette[nearest(colours, palette)], axis=1)
        if gaps.max() > least_gap:
            palette = np.vstack([palette, colours[gaps.argmax()]])
    return palette


@lru_cache(8)
def of_image(key: images.Key) -> tuple[Array, Array]:
    """An image's (k, 3) main colours, and the (height, width) index of each pixel's."""
    pixels = np.nan_to_num(images.small_copy(key, _SIDE, _SIDE)[..., :3]).clip(0, 1)
    roots = np.sqrt(pixels).reshape(-1, 3)  # whose differences are about as they look
    some = roots[np.random.default_rng(0).integers(len(roots), size=4096)]
    palette = most_distinct(some, some[:1], _COLOURS - 1, _SAME)
    for _ in range(8):  # k-means
        labels = nearest(some, palette)
        palette = np.array([some[labels == each].mean(axis=0) for each in np.unique(labels)])
    return palette**2, nearest(roots, palette).astype(np.uint8).reshape(pixels.shape[:2])
