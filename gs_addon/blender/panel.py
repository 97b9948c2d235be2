"""The panel in the Properties editor's data tab, with the sections that the sidebar has too."""

import math
from collections.abc import Callable, Iterator

import bpy

from ..compositing.snapshot import RAYS
from . import cloud, compat, ownership, storage, up_axis
from .lighting import reading
from .objects import capture_of, find_capture
from .registry import Registry


def _memory_text(size: int) -> str:
    return f"{size / 1e9:.2f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"


def facts(data: bpy.types.PointCloud) -> dict[str, str]:
    count, coefficients = len(data.points), storage.coefficient_count(data)
    floats = 18 + 3 * coefficients  # shape, opacity, radius and rest state, then the harmonics
    return {
        "Splats": f"{count:,}",
        "Degree": str(math.isqrt(coefficients) - 1),
        "Memory": _memory_text(4 * floats * count),
    }


class GS_PT_splat(bpy.types.Panel):
    bl_label = "Gaussian Splat"
    bl_space_type = "PROPERTIES"
    bl_region_type = "WINDOW"
    bl_context = "data"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        obj = context.object
        return obj is not None and (storage.holds_splats(obj.data) or storage.is_newer(obj))

    def draw(self, context: bpy.types.Context) -> None:
        layout, obj = self.layout, context.object
        assert obj
        layout.use_property_split = True
        if storage.is_newer(obj):
            layout.label(text="Saved by a newer version of the add-on", icon="ERROR")
            return
        column = layout.column(align=True)
        shown = facts(obj.data)
        if any(origin := cloud.origin_of(obj)):
            shown |= {
                f"Survey {axis}": f"{at:.10g}" for axis, at in zip("XYZ", origin, strict=True)
            }
        for name, value in shown.items():
            row = column.split(factor=0.4)
            label = row.row()
            label.alignment = "RIGHT"
            label.label(text=name)
            row.label(text=value, translate=False)
        # Without native splats, the switch only serves to take up a cloud made elsewhere.
        if compat.HAS_NATIVE_SPLATS or not ownership.is_ours(obj):
            layout.row().prop(obj.gaussian_splat, "renderer", expand=True)
        up_axis.draw_buttons(layout, obj)


def has_controls(context: bpy.types.Context) -> bool:
    capture = find_capture(context)
    return capture is not None and ownership.is_ours(capture)


def _draw_general(layout: bpy.types.UILayout, context: bpy.types.Context) -> None:
    capture, column = capture_of(context), layout.column()
    settings = capture.gaussian_splat
    column.prop(settings, "opacity")
    if not settings.even_fade:  # as in a file from before it existed
        column.prop(settings, "even_fade")
    column.prop(settings, "size")
    column = layout.column()
    row = column.row()
    row.active = storage.coefficient_count(capture.data) > 1
    row.prop(settings, "degree")
    column.prop(settings, "filter")


def _draw_light(layout: bpy.types.UILayout, context: bpy.types.Context) -> None:
    settings, column = capture_of(context).gaussian_splat, layout.column(align=True)
    column.prop(settings, "captured_light")
    column.prop(settings, "scene_light")
    column = layout.column(align=True)
    column.prop(settings, "catch_shadows")
    row = column.row()
    row.active = settings.catch_shadows > 0
    row.prop(settings, "catch_captures")
    column = layout.column(align=True)
    column.active = settings.scene_light > 0
    column.prop(settings, "specular")
    column.prop(settings, "roughness")
    view = context.scene.gaussian_splat_view
    layout.prop(view, "light_in_solid")
    is_changed = not reading.response_of(capture_of(context)).changes_nothing
    if is_changed and not view.light_in_solid and _shows_only_solid(context.screen):
        layout.label(text="Not shown in Solid shading", icon="INFO")
    layout.operator("object.gaussian_splat_apply_lighting", icon="CHECKMARK")


def _shows_only_solid(screen: bpy.types.Screen | None) -> bool:
    spaces = (area.spaces.active for area in (screen.areas if screen else ()))
    views = [space for space in spaces if isinstance(space, bpy.types.SpaceView3D)]
    return bool(views) and all(view.shading.type == "SOLID" for view in views)


def _draw_grade(layout: bpy.types.UILayout, context: bpy.types.Context) -> None:
    settings = capture_of(context).gaussian_splat
    for names in (("exposure", "contrast"), ("temperature", "tint", "hue", "saturation")):
        column = layout.column()
        for name in names:
            column.prop(settings, name)
    column = layout.column(align=True)
    for index, name in enumerate(("Curve Black", "Shadows", "Midtones", "Highlights", "White")):
        column.prop(settings, "curve", index=index, text=name, slider=True)


def _draw_visibility(layout: bpy.types.UILayout, context: bpy.types.Context) -> None:
    capture, layout.use_property_decorate = capture_of(context), False
    layout.prop(capture, "is_holdout")
    layout.prop(capture.gaussian_splat_render, "light_scene")
    column = layout.column(heading="Ray Visibility")
    for ray in ("camera", *RAYS):
        column.prop(capture, f"visible_{ray}", text=ray.replace("_", " ").title())


def _draw_viewport(layout: bpy.types.UILayout, context: bpy.types.Context) -> None:
    options = context.scene.gaussian_splat_view
    layout.prop(capture_of(context).gaussian_splat, "display")
    layout.prop(options, "blending")
    column = layout.column(heading="Scene")
    column.prop(options, "show_statistics")
    column.prop(options, "use_adaptive_quality")
    row = layout.row()
    row.active = options.use_adaptive_quality
    row.prop(options, "frame_rate")


_SECTIONS: dict[str, Callable[[bpy.types.UILayout, bpy.types.Context], None]] = {
    "General": _draw_general,
    "Light": _draw_light,
    "Grade": _draw_grade,
    "Visibility": _draw_visibility,
    "Viewport": _draw_viewport,
}


class _Section:
    bl_label: str
    layout: bpy.types.UILayout

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return has_controls(context)

    def draw(self, context: bpy.types.Context) -> None:
        # The sidebar is too narrow for a label beside each value.
        self.layout.use_property_split = context.area.type == "PROPERTIES"
        _SECTIONS[self.bl_label](self.layout, context)


def sections_under(parent: type[bpy.types.Panel]) -> Iterator[type]:
    """A subpanel for each section of a capture's controls."""
    for label in _SECTIONS:
        fields = {
            "__module__": __name__,
            "bl_label": label,
            "bl_parent_id": parent.__name__,
            "bl_space_type": parent.bl_space_type,
            "bl_region_type": parent.bl_region_type,
            "bl_options": set() if label in {"General", "Light"} else {"DEFAULT_CLOSED"},
        }
        yield type(f"{parent.__name__}_{label.lower()}", (_Section, bpy.types.Panel), fields)


def register(registry: Registry) -> None:
    registry.add_classes(GS_PT_splat, *sections_under(GS_PT_splat))
