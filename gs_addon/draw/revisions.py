"""Packs a cloud as its differences from one that the atlas holds, on the worker thread.

A tool, its undo or a script usually changes, deletes or appends a few splats and keeps the order of
the rest. Those are found by comparing, so nothing has to announce an edit.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from ..core import pool
from ..core.arrays import Array
from ..core.jit import kernel
from ..core.splats import WARMUP_SPLAT, Splats
from .atlas import Revision
from .layout import FIRST_ID, texels_per_splat
from .packing import pack_splats

_FEWEST_SPLATS = 1 << 14  # a smaller cloud is uploaded as quickly as it is compared
_MAX_SHARE = 0.4  # of the whole cloud's size
_MAX_TEXELS = 1 << 22  # 64 MB, in one table


def packed(splats: Splats, earlier: Iterable[Splats]) -> Array | Revision:
    """A cloud's atlas rows, or a revision of one of the `earlier` clouds if that is far smaller."""
    count, stride = len(splats), texels_per_splat(splats.degree)
    alike = (each for each in earlier if each.degree == splats.degree and count >= _FEWEST_SPLATS)
    base = min(alike, key=lambda each: abs(len(each) - count), default=None)
    most = min(_MAX_SHARE * count * stride, _MAX_TEXELS)
    for sources in _matchings(splats, base) if base is not None else ():
        assert base is not None
        fresh = _without_changed(sources, splats, base)
        if len(fresh) * stride > most:
            continue
        # Fresh splats count on from the end of the base, so that one number says where each is.
        sources[fresh] = len(base) + np.arange(len(fresh))
        starts = np.flatnonzero((np.diff(sources, prepend=-2) != 1) | (sources == len(base)))
        if len(starts) + len(fresh) * stride > most:
            continue
        runs = np.zeros((len(starts), 4), np.uint32)
        runs[:, 0], runs[:, 1] = FIRST_ID + starts, FIRST_ID + sources[starts]
        texels = pack_splats(splats[fresh]).reshape(-1, 4) if len(fresh) else runs[:0]
        table = np.vstack([runs.view(np.float32), texels[: len(fresh) * stride].view(np.float32)])
        return Revision(base, len(base), count, stride, len(runs), table)
    return pack_splats(splats)


def warm_up() -> None:
    """Compile the kernels, which the first edit would otherwise wait for."""
    _without_changed(next(_matchings(WARMUP_SPLAT, WARMUP_SPLAT[:0])), WARMUP_SPLAT, WARMUP_SPLAT)


def _matchings(splats: Splats, base: Splats) -> Iterator[Array]:
    """Guesses at the (n,) row of the base that each splat was, with -1 for none."""
    new, old = splats.means.view(np.int32), base.means.view(np.int32)
    if len(new) == len(old):
        yield np.arange(len(new), dtype=np.int32)
        return
    sources = np.full(len(new), -1, np.int32)
    _find_in_order(new, old, sources)
    yield sources
    # Undo puts deleted splats back.
    sources, targets = np.full(len(new), -1, np.int32), np.full(len(old), -1, np.int32)
    found = _find_in_order(old, new, targets)
    sources[targets[:found]] = np.arange(found)
    yield sources


def _without_changed(sources: Array, splats: Splats, base: Splats) -> Array:
    """Set the sources of splats that differ from them to -1, and list all rows that have that."""
    pairs = [
        [getattr(each, name).view(np.int32).reshape(len(each), -1) for each in (splats, base)]
        for name in ("means", "sh", "opacities", "scales", "quats")
    ]

    def compare(rows: slice) -> None:
        for new, old in pairs:
            _drop_unequal(new[rows], old, sources[rows])

    pool.run(compare, pool.split(len(splats)))
    return np.flatnonzero(sources < 0)


@kernel
def _find_in_order(wanted: Array, among: Array, places: Array) -> int:
    """Find each (3,) row after the one before it, and count those up to the first that is not."""
    found = 0
    for j in range(len(among)):
        if found == len(wanted):
            break
        x, y, z = wanted[found, 0], wanted[found, 1], wanted[found, 2]
        if x == among[j, 0] and y == among[j, 1] and z == among[j, 2]:
            places[found] = j
            found += 1
    return found


@kernel
def _drop_unequal(new: Array, old: Array, sources: Array) -> None:
    for i in range(len(sources)):
        source = sources[i]
        if source >= 0:
            differences = 0
            for k in range(new.shape[1]):
                differences |= new[i, k] ^ old[source, k]
            if differences:
                sources[i] = -1
