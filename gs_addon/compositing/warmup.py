"""Runs the kernels of F12 on tiny inputs, so that a real frame finds them compiled.

Each public function is a job of `blender/precompile.py`. Those of a plain frame share no kernel, so
that processes can compile them side by side.
"""

from typing import Any

import numpy as np

from .. import raster
from ..core import crop
from ..core.camera import Camera
from ..core.instance import Crop, Instance
from ..core.splats import WARMUP_SPLAT
from ..lighting import scene
from ..lighting.pixel_light import light_pixels
from ..lighting.relighter import Relighter
from ..lighting.sky import even_directions, suns_of
from ..lighting.surface import surface_of
from ..raster.rasterizer import Rasterizer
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
_BOX = Surroundings(np.eye(4)[None], np.ones(1, bool))
_SPLATS = WARMUP_SPLAT[np.zeros(2, int)]


def _ones(*channels: int) -> np.ndarray:
    return np.ones((4, 4, *channels), np.float32)


def _nothing_projected() -> raster.Projected:
    gaussians, colours, depths = (np.empty(shape, np.float32) for shape in ((0, 8), (0, 3), 0))
    return raster.Projected(_CAMERA, [0], gaussians, colours, depths, np.empty((0, 4), np.uint16))


def projecting() -> None:
    raster.project([Instance(_SPLATS)], _CAMERA)


def sorting() -> None:
    list(raster.tile_lists(_nothing_projected()))


def blending() -> None:
    lists = raster.TileLists(0, np.zeros(2, np.int64), np.empty(0, np.uint32), [(0, 1)])
    raster.blend(_nothing_projected(), lists, raster.Picture.blank(_CAMERA))


def stand_ins() -> None:
    cards_of(_SPLATS, 1)
    bounds_of(_BOX, _CAMERA, np.arange(4), np.arange(4), _ones(), 0)


def passes() -> None:
    images = dict.fromkeys(("rgba", "noisy", "sheet colour", "sheet opacity"), _ones(4))
    images |= {"depth": _ones(1), "index": _ones(1), "sheet light": _ones(3)}
    sheet = Sheet(_CAMERA, _ones(4)[..., :3], _ones()[1:, 1:] > 0, _ones(4), _ones())
    split(interpret(images, LayerSnapshot(0, {}, surroundings=_BOX), _CAMERA, sheet))


def colours() -> None:
    transform = srgb_transform(np.eye(3))
    transform.to_linear(np.ones((1, 3), np.float32))
    Backdrop(_ones(), transform).add_over(_ones(), None, 1, _ones())
    as_over(Composite(_ones(4), _ones(1), {}), _ones(4))


def crops() -> None:
    crop.kept(_SPLATS.means, [Crop(np.eye(4))])
    crop.effects(_SPLATS, [(Crop(np.eye(4), softness=0.5), _SPLATS.means)])


def normals() -> None:
    surface_of(_SPLATS)


def reflections() -> None:
    raster.draw([Instance(_SPLATS)], Camera.equirectangular(4, 2, np.eye(4)))


def lighting() -> None:
    corners, triangle = np.eye(3, dtype=np.float32), np.arange(3, dtype=np.int32)[None]
    mesh = scene.MeshCaster(scene.Mesh(corners, triangle, 0), np.eye(4), 1)
    capture = scene.Capture(Instance(_SPLATS), scene.Response(scene_light=1), 0)
    suns = [scene.Lamp(scene.SUN, (1.0, 1.0, 1.0))]
    world = suns_of(directions := even_directions(400), np.ones_like(directions))[:1]
    view: Any = srgb_transform(np.eye(3))
    lit = Relighter().relit(
        scene.LitScene({0: capture}, suns, world, [mesh]),
        scene.Viewer((0.0, 0.0, 0.0)),
        scene.Colours(view.to_display, view.to_linear, view.to_linear),
    )
    light_pixels([lit[0]], _CAMERA, False, Rasterizer(), [(_ones(4), _ones() * np.inf)])
