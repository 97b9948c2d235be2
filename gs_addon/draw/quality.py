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
        return 0.0 if self.scale == 1 else 0.2 / self.scale**2


FULL = Detail(1, MIN_ALPHA, 0)
LEVELS = (
    FULL,
    Detail(0.71, 3 / 255, 0.03),
    Detail(0.5, 4 / 255, 0.05),
    Detail(0.4, 6 / 255, 0.08),
    Detail(0.3, 8 / 255, 0.12),
)

_HEADROOM = 0.8  # a finer level must be expected to fit this share of the budget
_HOLD_SECONDS = 2.0  # after a change of level, before a finer one is tried


class Governor:
    """Picks the finest level that draws within a time budget.

    It expects time to follow the pixel count. In truth time grows more slowly, so a step to a finer
    level never has to be taken back, and the picture cannot flicker between two.
    """

    def __init__(self) -> None:
        self.detail = FULL
        self._changed_at = -_HOLD_SECONDS
        self._slow_seconds: float | None = None

    @property
    def is_unsure(self) -> bool:
        """Whether one slow frame waits for a second to bear it out."""
        return self._slow_seconds is not None

    def observe(self, detail: Detail, seconds: float, budget: float, now: float) -> None:
        if detail == FULL and seconds <= budget * _HEADROOM:
            self.detail, self._slow_seconds = FULL, None
        elif detail != self.detail:
            return
        elif seconds <= budget:
            self._slow_seconds = None
            if now - self._changed_at >= _HOLD_SECONDS:
                self._change(max(detail, _finest(detail, seconds, budget * _HEADROOM)), now)
        elif self._slow_seconds is not None:
            self._change(_finest(detail, min(seconds, self._slow_seconds), budget), now)
        elif detail != LEVELS[-1]:
            self._slow_seconds = seconds

    def _change(self, detail: Detail, now: float) -> None:
        if detail != self.detail:
            self.detail, self._changed_at = detail, now
        self._slow_seconds = None


def _finest(timed: Detail, seconds: float, budget: float) -> Detail:
    fitting = (level for level in LEVELS if seconds * (level.scale / timed.scale) ** 2 <= budget)
    return next(fitting, LEVELS[-1])
