"""Copies what lighting needs out of an evaluated scene."""

from collections.abc import Hashable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import bpy

from ...lighting.scene import Capture, Colours, Lamp, LitScene, Response
from ...lighting.solids import with_sides
from .. import ownership
from ..evaluated import Found
from ..objects import owner_of
from ..render import view_transform
from . import lamps, world
from .blockers import MeshReader, blockers_of


class Key(NamedTuple):
    """Objects are given by their session IDs."""

    owner: int
    path: tuple[int, ...]  # among what the owner instances
    source: int
    part: int


def response_of(obj: bpy.types.Object) -> Response:
    """Pass the evaluated object to have it animated."""
    return Response(*(getattr(obj.gaussian_splat, name) for name in Response._fields))


def has_lit_captures(depsgraph: bpy.types.Depsgraph) -> bool:
    """Whether light changes any capture, found without reading its splats."""
    clouds = (obj for obj in bpy.data.objects if obj.type == "POINTCLOUD")
    return not all(response_of(obj.evaluated_get(depsgraph)).changes_nothing for obj in clouds)


def key_of(found: Found) -> Hashable:
    """A `Key`, which is the same for an instance at all times."""
    path = tuple(found.placed.persistent_id)
    return Key(owner_of(found.placed).session_uid, path, found.source.session_uid, found.part)


def capture_of(found: Found, depsgraph: bpy.types.Depsgraph) -> Capture:
    response = response_of(found.source.evaluated_get(depsgraph))
    casts_shadows = "shadow" in ownership.rays_of(found.placed)
    return Capture(found.instance, response, owner_of(found.placed).session_uid, casts_shadows)


@lru_cache(4)
def colours_of(settings: view_transform.ViewSettings) -> Colours:
    view: Any = view_transform.converters(settings)
    texture: Any = view_transform.converters(settings._replace(is_texture=True))
    return Colours(view.to_display, view.to_linear, texture.to_linear)


def scene_of(
    depsgraph: bpy.types.Depsgraph,
    captures: Mapping[Hashable, Capture],
    meshes: MeshReader,
    sky: Sequence[Lamp] | None = None,
) -> LitScene:
    """The rest of the scene is read only if it lights one of the captures.

    Pass the last scene's `sky` if the world has not changed.
    """
    if not any(capture.response.needs_lamps for capture in captures.values()):
        return LitScene(captures)
    sky = world.suns_of(world.shown_in(depsgraph)) if sky is None else sky
    blockers = blockers_of(depsgraph, meshes, with_volumes=lamps.is_for_cycles(depsgraph))
    return with_sides(LitScene(captures, lamps.lamps_of(depsgraph), sky, *blockers))
