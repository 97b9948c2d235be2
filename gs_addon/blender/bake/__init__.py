"""Bake to Splats, and the background runner that Refit shares."""

from ..registry import Registry
from .background import running
from .baking import OBJECT_OT_gaussian_splat_bake
from .panel import GS_PT_bake, GS_PT_fit_progress, WM_OT_gaussian_splat_stop_fit


def _end_fits() -> None:
    while running:
        running.pop().end()


def register(registry: Registry) -> None:
    registry.add_classes(
        OBJECT_OT_gaussian_splat_bake, WM_OT_gaussian_splat_stop_fit, GS_PT_fit_progress, GS_PT_bake
    )
    registry.callback(_end_fits)
