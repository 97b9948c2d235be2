"""The settings of a fit, and the schedules that follow from them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array

BETA1 = 0.9
BETA2 = 0.99  # lower than Adam's usual, since gradients shrink fast as splats split
MAX_LOGIT = 9  # of an opacity
FLAT_ENOUGH = 0.1  # pixels of a splat's shortest axis, under which that no longer decays

# Shares of the whole fit.
_SH_DEGREE_INTERVAL = 0.05  # between one band of harmonics and the next
_LOW_RESOLUTION_UNTIL = 0.2  # fitted on smaller pictures
_DENSIFY_UNTIL = 0.6  # with density control
_DECAY_FROM = 0.5  # before the learning rates start to fall

_COARSEST = 128  # pixels along a picture's longer side; below this, less resolution saves no time
_STEPS_PER_RESET = 6000  # a reset costs sharpness that a shorter fit has no time to regain
_MAX_RESETS = 4
_MOST_INTERVALS = 150  # of density control, each as dear as a hundred steps of a large fit on a GPU
_ROUNDS_PER_REORDER = 6  # children lie beside their parents, so an order lasts
_ENOUGH_VIEWS = 80


class LearningRates(NamedTuple):
    """About how far Adam moves each parameter in a step."""

    position: float  # pixels, so that one value suits near and far splats in scenes of any size
    log_scale: float
    quat: float
    logit: float
    dc: float
    sh_rest: float
    flatten_decay: float  # taken off the logarithm of the shortest axis, as AdamW decays weights
    # Adam takes full steps on tiny gradients too. A splat that covers this many pixels of a view
    # moves half as far for it, and one that covers fewer hardly at all.
    half_step_coverage: float

    def by_column(self) -> Array:
        return np.repeat(np.array([*self[:6], 0], np.float32), [3, 3, 4, 1, 3, 1, 1])


_FROM_SCRATCH = LearningRates(0.2, 0.02, 0.01, 0.05, 0.01, 0.005, 0.004, 0.0)
_POLISH = LearningRates(0.04, 0.02, 0.004, 0.05, 0.015, 0.003, 0.003, 0.6)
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

    def rates_at(self, step: int, views: int, pace: float = 1.0) -> LearningRates:
        """The learning rates at a step, for a fit to this many views, times `pace`."""
        done = step / self.steps
        share = pace * float(np.interp(done, [_DECAY_FROM, 1], [1, _LAST_SHARE]))
        first = _POLISH if self.polish else _FROM_SCRATCH
        rates = LearningRates(*(rate * share for rate in first))._replace(
            half_step_coverage=first.half_step_coverage
        )
        # With few views, harmonics would overfit them.
        sh_rest = rates.sh_rest * min(views / _ENOUGH_VIEWS, 1) ** 2
        return rates._replace(position=rates.position * 0.1**done, sh_rest=sh_rest)

    def degree_at(self, step: int) -> int:
        """The degree of the harmonics that are trained at a step."""
        return min(int(step / self.steps / _SH_DEGREE_INTERVAL), self.degree)

    def shrink_at(self, step: int, side: int) -> int:
        """The downscale factor at a step, for pictures whose longer side has `side` pixels."""
        done = step / self.steps
        share = 1 if self.polish else done / _LOW_RESOLUTION_UNTIL
        factor = 1 if share >= 1 else 2 if share >= 0.5 else 4
        return max(min(factor, side // _COARSEST), 1)

    @property
    def densify_steps(self) -> range:
        """The steps that start with density control."""
        interval = max(min(self.steps // 20, 100), 10, self.steps // _MOST_INTERVALS)
        return range(
            interval, int(self.steps * _DENSIFY_UNTIL) * self.density_control + 1, interval
        )

    @property
    def reorder_steps(self) -> range:
        """Those of the `densify_steps` that also sort the splats by position."""
        return self.densify_steps[::_ROUNDS_PER_REORDER]

    @property
    def reset_steps(self) -> list[int]:
        """Those of the `densify_steps` that also reset opacity."""
        densify_steps = self.densify_steps
        if not (densify_steps and self.opacity_resets):
            return []
        count = min(self.steps // _STEPS_PER_RESET, _MAX_RESETS)
        return [densify_steps[len(densify_steps) * (k + 1) // (count + 1)] for k in range(count)]
