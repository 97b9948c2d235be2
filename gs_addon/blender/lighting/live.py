"""Reads the light of a scene for viewports, which work it out on the GPU, and for their cards."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import TYPE_CHECKING, Any

import bpy

from ...core import feedback
from ...core.instance import Instance
from ...lighting.scene import LitScene
from ...lighting.solids import with_sides
from ..evaluated import Reader
from ..render.view_transform import ViewSettings
from ..updates import updates_of
from . import final, lamps, reading
from .blockers import MeshReader

if TYPE_CHECKING:
    from ...lighting.relighter import Relighter


def is_lit(space: Any, scene: bpy.types.Scene) -> bool:
    """Whether a viewport shows the light."""
    is_asked = space.shading.type == "SOLID" and scene.gaussian_splat_view.light_in_solid
    return is_asked or space.shading.type in {"MATERIAL", "RENDERED"}


class LightReader:
    """Keeps the `LitScene` of one depsgraph, and reads again only what updates may have changed."""

    def __init__(self, clouds: Reader) -> None:
        """Its owner tells `clouds` of updates."""
        self._clouds, self._meshes = clouds, MeshReader()
        self._scene: LitScene | None = None
        self._stale = {"lamps", "objects", "world"}
        self._world, self._frame = 0, 0.0  # its session ID, and the time

    def note_updates(self, depsgraph: bpy.types.Depsgraph) -> None:
        self._meshes.forget_updated(depsgraph)
        for _geometry, _transform, block in updates_of(depsgraph, with_shading=True):
            if isinstance(block, bpy.types.Material | bpy.types.NodeTree):
                self._meshes.volumes.forget_materials()
            if isinstance(getattr(block, "data", block), bpy.types.Light):
                self._stale.add("lamps")
            elif isinstance(block, bpy.types.World | bpy.types.NodeTree | bpy.types.Image):
                self._stale |= {"objects", "world"}
            elif self._scene or not _is_unlit_object(block, depsgraph):
                self._stale.add("objects")

    def scene(self, depsgraph: bpy.types.Depsgraph) -> LitScene | None:
        """The same object until anything changes, or None if light changes no capture."""
        stale, self._stale, last = self._stale, set(), self._scene
        world = depsgraph.view_layer.world_override or depsgraph.scene.world
        if self._world != (world_id := world.session_uid if world else 0):
            stale |= {"objects", "world"}
        if self._frame != (frame := depsgraph.scene.frame_current_final) and last:
            stale.add("objects")  # a sequence plays without any update
        self._world, self._frame = world_id, frame
        if "objects" in stale:
            self._scene = None
            if reading.has_lit_captures(depsgraph):
                captures = {
                    reading.key_of(found): reading.capture_of(found, depsgraph)
                    for found in self._clouds.instances(depsgraph)
                }
                sky = last.sky if last and last.sky and "world" not in stale else None
                with feedback.listening(warn=lambda _: None):  # a render says it once
                    self._scene = reading.scene_of(depsgraph, captures, self._meshes, sky)
        elif stale and last and any(each.response.needs_lamps for each in last.captures.values()):
            with feedback.listening(warn=lambda _: None):
                self._scene = with_sides(last._replace(lamps=lamps.lamps_of(depsgraph)))
        return self._scene


def _is_unlit_object(block: bpy.types.ID, depsgraph: bpy.types.Depsgraph) -> bool:
    if not isinstance(block, bpy.types.Object):
        return False
    is_cloud = block.type == "POINTCLOUD"
    return not is_cloud or reading.response_of(block.evaluated_get(depsgraph)).changes_nothing


class CardLight:
    """Lights the captures that cards are made from, with the kernels of a final render."""

    def __init__(self, clouds: Reader) -> None:
        self.reader = LightReader(clouds)
        self._relighter: Relighter | None = None

    def job(self, depsgraph: bpy.types.Depsgraph) -> Callable[[], dict[Hashable, Instance]]:
        """A function for another thread, which gives the lit captures by `reading.key_of`."""
        if not (scene := self.reader.scene(depsgraph)):
            self._relighter = None
            return dict
        viewer = final.viewer_of(depsgraph.scene.camera, depsgraph)
        colours = reading.colours_of(ViewSettings.on_screen(depsgraph.scene))
        return partial(self._relit, scene, viewer, colours)

    def _relit(self, *inputs: Any) -> dict[Hashable, Instance]:
        from ...lighting.relighter import Relighter

        self._relighter = self._relighter or Relighter()
        return self._relighter.relit(*inputs)
