"""Puts volumes into the tables that `programs.volumes` reads."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple
from weakref import WeakValueDictionary

import numpy as np
from gpu.types import GPUTexture

from ...core.arrays import Array
from ...lighting.scene import VOXELS, Lamp, Volume
from ..textures import new_table
from . import layout


class Densities:
    """One table of the voxels of a scene's volumes, which is uploaded when first needed."""

    def __init__(self, grids: dict[Hashable, Array]) -> None:
        self._grids, sizes = grids, np.cumsum([0, *(each.size for each in grids.values())])
        self.firsts = dict(zip(grids, sizes.tolist(), strict=False))  # by digest
        self._texture: GPUTexture | None = None

    @property
    def texture(self) -> GPUTexture:
        if not self._texture:
            self._texture = new_table(np.concatenate([*map(_squares, self._grids.values())]))
        return self._texture


_in_use: WeakValueDictionary[Hashable, Densities] = WeakValueDictionary()


def densities_of(volumes: Sequence[Volume]) -> Densities:
    grids = {each.digest: each.densities for each in volumes}
    return _in_use.get(key := frozenset(grids)) or _in_use.setdefault(key, Densities(grids))


def _squares(densities: Array) -> Array:
    """A texel for each voxel, with the next ones along Z and Y, so that a sample takes two."""
    more = np.pad(densities, ((0, 0), (0, 1), (0, 1)), "edge")
    corners = more[:, :-1, :-1], more[:, :-1, 1:], more[:, 1:, :-1], more[:, 1:, 1:]
    return np.stack(corners, axis=-1).reshape(-1, 4)


class VolumeShadow(NamedTuple):
    lamp: Lamp
    volumes: tuple[Volume, ...]
    densities: Densities
    channels: int = 3

    @property
    def key(self) -> Hashable:
        """Equal for as long as the shadow is."""
        return self.lamp.geometry, self.volumes

    def textures(self) -> dict[str, GPUTexture]:
        """By the names of their samplers."""
        rows = np.array([each.packed(self.lamp) for each in self.volumes])
        rows[:, VOXELS, 3] = [self.densities.firsts[each.digest] for each in self.volumes]
        table = new_table(np.vstack([layout.LISTED, self.lamp.place, *rows]))
        return {"table": table, "densities": self.densities.texture}
