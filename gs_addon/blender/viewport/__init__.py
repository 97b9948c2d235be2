"""Splats in the 3D viewport: drawing, clicking and framing them, and playblasts."""

from . import handlers, options

_PARTS = (options, handlers)


def register() -> None:
    for part in _PARTS:
        part.register()


def unregister() -> None:
    for part in reversed(_PARTS):
        part.unregister()
