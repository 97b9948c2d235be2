"""Merges neighbouring blobs in pairs, the cheapest first, round after round.

A blob stands for one or more splats, and has their pooled mean, covariance and colour.
"""

import math
from typing import Any, TypeAlias

import numpy as np

from ..core import feedback, jit, pool
from ..core.arrays import Array
from ..raster import lanes
from ..raster.lane_type import WIDTH
from ..raster.lanes import Lanes

# The columns of a blob.
MEAN = 0  # 3
COVARIANCE = 3  # 6: xx, yy, zz, xy, xz, yz
COLOUR = 9  # 3
WEIGHT = 12  # its say in the averages above
IMPORTANCE = 13  # how much a change to it shows
MASS = 14  # area × density
COLUMNS = 15

_NEIGHBOURS = 8  # how many of the blobs that follow it each may merge with
_OFFERED = 0.4  # the share of blobs that offer their best merge in a round
_SHAPE_COST = 0.075  # of growth in log area, beside a squared difference in colour
_ROUNDNESS = 0.04  # keeps the area of needles from vanishing

_BATCH = 256  # blobs whose columns are laid out side by side, so that lanes hold 16 neighbours
_STRIDE = _BATCH + WIDTH

# The mean and the covariance, in the order of the columns: as numbers, or as lanes of many blobs.
Shape: TypeAlias = tuple[Any, ...]


def merged(blobs: Array, count: int) -> tuple[Array, Array]:
    """Exactly `count` blobs, and which of them each given one went into.

    The given blobs are in `spatial_order`, and are overwritten.
    """
    total = len(blobs)
    owners = np.arange(total, dtype=np.int32)
    while len(blobs) > count:
        feedback.progress(math.log(total / len(blobs)) / math.log(total / count))
        costs, steps = _best_offers(blobs)
        excess = len(blobs) - count
        # Towards the end fewer are offered, so that the last merges are still the cheapest.
        offered = int(min(_OFFERED * len(blobs), max(excess, 0.1 * len(blobs))))
        offers = np.argpartition(costs, offered)[: max(offered, 1)]
        places = np.empty(len(blobs), np.int32)
        blobs = blobs[: _merge(blobs, offers[np.argsort(costs[offers])], steps, excess, places)]
        owners = places.take(owners)
    return blobs, owners


def _best_offers(blobs: Array) -> tuple[Array, Array]:
    """The cost of each blob's cheapest merge, and how many rows further on its partner is."""
    costs, steps = np.empty(len(blobs), np.float32), np.empty(len(blobs), np.uint8)
    pool.run(
        lambda rows: _offer(blobs[rows.start :], costs[rows], steps[rows]), pool.split(len(blobs))
    )
    return costs, steps


@jit.inline
def _pooled(a: Shape, b: Shape, p: Any) -> Shape:
    """Of the first with the share `p`, and the second with the rest."""
    q, c = np.float32(1) - p, COVARIANCE
    x, y, z = a[0] - b[0], a[1] - b[1], a[2] - b[2]
    return (
        b[0] + p * x,
        b[1] + p * y,
        b[2] + p * z,
        p * a[c] + q * (b[c] + p * x * x),
        p * a[c + 1] + q * (b[c + 1] + p * y * y),
        p * a[c + 2] + q * (b[c + 2] + p * z * z),
        p * a[c + 3] + q * (b[c + 3] + p * x * y),
        p * a[c + 4] + q * (b[c + 4] + p * x * z),
        p * a[c + 5] + q * (b[c + 5] + p * y * z),
    )


@jit.inline
def _log_area(shape: Shape) -> Lanes:
    """Of the square of the area seen from a typical side."""
    _, _, _, xx, yy, zz, xy, xz, yz = shape
    pad = _ROUNDNESS * (xx + yy + zz)
    xx, yy, zz = xx + pad, yy + pad, zz + pad
    return lanes.log(xx * yy + xx * zz + yy * zz - xy * xy - xz * xz - yz * yz + 1e-36)


@jit.inline
def _shape_of(blobs: Array, i: int) -> Shape:
    b = blobs
    return b[i, 0], b[i, 1], b[i, 2], b[i, 3], b[i, 4], b[i, 5], b[i, 6], b[i, 7], b[i, 8]


