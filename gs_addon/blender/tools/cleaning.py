"""Deletes, separates and recolours splats, fills holes and removes floaters."""

import bpy
import numpy as np
from bpy.props import BoolProperty, EnumProperty, FloatProperty, FloatVectorProperty
from mathutils import Vector

from ...core import feedback
from ...core.arrays import Array
from ...core.transform import join
from ...edit import filters
from ...edit.defaults import FloaterLimits
from .. import cloud, selection, storage
from ..objects import capture_of, link_beside, select_only
from ..registry import Registry
from ..reporting import reporting
from . import base


def _shown_rows(obj: bpy.types.Object) -> Array | slice:
    hidden = storage.hidden_rows(obj.data)
    return slice(None) if hidden is None else ~hidden


class _Changing(base.Tool):
    changes_splats = True


class OBJECT_OT_gaussian_splat_delete(base.OnSelected, _Changing, bpy.types.Operator):
    """Delete the selected splats"""

    bl_idname = "object.gaussian_splat_delete"
    bl_label = "Delete Splats"

    @reporting
    def execute(self, context: bpy.types.Context) -> set[str]:
        obj = capture_of(context)
        mask = base.selected(obj)
        base.rewrite(obj, cloud.splats_of(obj)[~mask])
        self.report({"INFO"}, f"Deleted {np.count_nonzero(mask):,} splats")
        return {"FINISHED"}


class OBJECT_OT_gaussian_splat_separate(base.OnSelected, _Changing, bpy.types.Operator):
    """Move the selected splats into an object of their own"""

    bl_idname = "object.gaussian_splat_separate"
    bl_label = "Separate Splats"

    @reporting
    def execute(self, context: bpy.types.Context) -> set[str]:
        obj = capture_of(context)
        mask, splats = base.selected(obj), cloud.splats_of(obj)
        with feedback.subtask(0, 0.5):
            base.rewrite(obj, splats[~mask])
        part = obj.copy()
        part.gaussian_splat.crops.clear()  # they would stay behind when the part is moved
        part.property_unset("gaussian_splat_levels")  # which would each show the whole capture
        link_beside(part, obj)
        with feedback.subtask(0.5, 1):
            base.rewrite(part, splats[mask], shared=False)
        select_only(context, [part])
        return {"FINISHED"}


class OBJECT_OT_gaussian_splat_recolor(base.OnSelected, _Changing, bpy.types.Operator):
    """Give the selected splats another color"""

    bl_idname = "object.gaussian_splat_recolor"
    bl_label = "Recolor Splats"

    color: FloatVectorProperty(
        name="Color",
        description="Color to give the splats",
        subtype="COLOR",
        min=0,
        soft_max=1,
        default=(0.5, 0.05, 0.05),
    )
    factor: FloatProperty(
        name="Factor",
        description="How much of the new color to mix in",
        default=1,
        min=0,
        max=1,
        subtype="FACTOR",
    )
    keep_detail: BoolProperty(
        name="Keep Detail",
        description="Keep the pattern of light and dark, rather than paint evenly",
        default=True,
    )

    def invoke(self, context: bpy.types.Context, _event: bpy.types.Event) -> set[str]:
        is_given = self.properties.is_property_set("color", ghost=False)
        if is_given or not selection.count(capture_of(context)):
            return self.execute(context)
        return context.window_manager.invoke_props_dialog(self, confirm_text="Recolor")

    @reporting
    def execute(self, context: bpy.types.Context) -> set[str]:
        obj = capture_of(context)
        paint = base.display_colour(self.color), self.factor, self.keep_detail
        base.rewrite(obj, filters.recoloured(cloud.splats_of(obj), base.selected(obj), *paint))
        return {"FINISHED"}


