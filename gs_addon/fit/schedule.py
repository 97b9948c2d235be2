"""What a fit is asked for, and what follows from that at each step."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array

# Shares of the whole fit.
_BAND = 0.05  # between one band of harmonics and the next
_COARSE = 0.2  # fitted on smaller pictures
_GROWING = 0.6  # with density control
_STEADY = 0.5  # before the learning rates start to fall

_COARSEST = 128  # pixels along a picture's longer side; below this, less resolution saves no time
_STEPS_PER_RESET = 6000  # a reset costs sharpness that a shorter fit has no time to regain
_MAX_RESETS = 4
_ENOUGH_VIEWS = 80


class Rates(NamedTuple):
    """About how far Adam moves each parameter in a step."""

    position: float  # pixels, so that one value suits near and far splats in scenes of any size
    log_scale: float
    quat: float
    logit: float
    dc: float
    higher: float
    flattening: float  # taken off the logarithm of the shortest axis, as AdamW decays weights
    # Adam makes full steps of the faintest hints. A splat that covers this many pixels of a view
    # moves half as far for it, and one that covers fewer hardly at all.
    caution: float

    def by_column(self) -> Array:
        return np.repeat(np.array([*self[:6], 0], np.float32), [3, 3, 4, 1, 3, 1, 1])


_FRESH = Rates(0.2, 0.02, 0.01, 0.05, 0.01, 0.005, 0.004, 0.0)
_POLISH = Rates(0.04, 0.02, 0.004, 0.05, 0.015, 0.003, 0.003, 0.6)
_LAST_SHARE = 0.3  # of each rate, at the last step


@dataclass(frozen=True)
class Settings:
    steps: int = 7000
    max_splats: int = 500_000
    degree: int = 3
    antialiased: bool = True  # the Mip filter rather than the classic one
    density_control: bool = True
    seed: int = 0
    opacity_resets: bool = True  # against floaters; the splats are faint for a while after each
    polish: bool = False  # the start is already close: full resolution and smaller steps

    def rates_at(self, step: int, views: int) -> Rates:
        done = step / self.steps
        share = float(np.interp(done, [_STEADY, 1], [1, _LAST_SHARE]))
        first = _POLISH if self.polish else _FRESH
        rates = Rates(*(rate * share for rate in first))._replace(caution=first.caution)
        # With few views, harmonics would learn each one by heart and go astray between them.
        higher = rates.higher * min(views / _ENOUGH_VIEWS, 1) ** 2
        return rates._replace(position=rates.position * 0.1**done, higher=higher)

    def degree_at(self, step: int) -> int:
        return min(int(step / self.steps / _BAND), self.degree)

    def shrink_at(self, step: int, side: int) -> int:
        """The factor for pictures with this many pixels along their longer side."""
        done = step / self.steps
        factor = 1 if self.polish or done >= _COARSE else 2 if done >= _COARSE / 2 else 4
        return max(min(factor, side // _COARSEST), 1)

    @property
    def control_steps(self) -> range:
        """The steps that start with density control."""
        interval = min(max(self.steps // 20, 10), 100)
        return range(interval, int(self.steps * _GROWING) * self.density_control + 1, interval)

    @property
    def reset_steps(self) -> list[int]:
        """Those of the `control_steps` that also reset opacity."""
        controls = self.control_steps
        if not (controls and self.opacity_resets):
            return []
        count = min(self.steps // _STEPS_PER_RESET, _MAX_RESETS)
        return [controls[len(controls) * (k + 1) // (count + 1)] for k in range(count)]
