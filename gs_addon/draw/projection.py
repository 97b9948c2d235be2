"""Projects sorted splats into ellipses on the screen, a few pages of the order at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import gpu
from gpu.types import GPUShader, GPUTexture

from ..core.aperture import Aperture
from ..core.camera import Camera
from . import opengl, programs
from .atlas import Atlas
from .draw_list import DrawList
from .layout import GROUP_SIZE, PAGE_WIDTH
from .quality import FULL, QualityLevel
from .textures import ScratchTexture

_MAX_FAR = 1e12  # replaces an endless clip range


class Projected(NamedTuple):
    """Splats on the screen, from far to near, in the textures that ellipse.glsl describes."""

    ellipses: GPUTexture
    paints: GPUTexture
    count: int  # type: ignore[assignment]  # a tuple's method


class Projecting(NamedTuple):
    """A form of project.comp.glsl, with the further textures that it reads and writes."""

    program: GPUShader
    samplers: dict[str, GPUTexture]
    images: dict[str, GPUTexture]


class Lighting(Protocol):
    """The light on a draw list's instances, which draw/light/ works out."""

    def projecting(self, camera: Camera) -> Projecting: ...


@dataclass(frozen=True)
class Projection:
    """Sorted splats and the camera that sees them."""

    draw_list: DrawList
    pages: list[GPUTexture]  # of the splats' ids, from far to near
    camera: Camera
    quality: QualityLevel = FULL
    aperture: Aperture | None = None  # by which each splat is blurred, as a quick depth of field
    is_stale: bool = False  # the pages were sorted for another direction
    lighting: Lighting | None = None

    @property
    def clip_range(self) -> tuple[float, float, float]:
        return clip_range_of(self.camera)


def clip_range_of(camera: Camera) -> tuple[float, float, float]:
    """Near, far, and 1 if the view is orthographic."""
    return camera.near, min(camera.far, _MAX_FAR), float(camera.orthographic)


class Projector:
    """Runs project.comp.glsl, and keeps the textures that it writes."""

    def __init__(self, atlas: Atlas) -> None:
        self._atlas = atlas
        self._ellipses, self._paints = ScratchTexture("RGBA32F"), ScratchTexture("RGBA32UI")

    @property
    def size_in_bytes(self) -> int:
        return 16 * (self._ellipses.texels + self._paints.texels)

    def passes(
        self, projection: Projection, rows_at_once: int, near_first: bool
    ) -> Iterator[Projected]:
        """Project about so many rows of splats at a time. Each result replaces the one before."""
        draw_list, pages, camera = projection.draw_list, projection.pages, projection.camera
        atlas, quality = self._atlas, projection.quality
        assert atlas.texture
        table = draw_list.table(camera, atlas)
        pages_at_once = max(rows_at_once // pages[0].height, 1)
        rows = sum(page.height for page in pages[:pages_at_once])
        ellipses, paints = (each.get(PAGE_WIDTH, rows) for each in (self._ellipses, self._paints))
        lighting = projection.lighting
        form = lighting.projecting(camera) if lighting else Projecting(programs.project(), {}, {})
        program, samplers, images = form
        program.bind()
        program.uniform_float("clip_range", projection.clip_range)
        program.uniform_float("size", (camera.width, camera.height))
        program.uniform_float("intrinsics", (camera.fx, camera.fy, camera.cx, camera.cy))
        program.uniform_float(
            "quality", (quality.min_variance, quality.alpha_cutoff, quality.thin_below)
        )
        program.uniform_float("lens", (projection.aperture or (0, 1))[:2])
        program.uniform_int("instance_count", len(draw_list.instances))
        program.uniform_int("atlas_height", atlas.height)

        page_size = PAGE_WIDTH * pages[0].height
        firsts = range(0, len(pages), pages_at_once)
        for first in reversed(firsts) if near_first else firsts:
            remaining, row = draw_list.count - first * page_size, 0
            program.bind()
            for name, texture in {"atlas": atlas.texture, "table": table, **samplers}.items():
                program.uniform_sampler(name, texture)
            for name, texture in {"ellipses": ellipses, "paints": paints, **images}.items():
                program.image(name, texture)
            opengl.finish_earlier_reads(program)
            for page in pages[first : first + pages_at_once]:
                program.uniform_int("count", remaining - row * PAGE_WIDTH)
                program.uniform_int("output_row", row)
                program.uniform_sampler("order", page)
                gpu.compute.dispatch(program, PAGE_WIDTH // GROUP_SIZE, page.height, 1)
                row += page.height
            yield Projected(ellipses, paints, min(remaining, row * PAGE_WIDTH))
