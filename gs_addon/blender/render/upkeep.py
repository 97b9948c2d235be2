"""Keeps each scene ready for F12 for as long as it has splats."""

import bpy
from bpy.app.handlers import persistent

from .. import ownership
from . import compositors, contents, group, helper, job, tree


def ensure(scene: bpy.types.Scene) -> None:
    """Add our nodes and the helper scene where they are missing."""
    if scene.gaussian_splat_render.removed:
        scene.gaussian_splat_render.removed = False
    tree.splice(scene, known=True)


def remove(scene: bpy.types.Scene) -> None:
    """Take our nodes and helper data out. While the scene has splats, they stay out."""
    scene.gaussian_splat_render.removed = contents.has_splats(scene)
    tree.unsplice(scene)
    _delete_unused_helpers()


def _delete_unused_helpers() -> None:
    used = {
        node.scene
        for scene in bpy.data.scenes
        for each in compositors.trees(scene)
        for node in tree.helper_nodes(each)
    }
    for scene in list(bpy.data.scenes):
        if helper.is_helper(scene) and scene.is_editable and scene not in used:
            helper.delete(scene)


def _reads_splats(scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph) -> bool:
    """Also true for objects outside the scene, which its Geometry Nodes can still show."""
    objects = (each for each in depsgraph.ids if isinstance(each, bpy.types.Object))
    return contents.has_splats(scene) or any(map(ownership.is_ours, objects))


@persistent
def _after_update(scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph) -> None:
    if depsgraph.mode != "VIEWPORT" or not (bpy.data.pointclouds or len(bpy.data.scenes) > 1):
        return
    if job.is_running() or helper.is_helper(scene) or not scene.is_editable:
        return
    if not any(map(_may_matter, depsgraph.updates)):
        return
    settings = scene.gaussian_splat_render
    if _reads_splats(scene, depsgraph):
        if not settings.removed:
            tree.splice(scene, known=True)
    elif not any(contents.has_splats(each.scene) for each in tree.splices(scene)) and (
        settings.removed or any(map(tree.helper_nodes, compositors.trees(scene)))
    ):
        remove(scene)
    if any(helper.is_helper(s) and not helper.source_of(s) for s in bpy.data.scenes):
        _delete_unused_helpers()
        group.remove_unused()


def _may_matter(update: bpy.types.DepsgraphUpdate) -> bool:
    # Not the compositor's tree: the user may be in the middle of moving a link.
    if isinstance(update.id, bpy.types.Object):
        return update.id.type == "POINTCLOUD" and update.is_updated_geometry
    return isinstance(update.id, bpy.types.Scene | bpy.types.Collection)


def register() -> None:
    bpy.app.handlers.depsgraph_update_post.append(_after_update)


def unregister() -> None:
    bpy.app.handlers.depsgraph_update_post.remove(_after_update)
