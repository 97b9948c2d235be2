"""Finds what shades each capture, and makes the maps or the trees of its shadows."""

from collections.abc import Callable, Hashable, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from ..core import pool
from ..core.arrays import Array
from ..core.instance import Instance
from . import bvh, constants, depth_maps, shapes
from .casters import (
    MeshLayer,
    Role,
    casting_look,
    extent_of_caught,
    mesh_layers,
    own_side,
    role_of,
    splat_casters,
)
from .illumination import Shadows
from .map_cameras import Extent, cameras
from .memo import Memo, key_of
from .rays import TracedShadow
from .scene import OPAQUE, POINT, SUN, Capture, Lamp, Link, LitScene, Triple, Viewer, channels_of
from .shadows import Shadow
from .sky import ray_table

_VIEWER_SIDE, _VIEWER_TOLERANCE = 384, 3.0  # splats a little under a surface still show

ShadowsOf = Callable[[Lamp], tuple[Shadows, Shadows]]  # those of splats, and those of objects


class _Clouds(NamedTuple):
    """Captures that cast shadows together."""

    ellipsoids: Sequence[tuple[Array, Array]]  # as `depth_maps.draw` takes them
    keys: Sequence[Hashable]  # of each one's table
    key: Hashable  # equal for as long as all that is


class ShadowFinder:
    """For one state of a scene."""

    def __init__(self, scene: LitScene, memo: Memo) -> None:
        self._scene, self._keep = scene, memo.keep
        self._layers_for = cache(partial(mesh_layers, scene.meshes))
        self._clouds: dict[Hashable, _Clouds] = {}

    def hiding(self, viewer: Viewer, extent: Extent) -> Shadows:
        """What all captures hide of the one with this extent, as if the viewer were a lamp."""
        eye = Lamp(SUN if viewer.is_distant else POINT, (0, 0, 0), viewer.place, viewer.place)
        everything = tuple(each.instance for each in self._scene.captures.values())
        clouds = self._clouds_of(everything, constants.SKY_CASTERS)
        return self._of_splats(eye, clouds, extent, _VIEWER_SIDE, tolerance=_VIEWER_TOLERANCE)

    def cast_by(self, scene: LitScene, capture: Capture, extent: Extent) -> ShadowsOf:
        """For the shadows of the whole scene, or of a part of it, on a capture with this extent."""

        def with_role(link: Link, role: Role) -> tuple[Instance, ...]:
            linked = (c for c in scene.captures.values() if c.is_shown and link.has(c.owner))
            return tuple(each.instance for each in linked if role_of(each, capture) == role)

        @cache
        def casters(link: Link) -> tuple[tuple[Instance, ...], tuple[Instance, ...], Extent | None]:
            caught = with_role(link, "CAUGHT")
            return with_role(link, "SPLATS"), caught, extent_of_caught(caught)

        is_whole = scene.meshes is self._scene.meshes
        layers_for = self._layers_for if is_whole else cache(partial(mesh_layers, scene.meshes))

        def find(lamp: Lamp) -> tuple[Shadows, Shadows]:
            (own, caught, round_caught), layers = casters(lamp.blockers), layers_for(lamp.blockers)
            if lamp.rays:
                own = own if capture.response.scene_light and any(lamp.power) else ()
                return self._traced(lamp, own, (), False), self._traced(lamp, caught, layers, True)
            clouds_of = partial(self._clouds_of, budget=constants.LAMP_CASTERS)
            of_objects: Shadows = tuple(self._of_meshes(lamp, each) for each in layers)
            if round_caught:
                side = constants.LAMP_SIDE
                of_objects += self._of_splats(lamp, clouds_of(caught), round_caught, side, True)
            side = own_side(lamp, capture)
            return self._of_splats(lamp, clouds_of(own), extent, side), of_objects

        return find

    def _of_splats(
        self,
        lamp: Lamp,
        clouds: _Clouds,
        extent: Extent,
        side: int,
        as_meshes: bool = False,
        tolerance: float = 1.0,
    ) -> Shadows:
        def make() -> Shadows:
            aimed = cameras(extent, lamp, side, as_meshes)
            maps = pool.run(partial(depth_maps.draw, ellipsoids=clouds.ellipsoids), aimed)
            return (Shadow(maps, lamp.radius, as_meshes, tolerance=tolerance),)

        key = lamp.geometry, extent, side, as_meshes, tolerance, clouds.key
        return self._keep(key, make) if clouds.keys else ()

    def _of_meshes(self, lamp: Lamp, layer: MeshLayer) -> Shadow:
        def make() -> Shadow:
            aimed = cameras(layer.extent, lamp, constants.LAMP_SIDE, of_meshes=True)
            maps = pool.run(partial(depth_maps.draw, meshes=layer.meshes), aimed)
            return Shadow(maps, lamp.radius, of_meshes=True, opacity=layer.opacity)

        return self._keep((lamp.geometry, layer.key), make)

    def _traced(
        self,
        sun: Lamp,
        instances: tuple[Instance, ...],
        layers: Sequence[MeshLayer],
        of_objects: bool,
    ) -> Shadows:
        clouds = self._clouds_of(instances, constants.SKY_CASTERS)
        key = clouds.key, *(each.key for each in layers)

        def make() -> Shadows:
            trees = self._keep(key, partial(self._trees, clouds, layers))
            channels = channels_of(each.opacity for each in layers)
            return (TracedShadow(ray_table(sun, of_objects), *trees, channels, of_objects),)

        return self._keep((sun.geometry, of_objects, key), make) if instances or layers else ()

    def _trees(self, clouds: _Clouds, layers: Sequence[MeshLayer]) -> tuple[Array, Array]:
        """Those of a `TracedShadow`."""
        builders: dict[Hashable, Callable[[], Array]] = {}
        placed: list[tuple[Hashable, Array, bool, Triple]] = []
        for key, (table, matrix) in zip(clouds.keys, clouds.ellipsoids, strict=True):
            builders[key] = partial(_cloud_tree, table)
            placed.append((key, matrix[None], True, OPAQUE))
        for mesh, matrices in (each for layer in layers for each in layer.meshes):
            builders[mesh.digest] = partial(shapes.mesh_tree, mesh)
            placed.append((mesh.digest, matrices, False, mesh.opacity))
        trees = {key: self._keep((bvh, key), build) for key, build in builders.items()}
        firsts = dict(zip(trees, np.cumsum([0, *map(len, trees.values())]), strict=False))
        copies = [shapes.Copies(bvh.bounds(trees[p[0]]), firsts[p[0]], *p[1:]) for p in placed]
        joined = self._keep((bvh, *trees, None), lambda: np.concatenate([*trees.values()]))
        return shapes.scene_tree(copies), joined

    def _clouds_of(self, instances: tuple[Instance, ...], budget: int) -> _Clouds:
        if (instances, budget) not in self._clouds:
            keys, ellipsoids = [], []
            for instance in instances:
                keys.append((instance.splats, key_of(casting_look(instance)), budget))
                table = self._keep(keys[-1], partial(_ellipsoids, instance, budget))
                ellipsoids.append((table, instance.object_to_world))
            places = (each.object_to_world.tobytes() for each in instances)
            key = frozenset(zip(keys, places, strict=True))
            self._clouds[instances, budget] = _Clouds(ellipsoids, keys, key)
        return self._clouds[instances, budget]


def _ellipsoids(instance: Instance, budget: int) -> Array:
    return depth_maps.ellipsoid_table(
        splat_casters(instance.splats, casting_look(instance), budget)
    )


def _cloud_tree(table: Array) -> Array:
    return shapes.cloud_tree(depth_maps.casters_in(table))
