"""Draws splats in a VR session. It follows Blender's source, and has not met a headset.

Blender calls `XR` handlers once for each eye, with the overlay's frame buffer bound and the eye's
matrices on the stack, and only while the session shows custom overlays.
"""

from __future__ import annotations

from types import SimpleNamespace
from typing import TYPE_CHECKING, cast

import bpy
import gpu
import numpy as np

if TYPE_CHECKING:
    from .session import ViewportSession


def draw(context: bpy.types.Context, session: ViewportSession, is_overlay: bool = True) -> None:
    """Draw one eye. Both share a renderer, and so an order."""
    from ...draw.frame_inputs import Viewpoint
    from .session import HEADSET

    manager = context.window_manager
    if getattr(context.space_data, "mirror_xr_session", False):
        return  # a viewport that mirrors the headset has drawn its splats already
    spaces = (a.spaces.active for s in bpy.data.screens for a in s.areas if a.type == "VIEW_3D")
    # The session has no space of its own that Python can ask what is visible.
    if (space := next(spaces, None)) is None:
        return
    settings, depsgraph = manager.xr_session_settings, manager.windows[0].view_layer.depsgraph
    overlay = SimpleNamespace(
        show_overlays=True,
        show_outline_selected=settings.show_selection,
        grid_scale=1,
        grid_subdivisions=10,
        **dict.fromkeys(("show_floor", "show_axis_x", "show_axis_y"), settings.show_floor),
    )
    look = cast(bpy.types.SpaceView3D, SimpleNamespace(shading=settings.shading, overlay=overlay))
    matrices = gpu.matrix.get_model_view_matrix(), gpu.matrix.get_projection_matrix()
    *_, width, height = gpu.state.viewport_get()
    viewpoint = Viewpoint(np.array(matrices[0]), np.array(matrices[1]), width, height)
    inputs = session.scene_cache(depsgraph).frame_inputs(
        depsgraph, cast(bpy.types.SpaceView3D, space), viewpoint, is_overlay, look
    )
    if renderer := session.update(HEADSET, inputs, depsgraph.scene):
        renderer.show()
