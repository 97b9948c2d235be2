"""Finds the ground plane of a capture by RANSAC, and the move that stands the capture on it."""

import numpy as np

from ..core.arrays import Array
from ..core.errors import SplatError
from ..core.extent import percentile_box
from ..core.rotations import rotation_between, rotations_of
from ..core.splats import Splats
from ..core.transform import transformed
from ..core.upright import up_evidence
from . import filters

_SAMPLES, _TRIALS = 20_000, 1024
_THICKNESS = 0.004  # of the ground, as a share of the capture's size
# The share of the capture that must lie on the ground. It takes more to tip a capture over.
_MIN_SHARE, _MIN_SHARE_IF_STEEP = 0.03, 0.12
_STEEP = 0.5  # the cosine of the turn beyond which a capture is tipped over
_STANDS = 0.5  # the `up_evidence` from which a capture counts as upright
_UP = np.array([0.0, 0.0, 1.0])


def levelling(
    splats: Splats, to_world: Array, ground: Array | None = None, is_upright: bool = False
) -> Array:
    """The (4, 4) move in the world that lays the ground level at z = 0, with the capture above it.

    The ground is looked for among the splats of the (n,) bool `ground`, or among all. The capture
    keeps its heading, and the middle of the ground keeps its x and y. One that `is_upright`,
    roughly, is never turned over, and is tipped only onto a `ground` that is given.
    """
    everything = _sample(splats, to_world)
    candidates = everything if ground is None else _sample(splats[ground], to_world)
    normal, centre = _ground(candidates, everything.means, ground is not None, is_upright)
    # The back of a guitar is as flat as any floor, so see first whether it stands already.
    is_tipped = ground is None and normal @ _UP < _STEEP
    if is_tipped and _uprightness(everything, _UP) > max(
        _uprightness(everything, normal) / 2, _STANDS
    ):
        normal, centre = _ground(candidates, everything.means, is_given=False, is_upright=True)
    move = np.eye(4)
    move[:3, :3] = rotation_between(normal, _UP)
    move[:3, 3] = centre * (1, 1, 0) - move[:3, :3] @ centre
    return move


def _uprightness(splats: Splats, up: Array) -> float:
    turn = np.eye(4)
    turn[:3, :3] = rotation_between(up, _UP)
    return float(up_evidence(transformed(splats, turn))[2])


def _sample(splats: Splats, to_world: Array) -> Splats:
    rows = np.random.default_rng(0).choice(len(splats), min(len(splats), _SAMPLES), replace=False)
    sample = splats[rows].up_to_degree(0)
    sample = sample[filters.is_finite(sample)]
    if len(sample) < 3:
        raise SplatError("There are too few splats to find the ground")
    return transformed(sample, to_world)


def _ground(
    splats: Splats, everything: Array, is_given: bool, is_upright: bool
) -> tuple[Array, Array]:
    """The upward normal and the middle of the plane that is most like a floor."""
    points = splats.means.astype(np.float64)
    may_tip = is_given or not is_upright
    low, high = percentile_box(points)
    thickness = _THICKNESS * np.linalg.norm(high - low)
    # A floor is plain, so it has few splats for its area.
    areas = np.sqrt(filters.areas(splats.scales))
    weights = splats.opacities * np.minimum(areas, np.percentile(areas, 80)) + 1e-30
    weights = weights.astype(np.float64) / weights.sum(dtype=np.float64)

    a, b, c = points[np.random.default_rng(0).choice(len(points), (3, _TRIALS), p=weights)]
    # Half of the trials are the planes of single splats, which finds a floor among much else.
    seeds = np.random.default_rng(1).choice(len(points), _TRIALS, p=weights)
    flattest = rotations_of(splats.quats[seeds])[range(_TRIALS), :, splats.scales[seeds].argmin(1)]
    normals, anchors = np.vstack([np.cross(b - a, c - a), flattest]), np.vstack([a, points[seeds]])
    lengths = np.linalg.norm(normals, axis=1)
    normals, anchors = normals[lengths > 0] / lengths[lengths > 0, None], anchors[lengths > 0]

    def rate(normal: Array, anchor: Array, step: int = 1) -> tuple[float, Array]:
        support = weights[::step] @ (np.abs(points[::step] @ normal - anchor @ normal) < thickness)
        heights = everything[::step] @ normal - anchor @ normal
        # Things stand on a floor. With nothing on either side, up stays where it was.
        above = np.mean(heights > 2 * thickness) + 0.01 * normal @ _UP
        below = np.mean(heights < -2 * thickness) - 0.01 * normal @ _UP
        if normal @ _UP < 0 if is_upright else below > above:
            normal, below = -normal, above
        # Walls and ceilings pass the other tests too, so lean towards the present up.
        support *= may_tip or normal @ _UP > _STEEP
        return support * (1 - below) ** 4 * (1.5 + normal @ _UP), normal

    step = len(points) // 2000 + 1
    scores = [rate(normals[i], anchors[i], step)[0] for i in range(len(normals))]
    best = np.argsort(scores)[-16:]
    planes = [_refined(points, weights, normals[i], anchors[i], thickness) for i in best]
    normal, centre = max(planes, key=lambda plane: rate(*plane)[0])
    normal = rate(normal, centre)[1]
    needed = _MIN_SHARE if normal @ _UP > _STEEP else _MIN_SHARE_IF_STEEP if may_tip else np.inf
    heights = (points - centre) @ normal / thickness
    under, share, over = (weights @ (np.abs(heights - offset) < 1) for offset in (-4, 0, 4))
    # A slice through a dense object holds much too, but no more than the slices beside it.
    if not is_given and share < max(needed, under + over):
        raise SplatError("Found no flat ground. Select a piece of it and try again")
    return normal, centre


def _refined(
    points: Array, weights: Array, normal: Array, centre: Array, thickness: float
) -> tuple[Array, Array]:
    """Refine a plane by least squares, in which distant points count for less."""
    for width in np.geomspace(2, 0.5, 10) * thickness + 1e-30:
        near = weights * np.exp(-np.square((points @ normal - centre @ normal) / width)) + 1e-300
        centre = near @ points / near.sum()
        offsets = points - centre
        normal = np.linalg.eigh(offsets.T * near @ offsets)[1][:, 0]
    return normal, centre
