"""Chooses between the GPU and the processor."""

import os
from typing import Self

from ..core import feedback
from ..core.defaults import DEVICES
from ..core.errors import SplatError
from .backend import Backend
from .cpu_backend import CpuBackend
from .gpu_backend import GpuBackend

_VARIABLE = "GS_ADDON_DEVICE"


class Device:
    """Where one fit runs. Enter it early, so that the GPU gets ready while the pictures load.

    "auto" takes the environment's `GS_ADDON_DEVICE`, or else a real GPU that passes a quick check.
    "gpu" also takes a software driver, and raises an error where "auto" would use the processor.
    """

    def __init__(self, choice: str = "auto") -> None:
        is_set = choice == "auto" and os.environ.get(_VARIABLE)
        self._choice = os.environ[_VARIABLE].lower() if is_set else choice
        if self._choice not in DEVICES:
            raise SplatError(f"the device is {self._choice!r}, not one of {', '.join(DEVICES)}")
        self._gpu = GpuBackend()
        self.name = "the processor"  # of what `backend` has given

    def __enter__(self) -> Self:
        if self._choice != "cpu":
            self._gpu.start(allow_software=self._choice == "gpu")
        return self

    def __exit__(self, *_: object) -> None:
        self._gpu.close()

    def backend(self, count: int = 1, degree: int = 0) -> Backend:
        """Wait for the check, and give the back end. The GPU must have room for `count` splats."""
        if self._choice != "cpu":
            try:
                name = self._gpu.wait_until_ready()
                self._gpu.try_out(count, degree)
                self.name = name
                return self._gpu
            except SplatError as error:
                self._gpu.close()
                if self._choice == "gpu":
                    raise SplatError(f"cannot fit on the GPU: {error}") from None
                feedback.warn(f"the fit uses the processor, not the GPU: {error}")
        return CpuBackend()
