"""Keeps each crop with its capture, when either is duplicated, applied or deleted."""

from collections.abc import Hashable
from functools import partial
from typing import NamedTuple

import bpy
import numpy as np
from mathutils import Matrix

from ..objects import link_beside, world_matrix
from ..registry import Registry
from ..updates import updates_of
from . import undo


class Placement(NamedTuple):
    """Of a crop's object."""

    to_world: Matrix
    basis: Matrix
    display_size: float
    first_vertex: tuple[float, ...]  # in the world, if it is a mesh

    @classmethod
    def of(cls, shape: bpy.types.Object) -> "Placement":
        to_world = world_matrix(shape).copy()
        vertices = shape.data.vertices if isinstance(shape.data, bpy.types.Mesh) else ()
        first = tuple(to_world @ vertices[0].co) if vertices else ()
        return cls(to_world, shape.matrix_basis.copy(), shape.empty_display_size, first)


placements: dict[int, Placement] = {}  # after the last update, by the session ID of the object
_linked: set[int] = set()  # session IDs of the crops' objects that were seen in a collection


def place(shape: bpy.types.Object, parent: bpy.types.Object | None, to_world: Matrix) -> None:
    """Put an object here in the world. Under a parent it keeps its own, maybe animated, values."""
    shape.parent = parent
    if parent:
        to_parent = world_matrix(parent).inverted_safe() @ to_world
        shape.matrix_parent_inverse = to_parent @ shape.matrix_basis.inverted_safe()
    else:
        shape.matrix_basis = to_world
    placements[shape.session_uid] = Placement.of(shape)


def put_back(shape: bpy.types.Object, to_world: Matrix) -> None:
    """Put a capture's child here, with the values that it had before the capture was applied."""
    before = placements.get(shape.session_uid)
    if before and shape.type == "EMPTY":
        _take_back(shape, before._replace(to_world=to_world))
    elif not (before and _was_applied(before, Placement.of(shape), is_mesh=True)):
        place(shape, shape.parent, to_world)


def copy_for(obj: bpy.types.Object, shape: bpy.types.Object) -> bpy.types.Object:
    """A copy of another capture's crop object, placed on this capture as it is on that one."""
    copy = shape.copy()
    copy.name, copy.parent, copy.matrix_parent_inverse = (
        f"{obj.name} Crop",
        obj,
        shape.matrix_parent_inverse,
    )
    link_beside(copy, obj)
    placements[copy.session_uid] = Placement.of(copy)
    return copy


def shapes_of(obj: bpy.types.Object) -> list[bpy.types.Object]:
    """The objects of a capture's crops."""
    return [crop.object for crop in obj.gaussian_splat.crops if crop.object]


def _captures() -> list[bpy.types.Object]:
    clouds = (obj for obj in bpy.data.objects if obj.type == "POINTCLOUD")
    return [obj for obj in clouds if shapes_of(obj) and obj.is_editable]


def _give_own_crops(obj: bpy.types.Object) -> None:
    """A duplicate starts with the crops of its original, which stay behind when it is moved."""
    for crop in obj.gaussian_splat.crops if not obj.override_library else ():
        shape = crop.object
        if not (crop.is_own and shape and shape.is_editable) or shape.parent == obj:
            continue
        if shape.parent and any(c.object == shape for c in shape.parent.gaussian_splat.crops):
            offset = crop.offset.copy()
            crop.object = copy_for(obj, shape)
            crop.offset = offset
        elif shape.parent is None and shape.session_uid not in _linked:  # Make Instances Real
            place(shape, obj, world_matrix(shape).copy())
        else:  # the user has taken it away
            crop.is_own = False


def _state_of_crops(obj: bpy.types.Object) -> Hashable:
    return tuple(bool(c.object and c.object.users_collection) for c in obj.gaussian_splat.crops)


def _state_of_shape(shape: bpy.types.Object) -> Hashable:
    crops = (crop for obj in _captures() for crop in obj.gaussian_splat.crops)
    matrices = [shape.matrix_basis, *(crop.offset for crop in crops if crop.object == shape)]
    return np.array(matrices).tobytes(), shape.empty_display_size


