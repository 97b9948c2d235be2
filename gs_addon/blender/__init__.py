"""Everything that imports bpy. Each part below has its own `register` and `unregister`."""

import importlib.util
from pathlib import Path

import bpy

from ..core import cache, pool
from . import bake, files, panel, render, settings, tools, viewport

_BUNDLED = ("numba", "plyfile", "OpenGL")
_PARTS = (settings, panel, files, viewport, render, tools, bake)


def register() -> None:
    if missing := [name for name in _BUNDLED if importlib.util.find_spec(name) is None]:
        raise ImportError(
            f"This copy of Gaussian Splats lacks {', '.join(missing)}. Install the zip built for "
            "your system, not an archive of the source code"
        )
    extension = __name__.removesuffix(".gs_addon.blender")
    if extension.startswith("bl_ext."):
        cache.root = Path(bpy.utils.extension_path_user(extension))
    for part in _PARTS:
        part.register()


def unregister() -> None:
    for part in reversed(_PARTS):
        part.unregister()
    pool.shut_down()
