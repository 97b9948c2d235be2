"""The pictures that splats are fitted to."""

from dataclasses import dataclass, replace

import numpy as np

from ..core.arrays import Array
from ..core.camera import Camera

_FOCAL = 50 / 36  # picture widths: a 50 mm lens
_MARGIN = 1.05


@dataclass(frozen=True, eq=False)
class Target:
    camera: Camera  # perspective
    pixels: Array  # (height, width, 4) uint8 premultiplied display values, top row first
    has_alpha: bool = True  # if not, the picture is taken to be over black
    ignored: Array | None = None  # (height, width) bool: pixels that say nothing

    @classmethod
    def of(cls, camera: Camera, rgba: Array, has_alpha: bool = True) -> "Target":
        """From premultiplied values that run from 0 to 1."""
        return cls(camera, (rgba.clip(0, 1) * 255 + 0.5).astype(np.uint8), has_alpha)

    def shrunk(self, factor: int) -> "Target":
        """Each pixel is the mean of `factor` × `factor`. Those left over at the edges are cut."""
        factor = min(factor, self.camera.width, self.camera.height)
        if factor == 1:
            return self
        width, height = self.camera.width // factor, self.camera.height // factor
        camera = self.camera.cropped(0, 0, width * factor, height * factor).resized(width, height)

        def sums(image: Array) -> Array:
            rows = sum(image[k : height * factor : factor].astype(np.uint32) for k in range(factor))
            return sum(rows[:, k : width * factor : factor] for k in range(factor))  # type: ignore

        pixels = ((sums(self.pixels) + factor**2 // 2) // factor**2).astype(np.uint8)
        ignored = None if self.ignored is None else sums(self.ignored) > 0
        return Target(camera, pixels, self.has_alpha, ignored)

    def excuse(self, rgba: Array) -> None:
        """Make a picture right wherever this target ignores it."""
        if self.ignored is not None:
            rgba[self.ignored] = self.pixels[self.ignored] / 255


def eye_of(camera: Camera) -> Array:
    return np.linalg.inv(camera.world_to_view)[:3, 3]


def recentred(camera: Camera, origin: Array) -> Camera:
    """The same view of a world that has had `origin` taken off its positions."""
    shift = np.eye(4)
    shift[:3, 3] = origin
    return replace(camera, world_to_view=camera.world_to_view @ shift)


def unproject(camera: Camera, x: Array, y: Array, depths: Array) -> Array:
    """(n, 3) points at these view depths behind these places in the picture."""
    rays = np.column_stack(
        [(x - camera.cx) / camera.fx, (y - camera.cy) / camera.fy, np.ones(len(x))]
    )
    to_world = np.linalg.inv(camera.world_to_view)
    return (rays * depths[:, None]) @ to_world[:3, :3].T + to_world[:3, 3]


def directions(count: int, lowest: float = -1.0) -> Array:
    """(count, 3) unit vectors, spread evenly over the part of the sphere with z above `lowest`."""
    z = 1 - (np.arange(count) + 0.5) / count * (1 - lowest)
    angles, radii = np.arange(count) * np.pi * (3 - 5**0.5), np.sqrt(1 - z * z)
    return np.column_stack([radii * np.cos(angles), radii * np.sin(angles), z])


def looking_at(point: Array, direction: Array, distance: float, size: int, focal: float) -> Camera:
    """A square camera that stands in this unit direction from the point."""
    right = np.cross((0, 0, 1) if abs(direction[2]) < 0.9999 else (0, 1, 0), direction)
    right = right / np.linalg.norm(right)
    to_view = np.eye(4)
    to_view[:3, :3] = right, np.cross(right, direction), -direction
    to_view[:3, 3] = (0, 0, distance) - to_view[:3, :3] @ point
    return Camera(size, size, to_view, focal, focal, size / 2, size / 2, near=distance / 50)


def framing(points: Array, direction: Array, size: int) -> Camera:
    """A square camera on this side of the (n, 3) points, as near as shows them all."""
    centre = (points.min(axis=0) + points.max(axis=0)) / 2
    x, y, z = (
        (points - centre) @ looking_at(centre, direction, 1, size, 1).world_to_view[:3, :3].T
    ).T
    distance = float((np.maximum(abs(x), abs(y)) * 2 * _FOCAL * _MARGIN - z).max())
    distance = max(distance, -1.2 * float(z.min()))  # clear of a point that faces the camera
    camera = looking_at(centre, direction, distance, size, _FOCAL * size)
    return replace(camera, far=2 * (distance + float(z.max())))
