"""Keeps a view's order up to date from the background, so that drawing never waits for it."""

import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from enum import Enum, auto

import numpy as np
from gpu.types import GPUTexture

from ..core.arrays import Array
from ..core.camera import Camera
from ..core.errors import SplatError
from ..core.splats import Splats
from .atlas import Atlas
from .layout import FIRST_ID, PAGE_HEIGHT, PAGE_WIDTH
from .lineup import Lineup
from .textures import new_texture

MOST_SPLATS = 1 << 28  # counting every instance; the order alone is then 1 GB
_WIDEST_TURN = 0.25  # radians between two sorts; more is a jump, which says nothing of the next
_SAME_DEPTH = 2e-6  # Blender's float32 view matrix wavers by less than this while panning


@dataclass
class Order:
    """A lineup's splats from far to near, on their way to the GPU a page at a time."""

    lineup: Lineup
    planes: Array
    ids: Array  # those not yet in a page
    packed: dict[object, Array]  # the clouds that the atlas lacked
    sort_seconds: float
    pages: list[GPUTexture] = field(default_factory=list)

    def fits(self, lineup: Lineup, planes: Array) -> bool:
        if lineup.clouds != self.lineup.clouds:
            return False
        sizes = np.abs(planes).max(axis=1, keepdims=True)
        return not (np.abs(planes - self.planes) > _SAME_DEPTH * sizes).any()

    @property
    def is_uploaded(self) -> bool:
        return len(self.ids) == 0

    def upload(self, whole: bool) -> None:
        """All of it, or the one page that a frame has time for."""
        while not self.is_uploaded:
            page, self.ids = np.split(self.ids, [PAGE_WIDTH * PAGE_HEIGHT])
            self.pages.append(new_texture(PAGE_WIDTH, len(page) // PAGE_WIDTH, "R32F", page))
            if not whole:
                break
        if self.is_uploaded:
            self.ids = self.ids.copy()  # an empty view would keep the whole array alive


class Pace(Enum):
    MOVING = auto()  # this frame differs from the last
    PAUSED = auto()  # it does not, but the next may
    RESTING = auto()  # nobody will mind a slow frame


class Sorter:
    """An order is sorted, then arrives on the GPU, then takes the place of the one in use."""

    def __init__(self, atlas: Atlas, worker: ThreadPoolExecutor) -> None:
        self.order: Order | None = None
        self.sorts = 0
        self._atlas = atlas
        self._worker = worker
        self._job: Future[Order] | None = None
        self._arriving: Order | None = None
        self._turning_from: Array | None = None  # the planes at the last sort, if it was in motion

    @property
    def is_behind(self) -> bool:
        """Whether a better order is coming."""
        return bool(self._job or self._arriving)

    @property
    def has_news(self) -> bool:
        """Whether `advance` has something to take up."""
        return bool(self._arriving or (self._job and self._job.done()))

    def advance(self, lineup: Lineup, camera: Camera, pace: Pace) -> None:
        """Upload some of a finished order, and start a sort if one is due. It never waits."""
        if self._job and self._job.done() and (pace is Pace.RESTING or not self._arriving):
            job, self._job = self._job, None
            self._arriving = job.result()
            packed, self._arriving.packed = self._arriving.packed, {}
            self._atlas.add({s: rows for s, rows in packed.items() if s not in self._atlas})
        if self._arriving:
            self._arriving.upload(whole=pace is Pace.RESTING)
            if self._arriving.is_uploaded:
                self.order, self._arriving = self._arriving, None
        # In motion, an order sorted before the last has arrived would only grow stale.
        if self._job is None and not (self._arriving and pace is Pace.MOVING):
            newest, planes = self._arriving or self.order, lineup.depth_planes(camera)
            if not (newest and newest.fits(lineup, planes)):
                self._start(lineup, _led(planes, self._turning_from, pace))
                self._turning_from = planes if pace is Pace.MOVING else None

    def finish(self, lineup: Lineup, camera: Camera) -> Order:
        """Wait for the right order, for a picture that is saved rather than navigated."""
        while True:
            self.advance(lineup, camera, Pace.RESTING)
            if self._job:
                wait([self._job])
            elif self.order:
                return self.order

    def _start(self, lineup: Lineup, planes: Array) -> None:
        if lineup.count > MOST_SPLATS:
            limit = f"the viewport draws {MOST_SPLATS:,} at most"
            raise SplatError(f"{lineup.count:,} splats are visible, and {limit}")
        missing = [splats for splats, _ in lineup.clouds if splats not in self._atlas]
        self._job = self._worker.submit(_pack_and_sort, lineup, planes, missing)
        self.sorts += 1


def _led(planes: Array, earlier: Array | None, pace: Pace) -> Array:
    """Aim ahead of a turning view, since an order takes one round to arrive and serves the next."""
    if pace is not Pace.MOVING or earlier is None or earlier.shape != planes.shape:
        return planes
    turn = planes - earlier
    is_smooth = np.linalg.norm(turn[:, :3]) < _WIDEST_TURN * np.linalg.norm(planes[:, :3])
    return planes + 1.5 * turn if is_smooth else planes


def _pack_and_sort(lineup: Lineup, planes: Array, missing: list[Splats]) -> Order:
    # Imported here so that loading numba, too, happens off the main thread.
    from ..core import sort
    from .packing import pack_splats

    packed: dict[object, Array] = {splats: pack_splats(splats) for splats in missing}
    started = time.perf_counter()
    ends = np.cumsum([copies for _, copies in lineup.clouds])
    groups = [
        sort.Group(splats.means, planes[end - copies : end])
        for (splats, copies), end in zip(lineup.clouds, ends, strict=True)
    ]
    ids = sort.far_to_near(groups, pad_to=PAGE_WIDTH, first_id=FIRST_ID)
    return Order(lineup, planes, ids, packed, time.perf_counter() - started)
