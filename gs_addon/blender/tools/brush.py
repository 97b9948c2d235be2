"""The brush that erases, paints and clones splats."""

from dataclasses import replace
from typing import TYPE_CHECKING

import bpy
import numpy as np
from bpy.props import (
    BoolProperty,
    CollectionProperty,
    EnumProperty,
    FloatProperty,
    FloatVectorProperty,
    IntProperty,
)

from ...core.arrays import Array
from ...core.errors import SplatError
from ...core.instance import Instance
from ...core.splats import Splats
from ...core.transform import transform_points
from ...edit import planes
from .. import cloud, previews
from ..objects import capture_of, leave_edit_mode
from ..registry import Registry
from ..reporting import reporting
from . import base

if TYPE_CHECKING:
    from ...edit.brushes import Change

MODES = [
    ("ERASE", "Erase", "Fade splats, and delete them where the brush is at full strength"),
    ("PAINT", "Paint", "Give splats a color"),
    ("CLONE", "Clone", "Copy the surface from the spot that was picked with Ctrl click"),
]


class _Options:
    mode: EnumProperty(name="Mode", description="What the brush does", items=MODES)
    strength: FloatProperty(
        name="Strength",
        description="How much one stroke changes the splats",
        default=1,
        min=0,
        max=1,
        subtype="FACTOR",
    )
    softness: FloatProperty(
        name="Softness",
        description="Share of the radius over which the brush fades",
        default=0.4,
        min=0,
        max=1,
        subtype="FACTOR",
    )
    color: FloatVectorProperty(
        name="Color",
        description="Color to paint with",
        subtype="COLOR",
        min=0,
        soft_max=1,
        default=(0.5, 0.05, 0.05),
    )
    keep_detail: BoolProperty(
        name="Keep Detail",
        description="Keep the pattern of light and dark, rather than paint evenly",
        default=True,
    )


class GaussianSplatBrushOptions(_Options, bpy.types.PropertyGroup):
    radius: IntProperty(
        name="Radius",
        description="Size of the brush",
        default=40,
        min=1,
        soft_max=300,
        subtype="PIXEL",
    )
    # The spot to clone from, in the frame of the capture with this session ID.
    source_owner: IntProperty(options={"HIDDEN"})
    source: FloatVectorProperty(options={"HIDDEN"})
    source_normal: FloatVectorProperty(options={"HIDDEN"})


def source_of(context: bpy.types.Context, obj: bpy.types.Object) -> planes.Plane | None:
    """The spot to clone from, in the world."""
    options, to_world = context.window_manager.gaussian_splat_brush, np.array(obj.matrix_world)
    if options.source_owner != obj.session_uid:
        return None
    normal = np.array(options.source_normal) @ np.linalg.pinv(to_world[:3, :3])
    point = transform_points(np.array(options.source), to_world)
    return planes.Plane(point, normal / np.linalg.norm(normal))


class GaussianSplatDab(bpy.types.PropertyGroup):
    location: FloatVectorProperty(options={"HIDDEN"})  # in the world
    radius: FloatProperty(min=0, options={"HIDDEN"})


class OBJECT_OT_gaussian_splat_brush_source(base.Tool, bpy.types.Operator):
    """Pick the spot that the brush clones from"""

    bl_idname = "object.gaussian_splat_brush_source"
    bl_label = "Pick Clone Source"
    bl_options = {"INTERNAL"}

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        from ...edit.brush_view import BrushView

        obj, options = capture_of(context), context.window_manager.gaussian_splat_brush
        try:
            shown = base.clipped(context, base.unmodified(context, obj))
            view = BrushView(shown, base.view_camera(context), options.radius)
            if not (spot := view.surface_at(_mouse(context, event))):
                raise SplatError("There are no splats there")
        except SplatError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        options.mode, options.source_owner = "CLONE", obj.session_uid
        options.source = transform_points(spot.point, np.linalg.pinv(shown.object_to_world))
        options.source_normal = spot.normal @ shown.object_to_world[:3, :3]
        context.region.tag_redraw()
        return {"FINISHED"}


def _mouse(context: bpy.types.Context, event: bpy.types.Event) -> Array:
    return np.array([event.mouse_region_x, context.region.height - 1 - event.mouse_region_y], float)


