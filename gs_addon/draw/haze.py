"""Measures fog in an engine's picture of a sheet, whose own light is known.

The model is that of through_fog.glsl. For each block of pixels it has four values: the light that
a unit of the fog's source gives, and a factor on the fog's extinction. That factor comes from how
much of the sheet's contrast is left, and mends a density that the nodes could not tell.
"""

from functools import partial, reduce

import numpy as np

from ..core.arrays import Array

PLAIN = (0.0, 0.0, 0.0, 1.0)  # the values for fog that is as its nodes say, and has no light
_RADIUS = 2  # blocks
_LEAST_BLOCKS = 20
_CAUTION = 4.0  # the greater, the more contrast a change of the factor needs to stand out of noise
_LEAST_CONTRAST = 0.03  # of the brightness. Less than this says little about the factor
_FILTER_LOSS = 0.15  # of the contrast, which the engine's pixel filter may take without any fog
_THIN = 0.03  # an optical depth, in which the fog's light cannot be told from errors
_FAINT = 1e-3
_MOST_FACTORS = {False: 4.0, True: 50.0}  # without grids, and with them


def fit(
    shown: Array, light: Array, depths: Array, has_grids: bool
) -> tuple[Array, tuple[float, ...]] | None:
    """The (height, width, 4) float32 values and their mean, or None if too little fog is in view.

    Each argument is (height, width, 4), from haze.frag.glsl: the engine's light and the share of
    the block that counts, the sheet's light, and the fog's `depths`.
    """
    extinction, source = depths[..., :3], depths[..., 3:]
    thickness = extinction.mean(axis=2, keepdims=True)
    weights = shown[..., 3:] * (thickness + source > _THIN)
    if weights.sum() < _LEAST_BLOCKS:
        return None
    nearby, overall = partial(_mean_nearby, weights), partial(_mean, weights)
    brightness = light[..., :3].mean(axis=2, keepdims=True)
    contrast = brightness - nearby(brightness)

    def haze_of(factor: Array) -> tuple[Array, Array]:
        """The light that the fog adds, and how much source there is to give it."""
        depth = np.maximum(factor * thickness, _FAINT)
        added = shown[..., :3] - np.exp(-factor * extinction) * light[..., :3]
        return added, source * -np.expm1(-depth) / depth

    factor = np.ones_like(thickness)
    for mean in (overall, overall, nearby):  # the whole picture first, for places with no contrast
        added, glow = haze_of(factor)
        rest = (added - glow * nearby(added) / (nearby(glow) + 1e-9)).mean(axis=2, keepdims=True)
        rest -= nearby(rest)
        variance, covariance = mean(contrast**2) + 1e-9, mean(contrast * rest)
        noise = np.maximum(mean(rest**2) - covariance**2 / variance, 0) * (mean is nearby)
        doubt = _CAUTION * noise + (_LEAST_CONTRAST * mean(brightness)) ** 2
        # Bright detail decides the covariance, so its depth is the one to correct.
        usual = np.maximum(mean(thickness * contrast**2) / variance, _THIN)
        clear, change = np.exp(-factor * usual), covariance / (variance + doubt)
        clear = clear + change - change.clip(-_FILTER_LOSS * clear, 0)
        factor = (-np.log(clear.clip(1e-4, 1)) / usual).clip(0, _MOST_FACTORS[has_grids])
    # Fog cannot let through more than is shown.
    most_clear = (nearby(shown[..., :3]) + _FAINT) / (nearby(light[..., :3]) + _FAINT)
    least = -np.log(most_clear.min(axis=2, keepdims=True)) / nearby(thickness + _FAINT)
    factor = np.maximum(factor, np.minimum(least, _MOST_FACTORS[has_grids]))

    added, glow = haze_of(factor)
    values = np.dstack([nearby(added).clip(0) / (nearby(glow) + _FAINT), factor])
    elsewhere = *(overall(added).clip(0) / (overall(glow) + _FAINT)), *overall(factor)
    return values.astype(np.float32), tuple(map(float, elsewhere))


def _mean(weights: Array, values: Array) -> Array:
    return weights.ravel() @ values.reshape(weights.size, -1) / weights.sum()


def _mean_nearby(weights: Array, values: Array) -> Array:
    """The mean round each block, which tends to that of all where none has weight."""
    prior = 0.01
    total = _blurred(weights * values) + prior * _mean(weights, values)
    return total / (_blurred(weights) + prior)


def _blurred(values: Array) -> Array:
    for _ in range(2):
        padded = np.pad(values, [(_RADIUS, _RADIUS), (0, 0), (0, 0)])
        shifted = [padded[n : n + len(values)] for n in range(2 * _RADIUS + 1)]
        values = reduce(np.add, shifted).swapaxes(0, 1)
    return values
