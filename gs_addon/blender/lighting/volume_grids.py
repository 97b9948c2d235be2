"""Reads the voxels of Volume objects and of smoke simulations, at a low resolution."""

import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import bpy
import numpy as np

from ...core import feedback
from ...core.arrays import Array
from ...core.transform import transform_points

_SIDE = 96  # the most voxels that are kept along one
_PLANES = 4  # that are read for each of those, so that a huge grid takes no longer


class Grid(NamedTuple):
    values: Array  # (x, y, z)
    to_voxels: Array  # (4, 4), from the object

    def at(self, points: Array) -> Array:
        """(n, 1), interpolated at (n, 3) points."""
        values, total = np.pad(self.values, 1), np.zeros(len(points))
        cells, shares = np.divmod(transform_points(points, self.to_voxels).T + 0.5, 1)
        for corner in np.indices((2, 2, 2)).reshape(3, -1).T[:, :, None]:
            at = np.ravel_multi_index(tuple(cells.astype(int) + corner), values.shape, "clip")
            total += values.take(at) * np.where(corner, shares, 1 - shares).prod(axis=0)
        return total[:, None]


_EMPTY = Grid(np.zeros((1, 1, 1)), np.eye(4))


def smoke_of(obj: bpy.types.Object) -> Any:
    """The settings of the gas domain that an object is, or None."""
    fluids: Any = (each for each in obj.modifiers if each.type == "FLUID")
    domains = (each.domain_settings for each in fluids if each.fluid_type == "DOMAIN")
    return next((each for each in domains if each and each.domain_type == "GAS"), None)


def smoke_grid(domain: Any, box: Array, name: str) -> Grid | None:
    """`box` takes the cube from 0 to 1 to the domain's mesh."""
    if name not in {"density", "flame", "temperature", "heat"}:
        return None
    stored, shape = getattr(domain, f"{name}_grid"), np.array(domain.domain_resolution)
    values = np.empty(len(stored), np.float32)
    if not (len(values) and shape.all()):
        return _EMPTY
    stored.foreach_get(values)
    shape *= round((len(values) / shape.prod()) ** (1 / 3))  # Noise makes some grids finer
    if shape.prod() != len(values):
        return _EMPTY
    return Grid(values.reshape(shape[::-1]).T, np.diag([*shape, 1]) @ np.linalg.inv(box))


def volume_grid(volume: Any, name: str) -> Grid | None:
    """Of an evaluated volume. Python can reach its voxels only through a file."""
    if not (volume.grids.load() and name in volume.grids):
        return None
    bpy.utils.expose_bundled_modules()
    try:
        import openvdb

        if volume.grids.frame_filepath and not volume.grids[name].is_loaded:
            return _coarse(openvdb.read(volume.grids.frame_filepath, name))
        with tempfile.TemporaryDirectory() as folder:
            volume.grids.save(path := str(Path(folder) / "grids.vdb"))
            return _coarse(openvdb.read(path, name))
    except (ImportError, OSError, RuntimeError, TypeError, KeyError) as error:
        feedback.warn(f'The volume "{volume.name}" casts no shadow on captures: {error}')
        return _EMPTY


def _coarse(grid: Any) -> Grid:
    low, high = np.array(grid.evalActiveVoxelBoundingBox())
    if (high < low).any() or grid.valueTypeName != "float":
        return _EMPTY
    step = int((high - low).max()) // _SIDE + 1
    shape = (high - low) // step + 1
    values = np.empty(shape, np.float32)
    planes = np.empty((min(step, _PLANES), *(shape[1:] * step)), np.float32)
    for x in range(shape[0]):
        first = low[0] + x * step + (step - len(planes)) // 2
        grid.copyToArray(planes, ijk=(int(first), *low[1:].tolist()))
        values[x] = planes.mean(axis=0).reshape(shape[1], step, -1, step).mean(axis=(1, 3))
    corners = low - 0.5 + step * np.eye(4, 3)
    *ends, origin = (np.array(grid.transform.indexToWorld(each)) for each in corners.tolist())
    to_object = np.eye(4)
    to_object[:3] = np.column_stack([*(end - origin for end in ends), origin])
    return Grid(values, np.linalg.inv(to_object))
