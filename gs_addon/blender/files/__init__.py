"""Importing and exporting: splat files, numbered sequences and training cameras."""

import bpy

from .. import sequence
from . import cameras, command, exporter, importer, up_axis

_PARTS = (sequence, importer, exporter, cameras, up_axis, command)


def register() -> None:
    # The application has OpenImageIO and pxr on its path; the bpy module only on request.
    bpy.utils.expose_bundled_modules()
    for part in _PARTS:
        part.register()


def unregister() -> None:
    for part in reversed(_PARTS):
        part.unregister()
