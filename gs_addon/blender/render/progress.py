"""Shows our progress in a render engine, and stops when the user stops that."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from typing import TypeVar

import bpy

from ...core import feedback

Result = TypeVar("Result")


class _CancelledError(Exception):
    pass


@contextmanager
def shown_by(engine: bpy.types.RenderEngine) -> Iterator[None]:
    shown = ""

    def show(done: float) -> None:
        nonlocal shown
        if engine.test_break():
            raise _CancelledError
        engine.update_progress(done)
        if (status := f"Gaussian splats, {done:.0%}") != shown:  # each is a line in a farm's log
            engine.update_stats("", shown := status)

    with suppress(_CancelledError), feedback.listening(progress=show):
        yield


def on_another_thread(work: Callable[[], Result]) -> Result:
    """Wait for the work, and pass its progress on.

    numba and failed imports keep the frames that called them alive. If one of those holds Cycles'
    engine when Blender frees it, all of its memory leaks.
    """
    done, stop = [0.0], threading.Event()

    def note(share: float) -> None:
        if stop.is_set():
            raise _CancelledError
        done[0] = share

    def run() -> Result:
        with feedback.listening(progress=note):
            return work()

    with ThreadPoolExecutor(1, "gs_addon.render") as executor:
        try:
            future = executor.submit(run)
            while not wait([future], 0.1).done:
                feedback.progress(done[0])
            return future.result()
        finally:
            stop.set()
