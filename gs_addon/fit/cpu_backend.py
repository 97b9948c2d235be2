"""The back end that fits on the processor, with the tile rasteriser of final frames."""

import numpy as np

from .. import raster
from ..core import pool
from ..core.arrays import Array
from ..core.camera import Camera
from ..core.instance import Instance
from ..core.splats import Splats
from .backend import Rearrangement, Report, Step
from .exposure import mean_colours
from .loss import loss
from .model import GaussianModel
from .project_backward import project_backward
from .rasterize_backward import rasterize_backward
from .state import NAMES, State


def forward(
    splats: Splats, camera: Camera
) -> tuple[raster.Projected, list[raster.TileLists], raster.Picture]:
    """Run the rasteriser's three steps, and keep what each leaves for the backward pass."""
    projected = raster.project([Instance.as_trained(splats)], camera)
    picture = raster.Picture.blank(camera, backward=True)
    runs = list(raster.tile_lists(projected))
    for run in runs:
        raster.blend(projected, run, picture)
    return projected, runs, picture


class CpuBackend:
    """A `Backend` whose result does not depend on the number of cores."""

    def __init__(self) -> None:
        self._reports: list[Report] = []

    def __len__(self) -> int:
        return len(self._model)

    def load(self, state: State) -> None:
        self._model = GaussianModel.of(state)

    def read(self, name: str) -> Array:
        return np.asarray(getattr(self._model, name))

    def read_columns(self, columns: tuple[int, ...]) -> Array:
        return self._model.values.take(columns, axis=1)

    def read_rows(self, rows: Array) -> Array:
        return self._model.values[rows]

    def write(self, name: str, array: Array) -> None:
        self.read(name)[:] = array
        self._model.refresh()

    def rearrange(self, change: Rearrangement) -> None:
        state = {name: self.read(name).take(change.sources, axis=0) for name in NAMES}
        state["values"][change.children] = change.values
        state["moments"][change.children, 0] = state["sh_moments"][change.children] = 0
        state["stats"][:] = 0
        self.load(state)

    def optimise(self, step: Step) -> None:
        self._model = model = self._model.with_degree(step.degree)
        splats, target = model.live_splats(step.antialiased), step.target
        projected, runs, picture = forward(splats, target.camera)
        rgba, gains, colours = picture.rgba, None, None
        if step.gains is not None:
            colours = mean_colours(rgba, target)
            gains = np.tile(step.gains, (rgba.shape[1], 1))  # whole rows are faster
            rgba = rgba * gains
        target.fill_ignored(rgba)
        value, grad_pixel = loss(rgba, target.pixels, step.alpha_weight)
        if gains is not None:
            grad_pixel *= gains
        if target.ignored is not None:
            grad_pixel[target.ignored] = 0
        sums = rasterize_backward(projected, runs, picture, grad_pixel)

        def update(rows: slice) -> None:
            model.update(project_backward(splats, projected, sums, rows), step.rates, step.max_dc)

        pool.run(update, pool.split(len(splats), 2048, per_core=8))
        self._reports.append(Report(value, colours))

    def reports(self, wait: bool) -> list[Report]:
        reports, self._reports = self._reports, []
        return reports
