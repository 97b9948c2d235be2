"""Selecting, framing, orbiting and placing the cursor, on splats.

Each stands in front of one of Blender's operators (see shortcuts.py), and passes the event on to it
when no splats are involved.
"""

from __future__ import annotations

from itertools import product
from typing import TYPE_CHECKING, NamedTuple

import bpy
import numpy as np
from bpy.props import BoolProperty
from mathutils import Vector

from ...core.extent import bulk_box
from ..registry import Registry
from . import handlers, picking

if TYPE_CHECKING:
    from .stage import Contents

_SURFACE_TYPES = {"MESH", "CURVE", "SURFACE", "META", "FONT", "POINTCLOUD"}
_FRAME_MARGIN = 1.2


class Surface(NamedTuple):
    obj: bpy.types.Object
    point: Vector
    depth: float


def _contents(context: bpy.types.Context) -> Contents:
    depsgraph = context.evaluated_depsgraph_get()
    return handlers.open_session().stage(depsgraph).contents(depsgraph, context.space_data)


def surface_under_mouse(context: bpy.types.Context, event: bpy.types.Event) -> Surface | None:
    """None where there are no splats, or a mesh is in front of them."""
    from .stage import viewpoint_of

    contents, region = _contents(context), context.region
    if not (contents.lineup.count and handlers.open_session().can_pick):
        return None
    camera = viewpoint_of(context.region_data, region.width, region.height).camera
    x, y = event.mouse_region_x, region.height - 1 - event.mouse_region_y
    hit = picking.surface_at(contents.lineup.instances, camera, x, y)
    if hit is None or _is_behind_mesh(context, picking.point_at(camera, x, y, camera.near), hit):
        return None
    owner = contents.owners[hit.instance]
    obj = next(obj for obj in context.view_layer.objects if obj.session_uid == owner)
    return Surface(obj, Vector(hit.point), hit.depth)


def _is_behind_mesh(context: bpy.types.Context, start: np.ndarray, hit: picking.Hit) -> bool:
    origin, end = Vector(start), Vector(hit.point)
    direction, depsgraph = (end - origin).normalized(), context.evaluated_depsgraph_get()
    while (remaining := (end - origin).dot(direction)) > 0:
        found, place, _, _, obj, _ = context.scene.ray_cast(
            depsgraph, origin, direction, distance=remaining
        )
        if not found:
            break
        # The ray also meets wire objects, and those outside a local view.
        is_elsewhere = context.space_data.local_view and not obj.local_view_get(context.space_data)
        if obj.display_type not in {"WIRE", "BOUNDS"} and not is_elsewhere:
            return True
        origin = place + direction * 1e-4 * (1 + place.length)
    return False


class _OnSplats:
    bl_options = {"INTERNAL"}

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return handlers.session is not None and context.region_data is not None

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        surface = surface_under_mouse(context, event)
        return self.act(context, event, surface) if surface else {"PASS_THROUGH"}

    def act(self, context: bpy.types.Context, event: bpy.types.Event, surface: Surface) -> set[str]:
        raise NotImplementedError


class VIEW3D_OT_gaussian_splat_select(_OnSplats, bpy.types.Operator):
    """Select the splat object under the mouse"""

    bl_idname = "view3d.gaussian_splat_select"
    bl_label = "Select"
    bl_options = {"INTERNAL", "UNDO"}

    extend: BoolProperty(options={"SKIP_SAVE"})
    toggle: BoolProperty(options={"SKIP_SAVE"})

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return super().poll(context) and context.mode == "OBJECT"

    def act(self, context: bpy.types.Context, event: bpy.types.Event, surface: Surface) -> set[str]:
        if surface.obj.hide_select:
            return {"PASS_THROUGH"}
        objects = context.view_layer.objects
        before, active = set(context.selected_objects), objects.active
        # Lights, cameras and empties are thin, so a click that hits one is meant for it.
        bpy.ops.view3d.select(
            deselect_all=True, location=(event.mouse_region_x, event.mouse_region_y)
        )
        thin = (obj for obj in context.selected_objects if obj.type not in _SURFACE_TYPES)
        clicked = next(thin, surface.obj)
        wanted = before | {clicked} if self.extend or self.toggle else {clicked}
        if self.toggle and clicked == active and clicked in before:
            wanted.remove(clicked)
        for obj in {*context.selected_objects, *wanted}:
            obj.select_set(obj in wanted)
        objects.active = clicked
        return {"FINISHED"}


class VIEW3D_OT_gaussian_splat_cursor(_OnSplats, bpy.types.Operator):
    """Place the 3D cursor on the splats under the mouse"""

    bl_idname = "view3d.gaussian_splat_cursor"
    bl_label = "Set 3D Cursor"

    use_depth: BoolProperty(default=True, options={"SKIP_SAVE"})

    def act(self, context: bpy.types.Context, event: bpy.types.Event, surface: Surface) -> set[str]:
        if not (self.use_depth and context.preferences.edit.use_mouse_depth_cursor):
            return {"PASS_THROUGH"}
        context.scene.cursor.location = surface.point
        return {"FINISHED"}


