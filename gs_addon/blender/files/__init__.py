"""Importing and exporting splat files."""

import bpy

from . import importer

_PARTS = (importer,)


def register() -> None:
    # The application has OpenImageIO and pxr on its path; the bpy module only on request.
    bpy.utils.expose_bundled_modules()
    for part in _PARTS:
        part.register()


def unregister() -> None:
    for part in reversed(_PARTS):
        part.unregister()
