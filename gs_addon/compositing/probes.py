"""Probes: further cameras, which draw the splats that mirrors and curved glass show.

A flat face gets the scene's camera, reflected in it. A curved object gets a panorama from its
middle. The rays that leave either see a sheet with that picture, in place of cards.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..core.arrays import Array
from ..core.camera import Camera
from ..core.instance import Crop, Instance
from .snapshot import Reflector

_MOST = 8  # in one picture
_LEAST_WORTH = 3e-4  # the share of the picture's light that a probe has to bring
_LEAST_FLAT, _LEAST_CURVED = 0.05, 0.3  # shares of an object's shiny area
_GRID = 96  # cells along the picture's longer side, in which a flat face is looked for
_MARGIN = 5  # cells round that face, for rays that roughness, bumps or a lens turn aside
_SHARP = 0.06  # a rougher surface needs fewer pixels
_PANORAMA_HEIGHTS = 128, 2048
_OVERLAP = 0.8  # a panorama begins this far out, so that no gap opens beside the cards within it
_FAR = 1e6  # half the side of a crop that stands for all that is behind a plane
_UPRIGHT = np.array([[0, -1, 0, 0], [0, 0, -1, 0], [1, 0, 0, 0], [0, 0, 0, 1]], float)


@dataclass(frozen=True, eq=False)
class Probe:
    camera: Camera
    worth: float  # about how much of the picture's light comes from it
    plane: Array | None = None  # (4,): a point's height over the face, on the viewer's side
    radius: float = 0.0  # of a curved object. What is nearer to the probe stays cards.

    def cropped(self, instance: Instance) -> Instance:
        """Without the splats that are behind the face."""
        if self.plane is None:
            return instance
        to_crop = np.diag([0, 0, 0, 1.0])
        to_crop[0] = self.plane @ instance.object_to_world / _FAR + (0, 0, 0, 1)
        crops = (*instance.appearance.crops, Crop(to_crop, erase=True))
        return replace(instance, appearance=replace(instance.appearance, crops=crops))

    def least_depths(self, xs: Array, ys: Array) -> Array:
        """Where rays start, for a grid of pixel coordinates. A sheet has to lie beyond that."""
        if self.plane is None:
            return np.full((len(ys), len(xs)), 1.02 * self.radius)
        return 1.001 * _depths_of(self.plane, self.camera, xs, ys)


def probes_of(reflectors: Sequence[Reflector], camera: Camera) -> list[Probe]:
    """Those that matter most to a camera's picture."""
    shapes = [(each, *_planes_of(each)) for each in reflectors]

    def flat(seen_by: Probe) -> list[Probe]:
        return [p for each, planes, _ in shapes for p in _for_planes(each, planes, seen_by)]

    once = _best(flat(Probe(camera, 1)))
    twice = [probe for each in once for probe in flat(each)]  # a mirror in a polished floor
    curved = [_in_the_middle(each, camera) for each, _, share in shapes if share > _LEAST_CURVED]
    return _best(once + twice + curved)


def _best(probes: list[Probe]) -> list[Probe]:
    useful = (probe for probe in probes if probe.worth > _LEAST_WORTH)
    return sorted(useful, key=lambda probe: -probe.worth)[:_MOST]


def _for_planes(reflector: Reflector, planes: list[Array], seen_by: Probe) -> Iterator[Probe]:
    camera = seen_by.camera
    to_world = np.linalg.inv(camera.world_to_view)
    viewer = -to_world[:, 2] if camera.orthographic else to_world[:, 3]
    # Faces that look away are hidden by the others, unless the object is open or round the camera.
    for plane in [each for each in planes if each @ viewer > 0] or [-each for each in planes]:
        yield from _mirrored(reflector, plane, seen_by)


