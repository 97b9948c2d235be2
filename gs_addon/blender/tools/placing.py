"""Stands a capture upright on its ground, and gives it its true size, by moving the object."""

import bpy
import numpy as np
from bpy.props import EnumProperty, FloatProperty, FloatVectorProperty
from bpy_extras.view3d_utils import location_3d_to_region_2d
from mathutils import Matrix

from ...core import axes
from ...core.errors import SplatError
from ...edit.level import levelling
from .. import storage, up_axis
from ..files.cameras import PRODUCER
from ..objects import capture_of
from ..registry import Registry
from ..reporting import reporting
from . import base, clicks, gestures


class OBJECT_OT_gaussian_splat_up_axis(base.Tool, bpy.types.Operator):
    """Turn the capture so that this direction of its file is up. For one that is upside down, \
switch the sign"""

    bl_idname = "object.gaussian_splat_up_axis"
    bl_label = "Set Up Axis"
    needs_own_splats = False

    up_axis: EnumProperty(
        name="Up Axis", description="Direction that is up in the file", items=up_axis.ITEMS
    )

    def execute(self, context: bpy.types.Context) -> set[str]:
        up_axis.choose(capture_of(context), self.up_axis)
        return {"FINISHED"}


class OBJECT_OT_gaussian_splat_flip(base.Tool, bpy.types.Operator):
    """Turn the selected captures over, if they have arrived upside down"""

    bl_idname = "object.gaussian_splat_flip"
    bl_label = "Flip Upside Down"
    needs_own_splats = False

    def execute(self, context: bpy.types.Context) -> set[str]:
        captures = {
            obj for obj in context.selected_editable_objects or () if storage.holds_splats(obj.data)
        }
        for obj in (captures := captures | {capture_of(context)}):
            if obj.parent not in captures:  # which would turn it back
                up_axis.choose(obj, axes.nearest(-axes.direction(up_axis.of(obj))))
        return {"FINISHED"}


class OBJECT_OT_gaussian_splat_level(base.Tool, bpy.types.Operator):
    """Find the ground, among the selected splats if there are any, and stand the capture on it"""

    bl_idname = "object.gaussian_splat_level"
    bl_label = "Level"
    needs_own_splats = False

    @reporting
    def execute(self, context: bpy.types.Context) -> set[str]:
        obj = capture_of(context)
        shown = base.as_shown(context, obj)
        ground = base.selected_among(obj, shown)
        kept = base.uncropped(shown) if shown.appearance.crops else slice(None)
        ground = None if ground is None else ground[kept]
        # The producers that we can tell have taken the up axis from the photos, or from a user.
        is_upright = bool(obj.get(up_axis.IS_CHOSEN) or obj.get(PRODUCER))
        move = levelling(shown.splats[kept], shown.object_to_world, ground, is_upright)
        obj.matrix_world = Matrix(move) @ obj.matrix_world
        self.report({"INFO"}, f"Turned by {np.degrees(np.arccos(move[2, 2].clip(-1, 1))):.1f}°")
        return {"FINISHED"}


class OBJECT_OT_gaussian_splat_set_scale(base.Tool, bpy.types.Operator):
    """Scale the capture about the world's origin, so that two points are a known distance apart"""

    bl_idname = "object.gaussian_splat_set_scale"
    bl_label = "Set Scale"
    bl_property = "distance"  # which the dialog lets the user type at once
    needs_own_splats = False

    start: FloatVectorProperty(name="Start", subtype="TRANSLATION", options={"HIDDEN"})
    end: FloatVectorProperty(name="End", subtype="TRANSLATION", options={"HIDDEN"})
    distance: FloatProperty(
        name="True Distance",
        description="How far apart the two points really are",
        default=1,
        min=1e-6,
        subtype="DISTANCE",
    )

    def invoke(self, context: bpy.types.Context, _event: bpy.types.Event) -> set[str]:
        self.distance = (self.end - self.start).length
        return context.window_manager.invoke_props_dialog(self, confirm_text="Scale")

    @reporting
    def execute(self, context: bpy.types.Context) -> set[str]:
        obj, measured = capture_of(context), (self.end - self.start).length
        if not measured:
            raise SplatError("The two points are the same")
        obj.matrix_world = Matrix.Scale(self.distance / measured, 4) @ obj.matrix_world
        return {"FINISHED"}


class OBJECT_OT_gaussian_splat_measure(base.Tool, clicks.Clicking):
    """Click two points on the capture and type their true distance, to give it its real size"""

    bl_idname = "object.gaussian_splat_measure"
    bl_label = "Set Scale"
    bl_options = {"INTERNAL"}
    needs_own_splats = False
    prompts = ("Click the first of two points on the capture", "Click the second point")

    def target(self, context: bpy.types.Context) -> bpy.types.Object:
        return capture_of(context)

    def finish(self, _context: bpy.types.Context) -> None:
        start, end = self.points
        bpy.ops.object.gaussian_splat_set_scale("INVOKE_DEFAULT", True, start=start, end=end)

    def draw_marks(self, region: bpy.types.Region, mouse: tuple[int, int]) -> None:
        for point in self.points:
            if start := location_3d_to_region_2d(region, region.data, point):
                gestures.draw_line([start, mouse])


def register(registry: Registry) -> None:
    registry.add_classes(
        OBJECT_OT_gaussian_splat_up_axis,
        OBJECT_OT_gaussian_splat_flip,
        OBJECT_OT_gaussian_splat_level,
        OBJECT_OT_gaussian_splat_set_scale,
        OBJECT_OT_gaussian_splat_measure,
    )
