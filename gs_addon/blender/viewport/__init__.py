"""Splats in the 3D viewport: drawing, clicking and framing them, and playblasts."""

from . import handlers, navigation, options, playblast, shortcuts

_PARTS = (options, handlers, navigation, shortcuts, playblast)


def register() -> None:
    for part in _PARTS:
        part.register()


def unregister() -> None:
    for part in reversed(_PARTS):
        part.unregister()
