"""Entry point of the extension. The imports wait, so that pytest can collect this folder."""

import sys
from pathlib import Path


def register() -> None:
    from . import gs_addon

    _keep_llvmlites_library()
    gs_addon.register()


def unregister() -> None:
    from . import gs_addon

    gs_addon.unregister()


def _keep_llvmlites_library() -> None:
    """Disabling deletes our wheels, and on Windows lists loaded files to go at the next start.

    Blender 4.5 to 5.3 leave llvmlite.libs on that list when they unpack it again. Without it numba
    cannot load, and installing the zip once more does not bring it back.
    """
    import addon_utils

    for folder in map(Path, sys.path):
        if folder.match(".local/lib/*/site-packages"):
            addon_utils.stale_pending_remove_paths(
                str(folder.parents[2]), [str(folder / "llvmlite.libs")]
            )
