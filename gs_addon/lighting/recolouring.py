"""Turns a whole cloud's harmonics into those that its light leaves."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ..core import blocks, jit
from ..core.appearance import apply_appearance, apply_crops, left_by_crops
from ..core.arrays import Array
from ..core.harmonics import colour_of, dc_of
from ..core.instance import Appearance
from ..core.splats import Splats
from ..raster import cpu
from ..raster.simd_types import WIDTH
from .illumination import BLOCKS_AT_ONCE, Captured, Illumination
from .scene import Colours

_RUN = BLOCKS_AT_ONCE * WIDTH  # splats that are coloured at once


def graded_colours(splats: Splats, appearance: Appearance) -> Array:
    """The harmonics after the grade."""
    if any(crop.grades for crop in appearance.crops):
        splats, appearance = apply_crops(splats, appearance), left_by_crops(appearance)
    return apply_appearance(splats, replace(appearance, crops=(), opacity=1.0, size=1.0)).sh


def converted_colours(sh: Array, order: Array, colours: Colours) -> list[Captured]:
    """For each run of rows in this order."""

    def convert(part: slice) -> Captured:
        return Captured.of(colour_of(sh[order[part], 0]), colours)

    return blocks.run(convert, len(sh), _RUN)


def lit_colours(
    sh: Array,
    order: Array,
    converted: Sequence[Captured],
    illumination: Illumination,
    light_of: Callable[[slice], Array | None] = lambda _: None,
) -> Array:
    """New harmonics. `light_of` gives the light for blocks of the rows in `order`."""
    new = np.empty_like(sh if illumination.response.captured_light else sh[:, :1])

    def colour(part: slice) -> None:
        rows, light = order[part], light_of(slice(part.start // WIDTH, -(-part.stop // WIDTH)))
        after, gains = illumination.recolour(converted[part.start // _RUN], light)
        _scatter(rows, dc_of(after), gains, sh, new)

    blocks.run(colour, len(sh), _RUN)
    return new


@jit.kernel
def _scatter(rows: Array, dc: Array, gains: Array, sh: Array, new: Array) -> None:
    """Give some rows new DC coefficients, and their other harmonics times the gains."""
    for n, i in enumerate(rows):
        cpu.prefetch(new, rows[min(n + WIDTH, len(rows) - 1)] * new.shape[1] * 3)
        for c in range(3):
            new[i, 0, c] = dc[n, c]
            for k in range(1, new.shape[1]):
                new[i, k, c] = sh[i, k, c] * gains[n, c]
