"""Runs the kernels of a plain F12 on tiny inputs, so that a real frame finds them compiled.

The two halves share no kernel, so two processes can compile them side by side.
"""

import numpy as np

from .. import raster
from ..core.camera import Camera
from ..core.instance import Instance
from ..core.splats import WARMUP_SPLAT
from .backdrop import Backdrop
from .bounds import bounds_of
from .cards import cards_of
from .composite import Composite, as_over
from .layers import split
from .scene_passes import interpret
from .sheet import Sheet
from .snapshot import LayerSnapshot, Surroundings
from .view_tables import srgb_transform

_CAMERA = Camera(4, 4, np.eye(4), 4.0, 4.0, 2.0, 2.0)


def rasterising() -> None:
    raster.draw([Instance(WARMUP_SPLAT)], _CAMERA)


def compositing() -> None:
    ones, rgba = np.ones((4, 4), np.float32), np.ones((4, 4, 4), np.float32)
    box, transform = Surroundings(np.eye(4)[None], np.ones(1, bool)), srgb_transform(np.eye(3))
    bounds_of(box, _CAMERA, np.arange(4), np.arange(4), ones, 0)
    transform.to_linear(np.ones((1, 3), np.float32))

    passes = dict.fromkeys(("rgba", "noisy", "sheet colour", "sheet opacity"), rgba)
    passes |= {"depth": ones[..., None], "index": ones[..., None]}
    passes["sheet light"] = rgba[..., :3].copy()
    sheet = Sheet(_CAMERA, rgba[..., :3], ones[1:, 1:] > 0, rgba, ones)
    split(interpret(passes, LayerSnapshot(0, {}, surroundings=box), _CAMERA, sheet))
    Backdrop(ones, transform).add_over(ones, None, 1, ones.copy())
    as_over(Composite(rgba.copy(), ones[..., None], {}), rgba)
    cards_of(WARMUP_SPLAT[np.zeros(2, int)], 1)
