"""A target in video memory."""

import numpy as np

from ..fit.target import Target
from ..raster.projection import pinhole_of
from .memory import allocate


class View:
    """A target's picture and mask, as target.glsl reads them, and its part of a step's `job`."""

    def __init__(self, target: Target) -> None:
        camera = target.camera
        self.size = width, height = camera.width, camera.height
        pixels = np.ascontiguousarray(target.pixels).view(np.uint32)
        self.photo = allocate(width, height, "R32F", pixels)
        ignored = np.zeros((1, 1), bool) if target.ignored is None else target.ignored
        whole_words = np.pad(ignored, ((0, 0), (0, -ignored.shape[1] % 32)))
        words = np.ascontiguousarray(np.packbits(whole_words, 1, "little")).view(np.uint32)
        self.mask = allocate(words.shape[1], len(words), "R32F", words)
        lens = pinhole_of(camera)
        right, down, forward = ((*axis, 0) for axis in camera.world_to_view[:3, :3].tolist())
        self.vectors = {
            "right": right,
            "down": down,
            "forward": forward,
            "eye": (*camera.eye.tolist(), 0),
            "intrinsics": (lens.fx, lens.fy, lens.cx, lens.cy),
            "limits": (lens.left, lens.top, lens.right, lens.bottom),
        }
        self.floats = {
            "near": lens.near,
            "far": min(lens.far, 1e30),
            "width": width,
            "height": height,
            "has_mask": target.ignored is not None,
        }
