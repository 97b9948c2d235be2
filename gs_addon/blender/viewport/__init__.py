"""Splats in the 3D viewport: drawing, clicking and framing them, and playblasts."""

from ..registry import Registry
from . import handlers, navigation, options, playblast, shortcuts


def register(registry: Registry) -> None:
    registry.add_parts(options, handlers, navigation, shortcuts, playblast)
