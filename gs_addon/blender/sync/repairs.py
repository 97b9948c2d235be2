"""Finds what moved a capture's positions, and makes its shapes and harmonics follow."""

from copy import copy
from typing import NamedTuple

import bpy
import numpy as np
from mathutils import Matrix

from ...core.arrays import Array, subsample
from ...edit import motion, parts
from .. import attributes, compat, levels, ownership, selection, sequence, storage
from ..objects import world_matrix
from . import crops, joining
from .joining import Move
from .notes import Note

_SAMPLES = 256


class Repair(NamedTuple):
    """All that it takes to finish an object after one of Blender's operators."""

    moves: list[Move]
    is_join: bool  # the moves name their sources
    to_world: Array | None  # where the object belongs, if not where the operator left it
    shapes: dict[int, Matrix]  # where the crops' objects were, by their session IDs
    is_repeatable: bool = True  # it changes only what the operator did, as `undo` explains


def _is_in_order(data: bpy.types.PointCloud) -> bool:
    rows = attributes.view(data, storage.ROW)
    return bool((subsample(rows, _SAMPLES) == subsample(range(len(rows)), _SAMPLES)).all())


def _has_rest_shapes(columns: storage.Columns, rest: parts.Rest) -> bool:
    keys = parts.shape_keys(subsample(columns.scales, _SAMPLES), subsample(columns.quats, _SAMPLES))
    return np.array_equal(keys, subsample(rest.shape_keys, _SAMPLES), equal_nan=True)


def is_at_rest(data: bpy.types.PointCloud) -> bool:
    if (
        not (storage.has_rest(data) and _is_in_order(data))
        or storage.DEFORMATION in data.attributes
    ):
        return False
    columns, rest = storage.Columns.of(data, max_coefficients=1), storage.rest_of(data)
    is_unmoved = np.array_equal(columns.means.view(np.int32), rest.positions.view(np.int32))
    return is_unmoved and _has_rest_shapes(columns, rest)


def _is_unclaimed(obj: bpy.types.Object) -> bool:
    """Whether an operator has put one of our clouds into an object that Blender would draw."""
    is_ours = obj.gaussian_splat.renderer == "ADDON"
    return (
        not is_ours and not compat.is_native(obj.data) and ownership.has_sizeless_points(obj.data)
    )


def _applied_matrix(
    note: Note, obj: bpy.types.Object, rows: slice, to_world: Array
) -> Array | None:
    """The matrix by which a noted capture became these rows, if it stayed put in the world."""
    before, after = (attributes.view(obj.data, name)[rows] for name in (storage.REST, "position"))
    if len(after) == note.count and motion.coincide(before, note.to_world, after, to_world):
        return np.linalg.pinv(to_world) @ note.to_world
    return None


def _edited(obj: bpy.types.Object) -> list[Move]:
    columns, rest = storage.Columns.of(obj.data, max_coefficients=1), storage.rest_of(obj.data)
    if not _has_rest_shapes(columns, rest):
        return []  # a script or a node tool has seen to the shapes
    return [
        Move(*each) for each in motion.pieces(rest.positions, columns.means, selection.get(obj))
    ]


def _applied(obj: bpy.types.Object, note: Note) -> list[Move]:
    """By Apply Transform or Set Origin. What a script does to positions is left as it is."""
    rows, to_world = slice(0, note.count), np.array(world_matrix(obj))
    matrix = _applied_matrix(note, obj, rows, to_world)
    if matrix is None or np.allclose(matrix, np.eye(4), rtol=0, atol=1e-6):
        return []
    # A lone splat at the origin also stays put when its object is merely turned.
    has_moved = (subsample(attributes.view(obj.data, "position"), 64) != note.positions).any()
    is_unturned = np.allclose(np.array(obj.matrix_basis)[:3, :3], np.eye(3), rtol=0, atol=1e-6)
    return [Move(rows, matrix)] if has_moved or is_unturned else []


def _centred(obj: bpy.types.Object, shapes: dict[int, Matrix]) -> Repair | None:
    """By Geometry to Origin, which shifts the positions and leaves the crops behind."""
    before, after = (attributes.view(obj.data, name) for name in (storage.REST, "position"))
    shift = motion.fit_affine(before[:1], after[:1])
    if not (shift[:3, 3].any() and motion.explains(shift, before, after)):
        return None
    in_world = world_matrix(obj) @ Matrix(shift) @ world_matrix(obj).inverted_safe()
    shifted = {uid: in_world @ to_world for uid, to_world in shapes.items()}
    return Repair([Move(slice(None), shift)], False, None, shifted, is_repeatable=False)


