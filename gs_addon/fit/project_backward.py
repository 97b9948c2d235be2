"""The backward pass of projection and shading, from 2D Gaussians to the splats' parameters."""

from dataclasses import dataclass

import numpy as np

from ..core import constants, harmonics, jit
from ..core.arrays import Array
from ..core.splats import Splats
from ..raster import Projected, cpu, simd
from ..raster.projection import TO_BASE_2, UX, UY, VY, Pinhole, jacobian, pinhole_of
from ..raster.simd import load, store
from ..raster.vectors import Vector, combine, cross, dot, dot_each, put, row, scaled_axes
from .columns import DC, LOG_SCALE, LOGIT, MEAN, QUAT, SH_REST, STEP_COUNT, WIDTH
from .rasterize_backward import (
    ABSGRAD_X,
    ABSGRAD_Y,
    PU,
    PUU,
    PUV,
    PV,
    PVV,
    RED,
    WEIGHT_SUM,
    P,
    TileGradients,
)
from .state import ABSGRAD, COVERAGE, PIXEL_SIZE

_PREFETCH = 16  # tiles

_fill_basis = jit.inline(harmonics.fill_basis)


def _basis_gradients() -> Array:
    """(25, 3, 16): the gradient of each harmonic, as a mix of those in the band below it.

    Extended off the sphere as a polynomial of its band's degree, a harmonic has exactly such a
    gradient. An imaginary step gives that at some points, with no rounding error.
    """
    points = np.random.default_rng(0).normal(size=(3, 1, 64))
    points /= np.linalg.norm(points, axis=0)
    stepped = points + 1e-20j * np.eye(3)[:, :, None]
    radii = np.sqrt((stepped**2).sum(axis=0))
    basis = np.empty((25, 3, 64), complex)
    x, y, z = stepped / radii
    harmonics.fill_basis(x, y, z, constants.MAX_DEGREE, basis)
    bands = np.sqrt(np.arange(25)).astype(int)
    derivatives = (basis * radii ** bands[:, None, None]).imag * 1e20
    mixes = derivatives @ np.linalg.pinv(basis[:16, 0].real)
    return mixes.round(9).astype(np.float32)


_BASIS_GRADIENTS = _basis_gradients()


@dataclass(frozen=True, eq=False)
class Gradients:
    """The gradients of the parameters, with a row for each splat that was drawn."""

    indices: Array  # (m,) int64 rows of the cloud
    main: Array  # (m, 16) float32, as in `columns`
    sh_rest: Array  # (m, 3 × the harmonics after the first) float32
    stats: Array  # (m, 3) float32, with the first columns of a state's `stats`


def project_backward(
    splats: Splats, projected: Projected, sums: TileGradients, rows: slice
) -> Gradients:
    """Find the gradients of some rows of a cloud.

    The cloud must have been projected alone, with no transform, by a perspective camera.
    """
    capacity = rows.stop - rows.start
    widths = WIDTH, 3 * splats.sh.shape[1] - 3, 3
    out = (
        np.empty(capacity, np.int64),
        *(np.empty((capacity, width), np.float32) for width in widths),
    )
    camera = projected.camera
    count = _project_backward(
        pinhole_of(camera),
        np.ascontiguousarray(camera.world_to_view, np.float64),
        tuple(camera.eye.tolist()),
        splats.antialiased,
        splats.degree,
        (rows.start, rows.stop),
        *(splats.means, splats.scales, splats.quats, splats.opacities, splats.sh),
        *(projected.gaussians, projected.colours, sums.starts, sums.row_of_tile, sums.rows),
        *out,
    )
    return Gradients(*(array[:count] for array in out))


@jit.inline
def _combined(axes: tuple[Vector, Vector, Vector], amounts: Vector) -> Vector:
    return combine(combine(axes[0], amounts[0], axes[1], amounts[1]), 1.0, axes[2], amounts[2])


@jit.inline
def _covariance_gradient(
    sums: Array, ux: float, uy: float, vy: float, t_x: Vector, t_y: Vector, antialiased: bool
) -> Vector:
    """Twice the gradient of the 2D covariance: xx, xy and yy."""
    uu, uv, vv = sums[PUU] / TO_BASE_2**2, sums[PUV] / TO_BASE_2**2, sums[PVV] / TO_BASE_2**2
    xx, xy = ux * ux * uu, ux * (uy * uu + vy * uv)
    yy = uy * uy * uu + 2 * uy * vy * uv + vy * vy * vv
    if antialiased:  # the opacity was scaled by the root of a ratio of determinants
        a, b, c = dot(t_x, t_x), dot(t_x, t_y), dot(t_y, t_y)
        unfiltered, filtered = sums[P] / (a * c - b * b), sums[P] / TO_BASE_2
        xx += unfiltered * c - filtered * ux * ux
        xy -= unfiltered * b + filtered * ux * uy
        yy += unfiltered * a - filtered * (uy * uy + vy * vy)
    return xx, xy, yy


