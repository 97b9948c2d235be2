"""Gives captures the colours that a scene's light leaves them with."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..core import blocks
from ..core.arrays import Array
from ..core.instance import Instance
from ..core.splats import Splats
from ..raster.simd_types import WIDTH
from . import lanes
from .casters import extent_of_cloud, in_effect
from .illumination import Blurred, Illumination, Seen, Shadows, Source, seen_on_all_cores
from .memo import Memo, key_of
from .pixel_light import PixelLight
from .recolouring import converted_colours, graded_colours, lit_colours
from .scene import Capture, Colours, Lamp, LitScene, Viewer
from .shadow_finder import ShadowFinder, ShadowsOf
from .sharing import Few
from .surface import surface_of
from .volume_shadows import VolumeShadow
from .windows import spacing_for

# What casts shadows on a capture: all that stands still, and what moves at each of some times.
Casting = tuple[LitScene, Sequence[LitScene]]


class _Placed(NamedTuple):
    """A cloud's surface in the world."""

    rows: Array  # of the cloud, for each receiver
    places: Array  # the inverse of that
    receivers: Array


class Relighter:
    """Keeps what its last call worked out, so that only what has changed costs time."""

    def __init__(self) -> None:
        self._memo = Memo()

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
        finder, results = ShadowFinder(scene._replace(captures=shown), self._memo), {}
        for key, each in shown.items():
            if not (capture := in_effect(each, scene)).response.changes_nothing:
                light = Illumination(capture.response, colours)
                if any(scene.lights_of(capture)):
                    casters = casting(key) if casting else (scene, ())
                    light = _with_lamps(light, scene, capture, viewer, finder, casters)
                results[key] = self._relit(capture.instance, light)
        self._memo.end_round()
        return results

    def _relit(self, instance: Instance, light: Illumination) -> Instance:
        matrix, look = instance.object_to_world, (instance.splats, key_of(instance.appearance))
        captured = self._memo.keep(
            look, lambda: graded_colours(instance.splats, instance.appearance)
        )
        instance = replace(instance, appearance=instance.appearance.ungraded())
        place, is_lit = (instance.splats, matrix.tobytes()), bool(light.lamps or light.sky)

        def recoloured(rows: Array, *light_of: Any) -> Splats:
            convert = partial(converted_colours, captured, rows, light.colours)
            converted = self._memo.keep((look, is_lit, light.colours), convert)
            sh = lit_colours(captured, rows, converted, light, *light_of)
            return replace(instance.splats, sh=sh)

        if not is_lit:
            dimmed = self._memo.keep((look, light), lambda: recoloured(np.arange(len(captured))))
            return replace(instance, splats=dimmed)
        rows, places, receivers = self._memo.keep(place, lambda: _placed(instance))

        def seen(table: Array, shadows: Shadows) -> Array:
            find = partial(seen_on_all_cores, table, shadows)
            return self._memo.keep((place, len(table), shadows), find)

        def make() -> Instance:
            light_of = _light_of(light, receivers, spacing_for(len(rows)), seen)
            in_view = seen(receivers, light.hiding)
            sharp = PixelLight(light, matrix, receivers, in_view, places, captured)
            return replace(instance, splats=recoloured(rows, light_of), pixel_light=sharp)

        return replace(self._memo.keep((look, place, light), make), appearance=instance.appearance)


def _with_lamps(
    light: Illumination,
    scene: LitScene,
    capture: Capture,
    viewer: Viewer,
    finder: ShadowFinder,
    casting: Casting,
) -> Illumination:
    (lamps, sky), extent = scene.lights_of(capture), extent_of_cloud(capture.instance)
    still, *moments = (finder.cast_by(s, capture, extent) for s in (casting[0], *casting[1]))

    def source(lamp: Lamp, times: Sequence[ShadowsOf]) -> Source:
        kinds: list[Shadows] = [*still(lamp)]
        for kind, moving in enumerate(zip(*(each(lamp) for each in times), strict=True)):
            kinds[kind] += (Blurred(moving),) * any(moving)
        volumes = tuple(VolumeShadow(lamp, lamp.geometry, v) for v in scene.volumes_before(lamp))
        return Source(lamp, kinds[0], kinds[1], volumes)

    # The sky's suns are many, so each looks at one time.
    turns = [moments[int(n * 2**0.5 % 1 * len(moments)) :][:1] for n in range(len(sky))]
    return replace(
        light,
        lamps=tuple(source(lamp, moments) for lamp in lamps),
        sky=tuple(source(sun, turn) for sun, turn in zip(sky, turns, strict=True)),
        viewer=viewer,
        hiding=finder.hiding(viewer, extent),
    )


def _light_of(
    light: Illumination, receivers: Array, spacing: int, seen: Seen
) -> Callable[[slice], Array]:
    """Make a function that gives the table of light for some blocks of a cloud's receivers."""
    of_lamps = light.lamps_on(receivers, seen)
    if not light.sky:
        return of_lamps
    count = -(-len(receivers) * WIDTH // spacing)
    few, homes = Few.new(count, spacing), np.arange(len(receivers)) * WIDTH // spacing
    few.pick(receivers, np.arange(count))
    of_world = light.world_on(few, seen)

    def light_of(part: slice) -> Array:
        table = of_lamps(part)
        if spacing == 1:
            return table + of_world[part]
        few.spread(of_world, receivers[part], homes[part], table)
        return table

    return light_of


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
