"""Splits the scene's picture into layers that each have one depth a pixel, to cut the splats at."""

from dataclasses import dataclass

import numpy as np

from ..core import jit, pool
from ..core.arrays import Array
from . import edges
from .scene_passes import UNSEEN, ScenePasses

_RIM = 0.997  # where a mesh meets the sheet, most of it is this much nearer than the pixel's depth


@dataclass(frozen=True, eq=False)
class Layer:
    """The picture is the sum over its layers of `weights` × `rgba`."""

    pixels: Array | slice  # which of the flattened picture's pixels it has: m of them
    weights: Array | None  # (m, 4), or None for 1
    rgba: Array  # (m, 4)
    depth: Array  # (height, width), and not above 0 where no splat can be in front


def split(scene: ScenePasses) -> list[Layer]:
    """The picture as layers. The first has every pixel."""
    if scene.back is None or scene.transmittance is None:
        return _split_at_edges(scene.rgba, None, scene.depth)
    in_front, back_depth = _in_front(scene)
    if scene.hidden is not None:  # no mesh cuts the splats that an opaque sheet stands for
        back_depth[scene.hidden > scene.transmittance[..., 3] * np.float32(1 - UNSEEN)] = np.inf
    behind = _split_at_edges(scene.back, scene.transmittance.copy(), back_depth, scene.hidden)
    return behind + in_front


def _in_front(scene: ScenePasses) -> tuple[list[Layer], Array]:
    """The layers in front of the sheet, and the depth of what is behind it."""
    front, shares = np.empty_like(scene.rgba), np.empty_like(scene.rgba)
    front_depth, back_depth = np.empty_like(scene.depth), np.empty_like(scene.depth)
    inputs = scene.rgba, scene.back, scene.transmittance, scene.depth, scene.sheet_depth
    outputs = front, shares, front_depth, back_depth
    pool.run(lambda rows: _sides(rows.start, rows.stop, *inputs, *outputs), _rows(scene.depth))
    nearer, *layers = _split_at_edges(front, shares, front_depth)
    if len(pixels := np.flatnonzero(nearer.depth > 0)):
        weights = shares.reshape(-1, 4)[pixels]
        layers.insert(0, Layer(pixels, weights, nearer.rgba[pixels], nearer.depth))
    return layers, back_depth


def _rows(image: Array) -> list[slice]:
    return pool.split(len(image), 32, per_core=4)


@jit.kernel
def _sides(
    top: int,
    bottom: int,
    rgba: Array,
    back: Array,
    transmittance: Array,
    depth: Array,
    sheet_depth: Array,
    front: Array,
    shares: Array,
    front_depth: Array,
    back_depth: Array,
) -> None:
    """Give each side of the sheet the pixel's own depth if that lies there, or a neighbour's.

    Fog and blurred edges have none. In front they then hide all splats, and behind they hide none.
    """
    for y in range(top, bottom):
        for x in range(depth.shape[1]):
            share, start = 1 - transmittance[y, x, 3], sheet_depth[y, x]
            near = far = own = depth[y, x]
            if share > UNSEEN or own < start:
                rows, columns = slice(max(y - 1, 0), y + 2), slice(max(x - 1, 0), x + 2)
                # Where the sheet is steep, a pixel's samples meet it at many depths.
                first = last = start
                for other in sheet_depth[rows, columns].flat:
                    first, last = min(first, other or start), max(last, other)
                far = own if own >= first else np.inf
                nearer = _RIM if share < 1 - UNSEEN else 1.0
                for other in depth[rows, columns].flat:
                    near = min(near, other if own >= last else max(other, own * nearer))
                    far = min(far, other) if own < first <= other else far
                start = last
            front_depth[y, x] = near if near < start and share > UNSEEN else 0
            back_depth[y, x] = far if share < 1 else 0
            for c in range(4):
                shares[y, x, c] = share
                light = rgba[y, x, c] - transmittance[y, x, c] * back[y, x, c]
                front[y, x, c] = light / max(share, UNSEEN)


def _split_at_edges(
    rgba: Array, weights: Array | None, depth: Array, hidden: Array | None = None
) -> list[Layer]:
    """A layer with every pixel, and one for those with a second surface. Uses `weights` up."""
    if not (depth < np.inf).any():
        return [Layer(slice(None), _flat(weights), rgba.reshape(-1, 4), depth)]
    shares, own_depth, far_depth = (np.empty_like(depth) for _ in range(3))
    far = np.empty_like(rgba)
    arrays = rgba, depth, depth[:0] if hidden is None else hidden, shares, own_depth, far_depth, far
    pool.run(lambda rows: edges.separate(rows.start, rows.stop, *arrays), _rows(depth))
    pixels = np.flatnonzero(shares)
    if not len(pixels):
        return [Layer(slice(None), _flat(weights), rgba.reshape(-1, 4), own_depth)]
    near, far, shares = (
        rgba.reshape(-1, 4).copy(),
        far.reshape(-1, 4)[pixels],
        shares.ravel()[pixels, None],
    )
    near[pixels] = (near[pixels] - shares * far) / (1 - shares)
    weights = np.ones_like(near) if weights is None else weights.reshape(-1, 4)
    further = Layer(pixels, weights[pixels] * shares, far, far_depth)
    weights[pixels] *= 1 - shares
    return [Layer(slice(None), weights, near, own_depth), further]


def _flat(weights: Array | None) -> Array | None:
    return None if weights is None else weights.reshape(-1, 4)
