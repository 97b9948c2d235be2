"""The light that falls on one capture, and the colours that it leaves."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from ..core import jit, pool
from ..core.arrays import Array
from ..raster.simd_types import WIDTH
from . import constants, shading
from .rays import TracedShadow, traced
from .scene import ROWS, Colours, Lamp, Response, Viewer, homogeneous
from .shading import BLOCKED, DIFFUSE, HIGHLIGHT, LIGHT_COLUMNS, OPEN
from .shadows import LIT, Shadow, visibility
from .sharing import Few
from .sky import catch_fill, most_irradiance
from .volume_shadows import VolumeShadow, transmittance

BLOCKS_AT_ONCE = 1 << 10


@dataclass(frozen=True)
class Blurred:
    """The shadows of moving things at several times, whose mean counts."""

    times: tuple["Shadows", ...]


Shadows = tuple[Shadow | TracedShadow | Blurred | VolumeShadow, ...]
Seen = Callable[[Array, Shadows], Array]  # as `seen_past` is


class Source(NamedTuple):
    lamp: Lamp
    of_splats: Shadows
    of_objects: Shadows  # those that Catch Shadows shows
    of_volumes: Shadows = ()  # which it shows too


def seen_past(receivers: Array, shadows: Shadows, viewer: Viewer | None = None) -> Array:
    """As `visibility`, for shadows of any kind."""
    seen = visibility(receivers, [each for each in shadows if isinstance(each, Shadow)], viewer)
    for each in shadows:
        if isinstance(each, TracedShadow):
            seen = _product(seen, traced(receivers, each, of_pixels=bool(viewer)))
    for times in (each.times for each in shadows if isinstance(each, Blurred)):
        total: Any = sum(seen_past(receivers, own, viewer).astype(np.uint16) for own in times)
        seen = _product(seen, (total + len(times) // 2) // len(times))
    if volumes := [each for each in shadows if isinstance(each, VolumeShadow)]:
        seen = _product(seen, transmittance(receivers, volumes))
    return seen


def seen_on_all_cores(receivers: Array, shadows: Shadows, viewer: Viewer | None = None) -> Array:
    parts = pool.split(len(receivers), BLOCKS_AT_ONCE // 4, per_core=16)
    return np.concatenate(pool.run(lambda p: seen_past(receivers[p], shadows, viewer), parts))


class Captured(NamedTuple):
    """Captured colours, in the (n, 3) float32 forms that lighting needs."""

    display: Array
    linear: Array
    albedo: Array
    back: Array  # the display values of `linear`

    @classmethod
    def of(cls, display: Array, colours: Colours) -> "Captured":
        linear = np.maximum(display, 0)
        colours.to_albedo(albedo := np.minimum(linear, 1))
        colours.to_linear(linear)
        colours.to_display(back := linear.copy())
        return cls(display, linear, albedo, back)


@dataclass(frozen=True)
class Illumination:
    """Equal for as long as the colours that it gives are."""

    response: Response
    colours: Colours
    lamps: tuple[Source, ...] = ()
    sky: tuple[Source, ...] = ()
    viewer: Viewer = Viewer((0.0, 0.0, 0.0))  # noqa: RUF009
    hiding: Shadows = ()  # of the viewer, as if that were a lamp

    def lamps_on(self, receivers: Array, seen: Seen) -> Callable[[slice], Array]:
        """Make a function that gives the table of the lamps' light for some blocks of receivers."""
        return self._shader(receivers, self.lamps, seen, 0.0)

    def world_on(self, few: Few, seen: Seen) -> Array:
        """The table of the world's light, for `Few.spread`."""
        shade = self._shader(few.table, self.sky, seen, catch_fill([s.lamp for s in self.sky]))
        parts = pool.split(len(few.table), BLOCKS_AT_ONCE, per_core=8)
        return few.mean(np.concatenate(pool.run(shade, parts)), seen(few.table, self.hiding))

    def _shader(
        self,
        receivers: Array,
        sources: Sequence[Source],
        seen: Seen,
        fill: float,
    ) -> Callable[[slice], Array]:
        past = cache(partial(seen, receivers))
        found = [[past(each) for each in source[1:]] for source in sources]
        channels = max((each.shape[1] for own in found for each in own), default=1)
        in_view = past(self.hiding)
        table = np.array([source.lamp.packed() for source in sources], float).reshape(-1, ROWS, 3)
        eye = np.array(homogeneous(self.viewer), np.float64)
        ceiling = most_irradiance([each.lamp for each in sources]) if fill else np.full(3, np.inf)
        numbers = float(self.response.roughness), float(self.response.specular), fill, ceiling

        def shade(part: slice) -> Array:
            size = len(in_view[part]), channels, WIDTH
            layers = []
            for source, (splats, objects, volumes) in zip(sources, found, strict=True):
                both = (
                    _product(objects[part], volumes[part]) if source.of_volumes else objects[part]
                )
                layers += [splats[part], np.broadcast_to(both, size)]
            stacked = np.concatenate([*layers, in_view[part]], axis=1)
            light = np.empty((len(stacked), LIGHT_COLUMNS, WIDTH), np.float32)
            shading.shade(receivers[part], table, stacked, eye, *numbers, light)
            return light

        return shade

    def recolour(self, captured: Captured, light: Array | None = None) -> tuple[Array, Array]:
        """The (n, 3) display values in this light.

        Also gives the factors for what changes with the view, which fades with the captured light.
        """
        if light is None:
            light = np.zeros((-(-len(captured.linear) // WIDTH), LIGHT_COLUMNS, WIDTH), np.float32)
        response = self.response
        after, gains = np.empty_like(captured.linear), np.empty_like(captured.linear)
        shares = response.captured_light, response.scene_light, response.catch_shadows
        _mix(captured.linear, captured.albedo, light, *map(np.float32, shares), after, gains)
        self.colours.to_display(after)
        _restore(captured.display.ravel(), captured.back.ravel(), after.ravel(), gains.ravel())
        return after, gains


def _product(a: Array, b: Array) -> Array:
    """Of two visibilities."""
    return ((a.astype(np.uint16) * b + LIT // 2) // LIT).astype(np.uint8)


@jit.kernel
def _mix(
    captured: Array,
    albedo: Array,
    light: Array,
    captured_light: float,
    scene_light: float,
    catch_shadows: float,
    out: Array,
    shares: Array,
) -> None:
    """Add the two lights, and note the captured one's share."""
    zero, one, third, tiny = np.float32(0), np.float32(1), np.float32(1 / 3), np.float32(1e-6)
    for i in range(len(captured)):
        block, lane = i >> 4, i & 15
        level = (captured[i, 0] + captured[i, 1] + captured[i, 2]) * third
        paint = (albedo[i, 0] + albedo[i, 1] + albedo[i, 2]) * third
        gain = (level + tiny) / (paint + tiny)
        glare = max(level / (paint + np.float32(constants.MOST_GLARE)) - one, zero)
        for c in range(3):
            whole, left = light[block, OPEN + c, lane], light[block, BLOCKED + c, lane]
            lost = min(max((whole - left) / whole, zero), one) if whole > 0 else zero
            kept = captured_light * max(one - catch_shadows * lost, zero)
            # Under AgX, pale colours stand for bright and garish light, which dimming would show.
            dimming = max(one - kept, zero)
            own = captured[i, c] + dimming * (gain * albedo[i, c] - captured[i, c])
            own *= kept / (one + dimming * glare)
            added = albedo[i, c] * light[block, DIFFUSE + c, lane]
            out[i, c] = own + scene_light * (added + light[block, HIGHLIGHT + c, lane])
            shares[i, c] = min((abs(own) + tiny * kept) / (abs(out[i, c]) + tiny), one)


@jit.kernel
def _restore(captured: Array, before: Array, after: Array, gains: Array) -> None:
    """Put back what the view's tables lose, so that a colour that no light changes is exact."""
    for i in range(len(captured)):
        gains[i] *= (after[i] + np.float32(0.02)) / (before[i] + np.float32(0.02))
        after[i] += gains[i] * (captured[i] - before[i])
