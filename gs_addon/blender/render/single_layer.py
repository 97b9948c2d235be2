"""Render Single Layer, which skips every other scene and composites their last results.

Nothing tells a handler that the operator was given a `layer`, so every render starts by having each
helper make a blank result. If the helper has not replaced it when Blender says "Compositing", just
before it reads them, we fill it in. Blender holds a lock meanwhile, which is why the helper cannot
simply be rendered then.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import bpy
from bpy.app.handlers import persistent

from ..registry import Registry
from . import cameras, engine, failure, helper, job, main_thread


@contextmanager
def _without_handlers() -> Iterator[None]:
    """Other people's scripts would take a blank result for the end of the user's render."""
    names = (n for n in dir(bpy.app.handlers) if n.startswith(("render_", "frame_change_")))
    lists = [getattr(bpy.app.handlers, name) for name in names]
    kept = [handlers.copy() for handlers in lists]
    for handlers in lists:
        handlers.clear()
    try:
        yield
    finally:
        for handlers, own in zip(lists, kept, strict=True):
            handlers[:0] = own


@persistent
def _start(scene: bpy.types.Scene, _: object = None) -> None:
    current = job.current()
    if current and current.scene == scene.original:
        main_thread.call(lambda: _make_blank_results(current))


def _make_blank_results(current: job.Job) -> None:
    render = current.scene.render
    size = cameras.border_of(render)[2:] if render.use_crop_to_border else cameras.full_size(render)
    current.wants_blank_results = True
    try:
        for source in {source for source, _ in current.wanted}:
            drawer = helper.find(source)
            drawer.render.resolution_x, drawer.render.resolution_y = size
            with _without_handlers():
                bpy.ops.render.render(scene=drawer.name)
    finally:
        current.wants_blank_results = False


@persistent
def _before_compositing(status: str, _: object = None) -> None:
    current = job.current()
    if not (current and current.blank_results and status.endswith("Compositing")):
        return
    for source, layer in current.takes:
        if source in current.blank_results:
            try:
                engine.fill(current.blank_results[source], current, source, layer)
            except Exception as error:  # noqa: BLE001
                # The render cannot be stopped from here, so the frame shows that it is wrong.
                failure.report(error)
                failure.paint(current.blank_results[source].layers[layer])


def register(registry: Registry) -> None:
    registry.add_handlers(render_init=_start, render_stats=_before_compositing)