class VIEW3D_OT_gaussian_splat_center(_OnSplats, bpy.types.Operator):
    """Center the view on the splats under the mouse"""

    bl_idname = "view3d.gaussian_splat_center"
    bl_label = "Center View to Mouse"

    def act(self, context: bpy.types.Context, event: bpy.types.Event, surface: Surface) -> set[str]:
        _pivot_at(context.region_data, surface)
        context.region_data.view_location = surface.point
        return {"FINISHED"}


class VIEW3D_OT_gaussian_splat_pivot(_OnSplats, bpy.types.Operator):
    """Let the navigation that follows turn about the splats under the mouse"""

    bl_idname = "view3d.gaussian_splat_pivot"
    bl_label = "Auto Depth"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return super().poll(context) and context.preferences.inputs.use_mouse_depth_navigate

    def act(self, context: bpy.types.Context, event: bpy.types.Event, surface: Surface) -> set[str]:
        # Finding no depth under the mouse, Blender's Auto Depth takes the pivot's.
        _pivot_at(context.region_data, surface)
        return {"PASS_THROUGH"}


def _pivot_at(view: bpy.types.RegionView3D, surface: Surface) -> None:
    """Slide the pivot along the view axis to a surface's depth, and keep the picture."""
    if view.view_perspective == "CAMERA":
        return
    forward = view.view_rotation @ Vector((0, 0, -1))
    view.view_location += forward * forward.dot(surface.point - view.view_location)
    if view.view_perspective == "PERSP":
        view.view_distance = surface.depth


class VIEW3D_OT_gaussian_splat_frame(bpy.types.Operator):
    """Frame the selection, leaving out the far strays of its splats"""

    bl_idname = "view3d.gaussian_splat_frame"
    bl_label = "Frame Selected Splats"

    use_all_regions: BoolProperty(name="All Regions", options={"SKIP_SAVE", "HIDDEN"})

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        is_viewport = context.area is not None and context.area.type == "VIEW_3D"
        if not (handlers.session and is_viewport and context.mode == "OBJECT"):
            return False
        return bool(_bulk_corners(context))

    def execute(self, context: bpy.types.Context) -> set[str]:
        corners = _bulk_corners(context)
        others = [obj for obj in context.selected_objects if obj.session_uid not in corners]
        points = [obj.matrix_world @ Vector(corner) for obj in others for corner in obj.bound_box]
        cloud = np.vstack([*corners.values(), *points])
        low, high = cloud.min(axis=0), cloud.max(axis=0)
        radius = max(float(np.linalg.norm(high - low)) / 2, context.space_data.clip_start)
        views = [region for region in context.area.regions if region.type == "WINDOW"]
        own = [context.region] if context.region in views else views[-1:]  # else from the menu
        for region in views if self.use_all_regions else own:
            # A viewport's lens is measured against a film 72 mm across its longer side.
            half_view = 36 / context.space_data.lens * min(region.width, region.height)
            half_view /= max(region.width, region.height)
            if region.data.view_perspective == "CAMERA":
                region.data.view_perspective = "PERSP"
            region.data.view_location = (low + high) / 2
            region.data.view_distance = _FRAME_MARGIN * radius / half_view
        return {"FINISHED"}


def _bulk_corners(context: bpy.types.Context) -> dict[int, np.ndarray]:
    """(n, 3) world points round the bulk of each selected object's splats, by its session ID."""
    selected = {obj.session_uid for obj in context.selected_objects}
    owners = {i: owner for i, owner in _contents(context).owners.items() if owner in selected}
    boxes = {splats: bulk_box(splats.means) for splats in {i.splats for i in owners} if len(splats)}
    corners: dict[int, list[np.ndarray]] = {}
    for instance, owner in owners.items():
        if instance.splats in boxes:
            box = np.array([*product(*boxes[instance.splats].T, [1])])
            corners.setdefault(owner, []).append(box @ instance.object_to_world[:3].T)
    return {owner: np.vstack(points) for owner, points in corners.items()}


def _draw_in_view_menu(menu: bpy.types.Menu, context: bpy.types.Context) -> None:
    if VIEW3D_OT_gaussian_splat_frame.poll(context):
        menu.layout.operator(VIEW3D_OT_gaussian_splat_frame.bl_idname)
        menu.layout.separator()


def register(registry: Registry) -> None:
    registry.add_classes(
        VIEW3D_OT_gaussian_splat_select,
        VIEW3D_OT_gaussian_splat_cursor,
        VIEW3D_OT_gaussian_splat_center,
        VIEW3D_OT_gaussian_splat_pivot,
        VIEW3D_OT_gaussian_splat_frame,
    )
    registry.add_menu_entries(bpy.types.VIEW3D_MT_view, _draw_in_view_menu, first=True)
