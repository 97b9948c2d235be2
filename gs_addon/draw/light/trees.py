"""Keeps the trees of lighting/shapes.py in textures, for `programs.rays`."""

import itertools
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from gpu.types import GPUTexture

from ...core.arrays import Array
from ...lighting.constants import SKY_RAYS
from ...lighting.scene import OPAQUE, Lamp, Triple, channels_of
from ...lighting.sky import ray_table
from ..atlas import Atlas
from ..layout import ATLAS_WIDTH
from ..textures import new_table

_serials = itertools.count()  # stand for trees in keys, which must not keep them alive


class _Bundle:
    """Owns rows of an atlas for many trees, since most would not fill a row."""


@dataclass(frozen=True, eq=False)
class Tree:
    bundle: _Bundle
    first: int  # its texel in that
    bounds: Array
    serial: int = field(default_factory=_serials.__next__)


def uploaded_trees(trees: Mapping[Any, Array], atlas: Atlas) -> dict[Hashable, Tree]:
    if not trees:
        return {}
    from ...lighting.bvh import bounds

    bundle, firsts = _Bundle(), np.cumsum([0, *map(len, trees.values())]).tolist()
    texels = np.concatenate([*trees.values(), np.zeros((-firsts[-1] % ATLAS_WIDTH, 4), np.float32)])
    atlas.add({bundle: texels.reshape(-1, ATLAS_WIDTH, 4)}, may_grow=True)
    pairs = zip(trees.items(), firsts, strict=False)
    return {key: Tree(bundle, first, bounds(tree)) for (key, tree), first in pairs}


class Placed(NamedTuple):
    """The copies of one shape."""

    tree: Tree
    matrices: Array  # (n, 4, 4)
    is_cloud: bool
    opacity: Triple = OPAQUE


class Blockers:
    """Shapes in their places. Their tree is built when it is first needed, or when they move."""

    def __init__(self, atlas: Atlas, shapes: Sequence[Placed]) -> None:
        self.key = frozenset((s.tree.serial, s.matrices.tobytes(), s.opacity) for s in shapes)
        self.channels = channels_of(each.opacity for each in shapes)
        self._atlas, self._shapes = atlas, shapes
        self._bundles = {each.tree.bundle for each in shapes}
        self._built: tuple[dict[_Bundle, int], GPUTexture] | None = None

    def textures(self) -> dict[str, GPUTexture]:
        from ...lighting.shapes import Copies, scene_tree

        starts = {each: self._atlas.first_row(each) * ATLAS_WIDTH for each in self._bundles}
        if not self._built or self._built[0] != starts:
            copies = [
                Copies(each.tree.bounds, starts[each.tree.bundle] + each.tree.first, *each[1:])
                for each in self._shapes
            ]
            self._built = starts, new_table(scene_tree(copies))
        assert self._atlas.texture
        return {"scene_tree": self._built[1], "shape_trees": self._atlas.texture}


class TracedShadow(NamedTuple):
    sun: Lamp
    blockers: Blockers
    of_objects: bool

    @property
    def key(self) -> Hashable:
        """Equal for as long as the shadow is."""
        return self.sun.geometry, self.blockers.key

    @property
    def channels(self) -> int:
        return self.blockers.channels

    @property
    def rays_each(self) -> int:
        return len(self.sun.rays) // SKY_RAYS

    def textures(self) -> dict[str, GPUTexture]:
        """By the names of their samplers."""
        return {
            "table": new_table(ray_table(self.sun, self.of_objects)),
            **self.blockers.textures(),
        }
