"""Bake to Splats, the import from photos, and the background runner that Refit shares."""

from ..registry import Registry
from . import baking, from_photos
from .background import WM_OT_gaussian_splat_stop_fit, running


def _end_fits() -> None:
    while running:
        running.pop().end()


def register(registry: Registry) -> None:
    registry.add_classes(baking.OBJECT_OT_gaussian_splat_bake, WM_OT_gaussian_splat_stop_fit)
    registry.add_parts(from_photos)
    registry.callback(_end_fits)
