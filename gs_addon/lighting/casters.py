"""What casts shadows, in the form in which maps draw it. Importing this loads no numba."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from ..core import blocks
from ..core.appearance import apply_crops
from ..core.arrays import Array, subsample
from ..core.instance import Appearance, Instance
from ..core.rotations import rotations_of
from ..core.splats import Splats
from ..core.transform import transform_points
from . import constants
from .map_cameras import Extent, extent_of, middle_of
from .scene import SUN, Capture, Lamp, Link, LitScene, Mesh, MeshCaster, Triple

Role = Literal["SPLATS", "CAUGHT"]

_FAINT = 0.12, 0.28  # the opacities over which haze begins to cast a shadow
_MOST_GROWTH = 6.0  # of a splat that stands for others


def splat_casters(splats: Splats, appearance: Appearance, budget: int) -> Array:
    """About `budget` opaque ellipsoids that stop as much light as the splats do.

    Gives (n, 4, 3) float32: a centre and three half axes, in the cloud's frame. Large splats are
    all there. Of the small ones some are left out, and the rest grow along their surface.
    """
    cloud, splats = splats, replace(splats, extras={})
    if appearance.crops:
        splats = apply_crops(splats, appearance.ungraded())
    middle, distances = middle_of(splats.means)
    typical = float(np.median(distances)) ** 2 + 1e-30

    def measure(part: Splats) -> tuple[Array, Array]:
        """The squared radii in standard deviations, and the areas in a map."""
        opacities = (part.opacities * appearance.opacity).clip(0, 1)
        fade = ((part.opacities - _FAINT[0]) / (_FAINT[1] - _FAINT[0])).clip(0, 1)
        # Nearly the integral of -log(1 - alpha) over the splat, divided by π.
        squares = 2 * fade * opacities * (1 + 0.6 * opacities * opacities)
        (x, y, z), offsets = part.scales.T, part.means - middle.astype("f")
        far = np.einsum("ij,ij->i", offsets, offsets) + typical  # maps are coarser there
        return squares, np.nan_to_num(squares * (x * y + y * z + z * x) / far, posinf=0)

    with np.errstate(all="ignore"):
        some = measure(splats.mapped(lambda values: subsample(values, 1 << 14)))[1].astype(float)
    gain = 1 / (some.mean() + 1e-30) if len(splats) > budget else 1e30
    for _ in range(16):
        gain *= budget / len(splats) / max(np.minimum(gain * some, 1).mean(), 1e-6)
        gain = min(gain, 1e30)
    planes_of = _plane_finder(cloud) if len(splats) > budget else None

    def choose(rows: slice) -> Array:
        part = splats[rows]
        squares, areas = measure(part)
        shares = np.minimum(areas * np.float32(gain), 1)
        # An even sequence leaves fewer gaps than random numbers do, where rows are neighbours.
        evens = np.arange(rows.start, rows.stop, dtype=np.uint32) * np.uint32(0x9E3779B9)
        kept = np.flatnonzero(evens * np.float32(2**-32) < shares)
        scales = part.scales[kept] * (appearance.size * np.sqrt(squares[kept, None]))
        growth = np.minimum(shares[kept, None] ** -0.5, _MOST_GROWTH)
        scales *= np.where(np.arange(3) == scales.argmin(axis=1)[:, None], 1, growth)
        axes = rotations_of(part.quats[kept]).transpose(0, 2, 1) * scales[:, :, None]
        if planes_of:  # what grew out of a surface would cast spots on it
            normals, flatness = planes_of(rows.start + kept)
            heights = np.einsum("nij,nj->ni", axes, normals) * flatness * (1 - 1 / growth)
            axes -= heights[:, :, None] * normals[:, None]
        return np.concatenate([part.means[kept, None], axes], axis=1, dtype=np.float32)

    return np.concatenate(blocks.run(choose, len(splats), 1 << 16))


def casting_look(instance: Instance) -> Appearance:
    """Only what its shadow depends on."""
    look = instance.appearance
    return Appearance(look.opacity, look.size, crops=look.crops)


def _plane_finder(splats: Splats) -> Callable[[Array], tuple[Array, Array]]:
    """Make a function that gives the (n, 3) normals and the (n, 1) flatness of some rows."""
    from .surface import surface_of

    surface, places = surface_of(splats), np.empty(len(splats), np.int32)
    places[surface.rows] = np.arange(len(splats), dtype=np.int32)
    return lambda rows: (surface.normals[places[rows]], surface.flatness[places[rows], None])


class MeshLayer(NamedTuple):
    """Meshes that stop the same share of the light, and so can share maps."""

    opacity: Triple
    meshes: Sequence[tuple[Mesh, Array]]  # each with its (n, 4, 4) matrices
    extent: Extent
    key: Hashable  # equal for as long as all that is


def mesh_layers(casters: Sequence[MeshCaster], blockers: Link) -> list[MeshLayer]:
    copies = defaultdict[Triple, dict[Hashable, list[MeshCaster]]](lambda: defaultdict(list))
    for caster in casters:
        if blockers.has(caster.owner) and len(caster.mesh.triangles):
            copies[caster.opacity][caster.mesh.digest].append(caster)
    layers = []
    for opacity, groups in copies.items():
        meshes = [
            (own[0].mesh, np.array([each.object_to_world for each in own], np.float64))
            for own in groups.values()
        ]
        key = opacity, frozenset((mesh.digest, matrices.tobytes()) for mesh, matrices in meshes)
        if extent := _extent_of(meshes):
            layers.append(MeshLayer(opacity, meshes, extent, key))
    return layers


def _extent_of(meshes: Sequence[tuple[Mesh, Array]]) -> Extent | None:
    spheres = []
    with np.errstate(all="ignore"):
        for mesh, matrices in meshes:
            middle, half = mesh.box
            centres = matrices[:, :3, :3] @ middle + matrices[:, :3, 3]
            radii = np.linalg.norm(np.abs(matrices[:, :3, :3]) @ half, axis=1)
            spheres.append(np.column_stack([centres, radii]))
    return _extent_round(np.concatenate(spheres))


def role_of(caster: Capture, receiver: Capture) -> Role | None:
    """Whether a capture's shadow darkens another's own light as a mesh's does, or only a lamp's.

    Those that catch shadows are taken for one place, whose shadows are in its colours already.
    """
    response = receiver.response
    if not caster.casts_shadows:
        return None
    if caster.response.catch_shadows or not response.catch_shadows:
        return "SPLATS"
    return "CAUGHT" if response.catch_captures else "SPLATS" if response.scene_light else None


def in_effect(capture: Capture, scene: LitScene) -> Capture:
    """Without Catch Shadows if there is nothing to catch."""
    response, others = capture.response, scene.captures.values()
    if not response.catch_shadows or scene.meshes or scene.volumes:
        return capture
    if any(each.is_shown and role_of(each, capture) == "CAUGHT" for each in others):
        return capture
    return capture._replace(response=response._replace(catch_shadows=0.0))


def own_side(lamp: Lamp, receiver: Capture) -> int:
    """Of the maps of the shadows that splats cast on a capture.

    A sun's maps cover all of a place, and the edges of its shadows would crawl as it moves.
    """
    is_fine = lamp.kind == SUN and len(receiver.instance.splats) >= constants.FINE_SUN_SPLATS
    return constants.LAMP_SIDE * (2 if is_fine else 1)


def extent_of_cloud(instance: Instance) -> Extent:
    with np.errstate(all="ignore"):
        some = subsample(instance.splats.means, 1 << 14)
        return extent_of(transform_points(some, instance.object_to_world))


def extent_of_caught(instances: Sequence[Instance]) -> Extent | None:
    """For maps that are aimed at them as at meshes."""
    extents = [extent_of_cloud(each) for each in instances]
    return _extent_round(np.array([(*e.middle, e.outer) for e in extents]).reshape(-1, 4))


def _extent_round(spheres: Array) -> Extent | None:
    """Small objects count for more, so that a ground plane does not blur their shadows."""
    sound = spheres[(np.abs(spheres) < 1e15).all(axis=1) & (spheres[:, 3] > 0)]
    if not len(sound):
        return None
    centres, radii = sound[:, :3], sound[:, 3]
    middle = np.average(centres, axis=0, weights=1 / radii)
    reaches = np.linalg.norm(centres - middle, axis=1) + radii
    inner = np.percentile(reaches, 50, method="lower")
    return Extent(tuple(middle.tolist()), float(inner), float(reaches.max()))
