"""Finds the surface that splats lie on, from each one's neighbourhood.

A splat's own shortest axis is too noisy to light, so `planes` fits a plane to the splats around it.
A normal that the splat was trained with takes the place of that plane's.
"""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ..core.arrays import Array
from ..core.directions import TRAINED_NORMALS
from ..core.splats import Splats
from . import planes

_LEAST_AGREEMENT = 0.65  # the mean cosine of trained and fitted normals, which is 0.5 by chance
_REACH = 1.5  # of a splat, in its longest scale

_known: WeakKeyDictionary[Splats, "Surface"] = WeakKeyDictionary()


class Surface(NamedTuple):
    """One row a splat, with neighbours close together. All values are float32."""

    rows: Array  # (n,) of the cloud
    points: Array  # (n, 3)
    normals: Array  # (n, 3) unit, to either side
    flatness: Array  # (n,) from 0 in foliage, where the normal means nothing, to 1
    thickness: Array  # (n,) about the standard deviation along the normal

    def part(self, rows: slice | Array) -> "Surface":
        return Surface(*(np.ascontiguousarray(each[rows]) for each in self))

    def placed(self, matrix: Array) -> "Surface":
        """After a (4, 4) transform."""
        linear = matrix[:3, :3]
        normals = self.normals @ np.linalg.pinv(linear).astype("f")
        shrinks = np.sqrt(np.einsum("ij,ij->i", normals, normals)).clip(1e-20)
        normals /= shrinks[:, None]
        with np.errstate(all="ignore"):
            points = self.points @ linear.T.astype("f") + matrix[:3, 3].astype("f")
        return Surface(self.rows, points, normals, self.flatness, self.thickness / shrinks)


def surface_of(splats: Splats) -> Surface:
    """In the cloud's own frame. It is kept for as long as the cloud is."""
    if splats not in _known:
        twins = (other for ref in _known.keyrefs() if (other := ref()) is not None)
        twin = next((other for other in twins if _differ_only_in_colour(splats, other)), None)
        _known[splats] = _estimate(splats) if twin is None else _known[twin]
    return _known[splats]


def _differ_only_in_colour(a: Splats, b: Splats) -> bool:
    ours, theirs = ([id(each) for each in s.arrays() if each is not s.sh] for s in (a, b))
    return ours == theirs


def _estimate(splats: Splats) -> Surface:
    """Some trainers store offsets or noise as normals, so those must suit the flat parts."""
    surface = Surface(*planes.fit(splats))
    names = next((each for each in TRAINED_NORMALS if splats.extras.keys() >= set(each)), None)
    if names is None:
        return surface
    with np.errstate(all="ignore"):
        trained = np.column_stack([splats.extras[name] for name in names]).astype("f")[surface.rows]
        trained /= np.linalg.norm(trained, axis=1, keepdims=True)
        agreement = np.abs(np.einsum("ij,ij->i", trained, surface.normals))
    has_one = np.isfinite(agreement) & trained.any(axis=1)
    if surface.flatness[has_one] @ (agreement[has_one] - _LEAST_AGREEMENT) < 0:
        return surface
    normals = np.where(has_one[:, None], trained, surface.normals)
    # A plane that leans cuts through the splat's neighbours, which must not then shade it.
    sines = np.sqrt(np.where(has_one, 1 - agreement**2, 0).clip(0)) * surface.flatness
    slack = _REACH * sines * np.nan_to_num(splats.scales.max(axis=1), posinf=0)[surface.rows]
    thickness, flatness = (
        np.maximum(surface.thickness, slack),
        np.maximum(surface.flatness, has_one),
    )
    return surface._replace(normals=normals, flatness=flatness, thickness=thickness)
