"""Keeps arrays in textures, and says so when video memory runs out."""

import math
from typing import Any

import numpy as np
from gpu.types import GPUTexture

from ..core.arrays import Array
from ..core.errors import SplatError
from ..draw import opengl
from ..draw.textures import TextureFormat, new_texture
from . import programs
from .layout import LINE_WIDTH, TABLE_BAND, TABLE_COLUMNS

NO_MEMORY = "there is not enough video memory for this fit"

_PIECE_TEXELS = 1 << 21  # that are uploaded or read at once


def allocate(
    width: int, height: int, kind: TextureFormat, texels: Array | None = None, layers: int = 0
) -> GPUTexture:
    """Make a texture, as `new_texture` does."""
    try:
        texture = new_texture(width, height, kind, texels, layers)
    except SplatError:
        raise SplatError(NO_MEMORY) from None
    if opengl.is_in_use() and opengl.ran_out_of_memory():
        raise SplatError(NO_MEMORY)
    return texture


def allocate_rows(count: int, kind: TextureFormat, layers: int = 0) -> GPUTexture:
    """Make a texture with a texel for each of `count` rows, at the shaders' `place_of`."""
    columns = -(-max(count, 1) // TABLE_BAND)
    height = TABLE_BAND * -(-columns // TABLE_COLUMNS)
    return allocate(min(columns, TABLE_COLUMNS), height, kind, layers=layers)


def _upload(words: Array, kind: TextureFormat) -> GPUTexture:
    """Upload (n, channels) 32-bit values, each row to the shaders' `line_texel`."""
    height = max(-(-len(words) // LINE_WIDTH), 1)
    padded = np.zeros((height * LINE_WIDTH, words.shape[1]), words.dtype)
    padded[: len(words)] = words
    return allocate(LINE_WIDTH, height, kind, padded)


def upload_sources(rows: Array, replaced: Array | None = None) -> GPUTexture:
    """Upload the rows that `Table.taken` is to copy, and those of the copies that it changes."""
    pairs = np.full((len(rows), 2), -1, np.float32)
    pairs[:, 0] = rows
    if replaced is not None:
        pairs[replaced, 1] = np.arange(len(replaced))
    return _upload(pairs, "RG32F")


def download(texture: GPUTexture) -> Array:
    """Wait for the GPU, and give all the values of a 2D float texture in one row."""
    buffer: Any = texture.read()
    buffer.dimensions = math.prod(buffer.dimensions)  # otherwise numpy gets wrong strides
    return np.frombuffer(buffer, np.float32)


class Table:
    """A float32 array with a row a splat. Each four values of a row are a layer of a texture."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape = shape
        self._width = math.prod(shape[1:])
        # The shaders take harmonics by fours, which makes three layers.
        self._layers = 3 * -(-shape[1] // 4) if shape[2:] == (3,) else -(-self._width // 4)
        self.texture = allocate_rows(shape[0], "RGBA32F", self._layers)

    @classmethod
    def of(cls, array: Array) -> "Table":
        if not array.any():
            return cls.zeros(array.shape)
        table = cls(array.shape)
        table.write(array)
        return table

    @classmethod
    def zeros(cls, shape: tuple[int, ...]) -> "Table":
        table = cls(shape)
        table.texture.clear(format="FLOAT", value=(0, 0, 0, 0))
        return table

    def write(self, array: Array) -> None:
        for rows in self._pieces():
            part = array[rows].reshape(-1, self._width)
            if padding := 4 * self._layers - self._width:
                part = np.pad(part, ((0, 0), (0, padding)))
            lines = _upload(part.reshape(-1, 4), "RGBA32F")
            span = rows.start, len(part), self._layers
            programs.get("write").run(len(part), span=span, lines=lines, table=self.texture)

    def read(self) -> Array:
        array = np.empty((self.shape[0], self._width), np.float32)
        for rows in self._pieces():
            count = rows.stop - rows.start
            lines = allocate(LINE_WIDTH, -(-count * self._layers // LINE_WIDTH), "RGBA32F")
            span = rows.start, count, self._layers
            programs.get("read").run(count, span=span, lines=lines, table=self.texture)
            padded = download(lines)[: 4 * count * self._layers].reshape(count, -1)
            array[rows] = padded[:, : self._width]
        return array.reshape(self.shape)

    def taken(
        self, count: int, sources: GPUTexture, replaced: int = 0, others: "Table | None" = None
    ) -> "Table":
        """Make a table of `count` rows from this one.

        `sources` is from `upload_sources`. The first `replaced` values of the changed copies come
        from the rows of `others`, in turn, or are zero if there are none.
        """
        table = Table((count, *self.shape[1:]))
        layers = self._layers, -(-replaced // 4), others._layers if others else 0
        programs.get("take").run(
            count,
            rows=count,
            layers=layers,
            sources=sources,
            old=self.texture,
            others=(others or self).texture,
            table=table.texture,
        )
        return table

    def columns(self, chosen: tuple[int, ...]) -> "Table":
        """Make a table of up to four of this one's columns."""
        count, four = self.shape[0], (*chosen, 0, 0, 0)[:4]
        table = Table((count, len(chosen)))
        programs.get("pick").run(
            count, rows=count, four=four, old=self.texture, table=table.texture
        )
        return table

    def widened(self, shape: tuple[int, ...]) -> "Table":
        """Make a table of this shape, in which zeros follow each row's values."""
        table = Table(shape)
        layers = table._layers, self._layers
        programs.get("widen").run(
            shape[0], rows=shape[0], layers=layers, old=self.texture, table=table.texture
        )
        return table

    def _pieces(self) -> list[slice]:
        count, size = self.shape[0], _PIECE_TEXELS // self._layers
        return [slice(first, min(first + size, count)) for first in range(0, count, size)]
