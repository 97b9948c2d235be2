"""What the tools' operators have in common."""

from collections.abc import Sequence
from dataclasses import replace

import bpy
import numpy as np
from mathutils import Color

from ...core.arrays import Array, subsample
from ...core.camera import Camera
from ...core.errors import SplatError
from ...core.instance import Crop, Instance
from ...core.splats import Splats
from ...core.transform import join, transformed
from .. import attributes, cloud, levels, selection, sequence, sources, storage
from ..appearance import appearance_of
from ..objects import capture_of, find_capture, leave_edit_mode
from ..viewport import clipping


class Tool:
    """An operator on the object of `find_capture`."""

    bl_options: set[str] = {"REGISTER", "UNDO"}
    needs_own_splats = True  # as opposed to those that a sequence reads from its files
    changes_splats = False

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        obj = find_capture(context)
        if obj is None:
            problem = "Select a Gaussian splat object"
        elif storage.is_newer(obj):
            problem = "The capture was saved by a newer version of the add-on"
        elif obj.override_library:  # Blender would drop a crop or a selection on saving
            problem = "The capture is a library override. Make it local first"
        elif not obj.is_editable or (cls.changes_splats and not obj.data.is_editable):
            problem = "The capture is linked from another file"
        elif cls.needs_own_splats and sequence.is_sequence(obj):
            problem = "A sequence takes its splats from files, which this cannot change"
        elif cls.needs_own_splats and levels.request_for(obj, "viewport"):
            problem = "The viewport shows another level of detail than the loaded one"
        elif cls.needs_own_splats and not len(obj.data.points):
            problem = "The object has no splats"
        else:
            return True
        cls.poll_message_set(problem)  # type: ignore[attr-defined]
        return False


class OnSelected:
    """An operator whose button is disabled until splats are selected.

    That is no matter for `poll`, whose failure would pass X on to Blender's Delete for objects.
    """

    @classmethod
    def description(cls, context: bpy.types.Context, _properties: object) -> str:
        obj = find_capture(context)
        hint = "" if obj and selection.count(obj) else ".\nSelect some splats first"
        return f"{cls.__doc__}{hint}"


class ForKeys(Tool):
    """An operator that shares a key with one of Blender's, which runs where this `poll` fails."""

    changes_splats = True
    lacking = "Select some splats first"

    @classmethod
    def has_work(cls, obj: bpy.types.Object) -> bool:
        return bool(selection.count(obj))

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        if not super().poll(context):
            return False
        obj = capture_of(context)
        if obj.mode != "EDIT" and list(context.selected_objects) != [obj]:
            cls.poll_message_set("Select the capture alone")  # type: ignore[attr-defined]
            return False
        cls.poll_message_set(cls.lacking)  # type: ignore[attr-defined]
        return cls.has_work(obj)


def view_without_harmonics(data: bpy.types.PointCloud) -> Splats:
    """The splats at degree 0, mostly not copied. They are valid until Blender next runs."""
    return storage.Columns.of(data, max_coefficients=1).read(copy=False)


def as_stored(context: bpy.types.Context, obj: bpy.types.Object) -> Instance:
    """A `view_without_harmonics` before modifiers, with its matrix and appearance."""
    evaluated = obj.evaluated_get(context.evaluated_depsgraph_get())
    if not len(obj.data.points):
        raise SplatError(f"{obj.name} has no splats")
    splats = view_without_harmonics(obj.data)
    return Instance(splats, np.array(evaluated.matrix_world), appearance_of(evaluated))


