"""Triangles that cast the shadows of cut-outs and of hair. Importing this loads no numba."""

import numpy as np

from ..core.arrays import Array


def cut_out(corners: Array, uvs: Array, is_solid: Array, rows: int) -> Array:
    """The (m, 3, 3) corners of what a repeating (height, width) bool image leaves of triangles.

    `corners` is (n, 3, 3) and `uvs` (n, 3, 2). Each triangle is cut into rows along its first
    edge, and each row into as many cells. A run of solid cells becomes one quad.
    """

    def weights(up: Array, across: Array) -> Array:
        up, across = np.broadcast_arrays(up / rows, across / rows)
        return np.stack([(1 - up) * (1 - across), (1 - up) * across, up], axis=-1).astype("f")

    middles = np.arange(rows) + 0.5
    places = np.nan_to_num(weights(middles[:, None], middles).reshape(-1, 3) @ uvs % 1)
    (height, width), (u, v) = is_solid.shape, places.transpose(2, 0, 1)
    cells = is_solid[(v * height).astype(int) % height, (u * width).astype(int) % width]
    is_whole = cells.all(axis=1)
    cells[is_whole] = False
    edges = np.diff(cells.reshape(-1, rows, rows), prepend=False, append=False)
    triangle, row, ends = (each.reshape(-1, 2) for each in np.nonzero(edges))
    quads = weights(row[:, :1] + [0, 0, 1, 1], ends[:, [0, 1, 1, 0]]) @ corners[triangle[:, 0]]
    return np.concatenate([corners[is_whole], _halves(quads)])


def strands(starts: Array, ends: Array, radii: Array) -> Array:
    """The (4 n, 3, 3) corners of two crossed ribbons along each of n segments."""
    with np.errstate(all="ignore"):
        along = (ends - starts) / np.linalg.norm(ends - starts, axis=1, keepdims=True)
        first = np.cross(along, np.eye(3)[np.abs(np.nan_to_num(along)).argmin(axis=1)])
        first /= np.linalg.norm(first, axis=1, keepdims=True)
        sides = (side * 1.1 * radii[:, None] for side in (first, np.cross(along, first)))
        quads = [np.stack([starts - s, starts + s, ends + s, ends - s], axis=1) for s in sides]
    return _halves(np.concatenate(quads))


def _halves(quads: Array) -> Array:
    return quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3, 3)
