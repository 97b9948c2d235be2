"""Gives captures the colours that a scene's light leaves them with."""

import pickle
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..core import blocks, pool
from ..core.appearance import apply_appearance, apply_crops, left_by_crops
from ..core.arrays import Array, subsample
from ..core.harmonics import colour_of, dc_of
from ..core.instance import Appearance, Instance
from ..core.splats import Splats
from ..core.transform import transform_points
from ..raster.simd_types import WIDTH
from . import constants, depth_maps, lanes
from .casters import mesh_layers, splat_casters
from .illumination import BLOCKS_AT_ONCE, Illumination, Shadows, Source
from .map_cameras import Extent, cameras, extent_of
from .pixel_light import PixelLight
from .scene import POINT, SUN, Capture, Colours, Lamp, Link, LitScene, Viewer
from .shadows import Shadow, visibility
from .surface import surface_of

Value = TypeVar("Value")


class _Detail(NamedTuple):
    side: int  # texels of a shadow map
    budget: int  # splats of each cloud that cast shadows
    tolerance: float = 1.0


_FOR_LAMPS = _Detail(constants.LAMP_SIDE, constants.LAMP_CASTERS)
_FOR_SKY = _Detail(constants.SKY_SIDE, constants.SKY_CASTERS)
_FOR_VIEWER = _Detail(384, constants.SKY_CASTERS, 3.0)  # splats a little under a surface still show


class _Placed(NamedTuple):
    """A cloud's surface in the world."""

    rows: Array  # of the cloud, for each receiver
    places: Array  # the inverse of that
    receivers: Array


