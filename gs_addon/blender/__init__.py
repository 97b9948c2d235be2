"""Everything that imports bpy. Each part adds what it needs to the `Registry`."""

import atexit
import importlib.metadata
import importlib.util
import re
import sys
from collections.abc import Callable
from pathlib import Path

import bpy
import numpy as np

from ..core import cache, pool
from . import (
    bake,
    compat,
    files,
    migration,
    panel,
    precompile,
    render,
    sequence_modifiers,
    settings,
    sync,
    tools,
    updates,
    viewport,
)
from .registry import Registry
from .render import journal
from .stand_ins import viewport as viewport_stand_ins

_BUNDLED = ("numba", "plyfile", "OpenGL")
# For each event, the handlers of these parts run in this order.
_PARTS = (
    journal,  # takes a render's changes out of a file before anything looks at it
    updates,  # notes which clouds have changed, for all that follow
    settings,
    migration,  # brings older data up to date before any of it is read
    sync,  # finishes what Blender's operators did to a capture
    precompile,
    panel,
    files,
    sequence_modifiers,
    viewport,
    viewport_stand_ins,
    tools,
    bake,
    render,  # sees the scene as all the others have left it
)
_registry = Registry()


def register(command: Callable[[list[str]], int] | None = None) -> None:
    """Attach the add-on to Blender. `blender -c gs_addon ...` then calls `command`."""
    if not compat.IS_SUPPORTED:
        raise ImportError("Gaussian Splats needs Blender 4.5 LTS, or 5.2 LTS or later")
    if missing := [name for name in _BUNDLED if importlib.util.find_spec(name) is None]:
        raise ImportError(
            f"This copy of Gaussian Splats lacks {', '.join(missing)}. Install the zip built for "
            "your system, not an archive of the source code"
        )
    _check_numpy()
    extension = __name__.removesuffix(".gs_addon.blender")
    if extension.startswith("bl_ext."):
        cache.root = Path(bpy.utils.extension_path_user(extension))
    with Registry() as registry:  # A failure half way leaves nothing behind.
        registry.callback(pool.shut_down)
        registry.add_parts(*_PARTS)
        registry.visit_open_file()
        if command:
            handle = bpy.utils.register_cli_command("gs_addon", command)
            registry.callback(bpy.utils.unregister_cli_command, handle)
        _registry.push(registry.pop_all())


def _check_numpy() -> None:
    """Refuse a NumPy that numba would refuse in the first render. Extensions share one."""
    version = tuple(map(int, np.__version__.split(".")[:2]))
    needs = " ".join(r for r in importlib.metadata.requires("numba") or () if r.startswith("numpy"))
    bounds = re.findall(r"(<|>=)(\d+)\.(\d+)", needs)
    if all((version < (int(major), int(minor))) == (sign == "<") for sign, major, minor in bounds):
        return
    try:
        importlib.import_module("numba")  # which is slow, but has the last word
    except ImportError as error:
        raise ImportError(
            f"Gaussian Splats cannot work with NumPy {np.__version__} from {np.__path__[0]}. "
            f"Disable the extension that brought it, and restart Blender ({error})"
        ) from error


def unregister() -> None:
    _registry.close()


def _release_bpy() -> None:
    """Our classes outlive Python's clean-up and would hold bpy, which then hangs or crashes."""
    unregister()
    for name, module in list(sys.modules.items()):
        if name.startswith(__name__):
            vars(module).pop("bpy", None)


if compat.QUITS_ONLY_WHEN_RELEASED:
    atexit.register(_release_bpy)
