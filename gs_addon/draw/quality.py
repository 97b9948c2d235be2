"""How much detail to give up while the view moves."""

from typing import NamedTuple

from ..core.model import MIN_ALPHA


class Detail(NamedTuple):
    scale: float  # of the target's width and height
    cutoff: float  # the alpha at which a splat's quad ends
    faint: float  # splats of less opacity are thinned out, and the rest raised to this

    @property
    def least_variance(self) -> float:
        """In full-size px². Narrower splats would slip between the pixels of a smaller target."""
        return 0.0 if self.scale == 1 else 0.12 / self.scale**2


FULL = Detail(1, MIN_ALPHA, 0)
GUIDE = Detail(0.2, 8 / 255, 0.3)  # for depth alone
LEVELS = (
    FULL,
    Detail(0.7, 3 / 255, 0.05),
    Detail(0.53, 5 / 255, 0.1),
    Detail(0.4, 8 / 255, 0.15),
    Detail(0.25, 10 / 255, 0.3),
)

_HEADROOM = 0.8  # a finer level must be expected to fit this share of the budget
_HOLD_SECONDS = 2.0  # after a change of level, before a finer one is tried
_LAST_RESORT = 5  # the coarsest level is a blur, so the one before may take this many budgets


class Governor:
    """Picks the finest level that draws within a time budget.

    It expects time to follow the pixel count. In truth time grows more slowly, so a step to a finer
    level never has to be taken back, and the picture cannot flicker between two.
    """

    def __init__(self) -> None:
        self.detail = FULL
        self._changed_at = -_HOLD_SECONDS
        self._slow_seconds: float | None = None
        self._is_borne_out = False

    @property
    def is_unsure(self) -> bool:
        """Whether it needs a timing of its level now, rather than now and then."""
        return not self._is_borne_out

    def observe(self, detail: Detail, seconds: float, budget: float, now: float) -> None:
        if detail == FULL and seconds <= budget * _HEADROOM:
            self._change(FULL, now)
        if detail != self.detail:
            return
        fitting = _finest(detail, seconds, budget)
        if fitting.scale >= detail.scale:
            self._slow_seconds, self._is_borne_out = None, True
            if now - self._changed_at >= _HOLD_SECONDS:
                self._change(max(detail, _finest(detail, seconds, budget * _HEADROOM)), now)
        elif self._slow_seconds is None:  # one slow frame may be chance
            self._slow_seconds, self._is_borne_out = seconds, False
        else:
            self._change(_finest(detail, min(seconds, self._slow_seconds), budget), now)

    def _change(self, detail: Detail, now: float) -> None:
        if detail != self.detail:
            self.detail, self._changed_at = detail, now
            self._slow_seconds, self._is_borne_out = None, False


def _finest(timed: Detail, seconds: float, budget: float) -> Detail:
    for level in LEVELS[:-1]:
        allowed = budget * _LAST_RESORT if level == LEVELS[-2] else budget
        if seconds * (level.scale / timed.scale) ** 2 <= allowed:
            return level
    return LEVELS[-1]
