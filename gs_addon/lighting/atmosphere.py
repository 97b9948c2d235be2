"""A clear sky and its sun, as Blender's Sky Texture gives them.

This is single scattering (Nishita et al. 1993) in three channels, with an even term for the rest.
The coefficients are least-squares fits to the irradiance in Cycles' renders of that texture.
"""

from typing import NamedTuple

import numpy as np

from ..core.arrays import Array

_GROUND, _TOP = 6360.0, 6420.0  # km from the earth's centre
_AIR_HEIGHT, _DUST_HEIGHT, _OZONE_HEIGHT, _OZONE_HALF = 8.0, 1.2, 25.0, 15.0  # km
_DUST_FORWARD = 0.76  # the mean cosine by which it scatters
_ROWS, _COLUMNS = 32, 64  # from the horizon to the zenith, and round from the sun

# For red, green and blue: the sun's irradiance; what a km of air, dust and ozone takes out of a
# ray; and what a km of air and dust scatters into it, and air evenly.
SINGLE_SCATTERING = np.array(
    [
        (176, 158, 138),
        (0.00431, 0.0125, 0.0294),
        (0.0302, 0.0282, 0.0312),
        (0.00125, 0.00118, 1.53e-05),
        (0.00433, 0.0153, 0.0369),
        (0.025, 0.0238, 0.0257),
        (0.00408, 1.15e-05, 8.51e-06),
    ]
)
MULTIPLE_SCATTERING = np.array(
    [
        (185, 171, 150),
        (0.00618, 0.0148, 0.0314),
        (0.011, 0.0112, 0.0141),
        (0.00261, 0.00194, 0.000138),
        (0.00722, 0.0188, 0.0595),
        (0.0152, 0.017, 0.0192),
        (0.00346, 0.00703, 0.0105),
    ]
)


class Atmosphere(NamedTuple):
    coefficients: Array
    elevation: float  # of the sun, in radians
    densities: tuple[float, float, float] = (1.0, 1.0, 1.0)  # of air, dust and ozone
    altitude: float = 0.0  # km

    def sunlight(self) -> Array:
        """The (3,) irradiance."""
        return self.coefficients[0] * self._transmittance(self._eye, self._sun)

    def skylight(self, heights: Array, turns: Array) -> Array:
        """The (n, 3) radiance at n elevations, and azimuths from the sun. The ground is black."""
        up, around = np.meshgrid(
            (np.arange(_ROWS) + 0.5) * np.pi / 2 / _ROWS,
            (np.arange(_COLUMNS // 2) + 0.5) * 2 * np.pi / _COLUMNS,
            indexing="ij",
        )
        rays = np.stack([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)], -1)
        points, amounts = self._along(self._eye, rays, 16)
        before = (amounts.cumsum(axis=-2) - amounts / 2) @ self.coefficients[1:4]
        arriving = np.exp(-before) * self._transmittance(points, self._sun)
        air, dust = ((arriving * amounts[..., [kind]]).sum(axis=-2) for kind in (0, 1))
        cosine, g = (rays @ self._sun)[..., None], _DUST_FORWARD
        of_air = 3 * (1 + cosine**2) / (16 * np.pi)
        of_dust = (1 - g * g) / (4 * np.pi * (1 + g * g - 2 * g * cosine) ** 1.5)
        sun, by_air, by_dust, evenly = self.coefficients[[0, 4, 5, 6]]
        evenly = evenly * (0.3 + max(self._sun[2], 0)) / (4 * np.pi)
        table = sun * (air * (of_air * by_air + evenly) + dust * of_dust * by_dust)
        rows = (heights * 2 / np.pi * _ROWS).astype(int).clip(0, _ROWS - 1)
        columns = (np.arccos(np.cos(turns)) / (2 * np.pi) * _COLUMNS).astype(int)
        return table[rows, columns.clip(0, _COLUMNS // 2 - 1)] * (heights > 0)[:, None]

    @property
    def _eye(self) -> Array:
        return np.array([0, 0, _GROUND + np.clip(self.altitude, 1e-3, 59)])

    @property
    def _sun(self) -> Array:
        return np.array([np.cos(self.elevation), 0, np.sin(self.elevation)])

    def _along(self, start: Array, ray: Array, steps: int) -> tuple[Array, Array]:
        """Points on the way out, and the km of air, dust and ozone that each stands for."""
        ahead = (start * ray).sum(axis=-1, keepdims=True)
        length = np.sqrt(ahead**2 + _TOP**2 - (start * start).sum(axis=-1, keepdims=True)) - ahead
        shares = (np.arange(steps) + 0.5) / steps  # squared, since most of the air is near
        points = start[..., None, :] + ray[..., None, :] * (length * shares**2)[..., None]
        height = (np.linalg.norm(points, axis=-1) - _GROUND).clip(-20)
        ozone = (1 - np.abs(height - _OZONE_HEIGHT) / _OZONE_HALF).clip(0)
        layers = np.stack(
            [np.exp(-height / _AIR_HEIGHT), np.exp(-height / _DUST_HEIGHT), ozone], -1
        )
        return points, layers * self.densities * (length * 2 * shares / steps)[..., None]

    def _transmittance(self, start: Array, ray: Array) -> Array:
        ahead = (start * ray).sum(axis=-1, keepdims=True)
        is_clear = (ahead > 0) | (
            (start * start).sum(axis=-1, keepdims=True) - ahead**2 > _GROUND**2
        )
        return (
            np.exp(-self._along(start, ray, 10)[1].sum(axis=-2) @ self.coefficients[1:4]) * is_clear
        )
