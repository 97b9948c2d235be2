"""Tells which capture each part of an evaluated cloud came from, and how its crops apply.

Geometry Nodes hand on a capture's attributes but not its object, which has the crops and controls.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import cycle
from typing import Any, NamedTuple, TypeAlias

import bpy
import numpy as np

from ..core.arrays import Array
from ..core.instance import Appearance, Crop
from ..edit import parts
from . import attributes, storage
from .appearance import appearance_from, crops_of

_Places: TypeAlias = dict[bpy.types.Object, Array]  # with their (4, 4) matrices


def parts_of(obj: bpy.types.Object, depsgraph: bpy.types.Depsgraph) -> list[tuple[parts.Part, int]]:
    """The parts of an evaluated object's cloud, each with the ID of the cloud that it came from.

    They are valid until Blender next runs.
    """
    if not _has_moved(obj):
        return [(parts.Part.whole(attributes.view(obj.data, "position")), 0)]

    def originals() -> Iterator[parts.Placed]:
        others = (other.evaluated_get(depsgraph) for other in _objects_read_by(obj.original))
        for other in filter(_has_moved, others):
            means = attributes.view(other.data, "position")
            yield from ((part, means[part.rows]) for part in storage.split(other.data))

    rest = storage.rest_of(obj.data)
    return [
        (part, int(rest.cloud_ids[part.rows][:1].sum()))
        for part in storage.split(obj.data, originals)
    ]


def _has_moved(obj: bpy.types.Object) -> bool:
    """Whether modifiers may have moved an evaluated object's splats from rest."""
    data = obj.data
    return bool(obj.original.modifiers) and storage.holds_splats(data) and storage.has_rest(data)


def sources_of(
    owner: bpy.types.Object,
    found: list[tuple[parts.Part, int]],
    depsgraph: bpy.types.Depsgraph,
) -> list[tuple[bpy.types.Object, Array]]:
    """For each part that an original object shows: the original capture that it came from.

    With it comes the (4, 4) matrix by which that capture's own modifiers placed the part.
    """
    others = [obj for obj in _objects_read_by(owner) if storage.holds_splats(obj.data)]
    if not others:
        return [(owner, part.matrix) for part, _ in found]
    to_owner = np.array(owner.evaluated_get(depsgraph).matrix_world.inverted_safe())
    users: dict[int, _Places] = defaultdict(dict)  # by the ID of their cloud
    for obj in [owner] * storage.holds_splats(owner.data) + others:
        cloud_id = storage.cloud_id(obj.data.evaluated_get(depsgraph))
        users[cloud_id][obj] = np.array(to_owner @ obj.evaluated_get(depsgraph).matrix_world)
    sources = {
        cloud_id: _told_apart(places, [part.matrix for part, of in found if of == cloud_id])
        for cloud_id, places in users.items()
    }

    @cache
    def matrices_of(capture: bpy.types.Object) -> Iterator[Array]:
        """Each copy of a capture has all its parts, in their order."""
        evaluated = capture.evaluated_get(depsgraph)
        has_crops = any(crop.after_modifiers for crop in capture.gaussian_splat.crops)
        own = storage.split(evaluated.data) if has_crops and _has_moved(evaluated) else []
        return cycle([part.matrix for part in own] or [np.eye(4)])

    captures = [(next(sources[of]) if of in sources else owner, part) for part, of in found]
    return [(obj, p.matrix if obj == owner else next(matrices_of(obj))) for obj, p in captures]


