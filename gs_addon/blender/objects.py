"""Finds, links and selects objects, as our operators do."""

from collections.abc import Iterable
from typing import Any

import bpy
from bpy_extras.anim_utils import action_get_channelbag_for_slot
from mathutils import Matrix

from ..core.errors import SplatError
from . import compat, storage


def owner_of(placed: bpy.types.DepsgraphObjectInstance) -> bpy.types.Object:
    """The object in the scene, whose selection and visibility count for all that it instances."""
    return (placed.parent or placed.object).original


def find_capture(context: bpy.types.Context) -> bpy.types.Object | None:
    """The active splat object, or the one that the active crop or proxy belongs to, or None."""
    obj = context.object
    family = (obj, obj.parent) if obj else ()
    return next((member for member in family if member and storage.holds_splats(member.data)), None)


def capture_of(context: bpy.types.Context) -> bpy.types.Object:
    """As `find_capture`, for an operator or a panel whose `poll` has found one."""
    if not (capture := find_capture(context)):
        raise SplatError("Select a Gaussian splat object")
    return capture


def find_again(among: Iterable[bpy.types.ID], session_uid: int | None) -> Any:
    """Undo replaces every datablock, so long work keeps only its ID. None if it is gone."""
    return next((each for each in among if each.session_uid == session_uid), None)


def animates(obj: bpy.types.Object, prefix: str) -> bool:
    """Whether an object has keys or a driver on a property whose path starts like this."""
    if not (animation := obj.animation_data):
        return False
    keys = animation.action and action_get_channelbag_for_slot(
        animation.action, animation.action_slot
    )
    curves = [*animation.drivers, *(keys.fcurves if keys else ())]
    return any(curve.data_path.startswith(prefix) for curve in curves)


def world_matrix(obj: bpy.types.Object) -> Matrix:
    """`matrix_world`, also of a hidden or unlinked object, for which Blender leaves it stale."""
    is_on_path = obj.parent and obj.parent.type == "CURVE"
    if obj.constraints or obj.rigid_body or obj.parent_type != "OBJECT" or is_on_path:
        return obj.matrix_world
    if obj.parent is None:
        return obj.matrix_basis
    return world_matrix(obj.parent) @ obj.matrix_parent_inverse @ obj.matrix_basis


def leave_edit_mode() -> None:
    if bpy.context.mode != "OBJECT":
        bpy.ops.object.mode_set(mode="OBJECT")


def link_beside(obj: bpy.types.Object, neighbour: bpy.types.Object) -> None:
    editable = [collection for collection in neighbour.users_collection if collection.is_editable]
    for collection in editable or [bpy.context.collection]:
        collection.objects.link(obj)


def select_only(context: bpy.types.Context, chosen: Iterable[bpy.types.Object]) -> None:
    """In Object Mode. The last becomes active."""
    leave_edit_mode()
    for other in list(context.view_layer.objects.selected):
        other.select_set(False)
    for obj in chosen:
        obj.select_set(True)
        context.view_layer.objects.active = obj


def node_tree_of(owner: bpy.types.World | bpy.types.Material) -> bpy.types.ShaderNodeTree:
    """The shader nodes of a world or a material, which Blender 4.5 makes only on request."""
    if compat.NEEDS_USE_NODES:
        owner.use_nodes = True
    assert owner.node_tree
    return owner.node_tree
