"""Adaptive density control: clones and splits splats with a high absgrad, and prunes others."""

import numpy as np

from ..core import blocks
from ..core.arrays import Array
from ..core.morton import morton_order
from ..core.rotations import rotations_of
from .backend import Backend, Rearrangement
from .columns import LOG_SCALE, LOGIT, MEAN, QUAT
from .state import ABSGRAD, COVERAGE, PIXEL_SIZE, VIEWS, logit, sigmoid

# The original trainer asks for a 2D position gradient of 0.0002, in which the pixels on a blurred
# splat cancel out. This is its counterpart for the absgrad (AbsGS, Ye et al. 2024), which gsplat
# calls grow_grad2d.
_GROW_ABSGRAD = 0.0008
_PRUNE_OPACITY = 0.005  # gsplat's prune_opa
_PRUNE_COVERAGE = 0.02  # pixels in an average view: a splat with less is hidden or has shrunk away
_MAX_CLONE_SIZE = 1.0  # pixels of standard deviation
_SPLIT_DIVISOR = 1.6
_RESET_OPACITY = 0.01


def densify_and_prune(
    backend: Backend, budget: int, picture_side: int, rng: np.random.Generator, reorder: bool
) -> None:
    """Prune, then clone and split by falling absgrad, to at most `budget` splats.

    `picture_side` is the longest side of any target, in pixels. `reorder` puts neighbours in space
    together in memory, which makes every kernel faster.
    """
    shapes, stats = backend.read_columns((LOGIT, *range(LOG_SCALE, QUAT))), backend.read("stats")
    count = len(stats)
    kept, pixels, absgrads = (np.empty(count, kind) for kind in (bool, "f4", "f4"))

    def judge(rows: slice) -> None:
        views = stats[rows, VIEWS]
        mean_stats = stats[rows].T / np.maximum(views, 1)
        largest = np.exp(shapes[rows, 1:].T.copy().max(axis=0))
        pixels[rows] = largest / np.where(views > 0, mean_stats[PIXEL_SIZE], np.inf)
        absgrads[rows] = mean_stats[ABSGRAD]
        shows = (mean_stats[COVERAGE] >= _PRUNE_COVERAGE) | (views == 0)
        is_faint = shapes[rows, 0] < logit(_PRUNE_OPACITY)
        kept[rows] = shows & ~is_faint & (pixels[rows] < picture_side / 2)

    blocks.run(judge, count)
    if not kept.any():  # nothing could grow back
        return
    parents = np.flatnonzero(kept & (absgrads > _GROW_ABSGRAD))
    room = max(budget - int(kept.sum()), 0)
    if len(parents) > room:
        parents = np.sort(parents[np.argpartition(-absgrads[parents], room)[:room]])

    copies = kept.astype(np.int32)
    copies[parents] = 2
    order = np.arange(count)
    if reorder:
        order = morton_order(backend.read_columns(tuple(range(MEAN, LOG_SCALE))))
    copies, firsts = copies[order], np.empty(count, np.int32)
    firsts[order] = np.cumsum(copies, dtype=np.int32) - copies
    children = np.concatenate([firsts[parents], firsts[parents] + 1])
    pairs = _split_or_clone(backend.read_rows(parents), pixels[parents] > _MAX_CLONE_SIZE, rng)
    backend.rearrange(Rearrangement(np.repeat(order.astype(np.int32), copies), children, pairs))


def _split_or_clone(parents: Array, is_large: Array, rng: np.random.Generator) -> Array:
    """Make (2n, 16) values from (n, 16): all the first children, and then all the second.

    They lie either side of the centre. A large splat is split. A small one is cloned, into two that
    together are as opaque as it was.
    """
    samples = rng.normal(size=(len(parents), 3)) * np.where(is_large, 1, 0.3)[:, None]
    samples *= np.exp(parents[:, LOG_SCALE:QUAT])
    offsets = np.einsum("nij,nj->ni", rotations_of(parents[:, QUAT:LOGIT]), samples)
    child = parents.copy()
    child[is_large, LOG_SCALE:QUAT] -= np.log(_SPLIT_DIVISOR)
    child[~is_large, LOGIT] = logit(1 - np.sqrt(1 - sigmoid(parents[~is_large, LOGIT])))
    children = np.concatenate([child, child])
    children[:, MEAN:LOG_SCALE] += np.concatenate([offsets, -offsets])
    return children


def reset_opacity(backend: Backend) -> None:
    """Make every splat faint. Those that are needed come back, and floaters are soon pruned."""
    values, moments = backend.read("values").copy(), backend.read("moments").copy()
    values[:, LOGIT] = np.minimum(values[:, LOGIT], logit(_RESET_OPACITY))
    moments[:, 0, LOGIT] = 0
    backend.write("values", values)
    backend.write("moments", moments)
