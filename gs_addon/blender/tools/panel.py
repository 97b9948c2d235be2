"""The Splats tab of the sidebar. Its sections follow the order of the work."""

from typing import Any

import bpy
import numpy as np

from .. import selection
from ..registry import Registry
from . import base, gestures, proxy, shadows, toolbar


def _button(
    layout: bpy.types.UILayout, name: str, text: str, icon: str = "NONE", **values: Any
) -> None:
    pressed = values.pop("depress", False)
    properties = layout.operator(
        f"object.gaussian_splat_{name}", text=text, icon=icon, depress=pressed
    )
    for key, value in values.items():
        setattr(properties, key, value)


class _Sidebar:
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = "Splats"


class GS_PT_tools(_Sidebar, bpy.types.Panel):
    bl_label = "Capture"

    def draw(self, context: bpy.types.Context) -> None:
        obj = base.capture_of(context)
        if obj is None:
            self.layout.label(text="Select a Gaussian splat object")
            self.layout.operator("import_scene.gaussian_splat", text="Import", icon="IMPORT")
            return
        column = self.layout.column(align=True)
        column.label(text=obj.name, icon="OUTLINER_OB_POINTCLOUD", translate=False)
        text = f"{len(obj.data.points):,} splats"
        if chosen := np.count_nonzero(selection.get(obj)):
            text += f", {chosen:,} selected"
        column.label(text=text)
        row = self.layout.row(align=True)
        _button(row, "level", "Level", "AXIS_TOP")
        _button(row, "measure", "Set Scale", "DRIVER_DISTANCE")


class _Section(_Sidebar):
    bl_parent_id = "GS_PT_tools"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return base.capture_of(context) is not None


class GS_PT_tools_crop(_Section, bpy.types.Panel):
    bl_label = "Crop"

    def draw(self, context: bpy.types.Context) -> None:
        layout, crops = self.layout, base.capture_of(context).gaussian_splat.crops
        row = layout.row(align=True)
        _button(row, "crop_add", "Box", "CUBE", shape="BOX", keep="INSIDE")
        _button(row, "crop_add", "Sphere", "SPHERE", shape="SPHERE", keep="INSIDE")
        for index, crop in enumerate(crops):
            column = layout.box().column(align=True)
            row = column.row(align=True)
            row.prop(crop, "enabled", text="")
            _button(row, "crop_shape", "", "CUBE" if crop.shape == "BOX" else "SPHERE", index=index)
            row.prop(crop, "object", text="")
            _button(row, "crop_remove", "", "X", index=index)
            row = column.row(align=True)
            row.active = crop.enabled
            row.prop_enum(crop, "keep", "INSIDE", text="Keep")
            row.prop_enum(crop, "keep", "OUTSIDE", text="Erase")
        if crops:
            _button(layout, "crop_apply", "Apply Crops", "CHECKMARK")


class GS_PT_tools_select(_Section, bpy.types.Panel):
    bl_label = "Select"

    def draw(self, context: bpy.types.Context) -> None:
        layout, options = self.layout, context.window_manager.gaussian_splat_gesture
        tool = context.workspace.tools.from_space_view3d_mode(context.mode)
        row = layout.row(align=True)
        for shape, label in gestures.SHAPES.items():
            is_active = bool(tool) and tool.idname == toolbar.tool_id(shape)
            # A second click goes back to selecting objects.
            button = row.operator("wm.tool_set_by_id", text=label, depress=is_active)
            button.name = "builtin.select_box" if is_active else toolbar.tool_id(shape)
        row = layout.row()
        row.prop(options, "through")
        if tool and tool.idname == toolbar.tool_id("BRUSH"):
            row.prop(options, "radius")
        column = layout.column(align=True)
        row = column.row(align=True)
        for action, label in (("SELECT", "All"), ("DESELECT", "None"), ("INVERT", "Invert")):
            _button(row, "select_all", label, action=action)
        for names in (("color", "size"), ("opacity", "connected")):
            row = column.row(align=True)
            for name in names:
                _button(row, f"select_{name}", name.title())
        row = layout.row(align=True)
        row.enabled = bool(selection.get(base.capture_of(context)).any())
        for name in ("delete", "separate", "recolor"):
            _button(row, name, name.title())


class GS_PT_tools_clean(_Section, bpy.types.Panel):
    bl_label = "Clean Up"

    def draw(self, _context: bpy.types.Context) -> None:
        column = self.layout.column(align=True)
        _button(column, "remove_floaters", "Remove Floaters", "PARTICLES")
        _button(column, "reduce", "Reduce...", "MOD_DECIM")


class GS_PT_tools_scene(_Section, bpy.types.Panel):
    bl_label = "Scene"

    def draw(self, context: bpy.types.Context) -> None:
        obj, column = base.capture_of(context), self.layout.column(align=True)
        surface = proxy.proxy_of(obj)
        _button(column, "proxy", f"{'Update' if surface else 'Make'} Proxy Mesh", "MOD_REMESH")
        if surface:  # Blender snaps only to what it draws solid
            row = column.row(align=True)
            row.prop_enum(surface, "display_type", "TEXTURED", text="Show and Snap")
            row.prop_enum(surface, "display_type", "BOUNDS", text="Hide")
        column = self.layout.column(align=True)
        catches = shadows.catcher_of(obj, context.scene) is not None
        icon = "CHECKBOX_HLT" if catches else "CHECKBOX_DEHLT"
        _button(column, "shadows", "Catch Shadows", icon, depress=catches, enable=not catches)
        if catches and (second := shadows.shadow_scene(context.scene)):
            column.prop(second.cycles, "samples", text="Shadow Samples")
        _button(self.layout, "light", "Light from Capture", "WORLD")


class GS_PT_tools_deform(_Section, bpy.types.Panel):
    bl_label = "Deform"
    bl_options = {"DEFAULT_CLOSED"}

    def draw(self, _context: bpy.types.Context) -> None:
        column = self.layout.column(align=True)
        _button(column, "follow", "Follow Lattice or Armature", "MOD_LATTICE")
        _button(column, "add_transform", "Add Transform Modifier", "GEOMETRY_NODES")


def register(registry: Registry) -> None:
    registry.add_classes(
        GS_PT_tools,
        GS_PT_tools_crop,
        GS_PT_tools_select,
        GS_PT_tools_clean,
        GS_PT_tools_scene,
        GS_PT_tools_deform,
    )
