"""Finds the splats in an evaluated scene, for the viewport and for renders alike."""

import pickle
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Generic, NamedTuple, TypeVar
from weakref import WeakValueDictionary

import bpy
import numpy as np

from ..core.appearance import apply_crops, left_by_crops
from ..core.arrays import Array
from ..core.errors import SplatError
from ..core.instance import Appearance, Crop, Instance
from ..core.splats import Splats
from ..edit.parts import Part
from . import ownership, sequence, sources, storage
from .updates import updates_of

Copy = TypeVar("Copy")
# The address of evaluated data, and whether modifiers have placed it.
_Key = tuple[int, bool]

_in_use: WeakValueDictionary[Hashable, Splats] = WeakValueDictionary()  # by fingerprint


class GeometryCache(Generic[Copy]):
    """Keeps what was read from one depsgraph's geometry until that changes. Instances share it.

    Call `forget_updated` from every handler that reports updates of that depsgraph.
    """

    def __init__(self, read: Callable[..., Copy]) -> None:
        """`read` takes the arguments of `get`."""
        self._read = read
        self._copies: dict[_Key, Copy] = {}
        self._addresses: dict[int, set[_Key]] = {}  # by the session ID of an object that shows them
        self._used: set[_Key] = set()

    def forget_updated(self, depsgraph: bpy.types.Depsgraph) -> None:
        for geometry, _, obj in updates_of(depsgraph):
            if geometry and isinstance(obj, bpy.types.Object):
                for address in self._addresses.pop(obj.session_uid, ()):
                    self._copies.pop(address, None)

    def get(self, obj: bpy.types.Object, *more: object) -> Copy:
        address = obj.data.as_pointer(), bool(obj.original.modifiers)
        known = self._addresses.setdefault(obj.original.session_uid, set())
        # A new object may have the address that a deleted one had, unless it was just read.
        if address not in self._copies or not (address in known or address in self._used):
            self._copies[address] = self._read(obj, *more)
        known.add(address)
        self._used.add(address)
        return self._copies[address]

    def drop_unused(self) -> None:
        """Keep only what `get` has given since the last call."""
        self._copies = {key: copy for key, copy in self._copies.items() if key in self._used}
        self._used = set()


def _shared_splats(columns: storage.Columns) -> Splats:
    """An equal copy that is in use already, with its video memory and its order, or a new one.

    Blender reports a change of geometry for undo, a change of mode and any control that a script
    sets. Duplicates are equal too, and so are the viewport's clouds and a render's.
    """
    key = columns.fingerprint()
    splats = _in_use.get(key)
    if splats is None or not columns.equals(splats):
        splats = _in_use[key] = columns.read()
    return splats


@dataclass(eq=False)
class _CloudCopy:
    """Our own copy of an evaluated cloud, part by part."""

    parts: list[tuple[Part, int]] = field(default_factory=list)
    splats: list[Splats] = field(default_factory=list)
    # By the session ID of each object that shows it: `sources_of`, with session IDs.
    sources: dict[int, list[tuple[int, Array]]] = field(default_factory=dict)
    # By part: its last crops at rest, and its splats with the cropped ones made transparent.
    masked: dict[int, tuple[bytes, Splats]] = field(default_factory=dict)

    @classmethod
    def read(cls, obj: bpy.types.Object, depsgraph: bpy.types.Depsgraph) -> "_CloudCopy":
        copy, columns = cls(), storage.Columns.of(obj.data).with_normals(obj.data)
        for part, cloud_id in sources.parts_of(obj, depsgraph):
            splats = _shared_splats(replace(columns[part.rows], means=part.means))
            rest = None if part.rest is None else part.rest.copy()
            copy.parts.append((replace(part, means=splats.means, rest=rest), cloud_id))
            copy.splats.append(splats)
        return copy

    def cropped(self, index: int, appearance: Appearance, at_rest: tuple[Crop, ...]) -> Splats:
        """A part's splats, where crops follow them through a deformation as no matrix can."""
        has_grade = any(crop.grades for crop in (*appearance.crops, *at_rest))
        key = pickle.dumps((appearance if has_grade else appearance.crops, at_rest))
        if self.masked.get(index, (None,))[0] != key:
            rest = self.parts[index][0].rest
            self.masked[index] = key, apply_crops(self.splats[index], appearance, at_rest, rest)
        return self.masked[index][1]


class Found(NamedTuple):
    """Splats that an evaluated scene shows."""

    placed: bpy.types.DepsgraphObjectInstance  # Blender's record, which is valid until the next
    instance: Instance
    source: bpy.types.Object  # the original capture, whose controls apply
    part: int  # tells apart those of one `placed`, such as the copies of an Array modifier


class Reader(GeometryCache[_CloudCopy]):
    """Finds the splats of one depsgraph, and reads each cloud once."""

    def __init__(self) -> None:
        super().__init__(_CloudCopy.read)

    def instances(
        self,
        depsgraph: bpy.types.Depsgraph,
        among: Iterator[bpy.types.DepsgraphObjectInstance] | None = None,
    ) -> Iterator[Found]:
        """All that the add-on draws, or what it draws of some of the depsgraph's instances."""

        @cache
        def state_of(source: bpy.types.Object) -> tuple[sources.Controls, Splats | None]:
            evaluated = source.evaluated_get(depsgraph)
            return sources.Controls.of(evaluated), sequence.splats_to_draw(evaluated, depsgraph)

        @cache
        def objects() -> dict[int, bpy.types.Object]:
            return {obj.session_uid: obj for obj in bpy.data.objects}

        for placed in among or depsgraph.object_instances:
            obj = placed.object
            if obj.type != "POINTCLOUD" or not placed.show_self or not ownership.is_ours(obj):
                continue
            if not storage.holds_splats(obj.data):
                if depsgraph.mode == "RENDER" and storage.is_newer(obj):
                    raise SplatError(f'"{obj.name}" needs a newer version of the add-on')
                continue
            owner, copy = obj.original, self.get(obj, depsgraph)
            if owner.session_uid not in copy.sources:
                found = sources.sources_of(owner, copy.parts, depsgraph)
                copy.sources[owner.session_uid] = [(each.session_uid, at) for each, at in found]
            to_world = np.array(placed.matrix_world, np.float64)
            for index, (uid, placed_by) in enumerate(copy.sources[owner.session_uid]):
                source = owner if uid == owner.session_uid else objects().get(uid, owner)
                (controls, frame), (part, _) = state_of(source), copy.parts[index]
                splats, matrix = copy.splats[index], to_world @ part.matrix
                if frame is not None:
                    splats, part = frame, replace(part, rest=None)
                appearance, at_rest = controls.for_part(part, placed_by)
                if at_rest:
                    splats = copy.cropped(index, appearance, at_rest)
                    appearance = left_by_crops(appearance, at_rest)
                # Animators hide things by scaling them to zero, where the filter would leave a dot.
                if not matrix[:3, :3].any():
                    appearance = replace(appearance, opacity=0)
                yield Found(placed, Instance(splats, matrix, appearance), source, index)
        if among is None:
            self.drop_unused()
