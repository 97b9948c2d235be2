"""Which splats of an object are selected.

A change of attributes makes the viewport upload the whole cloud again. So in Object Mode the
selection is one bit a splat in a property of the object, beside a signature of the cloud that it
was made for. In Edit Mode it is Blender's own, and it is handed over when the mode changes.
"""

import base64
import zlib

import bpy
import numpy as np
from bpy.props import BoolProperty, StringProperty

from ..core.arrays import Array, subsample
from ..core.instance import Highlight
from . import attributes, previews, storage
from .registry import Registry
from .updates import note_intact, updates_of

EDIT_MODE_ATTRIBUTE = ".selection"  # when it is missing, Edit Mode counts all as selected
_SAMPLES = 256

# Both by the session ID of an object.
_highlights: dict[int, tuple[object, Highlight]] = {}  # with what each was made from
_in_edit_mode: set[int] = set()


class GaussianSplatSelection(bpy.types.PropertyGroup):
    bits: StringProperty(options={"HIDDEN"})  # base64 of zlib of numpy.packbits; empty for none
    signature: StringProperty(options={"HIDDEN"})
    is_handed_over: BoolProperty(options={"HIDDEN"})  # to Edit Mode, and not yet taken back


def highlight_of(evaluated: bpy.types.Object, splat_count: int) -> Highlight | None:
    """The same Highlight for as long as the selection stays the same."""
    highlight = _highlight(evaluated.original, evaluated.data)
    return highlight if highlight and len(highlight.mask) == splat_count else None


def get(obj: bpy.types.Object) -> Array:
    """(n,) bool for the object's own splats. Do not write to it."""
    if highlight := _highlight(obj, obj.data):
        return highlight.mask
    is_all = obj.mode == "EDIT" and EDIT_MODE_ATTRIBUTE not in obj.data.attributes
    return np.full(len(obj.data.points), is_all)


def count(obj: bpy.types.Object) -> int:
    """Quick enough for a panel's every redraw."""
    if obj.mode != "EDIT" and not obj.gaussian_splat_selection.signature:
        return 0
    return int(np.count_nonzero(get(obj)))


def put(obj: bpy.types.Object, mask: Array) -> None:
    if obj.mode == "EDIT":
        attributes.write(obj.data, EDIT_MODE_ATTRIBUTE, "BOOLEAN", mask)
        note_intact(obj.data)
        obj.data.update_tag()
        return
    _store(obj, mask)
    previews.redraw(obj)


def _store(obj: bpy.types.Object, mask: Array) -> None:
    stored = obj.gaussian_splat_selection
    stored.is_handed_over = False
    if not mask.any():
        stored.bits = stored.signature = ""
        return
    stored.bits = base64.b64encode(zlib.compress(np.packbits(mask).tobytes(), 1)).decode()
    stored.signature = signature(obj.data)


def signature(data: bpy.types.PointCloud) -> str:
    """From colours and opacities, which stay with a splat however it is moved."""
    names = (name for name in (storage.BASE, storage.OPACITY) if name in data.attributes)
    sample = np.column_stack([subsample(attributes.view(data, name), _SAMPLES) for name in names])
    return f"{len(data.points)}:{zlib.crc32(sample.tobytes())}"


def _highlight(obj: bpy.types.Object, data: bpy.types.PointCloud) -> Highlight | None:
    if obj.mode != "EDIT":
        return _stored_highlight(obj, data)
    if EDIT_MODE_ATTRIBUTE not in data.attributes:
        return None
    mask = attributes.read(data, EDIT_MODE_ATTRIBUTE) > 0
    source = len(mask), np.packbits(mask).tobytes()
    if _highlights.get(obj.session_uid, (None,))[0] != source:
        _highlights[obj.session_uid] = source, Highlight(mask)
    return _highlights[obj.session_uid][1] if mask.any() else None


def _stored_highlight(obj: bpy.types.Object, data: bpy.types.PointCloud) -> Highlight | None:
    stored = obj.gaussian_splat_selection
    if not stored.signature or stored.signature != signature(data):
        return None
    size = len(data.points)
    source = size, stored.bits
    if _highlights.get(obj.session_uid, (None,))[0] != source:
        packed = zlib.decompressobj().decompress(base64.b64decode(source[1]), size // 8 + 1)
        mask = np.unpackbits(np.frombuffer(packed, np.uint8), count=size).view(bool)
        _highlights[obj.session_uid] = source, Highlight(mask)
    return _highlights[obj.session_uid][1]


def _note_edit_mode(obj: bpy.types.Object) -> None:
    _in_edit_mode.add(obj.session_uid)
    obj.gaussian_splat_selection.is_handed_over = True


def _enter_edit_mode(obj: bpy.types.Object) -> None:
    if highlight := _stored_highlight(obj, obj.data):
        put(obj, highlight.mask)
    elif EDIT_MODE_ATTRIBUTE in obj.data.attributes:
        put(obj, np.zeros(len(obj.data.points), bool))


def _leave_edit_mode(obj: bpy.types.Object) -> None:
    # Edit Mode starts with all selected, which should not leave the whole capture tinted.
    has_own = EDIT_MODE_ATTRIBUTE in obj.data.attributes
    mask = attributes.read(obj.data, EDIT_MODE_ATTRIBUTE) > 0 if has_own else np.zeros(0, bool)
    _store(obj, mask)


def _splat_objects(depsgraph: bpy.types.Depsgraph) -> list[bpy.types.Object]:
    updated = (update.original for update in updates_of(depsgraph))
    objects = (obj for obj in updated if isinstance(obj, bpy.types.Object))
    return [obj for obj in objects if obj.is_editable and storage.holds_splats(obj.data)]


def _follow_mode(_scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph) -> None:
    for obj in _splat_objects(depsgraph) if depsgraph.mode == "VIEWPORT" else ():
        if obj.mode == "EDIT" and obj.session_uid not in _in_edit_mode:
            _note_edit_mode(obj)
            _enter_edit_mode(obj)
        elif obj.mode != "EDIT" and obj.session_uid in _in_edit_mode:
            _in_edit_mode.remove(obj.session_uid)
            _leave_edit_mode(obj)
        if obj.mode == "EDIT":
            _deselect_hidden(obj)


def _deselect_hidden(obj: bpy.types.Object) -> None:
    """Edit Mode knows nothing of hidden splats, and would move or delete them unseen."""
    hidden = storage.hidden_rows(obj.data)
    if hidden is not None and ((mask := get(obj)) & hidden).any():
        put(obj, mask & ~hidden)


def _accept_modes(*_args: object) -> None:
    """Loading and undoing change the mode and bring the selection that goes with it."""
    _highlights.clear()
    _in_edit_mode.clear()
    # Blender records the undo step of a change of mode before the handover.
    for obj in bpy.data.objects:
        if not (obj.is_editable and storage.holds_splats(obj.data)):
            continue
        if obj.mode == "EDIT":
            _note_edit_mode(obj)
            if EDIT_MODE_ATTRIBUTE not in obj.data.attributes:
                _enter_edit_mode(obj)
        elif obj.gaussian_splat_selection.is_handed_over:
            _leave_edit_mode(obj)


def register(registry: Registry) -> None:
    registry.callback(_highlights.clear)
    registry.callback(_in_edit_mode.clear)
    registry.add_settings(bpy.types.Object, "gaussian_splat_selection", GaussianSplatSelection)
    registry.add_handlers(
        depsgraph_update_post=_follow_mode,
        load_post=_accept_modes,
        undo_post=_accept_modes,
        redo_post=_accept_modes,
    )
