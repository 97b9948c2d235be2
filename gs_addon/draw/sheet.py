"""Makes the textures of a sheet: a mesh that shows a render engine the splats of one view.

Only the engine knows what fog, hair or a pane does to the light from behind it. So the splats
there go into Blender's picture as an emissive mesh, and the composite leaves them out.

| Texture | Holds |
|---|---|
| picture | for each pixel, the light and the opacity |
| places | for each vertex of a grid, its position in the world |
| view | the texels that `layout` names with SHEET |
"""

from collections.abc import Iterable, Sequence

import gpu
import numpy as np
from gpu.types import GPUFrameBuffer, GPUTexture

from ..core.arrays import Array
from ..core.camera import Camera
from . import opengl, programs
from .layout import GROUP_SIZE, SHEET_SLANT
from .projection import clip_range_of
from .targets import RenderTargets, read_pixels
from .textures import new_table, new_texture

_ZEROS = -1  # as sheet.comp.glsl's `sheet_part`, which is otherwise a texture's index


class SheetWriter:
    """Turns one rendered frame into a sheet."""

    def __init__(self, targets: RenderTargets, camera: Camera, to_light: GPUTexture) -> None:
        """`to_light` is a grade from display values to light, encoded with the display's gamma."""
        self._targets, self._camera, self._to_light = targets, camera, to_light

    def write(self, textures: Sequence[GPUTexture]) -> None:
        """Fill the three textures, which are RGBA32F and of any size."""
        self._run(enumerate(textures))

    def hide(self, view: GPUTexture) -> None:
        """Make a sheet show in no view."""
        self._run([(_ZEROS, view)])

    def read(self, sizes: Iterable[tuple[int, int]]) -> list[Array]:
        """The three textures as (height, width, 4) float32, bottom row first."""
        self.write(textures := [new_texture(*size) for size in sizes])
        opengl.show_images_to_frame_buffers()
        return [
            read_pixels(GPUFrameBuffer(color_slots=each), each.width, each.height)
            for each in textures
        ]

    def _run(self, parts: Iterable[tuple[int, GPUTexture]]) -> None:
        program, table = programs.sheet(), new_table(_table(self._camera))
        program.bind()
        self._targets.bind(program, self._to_light)
        program.uniform_sampler("table", table)
        program.uniform_float("clip_range", clip_range_of(self._camera))
        for part, texture in parts:
            program.uniform_int("sheet_part", part)
            program.uniform_int("target_size", (texture.width, texture.height))
            program.image("target", texture)
            opengl.finish_earlier_reads(program)
            gpu.compute.dispatch(program, -(-texture.width // GROUP_SIZE), texture.height, 1)


def world_to_picture(camera: Camera) -> Array:
    """(4, 4): to x and y from 0 to 1, in perspective times the depth, and then the depth and 1."""
    from_view = np.eye(4)
    from_view[0, 0], from_view[1, 1] = camera.fx / camera.width, -camera.fy / camera.height
    divisor = 3 if camera.orthographic else 2
    from_view[:2, divisor] = camera.cx / camera.width, 1 - camera.cy / camera.height
    return from_view @ camera.world_to_view


def _table(camera: Camera) -> Array:
    """(8, 4): the view's texels, and then the matrix from the picture to the world."""
    to_picture, pose = world_to_picture(camera), np.linalg.inv(camera.world_to_view)
    divisor = 3 if camera.orthographic else 2
    slant = pose[:3, :3] @ np.multiply(SHEET_SLANT, (1, -1, 1))
    # Further than Blender's float32 matrices can be off.
    reach = 1e-4 * (np.abs(camera.eye).max() + 1)
    view = [*to_picture[[0, 1, divisor]], (*camera.eye, reach), (*slant / np.linalg.norm(slant), 0)]
    return np.array([*view, *np.linalg.inv(to_picture)[:3]], np.float32)
