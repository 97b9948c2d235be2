"""Where the bulk of a cloud lies, leaving out its far strays."""

import numpy as np

from .arrays import Array

_SAMPLES = 4096
_STRAY_PERCENT = 2  # at each end of each axis


def bulk_box(means: Array) -> Array:
    """(2, 3): the low and the high corner."""
    sample = means[:: max(1, len(means) // _SAMPLES)]
    sample = sample[np.isfinite(sample).all(axis=1)]
    if len(sample) == 0:
        return np.zeros((2, 3))
    return np.percentile(sample, [_STRAY_PERCENT, 100 - _STRAY_PERCENT], axis=0)
