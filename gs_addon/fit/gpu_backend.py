"""The back end that fits on the GPU, by sending its calls to `gpu_fit` in a second Blender.

Blender's `gpu` module works on one thread, which in the application is the one that draws the
interface. A process of its own leaves that free, and a driver that crashes takes only the fit.
"""

import pickle
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import numpy as np

from ..core import cache, child_process
from ..core.arrays import Array
from ..core.errors import SplatError
from .backend import Rearrangement, Report, Step
from .state import State
from .target import Target

MAX_UNREPORTED = 64  # steps

_PACKAGE = Path(__file__).parents[1]
_GREETING = b"gs_addon.gpu_fit\n"  # what comes before this is Blender's own output
_START_SECONDS = 120
_BURST_SECONDS = 0.1  # of steps between two waits, so that other programs get the GPU too
_KEPT_BYTES = 1.5e9  # of pictures in video memory; any others are sent for each step
_PASSING = -1  # the number under which those are sent


class GpuBackend:
    """A `Backend`, between `wait_until_ready` and `close`."""

    def __init__(self) -> None:
        self._resources = ExitStack()
        self._refusal = ""
        self._count = 0
        self._kept: dict[int, Target] = {}
        self._kept_bytes = 0
        self._unreported, self._burst, self._burst_began = 0, 1, 0.0

    def start(self, allow_software: bool) -> None:
        """Start the other process, without waiting for it."""
        if sys.platform == "darwin":
            self._refusal = "Blender gives add-ons too little of Metal"
        elif not child_process.has_blender():
            self._refusal = "that needs Blender; install gs-addon[blender]"
        else:
            self._log = self._resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            self._process = subprocess.Popen(
                [*child_process.blender(), str(_PACKAGE / "gpu_fit" / "worker.py")],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                pipesize=1 << 20,
                # Ctrl+C is for this process, which then still has a checkpoint to fetch.
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
            assert self._process.stdin and self._process.stdout
            self._requests, self._answers = self._process.stdin, self._process.stdout
            self._resources.callback(self._end)
            package = __name__.removesuffix(".fit.gpu_backend")
            with suppress(OSError):  # `wait_until_ready` will tell
                self._write((_GREETING, package, sys.path, str(cache.root), allow_software))

    def wait_until_ready(self) -> str:
        """Give the GPU's name once it has passed its check, or raise the reason not to use it."""
        if self._refusal:
            raise SplatError(self._refusal)
        limit = threading.Timer(_START_SECONDS, self._process.kill)
        limit.start()
        try:
            any(line.endswith(_GREETING) for line in self._answers)
            return str(self._answer())
        finally:
            limit.cancel()

    def try_out(self, count: int, degree: int) -> None:
        """Raise an error unless this many splats fit in video memory."""
        self._ask("try_out", count, degree)

    def close(self) -> None:
        self._resources.close()

    def __len__(self) -> int:
        return self._count

    def load(self, state: State) -> None:
        self.reports(wait=True)  # of an earlier fit
        self._send("load", state)
        self._count = len(state["values"])

    def read(self, name: str) -> Array:
        return np.asarray(self._ask("read", name))

    def read_columns(self, columns: tuple[int, ...]) -> Array:
        return np.asarray(self._ask("read_columns", columns))

    def read_rows(self, rows: Array) -> Array:
        return np.asarray(self._ask("read_rows", rows))

    def write(self, name: str, array: Array) -> None:
        self._send("write", name, array)

    def rearrange(self, change: Rearrangement) -> None:
        self._send("rearrange", change)
        self._count = len(change.sources)

    def optimise(self, step: Step) -> None:
        if not self._unreported:
            self._burst_began = time.perf_counter()
        self._send("optimise", step._replace(view=self._keep(step), target=None))  # type: ignore[arg-type]
        self._unreported += 1

    def reports(self, wait: bool) -> list[Report]:
        if self._unreported < (1 if wait else self._burst):
            return []
        reports: list[Report] = self._ask("reports")
        speed = self._unreported / (time.perf_counter() - self._burst_began)
        self._burst = min(int(speed * _BURST_SECONDS) + 1, 2 * self._burst, MAX_UNREPORTED)
        self._unreported = 0
        return reports

    def _keep(self, step: Step) -> int:
        """See that the GPU has a step's target, and give the number that it has there."""
        old = self._kept.get(step.view)
        if old is step.target:
            return step.view
        total = self._kept_bytes + step.target.pixels.nbytes - (old.pixels.nbytes if old else 0)
        if total > _KEPT_BYTES:
            self._send("set_target", _PASSING, step.target)
            return _PASSING
        self._send("set_target", step.view, step.target)
        self._kept[step.view], self._kept_bytes = step.target, total
        return step.view

    def _write(self, message: object) -> None:
        pickle.dump(message, self._requests, protocol=5)
        self._requests.flush()

    def _send(self, method: str, *arguments: object) -> None:
        try:
            self._write((method, arguments))
        except OSError:
            self._answer()  # the process has ended, and this raises the reason
            raise

    def _ask(self, method: str, *arguments: object) -> Any:
        self._send(method, *arguments)
        return self._answer()

    def _answer(self) -> Any:
        try:
            failure, answer = pickle.load(self._answers)
        except (EOFError, pickle.UnpicklingError):
            self._log.seek(0)
            lines = self._log.read().decode(errors="replace").splitlines()
            cause = next((f" ({line})" for line in reversed(lines) if "Error" in line), "")
            raise SplatError(f"the process that uses the GPU has stopped{cause}") from None
        if failure:
            raise SplatError(failure)
        return answer

    def _end(self) -> None:
        self._process.kill()
        with suppress(OSError), self._process:  # closes the pipes, and waits
            pass