def _planes_of(reflector: Reflector) -> tuple[list[Array], float]:
    """The planes that many of the faces lie in, and the share of the faces that is in none."""
    centres, normals = reflector.centres, reflector.normals
    heights = np.einsum("ik,ijk->ij", normals, centres[None] - centres[:, None])
    size = np.linalg.norm(reflector.box[:3, :3])
    are_coplanar = (normals @ normals.T > 0.9999) & (abs(heights) < 1e-3 * size)
    planes, is_left = [], np.ones(len(centres), bool)
    while (shares := (are_coplanar & is_left).mean(axis=1) * is_left).max() > _LEAST_FLAT:
        face = shares.argmax()
        planes.append(np.array([*normals[face], -normals[face] @ centres[face]]))
        is_left &= ~are_coplanar[face]
    return planes, float(is_left.mean())


def _scale_for(reflector: Reflector) -> float:
    return _SHARP / max(reflector.roughness, _SHARP)


def _panorama(eye: Array, height: float, near: float) -> Camera:
    to_view = _UPRIGHT.copy()
    to_view[:3, 3] = -to_view[:3, :3] @ eye
    height = int(np.clip(height, *_PANORAMA_HEIGHTS))
    return Camera.equirectangular(2 * height, height, to_view, near)


def _in_the_middle(reflector: Reflector, camera: Camera) -> Probe:
    middle, axes = reflector.box[:3, 3], reflector.box[:3, :3]
    furthest = np.linalg.norm(reflector.centres - middle, axis=1).max()
    radius = 1.05 * float(max(furthest, np.linalg.norm(axes, axis=0).max()))
    distance = 1 if camera.orthographic else max(np.linalg.norm(middle - camera.eye), radius)
    pixels = 3 * camera.fx * radius / distance * _scale_for(reflector)
    panorama = _panorama(middle, min(pixels, camera.height), _OVERLAP * radius)
    return Probe(panorama, reflector.share * reflector.strength, radius=radius)


def _depths_of(plane: Array, camera: Camera, xs: Array, ys: Array) -> Array:
    """Where the rays through a grid of pixel coordinates meet a plane, or 0."""
    in_view = plane @ np.linalg.inv(camera.world_to_view)
    start, end = (camera.points_at(xs, ys, z) @ in_view[:3] + in_view[3] for z in (0, 1))
    return np.divide(start, start - end, out=np.zeros_like(start), where=start != end).clip(0)


def _mirrored(reflector: Reflector, plane: Array, seen_by: Probe) -> Iterator[Probe]:
    """A probe for the part of the picture in which a face can show, if there is any."""
    camera = seen_by.camera
    cell = max(camera.width, camera.height) / _GRID
    xs, ys = (np.arange(0, side + cell, cell) for side in (camera.width, camera.height))
    depths = _depths_of(plane, camera, xs, ys)
    sides = np.linalg.norm(reflector.box[:3, :3], axis=0)
    to_box = np.linalg.pinv(camera.world_to_view @ reflector.box)
    points = camera.points_at(xs, ys, depths) @ to_box[:3, :3].T + to_box[:3, 3]
    rows, columns = np.nonzero(
        (depths > seen_by.least_depths(xs, ys))
        & (abs(points) < 1 + 0.02 * sides.max() / sides).all(axis=2)
    )
    if not len(rows):
        return
    reflection = np.eye(4) - 2 * np.outer([*plane[:3], 0], plane)
    mirrored = replace(camera, world_to_view=camera.world_to_view @ reflection)
    worth = len(rows) / depths.size * reflector.strength * seen_by.worth
    if camera.rays is not None:
        yield Probe(_panorama(mirrored.eye, np.pi * camera.fx, camera.near), worth, plane)
        return
    left, top = (int((each.min() - _MARGIN) * cell) for each in (columns, rows))
    width, height = (int((np.ptp(each) + 2 * _MARGIN) * cell) + 1 for each in (columns, rows))
    size = (int(np.ceil(side * _scale_for(reflector))) for side in (width, height))
    yield Probe(mirrored.cropped(left, top, width, height).resized(*size), worth, plane)
