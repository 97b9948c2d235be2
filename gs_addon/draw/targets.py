"""The textures into which a view's splats and meshes are rendered."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum
from functools import partial
from typing import NamedTuple

import gpu
import numpy as np
from gpu.types import Buffer, GPUFrameBuffer, GPUShader, GPUTexture

from ..core.arrays import Array
from ..core.camera import Camera
from . import opengl
from .layout import ENDLESS
from .occluders import MeshPass, Occluders
from .quality import FULL, QualityLevel
from .textures import TextureFormat, new_texture


class Blending(Enum):
    """The two ways to blend splats, which give the same picture."""

    QUADS = "quads"
    TILES = "tiles"


class BlendOptions(NamedTuple):
    clip_range: tuple[float, float, float]  # near, far, and 1 if orthographic
    has_meshes: bool  # the targets hold their depth
    has_sums: bool  # the targets' `sums` are needed
    has_debug_display: bool
    is_stale: bool = False  # the order is for another direction, which tiles can partly mend
    row_step: int = 1  # quads draw one row of splats in so many, to be timed


@contextmanager
def restoring_gpu_state() -> Iterator[None]:
    """Restore the blend mode, depth test and depth mask after the block."""
    blend, test, mask = (
        gpu.state.blend_get(),
        gpu.state.depth_test_get(),
        gpu.state.depth_mask_get(),
    )
    try:
        yield
    finally:
        gpu.state.blend_set(blend)
        gpu.state.depth_test_set(test)
        gpu.state.depth_mask_set(mask)


class MeshTargets:
    """Textures for the nearest mesh at each pixel."""

    def __init__(self, size: tuple[int, int], kind: TextureFormat = "RG32F") -> None:
        self.mesh_depth = new_texture(*size, kind)  # its depth or ENDLESS, and its outline
        # A frame buffer does not keep its textures alive.
        self.depth_buffer = new_texture(*size, "DEPTH_COMPONENT32F")
        self.for_meshes = GPUFrameBuffer(depth_slot=self.depth_buffer, color_slots=self.mesh_depth)

    @contextmanager
    def drawing_depth(self) -> Iterator[None]:
        with self.for_meshes.bind():
            gpu.state.blend_set("NONE")
            gpu.state.depth_test_set("LESS_EQUAL")
            gpu.state.depth_mask_set(True)
            self.for_meshes.clear(color=(ENDLESS, 0, ENDLESS, ENDLESS), depth=1)
            yield


class SeeThroughTargets(MeshTargets):
    """Textures for the things that splats show through, and for the splats in front of those.

    `mesh_depth` has the nearest surface and its outline, then the nearest surface or box, and then
    the nearest glass behind which the engine will not show a sheet.
    """

    def __init__(self, owner: "RenderTargets") -> None:
        super().__init__(owner.size, "RGBA32F")
        # The products of the tints and the shares of all surfaces before the opaque ones.
        self.tint = new_texture(*owner.size, "RGBA16F")
        self.front = new_texture(*owner.size, owner.colour_format)
        depth, layers = owner.depth_buffer, (owner.colour, owner.sums, self.front)
        self.for_splats = GPUFrameBuffer(depth_slot=depth, color_slots=layers)
        self._for_tint = GPUFrameBuffer(depth_slot=depth, color_slots=self.tint)

    def draw(self, draw: Callable[[MeshPass], None]) -> None:
        with self.drawing_depth():
            draw(MeshPass.UNTRACED_DEPTH)
            gpu.state.color_mask_set(True, True, True, False)
            draw(MeshPass.SEE_THROUGH_DEPTH)
            gpu.state.color_mask_set(False, False, True, False)
            draw(MeshPass.BOX_DEPTH)
            gpu.state.color_mask_set(True, True, True, True)
        with self._for_tint.bind():
            self._for_tint.clear(color=(1, 1, 1, 1))
            gpu.state.blend_set("MULTIPLY")
            gpu.state.depth_mask_set(False)
            draw(MeshPass.SEE_THROUGH_TINT)


class RenderTargets(MeshTargets):
    """The colour and depth textures of one view, for one quality level and way to blend."""

    def __init__(self, size: tuple[int, int], quality: QualityLevel, blending: Blending) -> None:
        self.full_size, self.quality, self.blending = size, quality, blending
        width, height = (max(1, round(side * quality.scale)) for side in size)
        self.size = width, height
        super().__init__(self.size)
        # Premultiplied display values. Quads blend bytes twice as fast, which do for a moving view.
        in_bytes = blending is Blending.QUADS and quality != FULL
        self.colour_format: TextureFormat = "RGBA8" if in_bytes else "RGBA16F"
        self.colour = new_texture(width, height, self.colour_format)
        # Weighted as the colours are: the depth of all, and of those behind see-through things.
        self.sums = new_texture(width, height, "RG16F")
        self.see_through: SeeThroughTargets | None = None
        depth = self.depth_buffer
        self._for_colour = GPUFrameBuffer(depth_slot=depth, color_slots=self.colour)
        self._with_sums = GPUFrameBuffer(depth_slot=depth, color_slots=(self.colour, self.sums))

    @property
    def layers(self) -> list[GPUTexture]:
        """The textures of `for_splats`, with the sums."""
        return [self.colour, self.sums, *([self.see_through.front] if self.see_through else [])]

    def for_splats(self, has_sums: bool) -> GPUFrameBuffer:
        if self.see_through:
            return self.see_through.for_splats
        return self._with_sums if has_sums else self._for_colour

    def bind(self, program: GPUShader, grade: GPUTexture | None) -> None:
        """Hand the finished textures to a program that uses layers.glsl."""
        see_through = self.see_through
        program.uniform_sampler("splat_colour", self.colour)
        program.uniform_sampler("splat_front", see_through.front if see_through else self.colour)
        program.uniform_sampler("splat_sums", self.sums)
        program.uniform_sampler("mesh_depth", self.mesh_depth)
        program.uniform_sampler("see_through_depth", (see_through or self).mesh_depth)
        program.uniform_sampler("grade", grade or self.colour)

    def draw_meshes(
        self, occluders: Occluders, camera: Camera, clip_range: tuple[float, float, float]
    ) -> None:
        """Fill `mesh_depth`, the depth buffer and `see_through`."""
        draw = partial(occluders.draw, camera, clip_range)
        with restoring_gpu_state():
            with self.drawing_depth():
                draw(MeshPass.OPAQUE_DEPTH)
            if not occluders.has_see_through:
                self.see_through = None
                return
            self.see_through = self.see_through or SeeThroughTargets(self)
            self.see_through.draw(draw)

    def wait(self) -> None:
        """Return once the GPU has finished all that it was given."""
        opengl.show_images_to_frame_buffers()
        read_pixels(self._for_colour, 1, 1)

    def read(self) -> Array:
        """Read back (height, width, 4) premultiplied display values, top row first."""
        opengl.show_images_to_frame_buffers()
        return read_pixels(self._for_colour, *self.size)[::-1]


def read_pixels(source: GPUFrameBuffer, width: int, height: int, bottom: int = 0) -> Array:
    """Read a frame buffer as (height, width, 4) float32, bottom row first."""
    pixels = np.empty((height, width, 4), np.float32)
    with source.bind():
        buffer = Buffer("FLOAT", pixels.size, pixels.reshape(-1))
        source.read_color(0, bottom, width, height, 4, 0, "FLOAT", data=buffer)
    return pixels
