"""The viewport's sort beside numpy's stable sort of ready-made 32-bit keys."""

import statistics
import timeit
from functools import partial

import numpy as np

from gs_addon.core import pool, sort
from gs_addon.core.arrays import Array

from .captures import tiled_garden

TARGET = 30


def compare(means: Array) -> tuple[float, float]:
    """Median seconds over several directions: ours, from the centres, and numpy's, from keys."""
    ours, baseline = [], []
    for angle in np.arange(5) * 1.1 + 0.2:
        direction = np.array([np.cos(angle), np.sin(angle), -0.5])
        groups = [sort.Group(means, np.array([[*direction, 0]]))]
        ours.append(min(timeit.repeat(partial(sort.far_to_near, groups), number=1, repeat=3)))
        depths = means @ direction
        keys = ((depths - depths.min()) / np.ptp(depths) * (2**32 - 1)).astype(np.uint32)
        baseline.append(timeit.timeit(partial(np.argsort, keys, kind="stable"), number=1))
    return statistics.median(ours), statistics.median(baseline)


def main() -> None:
    print(f"{pool.worker_count()} cores; the target is {TARGET} times numpy's speed")
    for count in (1_200_000, 6_000_000):
        means = tiled_garden(count).means
        # Web formats keep neighbours together, and trainers do not.
        rows = {"file order": means, "shuffled": np.random.default_rng(0).permutation(means)}
        for label, points in rows.items():
            ours, baseline = compare(points)
            print(
                f"{count / 1e6:.1f} M, {label:10}  ours {ours * 1e3:5.1f} ms"
                f"  argsort {baseline * 1e3:4.0f} ms  {baseline / ours:3.0f} times"
            )
