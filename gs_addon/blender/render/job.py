"""Follows each render from start to end, through Blender's handlers."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import bpy
from bpy.app.handlers import persistent

from ...core.splats import Splats
from ..registry import Registry
from . import borrowing, compositors, contents, coverage, helper, main_thread, tree
from .take import Take


@dataclass(eq=False)
class Job:
    scene: bpy.types.Scene
    loans: borrowing.Loans
    folder: Path = Path()
    # By the scene that is rendered and its view layer: the passes that nodes read.
    wanted: dict[tuple[bpy.types.Scene, str], set[str]] = field(default_factory=dict)
    # Of the current frame, by the same keys.
    takes: dict[tuple[bpy.types.Scene, str], Take] = field(default_factory=dict)
    # From frame to frame: the clouds that cannot change, and each view's `Sorter`.
    fixed_clouds: dict[int, Splats] = field(default_factory=dict)
    sorters: dict[tuple[bpy.types.Scene, str, str], Any] = field(default_factory=dict)
    # For `single_layer`: by source, a result of its helper's that waits to be filled in.
    blank_results: dict[bpy.types.Scene, bpy.types.RenderResult] = field(default_factory=dict)
    wants_blank_results: bool = False
    error: Exception | None = None  # from a handler, where raising it would stop nothing


_rendering: list[bpy.types.Scene] = []  # with splats or without, outermost first
_jobs: list[Job] = []  # more than one while a sequencer renders a scene strip


def is_running() -> bool:
    return bool(_jobs)


def current() -> Job | None:
    return _jobs[-1] if _jobs else None


def _of(scene: bpy.types.Scene) -> Job | None:
    return next((job for job in reversed(_jobs) if job.scene == scene.original), None)


def _prepare(job: Job) -> None:
    scene, loans = job.scene, job.loans
    borrowing.editable_trees(loans, scene)
    tree.splice(scene)
    borrowing.compositor(loans, scene)
    for nodes in compositors.running(scene):
        if compositors.is_made(nodes):
            _show_a_rendered_layer(nodes, scene, loans)
        for node in tree.helper_nodes(nodes):
            source = node.scene and helper.source_of(node.scene)
            if source and node.layer in source.view_layers and not node.mute:
                linked = (socket.name for socket in node.outputs if socket.is_linked)
                job.wanted.setdefault((source, node.layer), set()).update(linked)
    job.folder = borrowing.cache_folder(loans, scene)
    for source in {source for source, _ in job.wanted}:
        layers = [layer for layer in source.view_layers if (source, layer.name) in job.wanted]
        borrowing.passes(loans, source, layers)
        borrowing.visibility(loans, source)
        if coverage.is_needed(source):
            loans.callback(coverage.remove_twins, source)
            for layer in layers:
                coverage.add_twin(source, layer)
        drawer = helper.find(source)
        helper.copy_views(drawer, source)
        for layer in drawer.view_layers:
            layer.use = (source, layer.name) in job.wanted


def _show_a_rendered_layer(
    nodes: bpy.types.NodeTree, scene: bpy.types.Scene, loans: borrowing.Loans
) -> None:
    """Without a compositor Blender shows a layer that it rendered, so our own tree must too."""
    sources = [n for n in nodes.nodes if n.type == "R_LAYERS" and not helper.is_helper(n.scene)]
    rendered = [layer.name for layer in scene.view_layers if layer.use]
    if scene.render.use_single_layer and bpy.context.scene == scene:
        rendered = [bpy.context.view_layer.name]
    if (
        [node.scene for node in sources] == [scene]
        and rendered
        and sources[0].layer not in rendered
    ):
        loans.callback(tree.splice, scene)
        loans.set(sources[0], "layer", rendered[0])
        tree.splice(scene)


@persistent
def _start(scene: bpy.types.Scene, _: object = None) -> None:
    scene = scene.original
    _rendering.append(scene)

    def start() -> None:
        if helper.is_helper(scene) or scene.gaussian_splat_render.removed or _of(scene):
            return
        read = (n.scene for t in compositors.trees(scene) for n in t.nodes if n.type == "R_LAYERS")
        if any(helper.is_helper(s) or contents.has_splats(s) for s in {scene, *read} if s):
            job = Job(scene, borrowing.Loans(scene))
            _jobs.append(job)
            try:
                _prepare(job)
            except Exception as error:
                job.error = error
                raise

    main_thread.call(start)


@persistent
def _before_frame(scene: bpy.types.Scene, _: object = None) -> None:
    if job := _of(scene):
        job.takes.clear()
        for stale in job.folder.rglob("*.exr") if job.wanted else ():
            stale.unlink()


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
    job = current()
    if not job or depsgraph.mode != "RENDER":
        return
    key = (scene.original, depsgraph.view_layer.name)
    try:
        coverage.clear_film(depsgraph)
        if key in job.takes:
            job.takes[key].add_moment(depsgraph)
        elif key in job.wanted:
            job.takes[key] = Take(depsgraph, _camera_of(key[0]), job.scene, job.fixed_clouds)
    except Exception as error:  # noqa: BLE001
        job.error = error


@persistent
def _finish(scene: bpy.types.Scene, _: object = None) -> None:
    _rendering[:] = [each for each in _rendering if each != scene.original]
    if job := _of(scene):
        main_thread.call(lambda: _end(job))


def _end(job: Job) -> None:
    try:
        job.loans.close()
    finally:
        _jobs.remove(job)


@persistent
def _after_load(*_: object) -> None:
    for scene in bpy.data.scenes if not _jobs else ():
        borrowing.return_noted(scene)
        coverage.remove_twins(scene)


def _end_all() -> None:
    while _jobs:
        _end(_jobs[-1])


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
