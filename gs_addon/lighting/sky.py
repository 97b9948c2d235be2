"""Turns the light of a world into a few dozen soft suns."""

from collections.abc import Sequence

import numpy as np

from ..core.arrays import Array
from .constants import CATCH_FILL, SKY_SUNS
from .scene import SUN, Lamp

_MAX_SOFTNESS = 0.3  # radians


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

    Each sun stands where its part of the sky is brightest, so a real sun keeps its place. Those
    of dark parts have no power.
    """
    light = np.nan_to_num(radiance, posinf=0).clip(0) * 4 * np.pi / len(directions)
    centres = even_directions(SKY_SUNS)
    parts = (directions @ centres.T).argmax(axis=1)
    suns = []
    for part in range(SKY_SUNS):
        own = light[parts == part]
        power, axis, softness = np.zeros(3), centres[part], _MAX_SOFTNESS
        if (total := own.sum()) > 1e-5 * light.sum():
            middle = own.sum(axis=1) @ directions[parts == part] / total
            length = float(np.linalg.norm(middle))
            softness = min(2 * max(1 - length, 0) ** 0.5, _MAX_SOFTNESS)
            power, axis = own.sum(axis=0) * length, middle / length
        red, green, blue = power.tolist()
        suns.append(Lamp(SUN, (red, green, blue), axis=tuple(axis.tolist()), radius=softness))
    return suns
