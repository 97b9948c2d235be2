"""Follows each render from start to end, through Blender's handlers."""

import bpy
from bpy.app.handlers import persistent

from ..registry import Registry
from . import (
    borrowing,
    compositors,
    contents,
    coverage,
    helper,
    job,
    main_thread,
    result_file,
    single_layer,
)
from .take import Take

_rendering: list[bpy.types.Scene] = []  # with splats or without, outermost first


def _job_of(scene: bpy.types.Scene) -> job.Job | None:
    return next((each for each in reversed(job.running) if each.scene == scene.original), None)


@persistent
def _start(scene: bpy.types.Scene, _: object = None) -> None:
    _rendering.append(scene.original)
    blocks_interface = main_thread.is_current()
    main_thread.call(lambda: _begin(scene.original, blocks_interface))


def _begin(scene: bpy.types.Scene, blocks_interface: bool) -> None:
    if helper.is_helper(scene) or scene.gaussian_splat_render.removed or _job_of(scene):
        return
    read = (n.scene for t in compositors.trees(scene) for n in t.nodes if n.type == "R_LAYERS")
    if not any(helper.is_helper(s) or contents.has_splats(s) for s in {scene, *read} if s):
        return
    job.running.append(new := job.Job(scene, borrowing.Loans(scene)))
    try:
        job.prepare(new)
        if blocks_interface or single_layer.is_chosen(scene):
            single_layer.prepare(new, blocks_interface)
        if new.wanted:  # `blender -b` has no Render Result before the blanks are made
            new.slot = result_file.shown_slot()
    except Exception as error:
        new.error = error
        raise


@persistent
def _before_frame(scene: bpy.types.Scene, _: object = None) -> None:
    if current := _job_of(scene):
        current.frame = job.Frame()
        current.before_frame()


def _camera_of(scene: bpy.types.Scene) -> bpy.types.Object:
    """A scene strip can choose another camera than the scene's."""
    for outer in _rendering[:-1]:
        for strip in outer.sequence_editor.strips_all if outer.sequence_editor else ():
            if strip.type == "SCENE" and strip.scene == scene and not strip.mute:
                if hasattr(strip, "left_handle"):
                    frames = range(strip.left_handle, strip.right_handle)
                else:
                    frames = range(strip.frame_final_start, strip.frame_final_end)
                if strip.scene_camera and outer.frame_current in frames:
                    return strip.scene_camera
    return scene.camera


@persistent
def _record(scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph) -> None:
    """The evaluated scene is gone by the time that our engine runs."""
    current = job.current()
    if not current or depsgraph.mode != "RENDER":
        return
    scene, name, takes = scene.original, depsgraph.view_layer.name, current.frame.takes
    try:
        if repeated := coverage.layer_repeated_by(depsgraph.view_layer):
            # Film is a setting of the scene, but each layer is rendered from a copy of its own.
            depsgraph.scene_eval.render.film_transparent = True
            current.frame.twins[scene, repeated] = name
        elif (scene, name) in takes:
            takes[scene, name].add_moment(depsgraph)
        elif (scene, name) in current.wanted:
            camera = _camera_of(scene)
            takes[scene, name] = Take(depsgraph, camera, current.scene, current.fixed_clouds)
    except Exception as error:  # noqa: BLE001
        current.error = error


@persistent
def _finish(scene: bpy.types.Scene, _: object = None) -> None:
    _rendering[:] = [each for each in _rendering if each != scene.original]
    if current := _job_of(scene):
        main_thread.call(lambda: _end(current))


def _end(ended: job.Job) -> None:
    try:
        ended.loans.close()
    finally:
        job.running.remove(ended)


def _end_all() -> None:
    _rendering.clear()
    while job.running:
        _end(job.running[-1])


@persistent
def _after_load(*_: object) -> None:
    """A file or an undo step may be from the middle of a render."""
    if job.running:
        return
    for scene in bpy.data.scenes:
        borrowing.return_noted(scene)
        coverage.remove_twins(scene)


def register(registry: Registry) -> None:
    registry.callback(_end_all)
    registry.add_handlers(
        render_init=_start,
        render_pre=_before_frame,
        frame_change_post=_record,
        render_complete=_finish,
        render_cancel=_finish,
        load_post=_after_load,
        undo_post=_after_load,
        redo_post=_after_load,
    )
