"""Changes a cloud's colour and opacity between our attributes and that of Blender 5.3's splats."""

import bpy
import numpy as np

from . import attributes, compat
from .storage import BASE, COPIES, OPACITY, WIDE, Columns, type_of


def to_native(cloud: bpy.types.PointCloud) -> None:
    """Store colour and opacity as the one attribute that Blender 5.3 draws splats from."""
    if type_of(cloud, BASE) == "FLOAT4":
        return
    from_native(cloud)
    values = np.column_stack([attributes.view(cloud, BASE), attributes.view(cloud, OPACITY)])
    for name, copy in COPIES.items():
        cloud.attributes[name].name = copy
    attributes.write(cloud, BASE, "FLOAT4", values)


def from_native(cloud: bpy.types.PointCloud) -> None:
    """Store colour and opacity in our own attributes, from whichever form the cloud has."""
    for name, copy in COPIES.items():
        if copy in cloud.attributes and type_of(cloud, BASE) in WIDE:
            attributes.remove(cloud, copy)
        elif copy in cloud.attributes and name not in cloud.attributes:
            cloud.attributes[copy].name = name
    if type_of(cloud, BASE) in WIDE or type_of(cloud, OPACITY) != "FLOAT":
        splats = Columns.of(cloud, max_coefficients=1).read(copy=False)
        attributes.replace(cloud, BASE, "FLOAT_VECTOR", splats.sh)
        attributes.replace(cloud, OPACITY, "FLOAT", splats.opacities)


def match_type(cloud: bpy.types.PointCloud) -> None:
    """Store colour and opacity for whoever draws the cloud."""
    (to_native if compat.is_native(cloud) else from_native)(cloud)


def refresh_copies(cloud: bpy.types.PointCloud) -> None:
    """Bring the hidden copies of a 4D vector up to date with any edit of it."""
    if type_of(cloud, BASE) == "FLOAT4" and COPIES[BASE] in cloud.attributes:
        splats = Columns.of(cloud, max_coefficients=1).read(copy=False)
        attributes.replace(cloud, COPIES[BASE], "FLOAT_VECTOR", splats.sh)
        attributes.replace(cloud, COPIES[OPACITY], "FLOAT", splats.opacities)


def are_lost(cloud: bpy.types.PointCloud) -> bool:
    """Whether Blender 4.5 has dropped the 4D vector, whose copies `from_native` brings back."""
    return BASE not in cloud.attributes and COPIES[BASE] in cloud.attributes
