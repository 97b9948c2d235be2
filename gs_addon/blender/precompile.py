"""Has other processes compile the kernels of F12, once after each installation.

That takes some twenty seconds of Python, which on a thread would make the interface stutter.
"""

import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import bpy

from ..core import cache, child_process, pool
from .registry import Registry

_SCRIPT = Path(__file__).with_name("precompile_worker.py")
_PACKAGE = __name__.removesuffix(".blender.precompile")
_workers: list[subprocess.Popen[bytes]] = []

# Functions of `compositing.warmup`. A render that starts meanwhile compiles what it finds missing,
# and needs the last of these first, so the two meet in the middle.
PLAIN = ("colours", "passes", "blending", "stand_ins", "sorting", "projecting")
FURTHER = ("normals", "lighting", "reflections", "crops")


def start(urgent: Sequence[str], later: Sequence[str] = ()) -> None:
    """Share out the jobs that have not been started before. The later ones have a low priority."""
    with suppress(OSError):  # where nothing can be kept, each run of Blender compiles for itself
        jobs = list(filter(_claim, (*urgent, *later)))
        # A render that is under way compiles too.
        count = min(len(jobs), len(PLAIN), max(pool.worker_count() - (not later), 1))
        for own in (jobs[first::count] for first in range(count)):
            parts = (",".join(job for job in own if job in kind) for kind in (urgent, later))
            _workers.append(_worker_for(*parts))


def _claim(job: str) -> bool:
    marker = cache.root / "precompiled jobs" / job
    if marker.exists() and marker.stat().st_mtime >= _SCRIPT.stat().st_mtime:
        return False
    marker.parent.mkdir(parents=True, exist_ok=True)
    marker.touch()
    return True


def _worker_for(urgent: str, later: str) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [*child_process.PYTHON, _SCRIPT, _PACKAGE, cache.root, urgent, later],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        **child_process.python_options(),
    )


def _start_all() -> None:
    start(PLAIN, FURTHER)


def _stop() -> None:
    while _workers:
        with _workers.pop() as worker:
            worker.kill()


def register(registry: Registry) -> None:
    registry.callback(_stop)
    if not bpy.app.background:
        bpy.app.timers.register(_start_all, persistent=True)
        registry.own_timers(_start_all)
