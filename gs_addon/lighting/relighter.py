"""Gives captures the colours that a scene's light leaves them with."""

import pickle
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..core import blocks, pool
from ..core.arrays import Array
from ..core.instance import Appearance, Instance
from ..core.splats import Splats
from ..raster.simd_types import WIDTH
from . import constants, depth_maps, lanes
from .casters import (
    MeshLayer,
    Role,
    extent_of_caught,
    extent_of_cloud,
    in_effect,
    mesh_layers,
    past_splats,
    role_of,
    splat_casters,
)
from .illumination import BLOCKS_AT_ONCE, Blurred, Illumination, Shadows, Source, seen_past
from .map_cameras import Extent, cameras
from .pixel_light import PixelLight
from .recolouring import converted_colours, graded_colours, lit_colours
from .scene import POINT, SUN, Capture, Colours, Lamp, Link, LitScene, Viewer
from .shadows import Shadow
from .surface import surface_of
from .volume_shadows import VolumeShadow

Value = TypeVar("Value")
# What casts shadows on a capture: all that stands still, and what moves at each of some times.
Casting = tuple[LitScene, Sequence[LitScene]]


class _Detail(NamedTuple):
    side: int  # texels of a shadow map
    budget: int  # splats of each cloud that cast shadows
    tolerance: float = 1.0


_FOR_LAMPS = _Detail(constants.LAMP_SIDE, constants.LAMP_CASTERS)
_FOR_SKY = _Detail(constants.SKY_SIDE, constants.SKY_CASTERS)
_FOR_VIEWER = _Detail(384, constants.SKY_CASTERS, 3.0)  # splats a little under a surface still show

_ShadowFinder = Callable[[Lamp, _Detail], tuple[tuple[Shadow, ...], ...]]  # of splats and objects


class _Placed(NamedTuple):
    """A cloud's surface in the world."""

    rows: Array  # of the cloud, for each receiver
    places: Array  # the inverse of that
    receivers: Array


class _Clouds(NamedTuple):
    """Captures that cast shadows together."""

    ellipsoids: Sequence[tuple[Array, Array]]  # as `depth_maps.draw` takes them
    key: Hashable  # equal for as long as those are


