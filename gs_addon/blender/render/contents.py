"""Which splat objects a scene has, found without evaluating it."""

from collections.abc import Iterable, Iterator

import bpy

from .. import ownership


def splat_objects(scene: bpy.types.Scene) -> Iterator[bpy.types.Object]:
    """Those that we draw, hidden or not, with instanced collections' and background scenes'."""
    groups: list[Iterable[bpy.types.Object]] = [scene.objects]
    seen: set[bpy.types.ID] = set()
    while scene.background_set:
        scene = scene.background_set
        groups.append(scene.objects)
    while groups:
        for obj in groups.pop():
            kind = obj.type
            if kind == "POINTCLOUD" and obj not in seen and ownership.is_ours(obj):
                seen.add(obj)
                yield obj
            elif (
                kind == "EMPTY" and obj.instance_collection and obj.instance_collection not in seen
            ):
                seen.add(obj.instance_collection)
                groups.append(obj.instance_collection.all_objects)


def rendered_in(branch: bpy.types.LayerCollection) -> set[bpy.types.Object]:
    """The objects of the collections that a view layer renders."""
    if branch.collection.hide_render:
        return set()
    own = set() if branch.exclude else set(branch.collection.objects)
    return own.union(*map(rendered_in, branch.children))


def has_splats(scene: bpy.types.Scene) -> bool:
    return bool(bpy.data.pointclouds) and any(splat_objects(scene))
