"""Puts decoded blocks together, and is the one place where unusable splats are dropped."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..core import blocks, feedback
from ..core.arrays import Array
from ..core.splats import Splats
from . import guards


def gather(count: int, decode: Callable[[slice], Splats]) -> Splats:
    """All `count` splats, from a function that decodes some rows. It runs on several threads."""
    guards.check_count(count)
    with np.errstate(all="ignore"):
        whole = decode(slice(0, 0)).mapped(lambda a: np.empty((count, *a.shape[1:]), a.dtype))
    usable = np.ones(count, bool)

    def fill(rows: slice) -> None:
        block = _normalised(decode(rows))
        usable[rows] = _usable(block)
        for target, values in zip(whole.arrays(), block.arrays(), strict=True):
            target[rows] = values

    blocks.run(fill, count)
    if usable.all():
        return whole
    _report_dropped(usable)
    return _compacted(whole, usable)


def cleaned(splats: Splats) -> Splats:
    """What a file may hold: finite values, unit rotations, sizes from 0, opacity from 0 to 1."""

    def is_clean(rows: slice) -> bool:
        block = splats[rows]
        return bool(
            np.all(_usable(block))
            and np.abs(np.einsum("ij,ij->i", block.quats, block.quats) - 1).max() < 1e-5
            and block.scales.min() >= 0
            and 0 <= block.opacities.min() <= block.opacities.max() <= 1
        )

    clean = all(blocks.each(is_clean, len(splats)))
    return splats if clean else gather(len(splats), splats.__getitem__)


def _normalised(block: Splats) -> Splats:
    lengths = np.sqrt(np.einsum("ij,ij->i", block.quats, block.quats))
    quats = block.quats / lengths[:, None]
    quats[lengths == 0] = (1, 0, 0, 0)
    quats[np.isinf(lengths)] = np.nan
    return replace(
        block, quats=quats, scales=np.abs(block.scales), opacities=block.opacities.clip(0, 1)
    )


def _usable(block: Splats) -> Array | bool:
    usable: Array | bool = True
    for values in (block.means, block.scales, block.quats, block.opacities, block.sh):
        finite = np.isfinite(values)
        if not finite.all():
            usable = usable & finite.reshape(len(block), -1).all(axis=1)
    return usable


def _report_dropped(usable: Array) -> None:
    dropped = len(usable) - np.count_nonzero(usable)
    feedback.warn(f"dropped {dropped:,} of {len(usable):,} splats with NaN or infinite values")


def _compacted(splats: Splats, keep: Array) -> Splats:
    """Moves rows up in place, so that one bad row does not double the memory needed."""
    end = 0
    for start in range(0, len(splats), blocks.ROWS):
        rows = slice(start, start + blocks.ROWS)
        block = splats[rows][keep[rows]]
        for target, values in zip(splats.arrays(), block.arrays(), strict=True):
            target[end : end + len(block)] = values
        end += len(block)
    return splats[:end]