class Relighter:
    """Keeps what its last call worked out, so that only what has changed costs time."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, Any] = {}
        self._used: set[Hashable] = set()
        self._scene = LitScene({})
        self._layers_for = cache(lambda link: mesh_layers(self._scene.meshes, link))
        self._clouds_of = cache(self._find_clouds)

    def relit(
        self,
        scene: LitScene,
        viewer: Viewer,
        colours: Colours,
        casting: Callable[[Hashable], Casting] | None = None,
    ) -> dict[Hashable, Instance]:
        """The captures that light changes, row for row. Their grade is now in their colours.

        With motion blur, `casting` takes a capture's key.
        """
        shown = {key: each for key, each in scene.captures.items() if each.is_shown}
        self._scene, self._used = scene._replace(captures=shown), set()
        self._layers_for.cache_clear()
        self._clouds_of.cache_clear()
        results = {}
        for key, each in shown.items():
            if not (capture := in_effect(each, scene)).response.changes_nothing:
                casters = casting(key) if casting else (scene, ())
                light = self._illumination(capture, viewer, colours, casters)
                results[key] = self._relit(capture.instance, light)
        self._kept = {key: self._kept[key] for key in self._used}
        return results

    def _keep(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """What `make` asks for in turn stays too, for as long as its result is in use."""
        if key not in self._kept:
            outer, self._used = self._used, set()
            self._kept[key] = make(), self._used
            self._used = outer
        value, needs = self._kept[key]
        self._used |= {key, *needs}
        return value

    def _relit(self, instance: Instance, light: Illumination) -> Instance:
        matrix, look = instance.object_to_world, (instance.splats, _key_of(instance.appearance))
        captured = self._keep(look, lambda: graded_colours(instance.splats, instance.appearance))
        instance = replace(instance, appearance=instance.appearance.ungraded())
        place, is_lit = (instance.splats, matrix.tobytes()), bool(light.lamps or light.sky)

        def recoloured(rows: Array, *light_of: Any) -> Splats:
            convert = partial(converted_colours, captured, rows, light.colours)
            converted = self._keep((look, is_lit, light.colours), convert)
            sh = lit_colours(captured, rows, converted, light, *light_of)
            return replace(instance.splats, sh=sh)

        if not is_lit:
            dimmed = self._keep((look, light), lambda: recoloured(np.arange(len(captured))))
            return replace(instance, splats=dimmed)
        rows, places, receivers = self._keep(place, lambda: _placed(instance))

        def seen(table: Array, shadows: Shadows) -> Array:
            def find() -> Array:
                parts = pool.split(len(table), BLOCKS_AT_ONCE, per_core=16)
                return np.concatenate(pool.run(lambda p: seen_past(table[p], shadows), parts))

            return self._keep((place, len(table), shadows), find)

        def make() -> Instance:
            step = min(1 << ((len(rows) - 1) // constants.SKY_RECEIVERS).bit_length(), WIDTH)
            light_of = light.light_on(receivers, step, np.arange(-2, WIDTH // step + 2), seen)
            in_view = seen(receivers, light.hiding)
            sharp = PixelLight(light, matrix, receivers, in_view, places, captured)
            return replace(instance, splats=recoloured(rows, light_of), pixel_light=sharp)

        return replace(self._keep((look, place, light), make), appearance=instance.appearance)

    def _illumination(
        self, capture: Capture, viewer: Viewer, colours: Colours, casting: Casting
    ) -> Illumination:
        response, (lamps, sky) = capture.response, self._scene.lights_of(capture)
        if not (lamps or sky):
            return Illumination(response, colours)
        extent = extent_of_cloud(capture.instance)
        still, *moments = (
            self._shadow_finder(s, capture, extent) for s in (casting[0], *casting[1])
        )

        def source(lamp: Lamp, detail: _Detail, times: Sequence[_ShadowFinder]) -> Source:
            kinds: list[Shadows] = [*still(lamp, detail)]
            for kind, moving in enumerate(
                zip(*(each(lamp, detail) for each in times), strict=True)
            ):
                kinds[kind] += (Blurred(moving),) * any(moving)
            volumes, is_sky = self._scene.volumes_before(lamp), detail is _FOR_SKY
            of_volumes = tuple(VolumeShadow(lamp, lamp.geometry, each, is_sky) for each in volumes)
            return Source(lamp, kinds[0], kinds[1], of_volumes)

        eye = Lamp(SUN if viewer.is_distant else POINT, (0, 0, 0), viewer.place, viewer.place)
        everything = tuple(each.instance for each in self._scene.captures.values())
        # The sky's suns are many, so each looks at one time.
        turns = [moments[int(n * 2**0.5 % 1 * len(moments)) :][:1] for n in range(len(sky))]
        return Illumination(
            response,
            colours,
            tuple(source(lamp, _FOR_LAMPS, moments) for lamp in lamps),
            tuple(source(sun, _FOR_SKY, turn) for sun, turn in zip(sky, turns, strict=True)),
            viewer,
            self._of_splats(eye, everything, extent, _FOR_VIEWER),
        )

    def _shadow_finder(self, scene: LitScene, capture: Capture, extent: Extent) -> _ShadowFinder:
        """For the shadows that a scene casts on a capture with this extent."""

        def with_role(link: Link, role: Role) -> tuple[Instance, ...]:
            linked = (c for c in scene.captures.values() if c.is_shown and link.has(c.owner))
            return tuple(each.instance for each in linked if role_of(each, capture) == role)

        @cache
        def casters(link: Link) -> tuple[tuple[Instance, ...], tuple[Instance, ...], Extent | None]:
            caught = with_role(link, "CAUGHT")
            return with_role(link, "SPLATS"), caught, extent_of_caught(caught)

        is_whole = scene.meshes is self._scene.meshes
        layers_for = self._layers_for if is_whole else cache(partial(mesh_layers, scene.meshes))

        def find(lamp: Lamp, detail: _Detail) -> tuple[tuple[Shadow, ...], tuple[Shadow, ...]]:
            own, caught, round_caught = casters(lamp.blockers)
            is_blocked = detail is _FOR_LAMPS or (capture.response.scene_light and any(lamp.power))
            sharper, side = past_splats(lamp, detail.side, detail is _FOR_SKY, capture)
            of_splats = self._of_splats(
                sharper, own if is_blocked else (), extent, detail._replace(side=side)
            )
            of_objects = [self._of_meshes(lamp, each, detail) for each in layers_for(lamp.blockers)]
            if round_caught:
                of_objects += self._of_splats(lamp, caught, round_caught, detail, as_meshes=True)
            return of_splats, tuple(of_objects)

        return find

    def _of_splats(
        self,
        lamp: Lamp,
        instances: tuple[Instance, ...],
        extent: Extent,
        detail: _Detail,
        as_meshes: bool = False,
    ) -> tuple[Shadow, ...]:
        ellipsoids, key = self._clouds_of(instances, detail.budget)

        def make() -> tuple[Shadow, ...]:
            aimed = cameras(extent, lamp, detail.side, as_meshes)
            maps = pool.run(partial(depth_maps.draw, ellipsoids=ellipsoids), aimed)
            return (Shadow(maps, lamp.radius, as_meshes, tolerance=detail.tolerance),)

        whole_key = lamp.geometry, extent, detail, as_meshes, key
        return self._keep(whole_key, make) if instances else ()

    def _of_meshes(self, lamp: Lamp, layer: MeshLayer, detail: _Detail) -> Shadow:
        def make() -> Shadow:
            aimed = cameras(layer.extent, lamp, detail.side, of_meshes=True)
            maps = pool.run(partial(depth_maps.draw, meshes=layer.meshes), aimed)
            return Shadow(maps, lamp.radius, of_meshes=True, opacity=layer.opacity)

        return self._keep((lamp.geometry, detail, layer.key), make)

    def _find_clouds(self, instances: tuple[Instance, ...], budget: int) -> _Clouds:
        keys, ellipsoids = [], []
        for instance in instances:
            look = instance.appearance
            look = Appearance(look.opacity, look.size, crops=look.crops)
            key, matrix = (instance.splats, _key_of(look), budget), instance.object_to_world
            table = self._keep(key, partial(_ellipsoids, instance.splats, look, budget))
            ellipsoids.append((table, matrix))
            keys.append((key, matrix.tobytes()))
        return _Clouds(ellipsoids, frozenset(keys))


def _ellipsoids(splats: Splats, appearance: Appearance, budget: int) -> Array:
    return depth_maps.ellipsoid_table(splat_casters(splats, appearance, budget))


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
