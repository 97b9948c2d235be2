"""Puts meshes and splats into trees for rays: one for each shape, and one of their copies.

An item of a shape's tree is three vectors, each followed by one coordinate of a point: an
ellipsoid's half axes and its centre, or zero, two sides of a triangle and the corner between those.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array
from . import bvh
from .constants import COPY_IS_CLOUD, COPY_PASSED, COPY_ROWS, INDEX_BASE
from .scene import OPAQUE, Mesh, Triple

_TRIANGLES_IN_LEAF, _ELLIPSOIDS_IN_LEAF = 4, 3
_LEAST_SCALE = 1e-4  # of a copy's shortest axis, as a share of its longest


def mesh_tree(mesh: Mesh) -> Array:
    a, b, c = mesh.vertices[mesh.triangles.T]
    items = np.zeros((len(a), 3, 4), np.float32)
    with np.errstate(all="ignore"):
        items[:, 1, :3], items[:, 2, :3], items[..., 3] = b - a, c - a, a
    low, high = np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)
    return bvh.build(low, high, items, _TRIANGLES_IN_LEAF)


def cloud_tree(ellipsoids: Array) -> Array:
    """From what `splat_casters` gives."""
    centres, axes = ellipsoids[:, 0], ellipsoids[:, 1:]
    items = np.concatenate([axes, centres[..., None]], axis=2)
    with np.errstate(all="ignore"):
        reach = np.sqrt(np.einsum("nij,nij->nj", axes, axes))
        return bvh.build(centres - reach, centres + reach, items, _ELLIPSOIDS_IN_LEAF)


class Copies(NamedTuple):
    """Of one shape."""

    bounds: Array  # of its tree
    first: int  # the row at which that starts, among those of all shapes
    matrices: Array  # (n, 4, 4), to the world
    is_cloud: bool
    opacity: Triple = OPAQUE


def scene_tree(shapes: Sequence[Copies]) -> Array:
    """Its items are as `constants.COPY_ROWS` describes them."""
    records = np.zeros((len(shapes), COPY_ROWS, 4), np.float32)
    records[:, COPY_PASSED, :3] = 1 - np.array([each.opacity for each in shapes])
    records.view(np.int32)[:, COPY_PASSED, 3] = [INDEX_BASE + each.first for each in shapes]
    records[:, COPY_IS_CLOUD, 0] = [each.is_cloud for each in shapes]
    owners = np.repeat(np.arange(len(shapes)), [len(each.matrices) for each in shapes])
    low, high = np.array([each.bounds for each in shapes], float)[owners].transpose(1, 0, 2)
    matrices = np.concatenate([each.matrices[:, :3] for each in shapes], dtype=float)
    is_sound = (np.abs(matrices) < 1e15).all(axis=(1, 2)) & (low <= high).all(axis=1)
    is_sound &= (np.abs(matrices[..., :3]) > 1e-15).any(axis=(1, 2))
    items, low, high = records[owners[is_sound]], low[is_sound, :, None], high[is_sound, :, None]
    linear, shifts = _invertible(matrices[is_sound, :, :3]), matrices[is_sound, :, 3:]
    items[:, :3, :3] = inverses = np.linalg.inv(linear)
    items[:, :3, 3:] = -inverses @ shifts
    middles, halves = linear @ (low + high) / 2 + shifts, np.abs(linear) @ (high - low) / 2
    return bvh.build((middles - halves)[..., 0], (middles + halves)[..., 0], items, 1)


def _invertible(linear: Array) -> Array:
    """What has been scaled flat still casts a shadow."""
    is_flat = np.abs(np.linalg.det(linear)) < _LEAST_SCALE * np.abs(linear).max(axis=(1, 2)) ** 3
    u, scales, v = np.linalg.svd(linear[is_flat])
    linear = linear.copy()
    linear[is_flat] = u * np.maximum(scales, _LEAST_SCALE * scales[:, :1])[:, None] @ v
    return linear
