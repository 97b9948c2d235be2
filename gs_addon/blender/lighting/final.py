"""Lights the captures of a final render."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import bpy
import numpy as np

from ...compositing.snapshot import LayerSnapshot
from ...core.instance import Instance
from ...core.splats import Splats
from ...lighting.scene import Colours, LitScene, MeshCaster, Viewer
from ..evaluated import Found, Reader
from ..render.view_transform import ViewSettings
from . import lamps, reading
from .blockers import blockers_of

if TYPE_CHECKING:
    from ...lighting.relighter import Relighter


class LayerLighting:
    """For one view layer, from frame to frame."""

    def __init__(self) -> None:
        self._relighter: Relighter | None = None
        self._scene = LitScene({})
        self._view: tuple[Viewer, Colours] | None = None
        self._steps: dict[float, list[MeshCaster]] = {}  # of motion blur
        self.relit: dict[Hashable, Instance] = {}

    def update(
        self,
        depsgraph: bpy.types.Depsgraph,
        camera: bpy.types.Object | None,
        reader: Reader,
        settings: ViewSettings,
    ) -> None:
        """Light the frame itself."""
        self.relit, self._scene, self._steps = {}, LitScene({}), {}
        if not reading.has_lit_captures(depsgraph):
            return
        from ...lighting.relighter import Relighter

        captures = {
            reading.key_of(found): reading.capture_of(found, depsgraph)
            for found in reader.instances(depsgraph)
        }
        self._relighter = self._relighter or Relighter()
        self._scene = reading.scene_of(depsgraph, captures, reading.MeshReader())
        self._view = viewer_of(camera, depsgraph), reading.colours_of(settings)
        self.relit = self._relighter.relit(self._scene, *self._view)

    def applied(self, found: Found) -> Found:
        """With the light of the frame, also at another step of its motion blur."""
        if not self.relit or (key := reading.key_of(found)) not in self.relit:
            return found
        instance = _in_light(found.instance, self._scene.captures[key].instance, self.relit[key])
        return found._replace(instance=replace(instance, appearance=instance.appearance.ungraded()))

    def add_motion(self, time: float, depsgraph: bpy.types.Depsgraph) -> None:
        """Note where the meshes are at a step of motion blur."""
        if not self._scene.meshes:
            return
        objects: Any = depsgraph.objects if lamps.is_for_cycles(depsgraph) else ()
        sharp = {obj.original.session_uid for obj in objects if not obj.cycles.use_motion_blur}
        meshes, _ = blockers_of(depsgraph, reading.MeshReader(), with_volumes=False)
        self._steps[time] = [each for each in meshes if each.owner not in sharp]

    def blurred(self, snapshot: LayerSnapshot) -> LayerSnapshot:
        """With the shadows of moving things blurred, once it has all its steps. Needs no bpy."""
        from ...compositing.moving_casters import MovingCasters

        if not (self.relit and snapshot.shutter and self._relighter and self._view):
            return snapshot
        if not (moving := MovingCasters(self._scene, snapshot, self._steps)).is_blurred:
            return snapshot
        relit = self._relighter.relit(self._scene, *self._view, moving.around)

        def changed(instances: Mapping[Hashable, Instance]) -> dict[Hashable, Instance]:
            lit = (key for key, each in instances.items() if each.pixel_light)
            return {
                **instances,
                **{k: _in_light(instances[k], self.relit[k], relit[k]) for k in lit},
            }

        samples = {
            t: replace(s, instances=changed(s.instances)) for t, s in snapshot.samples.items()
        }
        return replace(snapshot, samples=samples)


def _in_light(instance: Instance, before: Instance, relit: Instance) -> Instance:
    """With the colours of `relit`, which was made from `before`. It may be deformed."""
    splats = relit.splats
    if instance.splats is not before.splats and len(instance.splats) == len(splats):
        splats = replace(instance.splats, sh=splats.sh)
    return replace(instance, splats=splats, pixel_light=relit.pixel_light)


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
