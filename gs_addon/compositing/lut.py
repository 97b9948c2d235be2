"""Colour look-up tables: a matrix, a shaper curve for each channel, and a 3D table."""

from typing import Any, NamedTuple

import numpy as np

from ..core import jit
from ..core.arrays import Array
from ..core.constants import SHAPER_OFFSET, SHAPER_STEP, SHAPER_STOPS

_OFFSET = np.float32(SHAPER_OFFSET)
_FRACTION_BITS = SHAPER_STEP.bit_length() - 1
_FIRST = int(_OFFSET.view(np.int32)) >> _FRACTION_BITS
_INDICES = np.arange(_FIRST, _FIRST + SHAPER_STOPS * 256 + 2, dtype=np.int32)
SHAPER_INPUTS = (_INDICES << _FRACTION_BITS).view(np.float32).astype(float) - _OFFSET
_GREATEST = np.float32(SHAPER_INPUTS[-2])


class Lut(NamedTuple):
    """A function of colour. After the matrix, it takes channels from 0 to 16,384."""

    matrix: Array  # (3, 3)
    shaper: Array  # for each of SHAPER_INPUTS, a position along the cube's side, in cells
    cube: Array  # (side, side, side, 3), indexed by red, green and blue

    @classmethod
    def of(cls, shaper: Array, cube: Array, matrix: Array | None = None) -> "Lut":
        """With its arrays in the form that the kernels take."""
        arrays = np.eye(3) if matrix is None else matrix, shaper, cube
        return cls(*(np.ascontiguousarray(array, np.float32) for array in arrays))

    def __call__(self, colours: Array) -> None:
        """Change (n, 3) float32 colours in place."""
        _apply(self, colours)


def lattice(knots: Array) -> Array:
    """The (n, n, n, 3) float32 colours whose channels each take the n values of `knots`."""
    return np.stack(np.meshgrid(*[knots.astype(np.float32)] * 3, indexing="ij"), axis=-1)


@jit.inline
def unpack(lut: Any) -> tuple[Any, ...]:
    """A `Lut` as `look_up` takes it. Do this once, outside the loop over pixels."""
    m = lut.matrix
    rows = (m[0, 0], m[0, 1], m[0, 2]), (m[1, 0], m[1, 1], m[1, 2]), (m[2, 0], m[2, 1], m[2, 2])
    return rows, lut.shaper, lut.cube.reshape(-1), len(lut.cube)


@jit.inline
def _locate(row: Any, shaper: Any, side: Any, colour: Any) -> tuple[Any, Any]:
    """The cell of the cube along one axis, and the fraction within it."""
    value = row[0] * colour[0] + row[1] * colour[1] + row[2] * colour[2]
    value = min(value, _GREATEST) if value > 0 else np.float32(0)  # which catches NaN too
    bits: Any = np.float32(value + _OFFSET).view(np.int32)
    index = np.uint32((bits >> _FRACTION_BITS) - _FIRST)
    fraction = np.float32(bits & (2**_FRACTION_BITS - 1)) * np.float32(2.0**-_FRACTION_BITS)
    low = shaper[index]
    position = low + fraction * (shaper[index + np.uint32(1)] - low)
    cell = min(np.floor(position), np.float32(side - 2))
    return np.int64(cell), position - cell


@jit.inline
def look_up(unpacked: Any, colour: Any) -> tuple[Any, Any, Any]:
    """One float32 colour through a table. Tetrahedral interpolation keeps greys grey."""
    rows, shaper, cube, side = unpacked
    i, x = _locate(rows[0], shaper, side, colour)
    j, y = _locate(rows[1], shaper, side, colour)
    k, z = _locate(rows[2], shaper, side, colour)
    most, least = max(x, y, z), min(x, y, z)
    middle = max(min(x, y), min(max(x, y), z))
    # The steps to the next knot along each axis. Branches here would be mispredicted.
    blue = 3
    green = blue * side
    red = green * side
    first = i * red + j * green + k * blue
    last = first + red + green + blue
    second = first + max(red * (x == most), green * (y == most), blue)
    third = last - max(red * (x == least), green * (y == least), blue)

    def channel(c: Any) -> Any:
        return (
            cube[np.uint64(first + c)] * (np.float32(1) - most)
            + cube[np.uint64(second + c)] * (most - middle)
            + cube[np.uint64(third + c)] * (middle - least)
            + cube[np.uint64(last + c)] * least
        )

    return channel(0), channel(1), channel(2)


@jit.kernel
def _apply(lut: Lut, colours: Array) -> None:
    table = unpack(lut)
    for i in range(len(colours)):
        colour = look_up(table, (colours[i, 0], colours[i, 1], colours[i, 2]))
        colours[i, 0], colours[i, 1], colours[i, 2] = colour
