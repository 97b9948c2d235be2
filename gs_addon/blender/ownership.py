"""Keeps Blender from drawing a cloud that we draw.

Ray visibility hides it from Cycles, which then does not even load it, and from EEVEE. Those
switches are the user's, so `sync.visibility` turns them off on the evaluated object alone.
Workbench ignores them, so the cloud is also made of plain points with no radius.
"""

import json
from typing import Any

import bpy
import numpy as np

from ..compositing.snapshot import RAYS
from . import attributes, compat, native_colours, storage
from .fade import measure_fade

RAY_SWITCHES = tuple(
    name
    for ray in ("camera", *RAYS, "raycast")
    if (name := f"visible_{ray}") in bpy.types.Object.bl_rna.properties
)
_PROBES = ("hide_probe_volume", "hide_probe_sphere", "hide_probe_plane")
# An object's settings while we draw it.
HIDDEN: dict[str, Any] = {"display_type": "BOUNDS", **dict.fromkeys(_PROBES, True)}
_OWN_RADIUS = ".gaussian_splat_radius"  # where a cloud's radii wait while we draw it


def is_ours(obj: bpy.types.Object) -> bool:
    """Whether the add-on draws an original or evaluated object."""
    if obj.gaussian_splat.renderer == "ADDON":
        return True
    # Geometry Nodes can put one of our clouds into any object, where Blender would show nothing.
    data = obj.data
    made_by_nodes = bool(obj.original.modifiers) and storage.holds_splats(data)
    return made_by_nodes and not compat.is_native(data) and is_sizeless(data)


def apply(obj: bpy.types.Object) -> None:
    """Hide or show Blender's own drawing of an object, to match its `renderer` setting."""
    if storage.is_newer(obj):
        return
    renderer = obj.gaussian_splat.renderer
    ours = renderer == "ADDON"
    _set_visibility(obj, ours)
    if obj.type != "POINTCLOUD":
        return

    cloud = obj.data
    if compat.HAS_NATIVE_SPLATS:
        cloud.type = "POINTS" if ours else "GAUSSIAN_SPLAT"
    if storage.holds_splats(cloud):
        native_colours.match_type(cloud)
    if ours:
        if not obj.gaussian_splat.format_version:
            measure_fade(obj)
            obj.gaussian_splat.even_fade = True
        obj.gaussian_splat.format_version = storage.FORMAT_VERSION
        remove_size(cloud)
    elif is_sizeless(cloud):
        cloud.attributes.remove(cloud.attributes["radius"])
        if _OWN_RADIUS in cloud.attributes:
            cloud.attributes[_OWN_RADIUS].name = "radius"
    # The type and the radii belong to the data, so its other users have to follow.
    if cloud.users > 1:
        for other in bpy.data.objects:
            if other.data == cloud and other.gaussian_splat.renderer != renderer:
                # As an item, so that this function is not called again for each of them.
                other.gaussian_splat["renderer"] = obj.gaussian_splat["renderer"]
                _set_visibility(other, ours)


def animated_switches(obj: bpy.types.Object) -> set[str]:
    """Those of an original object's `RAY_SWITCHES` that have keys or a driver."""
    if not (animation := obj.animation_data):
        return set()
    actions = [
        animation.action,
        *(s.action for track in animation.nla_tracks for s in track.strips),
    ]
    strips = (strip for each in actions if each for layer in each.layers for strip in layer.strips)
    curves = [curve for strip in strips for bag in strip.channelbags for curve in bag.fcurves]
    return {curve.data_path for curve in (*curves, *animation.drivers)} & set(RAY_SWITCHES)


def rays_of(placed: bpy.types.DepsgraphObjectInstance) -> frozenset[str]:
    """The camera and the `RAYS` that see an instance, as far as the user has them on."""
    rays = {"camera", *RAYS}
    for obj in filter(None, (placed.object, placed.parent)):
        animated = animated_switches(original := obj.original)
        for ray in list(rays):
            if not getattr(obj if (name := f"visible_{ray}") in animated else original, name):
                rays.remove(ray)
    return frozenset(rays)


def own_visibility(obj: bpy.types.Object) -> dict[str, Any]:
    """The user's own values of `HIDDEN`, while we draw the object."""
    return json.loads(obj.gaussian_splat_render.own_visibility or "{}")


def _set_visibility(obj: bpy.types.Object, ours: bool) -> None:
    stored = obj.gaussian_splat_render
    own = own_visibility(obj) or {key: getattr(obj, key) for key in HIDDEN}
    for name, hidden in HIDDEN.items():
        setattr(obj, name, hidden if ours else own.get(name, getattr(obj, name)))
    stored.own_visibility = json.dumps(own) if ours else ""


def remove_size(cloud: bpy.types.PointCloud) -> None:
    if is_sizeless(cloud) or not cloud.points:
        return
    if _OWN_RADIUS in cloud.attributes:
        cloud.attributes.remove(cloud.attributes[_OWN_RADIUS])
    if "radius" in cloud.attributes:
        cloud.attributes["radius"].name = _OWN_RADIUS
    radius = cloud.attributes.new("radius", "FLOAT", "POINT")
    radius.data.foreach_set("value", np.zeros(len(radius.data), np.float32))


def has_sizeless_points(cloud: bpy.types.PointCloud) -> bool:
    """Whether some of the points are ours, maybe among plain ones that were joined to them."""
    has_radii = storage.type_of(cloud, "radius") == "FLOAT"
    return has_radii and not attributes.view(cloud, "radius").all()


def is_sizeless(cloud: bpy.types.PointCloud) -> bool:
    radius = cloud.attributes.get("radius")
    return bool(radius and radius.data and radius.data[0].value == radius.data[-1].value == 0)
