"""Copies what lighting needs out of an evaluated scene."""

import hashlib
from collections.abc import Hashable, Mapping, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

import bpy
import numpy as np

from ...lighting.scene import Capture, Colours, Lamp, LitScene, Mesh, MeshCaster, Response
from .. import ownership
from ..evaluated import Found, GeometryCache
from ..meshes import triangles_of
from ..render import surroundings, view_transform
from ..stand_ins import store
from . import lamps, world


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


def owner_of(placed: bpy.types.DepsgraphObjectInstance) -> int:
    return (placed.parent or placed.object).original.session_uid


def key_of(found: Found) -> Hashable:
    """A `Key`, which is the same for an instance at all times."""
    path = tuple(found.placed.persistent_id)
    return Key(owner_of(found.placed), path, found.source.session_uid, found.part)


def capture_of(found: Found, depsgraph: bpy.types.Depsgraph) -> Capture:
    response = response_of(found.source.evaluated_get(depsgraph))
    casts_shadows = "shadow" in ownership.rays_of(found.placed)
    return Capture(found.instance, response, owner_of(found.placed), casts_shadows)


@lru_cache(4)
def colours_of(settings: view_transform.ViewSettings) -> Colours:
    view: Any = view_transform.converters(settings)
    texture: Any = view_transform.converters(settings._replace(is_texture=True))
    return Colours(view.to_display, view.to_linear, texture.to_linear)


class MeshReader(GeometryCache[Mesh]):
    def __init__(self) -> None:
        super().__init__(_mesh_of)


def _mesh_of(obj: bpy.types.Object) -> Mesh:
    data: Any = obj.data
    # In Edit Mode the evaluated mesh only wraps the one being edited.
    vertices, triangles = triangles_of(obj.to_mesh() if obj.mode == "EDIT" else data)
    obj.to_mesh_clear()
    digest = hashlib.sha256(vertices.data)
    digest.update(triangles.data)
    return Mesh(vertices, triangles, digest.digest())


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
    found, casters, traits_of = [], [], cache(surroundings.traits_of)
    for placed in depsgraph.object_instances:
        obj = placed.object
        if obj.type == "LIGHT" and (lamp := lamps.lamp_of(placed)):
            found.append(lamp)
        if obj.type != "MESH" or not placed.show_self or store.is_ours(obj.original):
            continue
        # A helper such as a proxy shows in viewports only, and must not shade them.
        owner = placed.parent or obj
        if owner.hide_render or not (obj.visible_shadow and owner.visible_shadow):
            continue
        materials = [slot.material and slot.material.original for slot in obj.material_slots]
        if any("surface" in traits_of(material) for material in materials or [None]):
            matrix = np.array(placed.matrix_world)
            casters.append(MeshCaster(meshes.get(obj), matrix, owner_of(placed)))
    meshes.drop_unused()
    shown = depsgraph.view_layer_eval.world_override or depsgraph.scene_eval.world
    return LitScene(captures, found, world.suns_of(shown) if sky is None else sky, casters)
