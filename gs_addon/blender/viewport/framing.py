"""Frame Selected for splats, whose bounding box is mostly empty because of far outliers."""

from itertools import product

import bpy
import numpy as np
from bpy.props import BoolProperty
from mathutils import Vector

from ...core.arrays import Array, subsample
from ...core.extent import percentile_box
from ...core.splats import Splats
from ..registry import Registry
from . import handlers

_MARGIN = 1.2


class VIEW3D_OT_gaussian_splat_frame(bpy.types.Operator):
    """Frame the selection, leaving out the far outliers of its splats"""

    bl_idname = "view3d.gaussian_splat_frame"
    bl_label = "Frame Selected Splats"

    use_all_regions: BoolProperty(name="All Regions", options={"SKIP_SAVE", "HIDDEN"})

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        is_viewport = context.area is not None and context.area.type == "VIEW_3D"
        if not (handlers.session and is_viewport and context.mode == "OBJECT"):
            return False
        return bool(_box_corners(context))

    def execute(self, context: bpy.types.Context) -> set[str]:
        corners = _box_corners(context)
        others = [obj for obj in context.selected_objects if obj.session_uid not in corners]
        points = [obj.matrix_world @ Vector(corner) for obj in others for corner in obj.bound_box]
        cloud = np.vstack([*corners.values(), *map(np.array, points)])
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
            region.data.view_distance = _MARGIN * radius / half_view
        return {"FINISHED"}


def _box_of(splats: Splats) -> Array:
    """Hidden splats are transparent, and do not count."""
    rows = np.flatnonzero(splats.opacities > 0)
    return percentile_box(splats.means[subsample(rows, 8192)] if len(rows) else splats.means)


def _box_corners(context: bpy.types.Context) -> dict[int, Array]:
    """The (n, 3) world corners of each selected object's splats without outliers, by session ID."""
    selected = {obj.session_uid for obj in context.selected_objects}
    owners = {
        i: owner for i, owner in handlers.contents(context).owners.items() if owner in selected
    }
    boxes = {splats: _box_of(splats) for splats in {i.splats for i in owners} if len(splats)}
    corners: dict[int, list[Array]] = {}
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
    registry.add_classes(VIEW3D_OT_gaussian_splat_frame)
    registry.add_menu_entries(bpy.types.VIEW3D_MT_view, _draw_in_view_menu, first=True)
