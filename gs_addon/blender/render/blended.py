"""EEVEE's Blended materials, which are in the picture but not in its depth pass."""

import bpy
import numpy as np

from ...core.arrays import Array


def is_blended(material: bpy.types.Material | None) -> bool:
    return material is not None and material.surface_render_method == "BLENDED"


def triangles(depsgraph: bpy.types.Depsgraph) -> Array:
    """(n, 3, 3): the corners, in the world, of every face with such a material."""
    found, by_mesh = [np.empty((0, 3, 3), np.float32)], {}
    for placed in depsgraph.object_instances:
        obj = placed.object
        slots = tuple(i for i, slot in enumerate(obj.material_slots) if is_blended(slot.material))
        # Curves and text are listed again, as the meshes that they become.
        if obj.type == "MESH" and slots and obj.visible_camera and placed.show_self:
            key = obj.data.as_pointer(), slots
            if key not in by_mesh:
                by_mesh[key] = _corners(obj.data, slots)
            matrix = np.array(placed.matrix_world, np.float32)
            found.append(by_mesh[key] @ matrix[:3, :3].T + matrix[:3, 3])
    return np.concatenate(found)


def _corners(mesh: bpy.types.Mesh, slots: tuple[int, ...]) -> Array:
    positions = np.empty((len(mesh.vertices), 3), np.float32)
    vertices = np.empty((len(mesh.loop_triangles), 3), np.int32)
    materials = np.empty(len(vertices), np.int32)
    mesh.vertices.foreach_get("co", positions.ravel())
    mesh.loop_triangles.foreach_get("vertices", vertices.ravel())
    mesh.loop_triangles.foreach_get("material_index", materials)
    return positions[vertices[np.isin(materials, slots)]]
