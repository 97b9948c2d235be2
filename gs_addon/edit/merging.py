"""Merges neighbouring blobs in pairs, the cheapest first, round after round.

A blob stands for one or more splats, and has their pooled mean, covariance and colour.
"""

import math
from typing import TypeAlias

import numpy as np

from ..core import feedback, jit, pool
from ..core.arrays import Array

# The columns of a blob.
MEAN = 0  # 3
COVARIANCE = 3  # 6: xx, yy, zz, xy, xz, yz
COLOUR = 9  # 3
WEIGHT = 12  # its say in the averages above
IMPORTANCE = 13  # how much a change to it shows
MASS = 14  # area × density
_LOG_AREA = 15
COLUMNS = 16

_NEIGHBOURS = 8  # how many of the blobs that follow it each may merge with
_OFFERED = 0.4  # the share of blobs that offer their best merge in a round
_SHAPE_COST = 0.075  # of growth in log area, beside a squared difference in colour
_ROUNDNESS = 0.04  # keeps the area of needles from vanishing

Covariance: TypeAlias = tuple[np.float32, ...]  # in the order of the columns


def merged(blobs: Array, count: int) -> tuple[Array, Array]:
    """Exactly `count` blobs, and which of them each given one went into.

    The given blobs are in `spatial_order`, and are overwritten.
    """
    total = len(blobs)
    owners = np.arange(total, dtype=np.int32)
    pool.run(lambda rows: _measure(blobs[rows]), pool.split(total))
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
def _pooled(blobs: Array, i: int, j: int, p: np.float32) -> Covariance:
    """The covariance of blob `i` with the share `p`, and blob `j` with the rest."""
    q, c = np.float32(1) - p, COVARIANCE
    x, y, z = blobs[i, 0] - blobs[j, 0], blobs[i, 1] - blobs[j, 1], blobs[i, 2] - blobs[j, 2]
    return (
        p * blobs[i, c] + q * (blobs[j, c] + p * x * x),
        p * blobs[i, c + 1] + q * (blobs[j, c + 1] + p * y * y),
        p * blobs[i, c + 2] + q * (blobs[j, c + 2] + p * z * z),
        p * blobs[i, c + 3] + q * (blobs[j, c + 3] + p * x * y),
        p * blobs[i, c + 4] + q * (blobs[j, c + 4] + p * x * z),
        p * blobs[i, c + 5] + q * (blobs[j, c + 5] + p * y * z),
    )


@jit.inline
def _log_area(covariance: Covariance) -> float:
    """Of the square of the area seen from a typical side."""
    xx, yy, zz, xy, xz, yz = covariance
    pad = np.float32(_ROUNDNESS) * (xx + yy + zz)
    xx, yy, zz = xx + pad, yy + pad, zz + pad
    return np.log(xx * yy + xx * zz + yy * zz - xy * xy - xz * xz - yz * yz + np.float32(1e-36))


@jit.kernel
def _measure(blobs: Array) -> None:
    for i in range(len(blobs)):
        blobs[i, _LOG_AREA] = _log_area(_pooled(blobs, i, i, np.float32(1)))


@jit.kernel
def _offer(blobs: Array, costs: Array, steps: Array) -> None:
    """A merge costs the colour and the sharpness that it loses (after Runnalls 2007)."""
    for i in range(len(costs)):
        least, best = np.float32(np.inf), 1
        for j in range(i + 1, min(i + 1 + _NEIGHBOURS, len(blobs))):
            p = blobs[i, WEIGHT] / (blobs[i, WEIGHT] + blobs[j, WEIGHT])
            q = np.float32(1) - p
            before = p * blobs[i, _LOG_AREA] + q * blobs[j, _LOG_AREA]
            growth = max(_log_area(_pooled(blobs, i, j, p)) - before, np.float32(0))
            difference = brightness = np.float32(0)
            for k in range(COLOUR, COLOUR + 3):
                difference += (blobs[i, k] - blobs[j, k]) ** 2
                brightness += p * blobs[i, k] + q * blobs[j, k]
            # Gaps in a capture are dark, so bright blobs show a change of shape more.
            loss = p * q * difference + np.float32(_SHAPE_COST) * growth * (1 + brightness)
            cost = np.float32((blobs[i, IMPORTANCE] + blobs[j, IMPORTANCE]) * loss)
            cost = cost if cost < 1e38 else np.float32(1e38)
            best = j - i if cost < least else best
            least = min(cost, least)
        costs[i], steps[i] = least, best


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
            covariance = _pooled(blobs, i, j, p)
            for k in range(WEIGHT):
                blobs[i, k] = blobs[j, k] + p * (blobs[i, k] - blobs[j, k])
            for k in range(6):
                blobs[i, COVARIANCE + k] = covariance[k]
            for k in range(WEIGHT, _LOG_AREA):
                blobs[i, k] += blobs[j, k]
            blobs[i, _LOG_AREA], places[j] = _log_area(covariance), count
        for k in range(COLUMNS):
            blobs[count, k] = blobs[i, k]
        places[i] = count
        count += 1
    return count