def _joined(obj: bpy.types.Object, known: dict[int, Note], to_world: Array) -> list[Move]:
    """By Join, or by applying modifiers: each part, with the note of its capture."""
    columns, rest = storage.Columns.of(obj.data, max_coefficients=1), storage.rest_of(obj.data)
    present = {other.session_uid for other in bpy.data.objects if other.users_collection}
    # The object itself, then those that have just gone, then the rest.
    notes = sorted(known.values(), key=lambda n: (n.owner != obj.session_uid, n.owner in present))
    unused, moves = notes.copy(), []
    for part in storage.split(obj.data):
        cloud_id = rest.cloud_ids[part.rows.start]
        if not cloud_id and not columns.scales[part.rows].any():
            moves.append(Move(part.rows, part.matrix))  # plain points
            continue
        equal = [note for note in notes if note.cloud_id == cloud_id]
        exact = ((n, _applied_matrix(n, obj, part.rows, to_world)) for n in equal if n in unused)
        note, matrix = next((each for each in exact if each[1] is not None), (None, None))
        if note and matrix is not None:
            unused.remove(note)
        else:
            own = known.get(obj.session_uid)
            note, matrix = equal[0] if equal else own or Note.of(obj), part.matrix
        moves.append(Move(part.rows, matrix, copy(note)))
    return moves


def plan(obj: bpy.types.Object, known: dict[int, Note], by_operator: bool) -> Repair | None:
    """What an object needs, given the notes of all captures by their objects' session IDs.

    `by_operator` says that the object's transform was tagged too, and stayed the same.
    """
    data, note = obj.data, known.get(obj.session_uid)
    if not (storage.has_rest(data) and data.points):
        return None
    shapes = {shape.session_uid: world_matrix(shape).copy() for shape in crops.shapes_of(obj)}
    shapes |= {uid: placement.to_world for uid, placement in crops.placements.items()}
    if obj.mode == "EDIT":
        return Repair(_edited(obj), False, None, {})
    has_applied_modifier = note and len(obj.modifiers) < note.modifier_count
    if _is_in_order(data) and not _is_unclaimed(obj):
        if not has_applied_modifier:
            moves = _applied(obj, note) if note else []
            if note and by_operator and not (moves or note.sequence):
                return _centred(obj, shapes)
            keeps_transform = note and moves and note.sequence  # which its files cannot take on
            return Repair(moves, False, note.to_world if note and keeps_transform else None, shapes)
        if is_at_rest(data):
            return None
    # Joining a parent into its child takes away the parent's share of the transform.
    to_world = note.to_world if note else np.array(world_matrix(obj))
    moves = _joined(obj, known, to_world)
    if not any(move.source for move in moves):
        return None
    has_stayed = np.allclose(to_world, world_matrix(obj), atol=1e-6)
    if has_stayed and not _is_unclaimed(obj) and joining.needs_only_turning(obj, moves):
        return Repair(moves, False, None, {})
    return Repair(moves, True, to_world, shapes, is_repeatable=False)


def finish(obj: bpy.types.Object, repair: Repair) -> None:
    if repair.to_world is not None and not np.allclose(
        repair.to_world, world_matrix(obj), atol=1e-6
    ):
        children = [(child, world_matrix(child).copy()) for child in obj.children]
        obj.matrix_world = Matrix(repair.to_world)
        for child, to_world in children if not repair.is_join else ():
            crops.place(child, obj, to_world)
    if repair.is_join:
        joining.join(obj, repair.moves, repair.shapes)
        if _is_unclaimed(obj):
            obj.gaussian_splat.renderer = "ADDON"
        return
    if sequence.is_sequence(obj):
        attributes.write(
            obj.data, "position", "FLOAT_VECTOR", attributes.read(obj.data, storage.REST)
        )
    else:
        joining.turn_shapes(obj.data, repair.moves)
        levels.follow(obj, *repair.moves[0][:2])
    for shape in crops.shapes_of(obj):
        # Blender keeps children in place too, but drops any shear, and misplaces hidden ones.
        if shape.parent == obj and (before := repair.shapes.get(shape.session_uid)):
            crops.put_back(shape, before)
