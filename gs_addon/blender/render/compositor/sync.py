"""Keeps each scene ready for F12 for as long as it has splats."""

from itertools import islice

import bpy

from ... import ownership, storage
from ...registry import Registry
from ...stand_ins import store
from ...updates import updates_of
from .. import contents
from ..session import sessions
from ..workarounds import main_thread
from . import group, pass_scene, splicing, trees

# Session IDs of scenes whose only splats are objects outside them, shown by Geometry Nodes.
_through_nodes: set[int] = set()


def ensure(scene: bpy.types.Scene) -> None:
    """Add our nodes and the pass scene where they are missing."""
    if scene.gaussian_splat_render.removed:
        scene.gaussian_splat_render.removed = False
    splicing.splice(scene, known=True)


def remove(scene: bpy.types.Scene) -> None:
    """Take our nodes and their pass scene out. While the scene has splats, they stay out."""
    scene.gaussian_splat_render.removed = contents.has_splats(scene)
    splicing.unsplice(scene)
    _delete_unused_pass_scenes()


def _delete_unused_pass_scenes() -> None:
    used = {
        node.scene
        for scene in bpy.data.scenes
        for each in trees.with_groups(trees.of(scene))
        for node in splicing.pass_nodes(each)
    }
    for scene in list(bpy.data.scenes):
        if pass_scene.is_pass_scene(scene) and scene.is_editable and scene not in used:
            pass_scene.delete(scene)


def _is_kept(scene: bpy.types.Scene) -> bool:
    if not (bpy.data.pointclouds or len(bpy.data.scenes) > 1):
        return False
    is_rendering = sessions or bpy.app.is_job_running("RENDER")
    return scene.is_editable and not (is_rendering or _is_internal(scene))


def _after_update(scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph) -> None:
    """Add our nodes once a scene has splats."""
    if depsgraph.mode != "VIEWPORT" or not _is_kept(scene):
        return
    updates = updates_of(depsgraph)
    if any(isinstance(each.original, bpy.types.CompositorNodeTree) for each in updates):
        splicing.note_links(scene)  # and no more: the user may be in the middle of moving a link
    if not any(
        isinstance(each.original, bpy.types.Scene | bpy.types.Collection)
        or (each.geometry and getattr(each.original, "type", None) == "POINTCLOUD")
        for each in updates
    ):
        return
    _through_nodes.discard(scene.session_uid)
    if not contents.has_splats(scene):
        clouds = (each.original for each in depsgraph.ids if isinstance(each, bpy.types.PointCloud))
        if not any(map(ownership.is_sizeless, filter(storage.holds_splats, clouds))):
            return
        _through_nodes.add(scene.session_uid)
    # A file from a newer release may have nodes that we would take for broken ones.
    is_newer = any(map(storage.is_newer, islice(contents.splat_objects(scene), 1)))
    if not (scene.gaussian_splat_render.removed or is_newer):
        splicing.splice(scene, known=True)
        if not bpy.app.timers.is_registered(_update_mattes):
            bpy.app.timers.register(_update_mattes, first_interval=0.5)


def _update_mattes() -> None:
    for scene in filter(_is_kept, bpy.data.scenes):
        splicing.update_mattes(scene)


def _is_internal(scene: bpy.types.Scene) -> bool:
    """Whether the user has no business in a scene of ours."""
    return pass_scene.is_pass_scene(scene) or store.is_ours(scene)


def _leave_internal_scenes() -> None:
    """Move each window that has landed in one, as on deleting a scene, to a scene of the user's."""
    for window in bpy.context.window_manager.windows:
        if _is_internal(window.scene):
            own = (s for s in bpy.data.scenes if not _is_internal(s))
            window.scene = next(own, None) or bpy.data.scenes.new("Scene")
            window.scene.update_tag()  # so that an update follows, which tidies up


def _before_update(scene: bpy.types.Scene) -> None:
    """Remove what is no longer needed. Later, other handlers would meet freed data."""
    if _is_internal(scene) and not sessions:
        _leave_internal_scenes()
    if not _is_kept(scene) or not main_thread.is_current():
        return
    has_nodes = any(map(splicing.pass_nodes, trees.with_groups(trees.of(scene))))
    if has_nodes or scene.gaussian_splat_render.removed:
        sources = {scene, *(each.scene for each in splicing.splices(scene))}
        if not any(s.session_uid in _through_nodes or contents.has_splats(s) for s in sources):
            remove(scene)
    if not all(map(pass_scene.source_of, filter(pass_scene.is_pass_scene, bpy.data.scenes))):
        _delete_unused_pass_scenes()
        group.remove_unused()


def register(registry: Registry) -> None:
    registry.own_timers(_update_mattes)
    registry.add_handlers(depsgraph_update_pre=_before_update, depsgraph_update_post=_after_update)
