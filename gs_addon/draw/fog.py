"""Estimates the fog in front of the splats, for a view whose engine has no sheet.

The volumes' faces are drawn into two textures of integrals along each pixel's ray.

| Texture | Holds |
|---|---|
| depths | the extinction of each colour and the source, up to the splats |
| spans | the density up to the splats, the same times the depth, and the density up to a mesh |

What nodes cannot tell, such as the light in the fog, comes from an earlier picture of Blender's.
"""

from functools import cached_property
from typing import NamedTuple

import gpu
import numpy as np
from gpu.types import GPUFrameBuffer, GPUTexture

from ..core.arrays import Array
from ..core.camera import Camera
from . import haze, layout, programs
from .frame_inputs import FrameInputs
from .occluders import MeshPass
from .projection import clip_range_of
from .resources import GpuResources
from .sheet import world_to_picture
from .targets import RenderTargets, read_pixels, restoring_gpu_state
from .textures import new_texture


class FogPicture(NamedTuple):
    """The fog as one camera has seen it. Later views look their own points up in it."""

    kind: int  # one of those that `layout` names with FOG
    texture: GPUTexture
    camera: Camera
    elsewhere: tuple[float, ...]  # stands for the texels outside it

    def rows_for(self, camera: Camera) -> Array:
        """(3, 4): from another camera's picture to this one's x, y and divisor."""
        matrix = world_to_picture(self.camera) @ np.linalg.inv(world_to_picture(camera))
        return matrix[[0, 1, 3 if self.camera.orthographic else 2]]


class FogTargets:
    """The two textures of integrals."""

    def __init__(self, size: tuple[int, int]) -> None:
        self.size = size
        self.depths, self.spans = new_texture(*size), new_texture(*size)
        self._frame_buffer = GPUFrameBuffer(color_slots=(self.depths, self.spans))

    def draw(self, targets: RenderTargets, inputs: FrameInputs, has_grids: bool) -> None:
        """Integrate up to the splats in `targets`. Grids need a picture that has them."""
        camera, program = inputs.viewpoint.camera, programs.fog()
        program.bind()
        targets.bind(program, None)
        with restoring_gpu_state(), self._frame_buffer.bind():
            self._frame_buffer.clear(color=(0, 0, 0, 0))
            gpu.state.depth_test_set("NONE")
            gpu.state.blend_set("ADDITIVE_PREMULT")
            for mesh_pass in (MeshPass.EVEN_FOG, *[MeshPass.GRID_FOG] * has_grids):
                inputs.occluders.draw(camera, clip_range_of(camera), mesh_pass)


class ViewFog:
    """The estimate for one view."""

    def __init__(self) -> None:
        self.drawn: FogPicture | None = None  # Workbench's volumes, which the view's owner provides
        self.is_new = False  # that has not been shown yet
        self.measured: FogPicture | None = None
        self._measured_grids = 0
        self._targets: FogTargets | None = None

    def estimate(
        self, targets: RenderTargets, inputs: FrameInputs
    ) -> tuple[FogTargets, FogPicture] | None:
        """What the composite needs to put fog before the splats in `targets`, if there is any."""
        self.is_new = False
        if not inputs.occluders.has_fog or (inputs.params.has_plain_volumes and not self.drawn):
            self._targets = self.measured = self.drawn = None
            return None
        picture = self.measured if self._measured_grids == inputs.occluders.grid_count else None
        picture = self.drawn if inputs.params.has_plain_volumes else picture
        fog = self._integrate(targets, inputs, has_grids=picture is not None)
        camera = inputs.viewpoint.camera
        return fog, picture or FogPicture(layout.FOG_FROM_NODES, self._plain, camera, haze.PLAIN)

    def measure(
        self,
        resources: GpuResources,
        targets: RenderTargets,
        inputs: FrameInputs,
        scene: GPUTexture,
    ) -> None:
        """Fit the estimate to `scene`, the `SceneColours` of a picture with the sheet in it."""
        if not (inputs.occluders.has_fog and inputs.params.to_light and targets.see_through):
            return
        fog = self._integrate(targets, inputs, has_grids=True)
        width, height = (-(-side // layout.HAZE_BLOCK) for side in (scene.width, scene.height))
        means = [new_texture(width, height) for _ in range(3)]
        frame_buffer, program = GPUFrameBuffer(color_slots=means), programs.haze()
        program.bind()
        targets.bind(program, resources.grade_texture(inputs.params.to_light))
        program.uniform_sampler("see_through_tint", targets.see_through.tint)
        program.uniform_sampler("scene_colours", scene)
        program.uniform_sampler("fog_depths", fog.depths)
        with restoring_gpu_state(), frame_buffer.bind():
            gpu.state.depth_test_set("NONE")
            gpu.state.blend_set("NONE")
            resources.screen.draw(program)
        shown, light, depths = (
            read_pixels(GPUFrameBuffer(color_slots=each), width, height) for each in means
        )
        if fitted := haze.fit(shown, light, depths, has_grids=inputs.occluders.grid_count > 0):
            texture, camera = new_texture(width, height, texels=fitted[0]), inputs.viewpoint.camera
            self.measured = FogPicture(layout.FOG_MEASURED, texture, camera, fitted[1])
            self._measured_grids = inputs.occluders.grid_count

    @cached_property
    def _plain(self) -> GPUTexture:
        return new_texture(1, 1, texels=np.array(haze.PLAIN, np.float32))

    def _integrate(
        self, targets: RenderTargets, inputs: FrameInputs, has_grids: bool
    ) -> FogTargets:
        if not (self._targets and self._targets.size == targets.size):
            self._targets = FogTargets(targets.size)
        self._targets.draw(targets, inputs, has_grids)
        return self._targets
