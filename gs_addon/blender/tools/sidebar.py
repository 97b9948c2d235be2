"""The Splats tab of the sidebar. Its sections follow the order of the work."""

from typing import Any

import bpy

from .. import panel, selection, storage, up_axis
from ..bake.background import running
from ..objects import capture_of, find_capture
from ..registry import Registry
from . import gestures, proxy, selecting, toolbar


def _button(
    layout: bpy.types.UILayout, name: str, text: str, icon: Any = "NONE", **values: Any
) -> None:
    button = layout.operator(f"object.gaussian_splat_{name}", text=text, icon=icon)
    for key, value in values.items():
        setattr(button, key, value)


class _Sidebar:
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = "Splats"


def _draw_progress(layout: bpy.types.UILayout) -> None:
    """A panel of its own, to come first, would also move our tab to the top."""
    for job in running:
        box = layout.box()
        box.progress(factor=job.done, text=f"{job.title}: {job.done:.0%}")
        column = box.column(align=True)
        for part in job.detail.split(", "):  # which would not fit on one line
            column.label(text=part[:1].upper() + part[1:])
        box.operator("wm.gaussian_splat_stop_fit", icon="CANCEL")


class GS_PT_tools(_Sidebar, bpy.types.Panel):
    bl_label = "Capture"

    def draw(self, context: bpy.types.Context) -> None:
        _draw_progress(self.layout)
        obj = find_capture(context)
        if obj is None:
            self.layout.label(text="Select a Gaussian splat object")
            self.layout.operator("import_scene.gaussian_splat", text="Import...", icon="IMPORT")
            self.layout.operator(
                "import_scene.gaussian_splat_photos", text="Make from Photos...", icon="IMAGE_DATA"
            )
            return
        column = self.layout.column(align=True)
        column.label(text=obj.name, icon="OUTLINER_OB_POINTCLOUD", translate=False)
        text = f"{len(obj.data.points):,} splats"
        if chosen := selection.count(obj):
            text += f", {chosen:,} selected"
        column.label(text=text)
        if (hidden := storage.hidden_rows(obj.data)) is not None:
            column.label(text=f"{hidden.sum():,} of them hidden", icon="HIDE_ON")
        up_axis.draw_buttons(self.layout, obj)
        row = self.layout.row(align=True)
        _button(row, "level", "Level", "AXIS_TOP")
        _button(row, "measure", "Set Scale", "DRIVER_DISTANCE")


class _Section(_Sidebar):
    bl_parent_id = "GS_PT_tools"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return find_capture(context) is not None


class GS_PT_tools_crop(_Section, bpy.types.Panel):
    bl_label = "Crop"

    def draw(self, context: bpy.types.Context) -> None:
        layout, crops = self.layout, capture_of(context).gaussian_splat.crops
        row = layout.row(align=True)
        _button(row, "crop_add", "Add Box", "CUBE", shape="BOX", keep="INSIDE", softness=0.05)
        _button(
            row, "crop_add", "Add Sphere", "SPHERE", shape="SPHERE", keep="INSIDE", softness=0.05
        )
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
            row.prop_enum(crop, "keep", "GRADE")
            column.prop(crop, "softness")
            if crop.id_data.modifiers:
                column.prop(crop, "after_modifiers")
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
        for action, label, _ in selecting.ALL_ACTIONS:
            _button(row, "select_all", label, action=action)
        row = column.row(align=True)
        for name in ("color", "size", "opacity"):
            _button(row, f"select_{name}", f"By {name.title()}")
        has_selection = bool(selection.count(capture_of(context)))
        row = column.row(align=True)
        row.enabled = has_selection
        _button(row, "select_connected", "Connected")
        row = layout.row(align=True)
        row.enabled = has_selection
        for name in ("delete", "separate", "recolor"):
            _button(row, name, name.title())
        row = layout.row(align=True)
        _button(row, "hide", "Hide", "HIDE_ON")
        _button(row, "reveal", "Show Hidden", "HIDE_OFF")


