"""Draws the scene's meshes as the splats have to know them: their depth, and what they let through.

Things whose shape only the engine knows, such as fog and hair, count as the boxes round them. A
see-through box sends the splats behind it to the sheet. Any other leaves them to Blender's depth.

Blender's own depth can only be had by a slow trip through main memory, holds the floor grid, and is
missing under a render engine without overlays.
"""

import copy
from collections.abc import Iterable, Mapping
from enum import IntEnum
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
from gpu.types import GPUBatch, GPUIndexBuf, GPUTexture, GPUUniformBuf, GPUVertBuf, GPUVertFormat

from ..core.arrays import Array
from ..core.camera import Camera
from . import programs, textures

_MARGIN = 6  # half pixels round a box, for the engine's pixel filter
_CUBE = np.array(list(product((-1, 1), repeat=3)))
_CUBE_SIDES = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]


class MeshPass(IntEnum):
    """Which occluders are drawn, and what they write."""

    OPAQUE_DEPTH = 0
    UNTRACED_DEPTH = 1
    SEE_THROUGH_DEPTH = 2
    SEE_THROUGH_TINT = 3
    BOX_DEPTH = 4
    EVEN_FOG = 5
    GRID_FOG = 6


class Fog(NamedTuple):
    """About what fills an occluder. Its values are for a unit of length."""

    extinction: tuple[float, ...]  # of red, green and blue light
    source: float  # how much it scatters and emits
    is_grid: bool = False  # so that its values are a mere guess


class SeeThrough(NamedTuple):
    """About what a material lets through of the splats behind it, for views with no sheet."""

    tint: tuple[float, ...]  # multiplies their display values
    share: float  # of the surface's picture that they take; `tint` includes it
    refracting: float = 0.0  # how much of that share is glass, which reflects at grazing angles
    alpha_image: GPUTexture | None = None  # where its alpha is 0, everything comes through
    is_untraced: bool = False  # glass through which the engine shows the world, and not the scene
    fog: Fog | None = None


class Occluder(NamedTuple):
    """One instance of a mesh, or of its faces with one material, that hides splats behind it."""

    # A see-through one has a "normal" and a "uv" too. None stands for the box from -1 to 1.
    mesh: GPUBatch | None
    object_to_world: Array  # (4, 4)
    outline: int = 0  # 1 selected, 2 active
    culls_backfaces: bool = False
    in_front: bool = False
    see_through: SeeThrough | None = None


def triangle_batch(attribute: str, vertices: Array, triangles: Array, **more: Array) -> GPUBatch:
    """Upload (n, k) vertices under this attribute name, (m, 3) indices, and further attributes."""
    layout, attributes = GPUVertFormat(), {attribute: vertices, **more}
    for name, values in attributes.items():
        layout.attr_add(id=name, comp_type="F32", len=values.shape[1], fetch_mode="FLOAT")
    buffer = GPUVertBuf(layout, len(vertices))
    for name, values in attributes.items():
        buffer.attr_fill(name, np.ascontiguousarray(values, np.float32))
    indices = GPUIndexBuf(type="TRIS", seq=np.ascontiguousarray(triangles, np.int32))
    return GPUBatch(type="TRIS", buf=buffer, elem=indices)


