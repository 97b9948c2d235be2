"""Works out the light on a set of points: a capture's splats, or the pixels that show it.

A point is two texels: its place and thickness, and its normal and flatness. Each keeps a byte for
its visibility of each lamp past splats, and one past meshes, or three if those are tinted. Volumes
take three more. Its sums are one texel of the diffuse light on its two sides. For Catch Shadows,
that light without objects and with them follows.
"""

import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import gpu
import numpy as np
from gpu.types import GPUShader, GPUTexture

from ...core.arrays import Array
from ...lighting.scene import Lamp, Response, Viewer, homogeneous
from ...lighting.sky import catch_fill, most_irradiance
from ...lighting.windows import Window, mean_window, nearest_window
from .. import opengl
from ..layout import ATLAS_WIDTH, ENDLESS, GROUP_SIZE
from ..textures import largest_array, new_table, new_texture
from . import layout, programs
from .shadow_maps import MapDrawer, ShadowMaps
from .trees import TracedShadow
from .volumes import VolumeShadow

_RAY_WORK = 8  # a ray reads about this many times as many texels as a map's filter


class Rows(NamedTuple):
    """A place in an array texture that is ATLAS_WIDTH wide."""

    texture: GPUTexture
    first: int = 0

    @classmethod
    def new(cls, texels: int) -> "Rows":
        rows = rows_for(texels)
        layers = -(-rows // largest_array()[0])
        return cls(new_texture(ATLAS_WIDTH, -(-rows // layers), layers=layers))


def rows_for(texels: int) -> int:
    return -(-texels // ATLAS_WIDTH)


class Points(NamedTuple):
    rows: Rows
    length: int
    to_world: Array = np.eye(4)
    viewer: Viewer | None = None  # whose pixels they are

    def bind(self, program: GPUShader) -> None:
        program.bind()
        program.uniform_sampler("points", self.rows.texture)
        program.uniform_int("points_row", self.rows.first)
        program.uniform_int("count", self.length)
        program.uniform_float("cloud_to_world", self.to_world.T.ravel().tolist())


def run(program: GPUShader, count: int) -> None:
    """With a lane for each of so many points."""
    opengl.finish_earlier_reads(program)
    gpu.compute.dispatch(program, -(-min(count, ATLAS_WIDTH) // GROUP_SIZE), rows_for(count), 1)


class Shadow(NamedTuple):
    key: Hashable  # equal for as long as the maps are
    draw: Callable[[], ShadowMaps]
    channels: int = 1


AnyShadow = Shadow | TracedShadow | VolumeShadow


class Source(NamedTuple):
    lamp: Lamp
    of_splats: Shadow | TracedShadow | None
    of_objects: Shadow | TracedShadow | None  # those that Catch Shadows shows
    of_volumes: VolumeShadow | None


class Sharing(NamedTuple):
    """How a few of the points stand for all in the world's light, as in lighting/sharing.py."""

    spacing: int  # they are one in so many
    line: int = 0  # how many are in a row, if they form a picture


class Step(NamedTuple):
    """Brings one visibility up to date. Steps sort by their urgency."""

    has_old: bool  # which can stand in meanwhile
    is_sky: bool
    last_run: float
    length: int  # in points that filter a map, or as much work
    run: Callable[[Points], None]


class _Lamps:
    """Some lamps, and what each of some points sees of them."""

    def __init__(self, drawer: MapDrawer, count: int, is_sky: bool, line: int = 0) -> None:
        self.sources: Sequence[Source] = ()
        self.version = 0  # rises whenever the sums may change
        self._drawer, self._count, self._is_sky, self._line = drawer, count, is_sky, line
        self._texture: GPUTexture | None = None
        self._layers = 0
        self._shadows: dict[tuple[int, int, int], AnyShadow] = {}
        self._found: dict[int, tuple[Hashable, Hashable, float]] = {}  # place, maps and time

    def set(self, sources: Sequence[Source]) -> None:
        shadows, layers = {}, 0  # by lamp, kind and first layer
        for index, source in enumerate(sources):
            for kind, shadow in enumerate(source[1:]):
                if shadow:
                    shadows[index, kind, layers] = shadow
                    layers += shadow.channels
        if [*shadows] != [*self._shadows] or layers != self._layers or not self._texture:
            size = min(self._count, ATLAS_WIDTH), rows_for(self._count)
            self._texture = new_texture(*size if shadows else (1, 1), "R8", layers=layers or 1)
            self._layers = layers
            self._found, self.version = {}, self.version + 1
        self.version += [each.lamp for each in sources] != [each.lamp for each in self.sources]
        self.sources, self._shadows = sources, shadows

    def steps(self, place: Hashable) -> Iterator[Step]:
        """`place` is equal for as long as the points are."""
        for (_, _, layer), shadow in self._shadows.items():
            *found, when = self._found.get(layer, (None, None, 0.0))
            if found != [place, shadow.key]:
                find = partial(self._find, layer, shadow, place)
                work = _RAY_WORK * shadow.rays_each if isinstance(shadow, TracedShadow) else 1
                yield Step(when > 0, self._is_sky, when, work * self._count, find)

    def _find(self, layer: int, shadow: AnyShadow, place: Hashable, points: Points) -> None:
        if layer in self._found and self._found[layer][1] != shadow.key:
            self._drawer.forget(self._found[layer][1])
        if isinstance(shadow, VolumeShadow):
            program, textures = programs.volumes(), shadow.textures()
            numbers = {"volume_count": len(shadow.volumes)}
        elif isinstance(shadow, TracedShadow):
            program, textures = programs.rays(), shadow.textures()
            numbers = {
                "channels": shadow.channels,
                "ray_count": shadow.rays_each,
                "line_length": self._line or self._count,
                "has_one_side": bool(points.viewer) and not shadow.of_objects,
            }
        else:
            maps, program = self._drawer.get(shadow.key, shadow.draw), programs.visibility()
            textures = {name: getattr(maps, name) for name in ("table", "maps", "nearest")}
            numbers = {"are_pixels": bool(points.viewer), "channels": shadow.channels}
            program.bind()
            program.uniform_float("seen_from", homogeneous(points.viewer))
        points.bind(program)
        for name, texture in textures.items():
            program.uniform_sampler(name, texture)
        for name, number in numbers.items():
            program.uniform_int(name, number)
        assert self._texture
        program.image("target", self._texture)
        program.uniform_int("target_layer", layer)
        run(program, points.length)
        self._found[layer] = place, shadow.key, time.perf_counter()
        self.version += 1

    def sum(
        self,
        points: Points,
        target: Rows,
        response: Response,
        viewer: Viewer | None,
        sky: tuple[Points, Rows, Sharing] | None = None,
    ) -> None:
        """Write the diffuse sums, or for a viewer the highlights. `sky` has sums to add."""
        head = np.zeros((layout.FIRST_LAMP, 4))
        head[: len(layout.LISTED)] = layout.LISTED
        head[layout.VIEWER_TEXEL] = homogeneous(viewer)
        head[layout.GLOSS_TEXEL, :2] = response.roughness, response.specular
        window = nearest_window(*sky[2]) if sky else []
        few = (sky[0].length, sky[2].spacing) if sky else (0, 1)
        head[layout.COUNTS_TEXEL] = len(self.sources), *few, len(window)
        suns = [source.lamp for source in self.sources if self._is_sky]
        head[layout.CEILING_TEXEL, :3] = most_irradiance(suns) if suns else ENDLESS
        lamps = np.zeros((len(self.sources), layout.LAMP_SIZE, 4))
        fill = catch_fill(suns) if suns else 0
        for texels, source in zip(lamps, self.sources, strict=True):
            texels[:, :3] = [*source.lamp.packed(), (-1, -1, -1), (0, 0, 0), (fill, 0, 0)]
        for (index, kind, layer), shadow in self._shadows.items():
            lamps[index, layout.LAMP_SHADOWS, kind] = layer if layer in self._found else -1
            lamps[index, layout.LAMP_COLOURED, kind] = shadow.channels > 1

        table = new_table(np.vstack([head, *lamps, _texels_of(window)]))
        program = programs.sums(bool(viewer))
        points.bind(program)
        assert self._texture
        program.uniform_sampler("table", table)
        program.uniform_sampler("visibilities", self._texture)
        program.uniform_sampler("few", (sky[0] if sky else points).rows.texture)
        program.uniform_sampler("sky_sums", (sky[1] if sky else points.rows).texture)
        program.image("target", target.texture)
        program.uniform_int("target_row", target.first)
        program.uniform_int("target_height", target.texture.height)
        program.uniform_int("point_texels", 1 if viewer else stride_of(response))
        run(program, points.length)


def _texels_of(window: Window) -> Array:
    return np.pad(np.reshape(window, (-1, 2)), ((0, 0), (0, 2)))


def stride_of(response: Response) -> int:
    """The texels of a point's sums."""
    return 3 if response.catch_shadows else 1


class PointLight:
    """The lamps and the world, on one set of points. It keeps what has not changed."""

    def __init__(self, drawer: MapDrawer, count: int, sharing: Sharing) -> None:
        self._sharing, self._few_count = sharing, -(-count // sharing.spacing)
        self._lamps = _Lamps(drawer, count, is_sky=False)
        self._sky = _Lamps(drawer, self._few_count, is_sky=True, line=sharing.line)
        self._few: tuple[Hashable, Points] | None = None
        self._sky_sums: dict[bool, tuple[Hashable, Rows]] = {}  # by whether they are highlights

    @property
    def version(self) -> int:
        return self._lamps.version + self._sky.version

    def set(self, lamps: Sequence[Source], sky: Sequence[Source]) -> None:
        self._lamps.set(lamps)
        self._sky.set(sky)

    def steps(self, place: Hashable) -> Iterator[Step]:
        """All that is out of date. `place` is equal for as long as the points are."""

        def on_few(find: Callable[[Points], None], points: Points) -> None:
            find(self._few_of(points, place))

        yield from self._lamps.steps(place)
        for step in self._sky.steps(place):
            yield step._replace(run=partial(on_few, step.run))

    def sum(
        self,
        points: Points,
        place: Hashable,
        target: Rows,
        response: Response,
        viewer: Viewer | None = None,
    ) -> None:
        """Write the diffuse sums, or for a viewer the highlights."""
        if not self._sky.sources:
            self._lamps.sum(points, target, response, viewer)
            return
        few, stride = self._few_of(points, place), 1 if viewer else stride_of(response)
        key = place, self._sky.version, stride, viewer and (viewer, response)
        if self._sky_sums.get(bool(viewer), (None,))[0] != key:
            self._sky.sum(few, sums := Rows.new(few.length * stride), response, viewer)
            self._sky_sums[bool(viewer)] = key, self._mean_of(sums, few, stride)
        sky = few, self._sky_sums[bool(viewer)][1], self._sharing
        self._lamps.sum(points, target, response, viewer, sky)

    def _mean_of(self, sums: Rows, few: Points, stride: int) -> Rows:
        window, means = mean_window(self._sharing.line), Rows.new(few.length * stride)
        program, table = programs.mean(), new_table(_texels_of(window))
        few.bind(program)
        program.uniform_sampler("table", table)
        program.uniform_sampler("sky_sums", sums.texture)
        program.image("target", means.texture)
        program.uniform_int("target_height", means.texture.height)
        program.uniform_int("point_texels", stride)
        program.uniform_int("window_length", len(window))
        run(program, few.length)
        return means

    def _few_of(self, points: Points, place: Hashable) -> Points:
        if not self._few or self._few[0] != place:
            # Whole rows of lanes write.
            rows, program = Rows.new(2 * rows_for(self._few_count) * ATLAS_WIDTH), programs.pick()
            points.bind(program)
            program.image("target", rows.texture)
            program.uniform_int("target_height", rows.texture.height)
            program.uniform_int("spacing", self._sharing.spacing)
            run(program, self._few_count)
            self._few = place, Points(rows, self._few_count, viewer=points.viewer)
        return self._few[1]
