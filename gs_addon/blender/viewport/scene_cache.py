"""Reads what a viewport shows of an evaluated scene, and keeps it until the scene changes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from itertools import islice
from typing import TypeAlias

import bpy
import numpy as np

from ...core.aperture import Aperture
from ...core.instance import Instance
from ...draw.draw_list import DrawList
from ...draw.frame_inputs import FrameInputs, SceneLight, Viewpoint
from ...draw.occluders import Fog, Occluder, Occluders
from .. import previews, selection, sequence
from ..evaluated import GeometryCache, Reader
from ..lighting import live, reading
from ..objects import owner_of
from ..render.view_transform import ViewSettings
from ..stand_ins import store
from ..updates import updates_of
from . import clipping, materials, meshes, shading
from .shading import MeshStyle

# Each costs Python time at every update. Blender's depth or a sheet serves for the rest.
_MAX_OCCLUDERS = 5000
_SHOWN_TYPES = {"MESH", "CURVES", "GREASEPENCIL", "POINTCLOUD", "VOLUME"}
# These stand among session IDs, for what a sequence depends on and for what no object owns.
_TIME, _NOBODY = 0, -1

Entry: TypeAlias = bpy.types.DepsgraphObjectInstance


@dataclass
class ViewportContents:
    """What a viewport shows. An owner is the session ID of the object that a click would select."""

    draw_list: DrawList
    owners: dict[Instance, int]
    occluders: Occluders
    instances_by_owner: dict[int, list[Instance]]
    occluders_by_owner: dict[int, list[int]]  # indices of `occluders.members`
    dependents: dict[int, set[int]]  # the other owners that change when an object moves
    moved: set[int]  # the objects that have, since all this was read


class SceneCache:
    """The clouds and meshes of one depsgraph."""

    def __init__(self) -> None:
        self._clouds = Reader()
        self._meshes = GeometryCache(meshes.MeshBatches)
        self._light_reader = live.LightReader(self._clouds)
        self._light: SceneLight | None = None
        # By what decides visibility.
        self._contents: dict[tuple[object, ...], ViewportContents] = {}
        self._survey: _Survey | None = None  # made at the first move

    def note_updates(self, depsgraph: bpy.types.Depsgraph) -> None:
        """Drop whatever the depsgraph's last update has outdated."""
        if store.has_only_our_updates(depsgraph):
            return
        self._light_reader.note_updates(depsgraph)
        if self._contents and (moved := self._only_moved(depsgraph)):
            for contents in self._contents.values():
                contents.moved |= moved
            return
        self._clouds.forget_updated(depsgraph)
        self._meshes.forget_updated(depsgraph)
        if self._contents:
            self._meshes.drop_unused()
        self._contents.clear()
        self._survey = None

    def contents(
        self,
        depsgraph: bpy.types.Depsgraph,
        space: bpy.types.SpaceView3D,
        look: bpy.types.SpaceView3D | None = None,
    ) -> ViewportContents:
        """What is visible in a viewport. `look` has shading and overlays in place of its own."""
        style, planes = shading.mesh_style(look or space, depsgraph), clipping.planes_of(space)
        is_relit = live.is_lit(look or space, depsgraph.scene)
        key = (
            style,
            is_relit,
            planes,
            space.as_pointer() if space.local_view or space.use_local_collections else None,
            shading.hidden_types(space),
        )
        contents = self._contents.get(key)
        if contents and not contents.moved:
            return contents
        source = _Reading(self._clouds, self._meshes, depsgraph, space, style, planes, is_relit)
        if not (contents and self._survey and source.follow_moves(contents, self._survey)):
            contents = self._contents[key] = source.everything()
        return contents

    def frame_inputs(
        self,
        depsgraph: bpy.types.Depsgraph,
        space: bpy.types.SpaceView3D,
        viewpoint: Viewpoint,
        is_overlay: bool,
        look: bpy.types.SpaceView3D | None = None,
    ) -> FrameInputs:
        """Gather all that a frame needs. `is_overlay` is false for an off-screen target."""
        contents = self.contents(depsgraph, space, look)
        occluders = contents.occluders
        params = shading.composite_params(depsgraph.scene, look or space, is_overlay, occluders)
        light = self._light_of(depsgraph) if live.is_lit(look or space, depsgraph.scene) else None
        return FrameInputs(contents.draw_list, occluders, viewpoint, params, light)

    def _light_of(self, depsgraph: bpy.types.Depsgraph) -> SceneLight | None:
        if not (scene := self._light_reader.scene(depsgraph)):
            self._light = None
            return None
        colours = reading.colours_of(ViewSettings.on_screen(depsgraph.scene))
        if not (self._light and self._light.scene is scene and self._light.colours is colours):
            self._light = SceneLight(scene, colours, depsgraph.as_pointer())
        return self._light

    def _only_moved(self, depsgraph: bpy.types.Depsgraph) -> set[int]:
        """The objects that have moved, if nothing else has happened and none is instanced."""
        moved = set()
        for geometry, transform, original in updates_of(depsgraph):
            if geometry or not (transform and isinstance(original, bpy.types.Object)):
                return set()
            moved.add(original.session_uid)
        self._survey = self._survey or _Survey(depsgraph)
        return set() if moved & self._survey.instanced else moved


