"""The float targets of a view, and the passes that fill them."""

from collections.abc import Iterator
from contextlib import contextmanager

import gpu
import numpy as np
from gpu.types import Buffer, GPUBatch, GPUFrameBuffer, GPUTexture

from ..core.arrays import Array
from . import programs
from .atlas import Atlas
from .layout import GROUP_SIZE, PAGE_WIDTH
from .occluders import triangle_batch
from .quality import FULL, Detail
from .shot import Shot, Viewpoint
from .textures import new_texture

_FARTHEST = 1e12  # stands in for an endless clip range
# Round the unit circle. A square has fewer pixels, but its two triangles take a tenth longer.
_SPLAT = np.array([(-(3**0.5), -1), (3**0.5, -1), (0, 2)])
_SCREEN = np.array([(-1, -1), (3, -1), (-1, 3)])


@contextmanager
def kept_state() -> Iterator[None]:
    blend, test, mask = (
        gpu.state.blend_get(),
        gpu.state.depth_test_get(),
        gpu.state.depth_mask_get(),
    )
    try:
        yield
    finally:
        gpu.state.blend_set(blend)
        gpu.state.depth_test_set(test)
        gpu.state.depth_mask_set(mask)


class Painter:
    """What every view shares: the clouds, the batches, and the buffers for one projected page."""

    def __init__(self) -> None:
        self.atlas = Atlas()
        self.screen = triangle_batch("corner", _SCREEN, np.arange(3)[None])
        # Instances of a single triangle would leave most of the GPU's vertex lanes idle.
        numbers = np.arange(3 * PAGE_WIDTH)
        corners = np.column_stack([_SPLAT[numbers % 3], numbers // 3])
        self.splats: GPUBatch = triangle_batch("corner", corners, numbers.reshape(-1, 3))
        self._buffers: dict[str, GPUTexture] = {}

    def buffers(self, height: int) -> dict[str, GPUTexture]:
        if not self._buffers or self._buffers["paints"].height < height:
            self._buffers = {n: new_texture(PAGE_WIDTH, height) for n in ("placements", "paints")}
        return self._buffers


class Canvas:
    def __init__(self, viewpoint: Viewpoint, detail: Detail) -> None:
        self.full_size, self.detail = (viewpoint.width, viewpoint.height), detail
        self.size = width, height = [max(1, round(side * detail.scale)) for side in self.full_size]
        # Premultiplied display values. Bytes blend twice as fast, and do for a moving view.
        self.picture = new_texture(width, height, "RGBA16F" if detail == FULL else "RGBA8")
        self.surface = new_texture(width, height, "R16F")  # the splats' depth times their alpha
        self.meshes = new_texture(width, height, "RG32F")  # their depth, and their kind
        # A frame buffer does not keep its textures alive.
        self._depth = depth = new_texture(width, height, "DEPTH_COMPONENT32F")
        self._for_meshes = GPUFrameBuffer(depth_slot=depth, color_slots=self.meshes)
        self._for_splats = {
            False: GPUFrameBuffer(depth_slot=depth, color_slots=self.picture),
            True: GPUFrameBuffer(depth_slot=depth, color_slots=(self.picture, self.surface)),
        }

    def paint(
        self, painter: Painter, shot: Shot, pages: list[GPUTexture], with_surface: bool
    ) -> None:
        lineup, occluders, viewpoint, _surroundings = shot
        camera, atlas, detail = viewpoint.camera, painter.atlas, self.detail
        depth_range = (camera.near, min(camera.far, _FARTHEST), float(camera.orthographic))
        table = lineup.table(camera, atlas)
        buffers = painter.buffers(pages[0].height)
        project, splat = programs.project(), programs.splat(with_surface, lineup.inspects)
        for program in (project, splat):
            program.bind()
            program.uniform_float("range", depth_range)
            program.uniform_float("size", (camera.width, camera.height))
        splat.uniform_float("cutoff", detail.cutoff)
        project.bind()
        project.uniform_float("lens", (camera.fx, camera.fy, camera.cx, camera.cy))
        project.uniform_float("detail", (detail.least_variance, detail.cutoff, detail.faint))
        project.uniform_int("instance_count", len(lineup.instances))
        project.uniform_int("atlas_height", atlas.height)

        with kept_state():
            gpu.state.depth_test_set("LESS_EQUAL")
            with self._for_meshes.bind():
                gpu.state.depth_mask_set(True)
                self._for_meshes.clear(color=(0, 0, 0, 0), depth=1)
                occluders.draw(camera, viewpoint.projection @ viewpoint.view, depth_range)
            gpu.state.depth_mask_set(False)
            gpu.state.depth_test_set("LESS_EQUAL" if occluders else "NONE")
            gpu.state.blend_set("ALPHA_PREMULT")
            target = self._for_splats[with_surface]
            with target.bind():
                target.clear(color=(0, 0, 0, 0))
                remaining = lineup.count
                for page in pages:
                    project.bind()
                    project.uniform_int("count", remaining)
                    project.uniform_sampler("atlas", atlas.texture)
                    project.uniform_sampler("table", table)
                    project.uniform_sampler("order", page)
                    for name, buffer in buffers.items():
                        project.image(name, buffer)
                    gpu.compute.dispatch(project, PAGE_WIDTH // GROUP_SIZE, page.height, 1)
                    splat.bind()
                    for name, buffer in buffers.items():
                        splat.uniform_sampler(name, buffer)
                    painter.splats.draw_instanced(splat, instance_count=page.height)
                    remaining -= PAGE_WIDTH * page.height

    def wait(self) -> None:
        """Return once the GPU has finished all that it was given."""
        read_pixels(self._for_splats[False], 1, 1)

    def read(self) -> Array:
        """(height, width, 4) premultiplied display values, top row first."""
        return read_pixels(self._for_splats[False], *self.size)[::-1]


def read_pixels(source: GPUFrameBuffer, width: int, height: int) -> Array:
    """(height, width, 4) float32, bottom row first."""
    pixels = np.empty((height, width, 4), np.float32)
    with source.bind():
        buffer = Buffer("FLOAT", pixels.size, pixels.reshape(-1))
        source.read_color(0, 0, width, height, 4, 0, "FLOAT", data=buffer)
    return pixels
