"""Blends projected splats far to near, as instanced quads. This works on every back end."""

from collections.abc import Iterable

import gpu
import numpy as np

from . import programs
from .layout import PAGE_WIDTH
from .occluders import triangle_batch
from .projection import Projected
from .targets import BlendOptions, RenderTargets, restoring_gpu_state

_CORNERS = np.array([(-1, -1), (1, -1), (-1, 1), (1, 1)])
_TRIANGLES = np.array([0, 1, 2, 2, 1, 3])


class QuadBlender:
    rows_at_once = 1024
    near_first = False

    def __init__(self) -> None:
        # An instance is a row of quads. With one each, most of the GPU's vertex lanes would idle.
        vertices = np.arange(4 * PAGE_WIDTH)
        corners = np.column_stack([_CORNERS[vertices % 4], vertices // 4])
        triangles = (vertices[::4, None] + _TRIANGLES).reshape(-1, 3)
        self._row = triangle_batch("corner", corners, triangles)

    def blend(
        self, passes: Iterable[Projected], targets: RenderTargets, options: BlendOptions
    ) -> None:
        """Fill the targets' colour with these splats. The farthest pass comes first."""
        see_through = targets.see_through
        has_sums = options.has_sums or see_through is not None
        program = programs.quad(has_sums, see_through is not None, options.has_debug_display)
        program.bind()
        program.uniform_float("clip_range", options.clip_range)
        program.uniform_float("size", targets.full_size)
        program.uniform_int("row_step", options.row_step)
        if not options.has_debug_display:
            program.uniform_float("alpha_cutoff", targets.quality.alpha_cutoff)
        frame_buffer = targets.for_splats(has_sums)
        with restoring_gpu_state(), frame_buffer.bind():
            gpu.state.depth_mask_set(False)
            gpu.state.depth_test_set("LESS_EQUAL" if options.has_meshes else "NONE")
            gpu.state.blend_set("ALPHA_PREMULT")
            frame_buffer.clear(color=(0, 0, 0, 0))
            for projected in passes:
                program.bind()
                program.uniform_sampler("ellipses", projected.ellipses)
                program.uniform_sampler("paints", projected.paints)
                if see_through:
                    program.uniform_sampler("see_through_depth", see_through.mesh_depth)
                rows = -(-projected.count // (PAGE_WIDTH * options.row_step))
                self._row.draw_instanced(program, instance_count=rows)
