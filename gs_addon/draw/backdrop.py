"""A copy of the scene's own colours. Soft edges need them, and Blender's overlay lacks them.

Reading them stalls Blender for a frame, so it waits until the view has been still for a while.
"""

import time

import numpy as np
from gpu.types import GPUFrameBuffer, GPUTexture

from .canvas import read_pixels
from .shot import Shot
from .textures import new_texture

_STILL_SECONDS = 0.3
_RENDERED_SECONDS = 2.0  # between reads, since a render engine goes on refining its picture
_STEP = 2  # pixels


class Backdrop:
    def __init__(self) -> None:
        self.texture: GPUTexture | None = None  # None for the plain background
        self.is_missing = False
        self._typical: GPUTexture | None = None  # stands in for a world while the view moves
        self._due_at = np.inf

    @property
    def is_due(self) -> bool:
        return time.perf_counter() >= self._due_at

    def expect(self, shot: Shot) -> None:
        """The view has changed to this."""
        is_rendered = shot.surroundings.is_rendered
        self.texture = self._typical if is_rendered else None
        self.is_missing = shot.surroundings.is_overlay and (is_rendered or bool(shot.occluders))
        self._due_at = time.perf_counter() + _STILL_SECONDS if self.is_missing else np.inf

    def read(self, shot: Shot, scene: GPUFrameBuffer) -> None:
        pixels = read_pixels(scene, shot.viewpoint.width, shot.viewpoint.height)
        pixels = np.ascontiguousarray(pixels[::_STEP, ::_STEP])
        self.texture = new_texture(pixels.shape[1], pixels.shape[0], "RGBA16F", pixels)
        typical = np.median(pixels[::16, ::16].reshape(-1, 4), axis=0)
        self._typical = new_texture(1, 1, "RGBA16F", typical)
        self.is_missing = False
        self._due_at = (
            time.perf_counter() + _RENDERED_SECONDS if shot.surroundings.is_rendered else np.inf
        )