@jit.inline
def _column(batch: Array, column: int, at: int) -> Lanes:
    return lanes.load(batch, column * _STRIDE + at)


@jit.inline
def _three(batch: Array, column: int, at: int) -> tuple[Lanes, Lanes, Lanes]:
    return (
        _column(batch, column, at),
        _column(batch, column + 1, at),
        _column(batch, column + 2, at),
    )


@jit.inline
def _shapes_at(batch: Array, at: int) -> Shape:
    return (
        _three(batch, MEAN, at) + _three(batch, COVARIANCE, at) + _three(batch, COVARIANCE + 3, at)
    )


@jit.inline
def _cost(batch: Array, i: int, j: int) -> Lanes:
    """A merge costs the colour and the sharpness that it loses (after Runnalls 2007)."""
    a, b = _shapes_at(batch, i), _shapes_at(batch, j)
    p = _column(batch, WEIGHT, i) / (_column(batch, WEIGHT, i) + _column(batch, WEIGHT, j))
    q = 1 - p
    growth = lanes.maximum(_log_area(_pooled(a, b, p)) - p * _log_area(a) - q * _log_area(b), 0)
    difference = brightness = lanes.full(0)
    for k in range(COLOUR, COLOUR + 3):
        own, other = _column(batch, k, i), _column(batch, k, j)
        difference += (own - other) * (own - other)
        brightness += p * own + q * other
    # Gaps in a capture are dark, so bright blobs show a change of shape more.
    loss = p * q * difference + _SHAPE_COST * growth * (1 + brightness)
    return lanes.minimum(
        (_column(batch, IMPORTANCE, i) + _column(batch, IMPORTANCE, j)) * loss, 1e38
    )


@jit.kernel
def _offer(blobs: Array, costs: Array, steps: Array) -> None:
    batch, found = np.zeros((COLUMNS, _STRIDE), np.float32), lanes.stack(2)
    for start in range(0, len(costs), _BATCH):
        for i in range(min(_STRIDE, len(blobs) - start)):
            for column in range(COLUMNS):
                batch[column, i] = blobs[start + i, column]
        for at in range(0, min(_BATCH, len(costs) - start), WIDTH):
            least, best = lanes.full(np.inf), lanes.full(1)
            for step in range(1, _NEIGHBOURS + 1):
                cost = _cost(batch, at, at + step)
                is_better = (cost < least) & (lanes.index() < len(blobs) - (start + at + step))
                least, best = (
                    lanes.where(is_better, cost, least),
                    lanes.where(is_better, step, best),
                )
            found[0], found[1] = least, best
            for lane in range(min(WIDTH, len(costs) - start - at)):
                costs[start + at + lane] = lanes.floats(found)[lane]
                steps[start + at + lane] = lanes.floats(found)[WIDTH + lane]


@jit.kernel
def _merge(blobs: Array, offers: Array, steps: Array, most: int, places: Array) -> int:
    """Accept offers in order and close up the rows. Gives how many remain."""
    free, takes, taken = 0, 1, 2
    roles = np.zeros(len(blobs), np.uint8)
    for i in offers:
        j = i + steps[i]
        if most and j < len(blobs) and roles[i] == free and roles[j] == free:
            roles[i], roles[j] = takes, taken
            most -= 1
    count = 0
    for i in range(len(blobs)):
        if roles[i] == taken:
            continue
        if roles[i] == takes:
            j = i + steps[i]
            p = blobs[i, WEIGHT] / (blobs[i, WEIGHT] + blobs[j, WEIGHT])
            shape = _pooled(_shape_of(blobs, i), _shape_of(blobs, j), p)
            for k in range(COLOUR):
                blobs[i, k] = shape[k]
            for k in range(COLOUR, WEIGHT):
                blobs[i, k] = blobs[j, k] + p * (blobs[i, k] - blobs[j, k])
            for k in range(WEIGHT, COLUMNS):
                blobs[i, k] += blobs[j, k]
            places[j] = count
        for k in range(COLUMNS):
            blobs[count, k] = blobs[i, k]
        places[i] = count
        count += 1
    return count
