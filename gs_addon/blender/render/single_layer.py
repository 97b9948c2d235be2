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

from . import cameras, engine, failure, helper, job, result_file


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


def make_blanks(current: job.Job) -> None:
    render = current.scene.render
    size = cameras.border_of(render)[2:] if render.use_crop_to_border else cameras.full_size(render)
    current.wants_blanks = True
    try:
        for source in current.sources:
            drawer = helper.find(source)
            drawer.render.resolution_x, drawer.render.resolution_y = size
            with _without_handlers():
                drawer.frame_set(source.frame_current)  # for `helper.evaluated_source`
                bpy.ops.render.render(scene=drawer.name)
            current.slot = result_file.shown_slot()  # `blender -b` had no Render Result until now
    finally:
        current.wants_blanks = False


@persistent
def fill_blanks(status: str, _: object = None) -> None:
    current = job.current()
    if not (current and current.blanks and status.endswith("Compositing")):
        return
    for source, layer in current.frame.takes:
        if result := current.blanks.get(source):
            try:
                engine.fill(result, current, source, layer)
            except Exception as error:  # noqa: BLE001
                # The render cannot be stopped from here, so the frame shows that it is wrong.
                failure.report(error)
                failure.paint(result.layers[layer])
