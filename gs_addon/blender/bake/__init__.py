"""Bake to Splats, and the background runner that Refit shares."""

import bpy

from .background import running
from .baking import OBJECT_OT_gaussian_splat_bake
from .panel import GS_PT_bake, GS_PT_fit_progress, WM_OT_gaussian_splat_stop_fit

register, _unregister_classes = bpy.utils.register_classes_factory(
    (OBJECT_OT_gaussian_splat_bake, WM_OT_gaussian_splat_stop_fit, GS_PT_fit_progress, GS_PT_bake)
)


def unregister() -> None:
    while running:
        running.pop().end()
    _unregister_classes()
