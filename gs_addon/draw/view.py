"""One view's drawing: what to paint afresh, in how much detail, and when to ask for a redraw."""

import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from gpu.types import GPUFrameBuffer, GPUTexture

from .canvas import Canvas, Painter, Viewpoint
from .composite import Backdrop, Surroundings, composite
from .lineup import Lineup
from .occluders import Occluders
from .layout import pack_mask
from .quality import FULL, GUIDE, Detail, Governor
from .sorter import Order, Sorter
from .stopwatch import new_stopwatch

REST_SECONDS = 0.08  # without a change, after which the view is at rest
_BACKDROP_SECONDS = 0.3  # at rest, after which reading the backdrop disturbs nobody
_LIT_BACKDROP_SECONDS = 2.0  # a render engine goes on refining its picture


class Shot(NamedTuple):
    """What a view is asked to show."""

    lineup: Lineup
    occluders: Occluders
    viewpoint: Viewpoint
    surroundings: Surroundings


class View:
    def __init__(self, painter: Painter, worker: ThreadPoolExecutor) -> None:
        self.sorter = Sorter(painter.atlas, worker)
        self.governor = Governor()
        self.canvas: Canvas | None = None  # the one last painted
        self._guide: Canvas | None = None
        self.paints = 0
        self.paint_seconds = 0.0
        self._painter = painter
        self._stopwatch = new_stopwatch()
        self._canvases: dict[Detail, Canvas] = {}
        self._shot: Shot | None = None
        self._changed_at = -REST_SECONDS
        self._painted: tuple[Shot, Order] | None = None
        self._backdrop: Backdrop | None = None
        self._backdrop_at = 0.0

    def draw(self, shot: Shot, budget: float | None, scene: GPUFrameBuffer | None = None) -> None:
        """Draw over the active frame buffer, without waiting for a sort.

        `budget` is the seconds that painting may take in motion, or None to keep full detail.
        `scene` holds the colours behind an overlay.
        """
        changed = self._shot is None or not _same(shot, self._shot)
        if changed:
            self._shot, self._changed_at = shot, time.perf_counter()
        moving = changed or not self._has_rested(REST_SECONDS)
        self.sorter.advance(shot.lineup, shot.viewpoint.camera, pages=1 if moving else None)
        if reading := self._stopwatch.take():
            timed, self.paint_seconds = reading
            if budget:
                self.governor.observe(timed, self.paint_seconds, budget, time.perf_counter())
        if order := self.sorter.order:
            self._paint(
                shot, order, self.governor.detail if moving and budget else FULL, timed=True
            )
            if scene and self._backdrop_is_due():
                self._backdrop = Backdrop(scene, shot.viewpoint.width, shot.viewpoint.height)
                self._backdrop_at = time.perf_counter()
            composite(self._painter, self.canvas, self._guide, *shot[2:], self._backdrop_texture())
        if changed:
            self._changed_at = time.perf_counter()  # a slow frame is not a rest

    def draw_finished(self, shot: Shot) -> None:
        """Draw in the right order and in full detail, however long that takes."""
        self.sorter.finish(shot.lineup, shot.viewpoint.camera)
        self._paint(shot, self.sorter.order, FULL, timed=False)
        composite(self._painter, self.canvas, self._guide, *shot[2:], None)

    @property
    def detail(self) -> Detail:
        return self.canvas.detail if self.canvas else FULL

    @property
    def is_settled(self) -> bool:
        """Whether the picture is as good as it will get."""
        return not self.sorter.is_behind and self.detail == FULL and not self._lacks_backdrop()

    @property
    def wants_redraw(self) -> bool:
        return (
            self.sorter.has_news
            or (self.detail != FULL and self._has_rested(REST_SECONDS))
            or (self._lacks_backdrop() and self._backdrop_is_due())
        )

    def _has_rested(self, seconds: float) -> bool:
        return time.perf_counter() - self._changed_at >= seconds

    def _paint(self, shot: Shot, order: Order, detail: Detail, timed: bool) -> None:
        is_current = self._painted and _same(shot, self._painted[0]) and order is self._painted[1]
        if is_current and detail.scale <= self.detail.scale:
            return
        # Until new clouds are sorted, the old ones stay on show.
        lineup = shot.lineup if shot.lineup.clouds == order.lineup.clouds else order.lineup
        atlas, surroundings = self._painter.atlas, shot.surroundings
        atlas.add({h: pack_mask(h.mask) for h in lineup.highlights if h not in atlas})
        atlas.trim()

        # Summing depth adds half to a full-size paint, and wires can do with a coarse one.
        is_guided = detail == FULL and surroundings.has_wires and not surroundings.has_solids
        canvas = self._canvas(shot.viewpoint, detail)
        guide = self._canvas(shot.viewpoint, GUIDE) if is_guided else canvas
        # The last moving frame may already be such a guide.
        if is_guided and is_current:
            guide, targets = self.canvas, {canvas}
        else:
            targets = {canvas, guide}

        def paint() -> None:
            for target in targets:
                with_surface = surroundings.has_depth and target is guide
                target.paint(
                    self._painter, lineup, order.pages, shot.occluders, shot.viewpoint, with_surface
                )

        is_urgent = self.governor.is_unsure and detail == self.governor.detail
        if timed and self.paints:  # the first paint includes compiling the programs
            self._stopwatch.run(paint, canvas.wait, detail, is_urgent)
        else:
            paint()
        self.canvas, self._guide, self._painted = canvas, guide, (shot, order)
        self.paints += 1

    def _canvas(self, viewpoint: Viewpoint, detail: Detail) -> Canvas:
        self._canvases = {
            level: canvas
            for level, canvas in self._canvases.items()
            if level in (FULL, GUIDE, self.governor.detail)
            and canvas.full_size == (viewpoint.width, viewpoint.height)
        }
        if detail not in self._canvases:
            self._canvases[detail] = Canvas(viewpoint, detail)
        return self._canvases[detail]

    def _lacks_backdrop(self) -> bool:
        """Whether more than a flat background lies behind, and has changed since it was read."""
        shot = self._shot
        if shot is None or self.canvas is None or not shot.surroundings.is_overlay:
            return False
        is_flat = not (shot.occluders or shot.surroundings.is_lit)
        return not is_flat and self._backdrop_at < self._changed_at

    def _backdrop_is_due(self) -> bool:
        if self._lacks_backdrop():
            return self._has_rested(_BACKDROP_SECONDS)
        age = time.perf_counter() - self._backdrop_at
        return self._shot.surroundings.is_lit and age > _LIT_BACKDROP_SECONDS

    def _backdrop_texture(self) -> GPUTexture | None:
        if self._backdrop is None:
            return None
        if self._backdrop_at >= self._changed_at:
            return self._backdrop.texture
        return self._backdrop.typical if self._shot.surroundings.is_lit else None


def _same(a: Shot, b: Shot) -> bool:
    return (
        a.lineup is b.lineup
        and a.occluders is b.occluders
        and a.viewpoint.same_as(b.viewpoint)
        and a.surroundings == b.surroundings
    )
