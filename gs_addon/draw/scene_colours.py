"""Keeps a copy of the scene's own colours. Soft edges need them, and Blender's overlay lacks them.

Reading them stalls Blender for a frame, so it waits until the view has been still for a while.
"""

import time

import numpy as np
from gpu.types import GPUFrameBuffer, GPUTexture

from .frame_inputs import FrameInputs
from .layout import SCENE_COLOURS_STEP
from .targets import read_pixels
from .textures import new_texture

STILL_SECONDS = 0.3
_COARSE_SECONDS = 0.5
_RENDERED_SECONDS = 2.0  # between reads, since a render engine goes on refining its picture


class SceneColours:
    """What lies behind the splats in one view, as a texture of linear colours."""

    def __init__(self) -> None:
        self.texture: GPUTexture | None = None  # None for the plain background
        self.is_missing = False
        self._median: GPUTexture | None = None  # replaces a world while the view moves
        self._due_at = np.inf
        self._has_sheet = False

    @property
    def is_due(self) -> bool:
        return time.perf_counter() >= self._due_at

    def note_sheet(self, has_sheet: bool) -> None:
        """Schedule a read when a sheet arrives, for after the engine's first coarse samples."""
        if has_sheet and not self._has_sheet:
            self.is_missing, self._due_at = True, time.perf_counter() + _COARSE_SECONDS
        self._has_sheet = has_sheet

    def expect(self, inputs: FrameInputs) -> None:
        """Drop the copy after the view has changed, and schedule the next read."""
        is_rendered = inputs.params.is_rendered
        self.texture = self._median if is_rendered else None
        self.is_missing = inputs.params.is_overlay and (is_rendered or bool(inputs.occluders))
        self._due_at = time.perf_counter() + STILL_SECONDS if self.is_missing else np.inf

    def read(self, inputs: FrameInputs, scene: GPUFrameBuffer) -> GPUTexture:
        """Copy the colours from the scene's frame buffer, at half resolution."""
        pixels = read_pixels(scene, inputs.viewpoint.width, inputs.viewpoint.height)
        pixels = np.ascontiguousarray(pixels[::SCENE_COLOURS_STEP, ::SCENE_COLOURS_STEP])
        self.texture = new_texture(pixels.shape[1], pixels.shape[0], "RGBA16F", pixels)
        median = np.median(pixels[::16, ::16].reshape(-1, 4), axis=0)
        self._median = new_texture(1, 1, "RGBA16F", median)
        self.is_missing = False
        self._due_at = (
            time.perf_counter() + _RENDERED_SECONDS if inputs.params.is_rendered else np.inf
        )
        return self.texture
