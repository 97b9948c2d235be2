"""Spreads a frame over the open shutter, the lens and the pixel, as a path tracer does."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..core.aperture import lens_sample, through_lens
from ..core.arrays import Array
from ..core.camera import Camera
from ..core.instance import Instance
from ..core.transform import transform_points
from .snapshot import LayerSnapshot

_SPACING = 1.25  # pixels between the images of a point that still merge into one blur
_PROBES = 4000  # splats that the blur is measured on


class Sample(NamedTuple):
    camera: Camera
    instances: list[Instance]  # in the order of the snapshot's at the frame itself


class SampleSchedule:
    """The samples of one view of a snapshot. Iterating gives `count` of them."""

    def __init__(self, snapshot: LayerSnapshot, view: str) -> None:
        self._snapshot, self._view = snapshot, view
        self._shutter = snapshot.shutter if len(snapshot.samples) > 1 else None
        self.still = Sample(snapshot.still.cameras[view], list(snapshot.still.instances.values()))
        for_blur = math.ceil(min(self._count_for_blur(), snapshot.max_blur_samples))
        self.count = max(for_blur, snapshot.supersampling**2)

    def _count_for_blur(self) -> float:
        """As many as the widest blur in the picture needs."""
        needed, still = 1.0, self.still
        if self._shutter:
            ends = [_probe(self.at(time)) for time in np.linspace(*self._shutter, 3)]
            needed = _typical(np.abs(np.diff(ends, axis=0)).sum(axis=0)) / _SPACING
        if aperture := self._snapshot.aperture:
            rim = still._replace(camera=through_lens(still.camera, aperture, 1, 0))
            radius = _typical(np.abs(_probe(rim) - _probe(still))) * max(aperture.ratio, 1)
            needed = max(needed, 1) * max(math.pi * (radius / _SPACING) ** 2, 8 * (radius > 0.3), 1)
        return needed

    def __iter__(self) -> Iterator[Sample]:
        side, aperture, count = self._snapshot.supersampling, self._snapshot.aperture, self.count
        for index in range(count):
            camera, instances = self.still
            if self._shutter and count > 1:
                opens, closes = self._shutter
                camera, instances = self.at(opens + (closes - opens) * _shuffled(index, count))
            if aperture and count > 1:
                camera = lens_sample(camera, aperture, index, count)
            # Shifting the picture, rather than enlarging it, leaves the filter its size.
            down, across = ((cell + 0.5) / side - 0.5 for cell in divmod(index % side**2, side))
            yield Sample(_shifted(camera, across, down), instances)

    def at(self, time: float) -> Sample:
        """The scene between the two nearest times of the snapshot."""
        samples, times = self._snapshot.samples, sorted(self._snapshot.samples)
        place = float(np.interp(time, times, range(len(times))))
        before, after = (samples[times[rounded(place)]] for rounded in (math.floor, math.ceil))
        a, b, share = before.cameras[self._view], after.cameras[self._view], place % 1
        to_world = between(np.linalg.inv(a.world_to_view), np.linalg.inv(b.world_to_view), share)
        fx, fy = a.fx + (b.fx - a.fx) * share, a.fy + (b.fy - a.fy) * share
        camera = replace(self.still.camera, world_to_view=np.linalg.inv(to_world), fx=fx, fy=fy)
        instances = [
            _moved(still, before.instances.get(key, still), after.instances.get(key, still), share)
            for key, still in self._snapshot.still.instances.items()
        ]
        return Sample(camera, instances)


def _shifted(camera: Camera, across: float, down: float) -> Camera:
    if camera.rays is None or not (across or down) or min(camera.width, camera.height) < 2:
        return replace(camera, cx=camera.cx + across, cy=camera.cy + down)
    rays = camera.rays
    along_y, along_x = np.gradient(rays, axis=(0, 1))
    step = along_x * np.float32(across) + along_y * np.float32(down)
    inside_rim = np.linalg.norm(step, axis=2, keepdims=True) < 4 / camera.fx
    return replace(camera, rays=rays + step * (inside_rim & rays.any(axis=2, keepdims=True)))


def _shuffled(index: int, count: int) -> float:
    """The middles of `count` even steps from 0 to 1, in an order unrelated to the lens's."""
    stride = next(s for s in range(round(count * 0.293), 2 * count) if math.gcd(s, count) == 1)
    return (index * stride % count + 0.5) / count


def _moved(still: Instance, a: Instance, b: Instance, share: float) -> Instance:
    """An instance on the way from `a` to `b`. Deformed splats have the nearer one's shapes."""
    splats = still.splats
    if len(a.splats) == len(b.splats) == len(splats):
        splats = a.splats if share < 0.5 else b.splats
        if a.splats is not b.splats:
            means = a.splats.means + (b.splats.means - a.splats.means) * np.float32(share)
            splats = replace(splats, means=means)
    matrix = between(a.object_to_world, b.object_to_world, share)
    return replace(still, splats=splats, object_to_world=matrix)


def between(a: Array, b: Array, share: float) -> Array:
    """Blends two transforms, with their rotations along the arc so that nothing shrinks."""
    blended = a + (b - a) * share
    if np.array_equal(a[:3, :3], b[:3, :3]) or not np.isfinite(blended).all():
        return blended
    turn_a, turn_b = (u @ vt for u, _, vt in (np.linalg.svd(m[:3, :3]) for m in (a, b)))
    step = turn_b @ turn_a.T
    skew = (step - step.T) / 2
    sine = np.linalg.norm(skew) / math.sqrt(2)
    if sine > 1e-9 and np.linalg.det(step) > 0:
        axis, angle = skew / sine, share * math.atan2(sine, (np.trace(step) - 1) / 2)
        partial = np.eye(3) + math.sin(angle) * axis + (1 - math.cos(angle)) * axis @ axis
        stretch = turn_a.T @ a[:3, :3] * (1 - share) + turn_b.T @ b[:3, :3] * share
        blended[:3, :3] = partial @ turn_a @ stretch
    return blended


def _probe(sample: Sample) -> Array:
    """Where some of the splats are in the picture, as x + iy. NaN where they are far out of it."""
    (camera, instances), places = sample, [np.empty(0, complex)]
    for instance in instances:
        means = instance.splats.means
        means = means[:: len(means) * len(instances) // _PROBES + 1]
        to_view = camera.world_to_view @ instance.object_to_world
        with np.errstate(all="ignore"):
            points = transform_points(means, to_view)
            x, y = camera.pixels_of(points)
            close = (abs(x / camera.width - 0.5) < 1.5) & (abs(y / camera.height - 0.5) < 1.5)
            is_seen = (close & (points[:, 2] > camera.near)) | (camera.rays is not None)
            places.append(np.where(is_seen, x + 1j * y, np.nan))
    return np.concatenate(places)


def _typical(lengths: Array) -> float:
    """Nearly the greatest. With nothing to measure, a large splat may still be in view."""
    known = lengths[np.isfinite(lengths)]
    return float(np.percentile(known, 99.5)) if len(known) else np.inf
