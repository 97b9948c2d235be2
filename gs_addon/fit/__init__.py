"""Fits splats to pictures (Kerbl et al. 2023). Importing it loads numba.

The `Trainer` holds the schedule, and has a `Backend` take the steps. On the processor the forward
pass is `raster`, the backward pass is `loss`, `rasterize_backward` and `project_backward`, and
`GaussianModel.update` is the Adam step. The GPU's are in `gpu_fit`, which runs in another process.
"""

from .devices import Device
from .initialisation import from_photos, from_renders
from .refitting import refit
from .schedule import Settings
from .target import Target
from .trainer import Trainer, Watch, score

__all__ = [
    "Device",
    "Settings",
    "Target",
    "Trainer",
    "Watch",
    "from_photos",
    "from_renders",
    "refit",
    "score",
]
