"""Turns the scene's meshes, hair and volumes into occluders."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import cast

import bpy
import numpy as np
from gpu.types import GPUBatch

from ...draw.occluders import Fog, Occluder, triangle_batch
from ..meshes import triangles_of
from .materials import CLEAR, SMOKE, Surface
from .shading import MeshStyle

SurfaceOf = Callable[[bpy.types.Material | None], Surface]

_ALL_SPACE = np.diag(np.array([1e9, 1e9, 1e9, 1], np.float32))
_WORLD = np.diag(np.array([1e5, 1e5, 1e5, 1], np.float32))  # larger faces would lose precision
_SLACK = 1.05  # since a box may leave out the thickness of strokes


class MeshBatches:
    """An evaluated mesh on the GPU. Each form is uploaded when first asked for."""

    def __init__(self, _obj: bpy.types.Object) -> None:
        self._whole: list[GPUBatch] | None = None
        self._by_slot: dict[int, GPUBatch] | None = None

    def whole(self, obj: bpy.types.Object) -> list[GPUBatch]:
        """One batch, or none if the mesh has no faces."""
        if self._whole is None:
            with _mesh_of(obj) as mesh:
                has_faces = bool(mesh.polygons)
                self._whole = [triangle_batch("position", *triangles_of(mesh))] if has_faces else []
        return self._whole

    def by_slot(self, obj: bpy.types.Object) -> dict[int, GPUBatch]:
        """The faces of each material index that is in use, with their normals and UVs."""
        if self._by_slot is None:
            with _mesh_of(obj) as mesh:
                self._by_slot = dict(_slot_batches(mesh)) if mesh.polygons else {}
        return self._by_slot


@contextmanager
def _mesh_of(obj: bpy.types.Object) -> Iterator[bpy.types.Mesh]:
    # In Edit Mode the evaluated mesh only wraps the one being edited.
    mesh = cast(bpy.types.Mesh, obj.data)
    try:
        yield obj.to_mesh() if mesh.is_editmode or obj.mode == "EDIT" else mesh
    finally:
        obj.to_mesh_clear()


def _slot_batches(mesh: bpy.types.Mesh) -> Iterator[tuple[int, GPUBatch]]:
    positions, triangles = triangles_of(mesh)
    corners, slots = np.empty_like(triangles), np.empty(len(triangles), np.int32)
    mesh.loop_triangles.foreach_get("loops", corners.ravel())
    mesh.loop_triangles.foreach_get("material_index", slots)
    normals, uvs = (np.zeros((len(mesh.loops), size), np.float32) for size in (3, 2))
    mesh.corner_normals.foreach_get("vector", normals.ravel())
    for layer in mesh.uv_layers:
        if layer.active_render:
            layer.uv.foreach_get("vector", uvs.ravel())
    for slot in np.unique(slots).tolist():
        vertices, own = triangles[slots == slot].ravel(), corners[slots == slot].ravel()
        in_order = np.arange(len(own)).reshape(-1, 3)
        more = {"normal": normals[own], "uv": uvs[own]}
        yield slot, triangle_batch("position", positions[vertices], in_order, **more)


def is_drawn(obj: bpy.types.Object, style: MeshStyle) -> bool:
    """Whether the viewport draws more of the object than wires."""
    if style.is_lit and not obj.visible_camera:
        return False
    return _shows_faces(obj, style) or (obj.type == "MESH" and _is_smoke(obj))


def _shows_faces(obj: bpy.types.Object, style: MeshStyle) -> bool:
    # An engine's Rendered shading ignores Display As, which fog's boxes often have set.
    is_rendered = style.is_rendered and not obj.hide_render
    return is_rendered or obj.display_type not in {"WIRE", "BOUNDS"}


def everywhere(style: MeshStyle) -> Occluder:
    """Stands for things that may be anywhere."""
    return Occluder(None, _ALL_SPACE, see_through=CLEAR if style.is_lit else None)


def world_of(fog: Fog) -> Occluder:
    """Stands for the world's volume."""
    return Occluder(None, _WORLD, see_through=CLEAR._replace(fog=fog))


def box_of(entry: bpy.types.DepsgraphObjectInstance, style: MeshStyle, more: float = 0) -> Occluder:
    """Stands for an object whose shape only Blender knows. It may reach `more` past its bounds."""
    obj = entry.object
    low, high = (np.array(obj.bound_box[corner]) for corner in (0, 6))
    box = np.diag([*(high - low) / 2 * _SLACK + more, 1])
    box[:3, 3] = (low + high) / 2
    # Strokes are drawn over Cycles' picture, and so over its sheet.
    is_over = obj.type == "GREASEPENCIL" and not style.in_eevee
    matrix = (np.array(entry.matrix_world) @ box).astype(np.float32)
    if obj.type == "VOLUME" or _is_smoke(obj):
        return Occluder(None, matrix, see_through=SMOKE)
    return Occluder(None, matrix, see_through=CLEAR if style.is_lit and not is_over else None)


def _is_smoke(obj: bpy.types.Object) -> bool:
    domains = (getattr(modifier, "domain_settings", None) for modifier in obj.modifiers)
    return any(domain and domain.domain_type == "GAS" for domain in domains)


def occluders_of(
    entry: bpy.types.DepsgraphObjectInstance,
    batches: MeshBatches,
    style: MeshStyle,
    view_layer: bpy.types.ViewLayer,
    surface_of: SurfaceOf,
) -> list[Occluder]:
    """The occluders for one instance of a mesh."""
    obj = entry.object
    # Sculpt strokes reach the evaluated mesh only when they end.
    if obj.mode == "SCULPT":
        return [box_of(entry, style, more=max(obj.dimensions))]
    # Workbench draws smoke in place of its domain's faces.
    if _is_smoke(obj) and not (style.is_lit and _shows_faces(obj, style)):
        return [box_of(entry, style)]
    owner = (entry.parent or obj).original
    outline = 0
    if style.has_outlines and owner.select_get(view_layer=view_layer):
        outline = 2 if owner == view_layer.objects.active else 1
    materials = [slot.material for slot in obj.material_slots] if style.is_lit else []
    surfaces = [surface_of(material) for material in materials]
    if any(surface != Surface() for surface in surfaces):
        slots = [(min(n, len(surfaces) - 1), batch) for n, batch in batches.by_slot(obj).items()]
        parts = [(batch, surfaces[n], materials[n : n + 1]) for n, batch in slots]
    else:
        parts = [(batch, Surface(), materials) for batch in batches.whole(obj)]

    occluders = []
    matrix = np.array(entry.matrix_world, np.float32)
    in_front = obj.show_in_front and not style.is_lit
    for batch, surface, used in parts:
        culled = bool(used) and all(each and each.use_backface_culling for each in used)
        culled = style.culls_backfaces or (culled and style.in_eevee)
        see_through = surface.see_through
        if see_through and not _is_smoke(obj):
            see_through = see_through._replace(fog=surface.fog)
        occluders.append(Occluder(batch, matrix, outline, culled, in_front, see_through))
    if any(surface.fog for _, surface, _ in parts):
        occluders.append(box_of(entry, style))
    settings = (system.settings for system in obj.particle_systems)
    if hair := [
        each.hair_length for each in settings if each.type == "HAIR" and each.render_type == "PATH"
    ]:
        occluders.append(box_of(entry, style, more=max(*hair, *obj.dimensions)))
    return occluders