class Relighter:
    """Keeps what its last call worked out, so that only what has changed costs time."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, Any] = {}
        self._used: set[Hashable] = set()
        self._scene = LitScene({})
        self._layers_for = cache(lambda link: mesh_layers(self._scene.meshes, link))
        self._clouds_for = cache(self._find_clouds)

    def relit(self, scene: LitScene, viewer: Viewer, colours: Colours) -> dict[Hashable, Instance]:
        """The captures that light changes, row for row. Their grade is now in their colours."""
        self._scene, self._used = scene, set()
        self._layers_for.cache_clear()
        self._clouds_for.cache_clear()
        results = {}
        for key, capture in scene.captures.items():
            instance, response = capture.instance, capture.response
            response = response if scene.meshes else response._replace(catch_shadows=0.0)
            is_shown = len(instance.splats) and instance.appearance.opacity
            is_sound = np.isfinite(instance.object_to_world).all()
            if is_shown and is_sound and not response.changes_nothing:
                results[key] = self._relit(capture._replace(response=response), viewer, colours)
        self._kept = {key: self._kept[key] for key in self._used}
        return results

    def _keep(self, key: Hashable, make: Callable[[], Value]) -> Value:
        if key not in self._kept:
            self._kept[key] = make()
        self._used.add(key)
        return self._kept[key]

    def _relit(self, capture: Capture, viewer: Viewer, colours: Colours) -> Instance:
        instance, matrix = capture.instance, capture.instance.object_to_world
        look = instance.splats, _key_of(instance.appearance)
        captured = self._keep(look, lambda: _graded(instance.splats, instance.appearance))
        light = self._illumination(capture, viewer, colours)
        instance = replace(instance, appearance=instance.appearance.ungraded())
        if not (light.lamps or light.sky):
            sh = self._keep((look, light), lambda: _recoloured(instance.splats, captured, light))
            return replace(instance, splats=sh)

        place = instance.splats, matrix.tobytes()
        rows, places, receivers = self._keep(place, lambda: _placed(instance))

        def seen(table: Array, shadows: Shadows) -> Array:
            def find() -> Array:
                parts = pool.split(len(table), BLOCKS_AT_ONCE, per_core=16)
                return np.concatenate(pool.run(lambda p: visibility(table[p], shadows), parts))

            return self._keep((place, len(table), shadows), find)

        def make() -> tuple[Splats, PixelLight, set[Hashable]]:
            before = set(self._used)
            step = min(1 << ((len(rows) - 1) // constants.SKY_RECEIVERS).bit_length(), WIDTH)
            light_of = light.light_on(receivers, step, np.arange(-2, WIDTH // step + 2), seen)
            splats = _recoloured(instance.splats, captured, light, rows, light_of)
            in_view = seen(receivers, light.hiding)
            sharp = PixelLight(light, matrix, receivers, in_view, places, captured)
            return splats, sharp, self._used - before

        splats, sharp, needs = self._keep((look, place, light), make)
        self._used |= needs
        return replace(instance, splats=splats, pixel_light=sharp)

    def _illumination(self, capture: Capture, viewer: Viewer, colours: Colours) -> Illumination:
        instance, response, scene = capture.instance, capture.response, self._scene
        lamps = [lamp for lamp in scene.lamps if lamp.receivers.has(capture.owner)]
        sky = [sun for sun in scene.sky if response.catch_shadows or any(sun.power)]
        if not (response.needs_lamps and (lamps or sky)):
            return Illumination(response, colours)
        with np.errstate(all="ignore"):
            some = subsample(instance.splats.means, 1 << 14)
            extent = extent_of(transform_points(some, instance.object_to_world))

        def source(lamp: Lamp, detail: _Detail) -> Source:
            is_blocked = detail is _FOR_LAMPS or (response.scene_light and any(lamp.power))
            of_splats = self._of_splats(lamp, extent, detail) if is_blocked else ()
            return Source(lamp, of_splats, self._of_meshes(lamp, detail.side))

        eye = Lamp(SUN if viewer.is_distant else POINT, (0, 0, 0), viewer.place, viewer.place)
        return Illumination(
            response,
            colours,
            tuple(source(lamp, _FOR_LAMPS) for lamp in lamps),
            tuple(source(sun, _FOR_SKY) for sun in sky),
            viewer,
            self._of_splats(eye, extent, _FOR_VIEWER),
        )

    def _of_splats(self, lamp: Lamp, extent: Extent, detail: _Detail) -> Shadows:
        key, clouds = self._clouds_for(None if detail is _FOR_VIEWER else lamp.blockers, detail)

        def make() -> Shadows:
            aimed = cameras(extent, lamp, detail.side)
            maps = pool.run(lambda camera: depth_maps.draw(camera, clouds), aimed)
            return (Shadow(maps, lamp.radius, tolerance=detail.tolerance),)

        return self._keep((_geometry_of(lamp), extent, detail, key), make) if clouds else ()

    def _of_meshes(self, lamp: Lamp, side: int) -> Shadows:
        def shadow(layer: Any) -> Shadow:
            aimed = cameras(layer.extent, lamp, side, of_meshes=True)
            maps = pool.run(lambda camera: depth_maps.draw(camera, meshes=layer.meshes), aimed)
            return Shadow(maps, lamp.radius, of_meshes=True, opacity=layer.opacity)

        return tuple(
            self._keep((_geometry_of(lamp), side, layer.key), lambda: shadow(layer))  # noqa: B023
            for layer in self._layers_for(lamp.blockers)
        )

    def _find_clouds(
        self, blockers: Link | None, detail: _Detail
    ) -> tuple[Hashable, Sequence[tuple[Array, Array]]]:
        """The splats that block a lamp, or all, after a value that is equal while they are."""
        keys, clouds = [], []
        for capture in self._scene.captures.values():
            instance, look = capture.instance, capture.instance.appearance
            is_blocker = blockers is None or (capture.casts_shadows and blockers.has(capture.owner))
            if is_blocker and look.opacity and len(instance.splats):
                look = Appearance(look.opacity, look.size, crops=look.crops)
                key = instance.splats, _key_of(look), detail.budget

                def make() -> Array:
                    casters = splat_casters(instance.splats, look, detail.budget)  # noqa: B023
                    return depth_maps.ellipsoid_table(casters)

                clouds.append((self._keep(key, make), instance.object_to_world))
                keys.append((key, instance.object_to_world.tobytes()))
        return frozenset(keys), clouds


def _geometry_of(lamp: Lamp) -> Hashable:
    """All of a lamp that its shadows depend on."""
    return lamp.kind == SUN, lamp.axis if lamp.kind == SUN else lamp.position, lamp.radius


def _key_of(appearance: Appearance) -> bytes:
    return pickle.dumps(replace(appearance, display="SPLATS"))


def _placed(instance: Instance) -> _Placed:
    surface = surface_of(instance.splats)
    rows, places = surface.rows, np.empty(len(surface.rows), np.int32)
    receivers = np.empty((-(-len(rows) // WIDTH), lanes.RECEIVER_COLUMNS, WIDTH), np.float32)

    def place(part: slice) -> None:
        table = lanes.table_of(*surface.part(part).placed(instance.object_to_world)[1:])
        receivers[part.start // WIDTH :][: len(table)] = table
        places[rows[part]] = np.arange(part.start, part.stop)

    blocks.run(place, len(rows))
    return _Placed(rows, places, receivers)


def _graded(splats: Splats, appearance: Appearance) -> Array:
    """The harmonics after the grade."""
    if any(crop.grades for crop in appearance.crops):
        splats, appearance = apply_crops(splats, appearance), left_by_crops(appearance)
    return apply_appearance(splats, replace(appearance, crops=(), opacity=1.0, size=1.0)).sh


def _recoloured(
    splats: Splats,
    captured: Array,
    illumination: Illumination,
    order: Array | None = None,
    light_of: Callable[[slice], Array] = lambda _: np.empty(0),
) -> Splats:
    """`light_of` gives the light for blocks of the rows in `order`."""
    sh = np.empty_like(captured if illumination.response.captured_light else captured[:, :1])

    def colour(part: slice) -> None:
        rows, light = np.arange(part.start, part.stop), None
        if order is not None:
            rows, light = order[part], light_of(slice(part.start // WIDTH, -(-part.stop // WIDTH)))
        own = captured.take(rows, axis=0)[:, : sh.shape[1]]
        after, gains = illumination.recolour(colour_of(own[:, 0]), light)
        own[:, 1:] *= gains[:, None]
        own[:, 0] = dc_of(after)
        sh[rows] = own

    blocks.run(colour, len(sh), BLOCKS_AT_ONCE * WIDTH)
    return replace(splats, sh=sh)
