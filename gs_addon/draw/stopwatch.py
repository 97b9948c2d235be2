"""Times work on the GPU, which the `gpu` module cannot do."""

import ctypes
import time
from collections.abc import Callable
from typing import Any

import gpu

_SECONDS_BETWEEN_WAITS = 1.0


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
        from OpenGL.raw.GL.VERSION import GL_1_5, GL_3_3

        self._gl, self._elapsed = GL_1_5, GL_3_3.GL_TIME_ELAPSED
        self._query = ctypes.c_uint()
        self._tag: Any = None

    def run(
        self, work: Callable[[], None], wait: Callable[[], None], tag: Any, urgent: bool
    ) -> None:
        if self._query.value:
            work()
            return
        self._gl.glGenQueries(1, ctypes.byref(self._query))
        self._gl.glBeginQuery(self._elapsed, self._query.value)
        try:
            work()
        finally:
            self._gl.glEndQuery(self._elapsed)
        self._tag = tag

    def take(self) -> tuple[Any, float] | None:
        if not self._query.value or not self._ask(self._gl.GL_QUERY_RESULT_AVAILABLE):
            return None
        nanoseconds = self._ask(self._gl.GL_QUERY_RESULT)
        self._gl.glDeleteQueries(1, ctypes.byref(self._query))
        self._query.value = 0
        return self._tag, nanoseconds / 1e9

    def _ask(self, name: int) -> int:
        answer = ctypes.c_uint()
        self._gl.glGetQueryObjectuiv(self._query.value, name, ctypes.byref(answer))
        return answer.value


def new_stopwatch() -> WaitingStopwatch | QueryStopwatch:
    return QueryStopwatch() if gpu.platform.backend_type_get() == "OPENGL" else WaitingStopwatch()
