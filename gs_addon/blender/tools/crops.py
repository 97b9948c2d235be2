"""Adds, removes and applies an object's crops."""

from dataclasses import replace

import bpy
import numpy as np
from bpy.props import EnumProperty, FloatProperty, IntProperty
from mathutils import Matrix

from ...core.arrays import Array, subsample
from ...core.errors import SplatError
from ...core.extent import percentile_box
from ...core.instance import Instance
from ...core.transform import transform_points
from .. import cloud, sources, storage
from ..objects import capture_of, leave_edit_mode, link_beside, select_only
from ..registry import Registry
from ..reporting import reporting
from ..settings import CROP_SHAPES, CROP_SIDES, GaussianSplatCrop
from . import base

_OUTLIER_PERCENT = 0.2  # a new crop leaves these out, at each end of each axis
_SAMPLES = 10_000
_EMPTY_TYPES = {"BOX": "CUBE", "SPHERE": "SPHERE"}


def _set_shape(crop: GaussianSplatCrop, shape: str) -> None:
    crop.shape = shape
    if crop.object and crop.object.type == "EMPTY":
        crop.object.empty_display_type = _EMPTY_TYPES[shape]


def _remove(obj: bpy.types.Object, index: int) -> None:
    """Its object goes too, if that is an empty which served only as this crop."""
    empty = obj.gaussian_splat.crops[index].object
    obj.gaussian_splat.crops.remove(index)
    obj.update_tag(refresh={"OBJECT"})
    if not (empty and empty.type == "EMPTY" and empty.parent == obj) or empty.children:
        return
    if not bpy.data.user_map(subset=[empty], value_types={"OBJECT"})[empty]:
        if bpy.context.object == empty:
            select_only(bpy.context, [obj])
        bpy.data.objects.remove(empty)


def _is_copied(context: bpy.types.Context, obj: bpy.types.Object) -> bool:
    """Whether modifiers make instances or copies of a capture, which a crop should cut alike."""
    depsgraph = context.evaluated_depsgraph_get()
    evaluated = obj.evaluated_get(depsgraph)
    is_instanced = not (storage.holds_splats(evaluated.data) and len(evaluated.data.points))
    return is_instanced or len(sources.parts_of(evaluated, depsgraph)) > 1


class OBJECT_OT_gaussian_splat_crop_add(base.Tool, bpy.types.Operator):
    """Add a shape that hides splats until it is applied. It starts around the selected splats, \
or else around the whole capture"""

    bl_idname = "object.gaussian_splat_crop_add"
    bl_label = "Add Crop"
    needs_own_splats = False

    shape: EnumProperty(name="Shape", description="Shape of the crop", items=CROP_SHAPES)
    keep: EnumProperty(name="Keep", description="Which splats the crop leaves", items=CROP_SIDES)
    softness: FloatProperty(
        name="Soft Edge",
        description="Width over which splats fade, as a share of the shape's half size",
        min=0,
        max=1,
        subtype="FACTOR",
    )

    @reporting
    def execute(self, context: bpy.types.Context) -> set[str]:
        obj = capture_of(context)
        leave_edit_mode()
        after_modifiers = bool(obj.modifiers) and not _is_copied(context, obj)
        shown = base.as_shown(context, obj) if after_modifiers else base.as_stored(context, obj)
        mask, means = base.selected_among(obj, shown), shown.splats.means
        means = means if mask is None else means[mask]
        sample = transform_points(subsample(means, _SAMPLES), shown.object_to_world)
        low, high = percentile_box(sample, _OUTLIER_PERCENT, _SAMPLES)
        halves = np.maximum(high - low, 0.1 * (high - low).max() or 1) * 0.55
        if self.shape == "SPHERE":
            halves[:] = halves.max()
        if self.keep != "INSIDE" and mask is None:
            halves[:] = halves.max() / 4

        empty = bpy.data.objects.new(f"{obj.name} Crop", None)
        empty.parent, empty.matrix_parent_inverse = obj, obj.matrix_world.inverted_safe()
        empty.matrix_basis = Matrix.LocRotScale((low + high) / 2, None, halves)
        empty.show_in_front = True
        link_beside(empty, obj)
        crop = obj.gaussian_splat.crops.add()
        crop.object, crop.keep, crop.softness = empty, self.keep, self.softness
        crop.after_modifiers = after_modifiers
        _set_shape(crop, self.shape)
        select_only(context, [empty])
        return {"FINISHED"}