class OBJECT_OT_gaussian_splat_fill_hole(base.OnSelected, _Changing, bpy.types.Operator):
    """Close a gap in a floor or a wall from the surface round it. The outline of the selected \
splats says what to replace"""

    bl_idname = "object.gaussian_splat_fill_hole"
    bl_label = "Fill Hole"

    method: EnumProperty(
        name="Method",
        description="How to put the new surface together",
        items=[
            ("AUTO", "Auto", "Use one piece if it continues the rim well, and otherwise several"),
            ("WHOLE", "One Piece", "Continue lines and patterns that cross the gap"),
            ("PIECES", "Patchwork", "Use small pieces of the plain surface near the gap"),
        ],
        options={"SKIP_SAVE"},
    )
    # A point in the world that lies in front of the surface.
    eye: FloatVectorProperty(subtype="TRANSLATION", options={"HIDDEN", "SKIP_SAVE"})

    def invoke(self, context: bpy.types.Context, _event: bpy.types.Event) -> set[str]:
        if view := getattr(context.space_data, "region_3d", None):
            back = 0 if view.is_perspective else 1e4 * view.view_distance
            self.eye = view.view_matrix.inverted() @ Vector((0, 0, back))
        return self.execute(context)

    @reporting
    def execute(self, context: bpy.types.Context) -> set[str]:
        from ...edit import holes

        obj = capture_of(context)
        base.unmodified(context, obj)
        is_given = self.properties.is_property_set("eye")
        eye = np.array(obj.matrix_world.inverted_safe() @ self.eye) if is_given else None
        whole = {"WHOLE": True, "PIECES": False}.get(self.method)
        shown, hidden = cloud.shown_and_hidden(cloud.splats_of(obj))
        with feedback.subtask(0, 0.8):
            splats = holes.filled(shown, base.selected(obj)[_shown_rows(obj)], eye, whole)
        with feedback.subtask(0.8, 1):
            base.rewrite(obj, join([splats, *hidden]))
        return {"FINISHED"}


class OBJECT_OT_gaussian_splat_remove_floaters(_Changing, bpy.types.Operator):
    """Delete isolated clumps, nearly transparent splats and giant ones"""

    bl_idname = "object.gaussian_splat_remove_floaters"
    bl_label = "Remove Floaters"

    opacity: FloatProperty(
        name="Fainter Than",
        description="Remove splats with less opacity than this",
        default=FloaterLimits.opacity,
        min=0,
        max=1,
        subtype="FACTOR",
    )
    size: FloatProperty(
        name="Larger Than",
        description="Remove splats larger than this share of the capture, unless they are far away",
        default=100 * FloaterLimits.size,
        min=0.1,
        max=100,
        subtype="PERCENTAGE",
    )
    clump: FloatProperty(
        name="Clumps Under",
        description="Remove isolated clumps with fewer splats than this share of the main body's, "
        "or of 100,000 if that is less",
        default=100 * FloaterLimits.clump,
        min=0,
        soft_max=10,
        max=99,
        subtype="PERCENTAGE",
    )
    action: EnumProperty(
        name="Action",
        description="What to do with the floaters",
        items=[
            ("DELETE", "Delete", "Delete the floaters"),
            ("SELECT", "Select", "Only select the floaters, to look them over"),
        ],
        options={"SKIP_SAVE"},
    )

    @reporting
    def execute(self, context: bpy.types.Context) -> set[str]:
        from ...edit import floaters

        obj = capture_of(context)
        limits = FloaterLimits(self.opacity, self.size / 100, self.clump / 100)
        found, rows = np.zeros(len(obj.data.points), bool), _shown_rows(obj)
        with feedback.subtask(0, 0.6):
            found[rows] = floaters.find(base.view_without_harmonics(obj.data)[rows], limits)
        if self.action == "SELECT":
            selection.put(obj, found)
        elif found.any():
            with feedback.subtask(0.6, 1):
                base.rewrite(obj, cloud.splats_of(obj)[~found])
        verb = "Selected" if self.action == "SELECT" else "Removed"
        self.report({"INFO"}, f"{verb} {np.count_nonzero(found):,} floaters")
        return {"FINISHED"}


def register(registry: Registry) -> None:
    registry.add_classes(
        OBJECT_OT_gaussian_splat_delete,
        OBJECT_OT_gaussian_splat_separate,
        OBJECT_OT_gaussian_splat_recolor,
        OBJECT_OT_gaussian_splat_fill_hole,
        OBJECT_OT_gaussian_splat_remove_floaters,
    )