class GS_PT_tools_repair(_Section, bpy.types.Panel):
    bl_label = "Repair"
    bl_options = {"DEFAULT_CLOSED"}

    def draw(self, context: bpy.types.Context) -> None:
        tool = context.workspace.tools.from_space_view3d_mode(context.mode)
        is_active = bool(tool) and tool.idname == toolbar.REPAIR
        row = self.layout.row()
        row.enabled = context.mode == "OBJECT"
        button = row.operator("wm.tool_set_by_id", text="Repair Brush", depress=is_active)
        button.name = "builtin.select_box" if is_active else toolbar.REPAIR
        if is_active:
            toolbar.draw_repair_settings(context, self.layout.column(), tool)
        row = self.layout.row()
        row.enabled = bool(selection.count(capture_of(context)))
        _button(row, "fill_hole", "Fill Hole", "SNAP_FACE")
        column = self.layout.column(align=True)
        _button(column, "align", "Align Two Captures", "SNAP_ON")
        _button(column, "align_points", "Align by Points", "PIVOT_INDIVIDUAL")


class GS_PT_tools_clean(_Section, bpy.types.Panel):
    bl_label = "Clean Up"

    def draw(self, _context: bpy.types.Context) -> None:
        column = self.layout.column(align=True)
        _button(column, "remove_floaters", "Remove Floaters", "PARTICLES")
        _button(column, "reduce", "Reduce...", "MOD_DECIM")


class GS_PT_tools_scene(_Section, bpy.types.Panel):
    bl_label = "Proxy and World"
    bl_options = {"DEFAULT_CLOSED"}

    def draw(self, context: bpy.types.Context) -> None:
        obj, column = capture_of(context), self.layout.column(align=True)
        surface = proxy.proxy_of(obj)
        _button(column, "proxy", f"{'Update' if surface else 'Make'} Proxy Mesh", "MOD_REMESH")
        if surface:  # Blender snaps only to what it draws solid
            row = column.row(align=True)
            row.prop_enum(surface, "display_type", "TEXTURED", text="Show and Snap")
            row.prop_enum(surface, "display_type", "BOUNDS", text="Hide")
        _button(self.layout, "light", "World from Capture", "WORLD")


class GS_PT_tools_deform(_Section, bpy.types.Panel):
    bl_label = "Deform and Animate"
    bl_options = {"DEFAULT_CLOSED"}

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        # As for parenting, users select the lattice or armature last.
        return super().poll(context) or bpy.ops.object.gaussian_splat_follow.poll()

    def draw(self, _context: bpy.types.Context) -> None:
        column = self.layout.column(align=True)
        _button(column, "follow", "Follow Lattice, Armature or Mesh", "MOD_LATTICE")
        _button(column, "add_transform", "Add Transform Modifier", "GEOMETRY_NODES")
        row = column.row(align=True)
        for effect in ("Dissolve", "Reveal"):
            _button(row, "add_effect", f"Add {effect}", group=effect.upper())


class GS_PT_appearance(_Sidebar, bpy.types.Panel):
    bl_label = "Appearance"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return panel.has_controls(context)

    def draw(self, _context: bpy.types.Context) -> None:
        """Its sections have all the controls."""


class GS_PT_bake(_Sidebar, bpy.types.Panel):
    bl_label = "Bake"

    def draw(self, _context: bpy.types.Context) -> None:
        _button(self.layout, "bake", "Bake to Splats...", "RENDER_STILL")


def register(registry: Registry) -> None:
    registry.add_classes(
        GS_PT_tools,
        GS_PT_tools_crop,
        GS_PT_tools_clean,
        GS_PT_tools_select,
        GS_PT_tools_repair,
        GS_PT_tools_scene,
        GS_PT_tools_deform,
        GS_PT_appearance,
        *panel.sections_under(GS_PT_appearance),
        GS_PT_bake,
    )
