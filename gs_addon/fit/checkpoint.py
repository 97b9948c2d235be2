"""Saves a fit in progress, so that it can go on to exactly the result it would have had."""

import hashlib
import os
import zipfile
from pathlib import Path

import numpy as np

from ..core.errors import SplatError
from .model import Model
from .trainer import Trainer


class Checkpoint:
    def __init__(self, path: Path, trainer: Trainer) -> None:
        """Make this before the trainer's first step."""
        self.path, self._trainer = path, trainer
        self._draft = path.with_name(f"{path.name}.draft")
        digest = hashlib.sha256(repr(trainer.settings).encode())
        for target in trainer.targets:
            c = target.camera
            digest.update(np.append(c.world_to_view, [c.fx, c.fy, c.cx, c.cy]).astype(np.float32))
            digest.update(target.pixels)
            if target.ignored is not None:
                digest.update(np.ascontiguousarray(target.ignored))
        self._job = digest.hexdigest()

    def save(self) -> None:
        """The last one stays whole until this one is."""
        arrays = self._trainer.model.arrays()
        with self._draft.open("wb") as file:
            np.savez(file, job=self._job, steps_done=self._trainer.steps_done, **arrays)  # type: ignore[arg-type]
            file.flush()
            os.fsync(file.fileno())
        self._draft.replace(self.path)

    def restore(self) -> None:
        advice = "pass --restart to discard it"
        try:
            with np.load(self.path) as saved:
                if saved["job"] != self._job:
                    raise SplatError(f"{self.path} is of other pictures or options; {advice}")
                self._trainer.model = Model(**{n: saved[n] for n in self._trainer.model.arrays()})
                self._trainer.steps_done = int(saved["steps_done"])
        except (EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
            raise SplatError(f"{self.path} is damaged; {advice}") from error

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)
        self._draft.unlink(missing_ok=True)
