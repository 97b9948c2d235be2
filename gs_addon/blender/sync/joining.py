"""Makes one capture of rows that came from several, or from several copies of one.

Each part looked as its own object's crops and controls made it look, and must go on doing so.
"""

from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import bpy
import numpy as np
from mathutils import Matrix

from ...core import feedback
from ...core.appearance import apply_appearance, apply_crops
from ...core.arrays import Array, subsample
from ...core.instance import GRADE, Appearance, Crop
from ...core.splats import Splats
from ...core.transform import transformed
from ...edit import motion, parts
from .. import attributes, cloud, fade, native_colours, sequence, sources, storage, updates
from ..appearance import appearance_from
from ..objects import find_again, link_beside, world_matrix
from ..reporting import announce
from . import crops
from .notes import CONTROL_GROUPS, Note

_BORDER_SHARE = 1e-4  # of the splats lie so near a crop's surface that rounding can move them out


class Move(NamedTuple):
    """Rows whose positions went through a matrix, and the capture that they came from."""

    rows: Array | slice
    matrix: Array  # (4, 4)
    source: Note | None = None


def turn_shapes(data: bpy.types.PointCloud, moves: list[Move]) -> None:
    """Give the moved rows the shapes and harmonics that go with their positions."""

    def turned(splats: Splats, matrix: Array) -> Splats:
        return replace(transformed(splats, matrix), means=splats.means)

    for rows, matrix, _ in moves:
        if not np.allclose(matrix[:3, :3], np.eye(3), rtol=0, atol=1e-6):
            cloud.change_rows(data, rows, partial(turned, matrix=matrix))
            cloud.turn_directions(data, rows, matrix)


def needs_only_turning(obj: bpy.types.Object, moves: list[Move]) -> bool:
    """Whether every part has the object's own settings, and none has a crop."""
    own = Note.of(obj)
    return not (own.crops or own.sequence or own.is_animated) and all(
        note
        and not (note.crops or note.sequence or note.is_animated)
        and (note.controls, note.is_native) == (own.controls, own.is_native)
        for _, _, note in moves
    )


def join(obj: bpy.types.Object, moves: list[Move], shapes: dict[int, Matrix]) -> None:
    """Finish an object whose rows are these moves. `shapes` has where each crop's object was."""
    notes = [move.source for move in moves if move.source]
    main = next((note for note in notes if note.owner == obj.session_uid), notes[0])
    _unify_opacities(obj.data, moves)
    apart = [move for move in moves if not _can_join(move.source, main)]
    moves = [move for move in moves if _can_join(move.source, main)]
    if main.owner == obj.session_uid:
        _spare_duplicates(obj, next(move for move in moves if move.source is main))
    for move in apart:
        _restore(obj, move, shapes)

    turn_shapes(obj.data, moves)
    for move in moves:
        _bake_edges(obj, move, shapes)
    _merge_controls(obj, main, moves)
    joined, shown = np.zeros((2, len(obj.data.points)), bool)
    for move in moves:
        joined[move.rows], shown[move.rows] = True, _shown(obj, move, shapes)
    if _carry_crops(obj, moves, shapes, joined, shown):
        shown = joined
    if not shown.all():
        splats = cloud.splats_of(obj)
        if (joined & ~shown).any():
            _set_aside(obj, splats[joined & ~shown])
        updates.remove_later(cloud.swap_splats(obj, splats[shown]))
    fade.measure_fade(obj)


def _can_join(note: Note | None, main: Note) -> bool:
    """One object has one filter and one animation, and a sequence has no splats of its own."""
    if note is None or note.owner == main.owner:
        return note is not None
    is_alike = (note.controls["filter"], note.sequence) == (main.controls["filter"], main.sequence)
    return is_alike and not (note.is_animated or main.is_animated)


def _spare_duplicates(obj: bpy.types.Object, own: Move) -> None:
    """Give linked duplicates the splats that they had, since their controls and crops differ."""
    others = [other for other in bpy.data.objects if other.data == obj.data and other != obj]
    if others:
        data = cloud.new_cloud(obj.data.name, cloud.splats_of(obj)[own.rows], like=obj.data)
        for other in others:
            other.data = data


def _unify_opacities(data: bpy.types.PointCloud, moves: list[Move]) -> None:
    """Blender's splats and ours keep opacity apart, and a join fills each one's gaps with zero."""
    factors = storage.writable_columns(data).opacities
    if len(factors) == 2:
        for rows, _, note in moves:
            factors[0 if note and note.is_native else 1][rows] = 1
        native_colours.from_native(data)
        native_colours.match_type(data)


