"""The splats of the selected objects, as the viewport shows them, in the axes of a file."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import bpy
import numpy as np

from ...core import axes
from ...core.appearance import apply_appearance, apply_crops, left_by_crops
from ...core.arrays import Array
from ...core.errors import SplatError
from ...core.splats import Splats
from ...core.transform import transformed, with_up_axis
from ...export.presets import with_one_filter
from ...formats.stream import Stream
from .. import cloud, sequence, sources, storage, up_axis
from ..lighting.final import lit_now
from ..objects import find_capture, owner_of


class Selection:
    """The objects that are selected now. It stays the same on frames that hide some of them."""

    def __init__(self, context: bpy.types.Context) -> None:
        self._active = find_capture(context) or context.object
        self._selected = {obj for obj in context.view_layer.objects if obj.select_get()}
        self._chosen = self._selected.copy()
        for obj in self._selected:  # a crop stands for its capture
            if obj.parent and any(crop.object == obj for crop in obj.parent.gaussian_splat.crops):
                self._chosen.add(obj.parent)

    def restore(self) -> None:
        """Select again what Blender deselected when a frame hid it."""
        for obj in self._selected:
            obj.select_set(True)

    def _placed(self, context: bpy.types.Context) -> Iterator[bpy.types.DepsgraphObjectInstance]:
        """What the objects are or instance."""
        for placed in context.evaluated_depsgraph_get().object_instances:
            if placed.show_self and owner_of(placed) in self._chosen:
                yield placed

    def has_splats(self, context: bpy.types.Context) -> bool:
        return any(storage.holds_splats(placed.object.data) for placed in self._placed(context))

    def others(self, context: bpy.types.Context) -> list[str]:
        """Name the objects with geometry other than splats, which no splat file can hold."""
        return sorted({owner_of(p).name for p in self._placed(context) if _is_other(p.object)})

    def hidden_count(self, context: bpy.types.Context) -> int:
        """Count the splats that the user has hidden, which no file gets."""
        clouds = (p.object.data for p in self._placed(context))
        masks = (storage.hidden_rows(data) for data in clouds if storage.holds_splats(data))
        return sum(int(mask.sum()) for mask in masks if mask is not None)

    def splats(
        self, context: bpy.types.Context, file_up_axis: str, apply_controls: bool
    ) -> Stream | None:
        """The splats after modifiers, if there are any. They are valid until Blender next runs."""
        depsgraph = context.evaluated_depsgraph_get()
        clouds: dict[tuple[int, int], list[tuple[Stream, Array]]] = {}
        parts, relit = [], defaultdict[tuple[object, ...], dict[int, Splats]](dict)
        for lit, splats in lit_now(depsgraph).items() if apply_controls else ():
            relit[lit.owner, lit.path][lit.part] = splats
        for placed in self._placed(context):
            if not storage.holds_splats((obj := placed.object).data):
                continue
            key = obj.data.as_pointer(), obj.original.session_uid
            own_light = relit[owner_of(placed).session_uid, tuple(placed.persistent_id)]
            found = None if own_light else clouds.get(key)
            found = found or list(_streams_of(obj, depsgraph, apply_controls, own_light))
            if not own_light:
                clouds[key] = found
            to_world, is_inactive = np.array(placed.matrix_world), owner_of(placed) != self._active
            parts += [(is_inactive, stream, to_world @ own) for stream, own in found]
        if not any(stream.count for _, stream, _ in parts):
            return None
        parts.sort(key=lambda part: part[0])  # the active object sets the axes
        file_up_axis = parts[0][1].empty().up_axis if file_up_axis == "AUTO" else file_up_axis
        streams = [_in_file_axes(stream, matrix, file_up_axis) for _, stream, matrix in parts]
        return Stream.joined(with_one_filter(streams))


def _is_other(obj: bpy.types.Object) -> bool:
    data = obj.data
    if isinstance(data, bpy.types.Mesh):  # nodes that only instance leave an empty one
        return len(data.vertices) > 0
    if isinstance(data, bpy.types.PointCloud):
        return len(data.points) > 0 and not storage.holds_splats(data)
    return obj.type in ("CURVES", "GREASEPENCIL", "VOLUME", "CURVE")


def _streams_of(
    obj: bpy.types.Object,
    depsgraph: bpy.types.Depsgraph,
    apply_controls: bool,
    relit: dict[int, Splats],
) -> Iterator[tuple[Stream, Array]]:
    """Each part of an evaluated cloud, with the (4, 4) matrix that places it in the cloud."""
    found, hidden = sources.parts_of(obj, depsgraph), storage.hidden_rows(obj.data)
    parts, captures = (
        [part for part, _ in found],
        sources.sources_of(obj.original, found, depsgraph),
    )
    for index, (part, (capture, placed_by), stream) in enumerate(
        zip(parts, captures, cloud.streams_of(obj, parts), strict=True)
    ):
        source = capture.evaluated_get(depsgraph)
        if (frame := sequence.splats_at(source, depsgraph)) is not None:
            stream, part = Stream.of(frame), replace(part, means=frame.means, rest=None)
        appearance, at_rest = sources.Controls.of(source).for_part(part, placed_by)
        if index in relit:
            if len(relit[index]) != stream.count:
                raise SplatError("To export light, show the loaded level of detail in the viewport")
            stream = Stream.of(replace(stream.decode(slice(0, stream.count)), sh=relit[index].sh))
            appearance = appearance.ungraded()
        tags = {"up_axis": up_axis.of(source), "origin": cloud.origin_of(source)}
        stream = stream.tagged(antialiased=appearance.antialiased, **tags)
        stream = stream.changed(_without_hidden_extras)
        kept = None if hidden is None or frame is not None else ~hidden[part.rows]
        if apply_controls and (appearance.crops or at_rest):  # a stream must know its count
            kept = sources.uncropped(part, appearance, at_rest) & (True if kept is None else kept)
            whole = stream.decode(slice(0, stream.count))
            stream = Stream.of(apply_crops(whole, appearance, at_rest, part.rest)[kept])
        elif kept is not None:
            stream = Stream.of(stream.decode(slice(0, stream.count))[kept])
        if apply_controls:
            stream = stream.changed(
                partial(apply_appearance, appearance=left_by_crops(appearance, at_rest))
            )
        yield stream, part.matrix


def _without_hidden_extras(splats: Splats) -> Splats:
    """Blender's own attributes, such as the selection, start with a dot."""
    return replace(splats, extras={n: v for n, v in splats.extras.items() if n[0] != "."})


def _in_file_axes(stream: Stream, matrix_world: Array, file_up_axis: str) -> Stream:
    matrix = axes.rotation("Z", file_up_axis) @ matrix_world
    # Blender's quarter turns are off by a rounding error, and should cancel exactly.
    linear = matrix[:3, :3]
    if np.allclose(linear, np.rint(linear), rtol=0, atol=1e-6) and np.linalg.det(np.rint(linear)):
        linear[:] = np.rint(linear)
    origin = with_up_axis(stream.empty(), file_up_axis).origin
    turned = stream.changed(lambda block: transformed(block, matrix))
    return turned.tagged(up_axis=file_up_axis, origin=origin)
