"""A copy of Blender's depth buffer, by which hair and the like cut the splats one by one.

Reading it stalls Blender, so a moving view goes without, and the composite tests whole pixels. Only
behind the floor grid it cannot do that.
"""

import gpu
import numpy as np
from gpu.types import Buffer, GPUBatch, GPUTexture

from . import programs
from .frame_inputs import CompositeParams, FrameInputs, Viewpoint
from .targets import RenderTargets, restoring_gpu_state
from .textures import new_texture


def _copy_of_depth(inputs: FrameInputs) -> GPUTexture:
    width, height = inputs.viewpoint.width, inputs.viewpoint.height
    depths = np.empty(width * height, np.float32)
    buffer = Buffer("FLOAT", depths.size, depths)
    gpu.state.active_framebuffer_get().read_depth(0, 0, width, height, data=buffer)
    return new_texture(width, height, "R32F", depths)


class GridDepth:
    """Shows where the floor grid has no line, so that wires behind it can stay in front of splats.

    That holds for as long as the view stands still, whatever moves in it.
    """

    def __init__(self) -> None:
        self.texture: GPUTexture | None = None
        self.is_missing = False
        self._viewpoint: Viewpoint | None = None
        self._params: CompositeParams | None = None

    def follow(self, inputs: FrameInputs, may_read: bool) -> None:
        """Drop a copy that is outdated, and read the active frame buffer's if there is time."""
        params = inputs.params
        is_same = self._viewpoint and self._viewpoint.same_as(inputs.viewpoint)
        if not (is_same and params == self._params):
            self.texture, self.is_missing = None, params.has_floor and params.is_overlay
        self._viewpoint, self._params = inputs.viewpoint, params
        if self.is_missing and may_read:
            self.texture, self.is_missing = _copy_of_depth(inputs), False


class SceneDepth:
    def __init__(self, inputs: FrameInputs) -> None:
        """Read the depth of the active frame buffer, into which Blender has drawn these inputs."""
        self._inputs = inputs
        self._texture = _copy_of_depth(inputs)

    def add_to(
        self, targets: RenderTargets, screen: GPUBatch, clip_range: tuple[float, float, float]
    ) -> None:
        """Draw it over the meshes' depth, and leave their outlines."""
        program, see_through = programs.scene_depth(), targets.see_through
        program.bind()
        program.uniform_float("to_clip", self._inputs.viewpoint.depth_projection)
        program.uniform_float("grid_plane", self._inputs.floor_plane)
        program.uniform_float("clip_range", clip_range)
        program.uniform_int("has_see_through", see_through is not None)
        program.uniform_sampler("blender_depth", self._texture)
        glass = see_through.mesh_depth if see_through else self._texture
        program.uniform_sampler("see_through_depth", glass)
        with restoring_gpu_state(), targets.for_meshes.bind():
            gpu.state.blend_set("NONE")
            gpu.state.depth_test_set("LESS_EQUAL")
            gpu.state.depth_mask_set(True)
            gpu.state.color_mask_set(True, False, False, False)
            screen.draw(program)
            gpu.state.color_mask_set(True, True, True, True)
