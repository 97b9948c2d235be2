"""Shadow linking: during a render, cards join the blocker collections that list their capture."""

from collections.abc import Hashable
from typing import TypeAlias

import bpy

from ..lighting.lamps import link_of
from ..render.workarounds import stale_layers

Links: TypeAlias = frozenset[tuple[int, str]]  # each collection's `session_uid`, and the link state


def of_scene(scene: bpy.types.Scene) -> dict[Hashable, Links]:
    """By the `session_uid` of each object that the blocker collection of any lamp lists."""
    found: dict[Hashable, Links] = {}
    for collection in {obj.light_linking.blocker_collection for obj in scene.objects} - {None}:
        assert collection
        link = link_of(collection)
        for state, owners in (("INCLUDE", link.included or ()), ("EXCLUDE", link.excluded)):
            for owner in owners:
                found[owner] = found.get(owner, frozenset()) | {(collection.session_uid, state)}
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
