"""The depth of triangles, for surfaces that the renderer draws but leaves out of its depth pass."""

import numpy as np

from ...core import jit, pool
from ...core.arrays import Array
from ...core.camera import Camera
from ..projection import cross, dot, mix, row

_MARGIN = 1.5  # pixels, as far as the renderer's filter spreads an edge


def nearest_depth(corners: Array, camera: Camera) -> Array:
    """(height, width), infinite where there are none. `corners` is (n, 3, 3), in the world."""
    view = corners @ camera.world_to_view[:3, :3].T + camera.world_to_view[:3, 3]
    depths = view[..., 2].copy()
    # Homogeneous pixel coordinates need no clipping at the near plane.
    if camera.orthographic:
        view[..., 2] = 1
    points = view @ np.array([[camera.fx, 0, 0], [0, camera.fy, 0], [camera.cx, camera.cy, 1.0]])
    image = np.full((camera.height, camera.width), np.inf, np.float32)
    pool.run(
        lambda rows: _draw(points, depths, float(camera.near), rows.start, rows.stop, image),
        pool.split(camera.height, 16),
    )
    return image


@jit.kernel
def _draw(points: Array, depths: Array, near: float, top: int, bottom: int, image: Array) -> None:
    for i in range(len(points)):
        a, b, c = row(points[i], 0), row(points[i], 1), row(points[i], 2)
        z = row(depths, i)
        volume = dot(a, cross(b, c))
        if not (abs(volume) > 0 and max(z) > near):
            continue
        x0, y0, x1, y1 = 0.0, 1.0 * top, 1.0 * image.shape[1], 1.0 * bottom
        if min(a[2], b[2], c[2]) > 0:
            xs, ys = (a[0] / a[2], b[0] / b[2], c[0] / c[2]), (a[1] / a[2], b[1] / b[2], c[1] / c[2])
            x0, x1 = min(max(x0, min(xs) - _MARGIN), x1), max(min(x1, max(xs) + _MARGIN + 1), 0)
            y0, y1 = min(max(y0, min(ys) - _MARGIN), y1), max(min(y1, max(ys) + _MARGIN + 1), 0)
        # Times (x, y, 1), each gives one corner's weight, over the depth where there is perspective.
        to_a, to_b, to_c = cross(b, c), cross(c, a), cross(a, b)
        to_a, to_b, to_c = mix(to_a, 1 / volume, a, 0), mix(to_b, 1 / volume, a, 0), mix(to_c, 1 / volume, a, 0)
        slack = np.hypot(to_a[0], to_a[1]), np.hypot(to_b[0], to_b[1]), np.hypot(to_c[0], to_c[1])
        for y in range(int(y0), int(y1)):
            for x in range(int(x0), int(x1)):
                pixel = x + 0.5, y + 0.5, 1.0
                weights = dot(to_a, pixel), dot(to_b, pixel), dot(to_c, pixel)
                if min(mix(weights, 1.0, slack, _MARGIN)) >= 0:
                    inside = max(weights[0], 0.0), max(weights[1], 0.0), max(weights[2], 0.0)
                    depth = dot(inside, z) / (inside[0] + inside[1] + inside[2])
                    if near < depth < image[y, x]:
                        image[y, x] = depth