class Occluders:
    """Occluders grouped by mesh and material. It is immutable: a change makes a new one."""

    def __init__(self, occluders: Iterable[Occluder] = (), are_traced: bool = False) -> None:
        """`are_traced` says that they reflect Blender's picture, which then needs a sheet too."""
        self.members = list(occluders)
        groups: dict[tuple[GPUBatch | None, SeeThrough | None], list[int]] = {}
        for index, occluder in enumerate(self.members):
            groups.setdefault((occluder.mesh, occluder.see_through), []).append(index)
        self._copies = {key: len(group) for key, group in groups.items()}
        self._order = [index for group in groups.values() for index in group]
        self.has_outlines = any(occluder.outline for occluder in self.members)
        self.has_see_through = any(are_traced or see_through for _, see_through in groups)
        self.has_other_geometry = (None, None) in groups  # which only Blender's depth has
        self.has_untraced_glass = any(each and each.is_untraced for _, each in groups)
        fogs = [each.see_through.fog for each in self.members if each.see_through]
        self.has_fog, self.grid_count = any(fogs), sum(fog.is_grid for fog in fogs if fog)
        if any(mesh is None for mesh, _ in groups):
            corners = np.array([(0, 0), (1, 0), (0, 1), (1, 1)])
            self._rectangle = triangle_batch("corner", corners, np.array([(0, 1, 2), (2, 1, 3)]))
            halves = np.array(_CUBE_SIDES)[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
            self._cube = triangle_batch("position", _CUBE, halves)
        if self.members:
            self._records = _records(self.members)
            self._upload()

    def __bool__(self) -> bool:
        return bool(self.members)

    @cached_property
    def other_heights(self) -> tuple[float, float]:
        """The least and the greatest z of the other geometry."""
        others = [each for each in self.members if not (each.mesh or each.see_through)]
        rows = np.array([each.object_to_world[2] for each in others])
        reaches = np.abs(rows[:, :3]).sum(axis=1)
        return float(np.min(rows[:, 3] - reaches)), float(np.max(rows[:, 3] + reaches))

    def moved(self, changes: Mapping[int, Occluder]) -> "Occluders":
        """The same with some members, by their index, in other places."""
        result = copy.copy(self)
        vars(result).pop("other_heights", None)
        result.members, result._records = self.members.copy(), self._records.copy()
        for index, occluder in changes.items():
            result.members[index] = occluder
        if changes:
            result._records[list(changes)] = _records(list(changes.values()))
        result._upload()
        return result

    def draw(self, camera: Camera, clip_range: tuple[float, ...], mesh_pass: MeshPass) -> None:
        """Draw into the bound target. `clip_range` is near, far, and 1 if orthographic."""
        if not self:
            return
        world_to_clip = _world_to_clip(camera, clip_range).T.ravel().tolist()
        bound, end, is_fog = None, 0, mesh_pass in {MeshPass.EVEN_FOG, MeshPass.GRID_FOG}
        for (mesh, see_through), copies in self._copies.items():
            end += copies
            if mesh_pass not in _passes_of(mesh is None, see_through):
                continue
            if is_fog:
                program, mesh = programs.fog(), mesh or self._cube
            else:
                program = programs.occluder(bool(see_through)) if mesh else programs.box()
            if program is not bound:
                (bound := program).bind()
                program.uniform_float("world_to_clip", world_to_clip)
                program.uniform_float("depth_plane", camera.world_to_view[2].tolist())
                program.uniform_float("clip_range", clip_range)
                program.uniform_sampler("table", self._table)
            if mesh and see_through:
                tint, share, refracting, image, _, fog = see_through
                values = (*fog.extinction, fog.source) if fog and is_fog else (*tint, share)
                is_flat = camera.orthographic
                eye = (*-camera.world_to_view[2, :3], 0) if is_flat else (*camera.eye, 1)
                fields = eye, values, (refracting, image is not None, mesh_pass, 0)
                uniforms = GPUUniformBuf(np.array(fields, np.float32))
                program.uniform_block("clearness", uniforms)
                if not is_fog:
                    program.uniform_sampler("alpha_image", image or self._table)
            if not mesh:
                program.uniform_float(
                    "box_margin", (_MARGIN / camera.width, _MARGIN / camera.height)
                )
            program.uniform_int("first_instance", end - copies)
            (mesh or self._rectangle).draw_instanced(program, instance_count=copies)

    def _upload(self) -> None:
        self._table = textures.new_table(self._records[self._order].reshape(-1, 4))


def _passes_of(is_box: bool, see_through: SeeThrough | None) -> list[MeshPass]:
    if not see_through:
        return [] if is_box else [MeshPass.OPAQUE_DEPTH]
    depth = MeshPass.UNTRACED_DEPTH if see_through.is_untraced else MeshPass.SEE_THROUGH_DEPTH
    passes = [MeshPass.BOX_DEPTH] if is_box else [depth, MeshPass.SEE_THROUGH_TINT]
    if see_through.alpha_image:
        passes.append(MeshPass.OPAQUE_DEPTH)
    if see_through.fog:
        passes.append(MeshPass.GRID_FOG if see_through.fog.is_grid else MeshPass.EVEN_FOG)
    return passes


def _records(occluders: list[Occluder]) -> Array:
    """(n, 4, 4): three rows of each matrix, then the flags that occluder.frag.glsl names."""
    records = np.array([occluder.object_to_world for occluder in occluders], np.float32)
    records[:, 3, :3] = [occluder[2:5] for occluder in occluders]
    records[:, 3, 1] *= np.sign(np.linalg.det(records[:, :3, :3]))
    return records


def _world_to_clip(camera: Camera, clip_range: tuple[float, ...]) -> Array:
    """The camera's (4, 4) matrix for OpenGL."""
    near, far, is_orthographic = clip_range
    fx, fy = 2 * camera.fx / camera.width, -2 * camera.fy / camera.height
    x, y = 2 * camera.cx / camera.width - 1, 1 - 2 * camera.cy / camera.height
    z = (far + near) / (far - near)
    if is_orthographic:
        rows = [(fx, 0, 0, x), (0, fy, 0, y), (0, 0, 2 / (far - near), -z), (0, 0, 0, 1)]
    else:
        rows = [(fx, 0, x, 0), (0, fy, y, 0), (0, 0, z, -(z + 1) * near), (0, 0, 1, 0)]
    return np.array(rows) @ camera.world_to_view