@jit.kernel
def _project_backward(
    camera: Pinhole,
    to_view: Array,
    eye: Vector,
    antialiased: bool,
    degree: int,
    span: tuple[int, int],
    means: Array,
    scales: Array,
    quats: Array,
    opacities: Array,
    sh: Array,
    gaussians: Array,
    colours: Array,
    starts: Array,
    row_of_tile: Array,
    tile_sums: Array,
    indices: Array,
    main: Array,
    sh_rest: Array,
    stats: Array,
) -> int:
    right, down, forward = row(to_view, 0), row(to_view, 1), row(to_view, 2)
    sums, basis = np.empty(16, np.float32), np.zeros(25, np.float32)
    count = np.uint64(0)

    for i in range(np.uint64(span[0]), np.uint64(span[1])):
        total, drawn = simd.full(0), False
        for tile in range(np.uint64(starts[i]), np.uint64(starts[i + np.uint64(1)])):
            ahead = row_of_tile[min(tile + np.uint64(_PREFETCH), np.uint64(len(row_of_tile) - 1))]
            cpu.prefetch(tile_sums, (ahead - 1) * 16)
            if row_of_tile[tile]:
                total, drawn = total + load(tile_sums, (row_of_tile[tile] - 1) * 16), True
        if not drawn:
            continue
        store(sums, 0, total)

        # The forward pass again, as far as the rows of T = J W R S.
        offset = combine(row(means, i), 1.0, eye, -1.0)
        inv_z = 1 / dot(forward, offset)
        dx, dy = dot(right, offset) * camera.fx * inv_z, dot(down, offset) * camera.fy * inv_z
        j_x, j_y = jacobian(camera, (right, down, forward), dx, dy, inv_z)
        axes = scaled_axes(quats, i, row(scales, i))
        t_x, t_y = dot_each(axes, j_x), dot_each(axes, j_y)

        # Shape.
        ux, uy = np.float64(gaussians[i, UX]), np.float64(gaussians[i, UY])
        vy = np.float64(gaussians[i, VY])
        xx, xy, yy = _covariance_gradient(sums, ux, uy, vy, t_x, t_y, antialiased)
        grad_t_x, grad_t_y = combine(t_x, xx, t_y, xy), combine(t_x, xy, t_y, yy)
        for k in range(3):
            main[count, LOG_SCALE + k] = t_x[k] * grad_t_x[k] + t_y[k] * grad_t_y[k]
        grad_j_x, grad_j_y = _combined(axes, grad_t_x), _combined(axes, grad_t_y)
        grad_rotation = combine(cross(grad_j_x, j_x), 2.0, cross(grad_j_y, j_y), 2.0)
        xyz = np.float64(quats[i, 1]), np.float64(quats[i, 2]), np.float64(quats[i, 3])
        main[count, QUAT] = -dot(grad_rotation, xyz)
        put(
            main,
            count,
            QUAT + 1,
            combine(grad_rotation, np.float64(quats[i, 0]), cross(grad_rotation, xyz), 1.0),
        )
        main[count, LOGIT] = sums[P] * (1 - opacities[i])

        # Position, which moves the centre and changes the Jacobian unless that is clamped.
        grad_x, grad_y = ux * sums[PU] / TO_BASE_2, (uy * sums[PU] + vy * sums[PV]) / TO_BASE_2
        grad_x -= dot(forward, grad_j_x) * inv_z if camera.left <= dx <= camera.right else 0.0
        grad_y -= dot(forward, grad_j_y) * inv_z if camera.top <= dy <= camera.bottom else 0.0
        grad_z = -grad_x * dx - grad_y * dy - dot(j_x, grad_j_x)
        grad_z -= dot(j_y, grad_j_y)
        grad_view = (grad_x * camera.fx * inv_z, grad_y * camera.fy * inv_z, grad_z * inv_z)
        grad_mean = _combined((right, down, forward), grad_view)

        # Colour, which also depends on the position through the direction.
        red = sums[RED] if colours[i, 0] > 0 else np.float32(0)
        green = sums[RED + 1] if colours[i, 1] > 0 else np.float32(0)
        blue = sums[RED + 2] if colours[i, 2] > 0 else np.float32(0)
        put(main, count, DC, (red * constants.SH_0, green * constants.SH_0, blue * constants.SH_0))
        if degree:
            unit = 1 / np.sqrt(dot(offset, offset))
            direction = offset[0] * unit, offset[1] * unit, offset[2] * unit
            _fill_basis(direction[0], direction[1], direction[2], degree, basis)
            grad_dir_x = grad_dir_y = grad_dir_z = simd.full(0)
            for k in range(1, sh.shape[1]):
                at = np.uint64(3 * k - 3)
                sh_rest[count, at] = basis[k] * red
                sh_rest[count, at + np.uint64(1)] = basis[k] * green
                sh_rest[count, at + np.uint64(2)] = basis[k] * blue
                grad_basis = sh[i, k, 0] * red + sh[i, k, 1] * green + sh[i, k, 2] * blue
                grad_dir_x += load(_BASIS_GRADIENTS, k * 48) * grad_basis
                grad_dir_y += load(_BASIS_GRADIENTS, k * 48 + 16) * grad_basis
                grad_dir_z += load(_BASIS_GRADIENTS, k * 48 + 32) * grad_basis
            lower = load(basis, 0) * unit
            grad_dir = (
                np.float64(simd.reduce_sum(grad_dir_x * lower)),
                np.float64(simd.reduce_sum(grad_dir_y * lower)),
                np.float64(simd.reduce_sum(grad_dir_z * lower)),
            )
            grad_mean = combine(
                combine(grad_mean, 1.0, grad_dir, 1.0), 1.0, direction, -dot(grad_dir, direction)
            )
        put(main, count, MEAN, grad_mean)
        main[count, SH_REST] = (
            np.sqrt((red * red + green * green + blue * blue) / 3) * constants.SH_0
        )
        main[count, STEP_COUNT] = 1

        absgrad = np.sqrt(
            (sums[ABSGRAD_X] * camera.width) ** 2 + (sums[ABSGRAD_Y] * camera.height) ** 2
        )
        stats[count, PIXEL_SIZE] = 1 / (inv_z * camera.fx)
        stats[count, ABSGRAD], stats[count, COVERAGE] = absgrad / (2 * TO_BASE_2), sums[WEIGHT_SUM]
        indices[count] = i
        count += np.uint64(1)
    return int(count)
