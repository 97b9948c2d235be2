"""Moves, turns, scales and duplicates the selected splats.

The drag is Blender's own, with its axes, typed values, snapping and pivots. It acts on an empty
that exists for that long, and the viewport shows the splats where the empty takes them.
"""

from dataclasses import replace
from functools import cache, partial

import bpy
import numpy as np
from bpy.props import BoolProperty, EnumProperty, FloatVectorProperty
from mathutils import Matrix

from ...core.arrays import Array, subsample
from ...core.errors import SplatError
from ...core.instance import Instance, Patch
from ...core.splats import Splats
from ...core.transform import join, transform_points, transformed
from .. import cloud, previews, selection, storage
from ..objects import capture_of, find_again, leave_edit_mode
from ..registry import Registry
from ..reporting import reporting
from . import base

MODES = [("TRANSLATE", "Move", ""), ("ROTATE", "Rotate", ""), ("RESIZE", "Scale", "")]


class OBJECT_OT_gaussian_splat_transform(base.ForKeys, bpy.types.Operator):
    """Move, rotate or scale the selected splats"""

    bl_idname = "object.gaussian_splat_transform"
    bl_label = "Transform Splats"

    mode: EnumProperty(items=MODES, options={"HIDDEN", "SKIP_SAVE"})
    translation: FloatVectorProperty(
        name="Move", description="How far to move", subtype="TRANSLATION", options={"SKIP_SAVE"}
    )
    rotation: FloatVectorProperty(
        name="Rotate", description="How far to turn", subtype="EULER", options={"SKIP_SAVE"}
    )
    scale: FloatVectorProperty(
        name="Scale",
        description="How much to enlarge",
        subtype="XYZ",
        default=(1, 1, 1),
        options={"SKIP_SAVE"},
    )
    use_local_axes: BoolProperty(
        name="Local Axes",
        description="Turn and scale along the capture's axes, rather than the world's",
        options={"SKIP_SAVE"},
    )
    duplicate: BoolProperty(
        name="Duplicate", description="Move a copy of the splats", options={"SKIP_SAVE"}
    )

    @reporting
    def execute(self, context: bpy.types.Context) -> set[str]:
        obj = capture_of(context)
        leave_edit_mode()
        mask, start = base.selected(obj), self._start(context, obj)
        end = start @ Matrix.LocRotScale(None, self.rotation, self.scale)
        end.translation += self.translation
        move = _in_cloud(obj, start, end)
        if self.duplicate:
            splats = cloud.splats_of(obj)
            both = join([splats, transformed(splats[mask], move)])
            base.rewrite(obj, both)
            mask = np.arange(len(both)) >= len(splats)
        else:
            cloud.change_rows(obj.data, np.flatnonzero(mask), partial(transformed, matrix=move))
            cloud.turn_directions(obj.data, np.flatnonzero(mask), move)
            storage.mark_rest(obj.data)
        selection.put(obj, mask)
        return {"FINISHED"}

    def _start(self, context: bpy.types.Context, obj: bpy.types.Object) -> Matrix:
        """The axes at the middle of the selection, in the world."""
        shown = base.unmodified(context, obj)
        means = shown.splats.means[subsample(np.flatnonzero(base.selected(obj)), 100_000)]
        centre = transform_points(
            np.nan_to_num(np.nanmean(means, axis=0, dtype=float)), shown.object_to_world
        )
        axes = obj.matrix_world.to_quaternion() if self.use_local_axes else None
        return Matrix.LocRotScale(centre, axes, None)

    def invoke(self, context: bpy.types.Context, _event: bpy.types.Event) -> set[str]:
        obj, scene = capture_of(context), context.scene
        leave_edit_mode()
        self.use_local_axes = scene.transform_orientation_slots[0].type == "LOCAL"
        try:
            self._origin = self._start(context, obj)
        except SplatError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        handle = bpy.data.objects.new("Selected Splats", None)
        handle.matrix_world, handle.empty_display_size = self._origin, 0
        scene.collection.objects.link(handle)
        if getattr(context.space_data, "local_view", None):
            context.view_layer.update()
            handle.local_view_set(context.space_data, True)
        self._selected = list(context.selected_objects)
        for other in (*self._selected, handle):
            other.select_set(other == handle)
        self._handle, self._basis = handle.session_uid, handle.matrix_basis.copy()
        previews.show(obj, _preview(obj, handle, self._origin, self.duplicate))
        self._timer = context.window_manager.event_timer_add(0.02, window=context.window)
        context.window_manager.modal_handler_add(self)
        getattr(bpy.ops.gaussian_splat, f"drag_{self.mode.lower()}")("INVOKE_DEFAULT")
        return {"RUNNING_MODAL"}

    def modal(self, context: bpy.types.Context, _event: bpy.types.Event) -> set[str]:
        if any("_OT_drag_" in each.bl_idname for each in context.window.modal_operators):
            return {"PASS_THROUGH"}
        end = find_again(bpy.data.objects, self._handle).matrix_basis.copy()
        self.cancel(context)
        if end == self._basis:
            return {"CANCELLED", "PASS_THROUGH"}
        _, turn, self.scale = (self._origin.inverted() @ end).decompose()
        self.translation, self.rotation = (
            end.translation - self._origin.translation,
            turn.to_euler(),
        )
        return self.execute(context) | {"PASS_THROUGH"}

    def cancel(self, context: bpy.types.Context) -> None:
        context.window_manager.event_timer_remove(self._timer)
        handle = find_again(bpy.data.objects, self._handle)
        keys = handle.animation_data and handle.animation_data.action  # from Auto Keying
        bpy.data.batch_remove([handle, keys] if keys else [handle])
        for obj in self._selected:
            obj.select_set(True)
        previews.show(capture_of(context), None)


def _in_cloud(obj: bpy.types.Object, start: Matrix, end: Matrix) -> Array:
    """The (4, 4) move in a capture's frame that takes these axes in the world to those."""
    to_world = np.array(obj.matrix_world, np.float64)
    return (
        np.linalg.pinv(to_world)
        @ np.array(end)
        @ np.linalg.inv(np.array(start, np.float64))
        @ to_world
    )


def _preview(
    obj: bpy.types.Object, handle: bpy.types.Object, start: Matrix, duplicate: bool
) -> previews.Preview:
    rows = np.flatnonzero(selection.get(obj))

    @cache
    def split(splats: Splats) -> tuple[Splats, Patch]:
        """The selected splats, and the patch that takes them from their place."""
        part = splats[rows]
        return part, Patch(rows, replace(part, opacities=np.zeros(len(rows))))

    def preview(instance: Instance) -> list[Instance]:
        part, patch = split(instance.splats)
        move = _in_cloud(obj, start, handle.matrix_basis)
        staying = replace(instance, highlight=None, patch=None if duplicate else patch)
        return [staying, previews.moved(replace(instance, splats=part), move)]

    return preview


def _drag(mode: str) -> type:
    """Blender's transform inside a macro, which keeps it from recording an undo step of its own."""
    members = {
        "bl_idname": f"gaussian_splat.drag_{mode.lower()}",
        "bl_label": "Transform Splats",
        "bl_options": {"INTERNAL", "MACRO"},
    }
    return type(f"GAUSSIAN_SPLAT_OT_drag_{mode.lower()}", (bpy.types.Macro,), members)


def register(registry: Registry) -> None:
    registry.add_classes(OBJECT_OT_gaussian_splat_transform)
    for mode, *_ in MODES:
        registry.add_classes(drag := _drag(mode))
        drag.define(f"TRANSFORM_OT_{mode.lower()}")  # type: ignore[attr-defined]
