"""Works out what the scene's colour management does to splats in a viewport.

They are drawn after Blender's view transform, so what a render does to their colours becomes a
`Grade`. Material Preview goes without one where a render would only lose the strongest colours.
"""

from functools import lru_cache

import bpy
import numpy as np

from ...core.arrays import Array
from ...core.constants import DISPLAY_GAMMA
from ...draw.grade import Grade
from ..render import view_transform
from ..render.view_transform import ViewSettings
from .view_adjustments import Adjustments


def grade_of(scene: bpy.types.Scene, shading: bpy.types.View3DShading) -> Grade | None:
    """The change to the splats' colours, or None where they show as they are."""
    if shading.type not in {"MATERIAL", "RENDERED"}:
        return None
    is_exact = shading.type == "RENDERED"
    settings = ViewSettings.on_screen(scene)
    if is_exact:
        settings = settings._replace(is_data=ViewSettings.of(scene).is_data)
    return _grade(settings, Adjustments.of(scene, shading), is_exact)


def to_light(scene: bpy.types.Scene) -> Grade:
    """The light that the view shows as each colour, encoded with the display's gamma."""
    return _to_light(ViewSettings.on_screen(scene)._replace(is_data=True))


@lru_cache(maxsize=2)
def _to_light(settings: ViewSettings) -> Grade:
    def change(colours: Array) -> Array:
        view_transform.converters(settings).to_linear(colours)
        return colours.clip(0) ** (1 / DISPLAY_GAMMA)

    return Grade.of(change)


@lru_cache(maxsize=4)
def _grade(settings: ViewSettings, adjustments: Adjustments, is_exact: bool) -> Grade | None:
    view = view_transform.view_of(settings, adjustments.gamma)
    is_nearly_undone = not (settings.is_texture or is_exact) and view.is_invertible
    if adjustments == Adjustments() and (is_nearly_undone or view.is_srgb):
        return None

    def change(colours: Array) -> Array:
        view_transform.converters(settings).to_linear(colours)
        # A small gamma can overflow, and the screen is far dimmer than this anyway.
        return np.nan_to_num(view.to_display(adjustments.applied_to(colours))).clip(-8, 8)

    return Grade.of(change)
