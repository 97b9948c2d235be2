"""Bakes the scene's light into a capture."""

from dataclasses import replace

import bpy

from ...core.errors import SplatError
from ...core.instance import GRADE
from .. import cloud
from ..lighting import final, reading
from ..objects import animates, capture_of, leave_edit_mode
from ..registry import Registry
from ..reporting import reporting
from . import base

_BAKED = ("captured_light", "scene_light", "catch_shadows", *GRADE)


class OBJECT_OT_gaussian_splat_apply_lighting(base.Tool, bpy.types.Operator):
    """Bake the light and the grade into the splats' colors, as the camera sees them now"""

    bl_idname = "object.gaussian_splat_apply_lighting"
    bl_label = "Apply Lighting"
    changes_splats = True

    @reporting
    def execute(self, context: bpy.types.Context) -> set[str]:
        obj = capture_of(context)
        if reading.response_of(obj).changes_nothing:
            raise SplatError("There is no light to apply. Change the controls under Light")
        if any(animates(obj, f"gaussian_splat.{name}") for name in _BAKED):
            raise SplatError("The light or the grade is animated. Clear its keys or drivers first")
        if any(modifier.show_viewport for modifier in obj.modifiers):
            raise SplatError("Modifiers may change the splats. Apply or hide them first")
        leave_edit_mode()
        lit = final.lit_now(context.evaluated_depsgraph_get())
        own = [splats for key, splats in lit.items() if key.owner == key.source == obj.session_uid]
        if not own:
            raise SplatError("The capture is hidden")
        # Light belongs to one place, so linked duplicates keep their colours.
        base.rewrite(obj, replace(cloud.splats_of(obj), sh=own[0].sh), shared=False)
        for name in _BAKED:
            obj.gaussian_splat.property_unset(name)
        obj.update_tag()
        return {"FINISHED"}


def register(registry: Registry) -> None:
    registry.add_classes(OBJECT_OT_gaussian_splat_apply_lighting)
