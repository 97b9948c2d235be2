"""What all views share on the GPU, and the passes that render splats with it."""

from collections.abc import Hashable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from .atlas import Atlas
from .marks import pack_mark
from .occluders import Occluders, triangle_batch
from .projection import Projection, Projector
from .quads import QuadBlender
from .scene_depth import SceneDepth
from .targets import Blending, BlendOptions, RenderTargets
from .textures import new_table
from .tiles import TileBlender

_SCREEN_TRIANGLE = np.array([(-1, -1), (3, -1), (-1, 3)])


class GpuResources:
    """The atlas, the projector and the two blenders."""

    def __init__(self) -> None:
        self.atlas = Atlas()
        self.light_atlas = Atlas()  # the light on each lit instance
        self.tree_atlas = Atlas()  # what blocks the world's light
        self.shared_light: WeakValueDictionary[Hashable, Any] = WeakValueDictionary()
        self.light_worker = ThreadPoolExecutor(1, "gs_addon.light")  # which must not hold up sorts
        self.screen = triangle_batch("corner", _SCREEN_TRIANGLE, np.arange(3)[None])
        self.grade_texture = lru_cache(maxsize=4)(lambda grade: new_table(grade.texels))
        self.projector = Projector(self.atlas)
        self.quads, self.tiles = QuadBlender(), TileBlender()

    @property
    def size_in_bytes(self) -> int:
        parts = self.atlas, self.light_atlas, self.tree_atlas, self.projector, self.tiles.index
        return sum(each.size_in_bytes for each in parts)

    def render(
        self,
        projection: Projection,
        occluders: Occluders,
        targets: RenderTargets,
        has_sums: bool = False,
        row_step: int = 1,
        scene_depth: SceneDepth | None = None,
    ) -> None:
        """Draw the meshes, then project the splats and blend them as the targets ask.

        `has_sums` and `row_step` are those of `BlendOptions`.
        """
        atlas, marks = self.atlas, projection.draw_list.marks
        atlas.add({each: pack_mark(each) for each in marks if each not in atlas}, may_grow=True)
        atlas.trim()
        self.light_atlas.trim()
        self.tree_atlas.trim()
        targets.draw_meshes(occluders, projection.camera, projection.clip_range)
        if scene_depth:
            scene_depth.add_to(targets, self.screen, projection.clip_range)
        options = BlendOptions(
            projection.clip_range,
            has_meshes=bool(occluders or scene_depth),
            has_sums=has_sums,
            has_debug_display=projection.draw_list.has_debug_display,
            is_stale=projection.is_stale,
            row_step=row_step,
        )
        blender = self.tiles if targets.blending is Blending.TILES else self.quads
        passes = self.projector.passes(projection, blender.rows_at_once, blender.near_first)
        blender.blend(passes, targets, options)
