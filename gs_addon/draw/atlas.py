"""One array texture that holds every cloud, so that one pass can draw them all in one order."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import gpu
from gpu.types import GPUTexture

from ..core.arrays import Array
from ..core.errors import SplatError
from . import programs, textures
from .layout import ATLAS_WIDTH, GROUP_SIZE

_STAGING_ROWS = 1024  # 32 MB
_HEADROOM_ROWS = 512


@dataclass(frozen=True, eq=False)
class Revision:
    """A cloud that is mostly runs of the splats of another, which the atlas holds.

    Its table has a texel for each run, with the run's first row in the cloud and in the base, as
    ids. The packed splats that the base lacks come next, and count as further rows of the base.
    """

    base: object  # an owner
    base_count: int
    count: int
    stride: int  # texels a splat
    run_count: int
    table: Array  # (n, 4) float32

    def __len__(self) -> int:
        """Its rows in the atlas."""
        return -(-self.count * self.stride // ATLAS_WIDTH)


class Atlas:
    """Allocates rows of the texture to owners, such as `Splats`, and frees them with the owner."""

    def __init__(self) -> None:
        self.texture: GPUTexture | None = None
        self.uploaded_bytes = 0
        self._capacity = 0
        self._rows: WeakKeyDictionary[object, range] = WeakKeyDictionary()

    def __contains__(self, owner: object) -> bool:
        return owner in self._rows

    def first_row(self, owner: object) -> int:
        return self._rows[owner].start

    @property
    def height(self) -> int:
        """The number of rows in one layer."""
        return self.texture.height if self.texture else 0

    @property
    def size_in_bytes(self) -> int:
        return self._capacity * ATLAS_WIDTH * 16

    def add(self, packed: Mapping[object, Array | Revision], may_grow: bool = False) -> None:
        """Upload each owner's (rows, ATLAS_WIDTH, 4) float32 array. Other owners may move.

        `may_grow` leaves room for larger ones, so that a stroke does not move all at each step.
        """
        waiting = sum(len(rows) for rows in packed.values())
        headroom = max(2 * waiting, min(self._capacity // 2, _HEADROOM_ROWS)) if may_grow else 0
        for owner, rows in packed.items():
            start = self._find_gap(len(rows))
            if start is None:
                start = self._rebuild(spare=waiting + headroom)
            assert self.texture
            parts = self._revised(rows) if isinstance(rows, Revision) else _uploaded(rows)
            for index, part in enumerate(parts):
                _copy(part, range(part.height), self.texture, start + index * _STAGING_ROWS)
            self._rows[owner] = range(start, start + len(rows))
            self.uploaded_bytes += (rows.table if isinstance(rows, Revision) else rows).nbytes
            waiting -= len(rows)

    def reserve(self, owner: object, length: int) -> None:
        """Give an owner so many rows for a program to fill. Other owners may move."""
        start = self._find_gap(length)
        if start is None:  # room for more, since owners come one by one
            start = self._rebuild(spare=max(length, self._capacity // 2))
        self._rows[owner] = range(start, start + length)

    def trim(self) -> None:
        """Give memory back when most of it is free. An animated cloud keeps half of it in use."""
        if 3 * sum(map(len, self._rows.values())) < self._capacity:
            self._rebuild(spare=0)

    def _revised(self, revision: Revision) -> Iterator[GPUTexture]:
        """Make a revision's rows on the GPU, some at a time. No pass reads what it writes."""
        assert self.texture
        program, table = programs.revise(), textures.new_table(revision.table)
        for offset in range(0, len(revision), _STAGING_ROWS):
            height = min(_STAGING_ROWS, len(revision) - offset)
            part = textures.new_texture(ATLAS_WIDTH, height, layers=1)
            program.bind()
            program.uniform_sampler("source", self.texture)
            program.uniform_sampler("table", table)
            program.image("target", part)
            program.uniform_int("source_row", self.first_row(revision.base))
            program.uniform_int("source_height", self.height)
            program.uniform_int("target_row", offset)
            program.uniform_int("base_count", revision.base_count)
            program.uniform_int("count", revision.count)
            program.uniform_int("splat_texels", revision.stride)
            program.uniform_int("run_count", revision.run_count)
            gpu.compute.dispatch(program, ATLAS_WIDTH // GROUP_SIZE, height, 1)
            yield part

    def _find_gap(self, length: int) -> int | None:
        start = 0
        for rows in sorted(self._rows.values(), key=lambda rows: rows.start):
            if rows.start - start >= length:
                return start
            start = rows.stop
        return start if self._capacity - start >= length else None

    def _rebuild(self, spare: int) -> int:
        """Move everything to the start of a new texture, and return its first spare row."""
        kept = dict(self._rows)
        needed = spare + sum(map(len, kept.values()))
        if needed == 0:
            self.texture, self._capacity = None, 0
            return 0
        tallest, most_layers = textures.largest_array()
        layers = -(-needed // tallest)
        if layers > most_layers:
            raise SplatError("These splats do not fit in this graphics card's largest texture")
        height = -(-needed // layers)
        texture = textures.new_large_array(ATLAS_WIDTH, height, layers)
        start = 0
        for owner, rows in kept.items():
            assert self.texture
            _copy(self.texture, rows, texture, start)
            self._rows[owner] = range(start, start + len(rows))
            start += len(rows)
        self.texture, self._capacity = texture, height * layers
        return start


def _uploaded(rows: Array) -> Iterator[GPUTexture]:
    for offset in range(0, len(rows), _STAGING_ROWS):
        part = rows[offset : offset + _STAGING_ROWS]
        yield textures.new_texture(ATLAS_WIDTH, len(part), texels=part, layers=1)


def _copy(source: GPUTexture, rows: range, target: GPUTexture, target_row: int) -> None:
    """Copy rows from one array texture to another, on the GPU."""
    program = programs.copy()
    program.bind()
    program.uniform_int("source_height", source.height)
    program.uniform_int("target_height", target.height)
    for offset in range(0, len(rows), _STAGING_ROWS):
        program.uniform_sampler("source", source)
        program.image("target", target)
        program.uniform_int("source_row", rows.start + offset)
        program.uniform_int("target_row", target_row + offset)
        count = min(_STAGING_ROWS, len(rows) - offset)
        gpu.compute.dispatch(program, ATLAS_WIDTH // GROUP_SIZE, count, 1)
