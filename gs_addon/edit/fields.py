"""Blurs, extends and compares small (height, width, channels) pictures of a surface."""

import numpy as np

from ..core import jit
from ..core.arrays import Array

_REACH = 12  # standard deviations, beyond which a blur has one tiny weight


def blurred(picture: Array, sigma: float) -> Array:
    """A Gaussian blur, in pixels, with zeros beyond the edges."""
    steps = np.arange(int(_REACH * sigma) + 2)
    bell = np.exp(-0.5 * np.minimum(steps / sigma, _REACH) ** 2) / (sigma * (2 * np.pi) ** 0.5)
    for _ in range(2):
        picture = np.ascontiguousarray(picture.swapaxes(0, 1), float)
        result = np.empty_like(picture)
        result[:] = bell[-1] * picture.sum(axis=0)  # so that every pixel gets some of every other
        _add_rows(bell[:-1] - bell[-1], *(a.reshape(len(a), -1) for a in (picture, result)))
        picture = result
    return picture


@jit.kernel
def _add_rows(weights: Array, rows: Array, sums: Array) -> None:
    """Weigh rows by their distance. A matrix product would wait for all of BLAS's threads."""
    for i in range(len(rows)):
        for j in range(max(i - len(weights) + 1, 0), min(i + len(weights), len(rows))):
            weight, row, total = weights[abs(i - j)], rows[j], sums[i]
            for k in range(len(row)):
                total[k] += weight * row[k]


def window_of(mask: Array, margin: int) -> tuple[slice, slice]:
    """The rows and columns that hold all of a (height, width) bool mask, and a margin."""
    rows, columns = (np.flatnonzero(mask.any(axis=axis)) for axis in (1, 0))
    if not len(rows):
        return slice(0), slice(0)
    down, across = (slice(max(at[0] - margin, 0), at[-1] + margin + 1) for at in (rows, columns))
    return down, across


def grown(mask: Array, pixels: int) -> Array:
    """A (height, width) bool mask, widened on all sides."""
    wide = mask.copy()
    part = wide[window_of(mask, pixels)]
    for _ in range(pixels):
        before = part.copy()
        part[1:] |= before[:-1]
        part[:-1] |= before[1:]
        part[:, 1:] |= before[:, :-1]
        part[:, :-1] |= before[:, 1:]
    return wide


def extended(picture: Array, known: Array, sigma: float, reach: float = np.inf) -> Array:
    """Smooth the pixels of a bool mask by `sigma`, and spread them over the others in `reach`."""
    weighted = np.dstack([np.where(known[..., None], picture, 0), known])
    sums, share = blurred(weighted, sigma), 1.0
    # Each wider blur counts only where the narrower ones reach nothing.
    while (sigma := 2 * sigma) < min(max(known.shape), reach):
        sums += (share := share / 6) * blurred(weighted, sigma)
    return sums[..., :-1] / (sums[..., -1:] + 1e-300)


class Search:
    """Compares a part of a square picture with every shifted place in another, by FFT.

    Results are indexed by the shift, which wraps round.
    """

    def __init__(self, picture: Array, costs: Array, flaws: Array) -> None:
        """`costs` and `flaws` are (side, side), and are only averaged."""
        squares = np.square(picture).sum(axis=2)
        self._spectra = _spectra_of(np.dstack([picture, squares, costs, flaws]))

    def compare(self, wanted: Array, weights: Array, area: Array) -> tuple[Array, Array, Array]:
        """The weighted squared differences, and the mean costs and the mean flaws in an area.

        All but `wanted` are (side, side).
        """
        factors = np.dstack([-2 * wanted * weights[..., None], weights, area / area.sum()])
        own = _spectra_of(factors).conj()
        sums = np.einsum("kij,kij->ij", self._spectra[:-2], own[:-1]), *self._spectra[-2:] * own[-1]
        differences, costs, flaws = np.fft.irfft2(sums)
        return differences - 0.5 * (factors[..., :-2] * wanted).sum(), costs, flaws


def _spectra_of(picture: Array) -> Array:
    return np.fft.rfft2(picture.transpose(2, 0, 1).astype(np.float32, order="C"))