def as_shown(context: bpy.types.Context, obj: bpy.types.Object) -> Instance:
    """A `view_without_harmonics` after modifiers, with its matrix and appearance.

    Hidden splats have NaN for a position, and count as cropped. So do the cropped ones, where crops
    go along with splats that modifiers move.
    """
    depsgraph = context.evaluated_depsgraph_get()
    evaluated = obj.evaluated_get(depsgraph)
    if not (storage.holds_splats(evaluated.data) and len(evaluated.data.points)):
        cause = " after its modifiers" if obj.modifiers else ""
        raise SplatError(f"{obj.name} has no splats{cause}")
    splats, to_world = view_without_harmonics(evaluated.data), np.array(evaluated.matrix_world)
    parts = [part for part, _ in sources.parts_of(evaluated, depsgraph)]
    controls = sources.Controls.of(evaluated)
    if not all(np.array_equal(part.matrix, np.eye(4)) for part in parts):
        placed = (transformed(replace(splats[p.rows], means=p.means), p.matrix) for p in parts)
        splats = join(list(placed))
    appearance, gone = appearance_of(evaluated), storage.hidden_rows(evaluated.data)
    if obj.modifiers and controls.before_modifiers:
        kept = np.concatenate(
            [sources.uncropped(p, *controls.for_part(p, p.matrix)) for p in parts]
        )
        appearance, gone = controls.appearance, ~kept if gone is None else gone | ~kept
    if gone is None:
        return Instance(splats, to_world, appearance)
    if all(crop.erase or crop.grades for crop in appearance.crops):
        everywhere = Crop(np.diag([0.0, 0.0, 0.0, 1.0]))  # which no NaN is inside
        appearance = replace(appearance, crops=(*appearance.crops, everywhere))
    means = np.where(gone[:, None], np.nan, splats.means)
    return Instance(replace(splats, means=means), to_world, appearance)


def row_for_row(context: bpy.types.Context, obj: bpy.types.Object) -> Instance:
    """`as_shown`, for work whose result applies to the object's own splats."""
    instance = as_shown(context, obj)
    evaluated = obj.evaluated_get(context.evaluated_depsgraph_get())
    if obj.modifiers and selection.signature(evaluated.data) != selection.signature(obj.data):
        raise SplatError("Modifiers add, remove or recolor splats. Apply or hide them first")
    return instance


def unmodified(context: bpy.types.Context, obj: bpy.types.Object) -> Instance:
    """`as_shown`, for work that changes the object's own splats at the places where they show."""
    instance = row_for_row(context, obj)
    if obj.modifiers:
        own = attributes.view(obj.data, "position")
        gaps = np.abs(subsample(instance.splats.means, 1024) - subsample(own, 1024))
        if (gaps > 1e-4 * np.abs(subsample(own, 1024)).max(axis=1, keepdims=True)).any():
            raise SplatError("Modifiers move the splats. Apply or hide them first")
    return instance


def view_camera(context: bpy.types.Context) -> Camera:
    region, view = context.region, context.region_data
    if view is None:
        raise SplatError("This needs a 3D Viewport")
    matrices = np.array(view.view_matrix), np.array(view.window_matrix)
    return Camera.from_opengl(*matrices, region.width, region.height)


def clipped(context: bpy.types.Context, instance: Instance) -> Instance:
    """With the viewport's Clipping Region among its crops, for what the mouse can reach."""
    return clipping.clipped(instance, clipping.planes_of(context.space_data))


def uncropped(instance: Instance) -> Array:
    """(n,) bool"""
    from ...core import crop

    return crop.kept(instance.splats.means, instance.appearance.crops)


def selected(obj: bpy.types.Object) -> Array:
    mask, hidden = selection.get(obj), storage.hidden_rows(obj.data)
    if hidden is not None:  # a linked duplicate may have hidden them
        mask = mask & ~hidden
    if not mask.any():
        raise SplatError("No splats are selected")
    return mask


def selected_among(obj: bpy.types.Object, shown: Instance) -> Array | None:
    """(n,) bool, for tools that take the whole capture when nothing is selected."""
    mask = selection.get(obj)
    return mask if mask.any() and len(mask) == len(shown.splats) else None


def rewrite(obj: bpy.types.Object, splats: Splats, shared: bool = True) -> None:
    """Give the object these splats, with none selected. That ends Edit Mode."""
    if not len(splats):
        raise SplatError("That would leave no splats, so nothing was changed")
    leave_edit_mode()
    cloud.replace_splats(obj, splats, shared=shared)
    selection.put(obj, np.zeros(len(splats), bool))


def new_vertices(name: str, positions: Array) -> bpy.types.Mesh:
    mesh = bpy.data.meshes.new(name)
    mesh.vertices.add(len(positions))
    attributes.write(mesh, "position", "FLOAT_VECTOR", positions)
    return mesh


def display_colour(linear: Sequence[float]) -> list[float]:
    return list(Color(linear).from_scene_linear_to_srgb())
