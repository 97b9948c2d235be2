"""Keeps Blender from drawing a cloud that we draw."""

import bpy

from . import compat

_RAYS = ("camera", "diffuse", "glossy", "transmission", "volume_scatter", "shadow")


def is_ours(obj: bpy.types.Object) -> bool:
    return obj.gaussian_splat.renderer == "ADDON"


def apply(obj: bpy.types.Object) -> None:
    """Hide or show Blender's own drawing of an object, to match its `renderer` setting."""
    ours = is_ours(obj)
    obj.display_type = "BOUNDS" if ours else "TEXTURED"
    for ray in _RAYS:
        setattr(obj, f"visible_{ray}", not ours)
    if obj.type == "POINTCLOUD" and compat.HAS_NATIVE_SPLATS:
        obj.data.type = "POINTS" if ours else "GAUSSIAN_SPLAT"
