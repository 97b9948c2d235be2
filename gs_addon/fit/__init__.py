"""Fits splats to pictures (Kerbl et al. 2023), on the tile rasteriser. Importing it loads numba.

A step goes forwards through `raster`, and back through `loss`, `replay` and `gradients` to
`Model.update`. The result depends on the seed, and not on the number of cores.
"""

from .refitting import refit
from .schedule import Settings
from .start import from_photos, from_renders
from .target import Target
from .trainer import Trainer, Watch, score

__all__ = [
    "Settings",
    "Target",
    "Trainer",
    "Watch",
    "from_photos",
    "from_renders",
    "refit",
    "score",
]
