"""Keeps a copy of the scene's own colours. Soft edges need them, and Blender's overlay lacks them.

Reading them stalls Blender for a frame, so it waits until the view has been still for a while. Only
volumes in Solid shading need them in every frame.
"""

import time

import numpy as np
from gpu.types import GPUFrameBuffer, GPUTexture

from .frame_inputs import FrameInputs
from .targets import read_pixels
from .textures import new_texture

STILL_SECONDS = 0.3
_RENDERED_SECONDS = 2.0  # between reads, since a render engine goes on refining its picture
_STEP = 2  # pixels


class SceneColours:
    """What lies behind the splats in one view, as a texture of linear colours."""

    def __init__(self) -> None:
        self.texture: GPUTexture | None = None  # None for the plain background
        self.is_missing = False
        self._median: GPUTexture | None = None  # replaces a world while the view moves
        self._due_at = np.inf

    @property
    def is_due(self) -> bool:
        return time.perf_counter() >= self._due_at

    def expect(self, inputs: FrameInputs) -> None:
        """Drop the copy after the view has changed, and schedule the next read."""
        is_rendered = inputs.params.is_rendered
        self.texture = self._median if is_rendered else None
        self.is_missing = inputs.params.is_overlay and (is_rendered or bool(inputs.occluders))
        self._due_at = time.perf_counter() + STILL_SECONDS if self.is_missing else np.inf

    def read(self, inputs: FrameInputs, scene: GPUFrameBuffer) -> None:
        """Copy the colours from the scene's frame buffer, at half resolution."""
        pixels = read_pixels(scene, inputs.viewpoint.width, inputs.viewpoint.height)
        pixels = np.ascontiguousarray(pixels[::_STEP, ::_STEP])
        self.texture = new_texture(pixels.shape[1], pixels.shape[0], "RGBA16F", pixels)
        median = np.median(pixels[::16, ::16].reshape(-1, 4), axis=0)
        self._median = new_texture(1, 1, "RGBA16F", median)
        self.is_missing = False
        self._due_at = (
            time.perf_counter() + _RENDERED_SECONDS if inputs.params.is_rendered else np.inf
        )
