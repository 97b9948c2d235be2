"""Installs, uses, upgrades, disables and removes the zip, in a Blender of its own.

Arguments: an older zip, the zip, and a capture. The current folder has stage.blend, and gets the
results. BLENDER_USER_RESOURCES names an empty folder.
"""

import importlib.util
import os
import sys
import threading
from collections import Counter
from pathlib import Path

import bpy

MODULE = "bl_ext.user_default.gs_addon"
HERE = Path.cwd()
EXTENSIONS = Path(os.environ["BLENDER_USER_RESOURCES"], "extensions")


def install(archive):
    bpy.ops.extensions.package_install_files(
        filepath=archive, repo="user_default", enable_on_install=True
    )


def render(name):
    bpy.context.scene.render.filepath = str(HERE / name)
    bpy.ops.render.render(write_still=True)


def attachments():
    """Our handlers and classes that Blender holds, counted by name."""
    lists = [getattr(bpy.app.handlers, name) for name in dir(bpy.app.handlers)]
    found = [handler for each in lists if isinstance(each, list) for handler in each]
    found += [getattr(bpy.types, name) for name in dir(bpy.types)]
    ours = [item for item in found if getattr(item, "__module__", "").startswith(MODULE)]
    return Counter(f"{item.__module__}.{item.__name__}" for item in ours)


def leave_a_library_as_windows_does():
    """Gives Blender's list of what to delete at its next start, with llvmlite.libs on it."""
    (packages,) = EXTENSIONS.glob(".local/lib/*/site-packages")
    local = str(EXTENSIONS / ".local")
    sys.modules["addon_utils"].stale_pending_stage_paths(local, [str(packages / "llvmlite.libs")])
    doomed = Path(local, ".~stale~")
    assert "llvmlite.libs" in doomed.read_text()
    return doomed


def main(older, archive, capture):
    assert importlib.util.find_spec("numba") is None
    bpy.ops.wm.open_mainfile(filepath=str(HERE / "stage.blend"))
    install(older)
    assert "numba" not in sys.modules
    bpy.ops.import_scene.gaussian_splat(filepath=capture, up_axis="Z")
    render("first.png")
    assert Path(sys.modules["numba"].__file__).is_relative_to(EXTENSIONS)
    assert list(EXTENSIONS.glob(".user/user_default/gs_addon/kernels/*/*/*.nbi"))
    attached = attachments()

    # numba stays loaded through all of this, and the scene stays open.
    install(archive)
    assert not (EXTENSIONS / "user_default/gs_addon/gs_addon/retired.py").exists()
    render("upgraded.png")
    assert attachments() == attached
    bpy.ops.preferences.addon_disable(module=MODULE)
    assert not attachments() and not hasattr(bpy.types.Object, "gaussian_splat")
    assert not any("gs_addon" in thread.name for thread in threading.enumerate())
    doomed = leave_a_library_as_windows_does()
    bpy.ops.preferences.addon_enable(module=MODULE)
    assert not doomed.exists()
    render("enabled again.png")

    for ending in ("ply", "sog", "usdc"):  # through a wheel of ours, and two of Blender's libraries
        bpy.ops.export_scene.gaussian_splat(filepath=str(HERE / f"exported.{ending}"))
    bpy.ops.wm.save_as_mainfile(filepath=str(HERE / "saved.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(HERE / "saved.blend"))
    render("reopened.png")

    bpy.ops.mesh.primitive_cube_add(location=(90, 0, 0))
    bpy.ops.object.gaussian_splat_bake(views=4, resolution=24, samples=1, steps=2)
    assert bpy.context.object.name == "Cube Splats" and len(bpy.context.object.data.points) > 100
    # The process that finds cameras loads the zip's pycolmap, and has nothing to match here.
    (HERE / "photos").mkdir()
    for name in "abc":
        bpy.data.images.new(name, 64, 64).save(filepath=str(HERE / f"photos/{name}.png"))
    message = ""
    try:
        bpy.ops.import_scene.gaussian_splat_photos(filepath=str(HERE / "photos"))
    except RuntimeError as error:
        message = str(error)
    assert "none of the 3 photos could be placed" in message, message
    glsl = importlib.import_module(f"{MODULE}.gs_addon.draw.glsl")
    assert (glsl.FOLDER / "quad.vert.glsl").exists()
    assert "gs_addon" not in sys.modules
    assert sys.modules["addon_utils"]._extensions_warnings_get() == {}  # Blender's policy checks

    repository = str(EXTENSIONS / "user_default")
    bpy.ops.extensions.package_uninstall(repo_directory=repository, pkg_id="gs_addon")
    assert not attachments()


main(*sys.argv[1:])
sys.stdout.flush()
os._exit(0)  # bpy 4.5 can hang while the interpreter exits