def _merge_controls(obj: bpy.types.Object, main: Note, moves: list[Move]) -> None:
    """Keep the controls that all parts agree on, and bake the others into the splats."""
    controls = [move.source.controls for move in moves if move.source]
    defaults = _defaults(obj)
    baked = [
        name
        for group in CONTROL_GROUPS
        if any(each[name] != main.controls[name] for each in controls for name in group)
        for name in group
    ]
    for move, own in zip(moves, controls, strict=True) if baked else ():
        appearance = appearance_from(SimpleNamespace(**defaults | {n: own[n] for n in baked}))

        def bake(splats: Splats, appearance: Any = appearance) -> Splats:
            done, sh = apply_appearance(splats, appearance), np.zeros_like(splats.sh)
            sh[:, : done.sh.shape[1]] = done.sh
            return replace(done, sh=sh)

        cloud.change_rows(obj.data, move.rows, bake)
    _set_controls(obj, main.controls | {name: defaults[name] for name in baked})


def _defaults(obj: bpy.types.Object) -> dict[str, Any]:
    """The controls of a new capture."""
    properties = obj.gaussian_splat.bl_rna.properties
    return {each.identifier: _default(each) for each in properties} | {"even_fade": True}


def _default(prop: Any) -> object:
    return (
        tuple(prop.default_array)
        if getattr(prop, "is_array", False)
        else getattr(prop, "default", None)
    )


def _set_controls(obj: bpy.types.Object, controls: dict[str, Any]) -> None:
    for name, value in controls.items():
        is_kept = name == "renderer" or (name == "fade_layers" and not value)
        if not is_kept and getattr(obj.gaussian_splat, name) != value:
            setattr(obj.gaussian_splat, name, value)


def _shape_to_source(note: Note, uid: int, shapes: dict[int, Matrix]) -> Array:
    """(4, 4) from the axes of a crop's object to those of the capture that it belonged to."""
    return np.linalg.pinv(note.to_world) @ np.array(shapes[uid])


def _crop(settings: dict[str, Any], shape_to_cloud: Array) -> Crop:
    to_crop = np.linalg.pinv(shape_to_cloud @ np.array(settings["offset"]))
    is_sphere, keep = settings["shape"] == "SPHERE", settings["keep"]
    return Crop(to_crop, is_sphere, keep == "OUTSIDE", settings["softness"], keep == "GRADE")


def _crops_of(
    obj: bpy.types.Object, note: Note | None, shapes: dict[int, Matrix]
) -> tuple[list[Crop], list[Crop]]:
    """A capture's crops for the rest positions of its rows, and those for their moved ones."""
    assert note
    at_rest, moved = list[Crop](), list[Crop]()
    for uid, settings in note.crops:
        acts_last = settings["after_modifiers"] and note.owner == obj.session_uid
        if settings["enabled"] and uid in shapes:
            crop = _crop(settings, _shape_to_source(note, uid, shapes))
            (moved if acts_last else at_rest).append(crop)
    return at_rest, moved


def _bake_edges(obj: bpy.types.Object, move: Move, shapes: dict[int, Matrix]) -> None:
    """Bake soft edges and a grade that crops limit, since they must not reach the other parts."""
    note, (at_rest, moved) = move.source, _crops_of(obj, move.source, shapes)
    if not (note and any(crop.softness or crop.grades for crop in at_rest + moved)):
        return
    appearance = appearance_from(SimpleNamespace(**_defaults(obj) | note.controls), tuple(moved))
    rows = np.arange(len(obj.data.points))[move.rows][_shown(obj, move, shapes)]
    columns, rest = storage.writable_columns(obj.data), storage.rest_of(obj.data).positions[rows]
    # The shapes are turned already, and crops at rest have to trim them as they were.
    matrix = np.eye(4) if moved else move.matrix
    splats = transformed(columns[rows].read(revealed=True), np.linalg.pinv(matrix))
    baked = transformed(apply_crops(splats, appearance, at_rest, rest), matrix)
    columns.write(rows, replace(baked, means=columns.means[rows]))
    if any(crop.grades for crop in at_rest + moved):
        note.controls = note.controls | {name: _defaults(obj)[name] for name in GRADE}
    note.crops = [
        (uid, own | {"softness": 0, "enabled": own["enabled"] and own["keep"] != "GRADE"})
        for uid, own in note.crops
    ]