def _drop_deleted(obj: bpy.types.Object) -> None:
    """Blender only unlinks a deleted object that a crop points to, so it would go on cropping."""
    crops = obj.gaussian_splat.crops
    for index in reversed(range(len(crops))):
        shape = crops[index].object
        # One that came with a linked or appended capture may never have been in a scene.
        if shape and shape.session_uid in _linked and not shape.users_collection:
            undo.before_repair(obj, _state_of_crops)
            crops.remove(index)  # and not the object too, which this depsgraph still uses
            obj.update_tag(refresh={"OBJECT"})
        elif shape and shape.session_uid not in _linked and shape.users_collection:
            _linked.add(shape.session_uid)


def _was_applied(before: Placement, after: Placement, is_mesh: bool) -> bool:
    """For an object whose geometry Blender has tagged, as Apply does and Clear does not."""
    if before.basis == after.basis:
        return False
    if is_mesh:
        return bool(after.first_vertex) and np.allclose(
            before.first_vertex or np.nan, after.first_vertex, rtol=1e-5, atol=1e-5
        )
    states = (each.decompose() for each in (before.basis, after.basis, Matrix()))
    return all(
        np.allclose(new, old, atol=1e-5) or np.allclose(new, unit, atol=1e-5)
        for old, new, unit in zip(*states, strict=True)
    )


def _take_back(shape: bpy.types.Object, before: Placement) -> None:
    """An empty has nothing to apply its transform to, so it keeps it. A mesh's crop gets it."""
    if shape.type == "EMPTY":
        shape.matrix_basis, shape.empty_display_size = before.basis, before.display_size
        place(shape, shape.parent, before.to_world)
        return
    for obj in _captures():
        for crop in obj.gaussian_splat.crops:
            if crop.object == shape:
                crop.offset = world_matrix(shape).inverted_safe() @ before.to_world @ crop.offset
                obj.update_tag(refresh={"OBJECT"})


def _updated(_scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph) -> None:
    if depsgraph.mode != "VIEWPORT" or not bpy.data.pointclouds or undo.is_passing_over():
        return
    updates = {update.original: update.geometry for update in updates_of(depsgraph)}
    objects = [each for each in updates if isinstance(each, bpy.types.Object)]
    for obj in objects:
        if before := placements.get(obj.session_uid):
            after = placements[obj.session_uid] = Placement.of(obj)
            is_tagged = updates.get(obj.data or obj) and obj.is_editable
            if is_tagged and _was_applied(before, after, obj.type == "MESH"):
                again = partial(_take_back, before=before) if obj.type == "EMPTY" else None
                undo.before_repair(obj, _state_of_shape, again)
                _take_back(obj, before)
    for obj in objects:
        if obj.type == "POINTCLOUD" and obj.is_editable:
            _give_own_crops(obj)
            _note_crops(obj)
    if depsgraph.id_type_updated("COLLECTION") and placements:
        for obj in _captures():
            _drop_deleted(obj)


def _note_crops(obj: bpy.types.Object) -> None:
    for shape in shapes_of(obj):  # which gets no update of its own while it is hidden
        placements[shape.session_uid] = Placement.of(shape)
        if shape.users_collection:
            _linked.add(shape.session_uid)


def _frame_changed(_scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph) -> None:
    if depsgraph.mode == "VIEWPORT" and placements:
        for *_, obj in updates_of(depsgraph):
            if obj.session_uid in placements and isinstance(obj, bpy.types.Object):
                placements[obj.session_uid] = Placement.of(obj)


def _start_over(*_args: object) -> None:
    if undo.is_passing_over():
        return
    placements.clear()
    _linked.clear()
    for obj in _captures():
        _note_crops(obj)
        _give_own_crops(obj)


def register(registry: Registry) -> None:
    for memory in (placements, _linked):
        registry.callback(memory.clear)
    registry.add_file_handler(_start_over)
    registry.add_handlers(
        depsgraph_update_post=_updated,
        frame_change_post=_frame_changed,
        undo_post=_start_over,
        redo_post=_start_over,
    )
