"""Makes what light needs of each cloud, on another thread: its surface and its casters."""

import pickle
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ...core.arrays import Array
from ...core.instance import Appearance, Instance
from ...core.splats import Splats
from ...lighting.casters import splat_casters
from ..layout import ATLAS_WIDTH, ENDLESS, FIRST_ID
from ..resources import GpuResources
from .points import rows_for
from .shadow_maps import Casters

Needs = dict[Hashable, Callable[[], Array]]  # how to pack each thing, by its key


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


def casters_key(instance: Instance, budget: int) -> Hashable:
    """Rounded, since a crop that moves with its capture is not quite the same in each frame."""
    look = instance.appearance
    crops = [replace(c, object_to_crop=c.object_to_crop.round(4) + 0.0) for c in look.crops]
    return instance.splats, look.opacity, look.size, pickle.dumps(crops), budget


def caster_needs(instances: Iterable[Instance], budget: int) -> Needs:
    return {casters_key(each, budget): partial(_packed_casters, each, budget) for each in instances}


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


def _packed_casters(instance: Instance, budget: int) -> Array:
    look = instance.appearance
    plain = Appearance(look.opacity, look.size, crops=look.crops)
    return Casters.packed(splat_casters(instance.splats, plain, budget))


class Preparer:
    """Runs one job at a time. Views share the results for as long as any of them holds one."""

    def __init__(self, resources: GpuResources) -> None:
        self.job: Future[dict[Hashable, Array]] | None = None
        self._resources = resources
        self._at_hand: dict[Hashable, Any] = {}  # what the job's needs had already

    def found(self, needs: Needs) -> dict[Hashable, Any]:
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
        for key, packed in job.result().items():
            if (ready := self._resources.shared_light.get(key)) is None:
                ready = CloudSurface(len(key)) if isinstance(key, Splats) else Casters(packed)
                if isinstance(ready, CloudSurface):
                    self._resources.atlas.add({ready: packed})
            results[key] = self._resources.shared_light[key] = ready
        return results
