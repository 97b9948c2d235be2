"""Keeps the thickness of each capture, by which its Opacity fades it evenly."""

from dataclasses import replace

import bpy

from ..core.arrays import subsample
from ..edit import fading
from . import storage
from .objects import animates


def is_fading(obj: bpy.types.Object) -> bool:
    """Whether a capture's picture depends on its `fade_layers`, now or on another frame."""
    settings = obj.gaussian_splat
    return settings.even_fade and (settings.opacity < 1 or animates(obj, "gaussian_splat.opacity"))


def measure_fade(obj: bpy.types.Object) -> None:
    """Fit the fade to the splats that a capture has now, unless that would change its picture."""
    if storage.holds_splats(obj.data) and not is_fading(obj):
        columns = storage.Columns.of(obj.data, max_coefficients=1)
        sample = replace(
            subsample(columns, fading.SAMPLES).read(),
            antialiased=obj.gaussian_splat.filter == "MIP",
        )
        obj.gaussian_splat.fade_layers = fading.layers_of(sample, len(columns))
