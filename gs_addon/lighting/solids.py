"""Finds what lies inside closed meshes. Importing this loads no numba."""

from collections.abc import Sequence

import numpy as np

from ..core.arrays import Array
from .casters import extent_of_cloud
from .scene import SUN, LitScene, Mesh, MeshCaster

_FINER = 2  # columns along each side of a voxel
_OFF_EDGES = np.array([0.5003, 0.4993])  # where a column stands in its cell
_COLUMNS_AT_ONCE = 1 << 19


def with_sides(scene: LitScene) -> LitScene:
    """Light crosses a see-through solid twice, unless that holds a lamp or a whole capture."""
    if not any(each.mesh.is_clear_solid for each in scene.meshes):
        return scene
    lit = (each for each in scene.captures.values() if each.is_shown and each.response.needs_lamps)
    extents = [extent_of_cloud(each.instance) for each in lit]
    held = [(*lamp.position, 0.0) for lamp in scene.lamps if lamp.kind != SUN]
    spheres = np.reshape(held + [(*each.middle, each.inner) for each in extents], (-1, 4))

    def counted(caster: MeshCaster) -> MeshCaster:
        if not caster.mesh.is_clear_solid:
            return caster
        sides = 1 if _holds_any(caster.mesh, caster.object_to_world, spheres) else 2
        return caster if sides == caster.sides else caster._replace(sides=sides)

    meshes = list(map(counted, scene.meshes))
    is_same = all(new is old for new, old in zip(meshes, scene.meshes, strict=True))
    return scene if is_same else scene._replace(meshes=meshes)


def _holds_any(mesh: Mesh, to_world: Array, spheres: Array) -> bool:
    """Whether the middle of one of (n, 4) spheres is inside a mesh that is larger than it."""
    (middle, half), linear = mesh.box, to_world[:3, :3]
    if not 0 < abs(np.linalg.det(linear)) < np.inf:
        return False
    points = np.linalg.solve(linear, (spheres[:, :3] - to_world[:3, 3]).T).T
    may_fit = (np.abs(points - middle) < half).all(axis=1)
    may_fit &= spheres[:, 3] < np.linalg.norm(linear * half)
    return any(abs(_winding(mesh, point)) > 0.5 for point in points[may_fit])


def _winding(mesh: Mesh, point: Array) -> float:
    """How often a mesh goes round a point, from its solid angle (Van Oosterom and Strackee)."""
    rays = mesh.vertices - point
    a, b, c = (rays / (np.linalg.norm(rays, axis=1, keepdims=True) + 1e-30))[mesh.triangles.T]
    above, below = (a * np.cross(b, c)).sum(axis=1), 1 + (a * b + b * c + c * a).sum(axis=1)
    return float(np.arctan2(above, below).sum()) / (2 * np.pi)


def filled(corners: Array, shape: Sequence[int]) -> Array:
    """The share of each voxel that triangles enclose, for (n, 3, 3) corners from 0 to 1.

    Columns along Z count the faces that they pass. One that meets a hole stays empty.
    """
    size = np.array(shape) * (_FINER, _FINER, 1)
    corners = corners * size - (*_OFF_EDGES, 0)
    low = np.ceil(corners[..., :2].min(axis=1)).clip(0).astype(int)
    spans = (np.minimum(corners[..., :2].max(axis=1) + 1, size[:2]).astype(int) - low).clip(0)
    counts, changes = spans.prod(axis=1), np.zeros((size[0], size[1], size[2] + 2))
    batches = np.flatnonzero(np.diff(counts.cumsum() // _COLUMNS_AT_ONCE)) + 1
    for rows in np.split(np.arange(len(corners)), batches):
        own = rows.repeat(counts[rows])
        number = np.arange(len(own)) - (counts[rows].cumsum() - counts[rows]).repeat(counts[rows])
        columns = low[own] + np.column_stack(np.divmod(number, spans[own, 1]))
        x, y = (corners[own, :, :2] - columns[:, None]).T
        weights = np.roll(x * np.roll(y, -1, axis=0) - y * np.roll(x, -1, axis=0), -1, axis=0)
        is_hit = (weights > 0).all(axis=0) | (weights < 0).all(axis=0)
        weights, (i, j) = weights[:, is_hit], columns[is_hit].T
        heights = (weights * corners[own[is_hit], :, 2].T).sum(axis=0) / weights.sum(axis=0)
        cells, parts = np.divmod(heights.clip(0, size[2]), 1)
        for step, share in enumerate((1 - parts, parts)):
            np.add.at(changes, (i, j, cells.astype(int) + step), np.sign(weights[0]) * share)
    windings = np.abs(changes.cumsum(axis=2))
    inside = windings[..., :-2].clip(0, 1) * (windings[..., -1:] < 0.5)
    return inside.reshape(shape[0], _FINER, shape[1], _FINER, -1).mean(axis=(1, 3), dtype="f")
