"""Finds out whether the shaders fit correctly on this driver."""

from dataclasses import replace

import numpy as np

from ..core import constants
from ..core.arrays import Array
from ..core.camera import Camera
from ..core.errors import SplatError
from ..core.harmonics import colour_of
from ..core.splats import Splats
from ..fit.backend import Step
from ..fit.schedule import Settings
from ..fit.state import state_of
from ..fit.target import Target
from .optimiser import Optimiser

_CAMERA = Camera(40, 24, np.eye(4), 400, 400, 20, 12)
_COUNT = 1100  # more than one group of the sort takes
_STEPS = 12
_MAX_LOSS = 0.002  # of the right splats, from rounding their picture to bytes
_MAX_LEFT = 0.6  # of the loss of wrong splats, after those steps


def run() -> None:
    """Draw some splats whose picture is known, then spoil and mend them. Raises if that fails."""
    rng = np.random.default_rng(0)
    splats = Splats(
        means=rng.uniform((-0.5, -0.3, 9), (0.5, 0.3, 11), (_COUNT, 3)),
        scales=np.repeat(rng.uniform(0.01, 0.04, (_COUNT, 1)), 3, axis=1),
        quats=np.tile([1, 0, 0, 0], (_COUNT, 1)),
        opacities=rng.uniform(0.1, 0.6, _COUNT),
        sh=rng.uniform(-1.5, 1.5, (_COUNT, 1, 3)),
    )
    target = Target.of(_CAMERA, _picture_of(splats))
    step = Step(0, target, Settings(polish=True).rates_at(0, 1), 0, False, 0.15, np.inf)
    optimiser = Optimiser()
    optimiser.set_target(0, target)
    moved = replace(splats, means=splats.means + np.float32(0.01))
    for start, steps in ((splats, 1), (moved, _STEPS)):
        optimiser.load(state_of(start))
        for _ in range(steps):
            optimiser.optimise(step)
    right, wrong, *_, mended = (report.loss for report in optimiser.reports())
    if not (0 < right < _MAX_LOSS and mended < _MAX_LEFT * wrong):
        raise SplatError("its driver gave wrong results in a small trial")


def _picture_of(splats: Splats) -> Array:
    """The (height, width, 4) picture of round splats near the axis, which stay round."""
    splats, c = splats[np.argsort(splats.means[:, 2])], _CAMERA
    x, y = c.pixels_of(splats.means)
    variances = (splats.scales[:, 0] * c.fx / splats.means[:, 2]) ** 2 + constants.CLASSIC_FILTER
    across = np.exp(-((np.arange(c.width)[:, None] + 0.5 - x) ** 2) / (2 * variances))
    down = np.exp(-((np.arange(c.height)[:, None] + 0.5 - y) ** 2) / (2 * variances))
    alphas = down[:, None] * across * splats.opacities
    alphas[alphas < constants.MIN_ALPHA] = 0
    weights = alphas * np.cumprod(1 - alphas, axis=2) / (1 - alphas)
    return weights @ np.column_stack([colour_of(splats.sh[:, 0]), np.ones(len(splats))])
