"""The pattern of Blender's Noise Texture: octaves of Perlin's noise, on Jenkins' hash."""

from functools import lru_cache
from itertools import product

import numpy as np

from ..core.arrays import Array

_MOST_OCTAVES = 4  # finer ones average out in a shadow
_GAIN = 0.982  # brings Perlin's noise to a range of -1 to 1


@lru_cache(8)
def fractal(
    places: bytes, detail: float, roughness: float, lacunarity: float, distortion: float
) -> Array:
    """(n,) from 0 to 1, at the places in an (n, 3) float32 array."""
    points = np.frombuffer(places, "f").reshape(-1, 3)
    if distortion:
        shifts = [_perlin(points + _offset(seed)) for seed in range(3)]
        points = points + distortion * np.column_stack(shifts)
    octaves = np.arange(int(detail) + 2)
    weights = max(roughness, 0.0) ** octaves
    # A fraction of detail fades to the sum with one more octave.
    fewer = np.append(weights[:-1], 0) / weights[:-1].sum()
    weights = fewer + detail % 1 * (weights / weights.sum() - fewer)
    total = np.zeros(len(points))
    for octave in np.flatnonzero(weights[:_MOST_OCTAVES]):
        total += weights[octave] * _perlin(points * np.float32(lacunarity**octave))
    return 0.5 + 0.5 * total


def _offset(seed: int) -> Array:
    keys = np.array([(seed, seed, seed), (0, 1, 2)], "f").view(np.uint32)
    return (100 + 100 * (_hashed(*keys) / 0xFFFFFFFF)).astype("f")


def _perlin(points: Array) -> Array:
    cells = np.floor(columns := np.nan_to_num(points.T).clip(-1e6, 1e6))
    within, whole = columns - cells, cells.astype(np.int32)
    fade = within**3 * (within * (within * 6 - 15) + 10)
    total = np.zeros(len(points), np.float32)
    for corner in np.array(list(product((0, 1), repeat=3)), np.int32)[:, :, None]:
        pick = _hashed(*(whole + corner).view(np.uint32)) & 15
        x, y, z = within - corner.astype("f")
        u = np.where(pick < 8, x, y)
        v = np.where(pick < 4, y, np.where((pick == 12) | (pick == 14), x, z))
        slope = np.where(pick & 1, -u, u) + np.where(pick & 2, -v, v)
        total += slope * np.where(corner, fade, 1 - fade).prod(axis=0)
    return total * np.float32(_GAIN)


def _hashed(*keys: Array) -> Array:
    """The last step of lookup3, for two or three uint32 arrays."""
    start = np.uint32(0xDEADBEEF + 4 * len(keys) + 13)
    a, b, c = (key + start for key in (*keys, 0 * keys[0])[:3])
    for bits in (14, 11, 25, 16, 4, 14, 24):
        a, b, c = b, (c ^ b) - (b << bits | b >> (32 - bits)), a
    return b
