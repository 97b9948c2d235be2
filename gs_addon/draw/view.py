"""One view's drawing: what to paint afresh, in how much detail, and when to ask for a redraw."""

import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from gpu.types import GPUFrameBuffer

from .backdrop import Backdrop
from .canvas import Canvas, Painter
from .composite import composite
from .layout import pack_mask
from .quality import FULL, GUIDE, Detail, Governor
from .shot import Shot, Viewpoint
from .sorter import Order, Pace, Sorter
from .stopwatch import Stopwatch

REST_SECONDS = 0.07  # without a change, after which the view is at rest


class Painting(NamedTuple):
    shot: Shot
    order: Order
    canvas: Canvas
    guide: Canvas  # holds the splats' depth, where the surroundings need it


class View:
    def __init__(self, painter: Painter, worker: ThreadPoolExecutor) -> None:
        self.sorter = Sorter(painter.atlas, worker)
        self.governor = Governor()
        self.painting: Painting | None = None
        self.paints = 0
        self.timing: tuple[Detail, float] | None = None  # of a recent paint, in seconds
        self._painter = painter
        self._stopwatch = Stopwatch()
        self._backdrop = Backdrop()
        self._canvases: dict[Detail, Canvas] = {}
        self._shot: Shot | None = None
        self._changed_at = -REST_SECONDS

    def draw(self, shot: Shot, budget: float | None, scene: GPUFrameBuffer | None = None) -> None:
        """Draw over the active frame buffer, without waiting for a sort.

        `budget` is the seconds that painting may take in motion, or None to keep full detail.
        `scene` holds the colours behind an overlay.
        """
        changed = not (self._shot and shot.same_as(self._shot))
        pace = Pace.MOVING if changed else Pace.RESTING if self._is_at_rest else Pace.PAUSED
        self._shot = shot
        if changed:
            self._backdrop.expect(shot)
        elif scene and self._backdrop.is_due:
            self._backdrop.read(shot, scene)
        self.sorter.advance(shot.lineup, shot.viewpoint.camera, pace)
        if reading := self._stopwatch.take():
            timed, seconds = self.timing = reading
            if budget:
                self.governor.observe(timed, seconds, budget, time.perf_counter())
        if self.painting and self.sorter.is_behind and not changed:
            self._show(self.painting)  # painting now would only hold up the right order
        elif order := self.sorter.order:
            detail = self.governor.detail if budget and pace is not Pace.RESTING else FULL
            needs_timing = bool(budget) and self.governor.is_unsure
            self._show(self._paint(shot, order, detail, needs_timing))
        if changed:
            self._changed_at = time.perf_counter()  # only now, since a slow frame is not a rest

    def draw_finished(self, shot: Shot) -> None:
        """Draw in the right order and in full detail, however long that takes."""
        order = self.sorter.finish(shot.lineup, shot.viewpoint.camera)
        self._show(self._paint(shot, order, FULL, needs_timing=False))

    @property
    def detail(self) -> Detail:
        return self.painting.canvas.detail if self.painting else FULL

    @property
    def is_settled(self) -> bool:
        """Whether the picture is as good as it will get."""
        return not (self.sorter.is_behind or self._backdrop.is_missing) and self.detail == FULL

    @property
    def wants_redraw(self) -> bool:
        return (
            self.sorter.has_news
            or (self.detail != FULL and self._is_at_rest and not self.sorter.is_behind)
            or (self._backdrop.is_missing and self._backdrop.is_due)
        )

    @property
    def _is_at_rest(self) -> bool:
        return time.perf_counter() - self._changed_at >= REST_SECONDS

    def _show(self, painting: Painting) -> None:
        shot, _order, canvas, guide = self.painting = painting
        composite(self._painter, canvas, guide, shot, self._backdrop.texture)

    def _paint(self, shot: Shot, order: Order, detail: Detail, needs_timing: bool) -> Painting:
        last = self.painting
        if last and not (shot.same_as(last.shot) and order is last.order):
            last = None
        if last and detail.scale <= last.canvas.detail.scale:
            return last
        # Until new clouds are sorted, the old ones stay on show.
        lineup = shot.lineup if shot.lineup.clouds == order.lineup.clouds else order.lineup
        atlas, surroundings = self._painter.atlas, shot.surroundings
        atlas.add({h: pack_mask(h.mask) for h in lineup.highlights if h not in atlas})
        atlas.trim()

        canvas = guide = self._canvas(shot.viewpoint, detail)
        blank = [canvas]
        # Summing depth adds half to a full-size paint, and wires can do with a coarse sum.
        if detail == FULL and surroundings.has_wires and not surroundings.has_solids:
            guide = last.canvas if last else self._canvas(shot.viewpoint, GUIDE)
            blank += [] if last else [guide]

        def paint() -> None:
            for target in blank:
                with_surface = surroundings.has_depth and target is guide
                target.paint(self._painter, shot._replace(lineup=lineup), order.pages, with_surface)

        if self.paints:  # the first includes compiling the programs
            is_urgent = needs_timing and detail == self.governor.detail
            self._stopwatch.run(paint, canvas.wait, detail, is_urgent)
        else:
            paint()
        self.paints += 1
        return Painting(shot, order, canvas, guide)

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
