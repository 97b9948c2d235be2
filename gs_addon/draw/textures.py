"""Makes textures, and says so when video memory runs out."""

from typing import Any, Literal

import gpu
import numpy as np
from gpu.types import Buffer, GPUTexture

from ..core.arrays import Array
from ..core.errors import SplatError
from . import opengl
from .layout import TABLE_WIDTH

TextureFormat = Literal[
    "RGBA32F",
    "RGBA32UI",
    "RGBA16F",
    "RGBA8",
    "RG32F",
    "R32F",
    "R32UI",
    "R32I",
    "R8",
    "RG16F",
    "DEPTH_COMPONENT32F",
]

_NO_MEMORY = "Not enough video memory to draw these splats"


def new_texture(
    width: int,
    height: int,
    kind: TextureFormat = "RGBA32F",
    texels: Array | None = None,
    layers: int = 0,
) -> GPUTexture:
    """Make a texture. `texels` is a contiguous array of 32-bit values, uploaded bit for bit."""
    data: dict[str, Any] = {}
    if texels is not None:
        data["data"] = Buffer("FLOAT", texels.size, texels.view(np.float32).reshape(-1))
    try:
        return GPUTexture((width, height), layers=layers, format=kind, **data)
    except RuntimeError as error:
        raise SplatError(_NO_MEMORY) from error


class ScratchTexture:
    """A texture that a pass fills anew each time, and that grows to the largest size asked for."""

    def __init__(self, kind: TextureFormat) -> None:
        self._kind = kind
        self._size = 0, 0

    @property
    def texels(self) -> int:
        return self._size[0] * self._size[1]

    def get(self, width: int, height: int) -> GPUTexture:
        """A texture of at least this size."""
        size = max(width, self._size[0]), max(height, self._size[1])
        if size != self._size:
            self._texture, self._size = new_texture(*size, self._kind), size
        return self._texture


def new_large_array(width: int, height: int, layers: int) -> GPUTexture:
    """Make an array texture, and check on OpenGL that it fits in memory.

    The checks stall the driver, so small textures go without.
    """
    # NVIDIA's driver grants a texture of any size, and reports nothing.
    if opengl.is_in_use() and 16 * width * height * layers > opengl.video_memory():
        raise SplatError(_NO_MEMORY)
    texture = new_texture(width, height, layers=layers)
    if opengl.is_in_use() and opengl.ran_out_of_memory():
        raise SplatError(_NO_MEMORY)
    return texture


def new_table(texels: Array) -> GPUTexture:
    """Upload (n, 4) float32 texels, to be read with `table_texel` in the shaders."""
    height = -(-len(texels) // TABLE_WIDTH)
    padded = np.zeros((height * TABLE_WIDTH, 4), np.float32)
    padded[: len(texels)] = texels
    return new_texture(TABLE_WIDTH, height, texels=padded)


def largest_array() -> tuple[int, int]:
    """The greatest height and number of layers of an array texture."""
    return gpu.capabilities.max_texture_size_get(), gpu.capabilities.max_texture_layers_get()
