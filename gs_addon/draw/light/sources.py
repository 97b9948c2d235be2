"""Finds which lamps light a capture, and which maps or trees shade it from each."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from ...core.instance import Instance
from ...lighting import constants
from ...lighting.casters import MeshLayer, Role, extent_of_caught, mesh_layers, own_side, role_of
from ...lighting.map_cameras import Extent
from ...lighting.scene import Capture, Lamp, Link, LitScene, MeshCaster, channels_of
from ..atlas import Atlas
from .points import Shadow, Source
from .preparing import Needs, caster_needs, casters_key, tree_key, tree_needs
from .shadow_maps import Clouds, Group, MapDrawer
from .trees import Blockers, Placed, TracedShadow
from .volumes import VolumeShadow, densities_of


def _casting(scene: LitScene) -> Iterator[Capture]:
    return (each for each in scene.captures.values() if each.casts_shadows and each.is_shown)


def needs_of(scene: LitScene, receivers: Sequence[Capture]) -> Needs:
    """The casters and trees that shade some of a scene's captures."""
    needs, casting = Needs(), [capture.instance for capture in _casting(scene)]
    found = [scene.lights_of(each) for each in receivers]
    if any(lamps for lamps, _ in found):
        needs |= caster_needs(casting)
    if any(sky for _, sky in found):
        needs |= tree_needs([*casting, *{each.mesh for each in scene.meshes}])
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
        self,
        scene: LitScene,
        ready: Mapping[Hashable, Any],
        drawer: MapDrawer,
        trees: Atlas,
        layers: MeshLayers,
    ) -> None:
        self._scene, self._ready, self._drawer = scene, ready, drawer
        self._trees, self._layers = trees, layers
        self._clouds: dict[Hashable, _Clouds] = {}
        self._blockers: dict[Hashable, Blockers | None] = {}
        self._densities = densities_of(scene.volumes)

    def sources(self, capture: Capture, extent: Extent) -> tuple[list[Source], list[Source]]:
        """Those of its lamps, and those of the world. `extent` is its own."""

        def of_lamp(lamp: Lamp) -> Source:
            own = self._clouds_for(capture, lamp.blockers, "SPLATS")
            splats = {(extent, own.key): Group(extent, False, clouds=own.clouds)}
            objects: dict[Hashable, Group] = {
                layer.key: Group(layer.extent, True, layer.opacity, meshes=layer.meshes)
                for layer in self._layers.get(self._scene.meshes, lamp.blockers)
            }
            caught = self._clouds_for(capture, lamp.blockers, "CAUGHT")
            if caught.extent:
                objects[caught.key] = Group(caught.extent, True, clouds=caught.clouds)
            of_splats = self._shadow(lamp, own_side(lamp, capture), splats) if own.clouds else None
            of_objects = self._shadow(lamp, constants.LAMP_SIDE, objects) if objects else None
            return Source(lamp, of_splats, of_objects, self._of_volumes(lamp))

        def of_sky(sun: Lamp) -> Source:
            is_blocked = capture.response.scene_light and any(sun.power)
            own = self._blockers_for(capture, sun.blockers, "SPLATS") if is_blocked else None
            objects = self._blockers_for(capture, sun.blockers, "CAUGHT")
            of_splats = TracedShadow(sun, own, of_objects=False) if own else None
            of_objects = TracedShadow(sun, objects, of_objects=True) if objects else None
            return Source(sun, of_splats, of_objects, self._of_volumes(sun))

        lamps, sky = self._scene.lights_of(capture)
        return [*map(of_lamp, lamps)], [*map(of_sky, sky)]

    def _shadow(self, lamp: Lamp, side: int, groups: Mapping[Any, Group]) -> Shadow:
        draw = partial(self._drawer.draw, lamp, side, list(groups.values()))
        channels = channels_of(each.opacity for each in groups.values())
        return Shadow((lamp.geometry, side, *groups), draw, channels)

    def _of_volumes(self, lamp: Lamp) -> VolumeShadow | None:
        volumes = self._scene.volumes_before(lamp)
        return VolumeShadow(lamp, volumes, self._densities) if volumes else None

    def _with_role(self, receiver: Capture, link: Link, role: Role) -> list[Instance]:
        linked = (each for each in _casting(self._scene) if link.has(each.owner))
        return [each.instance for each in linked if role_of(each, receiver) == role]

    def _clouds_for(self, receiver: Capture, link: Link, role: Role) -> _Clouds:
        if (asked := (receiver.response, link, role)) not in self._clouds:
            instances = self._with_role(receiver, link, role)
            clouds = [(self._ready[casters_key(i)], i.object_to_world) for i in instances]
            key = frozenset((casters.serial, matrix.tobytes()) for casters, matrix in clouds)
            extent = extent_of_caught(instances) if instances and role == "CAUGHT" else None
            self._clouds[asked] = _Clouds(clouds, key, extent)
        return self._clouds[asked]

    def _blockers_for(self, receiver: Capture, link: Link, role: Role) -> Blockers | None:
        """Meshes go with the captures whose shadows are caught."""
        if (asked := (receiver.response, link, role)) not in self._blockers:
            shapes = [
                Placed(self._ready[tree_key(each)], each.object_to_world[None], is_cloud=True)
                for each in self._with_role(receiver, link, role)
            ]
            for layer in self._layers.get(self._scene.meshes, link) if role == "CAUGHT" else ():
                for mesh, matrices in layer.meshes:
                    shapes.append(
                        Placed(self._ready[tree_key(mesh)], matrices, False, mesh.opacity)
                    )
            self._blockers[asked] = Blockers(self._trees, shapes) if shapes else None
        return self._blockers[asked]
