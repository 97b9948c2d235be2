"""The render settings in the Properties editor, and the buttons that add and remove our nodes."""

import bpy

from ..registry import Registry
from . import contents
from .compositor import splicing, sync
from .session import sessions


class _ChangesCompositor:
    bl_options = {"REGISTER", "UNDO"}

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return context.scene.is_editable and not sessions


class GS_OT_compositor_add(_ChangesCompositor, bpy.types.Operator):
    """Add the compositor nodes that put splats into renders"""

    bl_idname = "gaussian_splat.compositor_add"
    bl_label = "Add to Compositor"

    def execute(self, context: bpy.types.Context) -> set[str]:
        sync.ensure(context.scene)
        splicing.update_mattes(context.scene)
        return {"FINISHED"}


class GS_OT_compositor_remove(_ChangesCompositor, bpy.types.Operator):
    """Remove the add-on's compositor nodes and their scene. Renders then show no splats"""

    bl_idname = "gaussian_splat.compositor_remove"
    bl_label = "Remove from Compositor"

    def execute(self, context: bpy.types.Context) -> set[str]:
        sync.remove(context.scene)
        return {"FINISHED"}


class GS_PT_render(bpy.types.Panel):
    bl_label = "Gaussian Splats"
    bl_space_type = "PROPERTIES"
    bl_region_type = "WINDOW"
    bl_context = "render"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return contents.has_splats(context.scene)

    def draw(self, context: bpy.types.Context) -> None:
        layout, settings = self.layout, context.scene.gaussian_splat_render
        layout.use_property_split, layout.use_property_decorate = True, False
        if settings.removed:
            layout.label(text="Renders show no splats", icon="ERROR")
            layout.operator(GS_OT_compositor_add.bl_idname, icon="NODE_COMPOSITING")
            return
        layout.row().prop(settings, "order", expand=True)
        layout.row().prop(settings, "color", expand=True)
        layout.prop(settings, "supersampling")
        layout.prop(settings, "max_blur_samples", text="Blur Samples")
        layout.operator(GS_OT_compositor_remove.bl_idname, icon="X")


def register(registry: Registry) -> None:
    registry.add_classes(GS_OT_compositor_add, GS_OT_compositor_remove, GS_PT_render)
