"""The Bake panel in the sidebar, which also shows any fit that is running."""

import bpy

from .background import running
from .baking import OBJECT_OT_gaussian_splat_bake


class WM_OT_gaussian_splat_stop_fit(bpy.types.Operator):
    """Stop fitting, and keep the result so far"""

    bl_idname = "wm.gaussian_splat_stop_fit"
    bl_label = "Stop"
    bl_options = {"INTERNAL"}

    def execute(self, _context: bpy.types.Context) -> set[str]:
        for job in running:
            job.stop.set()
        return {"FINISHED"}


class GS_PT_bake(bpy.types.Panel):
    bl_label = "Bake"
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = "Splats"
    bl_order = 100

    def draw(self, _context: bpy.types.Context) -> None:
        layout = self.layout
        for job in running:
            layout.progress(factor=job.done, text=f"{job.title}: {job.done:.0%}")
            layout.label(text=job.detail)
        if running:
            layout.operator(WM_OT_gaussian_splat_stop_fit.bl_idname, icon="CANCEL")
        else:
            layout.operator(OBJECT_OT_gaussian_splat_bake.bl_idname, icon="RENDER_STILL")
