"""The one thread pool that runs kernels.

numba's own `parallel=True` aborts the process when two threads enter it at once, and the viewport's
sorter can overlap a render.
"""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")

_lock = threading.Lock()
_executor: ThreadPoolExecutor | None = None


def worker_count() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run(work: Callable[[Job], Result], jobs: Iterable[Job]) -> list[Result]:
    """`work` of each job, in order. `work` must not call `run` itself: that can deadlock."""
    global _executor
    jobs = list(jobs)
    if len(jobs) < 2:
        return [work(job) for job in jobs]
    with _lock:
        _executor = _executor or ThreadPoolExecutor(worker_count(), "gs_addon.pool")
        futures = [_executor.submit(work, job) for job in jobs]
    return [future.result() for future in futures]


def split(count: int, smallest: int = 1 << 15) -> list[slice]:
    """`range(count)` in even parts, one a core, or fewer if they would be under `smallest`."""
    parts = max(1, min(worker_count(), count // smallest))
    return [slice(*ends) for ends in pairwise(count * part // parts for part in range(parts + 1))]


def shut_down() -> None:
    """Finish the queued work and end the threads. The next `run` starts new ones."""
    global _executor
    with _lock:
        executor, _executor = _executor, None
    if executor:
        executor.shutdown()
