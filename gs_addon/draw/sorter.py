"""Sorts a view's splats by depth on a thread, so that drawing never waits for it."""

import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from enum import Enum, auto

import gpu
import numpy as np
from gpu.types import GPUTexture

from ..core.arrays import Array
from ..core.camera import Camera
from ..core.errors import SplatError
from ..core.splats import Splats
from . import opengl, programs
from .atlas import Atlas, Revision
from .draw_list import DrawList
from .layout import FIRST_ID, PAGE_HEIGHT, PAGE_WIDTH
from .textures import new_texture
from .turning import Turning

MAX_SPLATS = 1 << 28  # counting every instance; the order alone is then 1 GB
_MANY_PAGES = 12
_SAME_DEPTH = 2e-6  # Blender's float32 view matrix wavers by less than this while panning


@dataclass
class SortOrder:
    """A draw list's splat ids from far to near, which are uploaded a page at a time."""

    draw_list: DrawList
    planes: Array
    ids: Array  # those not yet in a page
    packed: dict[object, Array | Revision]  # the clouds that the atlas lacked
    sort_seconds: float
    pages: list[GPUTexture] = field(default_factory=list)

    def fits(self, draw_list: DrawList, planes: Array) -> bool:
        """Whether this order is also right for a draw list with these (instances, 4) planes."""
        if draw_list.clouds != self.draw_list.clouds:
            return False
        sizes = np.abs(planes).max(axis=1, keepdims=True)
        return not (np.abs(planes - self.planes) > _SAME_DEPTH * sizes).any()

    @property
    def is_uploaded(self) -> bool:
        return len(self.ids) == 0

    def upload(self, whole: bool) -> None:
        """Upload all that is left, or only the one page that a frame has time for."""
        while not self.is_uploaded:
            size = _page_size(self.draw_list)
            page, self.ids = self.ids[:size], self.ids[size:]
            # Four ids to a texel upload a fifth faster than one.
            self.pages.append(new_texture(PAGE_WIDTH // 4, len(page) // PAGE_WIDTH, texels=page))
            if not whole:
                _finish_upload(self.pages[-1])
                break
        if self.is_uploaded:
            self.ids = self.ids.copy()  # an empty view would keep the whole array alive


class ViewMotion(Enum):
    MOVING = auto()  # this frame differs from the last
    PAUSED = auto()  # it does not, but the next may
    RESTING = auto()  # nobody will mind a slow frame


class BackgroundSorter:
    """Keeps `order` current: a new one is sorted, then uploaded, then swapped in."""

    def __init__(self, atlas: Atlas, worker: ThreadPoolExecutor) -> None:
        self.order: SortOrder | None = None
        self.is_exact = False  # `order` is right for the last view, and not just near it
        self.sorts = 0
        self._atlas = atlas
        self._worker = worker
        self._job: Future[SortOrder] | None = None
        self._uploading: SortOrder | None = None
        self._turning = Turning()

    @property
    def is_pending(self) -> bool:
        """Whether a newer order is being sorted or uploaded."""
        return bool(self._job or self._uploading)

    @property
    def has_result(self) -> bool:
        """Whether `advance` has a finished sort to upload."""
        return bool(self._uploading or (self._job and self._job.done()))

    def advance(self, draw_list: DrawList, camera: Camera, motion: ViewMotion) -> None:
        """Upload some of a finished order, and start a sort if one is due. It never waits."""
        if self._job and self._job.done() and (motion is ViewMotion.RESTING or not self._uploading):
            job, self._job = self._job, None
            self._uploading = job.result()
            packed, self._uploading.packed = self._uploading.packed, {}
            self._atlas.add({s: rows for s, rows in packed.items() if s not in self._atlas})
        if self._uploading:
            self._uploading.upload(whole=motion is ViewMotion.RESTING)
            if self._uploading.is_uploaded:
                self.order, self._uploading = self._uploading, None
        if self.order and self.order.draw_list.clouds == draw_list.clouds:
            self.order.draw_list = draw_list  # which stays on show until other clouds are sorted
        planes, is_moving = draw_list.depth_planes(camera), motion is ViewMotion.MOVING
        if motion is not ViewMotion.PAUSED:
            self._turning.note(planes, is_moving)
        self.is_exact = bool(self.order and self.order.fits(draw_list, planes))
        # In motion, an order sorted before the last has arrived would only grow stale.
        if self._job or (self._uploading and is_moving):
            return
        if not (self._uploading.fits(draw_list, planes) if self._uploading else self.is_exact):
            pages = -(-draw_list.count // _page_size(draw_list))
            self._start(draw_list, self._turning.predict(pages) if is_moving else planes)

    def finish(self, draw_list: DrawList, camera: Camera) -> SortOrder:
        """Wait for the right order, for a picture that is saved rather than navigated."""
        while True:
            self.advance(draw_list, camera, ViewMotion.RESTING)
            if self._job:
                wait([self._job])
            elif self.order:
                return self.order

    def _start(self, draw_list: DrawList, planes: Array) -> None:
        if draw_list.count > MAX_SPLATS:
            limit = f"the viewport draws {MAX_SPLATS:,} at most"
            raise SplatError(f"{draw_list.count:,} splats are visible, and {limit}")
        missing = [splats for splats, _ in draw_list.clouds if splats not in self._atlas]
        shown = dict(self.order.draw_list.clouds if self.order else ())
        replaced = list(shown.keys() - dict(draw_list.clouds).keys())
        self._job = self._worker.submit(pack_and_sort, draw_list, planes, missing, replaced)
        self.sorts += 1


def _finish_upload(page: GPUTexture) -> None:
    """NVIDIA's OpenGL puts off half of the work until the first use, which all pages share."""
    if opengl.is_in_use():
        program, target = programs.touch(), new_texture(1, 1)
        program.bind()
        program.uniform_sampler("source", page)
        program.image("target", target)
        gpu.compute.dispatch(program, 1, 1, 1)


def _page_size(draw_list: DrawList) -> int:
    """A frame uploads one page. Many splats get larger ones, so that an order arrives in time."""
    size = PAGE_WIDTH * PAGE_HEIGHT
    return 2 * size if draw_list.count > _MANY_PAGES * size else size


def pack_and_sort(
    draw_list: DrawList, planes: Array, missing: list[Splats], replaced: Sequence[Splats] = ()
) -> SortOrder:
    """Pack the clouds that the atlas lacks, and sort. Runs on the worker thread.

    The atlas holds the `replaced` clouds, of which the missing ones may be edits.
    """
    # Imported here so that loading numba, too, happens off the main thread.
    from ..core import sort
    from . import revisions

    packed: dict[object, Array | Revision] = {s: revisions.packed(s, replaced) for s in missing}
    started = time.perf_counter()
    ends = np.cumsum([copies for _, copies in draw_list.clouds])
    groups = [
        sort.Group(splats.means, planes[end - copies : end])
        for (splats, copies), end in zip(draw_list.clouds, ends, strict=True)
    ]
    ids = sort.far_to_near(groups, pad_to=PAGE_WIDTH, first_id=FIRST_ID)
    return SortOrder(draw_list, planes, ids, packed, time.perf_counter() - started)
