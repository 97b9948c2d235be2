"""Depth of field for a view at rest: the mean of views from all over the lens, as in a render."""

from collections.abc import Callable

import gpu
from gpu.types import GPUBatch, GPUFrameBuffer, GPUTexture

from ..core.aperture import Aperture, lens_sample
from ..core.camera import Camera
from . import programs
from .targets import Blending, RenderTargets, restoring_gpu_state
from .textures import new_texture

SAMPLES = 64
_AT_ONCE = {Blending.QUADS: 1, Blending.TILES: 4}  # so that the view can move again at any time


class LensBlur:
    """Adds up the samples over several redraws. All share one order, since depths stay the same."""

    def __init__(self, like: RenderTargets, camera: Camera, aperture: Aperture) -> None:
        # They hold each sample in turn, and at last the mean.
        self.targets = RenderTargets(like.full_size, like.quality, like.blending)
        self._totals = [new_texture(*like.size, "RGBA32F"), new_texture(*like.size, "RG32F")]
        self._totals += [new_texture(*like.size, "RGBA32F")] if like.see_through else []
        self._for_totals = GPUFrameBuffer(color_slots=self._totals)
        self._camera, self._aperture = camera, aperture
        self._taken = 0

    @property
    def is_done(self) -> bool:
        return self._taken == SAMPLES

    def advance(self, screen: GPUBatch, render: Callable[[RenderTargets, Camera], None]) -> None:
        """Take a few more samples, each of which `render` has to draw."""
        targets = self.targets
        for _ in range(_AT_ONCE[targets.blending]):
            render(targets, lens_sample(self._camera, self._aperture, self._taken, SAMPLES))
            _add(screen, targets.layers, self._for_totals, 1, self._taken > 0)
            self._taken += 1
        if self.is_done:
            render(targets, self._camera)  # for the meshes as the middle of the lens sees them
            _add(screen, self._totals, targets.for_splats(has_sums=True), 1 / SAMPLES, False)


def _add(
    screen: GPUBatch, sources: list[GPUTexture], target: GPUFrameBuffer, share: float, keep: bool
) -> None:
    """Draw a share of `RenderTargets.layers` into a target, and `keep` what that held or not."""
    program = programs.accumulate()
    program.bind()
    program.uniform_float("share", share)
    program.uniform_sampler("sample_colour", sources[0])
    program.uniform_sampler("sample_sums", sources[1])
    program.uniform_sampler("sample_front", sources[-1])
    with restoring_gpu_state(), target.bind():
        gpu.state.depth_test_set("NONE")
        gpu.state.depth_mask_set(False)
        gpu.state.blend_set("ADDITIVE_PREMULT" if keep else "NONE")
        screen.draw(program)
