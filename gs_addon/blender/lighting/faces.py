"""Reads an evaluated object's triangles, with their materials."""

from typing import Any

import bpy
import numpy as np

from ...core.arrays import Array
from .. import attributes
from ..meshes import triangles_of


def data_of(obj: bpy.types.Object) -> Any:
    """In Edit Mode the evaluated mesh only wraps the one being edited. Call `to_mesh_clear`."""
    return obj.to_mesh() if obj.mode == "EDIT" else obj.data


def faces_of(obj: bpy.types.Object) -> tuple[Array, Array, Array]:
    """What `triangles_of` gives, and the material slot of each triangle."""
    data = data_of(obj)
    vertices, triangles = triangles_of(data)
    slots = np.zeros(len(triangles), np.int32)
    if len(triangles) and "material_index" in data.attributes:
        data.loop_triangle_polygons.foreach_get("value", slots)
        slots = attributes.read(data, "material_index").ravel()[slots]
    obj.to_mesh_clear()
    return vertices, triangles, slots
