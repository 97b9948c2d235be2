"""Draws a panorama by way of flat pictures, for what only the flat rasteriser can do."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.camera import Camera

_SHARPNESS = 0.9  # in the middle of a face, where it has the fewest pixels for an angle


class Face(NamedTuple):
    camera: Camera  # of the part of a cube's face that the panorama shows
    pixels: Array  # (n,) the panorama's that lie on it, as flat indices
    places: Array  # (2, n) their x and y, from the middle of the face's first pixel

    def resampled(self, picture: Array) -> Array:
        """(n, channels), from its (height, width, channels) picture."""
        (x, y), width = np.floor(self.places).astype(np.int32), self.camera.width
        (across, down), first = (self.places % 1)[..., None], y * width + x
        a, b, c, d = (
            picture.reshape(-1, picture.shape[2]).take(first + step, axis=0)
            for step in (0, 1, width, width + 1)
        )
        return (a + (b - a) * across) * (1 - down) + (c + (d - c) * across) * down


def faces_of(panorama: Camera) -> Iterator[Face]:
    assert panorama.rays is not None
    rays, focal = panorama.rays.reshape(-1, 3), _SHARPNESS * panorama.fx
    nearest, side = np.abs(rays).argmax(axis=1), int(2 * focal) + 4
    for axis in range(3):
        for sign in (1, -1):
            pixels = np.flatnonzero((nearest == axis) & (sign * rays[:, axis] > 0))
            if not len(pixels):
                continue
            turn = np.eye(4)
            turn[:3, :3] = np.roll(np.eye(3), axis + 1, axis=1) * [[sign], [1], [sign]]
            seen = turn[:3, :3].astype("f") @ rays[pixels].T
            places = seen[:2] / seen[2] * np.float32(focal) + np.float32(side / 2 - 0.5)
            first, last = (np.floor(end).astype(int) for end in (places.min(1), places.max(1)))
            lens, clipping = (focal, focal, side / 2, side / 2), (0.7 * panorama.near, panorama.far)
            whole = Camera(side, side, turn @ panorama.world_to_view, *lens, *clipping)
            camera = whole.cropped(*first.tolist(), *(last - first + 2).tolist())
            yield Face(camera, pixels, places - first[:, None].astype("f"))
