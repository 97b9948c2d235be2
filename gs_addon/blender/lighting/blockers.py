"""Reads the meshes, the hair and the volumes that cast shadows on captures."""

import hashlib
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain
from typing import Any

import bpy
import numpy as np

from ...core.arrays import Array
from ...lighting import thin_meshes
from ...lighting.scene import OPAQUE, Mesh, MeshCaster, Triple, Volume
from .. import attributes
from ..evaluated import GeometryCache
from ..objects import owner_of
from ..render.surroundings import has_output
from ..stand_ins import store
from .faces import data_of, faces_of
from .opacity import Mask, Opacity, fewer, opacities_of
from .volume_casters import VolumeReader

_SEGMENTS, _PARTICLE_POINTS = 100_000, 30_000  # of an object's hair. Fewer strands are wider.
_CUT_ROWS, _CUT_CELLS = 100_000, 4_000_000  # of a cut-out: for all its copies, and for one
_HAIR_RADIUS = 0.005  # of curves that have none


@dataclass(eq=False)
class _Shape:
    mesh: Mesh
    slots: Array  # the material of each triangle
    uvs: dict[str, Array] = field(default_factory=dict)  # (n, 3, 2), read when first needed
    parts: dict[Hashable, list[Mesh]] = field(default_factory=dict)  # the last that were made


class MeshReader(GeometryCache[_Shape]):
    def __init__(self) -> None:
        super().__init__(lambda obj: _hair_of(obj.data) if obj.type == "CURVES" else _shape_of(obj))
        self.volumes = VolumeReader()

    def forget_updated(self, depsgraph: bpy.types.Depsgraph) -> None:
        super().forget_updated(depsgraph)
        self.volumes.forget_updated(depsgraph)


def blockers_of(
    depsgraph: bpy.types.Depsgraph, reader: MeshReader, with_volumes: bool
) -> tuple[list[MeshCaster], list[Volume]]:
    found, casters, opacities = [], [], cache(opacities_of)
    has_volume = cache(lambda material: with_volumes and has_output(material, "Volume"))
    for placed in depsgraph.object_instances:
        obj, owner = placed.object, placed.parent or placed.object
        if obj.type not in {"MESH", "CURVES", "VOLUME"} or store.is_ours(obj.original):
            continue
        # A helper such as a proxy shows in viewports only, and must not shade them.
        if owner.hide_render or not (obj.visible_shadow and owner.visible_shadow):
            continue
        matrix = np.array(placed.matrix_world)
        uid, path = (
            owner_of(placed).session_uid,
            placed.persistent_id[:] if placed.is_instance else (),
        )
        for n, hair in enumerate(_particle_hair(obj, depsgraph) if placed.show_particles else ()):
            casters.append(MeshCaster(hair, matrix, uid, (uid, path, "hair", n)))
        if not placed.show_self:
            continue
        materials = [slot.material for slot in obj.material_slots]
        if obj.type == "VOLUME":
            if with_volumes:
                reader.volumes.add(obj, materials[0] if materials else None, matrix, uid)
            continue
        for material in filter(has_volume, dict.fromkeys(materials)) if obj.type == "MESH" else ():
            reader.volumes.add(obj, material, matrix, uid)
        slots = [*map(opacities, materials)] or [(Opacity(),)]
        if any(slots):
            shape = reader.get(obj)
            masks = (each.mask for own in slots for each in own if each.mask)
            for name in {mask.uv_map for mask in masks} - shape.uvs.keys():
                shape.uvs[name] = _uvs_of(obj, name, len(shape.slots))
            found.append((shape, tuple(slots), matrix, uid, path))
    reader.drop_unused()
    counts = Counter((shape, slots) for shape, slots, *_ in found)
    merged = fewer({each for _, slots in counts for own in slots for each in own})
    parts = {
        (shape, slots): _parts_of(
            shape, tuple(tuple(merged[e] for e in own) for own in slots), copies
        )
        for (shape, slots), copies in counts.items()
    }
    for shape, looks, matrix, uid, path in found:
        for n, mesh in enumerate(parts[shape, looks]):
            casters.append(MeshCaster(mesh, matrix, uid, (uid, path, n)))
    return casters, reader.volumes.take()


def _mesh(vertices: Array, triangles: Array, opacity: Triple = OPAQUE) -> Mesh:
    digest = hashlib.sha256(vertices.data)
    digest.update(triangles.data)
    return Mesh(vertices, triangles, digest.digest(), opacity)


def _loose_mesh(corners: Array, opacity: Triple = OPAQUE) -> Mesh:
    vertices = np.ascontiguousarray(corners.reshape(-1, 3), np.float32)
    return _mesh(vertices, np.arange(len(vertices), dtype=np.int32).reshape(-1, 3), opacity)


