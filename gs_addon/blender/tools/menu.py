"""Object > Gaussian Splats. Blender's search (F3) finds only what is in a menu."""

import bpy

from ..registry import Registry

# Groups of operators, as in the sidebar. Those with a choice get a submenu of that property.
GROUPS = (
    ("up_axis", "flip", "level", "measure", "align", "align_points"),
    ("crop_add", "crop_apply"),
    ("select_all", "select_color", "select_size", "select_opacity", "select_connected"),
    ("transform", "hide", "reveal"),
    ("delete", "separate", "recolor", "fill_hole"),
    ("remove_floaters", "reduce"),
    ("proxy", "light", "apply_lighting"),
    ("follow", "add_transform", "add_effect"),
    ("bake",),
)
_CHOICES = {
    "up_axis": "up_axis",
    "crop_add": "shape",
    "select_all": "action",
    "transform": "mode",
    "add_effect": "group",
}


class GS_MT_tools(bpy.types.Menu):
    bl_label = "Gaussian Splats"

    def draw(self, _context: bpy.types.Context) -> None:
        layout = self.layout
        layout.operator_context = "INVOKE_REGION_WIN"
        for group in GROUPS:
            for name in group:
                if name in _CHOICES:
                    layout.operator_menu_enum(f"object.gaussian_splat_{name}", _CHOICES[name])
                else:
                    layout.operator(f"object.gaussian_splat_{name}")
            if group is not GROUPS[-1]:
                layout.separator()


def _entry(self: bpy.types.Menu, _context: bpy.types.Context) -> None:
    self.layout.separator()
    self.layout.menu(GS_MT_tools.__name__)


def register(registry: Registry) -> None:
    registry.add_classes(GS_MT_tools)
    registry.add_menu_entries(bpy.types.VIEW3D_MT_object, _entry)
    registry.add_menu_entries(bpy.types.VIEW3D_MT_edit_pointcloud, _entry)