def _shown(obj: bpy.types.Object, move: Move, shapes: dict[int, Matrix]) -> Array:
    """(m,) bool: the moved rows that their own capture's crops left."""
    rest = storage.rest_of(obj.data).positions[move.rows]
    at_rest, moved = _crops_of(obj, move.source, shapes)
    if not (at_rest or moved):
        return np.ones(len(rest), bool)
    part = parts.Part(
        slice(None), np.eye(4), attributes.view(obj.data, "position")[move.rows], rest
    )
    appearance = Appearance(crops=tuple(moved))
    return sources.uncropped(part, appearance, tuple(at_rest))


def _carry_crops(
    obj: bpy.types.Object, moves: list[Move], shapes: dict[int, Matrix], joined: Array, shown: Array
) -> bool:
    """Give the object the crops of all its parts, if together they hide the same splats."""
    from ...core.crop import kept

    means, rest = attributes.view(obj.data, "position"), storage.rest_of(obj.data).positions
    carried: dict[int, tuple[dict[str, Any], Array]] = {}  # with each one's place in the cloud
    for rows, _, note in moves:
        for uid, settings in note.crops if note else ():
            if note and uid in shapes and uid not in carried:
                stays = settings["after_modifiers"] and note.owner == obj.session_uid
                samples = (subsample(each[rows], parts.FIT_SAMPLES) for each in (rest, means))
                matrix = np.eye(4) if stays else motion.fit_affine(*samples)
                carried[uid] = settings, matrix @ _shape_to_source(note, uid, shapes)
    active = [_crop(*each) for each in carried.values() if each[0]["enabled"]]
    wrong = np.count_nonzero(joined & (kept(means, active) != shown)) if active else 0
    is_same = bool(wrong <= _BORDER_SHARE * len(means))
    obj.gaussian_splat.crops.clear()
    for uid, (settings, to_cloud) in carried.items():
        shape = find_again(bpy.data.objects, uid)
        if shape and is_same:
            _add_crop(obj, shape, settings, world_matrix(obj) @ Matrix(to_cloud))
        elif shape and settings["is_own"] and shape.parent in (obj, None) and not shape.children:
            updates.remove_later(shape)
    return is_same


def _add_crop(
    obj: bpy.types.Object, shape: bpy.types.Object, settings: dict[str, Any], to_world: Matrix
) -> None:
    offset = settings["offset"]
    if settings["is_own"]:
        shape = shape if shape.parent in (obj, None) else crops.copy_for(obj, shape)
        crops.place(shape, obj, to_world)
    else:
        offset = world_matrix(shape).inverted_safe() @ to_world @ offset
    crop = obj.gaussian_splat.crops.add()
    crop.object = shape
    for name, value in (settings | {"offset": offset}).items():
        setattr(crop, name, value)


def _set_aside(obj: bpy.types.Object, splats: Splats) -> None:
    """Keep cropped splats in a hidden object, since the user has not asked to delete them."""
    hidden = obj.copy()
    hidden.name, hidden.hide_viewport, hidden.hide_render = f"{obj.name} Cropped", True, True
    hidden.data = cloud.new_cloud(hidden.name, splats, like=obj.data)
    hidden.data.name = hidden.name
    link_beside(hidden, obj)
    feedback.warn(
        f'The crops no longer fit "{obj.name}", so the splats they hid are in "{hidden.name}"'
    )


def _restore(obj: bpy.types.Object, move: Move, shapes: dict[int, Matrix]) -> None:
    """Make rows that cannot be joined an object of their own again."""
    splats, note = cloud.splats_of(obj)[move.rows], move.source
    collection = next((c for c in obj.users_collection if c.is_editable), bpy.context.collection)
    if note is None:
        radii = attributes.read(obj.data, "radius")[move.rows]
        apart = bpy.data.objects.new("Points", cloud.new_points("Points", splats, radii))
        apart.matrix_world, reason = world_matrix(obj), "its points are no splats"
        collection.objects.link(apart)
    else:
        at_rest = storage.rest_of(obj.data).positions[move.rows].copy()
        apart = cloud.new_object(note.name, replace(splats, means=at_rest), collection)
        apart.matrix_world = world_matrix(obj) @ Matrix(move.matrix)
        _set_controls(apart, note.controls)
        sequence.restore(apart, note.sequence)
        if note.action and (action := find_again(bpy.data.actions, note.action[0])):
            animation = apart.animation_data_create()
            animation.action = action
            animation.action_slot = action.slots[note.action[1]]
        for uid, settings in note.crops:
            if uid in shapes and (shape := find_again(bpy.data.objects, uid)):
                to_world = world_matrix(apart) @ Matrix(_shape_to_source(note, uid, shapes))
                _add_crop(apart, shape, settings, to_world)
        reason = "their filters differ, or one is a sequence or has animated controls or crops"
    announce(f'"{apart.name}" stays apart from "{obj.name}": {reason}')