def _shape_of(obj: bpy.types.Object) -> _Shape:
    vertices, triangles, slots = faces_of(obj)
    return _Shape(_mesh(vertices, triangles), slots)


def _uvs_of(obj: bpy.types.Object, name: str, count: int) -> Array:
    uvs = np.zeros((count, 3, 2), np.float32)
    if obj.type == "MESH":
        data, loops = data_of(obj), np.empty((count, 3), np.int32)
        layers = (each for each in data.uv_layers if each.active_render)
        if count and (layer := data.uv_layers.get(name) or next(layers, None)):
            values = np.empty((len(data.loops), 2), np.float32)
            layer.uv.foreach_get("vector", values.ravel())
            data.loop_triangles.foreach_get("loops", loops.ravel())
            uvs = values[loops]
        obj.to_mesh_clear()
    return uvs


def _parts_of(shape: _Shape, slots: tuple[tuple[Opacity, ...], ...], copies: int) -> list[Mesh]:
    """A mesh for each opacity."""
    whole = shape.mesh

    def part(opacity: Opacity) -> Mesh:
        is_own = np.array([opacity in own for own in slots]).take(shape.slots, mode="clip")
        if opacity.mask and is_own.any():
            return _loose_mesh(_cut(shape, is_own, opacity.mask, copies), opacity.share)
        if is_own.all():
            return replace(whole, opacity=opacity.share)
        return _mesh(whole.vertices, whole.triangles[is_own], opacity.share)

    if (key := (slots, copies)) not in shape.parts:
        shape.parts = {key: [part(each) for each in dict.fromkeys(chain(*slots))]}
    return shape.parts[key]


def _cut(shape: _Shape, is_own: Array, mask: Mask, copies: int) -> Array:
    corners, matrix = shape.mesh.vertices[shape.mesh.triangles[is_own]], np.array(mask.mapping, "f")
    uvs = shape.uvs[mask.uv_map][is_own] @ matrix[:, :2].T + matrix[:, 2]
    rows = min(_CUT_ROWS / (len(corners) * copies), (_CUT_CELLS / len(corners)) ** 0.5)
    return thin_meshes.cut_out(corners, uvs, mask.values() > 0.5, int(np.clip(rows, 2, 512)))


def _hair_of(curves: Any) -> _Shape:
    offsets, points = np.zeros(len(curves.curves) + 1, np.int32), np.zeros((0, 3), np.float32)
    if len(curves.points):
        curves.curve_offset_data.foreach_get("value", offsets)
        points = attributes.read(curves, "position")
    counts, step = np.diff(offsets), len(points) // _SEGMENTS + 1
    radii = np.full(len(points), _HAIR_RADIUS, np.float32)
    if len(points) and (stored := curves.attributes.get("radius")):
        radii = attributes.read(curves, "radius").ravel()
        radii = radii if stored.domain == "POINT" else radii.repeat(counts)
    strand = np.arange(len(counts)).repeat(counts)
    firsts = np.flatnonzero((strand[:-1] == strand[1:]) & (strand[1:] % step == 0))
    widths = step * (radii[firsts] + radii[firsts + 1]) / 2
    mesh = _loose_mesh(thin_meshes.strands(points[firsts], points[firsts + 1], widths))
    return _Shape(mesh, np.zeros(len(mesh.triangles), np.int32))


def _particle_hair(obj: bpy.types.Object, depsgraph: bpy.types.Depsgraph) -> Iterator[Mesh]:
    """In the object's own frame."""
    is_render = depsgraph.mode == "RENDER"
    for modifier in obj.modifiers if obj.particle_systems else ():
        system: Any = getattr(modifier, "particle_system", None)
        if not (system and (modifier.show_render if is_render else modifier.show_viewport)):
            continue
        settings, parents = system.settings, len(system.particles)
        if not (settings.type == "HAIR" and settings.render_type == "PATH"):
            continue
        last = 2 ** (settings.render_step if is_render else settings.display_step)
        keys, children = range(0, last + 1, max(last // 4, 1)), len(system.child_particles)
        step = (children or parents) * len(keys) // _PARTICLE_POINTS + 1
        numbers = range(parents if children else 0, parents + children, step)
        paths = [system.co_hair(obj, particle_no=n, step=k)[:] for n in numbers for k in keys]
        to_own = np.array(obj.matrix_world.inverted_safe())
        points = np.reshape(paths, (-1, len(keys), 3)) @ to_own[:3, :3].T + to_own[:3, 3]
        radius = step * settings.radius_scale * (settings.root_radius + settings.tip_radius) / 4
        starts, ends = points[:, :-1].reshape(-1, 3), points[:, 1:].reshape(-1, 3)
        yield _loose_mesh(thin_meshes.strands(starts, ends, np.full(len(starts), radius)))
