"""Each photo's own exposure and white balance, which would otherwise be fitted as floaters."""

import numpy as np

from ..core.arrays import Array
from .target import Target

_FROM = 0.05  # share of the fit, before which the splats say nothing about a photo's brightness
_RATE = 0.5  # of the way to a new estimate
_LIMIT = 0.5  # of a logarithm of display values: about 1.6 stops
_NEIGHBOURS = 8  # with the photo itself
_FLOOR = 0.02  # added to mean colours, so that a dark channel gets no gain from its noise
CLIPPED = 250  # a photo says nothing about brightness from this value up
SAMPLE_SIDE = 64  # about this many pixels along each side are enough for an estimate


def mean_colours(rgba: Array, target: Target) -> Array | None:
    """The (2, 3) mean colours of a render and of its photo, where that shows anything usable."""
    some = np.s_[:: len(rgba) // SAMPLE_SIDE + 1, :: rgba.shape[1] // SAMPLE_SIDE + 1]
    ours, theirs = rgba[some][..., :3], target.pixels[some][..., :3]
    is_usable = theirs.max(axis=2) < CLIPPED
    if target.ignored is not None:
        is_usable &= ~target.ignored[some]
    if not is_usable.any():
        return None
    return np.mean([ours[is_usable], theirs[is_usable] / 255], axis=1)


class Exposures:
    """A gain for each photo and colour, by which a render is multiplied before the loss.

    A gain is relative to the photos that were taken nearest. What those share stays in the splats,
    since it may be gloss. What is learnt counts from the next `settle`, so it does not matter to
    the result how late a back end reports.
    """

    def __init__(self, eyes: Array) -> None:
        """`eyes` are the (n, 3) positions of the photos' cameras."""
        self.logarithms = np.zeros((len(eyes), 3))
        self.settled = self.logarithms.copy()
        self._eyes = eyes

    def settle(self) -> None:
        self.settled[:] = self.logarithms

    def gains(self, index: int) -> Array:
        """The (4,) float32 factors for a photo's red, green, blue and alpha."""
        distances = np.linalg.norm(self._eyes - self._eyes[index], axis=1)
        near = self.settled[np.argsort(distances, kind="stable")[:_NEIGHBOURS]]
        own = (self.settled[index] - near.mean(axis=0)).clip(-_LIMIT, _LIMIT)
        return np.exp(np.append(own, 0)).astype(np.float32)

    def learn(self, index: int, colours: Array, done: float) -> None:
        """Move a photo's gains towards the ratio of its colours to those of the plain render.

        `colours` is as from `mean_colours`, and `done` is the fit's progress from 0 to 1.
        """
        if done >= _FROM:
            ours, theirs = colours.clip(0) + _FLOOR
            self.logarithms[index] += _RATE * (np.log(theirs / ours) - self.logarithms[index])
