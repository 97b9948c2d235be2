"""Hooks the viewport's session into Blender's drawing, updates and file loading."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import bpy
import gpu
from bpy.app.handlers import persistent

from ..registry import Registry
from . import annotation_layers, overlays, statistics, vr

if TYPE_CHECKING:
    from .scene_cache import ViewportContents
    from .session import ViewportSession

_POLL_SECONDS = 0.005

session: ViewportSession | None = None
_scene_colours: gpu.types.GPUFrameBuffer | None = None


def open_session() -> ViewportSession:
    """The session, which is made on first use."""
    global session
    if session is None:
        from .session import ViewportSession

        session = ViewportSession()
    return session


def contents(context: bpy.types.Context) -> ViewportContents:
    """What the context's viewport shows."""
    depsgraph = context.evaluated_depsgraph_get()
    return open_session().scene_cache(depsgraph).contents(depsgraph, context.space_data)


@persistent
def close_session(*_args: Any) -> None:
    """End the sorter's thread and free everything on the GPU."""
    global session, _scene_colours
    if bpy.app.timers.is_registered(_follow_up):
        bpy.app.timers.unregister(_follow_up)
    if session:
        session.close()
    session = _scene_colours = None


def _before_scene() -> None:
    # Only here is the scene's own frame buffer the active one; afterwards it is the overlay's.
    global _scene_colours
    _scene_colours = gpu.state.active_framebuffer_get() if bpy.data.pointclouds else None
    if _scene_colours:
        open_session().before_scene(bpy.context)


def _after_scene() -> None:
    if not bpy.data.pointclouds:
        close_session()
        return
    open_session().after_scene(bpy.context, _scene_colours)
    if open_session().drawn_here(bpy.context):
        annotation_layers.draw(bpy.context)
    if not bpy.app.timers.is_registered(_follow_up):
        bpy.app.timers.register(_follow_up, first_interval=_POLL_SECONDS)


def _in_headset() -> None:
    if bpy.data.pointclouds:
        vr.draw(bpy.context, open_session())


def _over_region() -> None:
    if session and session.drawn_here(bpy.context):
        overlays.draw(bpy.context)
        statistics.draw(bpy.context, session)
        session.after_region(bpy.context)


def _follow_up() -> float | None:
    """The timer that asks for redraws until every view is settled."""
    return None if session is None or session.follow_up() else _POLL_SECONDS


@persistent
def _scene_updated(_scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph) -> None:
    # A render's depsgraph reports here too, from another thread, and has no cache.
    if session and (scene_cache := session.scene_caches.get(depsgraph.as_pointer())):
        scene_cache.note_updates(depsgraph)


def register(registry: Registry) -> None:
    registry.callback(close_session)
    registry.add_handlers(
        depsgraph_update_post=_scene_updated,
        frame_change_post=_scene_updated,
        load_pre=close_session,
    )
    space = bpy.types.SpaceView3D
    for drawer, region, when in (
        (_before_scene, "WINDOW", "PRE_VIEW"),
        (_after_scene, "WINDOW", "POST_VIEW"),
        (_over_region, "WINDOW", "POST_PIXEL"),
        (_in_headset, "XR", "POST_VIEW"),
    ):
        handle = space.draw_handler_add(drawer, (), region, when)
        registry.callback(space.draw_handler_remove, handle, region)
