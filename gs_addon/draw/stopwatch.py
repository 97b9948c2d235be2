"""Times work on the GPU, which the `gpu` module cannot do."""

import time
from collections.abc import Callable
from typing import Any

from . import opengl

_SECONDS_BETWEEN_WAITS = 2.0


class WaitingStopwatch:
    """Waits for the GPU before and after the work. That stalls Blender, so it is done seldom."""

    def __init__(self) -> None:
        self._last_wait = -_SECONDS_BETWEEN_WAITS
        self._reading: tuple[Any, float] | None = None

    def run(
        self, work: Callable[[], None], wait: Callable[[], None], tag: Any, urgent: bool
    ) -> None:
        if not urgent and time.perf_counter() - self._last_wait < _SECONDS_BETWEEN_WAITS:
            work()
            return
        wait()
        started = time.perf_counter()
        work()
        wait()
        self._last_wait = time.perf_counter()
        self._reading = (tag, self._last_wait - started)

    def take(self) -> tuple[Any, float] | None:
        """The tag and the seconds of a run that has been timed since the last call."""
        reading, self._reading = self._reading, None
        return reading


class QueryStopwatch:
    """Uses an OpenGL timer query, whose result arrives a frame or two later at no cost."""

    def __init__(self) -> None:
        self._running: tuple[Any, opengl.TimerQuery] | None = None

    def run(
        self, work: Callable[[], None], wait: Callable[[], None], tag: Any, urgent: bool
    ) -> None:
        if self._running:
            work()
            return
        self._running = (tag, opengl.TimerQuery())
        with self._running[1].timing():
            work()

    def take(self) -> tuple[Any, float] | None:
        if self._running is None or (seconds := self._running[1].take_seconds()) is None:
            return None
        tag, self._running = self._running[0], None
        return tag, seconds


def new_stopwatch() -> WaitingStopwatch | QueryStopwatch:
    return QueryStopwatch() if opengl.is_in_use() else WaitingStopwatch()
