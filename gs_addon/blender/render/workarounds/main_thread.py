"""Has the main thread change Blender's data for a render's thread, which must not. For 4.5 to 5.3.

To quit, undo or open a file, the main thread waits for the render to end. So no wait is endless.
"""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from queue import SimpleQueue

import bpy

from ....core import feedback
from ...registry import Registry

_POLL_SECONDS, _POLL_SECONDS_IN_RENDERS = 0.05, 0.002
_PATIENCE_SECONDS, _SHORT_PATIENCE_SECONDS = 60, 3
_STEP_PATIENCE_SECONDS = 0.3

_waiting: SimpleQueue[tuple[Callable[[], object], Future[None]]] = SimpleQueue()
_is_leaving = threading.Event()  # the file, or Blender
_is_blocked = threading.Event()  # the main thread has not answered since a step gave up on it


def is_current() -> bool:
    return threading.current_thread() is threading.main_thread()


def call(work: Callable[[], object]) -> None:
    """Wait for the work to be done. If this raises `TimeoutError`, it never will be."""
    done = _submit(work)
    try:
        _wait(done, _PATIENCE_SECONDS)
    finally:
        done.cancel()
    if done.cancelled():
        raise TimeoutError("Blender's main thread did not answer")
    done.result()


def call_in_step(work: Callable[[], object]) -> None:
    """In a step of motion blur: do the work on this thread, if the main thread does not take it.

    EEVEE and Grease Pencil hold the GPU while they step. A main thread that wants to draw then
    waits until they have finished, and meanwhile touches no data.
    """
    done = _submit(work)
    try:
        _wait(done, 0 if _is_blocked.is_set() else _STEP_PATIENCE_SECONDS)
    finally:
        done.cancel()
    if done.cancelled():
        _is_blocked.set()
        work()
    else:
        done.result()


def call_eventually(work: Callable[[], object]) -> None:
    """Wait a little, and then leave the work for when the main thread is free."""
    if _wait(done := _submit(work), _SHORT_PATIENCE_SECONDS):
        done.result()


def _submit(work: Callable[[], object]) -> Future[None]:
    _waiting.put((work, done := Future[None]()))
    if is_current():
        _serve()
    return done


def _wait(done: Future[None], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not (done.done() or _is_leaving.is_set()) and time.monotonic() < deadline:
        if not wait([done], 0.1).done:
            feedback.progress(0)  # which raises once the user has stopped our engine
    return done.done()


def serve_for(seconds: float) -> None:
    """Do the waiting work on the main thread, while that itself waits for a render."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        time.sleep(_serve())


def _before_leaving(*_: object) -> None:
    _serve()
    _is_leaving.set()


def _serve() -> float:
    _is_leaving.clear()
    _is_blocked.clear()
    while not _waiting.empty():
        work, done = _waiting.get()
        if done.set_running_or_notify_cancel():
            try:
                work()
            except Exception as error:  # noqa: BLE001 (raised again in the thread that asked)
                done.set_exception(error)
            else:
                done.set_result(None)
    return _POLL_SECONDS_IN_RENDERS if bpy.app.is_job_running("RENDER") else _POLL_SECONDS


def register(registry: Registry) -> None:
    bpy.app.timers.register(_serve, persistent=True)
    registry.own_timers(_serve)
    registry.add_handlers(load_pre=_before_leaving)
    # The bpy module calls this one only after Python has emptied our modules.
    if hasattr(bpy.app.handlers, "exit_pre") and bpy.app.binary_path:
        registry.add_handlers(exit_pre=_before_leaving)
