"""Shares the world's light among neighbours, since it is smooth and its rays are dear.

Only a few points look at it, each along its own sixteenth of the rays. Their mean over neighbours
on the same surface has all the rays, and every point takes that from those nearest to it.
"""

from typing import Any, NamedTuple

import numpy as np

from ..core import jit, pool
from ..core.arrays import Array
from ..raster import simd
from ..raster.simd import F32x16
from ..raster.simd_types import WIDTH
from ..raster.vectors import combine, dot
from . import constants, lanes
from .lanes import FLATNESS, NORMAL, POINT, RECEIVER_COLUMNS, THICKNESS
from .shading import LIGHT_COLUMNS
from .shadows import LIT
from .windows import Window, mean_window, nearest_window


class Few(NamedTuple):
    """The points that look at the world."""

    table: Array  # of receivers
    spacing: int  # they are one in so many
    line: int = 0  # how many are in a row, if they form a picture

    @classmethod
    def new(cls, count: int, spacing: int, line: int = 0) -> "Few":
        table = np.full((-(-count // WIDTH), RECEIVER_COLUMNS, WIDTH), np.nan, np.float32)
        return cls(table, spacing, line)

    def pick(self, receivers: Array, places: Array) -> None:
        """Put one of each run of receivers at these places among the few."""
        _pick(receivers, places, self.spacing, self.table)

    def mean(self, light: Array, in_view: Array) -> Array:
        """Of a table of their light, over the neighbours of each.

        Those in view keep apart from hidden ones, which may have the light of their other side.
        """
        window = mean_window(self.line)
        margin = -(-max(offset for offset, _ in window) // WIDTH)
        padding, rows = ((margin, margin), (0, 0), (0, 0)), []
        for table, fill in (
            (np.hstack([self.table, in_view / np.float32(LIT)]), np.nan),
            (light, 0),
        ):
            padded = np.pad(table, padding, constant_values=fill)
            rows.append(np.ascontiguousarray(padded.transpose(1, 0, 2)).reshape(table.shape[1], -1))
        means, taps = np.empty_like(light), _taps(window)
        pool.run(
            lambda part: _mean(*rows, (part.start + margin) * WIDTH, *taps, means[part]),
            pool.split(len(light), 1 << 8),
        )
        return means

    def spread(self, means: Array, receivers: Array, homes: Array, light: Array) -> None:
        """Add what `mean` gave to the table of light of some receivers.

        `homes` has the place of the first of the few for each of their blocks.
        """
        offsets = _taps(nearest_window(self.spacing, self.line))[0]
        _spread(self.table, means, homes, offsets, receivers, light)


def _taps(window: Window) -> tuple[Array, Array]:
    offsets, weights = zip(*window, strict=True)
    return np.array(offsets, np.int64), np.array(weights, np.float32)


@jit.kernel
def _pick(receivers: Array, places: Array, spacing: int, few: Array) -> None:
    for number, i in enumerate(places):
        for offset in range(spacing):  # from near the middle of 4 × 4 pixels
            block, lane = divmod(number * spacing + (offset + spacing // 3) % spacing, WIDTH)
            if block < len(receivers) and abs(receivers[block, POINT, lane]) < 1e30:
                for column in range(RECEIVER_COLUMNS):
                    few[i // WIDTH, column, i % WIDTH] = receivers[block, column, lane]
                break


@jit.inline
def _likeness(one: Any, other: Any) -> F32x16:
    """How surely two receivers lie on one surface, from 0 to 1. Each is a tuple of its columns."""
    (p, n, flat, thickness), (q, m, other_flat, other_thickness) = one, other
    gap, cosine = combine(p, 1.0, q, -1.0), dot(n, m)
    slack = thickness + other_thickness
    slack = slack * slack + dot(gap, gap) * constants.SHARED_SLOPE**2 + 1e-30
    height = dot(gap, n)
    misfit = height * height / slack + (1 - cosine * cosine) * (1 / constants.SHARED_TURN**2)
    misfit *= simd.maximum(flat, other_flat)
    return 1 / (1 + misfit * misfit)


@jit.inline
def _in_rows(rows: Array, at: int) -> Any:
    step = rows.shape[1]
    p = simd.load(rows, at), simd.load(rows, at + step), simd.load(rows, at + 2 * step)
    at += NORMAL * step
    n = simd.load(rows, at), simd.load(rows, at + step), simd.load(rows, at + 2 * step)
    return p, n, simd.load(rows, at + 3 * step), simd.load(rows, at + 4 * step)


@jit.kernel
def _mean(few: Array, light: Array, first: int, offsets: Array, weights: Array, out: Array) -> None:
    """The first two have a row for each column of their tables."""
    sums = simd.stack(LIGHT_COLUMNS)
    for block in range(len(out)):
        at = first + block * WIDTH
        own, in_view = _in_rows(few, at), RECEIVER_COLUMNS * few.shape[1] + at
        count, nearness, total = simd.full(0), simd.full(1e-30), simd.full(1e-37)
        for offset in offsets:
            gap = combine(own[0], 1.0, _in_rows(few, at + offset)[0], -1.0)
            squared = dot(gap, gap)
            count += simd.where(squared > 0, 1, 0)
            nearness += simd.where(squared > 0, 1 / simd.sqrt(squared), 0)
        # Neighbours in the list may be far apart, so their typical distance is a harmonic mean.
        gain = nearness / (constants.SHARED_REACH * count + 1e-20)
        for column in range(LIGHT_COLUMNS):
            sums[column] = simd.full(0)
        for k in range(len(offsets)):
            other = _in_rows(few, at + offsets[k])
            gap = combine(own[0], gain, other[0], 0 - gain)
            far = dot(gap, gap) * dot(gap, gap)
            weight = 1 - simd.absolute(
                simd.load(few, in_view) - simd.load(few, in_view + offsets[k])
            )
            weight = simd.maximum(weight * weights[k] * _likeness(own, other) / (1 + far * far), 0)
            total += weight
            for column in range(LIGHT_COLUMNS):
                sums[column] += weight * simd.load(light, column * light.shape[1] + at + offsets[k])
        for column in range(LIGHT_COLUMNS):
            lanes.put(out, block, column, sums[column] / total)


@jit.kernel
def _spread(
    few: Array, means: Array, homes: Array, offsets: Array, receivers: Array, light: Array
) -> None:
    sums = simd.stack(LIGHT_COLUMNS)
    for block in range(len(receivers)):
        p, n = lanes.get3(receivers, block, POINT), lanes.get3(receivers, block, NORMAL)
        own = p, n, lanes.get(receivers, block, FLATNESS), lanes.get(receivers, block, THICKNESS)
        blur, total = own[3] + 1e-6, simd.full(1e-37)
        for column in range(LIGHT_COLUMNS):
            sums[column] = simd.full(0)
        for offset in offsets:
            i, lane = divmod(homes[block] + offset, WIDTH)
            if 0 <= i < len(few):
                q = few[i, POINT, lane], few[i, POINT + 1, lane], few[i, POINT + 2, lane]
                m = few[i, NORMAL, lane], few[i, NORMAL + 1, lane], few[i, NORMAL + 2, lane]
                other = q, m, few[i, FLATNESS, lane], few[i, THICKNESS, lane]
                gap = combine(p, 1.0, q, -1.0)
                weight = blur / (dot(gap, gap) + blur * blur)
                weight = simd.maximum(weight * weight * _likeness(own, other), 0)
                total += weight
                for column in range(LIGHT_COLUMNS):
                    sums[column] += weight * means[i, column, lane]
        for column in range(LIGHT_COLUMNS):
            lanes.put(light, block, column, lanes.get(light, block, column) + sums[column] / total)
