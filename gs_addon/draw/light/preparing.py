"""Makes what light needs of clouds and meshes on another thread: surfaces, casters and trees."""

import pickle
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...core.arrays import Array
from ...core.instance import Instance
from ...core.splats import Splats
from ...lighting.casters import casting_look, splat_casters
from ...lighting.constants import LAMP_CASTERS, SKY_CASTERS
from ...lighting.scene import Mesh
from ..layout import ATLAS_WIDTH, ENDLESS, FIRST_ID
from ..resources import GpuResources
from .points import rows_for
from .shadow_maps import Casters
from .trees import uploaded_trees

Needs = dict[Hashable, Callable[[], Array]]  # how to pack each thing, by its key


class TreeKey(NamedTuple):
    shape: Hashable


@dataclass(frozen=True, eq=False)
class CloudSurface:
    """Owns rows of the atlas: a point for each splat, and then each splat's number among those."""

    length: int

    @property
    def rows_of_points(self) -> int:
        return rows_for(2 * self.length)


def surface_needs(clouds: Iterable[Splats]) -> Needs:
    """A surface's key is its cloud."""
    return {splats: partial(_packed_surface, splats) for splats in clouds}


def casters_key(instance: Instance) -> Hashable:
    """Rounded, since a crop that moves with its capture is not quite the same in each frame."""
    look = instance.appearance
    crops = [replace(c, object_to_crop=c.object_to_crop.round(4) + 0.0) for c in look.crops]
    return instance.splats, look.opacity, look.size, pickle.dumps(crops)


def caster_needs(instances: Iterable[Instance]) -> Needs:
    return {casters_key(each): partial(_packed_casters, each) for each in instances}


def tree_key(shape: Instance | Mesh) -> TreeKey:
    return TreeKey(shape.digest if isinstance(shape, Mesh) else casters_key(shape))


def tree_needs(shapes: Iterable[Instance | Mesh]) -> Needs:
    return {tree_key(each): partial(_tree, each) for each in shapes}


def _packed_surface(splats: Splats) -> Array:
    from ...lighting.surface import surface_of

    surface, count = surface_of(splats), len(splats)
    first = CloudSurface(count).rows_of_points
    rows = np.zeros((first + rows_for(-(-count // 4)), ATLAS_WIDTH, 4), np.float32)
    points = rows.reshape(-1, 8)[:count]
    points[:, :3], points[:, 3] = surface.points, surface.thickness
    points[:, 4:7], points[:, 7] = surface.normals, surface.flatness
    with np.errstate(all="ignore"):
        points[~(np.abs(points @ np.ones(8, "f")) < 1e15)] = ENDLESS, 0, 0, 0, 0, 0, 1, 0
    rows[first:].view(np.uint32).reshape(-1)[surface.rows] = FIRST_ID + np.arange(count)
    return rows


def _packed_casters(instance: Instance) -> Array:
    return Casters.packed(splat_casters(instance.splats, casting_look(instance), LAMP_CASTERS))


def _tree(shape: Instance | Mesh) -> Array:
    from ...lighting.shapes import cloud_tree, mesh_tree

    if isinstance(shape, Mesh):
        return mesh_tree(shape)
    return cloud_tree(splat_casters(shape.splats, casting_look(shape), SKY_CASTERS))


class Preparer:
    """Runs one job at a time. Views share the results for as long as any of them holds one."""

    def __init__(self, resources: GpuResources) -> None:
        self.job: Future[dict[Hashable, Array]] | None = None
        self._resources = resources
        self._at_hand: dict[Hashable, Any] = {}  # what the job's needs had already

    def found(self, needs: Iterable[Hashable]) -> dict[Hashable, Any]:
        """As many of them as are ready."""
        shared = self._resources.shared_light
        return {key: ready for key in needs if (ready := shared.get(key)) is not None}

    def start(self, needs: Needs) -> None:
        self._at_hand = self.found(needs)
        missing = {key: pack for key, pack in needs.items() if key not in self._at_hand}
        self.job = self._resources.light_worker.submit(
            lambda: {key: pack() for key, pack in missing.items()}
        )

    def take(self) -> dict[Hashable, Any]:
        """Upload the job's results, and give all that it was started for. This waits for it."""
        assert self.job
        job, self.job, results, self._at_hand = self.job, None, self._at_hand, {}
        results |= self.found(job.result())
        new = {key: packed for key, packed in job.result().items() if key not in results}
        trees = {key: new.pop(key) for key in list(new) if isinstance(key, TreeKey)}
        results |= uploaded_trees(trees, self._resources.tree_atlas)
        for key, packed in new.items():
            results[key] = CloudSurface(len(key)) if isinstance(key, Splats) else Casters(packed)
            if isinstance(key, Splats):
                self._resources.atlas.add({results[key]: packed})
        self._resources.shared_light.update(results)
        return results
