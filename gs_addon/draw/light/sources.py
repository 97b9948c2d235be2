"""Finds which lamps light a capture, and which maps shade it from each."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from ...lighting import constants
from ...lighting.casters import MeshLayer, Role, extent_of_caught, mesh_layers, past_splats, role_of
from ...lighting.map_cameras import Extent
from ...lighting.scene import Capture, Lamp, Link, LitScene, MeshCaster, channels_of
from .points import Shadow, Source
from .preparing import Needs, caster_needs, casters_key
from .shadow_maps import Clouds, Group, MapDrawer
from .volumes import VolumeShadow, densities_of


def _casting(scene: LitScene) -> Iterator[Capture]:
    return (each for each in scene.captures.values() if each.casts_shadows and each.is_shown)


def needs_of(scene: LitScene, receivers: Sequence[Capture]) -> Needs:
    """The casters that shade some of a scene's captures."""
    needs, casting = Needs(), [capture.instance for capture in _casting(scene)]
    found = [scene.lights_of(each) for each in receivers]
    for index, budget in enumerate((constants.LAMP_CASTERS, constants.SKY_CASTERS)):
        needs |= caster_needs(casting, budget) if any(each[index] for each in found) else {}
    return needs


class MeshLayers:
    """Keeps a scene's meshes sorted into layers while only lamps change."""

    def __init__(self) -> None:
        self._meshes: Sequence[MeshCaster] = ()
        self._found: dict[Link, list[MeshLayer]] = {}

    def get(self, meshes: Sequence[MeshCaster], blockers: Link) -> list[MeshLayer]:
        if meshes is not self._meshes:
            self._meshes, self._found = meshes, {}
        if blockers not in self._found:
            self._found[blockers] = mesh_layers(meshes, blockers)
        return self._found[blockers]


class _Clouds(NamedTuple):
    clouds: Clouds
    key: Hashable  # equal for as long as they are
    extent: Extent | None  # of those whose shadows are caught


class SourceFinder:
    """For one state of a scene, whose `needs_of` are all `ready`."""

    def __init__(
        self, scene: LitScene, ready: Mapping[Hashable, Any], drawer: MapDrawer, layers: MeshLayers
    ) -> None:
        self._scene, self._ready, self._drawer, self._layers = scene, ready, drawer, layers
        self._clouds: dict[Hashable, _Clouds] = {}
        self._densities = densities_of(scene.volumes)

    def sources(self, capture: Capture, extent: Extent) -> tuple[list[Source], list[Source]]:
        """Those of its lamps, and those of the world. `extent` is its own."""

        def source(lamp: Lamp, is_sky: bool) -> Source:
            side = constants.SKY_SIDE if is_sky else constants.LAMP_SIDE
            budget = constants.SKY_CASTERS if is_sky else constants.LAMP_CASTERS
            is_blocked = not is_sky or (capture.response.scene_light and any(lamp.power))
            own = self._clouds_for(capture, lamp.blockers, "SPLATS", budget)
            splats = {(extent, own.key): Group(extent, False, clouds=own.clouds)}
            objects: dict[Hashable, Group] = {
                layer.key: Group(layer.extent, True, layer.opacity, meshes=layer.meshes)
                for layer in self._layers.get(self._scene.meshes, lamp.blockers)
            }
            caught = self._clouds_for(capture, lamp.blockers, "CAUGHT", budget)
            if caught.extent:
                objects[caught.key] = Group(caught.extent, True, clouds=caught.clouds)
            sharper = past_splats(lamp, side, is_sky, capture)
            of_splats = self._shadow(*sharper, splats) if is_blocked and own.clouds else None
            of_objects = self._shadow(lamp, side, objects) if objects else None
            volumes = self._scene.volumes_before(lamp)
            of_volumes = VolumeShadow(lamp, volumes, is_sky, self._densities) if volumes else None
            return Source(lamp, of_splats, of_objects, of_volumes)

        lamps, sky = self._scene.lights_of(capture)
        return [source(lamp, False) for lamp in lamps], [source(sun, True) for sun in sky]

    def _shadow(self, lamp: Lamp, side: int, groups: Mapping[Any, Group]) -> Shadow:
        draw = partial(self._drawer.draw, lamp, side, list(groups.values()))
        channels = channels_of(each.opacity for each in groups.values())
        return Shadow((lamp.geometry, side, *groups), draw, channels)

    def _clouds_for(self, receiver: Capture, blockers: Link, role: Role, budget: int) -> _Clouds:
        if (asked := (receiver.response, blockers, role, budget)) not in self._clouds:
            instances = [
                each.instance
                for each in _casting(self._scene)
                if blockers.has(each.owner) and role_of(each, receiver) == role
            ]
            clouds = [(self._ready[casters_key(i, budget)], i.object_to_world) for i in instances]
            key = frozenset((casters.serial, matrix.tobytes()) for casters, matrix in clouds)
            extent = extent_of_caught(instances) if instances and role == "CAUGHT" else None
            self._clouds[asked] = _Clouds(clouds, key, extent)
        return self._clouds[asked]
