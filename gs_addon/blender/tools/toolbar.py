"""The selection tools and the repair brush in the toolbar, and their keys."""

from typing import Any

import bpy
import gpu
import numpy as np
from mathutils import Vector

from ..objects import find_capture
from ..registry import Registry
from . import brush
from .gestures import SHAPES, draw_cross, draw_line

REPAIR = "gaussian_splat.repair"

# These show part of an object being picked. Blender's selection icons are in the toolbar already.
_ICONS = {
    "BOX": "ops.sculpt.border_face_set",
    "LASSO": "ops.sculpt.lasso_face_set",
    "BRUSH": "brush.sculpt.draw_face_sets",
}


def tool_id(shape: str) -> str:
    return f"gaussian_splat.select_{shape.lower()}"


def _draw_settings(context: bpy.types.Context, layout: bpy.types.UILayout, tool: Any) -> None:
    options = context.window_manager.gaussian_splat_gesture
    layout.prop(options, "through")
    if tool.idname == tool_id("BRUSH"):
        layout.prop(options, "radius")


def _draw_circle(centre: tuple[int, int], radius: float) -> None:
    angles = np.linspace(0, 2 * np.pi, 49)
    draw_line((centre + radius * np.column_stack([np.cos(angles), np.sin(angles)])).tolist())


def _draw_brush(context: bpy.types.Context, _tool: Any, centre: tuple[int, int]) -> None:
    # Blender goes on drawing a tool's cursor after its add-on has been disabled.
    if options := getattr(context.window_manager, "gaussian_splat_gesture", None):
        _draw_circle(centre, options.radius)


def draw_repair_settings(
    context: bpy.types.Context, layout: bpy.types.UILayout, _tool: Any
) -> None:
    options = context.window_manager.gaussian_splat_brush
    layout.row(align=True).prop(options, "mode", expand=True)
    for name in ("radius", "strength", "softness"):
        layout.prop(options, name)
    if options.mode == "PAINT":
        layout.prop(options, "color", text="")
        layout.prop(options, "keep_detail")
    elif options.mode == "CLONE":
        layout.label(text="Ctrl click picks the source")


def _draw_repair_brush(context: bpy.types.Context, _tool: Any, centre: tuple[int, int]) -> None:
    if not (options := getattr(context.window_manager, "gaussian_splat_brush", None)):
        return
    obj = find_capture(context)
    _draw_circle(centre, options.radius)
    if options.mode == "CLONE" and obj and (source := brush.source_of(context, obj)):
        gpu.matrix.push()  # a cursor is drawn in the window's pixels
        gpu.matrix.translate((context.region.x, context.region.y))
        draw_cross(context.region, Vector(source.point))
        gpu.matrix.pop()


class _RepairTool(bpy.types.WorkSpaceTool):
    bl_space_type = "VIEW_3D"
    bl_context_mode = "OBJECT"
    bl_idname = REPAIR
    bl_label = "Repair Brush"
    bl_description = "Erase, paint or clone splats of the active capture. F sets the radius"
    bl_icon = "brush.paint_texture.clone"
    bl_keymap = (
        ("object.gaussian_splat_brush", {"type": "LEFTMOUSE", "value": "PRESS"}, None),
        (
            "object.gaussian_splat_brush_source",
            {"type": "LEFTMOUSE", "value": "PRESS", "ctrl": True},
            None,
        ),
        (
            "wm.radial_control",
            {"type": "F", "value": "PRESS"},
            {"properties": [("data_path_primary", "window_manager.gaussian_splat_brush.radius")]},
        ),
    )
    draw_settings = draw_repair_settings
    draw_cursor = _draw_repair_brush


def _keymap(shape: str) -> tuple[Any, ...]:
    """Without the keys, X would delete the whole object while the user is selecting splats."""
    items: list[tuple[str, str, str, dict[str, str]]] = [
        ("select_region", "LEFTMOUSE", "", {"shape": shape, "mode": "SET"}),
        ("select_region", "LEFTMOUSE", "shift", {"shape": shape, "mode": "ADD"}),
        ("select_region", "LEFTMOUSE", "ctrl", {"shape": shape, "mode": "SUB"}),
        ("select_all", "A", "", {"action": "SELECT"}),
        ("select_all", "A", "alt", {"action": "DESELECT"}),
        ("select_all", "I", "ctrl", {"action": "INVERT"}),
        ("select_connected", "L", "ctrl", {}),
        ("delete", "X", "", {}),
        ("delete", "DEL", "", {}),
        ("separate", "P", "", {}),
    ]
    return tuple(
        (
            f"object.gaussian_splat_{name}",
            {"type": key, "value": "PRESS"} | ({held: True} if held else {}),
            {"properties": list(values.items())},
        )
        for name, key, held, values in items
    )


def _tool(context_mode: str, shape: str) -> type:
    members = {
        "bl_space_type": "VIEW_3D",
        "bl_context_mode": context_mode,
        "bl_idname": tool_id(shape),
        "bl_label": f"{SHAPES[shape]} Select Splats",
        "bl_description": "Select splats of the active capture. Shift extends and Ctrl subtracts",
        "bl_icon": _ICONS[shape],
        "bl_keymap": _keymap(shape),
        "draw_settings": _draw_settings,
        "draw_cursor": _draw_brush if shape == "BRUSH" else None,
    }
    return type(f"{context_mode}_{shape}", (bpy.types.WorkSpaceTool,), members)


def register(registry: Registry) -> None:
    for mode in () if bpy.app.background else ("OBJECT", "EDIT_POINTCLOUD"):
        first, *others = tools = [_tool(mode, shape) for shape in SHAPES]
        bpy.utils.register_tool(first, separator=True, group=True)
        for tool in reversed(others):
            bpy.utils.register_tool(tool, after={tool_id("BOX")})
        for tool in tools:
            registry.callback(bpy.utils.unregister_tool, tool)
    if not bpy.app.background:
        bpy.utils.register_tool(_RepairTool)
        registry.callback(bpy.utils.unregister_tool, _RepairTool)
