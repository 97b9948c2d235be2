"""Gives large splats the light of each pixel, so that a shadow is sharper than they are.

Each splat has been drawn in the light of its centre. The picture trades those colours for the
captured ones in the light of the pixel's own surface.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ..core import jit, pool
from ..core.arrays import Array
from ..core.camera import Camera
from ..core.instance import Instance
from ..raster import Picture, Projected, TileLists, blend, pixels, project, tile_lists
from ..raster.pixels import BLOCKS, TILE
from ..raster.projection import pinhole_of
from ..raster.rasterizer import Rasterizer
from ..raster.rays import is_2dgs
from ..raster.simd_types import WIDTH
from .cube_faces import faces_of
from .illumination import BLOCKS_AT_ONCE, Captured, Illumination, seen_on_all_cores, seen_past
from .lanes import RECEIVER_COLUMNS
from .pixel_surfaces import CAPTURED, COLOUR_COLUMNS, DRAWN, WEIGHT, has_large, walk
from .scene import Viewer, homogeneous
from .sharing import Few

_LIFT = 0.01  # a display value that is added to colours, so that black has a ratio too
_MOST_KEPT = 2  # earlier pictures of one projection, which differ in the scene's depth
_TILES_IN_RUN = 2 * BLOCKS_AT_ONCE // BLOCKS
_RUNS_IN_BAND = 64  # whose surfaces are in memory together: a 1080p picture


@dataclass(frozen=True, eq=False)
class PixelLight:
    illumination: Illumination
    object_to_world: Array  # at which it was lit
    receivers: Array
    in_view: Array  # (blocks, 1, 16) their visibility of the viewer
    places: Array  # (n,) int32: which receiver each splat is
    captured: Array  # the (n, k, 3) harmonics before lighting
    # What it has changed, for as long as a rasterizer keeps the projection of a still camera.
    _changes: WeakKeyDictionary[Projected, list[Any]] = field(default_factory=WeakKeyDictionary)

    def correct(
        self,
        instance: Instance,
        first: int,
        projected: Projected,
        lists: TileLists,
        scene_depth: Array,
        rgba: Array,
    ) -> None:
        """Change a (height, width, 4) picture, in which the instance's rows start at `first`."""
        known = self._changes.setdefault(projected, [])
        same = (c for f, d, c in known if f == lists.first and np.array_equal(d, scene_depth))
        if (changes := next(same, None)) is None:
            changes = self._find_changes(instance, first, projected, lists, scene_depth)
            known[:] = *known[-_MOST_KEPT:], (lists.first, scene_depth.copy(), changes)
        pool.run(lambda pair: _add(*pair, rgba), changes)

    def _find_changes(
        self, instance: Instance, first: int, projected: Projected, lists: TileLists, depth: Array
    ) -> list[tuple[Array, Array]]:
        """Runs of tiles, each with what to add to their (pixels, 3) colours."""
        matrix, splats, camera = self.object_to_world, instance.splats, projected.camera
        # Under motion blur, the light moves with the instance.
        to_world = matrix @ np.linalg.pinv(camera.world_to_view @ instance.object_to_world)
        stretch = np.linalg.norm(matrix[:3, :3], 2) * instance.appearance.size
        cloud = first, self.places, self.receivers, self.in_view.ravel(), splats.scales, stretch
        viewer = Viewer.of(to_world * (1, -1, -1, 1), camera.orthographic)  # or a mirror's
        view = pinhole_of(camera), to_world, np.array(homogeneous(viewer), np.float32), depth
        illumination = replace(self.illumination, viewer=viewer, hiding=())

        def surfaces(tiles: Array) -> _Surfaces:
            receivers = np.empty((len(tiles) * BLOCKS, RECEIVER_COLUMNS, WIDTH), np.float32)
            sums = np.empty((len(receivers), COLOUR_COLUMNS, WIDTH), np.float32)
            listed = lists.first, lists.starts, lists.entries, projected.gaussians
            walk(tiles, *listed, cloud, (splats.sh, self.captured), *view, receivers, sums)
            return _Surfaces(tiles + lists.first, receivers, sums)

        rows = first, first + len(splats)
        tiles = np.flatnonzero(has_large(lists.starts, lists.entries, projected.gaussians, *rows))
        runs = [tiles[n : n + _TILES_IN_RUN] for n in range(0, len(tiles), _TILES_IN_RUN)]
        if not illumination.sky:
            return pool.run(lambda run: _changes(illumination, surfaces(run)), runs)
        changes = []
        for start in range(0, len(runs), _RUNS_IN_BAND):
            band = pool.run(surfaces, runs[start : start + _RUNS_IN_BAND])
            changes += _changes_under_sky(illumination, band, -(-camera.width // TILE))
        return changes


class _Surfaces(NamedTuple):
    """Of a run of tiles, as `walk` gives them."""

    tiles: Array
    receivers: Array
    sums: Array


def _changes(
    illumination: Illumination, run: _Surfaces, add_world: Callable[[Array], None] | None = None
) -> tuple[Array, Array]:
    seen = partial(seen_past, viewer=illumination.viewer)
    light = illumination.lamps_on(run.receivers, seen)(np.s_[:])
    if add_world:
        add_world(light)
    colour = run.sums[:, CAPTURED:WEIGHT].transpose(0, 2, 1).reshape(-1, 3)
    changes = illumination.recolour(Captured.of(colour, illumination.colours), light)[0]
    _subtract_drawn(run.sums, changes)
    return run.tiles, changes


def _changes_under_sky(
    illumination: Illumination, band: Sequence[_Surfaces], tiles_across: int
) -> list[tuple[Array, Array]]:
    """One pixel of each block looks at the world, and shares that across the borders of tiles."""
    side, top = TILE // 4, band[0].tiles[0] // tiles_across
    line = tiles_across * side
    line += (4 - line) % WIDTH  # then any four by four blocks are in sixteen different lanes
    within = np.add.outer(np.arange(side) * line, np.arange(side)).ravel()
    homes = []
    for run in band:
        down, across = np.divmod(run.tiles, tiles_across)
        homes.append(np.add.outer(((down - top) * line + across) * side, within).ravel())
    few = Few.new(homes[-1][-1] + 1, WIDTH, line)
    for run, own in zip(band, homes, strict=True):
        few.pick(run.receivers, own)
    of_world = illumination.world_on(few, partial(seen_on_all_cores, viewer=illumination.viewer))

    def changes(run: _Surfaces, own: Array) -> tuple[Array, Array]:
        return _changes(illumination, run, partial(few.spread, of_world, run.receivers, own))

    return pool.run(lambda pair: changes(*pair), zip(band, homes, strict=True))


def light_pixels(
    instances: Sequence[Instance],
    camera: Camera,
    per_pixel: bool,
    rasterizer: Rasterizer,
    pictures: Sequence[tuple[Array, Array]],
) -> None:
    """Correct what a rasterizer has drawn: (pixels, 4) colours, each with its scene depth."""
    if not any(each.pixel_light for each in instances):
        return
    if per_pixel or camera.rays is not None or any(is_2dgs(each.splats) for each in instances):
        _light_rays(instances, camera, per_pixel, pictures)
        return
    projected, runs, _ = rasterizer.sort(instances, camera, per_pixel)
    for lists in runs:
        for rgba, depth in pictures:
            _correct_each(instances, projected, lists, depth, rgba.reshape(*depth.shape, 4))


def _correct_each(
    instances: Sequence[Instance], projected: Projected, lists: TileLists, depth: Array, rgba: Array
) -> None:
    for instance, first in zip(instances, projected.starts, strict=False):
        if instance.pixel_light:
            instance.pixel_light.correct(instance, first, projected, lists, depth, rgba)


def _light_rays(
    instances: Sequence[Instance],
    camera: Camera,
    per_pixel: bool,
    pictures: Sequence[tuple[Array, Array]],
) -> None:
    """For the path of `raster.rays`: its unlit picture, times what light does to a flat one."""
    unlit = [
        replace(each, splats=replace(each.splats, sh=light.captured), pixel_light=None)
        if (light := each.pixel_light)
        else each
        for each in instances
    ]

    def raised(rgba: Array) -> Array:
        return rgba[:, :3] + _LIFT * rgba[:, 3:]

    def correct(rgba: Array, exact: Array, rows: Any, after: Array, before: Array) -> None:
        drawn, exact = rgba[rows], raised(exact[rows])
        # Where the flat picture has no splats, those that were drawn keep their light.
        gains = (raised(after) + _LIFT * raised(drawn)) / (raised(before) + _LIFT * exact + 1e-12)
        lit = (exact * gains - _LIFT * drawn[:, 3:]).clip(0)
        # So they do where it shows a surface that a mesh hides.
        trust = (drawn[:, 3:] / (after[:, 3:] + 1e-6) * 4 - 2).clip(0, 1)
        rgba[rows, :3] = drawn[:, :3] + trust * (lit - drawn[:, :3])

    drawn = Rasterizer().rasterize(unlit, camera, [d for _, d in pictures], per_pixel=per_pixel)
    pairs = [(rgba.reshape(-1, 4), e.rgba) for (rgba, _), e in zip(pictures, drawn, strict=True)]
    if camera.rays is None:
        for pair, (_, depth) in zip(pairs, pictures, strict=True):
            flat = (_flat(shown, camera, depth).reshape(-1, 4) for shown in (instances, unlit))
            correct(*pair, np.s_[:], *flat)
        return
    for face in faces_of(camera):
        depth = np.full((face.camera.height, face.camera.width), np.inf, np.float32)
        after, before = (face.resampled(_flat(s, face.camera, depth)) for s in (instances, unlit))
        for pair in pairs:
            correct(*pair, face.pixels, after, before)


def _flat(instances: Sequence[Instance], camera: Camera, depth: Array) -> Array:
    """The flat rasteriser's (height, width, 4) picture, with the light of its pixels."""
    projected, picture = project(instances, camera), Picture.blank(camera)
    for lists in tile_lists(projected):
        blend(projected, lists, picture, depth)
        _correct_each(instances, projected, lists, depth, picture.rgba)
    return picture.rgba


@jit.kernel
def _subtract_drawn(sums: Array, lit: Array) -> None:
    for i in range(len(lit)):
        weight = sums[i >> 4, WEIGHT, i & 15]
        for c in range(3):
            lit[i, c] = weight * (lit[i, c] - sums[i >> 4, DRAWN + c, i & 15]) if weight > 0 else 0


@jit.kernel
def _add(tiles: Array, changes: Array, rgba: Array) -> None:
    for index, tile in enumerate(tiles):
        left, top, width, height = pixels.window_of(tile, rgba)
        for y in range(height):
            for x in range(width):
                at = index * BLOCKS * WIDTH + pixels.pixel_index(x, y)
                for c in range(3):
                    rgba[top + y, left + x, c] = max(rgba[top + y, left + x, c] + changes[at, c], 0)
