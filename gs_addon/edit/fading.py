"""Finds the factor of a capture's opacities that lets it hide a given share of what it did.

A captured surface is 7 to 20 splats thick, by its trainer and its subject, and looks solid until
each of them is very faint. So each capture's thickness is measured.
"""

import numpy as np

from ..core.arrays import Array
from ..core.constants import CLASSIC_FILTER, FADE_LAYERS
from ..core.extent import percentile_box
from ..core.splats import Splats
from . import filters

SAMPLES = 1 << 15  # splats that are enough for `layers_of`
_CELLS = 24  # along the capture's diagonal
_PIXELS = 800  # along it in a typical picture, whose filter widens the splats
_EASING = 0.8  # fitted to nine captures, whose thin parts go first and thick parts last
_SIDES = np.array([(1, 1, 1), (1, -1, 1), (1, 1, -1), (1, -1, -1)]) / 3**0.5


def factor(share: float, layers: float) -> float:
    """What to multiply opacities by, for a capture of these `layers_of`."""
    shown, gone = share**_EASING, (1 - share) ** _EASING
    return shown / (shown + max(layers, 1) * gone)


def layers_of(sample: Splats, count: int) -> float:
    """The number L for which opacities times 1 / (1 + L) hide half of what they did.

    `sample` is an even sample of a capture of `count` splats.
    """
    weight = count / max(len(sample), 1)
    with np.errstate(all="ignore"):
        depths = _optical_depths(sample[filters.is_finite(sample)]) * weight
        factors = np.geomspace(1e-3, 1, 32)
        covered = -np.expm1(-factors[:, None] * depths[depths > 0]).sum(axis=1)
    if not covered[-1] > 0:
        return FADE_LAYERS
    return float(np.exp(-np.interp(0.5, covered / covered[-1], np.log(factors))) - 1)


def _optical_depths(splats: Splats) -> Array:
    """Those of the cells of a coarse picture from each of four sides."""
    low, high = percentile_box(splats.means)
    size = float(np.linalg.norm(high - low))
    if not 0 < size < np.inf:
        return np.zeros(0)
    widening = 0 if splats.antialiased else CLASSIC_FILTER * (_CELLS / _PIXELS) ** 2
    areas = filters.areas(np.sqrt(np.square(splats.scales * (_CELLS / size)) + widening))
    weights = 2 * np.pi * splats.opacities * np.minimum(areas / 2, 1)
    offsets, pictures = (splats.means - (low + high) / 2) * (_CELLS / size), []
    for side in _SIDES:
        right = np.cross(side, (0.3, 0.1, 1))
        right /= np.linalg.norm(right)
        x, y = np.floor(np.array([right, np.cross(side, right)]) @ offsets.T + _CELLS / 2)
        inside = (np.minimum(x, y) >= 0) & (np.maximum(x, y) < _CELLS)
        pictures.append(np.bincount((x * _CELLS + y)[inside].astype(int), weights[inside]))
    return np.concatenate(pictures)
