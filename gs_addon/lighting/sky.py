"""Turns the light of a world into a few dozen soft suns."""

from collections.abc import Sequence

import numpy as np

from ..core.arrays import Array
from .constants import CATCH_FILL, MESH_RAY_RISE, MOST_SKY_RAYS, RAY_RISE, SKY_RAYS, SKY_SUNS
from .scene import SUN, Lamp, Triple

_MAX_SOFTNESS = 0.3  # radians
# A real sun is this many times as bright as the mean, and has this share of all the light.
_PEAK, _PEAK_SHARE, _PEAK_RADIUS = 100, 0.1, 0.15
_BLUR, _SUN_RADIUS = 0.04, 0.005  # radians: what sampling adds to its radius, and the least


def even_directions(count: int) -> Array:
    """(count, 3) unit vectors on a Fibonacci spiral."""
    z = 1 - (2 * np.arange(count) + 1) / count
    turns = np.arange(count) * np.pi * (3 - 5**0.5)
    return np.column_stack([np.cos(turns), np.sin(turns), z]) * np.column_stack(
        [np.sqrt(1 - z * z)] * 2 + [np.ones(count)]
    )


def most_irradiance(suns: Sequence[Lamp]) -> Array:
    """The (3,) most that a surface can get. Splats that form none would get twice an even sky's."""
    axes, powers = np.array([sun.axis for sun in suns]), np.array([sun.power for sun in suns])
    return ((axes @ axes.T).clip(0) @ powers).max(axis=0)


def catch_fill(suns: Sequence[Lamp]) -> float:
    """The power, above zero, that Catch Shadows adds to each sun of a world that is dark."""
    power = float(np.sum([sun.power for sun in suns])) / 3
    return max(CATCH_FILL * 4 * np.pi - power, 1e-6) / SKY_SUNS


def suns_of(directions: Array, radiance: Array) -> list[Lamp]:
    """From the (n, 3) radiance in n evenly spread directions.

    Each sun stands where its part of the sky is brightest, and those of dark parts have no power.
    A real sun comes after those, as one more.
    """
    light = np.nan_to_num(radiance, posinf=0).clip(0) * 4 * np.pi / len(directions)
    brightness = light.sum(axis=1)
    is_peak = brightness > _PEAK * brightness.mean()
    is_peak &= directions @ directions[brightness.argmax()] > np.cos(_PEAK_RADIUS)
    real = []
    if brightness[is_peak].sum() > _PEAK_SHARE * brightness.sum():
        sun = _sun_of(directions[is_peak], light[is_peak])
        real = [sun._replace(radius=max(sun.radius**2 - _BLUR**2, _SUN_RADIUS**2) ** 0.5)]
        light[is_peak] = 0
    parts = (directions @ even_directions(SKY_SUNS).T).argmax(axis=1)
    total, least = light.sum(), 1e-5 * brightness.sum()

    def sun_of_part(part: int) -> Lamp:
        toward, own = directions[parts == part], light[parts == part]
        is_dark = own.sum() <= least
        count = SKY_RAYS * (1 if is_dark else max(SKY_SUNS * own.sum() / total, 1))
        own = np.ones_like(own) if is_dark else own
        sun = _sun_of(toward, own)
        rays = _rays(toward, _weights(own), round(np.log2(min(count, MOST_SKY_RAYS))))
        turn = part % SKY_RAYS  # or a point's rays would all lean the same way
        return sun._replace(
            power=(0, 0, 0) if is_dark else sun.power, rays=rays[turn:] + rays[:turn]
        )

    return [*map(sun_of_part, range(SKY_SUNS)), *real]


def _weights(light: Array) -> Array:
    """They are the same for any plain colour, so a change of that needs no new shadows."""
    brightness = light.sum(axis=1, dtype=float)
    return brightness / brightness.max()


def _rays(directions: Array, weights: Array, halvings: int) -> tuple[Triple, ...]:
    """The middles of patches of equal weight. Any run of them is spread over the whole."""
    middle = weights @ directions
    if not halvings:
        return (tuple((middle / np.linalg.norm(middle)).tolist()),)
    offsets = directions - middle / weights.sum()
    order = np.argsort(offsets[:, (weights @ offsets**2).argmax()])
    directions, weights = directions[order], weights[order]
    first = (weights.sum() / 2 - np.cumsum(weights) + weights).clip(0, weights)
    halves = (_rays(directions, each, halvings - 1) for each in (first, weights - first))
    return tuple(ray for pair in zip(*halves, strict=True) for ray in pair)


def ray_table(sun: Lamp, of_objects: bool) -> Array:
    """Float32 rows of four: its axis and how far its rays start over a surface, and then those."""
    head = *sun.axis, MESH_RAY_RISE if of_objects else RAY_RISE
    return np.vstack([head, np.pad(sun.rays, ((0, 0), (0, 1)))], dtype=np.float32)


def _sun_of(directions: Array, light: Array) -> Lamp:
    middle = np.average(directions, axis=0, weights=_weights(light))
    length = float(np.linalg.norm(middle))
    softness = min(2 * max(1 - length, 0) ** 0.5, _MAX_SOFTNESS)
    power, axis = light.sum(axis=0) * length, middle / length
    return Lamp(SUN, tuple(power.tolist()), axis=tuple(axis.tolist()), radius=softness)
