"""Reads an object's controls and crops as the `Appearance` that the renderers take."""

from typing import Any

import bpy
import numpy as np

from ..core.constants import DISPLAY_GAMMA
from ..core.instance import Appearance, Crop
from ..edit import fading
from .objects import world_matrix


def appearance_of(obj: bpy.types.Object) -> Appearance:
    """The controls and crops of an object. Pass the evaluated one to have them animated."""
    crops = crops_of(obj, after_modifiers=False) + crops_of(obj, after_modifiers=True)
    return appearance_from(obj.gaussian_splat, crops)


def appearance_from(settings: Any, crops: tuple[Crop, ...] = ()) -> Appearance:
    """From anything that has the properties of `GaussianSplatSettings`."""
    red, green, blue = (channel ** (1 / DISPLAY_GAMMA) for channel in settings.tint)
    opacity = settings.opacity
    return Appearance(
        opacity=fading.factor(opacity, settings.fade_layers) if settings.even_fade else opacity,
        size=settings.size,
        degree=settings.degree,
        antialiased=settings.filter == "MIP",
        exposure=settings.exposure,
        tint=(red, green, blue),
        saturation=settings.saturation,
        hue=settings.hue,
        temperature=settings.temperature,
        contrast=settings.contrast,
        curve=tuple(settings.curve),
        display=settings.display,
        crops=crops,
    )


def crops_of(obj: bpy.types.Object, after_modifiers: bool) -> tuple[Crop, ...]:
    """An object's enabled crops that act before its modifiers, or those that act after them."""
    return tuple(
        Crop(
            np.array((world_matrix(crop.object) @ crop.offset).inverted_safe() @ world_matrix(obj)),
            sphere=crop.shape == "SPHERE",
            erase=crop.keep == "OUTSIDE",
            softness=crop.softness,
            grades=crop.keep == "GRADE",
        )
        for crop in obj.gaussian_splat.crops
        if crop.enabled and crop.object and crop.after_modifiers == after_modifiers
    )
