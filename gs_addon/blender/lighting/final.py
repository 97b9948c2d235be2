"""Lights the captures of a final render."""

from collections.abc import Hashable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import bpy
import numpy as np

from ...core.instance import Instance
from ...core.splats import Splats
from ...lighting.scene import Capture, Viewer
from ..evaluated import Found, Reader
from ..render.view_transform import ViewSettings
from . import reading

if TYPE_CHECKING:
    from ...lighting.relighter import Relighter


class LayerLighting:
    """For one view layer, from frame to frame."""

    def __init__(self) -> None:
        self._relighter: Relighter | None = None
        self._captures: dict[Hashable, Capture] = {}
        self.relit: dict[Hashable, Instance] = {}

    def update(
        self,
        depsgraph: bpy.types.Depsgraph,
        camera: bpy.types.Object | None,
        reader: Reader,
        settings: ViewSettings,
    ) -> None:
        """Light the frame itself."""
        self.relit = {}
        if not reading.has_lit_captures(depsgraph):
            return
        from ...lighting.relighter import Relighter

        self._captures = {
            reading.key_of(found): reading.capture_of(found, depsgraph)
            for found in reader.instances(depsgraph)
        }
        self._relighter = self._relighter or Relighter()
        scene = reading.scene_of(depsgraph, self._captures, reading.MeshReader())
        colours = reading.colours_of(settings)
        self.relit = self._relighter.relit(scene, viewer_of(camera, depsgraph), colours)

    def applied(self, found: Found) -> Found:
        """With the light of the frame, also at another step of its motion blur."""
        if not self.relit or (key := reading.key_of(found)) not in self.relit:
            return found
        relit, instance = self.relit[key], found.instance
        splats, is_same = relit.splats, instance.splats is self._captures[key].instance.splats
        if not is_same and len(instance.splats) == len(splats):
            splats = replace(instance.splats, sh=splats.sh)
        look, light = instance.appearance.ungraded(), relit.pixel_light
        return found._replace(
            instance=replace(instance, splats=splats, appearance=look, pixel_light=light)
        )


def lit_now(depsgraph: bpy.types.Depsgraph) -> dict[Any, Splats]:
    """By `reading.Key`, the splats that light changes, as the scene's camera would show them."""
    lighting, scene = LayerLighting(), depsgraph.scene
    lighting.update(depsgraph, scene.camera, Reader(), ViewSettings.on_screen(scene))
    return {key: instance.splats for key, instance in lighting.relit.items()}


def viewer_of(camera: bpy.types.Object | None, depsgraph: bpy.types.Depsgraph) -> Viewer:
    if camera is None:
        return Viewer((0.0, 0.0, 1.0), is_distant=True)
    evaluated = camera.evaluated_get(depsgraph)
    is_orthographic = getattr(evaluated.data, "type", None) == "ORTHO"
    return Viewer.of(np.array(evaluated.matrix_world.normalized()), is_orthographic)
