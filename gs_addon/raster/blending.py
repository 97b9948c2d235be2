"""Stage 3: each tile blends its list, near to far.

A tile is 8×8 blocks and a block is 4×4 pixels, one in each lane. A 64-bit word says which blocks a
splat touches and another which can still change, so no work is done on the rest.
"""

from dataclasses import dataclass

import numpy as np

from ..core import jit, model
from ..core.arrays import Array
from ..core.camera import Camera
from . import lanes
from .lanes import Lanes
from .projection import DEPTH, OPACITY, REACH, TILE, UX, UY, VY, Projected, X, Y
from .tiles import TileLists, grid

BLOCK = 4  # pixels along a block's side
BLOCKS = 64  # in a tile, numbered along its rows
_BATCH = 32  # splats between looks at which blocks are finished

_lane_x = lanes.constant([lane % BLOCK + 0.5 for lane in range(16)])
_lane_y = lanes.constant([lane // BLOCK + 0.5 for lane in range(16)])
# `touched_blocks` finds the left end of each row of blocks in 8 lanes, and the right in the rest.
_row_top = lanes.constant([row * BLOCK + 0.5 for row in range(8)] * 2)
_side = lanes.constant([-1] * 8 + [1] * 8)
_last_centre = lanes.constant([BLOCK - 0.5] * 8 + [0.5] * 8)

NO_IMAGE = np.empty((0, 0), np.float32)


@dataclass(frozen=True, eq=False)
class Picture:
    """What blending fills in. Images have their top row first. The optional ones may be empty."""

    rgba: Array  # (height, width, 4) float32 premultiplied display values
    # (height, width) float32: the depth of the splat that takes a pixel past half opaque, or else
    # of its last. Infinite where there is none.
    depth: Array
    # For replaying a pixel backwards, both (height, width):
    transmittance: Array  # float32, exact even where alpha rounds to 1
    last: Array  # int32: how many entries of its tile's list reach to its last contributor

    @classmethod
    def blank(cls, camera: Camera, depth: bool = False, replay: bool = False) -> "Picture":
        size = (camera.height, camera.width)
        return cls(
            np.empty((*size, 4), np.float32),
            np.empty(size if depth else (0, 0), np.float32),
            np.empty(size if replay else (0, 0), np.float32),
            np.empty(size if replay else (0, 0), np.int32),
        )


def blend(
    projected: Projected,
    lists: TileLists,
    picture: Picture,
    scene_depth: Array | None = None,
    weights: Array | None = None,
) -> None:
    """Fill in these tiles of the picture.

    A splat is hidden where its centre is behind `scene_depth`, (height, width) float32. `weights`,
    zeroed float32 and as long as `lists.entries`, receives each entry's alpha × transmittance,
    summed over its tile.
    """
    across, _ = grid(projected.camera)
    inputs = projected.shapes, projected.colours, NO_IMAGE if scene_depth is None else scene_depth
    outputs = picture.rgba, picture.depth, picture.transmittance, picture.last
    sums = NO_IMAGE.ravel() if weights is None else weights
    listed = lists.first, across, lists.starts, lists.entries
    lists.share(lambda counter: _blend(counter, *listed, *inputs, *outputs, sums))


@jit.inline
def slot(x: int, y: int) -> int:
    """Where a tile's pixel is in `lanes.floats` of a stack with an item for each block."""
    return (y >> 2 << 7) + (x >> 2 << 4) + ((y & 3) << 2) + (x & 3)


@jit.inline
def block_pixels(block: int) -> tuple[Lanes, Lanes]:
    """The centres of a block's pixels, from the corner of its tile."""
    return _lane_x() + (block & 7) * BLOCK, _lane_y() + (block >> 3) * BLOCK


@jit.inline
def touched_blocks(shapes: Array, i: int, left: int, top: int) -> int:
    """A bit for each block of the tile with this corner that the ellipse of splat `i` reaches."""
    vy, reach = shapes[i, VY], shapes[i, REACH] + np.float32(1e-3)
    slant = shapes[i, UY] / vy
    # In each row of blocks, the ellipse is widest as near as possible to its outermost point.
    outermost = _side() * (-slant * np.sqrt(reach / (np.float32(1) + slant * slant)))
    upper = (_row_top() + (np.float32(top) - shapes[i, Y])) * vy
    v = lanes.minimum(lanes.maximum(outermost, upper), upper + vy * np.float32(BLOCK - 1))
    u_squared = reach - v * v
    dx = (_side() * lanes.sqrt(lanes.maximum(u_squared, 0)) - v * slant) / shapes[i, UX]
    ends = (dx + (shapes[i, X] - np.float32(left)) - _last_centre()) * (1 / BLOCK)
    return lanes.spans(lanes.where(u_squared >= 0, lanes.minimum(lanes.maximum(ends, 0), 8), 0))


@jit.inline
def falloff(u: Lanes, v: Lanes) -> Lanes:
    """2^-(u² + v²)"""
    return lanes.exp2(lanes.maximum(0 - u * u - v * v, -60))


@jit.inline
def load_limits(scene_depth: Array, left: int, top: int, size: Lanes, limits: Lanes) -> None:
    """Set the depth at which each pixel of a tile ends. Those outside the picture end at once."""
    width, height = size
    for block in range(BLOCKS):
        x, y = block_pixels(block)
        limits[block] = lanes.where((x < width) & (y < height), np.inf, -np.inf)
    if scene_depth.size:
        values = lanes.floats(limits)
        for y in range(height):
            for x in range(width):
                values[slot(x, y)] = scene_depth[np.uint64(top + y), np.uint64(left + x)]


@jit.inline
def store(values: Lanes, left: int, top: int, size: tuple[int, int], image: Array) -> None:
    if image.size:
        for y in range(size[1]):
            for x in range(size[0]):
                image[np.uint64(top + y), np.uint64(left + x)] = lanes.floats(values)[slot(x, y)]


@jit.inline
def store_rgba(channels: Lanes, left: int, top: int, size: tuple[int, int], rgba: Array) -> None:
    """`channels` is red, green, blue and transmittance."""
    red, green, blue, clear = channels
    for y in range(size[1]):
        for x in range(size[0]):
            at, down, across = slot(x, y), np.uint64(top + y), np.uint64(left + x)
            rgba[down, across, 0] = lanes.floats(red)[at]
            rgba[down, across, 1] = lanes.floats(green)[at]
            rgba[down, across, 2] = lanes.floats(blue)[at]
            rgba[down, across, 3] = np.float32(1) - lanes.floats(clear)[at]


@jit.inline
def open_blocks(blocks: int, clear: Lanes, limits: Lanes, depth: float) -> int:
    """Those of the blocks that a splat at this depth can still change."""
    remaining = blocks
    while remaining:
        block = lanes.lowest_bit(remaining)
        remaining &= remaining - 1
        is_open = (clear[block] >= model.MIN_TRANSMITTANCE) & (limits[block] >= depth)
        blocks ^= np.int64(lanes.bits(is_open) == 0) << block
    return blocks


@jit.kernel
def _blend(
    counter: Array,
    first: int,
    across: int,
    starts: Array,
    entries: Array,
    shapes: Array,
    colours: Array,
    scene_depth: Array,
    rgba: Array,
    depth_image: Array,
    transmittance: Array,
    last_image: Array,
    weights: Array,
) -> None:
    red, green, blue = lanes.stack(BLOCKS), lanes.stack(BLOCKS), lanes.stack(BLOCKS)
    clear, limits = lanes.stack(BLOCKS), lanes.stack(BLOCKS)
    median, last = lanes.stack(BLOCKS), lanes.stack(BLOCKS)
    xs, ys = lanes.stack(BLOCKS), lanes.stack(BLOCKS)
    for block in range(BLOCKS):
        xs[block], ys[block] = block_pixels(block)
    touched = np.empty(_BATCH, np.int64)
    extras = depth_image.size + last_image.size + weights.size > 0

    for _ in range(len(starts)):
        tile = lanes.take_next(counter)
        if tile >= len(starts) - 1:
            break
        left, top = (first + tile) % across * TILE, (first + tile) // across * TILE
        size = min(TILE, rgba.shape[1] - left), min(TILE, rgba.shape[0] - top)
        start, stop = starts[tile], starts[tile + 1]
        for block in range(BLOCKS):
            red[block] = green[block] = blue[block] = last[block] = lanes.full(0)
            clear[block], median[block] = lanes.full(1), lanes.full(np.inf)
        if start < stop:
            load_limits(scene_depth, left, top, size, limits)

        unfinished = -1
        for batch in range(start, stop, _BATCH):
            unfinished = open_blocks(unfinished, clear, limits, shapes[entries[batch], DEPTH])
            if not unfinished:
                break
            count = min(_BATCH, stop - batch)
            for k in range(count):
                ahead = np.int64(entries[np.uint64(min(batch + k + _BATCH, stop - 1))])
                lanes.prefetch(shapes, ahead * 8)
                lanes.prefetch(colours, ahead * 3)
                i = entries[np.uint64(batch + k)]
                touched[k] = touched_blocks(shapes, i, left, top) & unfinished

            for k in range(count):
                blocks = touched[k]
                if not blocks:
                    continue
                i = entries[np.uint64(batch + k)]
                x, y = shapes[i, X] - np.float32(left), shapes[i, Y] - np.float32(top)
                ux, uy, vy = shapes[i, UX], shapes[i, UY], shapes[i, VY]
                opacity, depth = shapes[i, OPACITY], shapes[i, DEPTH]
                r, g, b = colours[i, 0], colours[i, 1], colours[i, 2]
                summed = lanes.full(0)
                while blocks:
                    block = lanes.lowest_bit(blocks)
                    blocks &= blocks - 1
                    dy = ys[block] - y
                    alpha = falloff((xs[block] - x) * ux + dy * uy, dy * vy) * opacity
                    before = clear[block]
                    counts = (
                        (alpha >= model.MIN_ALPHA)
                        & (before >= model.MIN_TRANSMITTANCE)
                        & (limits[block] >= depth)
                    )
                    weight = lanes.where(counts, lanes.minimum(alpha, model.MAX_ALPHA) * before, 0)
                    clear[block] = before - weight
                    red[block] += weight * r
                    green[block] += weight * g
                    blue[block] += weight * b
                    if extras:
                        median[block] = lanes.where(counts & (before > 0.5), depth, median[block])
                        last[block] = lanes.where(counts, batch + k + 1 - start, last[block])
                        summed += weight
                if weights.size:
                    weights[batch + k] = lanes.total(summed)

        store_rgba((red, green, blue, clear), left, top, size, rgba)
        store(median, left, top, size, depth_image)
        store(clear, left, top, size, transmittance)
        store(last, left, top, size, last_image)
