"""Turns the volumes of objects into grids of density, which cast shadows on captures."""

import hashlib
from collections.abc import Callable, Hashable
from functools import cache, cached_property, partial
from typing import Any, NamedTuple, cast

import bpy
import numpy as np

from ...core.arrays import Array
from ...core.transform import transform_points
from ...lighting import solids
from ...lighting.scene import Volume
from ..evaluated import GeometryCache
from ..volumes import Samples, medium_of
from .faces import faces_of
from .volume_grids import Grid, smoke_grid, smoke_of, volume_grid

_SIDE, _LEAST_SIDE = 48, 12  # voxels along a box's longest side, and along any
_MOST = 32  # in a scene. The largest count.


class _Container:
    """The shape of a volume, and its grids. It keeps what it has worked out."""

    def __init__(self, points: Array, triangles: Array | None = None) -> None:
        """The (n, 3) points of a mesh, or without triangles the corners of a box."""
        self._points, self._triangles = points, triangles
        used = points if triangles is None else points[triangles.ravel()]
        low, high = (used.min(axis=0), used.max(axis=0)) if len(used) else np.zeros((2, 3))
        self.box = np.diag([*(high - low), 1.0])  # takes the cube from 0 to 1 round it
        self.box[:3, 3] = low
        self.grids: dict[str, Grid | None] = {}

    def size_at(self, to_world: Array) -> float:
        """In cubic metres, or 0 if it is unsound."""
        with np.errstate(all="ignore"):
            matrix = to_world @ self.box
            return abs(float(np.linalg.det(matrix))) if np.isfinite(matrix).all() else 0.0

    @cached_property
    def inside(self) -> Array:
        """(x, y, z): the share of each voxel that is in it."""
        sides = self.box.diagonal()[:3]
        shape = np.ceil(_SIDE * sides / sides.max()).clip(_LEAST_SIDE, _SIDE).astype(int).tolist()
        if self._triangles is None:
            return np.ones(shape, np.float32)
        return solids.filled(((self._points - self.box[:3, 3]) / sides)[self._triangles], shape)


class _Found(NamedTuple):
    container: _Container
    material: Any
    to_world: Array
    owner: Hashable
    read_grid: Callable[[str], Grid | None] = lambda _: None
    gain: float = 1.0  # of its density


class VolumeReader(GeometryCache[dict[Hashable, _Container]]):
    """`add` each volume of a depsgraph, and then `take` them all."""

    def __init__(self) -> None:
        super().__init__(lambda _: {})  # by material slots
        self._found: list[_Found] = []
        self._made: dict[Hashable, Volume | None] = {}

    def forget_materials(self) -> None:
        self._made = {}

    def add(self, obj: bpy.types.Object, material: Any, to_world: Array, owner: Hashable) -> None:
        """A Volume object, or the faces of a mesh that have this material."""
        containers, data = self.get(obj), cast(Any, obj.data)
        is_own = tuple(slot.material == material for slot in obj.material_slots)
        if is_own not in containers and obj.type == "VOLUME":
            containers[is_own] = _Container(np.array(obj.bound_box))
        elif is_own not in containers:
            vertices, triangles, slots = faces_of(obj)
            containers[is_own] = _Container(
                vertices, triangles[np.take(is_own, slots, mode="clip")]
            )
        found = _Found(containers[is_own], material, to_world, owner)
        if obj.type == "VOLUME":
            scale = float(np.linalg.norm(to_world[:3, :3].sum(axis=1))) / 3**0.5
            gain = 1 / scale if scale and data.render.space == "OBJECT" else 1.0
            found = found._replace(read_grid=partial(volume_grid, data), gain=gain)
        elif domain := smoke_of(obj):
            found = found._replace(read_grid=partial(smoke_grid, domain, found.container.box))
        self._found.append(found)

    def take(self) -> list[Volume]:
        sized = [(each.container.size_at(each.to_world), each) for each in self._found]
        last, self._made, self._found = self._made, {}, []
        for size, found in sorted(sized, key=lambda pair: -pair[0])[:_MOST]:
            material = found.material and found.material.original.session_uid
            key = found.container, material, found.to_world.tobytes(), found.owner, found.gain
            if size:
                self._made[key] = last[key] if key in last else _volume_of(found)
        self.drop_unused()
        return list(filter(None, self._made.values()))


def _volume_of(found: _Found) -> Volume | None:
    """None if it stops no light. With no material it has its density grid, as in Cycles."""
    container, material, to_world, owner, read_grid, gain = found
    inside = container.inside

    @cache
    def samples() -> Samples:
        generated = (np.indices(inside.shape).reshape(3, -1).T + 0.5) / inside.shape
        in_object = transform_points(generated, container.box)
        return Samples(transform_points(in_object, to_world), in_object, generated)

    def grid(name: str) -> Array | None:
        if name not in container.grids:
            container.grids[name] = read_grid(name)
        known = container.grids[name]
        return known.at(samples().in_object) if known else None

    if material:
        medium = medium_of(material, samples=samples, grid=grid)
        extinction = medium.extinction if medium else None
    else:
        extinction = grid("density")
    if extinction is None:
        return None
    extinction = np.nan_to_num(extinction * np.ones(3)).clip(0, 1e12)
    strengths = extinction.mean(axis=1)
    densities = (strengths.reshape(inside.shape) if len(strengths) > 1 else strengths) * inside
    if not densities.any():
        return None
    is_even = densities.min() > 0.999 * densities.max()
    densities = np.ascontiguousarray(densities[:1, :1, :1] if is_even else densities, np.float32)
    digest = hashlib.sha256(densities.data).digest(), densities.shape
    red, green, blue = (gain * extinction.sum(axis=0) / strengths.sum()).tolist()
    matrix = tuple(map(tuple, (to_world @ container.box).tolist()))
    return Volume(densities, digest, (red, green, blue), matrix, owner)
