"""Has other processes compile the kernels of F12, once after each installation.

That takes over ten seconds of Python, which on a thread would make the interface stutter.
"""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import bpy

from ..core import cache
from .registry import Registry

_SCRIPT = Path(__file__).with_name("precompile_worker.py")
_PACKAGE = __name__.removesuffix(".blender.precompile")
_workers: list[subprocess.Popen[bytes]] = []


def start(*halves: str) -> None:
    """Call functions of `compositing.warmup`, each in a process, unless that has been done."""
    marker = cache.root / "precompiled"
    if marker.exists() and marker.stat().st_mtime >= _SCRIPT.stat().st_mtime:
        return
    with suppress(OSError):  # where nothing can be kept, each run of Blender compiles for itself
        cache.root.mkdir(parents=True, exist_ok=True)
        marker.touch()
        _workers.extend(map(_worker_for, halves))


def _worker_for(half: str) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", _SCRIPT, _PACKAGE, cache.root, half],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )


def _start_both() -> None:
    start("rasterising", "compositing")


def _stop() -> None:
    while _workers:
        with _workers.pop() as worker:
            worker.kill()


def register(registry: Registry) -> None:
    registry.callback(_stop)
    if not bpy.app.background:
        bpy.app.timers.register(_start_both, persistent=True)
        registry.own_timers(_start_both)
