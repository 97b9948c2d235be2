"""Places what casts shadows at several times of the open shutter, so that those are blurred.

Lamps stay where they are at the frame itself, as in Cycles.
"""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from ..core.arrays import Array, subsample
from ..core.transform import transform_points
from ..lighting.casters import extent_of_cloud
from ..lighting.scene import LitScene, MeshCaster
from .sampling import between
from .snapshot import LayerSnapshot

State = TypeVar("State")

_SPACING = 1.5  # pixels between the copies of a shadow
_MOST_TIMES = 32
_MOST_COPIES = 20_000  # of all moving things together


class MovingCasters:
    def __init__(
        self, scene: LitScene, snapshot: LayerSnapshot, steps: Mapping[float, Sequence[MeshCaster]]
    ) -> None:
        """`steps` has the meshes at the snapshot's other times. Those that it lacks stand still."""
        self._scene, self._snapshot, self._known = scene, snapshot, sorted(snapshot.samples)
        named = [{each.name: each for each in steps.get(time, ())} for time in self._known]
        paths = ([then.get(each.name, each) for then in named] for each in scene.meshes)
        self._meshes = {n: p for n, p in enumerate(paths) if any(_differs(p[0], q) for q in p[1:])}
        self._captures: dict[Hashable, list[Array]] = {}
        for key, capture in scene.captures.items():
            then = (snapshot.samples[t].instances.get(key, capture.instance) for t in self._known)
            if capture.is_shown and np.ptp(path := [i.object_to_world for i in then], axis=0).any():
                self._captures[key] = path
        self._times = self._spread_times() if self._meshes or self._captures else []

    @property
    def is_blurred(self) -> bool:
        """Whether any capture has a shadow to blur."""
        lit = {key for key, each in self._scene.captures.items() if each.response.needs_lamps}
        return len(self._times) > 1 and any(
            self._meshes or self._captures.keys() - {k} for k in lit
        )

    def around(self, receiver: Hashable) -> tuple[LitScene, list[LitScene]]:
        """The scene without what moves, and only that at each time.

        A capture that moves takes its light along, so it sees the others move relative to itself.
        """
        scene, moving = self._scene, self._captures.keys() - {receiver}
        moments = []
        for time in self._times if moving or self._meshes else ():
            back = np.eye(4)
            if own := self._captures.get(receiver):
                now = between(*self._pair(own, time))
                back = scene.captures[receiver].instance.object_to_world @ np.linalg.pinv(now)
            captures = {}
            for key in moving:
                matrix = back @ between(*self._pair(self._captures[key], time))
                instance = replace(scene.captures[key].instance, object_to_world=matrix)
                captures[key] = scene.captures[key]._replace(instance=instance)
            meshes = [
                _moved(scene.meshes[number], *self._pair(path, time), back)
                for number, path in self._meshes.items()
            ]
            moments.append(LitScene(captures, meshes=meshes))
        still = scene._replace(
            captures={key: each for key, each in scene.captures.items() if key not in moving},
            meshes=[each for number, each in enumerate(scene.meshes) if number not in self._meshes],
        )
        return still, moments

    def _pair(self, path: Sequence[State], time: float) -> tuple[State, State, float]:
        """The states before and after a time, and the share of the way between them."""
        place = float(np.interp(time, self._known, range(len(path))))
        return path[math.floor(place)], path[math.ceil(place)], place % 1

    def _spread_times(self) -> list[float]:
        """As many as the fastest thing needs, if its shadow is as near as it or a capture is."""
        snapshot, scene = self._snapshot, self._scene
        assert snapshot.shutter
        (opens, closes), camera = snapshot.shutter, next(iter(snapshot.still.cameras.values()))
        extents = {k: extent_of_cloud(c.instance) for k, c in scene.captures.items() if c.is_shown}
        away = min(max(math.dist(e.middle, camera.eye), e.inner) for e in extents.values())
        tracks = [_track(path) for path in self._meshes.values()]
        for key, path in self._captures.items():
            some = subsample(scene.captures[key].instance.splats.means, 64)
            tracks.append(np.array([transform_points(some, matrix) for matrix in path]))
        points, share = np.hstack(tracks), (closes - opens) / np.ptp(self._known)
        ways = np.linalg.norm(np.diff(points, axis=0), axis=2).sum(axis=0) * min(share, 1)
        distances = np.linalg.norm(points[0] - camera.eye, axis=1).clip(away / 4, away)
        pixels = np.nan_to_num(ways * camera.fx / (1 if camera.orthographic else distances))
        most = min(_MOST_TIMES, snapshot.max_blur_samples, max(_MOST_COPIES // len(tracks), 4))
        count = math.ceil(min(pixels.max(initial=0) / _SPACING, most))
        return (opens + (closes - opens) * (np.arange(count) + 0.5) / max(count, 1)).tolist()


def _differs(a: MeshCaster, b: MeshCaster) -> bool:
    return _is_deformed(a, b) or not np.array_equal(a.object_to_world, b.object_to_world)


def _is_deformed(a: MeshCaster, b: MeshCaster) -> bool:
    """Only a mesh that keeps its number of vertices can be followed."""
    return a.mesh.digest != b.mesh.digest and len(a.mesh.vertices) == len(b.mesh.vertices)


def _track(path: Sequence[MeshCaster]) -> Array:
    """(times, n, 3): where some of a mesh's vertices are."""
    shapes = (each if _is_deformed(path[0], each) else path[0] for each in path)
    return np.array(
        [
            transform_points(subsample(shape.mesh.vertices, 256), each.object_to_world)
            for shape, each in zip(shapes, path, strict=True)
        ]
    )


def _moved(
    still: MeshCaster, a: MeshCaster, b: MeshCaster, share: float, back: Array
) -> MeshCaster:
    mesh = still.mesh
    if _is_deformed(a, b):
        vertices = a.mesh.vertices + (b.mesh.vertices - a.mesh.vertices) * np.float32(share)
        digest = a.mesh.digest, b.mesh.digest, share
        mesh = replace(a.mesh, vertices=vertices, digest=digest, opacity=mesh.opacity)
    matrix = back @ between(a.object_to_world, b.object_to_world, share)
    return still._replace(mesh=mesh, object_to_world=matrix)
