"""The tile rasteriser: blends projected splats near to far in compute shaders, with early exit.

It keeps no list of splats for a tile, since a list can overflow, and only reading back could tell.
It keeps bit masks, whose size follows from the number of splats and from nothing that they cover.

The picture is cut into bands: columns and rows, a whole number of tiles wide. The splats are cut
into runs of 128, in their order. For each run and band, a *band mask* says which splats touch the
band, so those on a tile are the bits that its column and its row share. So that a tile need not
look at every run, a *cell mask* says which of a chunk's 32 runs touch a cell of two by two bands.

`TileIndex` makes the masks for any `Projected`, and walk.glsl takes any program through them.
"""

from collections.abc import Iterable

import gpu
from gpu.types import GPUShader

from . import programs
from .layout import CHUNK_SIZE, MAX_BANDS, RUN_SIZE, TILE_SIDE
from .projection import Projected
from .targets import BlendOptions, RenderTargets
from .textures import ScratchTexture


class TileIndex:
    """Says which splats may touch each tile of a picture."""

    def __init__(self) -> None:
        self._band_masks, self._cell_masks = ScratchTexture("RGBA32UI"), ScratchTexture("R32UI")

    @property
    def size_in_bytes(self) -> int:
        return 16 * self._band_masks.texels + 4 * self._cell_masks.texels

    def build(
        self, projected: Projected, size: tuple[int, int], pixel_size: tuple[float, float] = (1, 1)
    ) -> None:
        """Index splats for a picture of this size. `pixel_size` is in the ellipses' pixels."""
        self._projected = projected
        self._tiles = [-(-side // TILE_SIDE) for side in size]
        self._tiles_per_band = per_band = [-(-tiles // MAX_BANDS) for tiles in self._tiles]
        self._cells = across, down = [
            -(-tiles // (2 * n)) for tiles, n in zip(self._tiles, per_band, strict=True)
        ]
        chunks = -(-projected.count // CHUNK_SIZE)
        self._masks = {
            "band_masks": self._band_masks.get(
                2 * (across + down) * CHUNK_SIZE // RUN_SIZE, chunks
            ),
            "cell_masks": self._cell_masks.get(chunks, across * down),
        }
        program = programs.bin_splats()
        self._bind(program)
        program.uniform_float(
            "band_size",
            [TILE_SIDE * n * side for n, side in zip(per_band, pixel_size, strict=True)],
        )
        for name, masks in self._masks.items():
            program.image(name, masks)
        gpu.compute.dispatch(program, chunks, 1, 1)

    def walk(self, program: GPUShader) -> None:
        """Run a program made by `programs.tile_program` on every tile."""
        self._bind(program)
        program.uniform_int("tiles_per_band", self._tiles_per_band)
        for name, masks in self._masks.items():
            program.uniform_sampler(name, masks)
        gpu.compute.dispatch(program, self._tiles[0], self._tiles[1], 1)

    def _bind(self, program: GPUShader) -> None:
        program.bind()
        program.uniform_int("count", self._projected.count)
        program.uniform_int("cells", self._cells)
        program.uniform_sampler("ellipses", self._projected.ellipses)
        program.uniform_sampler("paints", self._projected.paints)


class TileBlender:
    rows_at_once = 4096  # each further 1,024 would cost 60 MB, and save little time
    near_first = True

    def __init__(self) -> None:
        self.index = TileIndex()

    def blend(
        self, passes: Iterable[Projected], targets: RenderTargets, options: BlendOptions
    ) -> None:
        """Fill the targets' colour with these splats. The nearest pass comes first."""
        (width, height), (full_width, full_height) = targets.size, targets.full_size
        pixel_size = full_width / width, full_height / height
        program = programs.blend(targets.see_through is not None, options.has_debug_display)
        program.bind()
        program.uniform_int("is_stale", options.is_stale)
        program.uniform_int("pixels", targets.size)
        program.uniform_float("pixel_size", pixel_size)
        if not options.has_debug_display:
            program.uniform_float("alpha_cutoff", targets.quality.alpha_cutoff)
        for number, projected in enumerate(passes):
            self.index.build(projected, targets.size, pixel_size)
            program.bind()
            program.uniform_int("is_first_pass", number == 0)
            program.uniform_sampler("mesh_depth", targets.mesh_depth)
            program.image("splat_colour", targets.colour)
            program.image("splat_sums", targets.sums)
            if targets.see_through:
                program.uniform_sampler("see_through_depth", targets.see_through.mesh_depth)
                program.image("splat_front", targets.see_through.front)
            self.index.walk(program)
