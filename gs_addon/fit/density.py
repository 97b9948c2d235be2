"""Adaptive density control: more splats where the pictures pull at them, and none that idle."""

import numpy as np

from ..core.arrays import Array
from ..core.ordering import spatial_order
from ..core.rotations import rotations_of
from .columns import LOG_SCALE, LOGIT, MEAN, QUAT
from .gradients import COVER, PIXEL, PULL
from .model import VIEWS, Model, logit

# The original trainer asks for 0.0002 of the net gradient, in which the pixels on a blurred splat
# cancel out. This is its counterpart for the sum of their sizes (AbsGS, Ye et al. 2024).
_MIN_PULL = 0.0008
_MIN_OPACITY = 0.005
_MIN_COVER = 0.02  # pixels in an average view: a splat with less is hidden or has shrunk away
_SMALL = 1.0  # pixels of standard deviation
_SPLIT_DIVISOR = 1.6
_RESET_OPACITY = 0.01


def control(model: Model, budget: int, picture_side: int, rng: np.random.Generator) -> Model:
    """Prune, then clone and split, the most pulled first, to at most `budget` splats."""
    views = model.tallies[:, VIEWS]
    usual = model.tallies / np.maximum(views, 1)[:, None]
    pixels = model.scales.max(axis=1) / np.where(views > 0, usual[:, PIXEL], np.inf)
    kept = (model.opacities >= _MIN_OPACITY) & (pixels < picture_side / 2)
    kept &= (usual[:, COVER] >= _MIN_COVER) | (views == 0)
    if not kept.any():  # nothing could grow back
        return model
    parents = np.flatnonzero(kept & (usual[:, PULL] > _MIN_PULL))
    room = max(budget - int(kept.sum()), 0)
    parents = parents[np.argsort(-usual[parents, PULL], kind="stable")[:room]]

    # Neighbours in space go together in memory, which makes every stage faster.
    order = spatial_order(model.means)
    copies = kept.astype(np.int64)
    copies[parents] = 2
    firsts = np.empty(len(model), np.int64)
    firsts[order] = np.cumsum(copies[order]) - copies[order]
    model = model.take(np.repeat(order, copies[order]))
    _divide(model, firsts[parents], pixels[parents] > _SMALL, rng)
    model.tallies[:] = 0
    model.refresh()
    return model


def _divide(model: Model, rows: Array, is_large: Array, rng: np.random.Generator) -> None:
    """Make two splats of each of these rows and its copy in the next, either side of the centre.

    A large one is split. A small one is cloned, into two that together are as opaque as it was.
    """
    reach = rng.normal(size=(len(rows), 3)) * np.where(is_large, 1, 0.3)[:, None]
    offsets = np.einsum("nij,nj->ni", rotations_of(model.quats[rows]), reach * model.scales[rows])
    shared = logit(1 - np.sqrt(1 - model.opacities[rows[~is_large]]))
    for child, side in ((rows, 1), (rows + 1, -1)):
        model.values[child, MEAN:LOG_SCALE] += side * offsets
        model.values[child[is_large], LOG_SCALE:QUAT] -= np.log(_SPLIT_DIVISOR)
        model.values[child[~is_large], LOGIT] = shared
        model.moments[child, 0] = model.sh_moments[child] = 0


def reset_opacity(model: Model) -> None:
    """Make every splat faint. Those that are needed come back, and floaters are soon pruned."""
    model.values[:, LOGIT] = np.minimum(model.values[:, LOGIT], logit(_RESET_OPACITY))
    model.moments[:, 0, LOGIT] = 0
    model.refresh()
