"""Finds the debris that training leaves around a capture."""

import numpy as np

from ..core import feedback
from ..core.arrays import Array
from ..core.extent import bulk_box
from ..core.splats import Splats
from . import clumps, traits
from .defaults import Floaters

_ORDINARY_PERCENT = 90  # a giant is also this many times as large as this share of the splats:
_TIMES_ORDINARY = 8
_LARGE_CAPTURE = 100_000  # splats; beyond this, floaters get no larger


def find(splats: Splats, limits: Floaters | None = None) -> Array:
    """(n,) bool: faint splats, giant ones and isolated clumps."""
    limits = limits or Floaters()
    with feedback.stage(0, 0.4):
        found = ~traits.is_finite(splats) | (splats.opacities < limits.opacity)
        found |= _giants(splats, limits.size)
    if limits.clump and not found.all():
        rows = np.flatnonzero(~found)
        rest = splats.up_to_degree(0)[rows]
        feedback.progress(0.6)
        labels = clumps.labels(rest, clumps.usual_gap(rest))
        counts = np.bincount(labels)
        main = int(counts.max())
        largest = max(limits.clump * min(main, _LARGE_CAPTURE), min(2, main / 10))
        found[rows] = (counts <= largest).take(labels)
    return found


def _giants(splats: Splats, share: float) -> Array:
    sizes = splats.sizes()
    low, high = bulk_box(splats.means)
    ordinary = np.nanpercentile(sizes[:: len(sizes) // 10_000 + 1], _ORDINARY_PERCENT)
    giants = sizes > max(share * (high - low).max(), _TIMES_ORDINARY * ordinary)
    # The sky and the horizon are made of splats that are huge, but far away.
    distances = np.linalg.norm(splats.means[giants] - (low + high) / 2, axis=1)
    giants[giants] = sizes[giants] > share * 2 * distances
    return giants
