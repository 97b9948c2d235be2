"""The sidebar's panels for starting a bake, and for following a bake or a refit."""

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


class _Sidebar:
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = "Splats"


class GS_PT_fit_progress(_Sidebar, bpy.types.Panel):
    bl_label = "Fitting"
    bl_options = {"HIDE_HEADER"}  # which also keeps it at the top

    @classmethod
    def poll(cls, _context: bpy.types.Context) -> bool:
        return bool(running)

    def draw(self, _context: bpy.types.Context) -> None:
        for job in running:
            self.layout.progress(factor=job.done, text=f"{job.title}: {job.done:.0%}")
            self.layout.label(text=job.detail)
        self.layout.operator(WM_OT_gaussian_splat_stop_fit.bl_idname, icon="CANCEL")


class GS_PT_bake(_Sidebar, bpy.types.Panel):
    bl_label = "Bake"
    bl_order = 100

    def draw(self, _context: bpy.types.Context) -> None:
        bake = OBJECT_OT_gaussian_splat_bake.bl_idname
        self.layout.operator(bake, text="Bake to Splats...", icon="RENDER_STILL")
