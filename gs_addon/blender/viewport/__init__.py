"""Splats in the 3D viewport: drawing, clicking and framing them, and playblasts."""

from ..registry import Registry
from . import framing, handlers, navigation, options, playblast, preload, shortcuts


def register(registry: Registry) -> None:
    registry.add_parts(options, preload, handlers, navigation, framing, shortcuts, playblast)
