"""Which way is up in an object's file, and the buttons that correct it."""

import bpy
import numpy as np
from bpy.props import EnumProperty
from mathutils import Matrix

from ..core import axes
from . import cloud

ITEMS = [(a, axes.label(a), f"{axes.label(a)} is up in the file") for a in axes.UP_AXES]
IS_CHOSEN = "gaussian_splat_up_is_chosen"  # a custom property of the object


def option(automatic: str) -> EnumProperty:
    """An operator's `up_axis`, with the description of its default."""
    return EnumProperty(
        name="Up Axis",
        description="Direction that is up in the file",
        items=[("AUTO", "Automatic", automatic), *ITEMS],
    )


def of(obj: bpy.types.Object) -> str:
    """As imported, or for other objects the axis of theirs that points up."""
    stored = obj.original.get(cloud.UP_AXIS)
    return stored if stored in axes.UP_AXES else axes.nearest(np.array(obj.matrix_world)[2, :3])


def stand_upright(obj: bpy.types.Object, up_axis: str, before: str = "Z") -> None:
    obj.matrix_basis = obj.matrix_basis @ Matrix(axes.rotation(up_axis, before))
    obj[cloud.UP_AXIS] = up_axis


def choose(obj: bpy.types.Object, up_axis: str) -> None:
    """Turn an object to the up axis that the user has asked for, which Level then keeps to."""
    stand_upright(obj, up_axis, before=of(obj))
    obj[IS_CHOSEN] = True


def draw_buttons(layout: bpy.types.UILayout, obj: bpy.types.Object) -> None:
    column, current = layout.column(align=True), of(obj)
    row = column.row()
    row.label(text="Up Axis")
    row.operator("object.gaussian_splat_flip", text="Flip", icon="FILE_REFRESH")
    row = column.row(align=True)
    for axis, label, _ in ITEMS:
        button = row.operator("object.gaussian_splat_up_axis", text=label, depress=axis == current)
        button.up_axis = axis
