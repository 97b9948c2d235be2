"""Runs a fit on a thread, with progress, a live preview, and Esc to keep the result so far."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, cast

import bpy

from ...core import feedback
from ...core.errors import SplatError
from ...core.splats import Splats

if TYPE_CHECKING:
    from ...fit import Trainer, Watch

    Work = Callable[[Watch | None], Any]  # gives what `finish` takes

_TICK = 0.1  # seconds
_PACE_SECONDS = 3.0  # over which the time left is estimated
_PREVIEW_SECONDS = 1.0  # between previews, and ten times as long as the last one took


class FitJob:
    """A fit on its thread, and the state that Blender reads. The thread never touches bpy."""

    def __init__(self, title: str, work: Work) -> None:
        self.title = title
        self.done = 0.0
        self._detail = "Preparing"
        self._mark: tuple[float, int] | None = None  # a recent time, and the steps done by then
        self._left = ""
        self.warnings: list[str] = []
        self.preview: Splats | None = None
        self.preview_due = 0.0
        self.fetch_seconds = 0.0  # that the preview took to come from the GPU
        self.stop = threading.Event()
        self._is_fitting = False
        self._thread = ThreadPoolExecutor(1, "gs_addon.fit")
        self.result: Future[Any] = self._thread.submit(self._run, work)

    @property
    def detail(self) -> str:
        return "Stopping" if self.stop.is_set() else self._detail  # a first fit may be compiling

    def end(self) -> None:
        self.stop.set()
        self._thread.shutdown()

    def _run(self, work: Work) -> Any:
        _job.set(self)
        with feedback.listening(self.warnings.append, self._progress):
            return work(self._watch)

    def _progress(self, done: float) -> None:
        self.done = done
        if self.stop.is_set() and not self._is_fitting:
            raise CancelledError  # there is nothing to keep yet

    def _watch(self, trainer: Trainer) -> bool:
        self._is_fitting = True
        steps = f"Step {trainer.steps_done:,} of {trainer.settings.steps:,}"
        self._detail = f"{steps}, {len(trainer.backend):,} splats{self._time_left(trainer)}"
        if (now := time.monotonic()) >= self.preview_due:
            self.preview_due = float("inf")
            splats = trainer.splats()
            self.fetch_seconds, self.preview = time.monotonic() - now, splats
        return not self.stop.is_set()

    def _time_left(self, trainer: Trainer) -> str:
        """Extrapolate from the last few seconds, since steps slow down as the splats multiply."""
        now, done = time.monotonic(), trainer.steps_done
        began, first = self._mark = self._mark or (now, done)
        if now - began >= _PACE_SECONDS:
            seconds = (now - began) / (done - first) * (trainer.settings.steps - done)
            self._mark, self._left = (now, done), f", about {math.ceil(seconds / 60):,} min left"
        return self._left

    def set_stage(self, stage: str) -> None:
        self._detail = stage


running: list[FitJob] = []
_job: ContextVar[FitJob | None] = ContextVar("job", default=None)


def show_stage(stage: str) -> None:
    """Say what this thread's job is doing before its first step."""
    if job := _job.get():
        job.set_stage(stage)


class WM_OT_gaussian_splat_stop_fit(bpy.types.Operator):
    """Stop fitting, and keep the result so far"""

    bl_idname = "wm.gaussian_splat_stop_fit"
    bl_label = "Stop"
    bl_options = {"INTERNAL"}

    def execute(self, _context: bpy.types.Context) -> set[str]:
        for job in running:
            job.stop.set()
        return {"FINISHED"}


class BackgroundFit:
    """Runs an operator's fit as a modal job. Write `show`, and end `execute` with `start`."""

    bl_label: str
    options: Any
    report: Any

    def show(self, context: bpy.types.Context, splats: Splats) -> None:
        """Put a preview or the result in the scene. The user may have undone or deleted things."""
        raise NotImplementedError

    def finish(self, context: bpy.types.Context, result: Any) -> None:
        """Take what the work gave, which unless this is overridden is splats to `show`."""
        self.show(context, result)

    def start(self, context: bpy.types.Context, work: Work) -> set[str]:
        """Start the job or, when a script calls the operator, do all the work before returning."""
        if bpy.app.background or not self.options.is_invoke or self.options.is_repeat:
            self.finish(context, work(None))
            return {"FINISHED"}
        self._job = FitJob(self.bl_label, work)
        running.append(self._job)
        self._timer = context.window_manager.event_timer_add(_TICK, window=context.window)
        context.window_manager.modal_handler_add(cast(bpy.types.Operator, self))
        return {"RUNNING_MODAL"}

    def modal(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        job = self._job
        if event.type == "ESC" and event.value == "PRESS":
            job.stop.set()
            return {"RUNNING_MODAL"}
        if event.type != "TIMER":
            return {"PASS_THROUGH"}
        # Our text hides reports, and a user may rather stop than wait for a slow or poor fit.
        note = f". Note: {job.warnings[-1]}" if job.warnings else ""
        status = f"{job.title}: {job.done:.0%}. {job.detail}. Press Esc to stop{note}"
        _show_status(context, status)
        # Replacing a cloud's data would pull it from under a render or an edit.
        if bpy.app.is_job_running("RENDER") or context.mode == "EDIT_POINTCLOUD":
            return {"PASS_THROUGH"}
        try:
            if job.result.done():
                self.cancel(context)
                for warning in job.warnings:
                    self.report({"WARNING"}, warning)
                self.finish(context, job.result.result())
                return {"FINISHED"}
            if job.preview is not None:
                self._show_preview(context, job.preview)
        except BaseException as error:
            self.cancel(context)
            if not isinstance(error, SplatError | CancelledError):
                raise
            if isinstance(error, SplatError):
                self.report({"ERROR"}, str(error))
            return {"FINISHED"}  # what has changed so far needs an undo step
        return {"PASS_THROUGH"}

    def cancel(self, context: bpy.types.Context) -> None:
        """End the job. Blender also calls this, when it opens another file or quits."""
        if self._job in running:
            running.remove(self._job)
            self._job.end()
            context.window_manager.event_timer_remove(self._timer)
            _show_status(context, None)

    def _show_preview(self, context: bpy.types.Context, splats: Splats) -> None:
        began = time.monotonic()
        self.show(context, splats)
        self._job.preview = None
        seconds = time.monotonic() - began + self._job.fetch_seconds
        self._job.preview_due = began + max(_PREVIEW_SECONDS, 10 * seconds)


def _show_status(context: bpy.types.Context, text: str | None) -> None:
    if context.workspace:
        context.workspace.status_text_set(text)
    for window in context.window_manager.windows:
        for area in window.screen.areas:
            for region in area.regions:
                if area.type == "VIEW_3D" and region.type == "UI":
                    region.tag_redraw()
