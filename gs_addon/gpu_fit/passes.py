"""The passes of one step, and the textures that carry data from each to the next."""

from typing import Any

from gpu.types import GPUTexture, GPUUniformBuf

from ..core.errors import SplatError
from ..draw.layout import PAGE_WIDTH, TILE_SIDE, TILE_THREADS
from ..draw.projection import Projected
from ..draw.tiles import TileIndex
from . import programs
from .layout import DIGIT_BITS, MAX_SORT_GROUPS, MAX_SPLATS, SORT_PASSES, SUM_COLUMNS
from .memory import NO_MEMORY, Table, allocate, allocate_rows
from .view import View

_HEADROOM = 1.25  # so that growing splats seldom need new textures
_SORT_ROUNDS = 4  # that a group of the sort takes at least


class Passes:
    """Call `prepare`, and then the passes in their order."""

    def __init__(self) -> None:
        self._index = TileIndex()
        self._capacity, self._size = 0, (0, 0)
        self.arguments: dict[str, Any] = {}  # that the programs share
        self._for_splats: dict[str, GPUTexture] = {}
        self._items: list[GPUTexture] = []
        self._digit_counts = allocate(1 << DIGIT_BITS, MAX_SORT_GROUPS, "R32F")
        self._visible = [allocate(1, 1, "R32F") for _ in range(2)]

    def prepare(self, tables: dict[str, Table], view: View, job: GPUUniformBuf) -> None:
        self._count, self._view = tables["values"].shape[0], view
        self._tiles = -(-view.size[0] // TILE_SIDE), -(-view.size[1] // TILE_SIDE)
        if self._count > self._capacity:
            self._make_room_for_splats(min(int(self._count * _HEADROOM), MAX_SPLATS))
        size = max(view.size[0], self._size[0]), max(view.size[1], self._size[1])
        if size != self._size:
            self._make_room_for_pixels(*size)
        self.arguments = {name: table.texture for name, table in tables.items()} | {
            "job": job,
            "photo": view.photo,
            "mask": view.mask,
            **self._for_splats,
            **self._for_pixels,
        }

    def let_go(self) -> None:
        """Forget the tables, so that their memory is free as soon as they are replaced."""
        self.arguments = {}

    def forward(self) -> None:
        """Project, sort and blend the splats."""
        count, shared = self._count, self.arguments
        programs.get("project").run(count, items=self._items[0], **shared)
        items, visible = self._sort()
        programs.get("arrange").run(count, count=count, items=items, visible=visible, **shared)
        projected = Projected(self._for_splats["ellipses"], self._for_splats["paints"], count)
        try:
            self._index.build(projected, self._view.size)
        except SplatError:
            raise SplatError(NO_MEMORY) from None
        programs.get("forward").walk(self._index, **shared)

    def loss(self, reports: GPUTexture, slot: int) -> None:
        """Find the loss's gradient, and fill one row of the reports."""
        programs.get("similarity").run_groups(*self._tiles, **self.arguments)
        programs.get("loss").run_groups(*self._tiles, **self.arguments)
        programs.get("report").run(1, reports=reports, slot=slot, **self.arguments)

    def backward(self) -> None:
        """Take the picture's gradient back to the 2D Gaussians."""
        programs.get("backward").walk(self._index, **self.arguments)

    def update(self) -> None:
        """Take the gradients on to the parameters, and move those by a step of Adam."""
        programs.get("update").run(self._count, **self.arguments)

    def _sort(self) -> tuple[GPUTexture, GPUTexture]:
        """Give the visible splats from near to far, and a texel with their number."""
        groups = min(-(-self._count // (_SORT_ROUNDS * TILE_THREADS)), MAX_SORT_GROUPS)
        (items, spare), (visible, now_visible) = self._items, self._visible
        for shift in range(0, SORT_PASSES * DIGIT_BITS, DIGIT_BITS):
            arguments = {
                "job": self.arguments["job"],
                "shift": shift,
                "items": items,
                "visible": visible,
                "digit_counts": self._digit_counts,
            }
            programs.get("histogram").run_groups(groups, 1, **arguments)
            programs.get("scatter").run_groups(
                groups, 1, sorted=spare, now_visible=now_visible, **arguments
            )
            items, spare, visible, now_visible = spare, items, now_visible, visible
        return items, visible

    def _make_room_for_splats(self, capacity: int) -> None:
        self.arguments, self._for_splats, self._items = {}, {}, []  # frees them first
        pages = PAGE_WIDTH, -(-capacity // PAGE_WIDTH)
        sums = allocate(4 * min(capacity, SUM_COLUMNS), 3 * -(-capacity // SUM_COLUMNS), "R32UI")
        sums.clear(format="UINT", value=(0,))  # `update` leaves them so
        self._for_splats = {
            "gaussians": allocate_rows(capacity, "RGBA32F", layers=3),
            "ellipses": allocate(*pages, "RGBA32F"),
            "paints": allocate(*pages, "RGBA32UI"),
            "sums": sums,
        }
        self._items = [allocate_rows(capacity, "RG32F") for _ in range(2)]
        self._capacity = capacity

    def _make_room_for_pixels(self, width: int, height: int) -> None:
        self._for_pixels = {
            "picture": allocate(width, height, "RGBA32F"),
            "grad_picture": allocate(width, height, "RGBA32F"),
            "partials": allocate(width, height, "RGBA32F", layers=3),
            "tile_losses": allocate(-(-width // TILE_SIDE), -(-height // TILE_SIDE), "R32F"),
        }
        self._size = width, height
