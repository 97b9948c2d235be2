"""The file's Python, which the second Blender may run only if this one does."""

import bpy

from .darkroom import python_drivers


def are_allowed() -> bool:
    """The state of Auto Run for the open file, which can differ from the preference."""
    if hasattr(bpy.app, "autoexec"):  # from Blender 5.3
        return bpy.app.autoexec
    if bpy.app.autoexec_fail:
        return False
    # A failed trial makes Blender warn of blocked scripts, so it is made only where it matters.
    if python_drivers():
        return _runs_a_driver()
    preferred = bpy.context.preferences.filepaths.use_scripts_auto_execute
    return preferred and getattr(bpy.app, "autoexec_override", None) is not False


def _runs_a_driver() -> bool:
    scene = bpy.data.scenes.new("Auto Run")
    try:
        scene.driver_add("audio_volume").driver.expression = "7 * bool(bpy.app)"
        scene.view_layers[0].update()
        return scene.audio_volume == 7  # a blocked driver gives 0
    finally:
        bpy.data.scenes.remove(scene)
