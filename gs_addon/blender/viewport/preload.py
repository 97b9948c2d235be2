"""Loads kernels in the background, before the user has to wait for them.

That takes a quarter of a second in each run of Blender, and some seconds in the first.
"""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from ...core.camera import Camera
from ...core.instance import Instance
from ...core.splats import WARMUP_SPLAT
from ..registry import Registry
from . import picking

_loader: ThreadPoolExecutor | None = None
_jobs: dict[Callable[[], None], Future[None]] = {}


def for_drawing() -> None:
    """Start loading the kernels that pack and sort."""
    _start(_draw)


def for_picking() -> None:
    """Start loading the rasteriser's kernels, and then those that show an edit."""
    _start(_pick)
    _start(_revise)


def can_pick() -> bool:
    """Whether a click can be answered without waiting for numba."""
    return _pick in _jobs and _jobs[_pick].done()


def _start(job: Callable[[], None]) -> None:
    global _loader
    if job not in _jobs:
        _loader = _loader or ThreadPoolExecutor(1, "gs_addon.loader")
        _jobs[job] = _loader.submit(job)


def _draw() -> None:
    from ...core import sort
    from ...draw.packing import pack_splats

    pack_splats(WARMUP_SPLAT)
    sort.far_to_near([sort.Group(WARMUP_SPLAT.means, np.ones((1, 4)))])


def _pick() -> None:
    picking.surface_at([Instance(WARMUP_SPLAT)], Camera(1, 1, np.eye(4), 1, 1, 0.5, 0.5), 0, 0)


def _revise() -> None:
    from ...draw import revisions

    revisions.warm_up()


def _stop() -> None:
    global _loader
    if _loader:
        _loader.shutdown(cancel_futures=True)
    _loader = None
    _jobs.clear()


def register(registry: Registry) -> None:
    registry.callback(_stop)
