"""Composites the rendered splats over the picture in the active frame buffer."""

import gpu
import numpy as np
from gpu.types import GPUTexture, GPUUniformBuf

from . import programs
from .fog import FogPicture, FogTargets
from .frame_inputs import FrameInputs
from .projection import clip_range_of
from .resources import GpuResources
from .targets import RenderTargets, restoring_gpu_state


def composite(
    resources: GpuResources,
    targets: RenderTargets,
    depth_targets: RenderTargets,
    inputs: FrameInputs,
    scene_colours: GPUTexture | None,
    has_sheet: bool = False,
    fog: tuple[FogTargets, FogPicture] | None = None,
    grid_depth: GPUTexture | None = None,
) -> None:
    """Blend the colour of `targets` into the active frame buffer.

    `depth_targets` holds the splats' depth, where Blender's overlays have to be tested against it.
    `scene_colours` is what lies behind the splats, or None for the plain background. `has_sheet`
    says that Blender's picture already has the splats that are behind see-through things.
    `fog` lies in front of the others there. `grid_depth` tells where the floor grid's lines are.
    """
    viewpoint, params, scale = inputs.viewpoint, inputs.params, targets.quality.scale
    outline_width = params.outline_width and max(1, round(params.outline_width * scale))
    see_through = targets.see_through
    frame = {
        "options": (scale != 1, params.is_overlay, outline_width, params.has_depth),
        "scene_options": (
            scene_colours is not None,
            params.is_tone_mapped,
            params.gain,
            params.gamma,
        ),
        "more_options": (
            params.grade is not None,
            see_through is not None,
            has_sheet,
            fog[1].kind if fog else 0,
        ),
        "background": (*params.background, 1),
        "selected_colour": (*params.selected_colour, 1),
        "active_colour": (*params.active_colour, 1),
        "depth_projection": viewpoint.depth_projection,
        "floor_plane": (*inputs.floor_plane, 1e-5 if viewpoint.camera.orthographic else 0.02),
        "view_range": (*clip_range_of(viewpoint.camera), grid_depth is not None),
    }
    if fog:
        frame["to_fog_x"], frame["to_fog_y"], frame["to_fog_divisor"] = fog[1].rows_for(
            viewpoint.camera
        )
        frame["fog_elsewhere"] = fog[1].elsewhere
    fields = [frame.get(name, (0, 0, 0, 0)) for name in programs.FRAME_FIELDS]
    uniforms = GPUUniformBuf(np.array(fields, np.float32))
    program = programs.composite()
    program.bind()
    program.uniform_block("frame", uniforms)
    targets.bind(program, resources.grade_texture(params.grade) if params.grade else None)
    program.uniform_sampler("depth_alpha", depth_targets.colour)
    program.uniform_sampler("splat_sums", depth_targets.sums)
    program.uniform_sampler("see_through_tint", see_through.tint if see_through else targets.colour)
    program.uniform_sampler("scene_colours", scene_colours or targets.colour)
    program.uniform_sampler("fog_depths", fog[0].depths if fog else targets.colour)
    program.uniform_sampler("fog_spans", fog[0].spans if fog else targets.colour)
    program.uniform_sampler("fog_picture", fog[1].texture if fog else targets.colour)
    program.uniform_sampler("blender_depth", grid_depth or targets.colour)
    with restoring_gpu_state():
        gpu.state.depth_test_set("LESS_EQUAL" if params.has_depth else "NONE")
        gpu.state.depth_mask_set(False)
        if has_sheet and params.is_overlay and params.has_overlay_depth:
            # The grid and other overlays lie over Blender's picture, and so over the sheet.
            gpu.state.blend_set("MULTIPLY")
            program.uniform_int("is_erasing", True)
            resources.screen.draw(program)
        gpu.state.blend_set("ALPHA_PREMULT")
        program.uniform_int("is_erasing", False)
        resources.screen.draw(program)