class _OnOneCrop(base.Tool):
    bl_options = {"UNDO", "INTERNAL"}
    needs_own_splats = False

    index: IntProperty(min=0, options={"HIDDEN"})

    def crop(self, context: bpy.types.Context) -> GaussianSplatCrop:
        crops = capture_of(context).gaussian_splat.crops
        if self.index >= len(crops):
            raise SplatError("There is no such crop")
        return crops[self.index]


class OBJECT_OT_gaussian_splat_crop_shape(_OnOneCrop, bpy.types.Operator):
    """Switch between a box and a sphere"""

    bl_idname = "object.gaussian_splat_crop_shape"
    bl_label = "Switch Crop Shape"

    @reporting
    def execute(self, context: bpy.types.Context) -> set[str]:
        crop = self.crop(context)
        _set_shape(crop, "SPHERE" if crop.shape == "BOX" else "BOX")
        return {"FINISHED"}


class OBJECT_OT_gaussian_splat_crop_remove(_OnOneCrop, bpy.types.Operator):
    """Remove this crop, and show the splats that it hides"""

    bl_idname = "object.gaussian_splat_crop_remove"
    bl_label = "Remove Crop"

    @reporting
    def execute(self, context: bpy.types.Context) -> set[str]:
        _remove(self.crop(context).id_data, self.index)
        return {"FINISHED"}


def _soft_edges(
    context: bpy.types.Context, obj: bpy.types.Object, stored: Instance | None
) -> tuple[Array, Array]:
    """(n,) factors of opacities and (n, 3) of scales, for the `stored` or the modified splats."""
    from ...core.crop import effects

    if stored:
        return effects(stored.splats, [(c, stored.splats.means) for c in stored.appearance.crops])[
            :2
        ]
    depsgraph = context.evaluated_depsgraph_get()
    evaluated = obj.evaluated_get(depsgraph)
    splats, controls = base.view_without_harmonics(evaluated.data), sources.Controls.of(evaluated)
    found = [
        effects(splats[part.rows], sources.tests_of(part, *controls.for_part(part, part.matrix)))
        for part, _ in sources.parts_of(evaluated, depsgraph)
    ]
    return np.concatenate([f.opacities for f in found]), np.concatenate([f.scales for f in found])


class OBJECT_OT_gaussian_splat_crop_apply(base.Tool, bpy.types.Operator):
    """Delete the splats that the crops hide, and remove those crops"""

    bl_idname = "object.gaussian_splat_crop_apply"
    bl_label = "Apply Crops"
    changes_splats = True

    @reporting
    def execute(self, context: bpy.types.Context) -> set[str]:
        obj = capture_of(context)
        crops = obj.gaussian_splat.crops
        cuts = [index for index, crop in enumerate(crops) if crop.enabled and crop.keep != "GRADE"]
        if not any(crops[index].object for index in cuts):
            raise SplatError("There is no crop to apply")
        acts_late = any(crops[index].after_modifiers for index in cuts)
        shown = base.row_for_row(context, obj) if acts_late else base.as_stored(context, obj)
        kept, splats = base.uncropped(shown), cloud.splats_of(obj)
        if (hidden := storage.hidden_rows(obj.data)) is None:
            hidden = np.zeros(len(kept), bool)
        kept |= hidden
        if any(crops[index].softness for index in cuts):
            opacities, scales = _soft_edges(context, obj, None if acts_late else shown)
            scales[hidden] = 1
            splats = replace(
                splats, opacities=splats.opacities * opacities, scales=splats.scales * scales
            )
        # Crops belong to one object, so its linked duplicates keep their splats.
        base.rewrite(obj, splats[kept], shared=False)
        for index in reversed(cuts):
            _remove(obj, index)
        self.report({"INFO"}, f"Deleted {np.count_nonzero(~kept):,} splats")
        return {"FINISHED"}


def register(registry: Registry) -> None:
    registry.add_classes(
        OBJECT_OT_gaussian_splat_crop_add,
        OBJECT_OT_gaussian_splat_crop_shape,
        OBJECT_OT_gaussian_splat_crop_remove,
        OBJECT_OT_gaussian_splat_crop_apply,
    )
