"""Times work on the GPU, which the `gpu` module cannot do."""

import time
from collections.abc import Callable

from . import opengl
from .quality import Detail

_SECONDS_BETWEEN = 2.0


class Stopwatch:
    """On OpenGL it uses a timer query. Elsewhere it has to wait for the GPU before and after.

    Either holds Blender up, the query less so, and so only one run in many is timed.
    """

    def __init__(self) -> None:
        self._timed_at = -_SECONDS_BETWEEN
        self._pending: tuple[Detail, Callable[[], float | None]] | None = None

    def run(
        self, work: Callable[[], None], wait: Callable[[], None], detail: Detail, urgent: bool
    ) -> None:
        if self._pending or not (urgent or time.perf_counter() > self._timed_at + _SECONDS_BETWEEN):
            work()
            return
        if opengl.is_in_use():
            query = opengl.TimerQuery()
            with query.timing():
                work()
            self._pending = detail, query.take_seconds
        else:
            wait()
            started = time.perf_counter()
            work()
            wait()
            seconds = time.perf_counter() - started
            self._pending = detail, lambda: seconds
        self._timed_at = time.perf_counter()

    def take(self) -> tuple[Detail, float] | None:
        """The detail and the seconds of a run whose timing has come in since the last call."""
        if self._pending is None or (seconds := self._pending[1]()) is None:
            return None
        detail, self._pending = self._pending[0], None
        return detail, seconds
