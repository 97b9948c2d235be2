"""Which way is up in an object's file, and the buttons that correct it."""

import bpy
import numpy as np
from bpy.props import EnumProperty
from mathutils import Matrix

from ...core import axes
from .. import cloud
from ..registry import Registry

_ITEMS = [(a, axes.label(a), f"{axes.label(a)} is up in the file") for a in axes.UP_AXES]


def option(automatic: str) -> EnumProperty:
    """An operator's `up_axis`, with the description of its default."""
    return EnumProperty(
        name="Up Axis",
        description="Direction that is up in the file",
        items=[("AUTO", "Automatic", automatic), *_ITEMS],
    )


def of(obj: bpy.types.Object) -> str:
    """As imported, or for other objects the axis of theirs that points up."""
    stored = obj.original.get(cloud.UP_AXIS)
    return stored if stored in axes.UP_AXES else axes.nearest(np.array(obj.matrix_world)[2, :3])


def stand_upright(obj: bpy.types.Object, up_axis: str, before: str = "Z") -> None:
    obj.matrix_basis = obj.matrix_basis @ Matrix(axes.turn(up_axis, before))
    obj[cloud.UP_AXIS] = up_axis


class OBJECT_OT_gaussian_splat_up_axis(bpy.types.Operator):
    """Turn the capture so that this direction of its file is up"""

    bl_idname = "object.gaussian_splat_up_axis"
    bl_label = "Set Up Axis"
    bl_options = {"REGISTER", "UNDO"}

    up_axis: EnumProperty(name="Up Axis", items=_ITEMS)

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        obj = context.object
        if obj and not obj.is_editable:
            cls.poll_message_set("The capture is linked from another file")
        return bool(obj and obj.is_editable and cloud.holds_splats(obj.data))

    def execute(self, context: bpy.types.Context) -> set[str]:
        stand_upright(context.object, self.up_axis, before=of(context.object))
        return {"FINISHED"}


class GS_PT_splat_file(bpy.types.Panel):
    bl_label = "Up Axis"
    bl_space_type = "PROPERTIES"
    bl_region_type = "WINDOW"
    bl_parent_id = "GS_PT_splat"

    def draw(self, context: bpy.types.Context) -> None:
        row, current = self.layout.row(align=True), of(context.object)
        for axis, label, _ in _ITEMS:
            button = OBJECT_OT_gaussian_splat_up_axis.bl_idname
            row.operator(button, text=label, depress=axis == current).up_axis = axis
        if any(origin := cloud.origin_of(context.object)):
            self.layout.label(text="Survey offset: {:.10g}, {:.10g}, {:.10g}".format(*origin))


def register(registry: Registry) -> None:
    registry.add_classes(OBJECT_OT_gaussian_splat_up_axis, GS_PT_splat_file)
