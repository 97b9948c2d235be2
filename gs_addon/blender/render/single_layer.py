"""Render Single Layer, which skips every other scene and composites their last results.

So such a render starts by having each helper make a blank result. Blender says "Compositing" just
before it reads them, and that is when we fill them in. It holds a lock meanwhile, which is why the
helper cannot simply be rendered then.
"""

import traceback

import bpy
from bpy.app.handlers import persistent

from . import cameras, engine, failure, helper, job, main_thread


def _may_be_single(scene: bpy.types.Scene) -> bool:
    """The operator's `layer` has the same effect. A needless yes only costs a moment."""
    windows = bpy.context.window_manager.windows
    running = (operator for window in windows for operator in window.modal_operators)
    # When a script calls the operator, its own text is the only trace of the arguments.
    constants = (c for frame, _ in traceback.walk_stack(None) for c in frame.f_code.co_consts)
    keywords = (c for c in constants if isinstance(c, tuple))
    return (
        scene.render.use_single_layer
        or any(op.bl_idname == "RENDER_OT_render" and op.properties.layer for op in running)
        or any("layer" in names for names in keywords)
    )


@persistent
def _start(scene: bpy.types.Scene, _: object = None) -> None:
    current = job.current()
    if current and current.scene == scene.original:
        main_thread.call(lambda: _make_blank_results(current))


def _make_blank_results(current: job.Job) -> None:
    if not _may_be_single(current.scene):
        return
    render = current.scene.render
    size = cameras.border_of(render)[2:] if render.use_crop_to_border else cameras.full_size(render)
    current.wants_blank_results = True
    try:
        for source in {source for source, _ in current.wanted}:
            drawer = helper.find(source)
            drawer.render.resolution_x, drawer.render.resolution_y = size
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


def register() -> None:
    bpy.app.handlers.render_init.append(_start)
    bpy.app.handlers.render_stats.append(_before_compositing)


def unregister() -> None:
    bpy.app.handlers.render_init.remove(_start)
    bpy.app.handlers.render_stats.remove(_before_compositing)
