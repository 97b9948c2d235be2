"""Saves a fit in progress, so that it can go on to exactly the result it would have had.

Either back end can go on from what the other has saved.
"""

import hashlib
import os
import zipfile
from pathlib import Path

import numpy as np

from ..core.errors import SplatError
from .state import NAMES
from .trainer import Trainer

_SAVED_AS = {"stats": "tallies"}  # names in the file, where they differ from the state's


class Checkpoint:
    """The file of one fit. Make it before the trainer's first step."""

    def __init__(self, path: Path, trainer: Trainer) -> None:
        self.path, self._trainer = path, trainer
        self._temporary = path.with_name(f"{path.name}.draft")
        # Renaming `Settings` or a field of it would make every saved checkpoint look foreign.
        digest = hashlib.sha256(repr(trainer.settings).encode())
        for target in trainer.targets:
            c = target.camera
            digest.update(np.append(c.world_to_view, [c.fx, c.fy, c.cx, c.cy]).astype(np.float32))
            digest.update(target.pixels)
            if target.ignored is not None:
                digest.update(np.ascontiguousarray(target.ignored))
        if trainer.exposures:
            digest.update(b"exposures")
        self._digest = digest.hexdigest()

    def save(self) -> None:
        """Write the trainer's state. The last checkpoint stays whole until this one is."""
        self._trainer.take_reports(wait=True)
        arrays = {_SAVED_AS.get(name, name): self._trainer.backend.read(name) for name in NAMES}
        if exposures := self._trainer.exposures:
            arrays |= {"exposures": exposures.logarithms, "settled_exposures": exposures.settled}
        with self._temporary.open("wb") as file:
            np.savez(file, job=self._digest, steps_done=self._trainer.steps_done, **arrays)  # type: ignore[arg-type]
            file.flush()
            os.fsync(file.fileno())
        self._temporary.replace(self.path)

    def restore(self) -> None:
        """Load the trainer's state, unless the file is of other pictures or settings."""
        advice = "pass --restart to discard it"
        try:
            with np.load(self.path) as saved:
                if saved["job"] != self._digest:
                    raise SplatError(f"{self.path} is of other pictures or options; {advice}")
                self._trainer.backend.load({n: saved[_SAVED_AS.get(n, n)] for n in NAMES})
                if exposures := self._trainer.exposures:
                    exposures.logarithms[:] = saved["exposures"]
                    exposures.settled[:] = saved.get("settled_exposures", exposures.logarithms)
                self._trainer.steps_done = int(saved["steps_done"])
        except (EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
            raise SplatError(f"{self.path} is damaged; {advice}") from error

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)
        self._temporary.unlink(missing_ok=True)