def _told_apart(places: _Places, matrices: list[Array]) -> Iterator[bpy.types.Object]:
    """Which of some linked duplicates each copy of their cloud is, by its (4, 4) matrix.

    Their splats are the same, so only their places tell. Copies may lie to each other as the
    objects do, like those of a collection, or in the objects' places. Others count as the first.
    """
    objects, at = list(places), np.array(list(places.values()), float)
    inverses = np.linalg.pinv(np.nan_to_num(at))

    def lying_at(matrix: Array, wanted: Array) -> list[int]:
        limit = 1e-4 + 1e-5 * np.abs(matrix).max()
        return np.flatnonzero(np.abs(wanted - matrix).max(axis=(1, 2)) < limit).tolist()

    def group(start: int, first: int) -> list[int]:
        """The objects that follow on, if the copy at `start` is this one."""
        members, moved = [first], matrices[start] @ inverses[first] @ at
        for matrix in matrices[start + 1 : start + len(at)]:
            if not (others := [i for i in lying_at(matrix, moved) if i not in members]):
                break
            members.append(others[0])
        return members

    start = 0
    while start < len(matrices):
        likeliest_first = [*lying_at(matrices[start], at), *range(len(at))] if len(at) > 1 else []
        members = max((group(start, first) for first in likeliest_first), key=len, default=[0])
        yield from (objects[index] for index in members)
        start += len(members)


def _objects_read_by(owner: bpy.types.Object) -> list[bpy.types.Object]:
    """Those that its modifiers name, and those that theirs name in turn."""
    waiting: list[Any] = [owner]
    seen: set[bpy.types.ID] = {owner}
    for block in waiting:
        for used in _named_in(block):
            if isinstance(used, bpy.types.ID) and used not in seen:
                seen.add(used)
                waiting.append(used)
    return [block for block in waiting[1:] if isinstance(block, bpy.types.Object)]


def _named_in(block: bpy.types.ID) -> Iterator[object]:
    if isinstance(block, bpy.types.Collection):
        yield from block.all_objects
    elif isinstance(block, bpy.types.Object):
        yield block.instance_collection
        for modifier in block.modifiers:
            if isinstance(modifier, bpy.types.NodesModifier) and modifier.node_group:
                yield modifier.node_group
                yield from _inputs_of(modifier)
    elif isinstance(block, bpy.types.NodeTree):
        for node in block.nodes:
            yield from (getattr(node, name, None) for name in ("node_tree", "object", "collection"))
            yield from (s.default_value for s in node.inputs if s.type in {"OBJECT", "COLLECTION"})


def _inputs_of(modifier: bpy.types.NodesModifier) -> list[object]:
    if not hasattr(modifier, "properties"):  # before Blender 5.2
        return list(modifier.values())
    inputs = modifier.properties.inputs
    sockets = (getattr(inputs, each.identifier) for each in inputs.bl_rna.properties)
    return [getattr(socket, "value", None) for socket in sockets]


class Controls(NamedTuple):
    """A capture's controls, with its crops apart by when they act."""

    appearance: Appearance  # without crops
    before_modifiers: tuple[Crop, ...]
    after_modifiers: tuple[Crop, ...]

    @classmethod
    def of(cls, obj: bpy.types.Object) -> "Controls":
        crops = (crops_of(obj, after_modifiers=after) for after in (False, True))
        return cls(appearance_from(obj.gaussian_splat), *crops)

    def for_part(self, part: parts.Part, placed_by: Array) -> tuple[Appearance, tuple[Crop, ...]]:
        """The appearance of a part at its `means`, and further crops for its `rest` positions.

        `placed_by` is the matrix that `sources_of` gives.
        """
        after = self.after_modifiers
        if after:
            after = tuple(replace(c, object_to_crop=c.object_to_crop @ placed_by) for c in after)
        if part.rest is not None:
            return replace(self.appearance, crops=after), self.before_modifiers
        crops = self.before_modifiers + after
        return replace(self.appearance, crops=crops) if crops else self.appearance, ()


def uncropped(part: parts.Part, appearance: Appearance, at_rest: tuple[Crop, ...]) -> Array:
    """(m,) bool: the splats of a part that are left by what `Controls.for_part` gave."""
    from ..core import crop

    return crop.kept_by(tests_of(part, appearance, at_rest), len(part.means))


def tests_of(
    part: parts.Part, appearance: Appearance, at_rest: tuple[Crop, ...]
) -> list[tuple[Crop, Array]]:
    """Each crop that `Controls.for_part` gave, with the (m, 3) positions that it looks at."""
    tests = [(c, part.means) for c in appearance.crops] + [(c, part.rest) for c in at_rest]
    return [(each, np.ascontiguousarray(means, np.float32)) for each, means in tests]
