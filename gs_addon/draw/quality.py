"""How much detail to give up while the view moves."""

from typing import NamedTuple

from ..core.model import MIN_ALPHA


class Detail(NamedTuple):
    scale: float  # of the target's width and height
    cutoff: float  # the alpha at which a splat's quad ends
    faint: float  # splats of less opacity are thinned out, and the rest raised to this

    @property
    def least_variance(self) -> float:
        """In full-size px². Narrower splats would slip between the pixels of a smaller target."""
        return 0.0 if self.scale == 1 else 0.2 / self.scale**2


FULL = Detail(1, MIN_ALPHA, 0)
