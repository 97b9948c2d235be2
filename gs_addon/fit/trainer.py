"""The optimiser, which fits one view a step on either back end."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from .. import raster
from ..core import feedback, metrics, pool
from ..core.arrays import Array
from ..core.constants import SH_0
from ..core.instance import Instance
from ..core.splats import ARRAYS, Splats
from . import densify
from .backend import Backend, Step
from .cpu_backend import CpuBackend
from .exposure import Exposures
from .schedule import Settings
from .state import splats_of, state_of
from .target import Target

_ALPHA_WEIGHT = 0.15  # beside a third for each colour
_MAX_DC = 0.4999 / SH_0  # formats with no harmonics hold only colours from 0 to 1

Watch = Callable[["Trainer"], bool]  # called after each step; False ends the fit there


def score(
    splats: Splats, targets: Sequence[Target], more: Sequence[Callable[[Array, Array], float]] = ()
) -> list[float]:
    """Render each target's view over black. Gives the mean PSNR in decibels, SSIM, and `more`."""
    scores = []
    for target in targets:
        picture = raster.render([Instance.as_trained(splats)], target.camera)
        target.fill_ignored(picture)
        pair = picture[..., :3].clip(0, 1), target.pixels[..., :3] / np.float32(255)
        scores.append([metric(*pair) for metric in (metrics.psnr, metrics.ssim, *more)])
    return np.mean(scores, axis=0).tolist()


class Trainer:
    """Runs a fit. Its whole state is that of `backend`, with `exposures` and `steps_done`.

    The last also seeds the randomness. `vary_exposure` is for photos rather than renders. With no
    back end given, it uses the processor.
    """

    def __init__(
        self,
        start: Splats,
        targets: Sequence[Target],
        settings: Settings,
        vary_exposure: bool = False,
        backend: Backend | None = None,
    ) -> None:
        eyes = np.array([target.camera.eye for target in targets])
        self.exposures = Exposures(eyes) if vary_exposure else None
        self.targets, self.settings = targets, settings
        self.backend = CpuBackend() if backend is None else backend
        self.backend.load(state_of(start))
        self.steps_done = 0
        self.pace = 1.0  # multiplies the learning rates
        self.loss = 0.0  # of the last step that has been reported
        self._start = start
        self._side = max(max(target.camera.width, target.camera.height) for target in targets)
        self._factor, self._shrunk = 1, targets
        self._epoch, self._order = -1, np.arange(0)
        self._unreported: deque[tuple[int, int]] = deque()  # steps, with their views

    def splats(self) -> Splats:
        """A copy of the result so far, with the start's tags and extras."""
        found = splats_of(self.backend.read("values"), self.backend.read("sh"))
        arrays = {name: getattr(found, name) for name in ARRAYS}
        return replace(self._start, **arrays, antialiased=self.settings.antialiased)

    def run(self, watch: Watch | None = None) -> Splats:
        """Take the remaining steps, and give the result."""
        while self.steps_done < self.settings.steps:
            with feedback.unmeasured():
                self.step()
            if watch and not watch(self):
                break
            feedback.progress(self.steps_done / self.settings.steps)
        return self.splats()

    def step(self) -> None:
        """Densify if that is due, then start one Adam step on one view."""
        settings, number = self.settings, self.steps_done
        if number in settings.densify_steps:
            rng = np.random.default_rng([settings.seed, number, 1])
            reorder = number in settings.reorder_steps
            densify.densify_and_prune(self.backend, settings.max_splats, self._side, rng, reorder)
            if number in settings.reset_steps:
                densify.reset_opacity(self.backend)
        if self.exposures and number % len(self.targets) == 0:
            self.take_reports(wait=True)
            self.exposures.settle()
        view, target = self._next_target()
        step = Step(
            view,
            target,
            settings.rates_at(number, len(self.targets), self.pace),
            settings.degree_at(number),
            settings.antialiased,
            alpha_weight=_ALPHA_WEIGHT * target.has_alpha,
            max_dc=_MAX_DC if settings.degree == 0 and not settings.polish else np.inf,
            gains=self.exposures.gains(view) if self.exposures else None,
        )
        self.backend.optimise(step)
        self._unreported.append((number, view))
        self.steps_done += 1
        self.take_reports(wait=self.steps_done == settings.steps)

    def take_reports(self, wait: bool) -> None:
        """Learn from the steps that have ended; with `wait`, from all that have been started."""
        for report in self.backend.reports(wait):
            number, view = self._unreported.popleft()
            self.loss = report.loss
            if self.exposures and report.colours is not None:
                self.exposures.learn(view, report.colours, number / self.settings.steps)

    def _next_target(self) -> tuple[int, Target]:
        """Pick this step's view, with its index. Each comes once in an epoch, in a new order."""
        factor = self.settings.shrink_at(self.steps_done, self._side)
        if factor != self._factor:
            self._factor = factor
            self._shrunk = pool.run(lambda target: target.shrunk(factor), self.targets)
        epoch, turn = divmod(self.steps_done, len(self.targets))
        if epoch != self._epoch:
            rng = np.random.default_rng([self.settings.seed, epoch])
            self._epoch, self._order = epoch, rng.permutation(len(self.targets))
        view = int(self._order[turn])
        return view, self._shrunk[view]
