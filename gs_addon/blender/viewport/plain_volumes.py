"""Has Workbench draw its volumes alone, so that the composite can put them before the splats.

In Blender's own picture they are already mixed with the meshes behind them. A fully transparent
X-ray leaves those out, and still ends each volume where a mesh cuts it.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import bpy
import gpu
from mathutils import Matrix

from ...draw import layout
from ...draw.fog import FogPicture, ViewFog
from ...draw.frame_inputs import FrameInputs


class PlainVolumes:
    """Keeps the picture of one view."""

    def __init__(self) -> None:
        self._target: gpu.types.GPUOffScreen | None = None
        self._inputs: FrameInputs | None = None

    def draw(
        self,
        context: bpy.types.Context,
        region: bpy.types.Region,
        inputs: FrameInputs,
        fog: ViewFog,
    ) -> None:
        """Give `fog` a new picture, if it needs one.

        Blender must not be drawing a scene itself. In Rendered shading it must not be drawing the
        region at all, because a change of shading frees the region's buffers.
        """
        if fog.drawn and self._inputs and self._inputs.same_as(inputs):
            return
        self._inputs, view, space = inputs, inputs.viewpoint, context.space_data
        size = view.width, view.height
        if not (self._target and (self._target.width, self._target.height) == size):
            self._target = gpu.types.GPUOffScreen(*size, format="RGBA16F")
        x_ray = {"show_xray": True, "xray_alpha": 0, "show_object_outline": False}
        with _having(space.shading, type="SOLID", **x_ray), _having(space.overlay, show_overlays=0):
            scene, matrices = context.scene, (Matrix(view.view), Matrix(view.projection))
            self._target.draw_view3d(
                scene, context.view_layer, space, region, *matrices, draw_background=False
            )
        texture = self._target.texture_color
        fog.drawn = FogPicture(layout.FOG_DRAWN, texture, view.camera, (0, 0, 0, 0))
        fog.is_new = True


@contextmanager
def _having(owner: Any, **values: object) -> Iterator[None]:
    with ExitStack() as undo:
        for name, value in values.items():
            if (before := getattr(owner, name)) != value:
                undo.callback(setattr, owner, name, before)
                setattr(owner, name, value)
        yield
