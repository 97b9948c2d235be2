"""Draws the annotations again. Blender draws them before the splats cover them."""

from typing import Any

import bpy
import gpu
import numpy as np
from gpu_extras.batch import batch_for_shader

from ...core.arrays import Array
from .. import compat


def draw(context: bpy.types.Context) -> None:
    """Call this with the view's matrices on the stack."""
    overlay = context.space_data.overlay
    annotation = getattr(context.scene, compat.ANNOTATION)
    if not (annotation and overlay.show_overlays and overlay.show_annotation):
        return
    for layer in annotation.layers:
        if layer.active_frame and not (layer.annotation_hide or layer.is_ruler):
            _draw_layer(context, layer)


def _draw_layer(context: bpy.types.Context, layer: Any) -> None:
    segments = [_segments(stroke) for stroke in layer.active_frame.strokes if _is_in_3d(stroke)]
    if not segments:
        return
    shader = gpu.shader.from_builtin("POLYLINE_UNIFORM_COLOR")
    shader.uniform_float("viewportSize", (context.region.width, context.region.height))
    shader.uniform_float("lineWidth", layer.thickness * context.preferences.system.pixel_size)
    shader.uniform_float("color", (*layer.color[:], layer.annotation_opacity))
    blend, test = gpu.state.blend_get(), gpu.state.depth_test_get()
    gpu.state.blend_set("ALPHA")
    gpu.state.depth_test_set("NONE" if layer.show_in_front else "LESS_EQUAL")
    content: dict[str, Any] = {"pos": np.concatenate(segments)}
    batch_for_shader(shader, "LINES", content).draw(shader)
    gpu.state.blend_set(blend)
    gpu.state.depth_test_set(test)


def _segments(stroke: Any) -> Array:
    """(2 n, 3) float32 ends of a stroke's lines."""
    points = np.empty((len(stroke.points), 3), np.float32)
    stroke.points.foreach_get("co", points.ravel())
    return points.repeat(2, axis=0)[1:-1]


def _is_in_3d(stroke: Any) -> bool:
    """Blender draws those that are stuck to the view after the splats."""
    if hasattr(stroke, "display_mode"):
        return stroke.display_mode == "3DSPACE"
    # Blender 4.5 does not say, but such a stroke has a z of 0, and per cents for x and y.
    points = _segments(stroke)
    is_on_view = not points[:, 2].any() and points[:, :2].min(initial=0) >= 0
    return not (is_on_view and points.max(initial=0) > 5)
