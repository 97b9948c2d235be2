"""Reads what a depsgraph has updated."""

from typing import NamedTuple

import bpy


class Update(NamedTuple):
    geometry: bool
    original: bpy.types.ID


def updates_of(depsgraph: bpy.types.Depsgraph) -> list[Update]:
    # In 5.x, asking an update for its `id` can turn the update into that ID, so that comes last.
    return [Update(update.is_updated_geometry, update.id.original) for update in depsgraph.updates]
