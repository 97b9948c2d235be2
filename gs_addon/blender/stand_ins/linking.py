"""Shadow linking: during a render, cards join the blocker collections that list their capture."""

from typing import TypeAlias

import bpy

from ..render.workarounds import stale_layers

Links: TypeAlias = frozenset[tuple[int, str]]  # each collection's `session_uid`, and the link state


def of_scene(scene: bpy.types.Scene) -> dict[bpy.types.Object, Links]:
    """For each object that the blocker collection of any lamp lists."""
    found: dict[bpy.types.Object, Links] = {}
    for collection in {obj.light_linking.blocker_collection for obj in scene.objects} - {None}:
        assert collection
        members = [*([obj] for obj in collection.objects)]
        members += [list(child.all_objects) for child in collection.children]
        entries = *collection.collection_objects, *collection.collection_children
        for objects, entry in zip(members, entries, strict=True):
            link = collection.session_uid, entry.light_linking.link_state
            found |= {obj: found.get(obj, frozenset()) | {link} for obj in objects}
    return found


def assign(obj: bpy.types.Object, old: Links, new: Links) -> None:
    """Change an object's links. Deleting it takes it out of the collections again."""
    if old == new:
        return
    states = dict(sorted(new, reverse=True))  # as in Blender, excluding wins
    for collection in (each for each in bpy.data.collections if each.is_editable):
        if collection.session_uid in dict(old):
            collection.objects.unlink(obj)
        if state := states.get(collection.session_uid):
            collection.objects.link(obj)
            collection.collection_objects[-1].light_linking.link_state = state  # type: ignore[assignment]
    stale_layers.refresh()
