"""Watches captures for what Blender's operators do to them, and has `repairs` finish the job."""

import zlib
from functools import partial

import bpy
import numpy as np

from ...core.arrays import subsample
from .. import attributes, native_colours, storage
from ..objects import world_matrix
from ..registry import Registry
from ..updates import updates_of
from . import repairs, undo
from .notes import Note

_SAMPLES = 256
_POLL_SECONDS = 0.05


_notes: dict[int, Note] = {}  # by the session ID of the object
_known_clouds: set[int] = set()
_just_noted: set[int] = set()


def _is_capture(obj: object) -> bool:
    if not (isinstance(obj, bpy.types.Object) and storage.holds_splats(obj.data)):
        return False
    return not storage.is_newer(obj)


def _captures() -> list[bpy.types.Object]:
    return list(filter(_is_capture, bpy.data.objects))


def _is_duplicate(data: bpy.types.PointCloud) -> bool:
    """Whether a cloud still has the ID of one that it was copied from."""
    cloud_id, uid = storage.cloud_id(data), data.session_uid
    return any(note.cloud_id == cloud_id and note.data != uid for note in _notes.values())


def _state(obj: bpy.types.Object) -> int | None:
    """Tells an object that awaits a repair from the same one before the operator, and after."""
    if not (storage.holds_splats(obj.data) and storage.has_rest(obj.data)):
        return None
    names = "position", "scale", "rotation", storage.REST, storage.ROW
    samples = [subsample(attributes.view(obj.data, name), _SAMPLES).tobytes() for name in names]
    is_drawn = obj.gaussian_splat.renderer == "ADDON"
    facts = np.append(obj.matrix_basis, [len(obj.data.points), len(obj.modifiers), is_drawn])
    return zlib.crc32(b"".join([*samples, facts.tobytes()]))


def _check(obj: bpy.types.Object, by_operator: bool = False) -> None:
    """Finish an object whose cloud may have changed, and note how it is."""
    if undo.is_passing_over():
        return
    if obj.mode == "EDIT" and _is_dragging():
        if not bpy.app.timers.is_registered(_after_drag):
            bpy.app.timers.register(_after_drag, first_interval=_POLL_SECONDS)
        return
    if obj.is_editable and obj.data.is_editable:
        if (repair := repairs.plan(obj, _notes, by_operator)) and repair.moves:
            if obj.mode != "EDIT":  # whose steps hold all attributes, and so are repaired again
                again = partial(repairs.finish, repair=repair) if repair.is_repeatable else None
                undo.before_repair(obj, _state, again)
            repairs.finish(obj, repair)
        if storage.type_of(obj.data, storage.BASE) == "FLOAT_COLOR":  # from a script or from nodes
            native_colours.match_type(obj.data)
        if not repairs.is_at_rest(obj.data) or _is_duplicate(obj.data):
            storage.mark_rest(obj.data)
            obj.data.update_tag()
    if storage.has_rest(obj.data):
        _notes[obj.session_uid] = Note.of(obj)


def _is_dragging() -> bool:
    """Turning at each step of a drag would pile up rounding, and lose all on passing size zero."""
    running = (op for window in bpy.context.window_manager.windows for op in window.modal_operators)
    return any(operator.bl_idname.startswith("TRANSFORM_OT") for operator in running)


def _after_drag() -> float | None:
    if _is_dragging():
        return _POLL_SECONDS
    for obj in _captures():
        if obj.mode == "EDIT":
            _check(obj)
    return None


def _note_new_objects(*_args: object) -> None:
    """Once evaluation shares an attribute, any look at it makes Blender copy all of it."""
    clouds = {data.session_uid for data in bpy.data.pointclouds}
    if clouds <= _known_clouds:
        return
    _known_clouds.update(clouds)
    for obj in [obj for obj in bpy.data.objects if obj.session_uid not in _notes]:
        if _is_capture(obj) and obj.session_uid not in _notes:
            _check(obj)
            _just_noted.add(obj.session_uid)


def _updated(_scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph) -> None:
    if depsgraph.mode != "VIEWPORT" or not (bpy.data.pointclouds or _notes):
        return
    updates = {update.original: update for update in updates_of(depsgraph)}
    objects = [each for each in updates if isinstance(each, bpy.types.Object)]
    # Operators act on the active object, whose linked duplicates must not be taken for it.
    active = depsgraph.view_layer.objects.active
    for obj in sorted(objects, key=lambda each: each != active):
        note = _notes.get(obj.session_uid)
        if _is_capture(obj):
            has_changed = obj.data in updates and updates[obj.data].geometry
            has_changed &= obj.session_uid not in _just_noted
            if note is None or note.data != obj.data.session_uid or has_changed:
                is_still = note and np.array_equal(note.to_world, world_matrix(obj))
                _check(obj, by_operator=bool(is_still) and updates[obj].transform)
            else:
                note.refresh(obj)
        elif (
            obj.type != "POINTCLOUD" and obj.gaussian_splat.renderer == "ADDON" and obj.is_editable
        ):
            obj.gaussian_splat.renderer = "BLENDER"  # it was converted, to a mesh say
        elif obj.parent and (parents := _notes.get(obj.parent.session_uid)):
            parents.refresh(obj.parent)  # a crop may have got keys
    _just_noted.clear()
    if depsgraph.id_type_updated("COLLECTION"):
        for gone in _notes.keys() - {obj.session_uid for obj in bpy.data.objects}:
            del _notes[gone]


def _start_over(*_args: object) -> None:
    """After loading or undoing, which is no operator's change."""
    _notes.clear()
    for obj in _captures():
        _check(obj)


def register(registry: Registry) -> None:
    for memory in (_notes, _known_clouds):
        registry.callback(memory.clear)
    registry.own_timers(_after_drag)
    registry.add_file_handler(_start_over)
    registry.add_handlers(
        depsgraph_update_pre=_note_new_objects,
        depsgraph_update_post=_updated,
        frame_change_post=_updated,
        undo_post=_start_over,
        redo_post=_start_over,
    )
