"""Splats to and from the attributes of a PointCloud, named as Blender 5.3 names them."""

import bpy
import numpy as np

from ..core.arrays import Array
from ..core.splats import COEFFICIENT_COUNTS, Splats
from . import compat
from .settings import FORMAT_VERSION

BASE = "radiance:base"  # the DC coefficients, then opacity

# Attribute type: the name of its value, and its shape.
_LAYOUTS = {
    "FLOAT": ("value", ()),
    "FLOAT_VECTOR": ("vector", (3,)),
    "QUATERNION": ("value", (4,)),
    "FLOAT_COLOR": ("color", (4,)),
    "FLOAT4": ("vector", (4,)),
}
_REQUIRED = {
    "scale": {"FLOAT_VECTOR"},
    "rotation": {"QUATERNION"},
    BASE: {"FLOAT_COLOR", "FLOAT4"},  # Blender's importers write FLOAT4
}


def _harmonic(index: int) -> str:
    return f"radiance:sh_{index}"


def _type_of(cloud: bpy.types.PointCloud, name: str) -> str | None:
    attribute = cloud.attributes.get(name)
    return attribute.data_type if attribute else None


def holds_splats(data: bpy.types.ID | None) -> bool:
    return isinstance(data, bpy.types.PointCloud) and all(
        _type_of(data, name) in types for name, types in _REQUIRED.items()
    )


def coefficient_count(cloud: bpy.types.PointCloud) -> int:
    """Harmonics coefficients a splat, counting DC and whole bands only."""
    found = 1
    while _type_of(cloud, _harmonic(found - 1)) == "FLOAT_VECTOR":
        found += 1
    return max(count for count in COEFFICIENT_COUNTS if count <= found)


def read_attribute(cloud: bpy.types.PointCloud, name: str) -> Array:
    attribute = cloud.attributes[name]
    field, shape = _LAYOUTS[attribute.data_type]
    values = np.empty((len(attribute.data), *shape), np.float32)
    attribute.data.foreach_get(field, values.ravel())
    return values


def write_attribute(cloud: bpy.types.PointCloud, name: str, data_type: str, values: Array) -> None:
    attribute = cloud.attributes.get(name) or cloud.attributes.new(name, data_type, "POINT")
    field, _shape = _LAYOUTS[attribute.data_type]
    attribute.data.foreach_set(field, np.ascontiguousarray(values, np.float32).ravel())


def read_splats(cloud: bpy.types.PointCloud) -> Splats:
    """A copy of a cloud that `holds_splats`. Nodes can leave any value in it, NaN included."""
    base = read_attribute(cloud, BASE)
    sh = np.empty((len(base), coefficient_count(cloud), 3), np.float32)
    sh[:, 0] = base[:, :3]
    for index in range(1, sh.shape[1]):
        sh[:, index] = read_attribute(cloud, _harmonic(index - 1))
    return Splats(
        means=read_attribute(cloud, "position"),
        scales=read_attribute(cloud, "scale"),
        quats=read_attribute(cloud, "rotation"),
        opacities=base[:, 3],
        sh=sh,
    )


def new_cloud(name: str, splats: Splats) -> bpy.types.PointCloud:
    cloud = _blank_cloud(name, len(splats))
    write_attribute(cloud, "position", "FLOAT_VECTOR", splats.means)
    write_attribute(cloud, "scale", "FLOAT_VECTOR", splats.scales)
    write_attribute(cloud, "rotation", "QUATERNION", splats.quats)
    write_attribute(
        cloud, BASE, "FLOAT_COLOR", np.column_stack([splats.sh[:, 0], splats.opacities])
    )
    for index in range(1, splats.sh.shape[1]):
        write_attribute(cloud, _harmonic(index - 1), "FLOAT_VECTOR", splats.sh[:, index])
    # Workbench renders ignore ray visibility, so the points themselves must have no size.
    write_attribute(cloud, "radius", "FLOAT", np.zeros(len(splats), np.float32))
    return cloud


def new_object(name: str, splats: Splats, collection: bpy.types.Collection) -> bpy.types.Object:
    """A splat object at the origin, not turned, drawn by us."""
    obj = bpy.data.objects.new(name, new_cloud(name, splats))
    settings = obj.gaussian_splat
    settings.format_version = FORMAT_VERSION
    settings.filter = "MIP" if splats.antialiased else "CLASSIC"
    settings.renderer = "ADDON"
    collection.objects.link(obj)
    return obj


def _blank_cloud(name: str, count: int) -> bpy.types.PointCloud:
    if compat.HAS_POINT_CLOUD_RESIZE or count == 0:
        cloud = bpy.data.pointclouds.new(name)
        if count:
            cloud.resize(count)
        return cloud
    # Converting a mesh is the only way to size a cloud in 4.5. A scene of its own keeps the user's
    # selection and mode out of it.
    mesh = bpy.data.meshes.new(name)
    mesh.vertices.add(count)
    obj = bpy.data.objects.new(name, mesh)
    scene = bpy.data.scenes.new(name)
    scene.collection.objects.link(obj)
    with bpy.context.temp_override(
        scene=scene,
        view_layer=scene.view_layers[0],
        active_object=obj,
        object=obj,
        selected_editable_objects=[obj],
    ):
        obj.select_set(True)
        bpy.ops.object.convert(target="POINTCLOUD")
    cloud = obj.data
    bpy.data.batch_remove([obj, mesh, scene])
    cloud.name = name
    return cloud