class _Survey:
    """Which objects show which, among a depsgraph's instances. Moving changes none of that."""

    def __init__(self, depsgraph: bpy.types.Depsgraph) -> None:
        self.instanced: set[int] = set()  # the objects that others show
        self._spans: dict[int, tuple[int, int]] = {}  # each owner's first and last instance
        for index, entry in enumerate(depsgraph.object_instances):
            owner, shown = owner_of(entry).session_uid, entry.object.original.session_uid
            self._spans[owner] = self._spans.get(owner, (index,))[0], index
            if shown != owner:
                self.instanced.add(shown)

    def entries_of(self, depsgraph: bpy.types.Depsgraph, owners: set[int]) -> Iterator[Entry]:
        spans = [self._spans[owner] for owner in owners if owner in self._spans] or [(0, 0)]
        entries = islice(depsgraph.object_instances, min(spans)[0], max(s[1] for s in spans) + 1)
        return (entry for entry in entries if owner_of(entry).session_uid in owners)


@dataclass
class _Reading:
    """Reads a viewport's contents from the depsgraph."""

    clouds: Reader
    meshes: GeometryCache[meshes.MeshBatches]
    depsgraph: bpy.types.Depsgraph
    space: bpy.types.SpaceView3D
    style: MeshStyle
    planes: clipping.Planes
    is_relit: bool
    wires: set[int] = field(default_factory=set)  # the owners of meshes that show no faces

    def everything(self) -> ViewportContents:
        dependents = defaultdict[int, set[int]](set)
        by_owner = self._instances(None, dependents)
        owners = {instance: owner for owner, own in by_owner.items() for instance in own}
        found = list[tuple[int, Occluder]]()
        if owners and self.style.is_solid:
            # Our occluders are not clipped, but Blender's picture is.
            found = [] if self.planes else self._occluders(self.depsgraph.object_instances)
            if self.planes:
                found.append((_NOBODY, meshes.everywhere(self.style)))
            if fog := self._world_fog():
                found.append((_NOBODY, meshes.world_of(fog)))
        # Blender reports a change of Display As as a move, so wires have to be followed too.
        indices = defaultdict[int, list[int]](list, {owner: [] for owner in self.wires})
        for index, (owner, _) in enumerate(found):
            indices[owner].append(index)
        occluders = Occluders((occluder for _, occluder in found), self.style.is_traced)
        return ViewportContents(
            DrawList(owners), owners, occluders, by_owner, indices, dependents, set()
        )

    def follow_moves(self, contents: ViewportContents, survey: _Survey) -> bool:
        """Read again only what the moved objects affect. False if that has not been enough."""
        moved, contents.moved = contents.moved, set()
        affected = moved.union(*(contents.dependents.get(each, ()) for each in (*moved, _TIME)))
        if owners := affected & contents.instances_by_owner.keys():
            by_owner = self._instances(
                survey.entries_of(self.depsgraph, owners), contents.dependents
            )
            changes = dict[Instance, Instance]()
            for owner in owners:
                before, after = contents.instances_by_owner[owner], by_owner.get(owner, [])
                if [each.splats for each in before] != [each.splats for each in after]:
                    return False
                changes.update(zip(before, after, strict=True))
            for old, new in changes.items():
                contents.owners[new] = contents.owners.pop(old)
            contents.instances_by_owner.update(by_owner)
            contents.draw_list = contents.draw_list.moved(changes)
        if owners := moved & contents.occluders_by_owner.keys():
            indices = sorted(n for owner in owners for n in contents.occluders_by_owner[owner])
            found = [
                occluder
                for _, occluder in self._occluders(survey.entries_of(self.depsgraph, owners))
            ]
            if [each.mesh for each in found] != [
                contents.occluders.members[n].mesh for n in indices
            ]:
                return False
            contents.occluders = contents.occluders.moved(dict(zip(indices, found, strict=True)))
        elif _NOBODY in contents.occluders_by_owner:  # which may stand for what has moved
            contents.occluders = contents.occluders.moved({})
        return True

    def _instances(
        self, among: Iterator[Entry] | None, dependents: dict[int, set[int]]
    ) -> dict[int, list[Instance]]:
        """The visible splats by their owner. What those depend on is added to `dependents`."""
        by_owner: dict[int, list[Instance]] = {}
        needs_of = cache(_needs_of)
        for found in self.clouds.instances(self.depsgraph, among):
            entry, instance, source, _ = found
            if self._is_visible(entry):
                owner = owner_of(entry).session_uid
                if self.is_relit:
                    instance = replace(instance, light_key=reading.key_of(found))
                shown = previews.applied(entry, _with_highlight(entry, instance))
                own = by_owner.setdefault(owner, [])
                own += (clipping.clipped(each, self.planes) for each in shown if len(each.splats))
                for needed in needs_of(source):
                    dependents[needed].add(owner)
        return by_owner

    def _occluders(self, entries: Iterable[Entry]) -> list[tuple[int, Occluder]]:
        """List what may lie in front of splats, with its owners."""
        found, style = list[tuple[int, Occluder]](), self.style
        surface_of = cache(partial(materials.surface_of, style=style))
        for entry in entries:
            obj = entry.object
            if not (obj.type in _SHOWN_TYPES and entry.show_self):
                continue
            if not meshes.is_drawn(obj, style):
                if obj.type != "POINTCLOUD":  # as every capture is
                    self.wires.add(owner_of(entry).session_uid)
                continue
            if not self._is_visible(entry) or store.is_ours((entry.parent or obj).original):
                continue
            if obj.type == "MESH":
                batches, view_layer = self.meshes.get(obj), self.depsgraph.view_layer
                own = meshes.occluders_of(entry, batches, style, view_layer, surface_of)
            else:
                own = [meshes.box_of(entry, style)]
            found += ((owner_of(entry).session_uid, occluder) for occluder in own)
            if len(found) >= _MAX_OCCLUDERS:
                return [*found, (_NOBODY, meshes.everywhere(style))]
        return found

    def _world_fog(self) -> Fog | None:
        world = self.depsgraph.view_layer.world_override or self.depsgraph.scene.world
        return materials.fog_of(world, self.style) if self.style.shows_world else None

    def _is_visible(self, entry: Entry) -> bool:
        if entry.is_instance and entry.object.original.type in self._hidden_types:
            return False
        return (entry.parent or entry.object).visible_in_viewport_get(self.space)

    @cached_property
    def _hidden_types(self) -> frozenset[str]:
        return shading.hidden_types(self.space)


def _needs_of(capture: bpy.types.Object) -> list[int]:
    """What a capture's splats depend on: itself, its crops with their parents, and the time."""
    needs = [capture.session_uid, *[_TIME] * sequence.is_sequence(capture)]
    for crop in capture.gaussian_splat.crops:
        shape = crop.object
        while shape:
            needs.append(shape.session_uid)
            shape = shape.parent
    return needs


def viewpoint_of(
    view: bpy.types.RegionView3D, width: int, height: int, aperture: Aperture | None = None
) -> Viewpoint:
    matrices = np.array(view.view_matrix), np.array(view.window_matrix)
    return Viewpoint(*matrices, width, height, aperture)


def _with_highlight(entry: bpy.types.DepsgraphObjectInstance, instance: Instance) -> Instance:
    count = len(instance.splats)
    highlight = None if entry.is_instance else selection.highlight_of(entry.object, count)
    return replace(instance, highlight=highlight) if highlight else instance
