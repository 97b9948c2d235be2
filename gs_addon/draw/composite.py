"""Puts a canvas over the picture in the active frame buffer."""

import gpu
import numpy as np
from gpu.types import GPUTexture, GPUUniformBuf

from . import programs
from .canvas import Canvas, Painter, kept_state
from .shot import Shot, Viewpoint


def composite(
    painter: Painter,
    canvas: Canvas,
    guide: Canvas,
    shot: Shot,
    backdrop: GPUTexture | None,
) -> None:
    """`guide` is the canvas that holds the splats' depth, if the surroundings need that."""
    viewpoint, surroundings, scale = shot.viewpoint, shot.surroundings, canvas.detail.scale
    outline_width = surroundings.outline_width and max(1, round(surroundings.outline_width * scale))
    projection = viewpoint.projection
    frame = {
        "options": (scale != 1, surroundings.is_overlay, outline_width, surroundings.has_depth),
        "backdrop": (backdrop is not None, surroundings.is_tone_mapped, surroundings.gain, 0),
        "background": (*surroundings.background, 1),
        "selected_colour": (*surroundings.selected_colour, 1),
        "active_colour": (*surroundings.active_colour, 1),
        "depth_projection": (
            -projection[2, 2],
            projection[2, 3],
            -projection[3, 2],
            projection[3, 3],
        ),
        "floor_plane": (
            *(_floor_on_screen(viewpoint) if surroundings.has_floor else (0, 0, -1)),
            1e-5 if viewpoint.camera.orthographic else 0.02,
        ),
    }
    uniforms = GPUUniformBuf(np.array([frame[name] for name in programs.FRAME_FIELDS], np.float32))
    program = programs.composite()
    program.bind()
    program.uniform_block("frame", uniforms)
    program.uniform_sampler("picture", canvas.picture)
    program.uniform_sampler("guide", guide.picture)
    program.uniform_sampler("surface", guide.surface)
    program.uniform_sampler("meshes", canvas.meshes)
    program.uniform_sampler("backdrop", backdrop or canvas.picture)
    with kept_state():
        gpu.state.blend_set("ALPHA_PREMULT")
        gpu.state.depth_test_set("LESS_EQUAL" if surroundings.has_depth else "NONE")
        gpu.state.depth_mask_set(False)
        painter.screen.draw(program)


def _floor_on_screen(viewpoint: Viewpoint) -> tuple[float, float, float]:
    """a, b, c: the plane z = 0 has Blender's depth a x + b y + c, with x and y in -1..1."""
    x, y, z, w = np.linalg.inv(viewpoint.projection @ viewpoint.view)[2]
    if abs(z) < 1e-12:
        return (0, 0, -1)
    a, b, c = -0.5 * x / z, -0.5 * y / z, 0.5 - 0.5 * w / z
    # Grid lines are a few pixels wide and keep the depth of their middle.
    return (a, b, c - 4 * (abs(a) / viewpoint.width + abs(b) / viewpoint.height))