class Brushing:
    """One stroke on a capture."""

    def __init__(self, shown: Instance, options: _Options, move: Array) -> None:
        """`move` is the (4, 4) move in the world from a clone's source to the stroke."""
        from ...edit.brushes import Stroke

        reachable = base.uncropped(shown) if shown.appearance.crops else None
        means, to_world = shown.splats.means.copy(), shown.object_to_world
        frames = [to_world, move @ to_world][: 1 + (options.mode == "CLONE")]
        self._strokes = [Stroke(means, frame, options.softness, reachable) for frame in frames]
        self._options, self._move = options, np.linalg.pinv(to_world) @ frames[-1]

    def add(self, dabs: Array) -> None:
        for stroke in self._strokes:
            stroke.add(dabs)

    def preview(self, instance: Instance) -> list[Instance]:
        change = self._change(instance.splats)
        shown = [replace(instance, patch=change.patch)]
        if change.copies:
            shown.append(replace(previews.moved(instance, self._move), patch=change.copies))
        return shown

    def commit(self, obj: bpy.types.Object) -> bool:
        """Change the object's splats, and say whether the stroke has reached any."""
        if not any(len(stroke.touched()[0]) for stroke in self._strokes):
            return False
        splats = cloud.splats_of(obj, copy=False)
        base.rewrite(obj, self._change(splats).applied_to(splats))
        return True

    def _change(self, splats: Splats) -> "Change":
        from ...edit import brushes

        stroke, source, options = self._strokes[0], self._strokes[-1], self._options
        if options.mode == "CLONE":
            return brushes.clone(splats, stroke, source, self._move, options.strength)
        if options.mode == "ERASE":
            return brushes.erase(splats, stroke, options.strength)
        colour = base.display_colour(options.color)
        return brushes.paint(splats, stroke, colour, options.strength, options.keep_detail)


class OBJECT_OT_gaussian_splat_brush(base.Tool, _Options, bpy.types.Operator):
    """Erase, paint or clone splats along a stroke"""

    bl_idname = "object.gaussian_splat_brush"
    bl_label = "Brush Splats"
    bl_options = {"UNDO", "BLOCKING"}
    changes_splats = True

    dabs: CollectionProperty(type=GaussianSplatDab, options={"HIDDEN", "SKIP_SAVE"})
    # From the source of a clone to the stroke, in the world.
    move: FloatVectorProperty(size=(4, 4), subtype="MATRIX", options={"HIDDEN", "SKIP_SAVE"})

    @reporting
    def execute(self, context: bpy.types.Context) -> set[str]:
        if self.mode == "CLONE" and not self.move.determinant():
            raise SplatError("Cloning needs a move from its source")
        shown = base.unmodified(context, capture_of(context))
        self._brushing = Brushing(shown, self, np.array(self.move))
        self._brushing.add(np.array([(*dab.location, dab.radius) for dab in self.dabs]))
        return self._commit(context)

    def _commit(self, context: bpy.types.Context) -> set[str]:
        return {"FINISHED" if self._brushing.commit(capture_of(context)) else "CANCELLED"}

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        from ...edit.brush_view import BrushView
        from ...edit.brushes import cloning_move

        leave_edit_mode()
        obj, options = capture_of(context), context.window_manager.gaussian_splat_brush
        for name in _Options.__annotations__:
            if not self.properties.is_property_set(name, ghost=False):
                setattr(self, name, getattr(options, name))
        self._button, self._path = event.type, [_mouse(context, event)]
        try:
            shown = base.clipped(context, base.unmodified(context, obj))
            self._view = BrushView(shown, base.view_camera(context), options.radius)
            if self.mode == "CLONE":
                if not (source := source_of(context, obj)):
                    raise SplatError("Ctrl click the spot to clone from first")
                target = self._view.hold_to_surface(self._path[0], source)
                self.move = cloning_move(source, target).T.tolist()
        except SplatError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        self._brushing = Brushing(shown, self, np.array(self.move))
        self._advance(obj)
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        is_last = event.type == self._button and event.value == "RELEASE"
        if event.type in {"ESC", "RIGHTMOUSE"}:
            self.cancel(context)
            return {"CANCELLED"}
        if is_last or event.type in {"MOUSEMOVE", "INBETWEEN_MOUSEMOVE"}:
            self._path.append(_mouse(context, event))
        if is_last or event.type == "MOUSEMOVE":
            self._advance(capture_of(context))
        if not is_last:
            return {"RUNNING_MODAL"}
        self.cancel(context)
        return reporting(type(self)._commit)(self, context)

    def cancel(self, context: bpy.types.Context) -> None:
        previews.show(capture_of(context), None)

    def _advance(self, obj: bpy.types.Object) -> None:
        self._brushing.add(self._view.dabs_along(np.array(self._path)))
        del self._path[:-1]
        previews.show(obj, self._brushing.preview)


def register(registry: Registry) -> None:
    registry.add_classes(
        GaussianSplatDab, OBJECT_OT_gaussian_splat_brush_source, OBJECT_OT_gaussian_splat_brush
    )
    registry.add_settings(
        bpy.types.WindowManager, "gaussian_splat_brush", GaussianSplatBrushOptions
    )
