"""Draws a lamp's shadow maps of splats or of meshes, with the cameras of a final frame."""

import itertools
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import gpu
import numpy as np
from gpu.types import GPUBatch, GPUFrameBuffer, GPUShader, GPUTexture

from ...core.arrays import Array
from ...lighting.map_cameras import Extent, cameras
from ...lighting.scene import OPAQUE, Lamp, Mesh, Triple
from .. import tile_check
from ..layout import ENDLESS, GROUP_SIZE
from ..occluders import triangle_batch
from ..targets import restoring_gpu_state
from ..textures import new_table, new_texture
from . import layout, programs

_EMPTY = int(np.float32(ENDLESS).view(np.int32))
_CUBE = 6
_SQUARE = np.array([(0, 0, 0), (1, 0, 0), (0, 1, 0), (1, 1, 0)]), np.array([(0, 1, 2), (2, 1, 3)])
_MOST_KEPT_BYTES = 400e6

_serials = itertools.count()  # stand for casters in keys, which must not keep them alive


class ShadowMaps(NamedTuple):
    table: GPUTexture  # of their cameras
    maps: GPUTexture  # a layer for each
    nearest: GPUTexture  # the least depth in each layer
    size_in_bytes: int


class Casters:
    """The ellipsoids of one cloud."""

    def __init__(self, texels: Array) -> None:
        """From what `packed` gives."""
        self.count, self.serial = len(texels) // 3, next(_serials)
        self.texture = new_table(texels) if self.count else None

    @staticmethod
    def packed(ellipsoids: Array) -> Array:
        """From the (n, 4, 3) of `splat_casters`."""
        sound = ellipsoids[np.isfinite(ellipsoids).all(axis=(1, 2))]
        return np.concatenate([sound[:, 1:], sound[:, 0, :, None]], axis=2).reshape(-1, 4)


Clouds = Sequence[tuple[Casters, Array]]  # each with its (4, 4) matrix
Meshes = Sequence[tuple[Mesh, Array]]  # each with its (n, 4, 4) matrices


class Group(NamedTuple):
    """Clouds or meshes that share maps."""

    extent: Extent  # at which those are aimed
    is_object: bool  # its shadow is treated as a mesh's
    opacity: Triple = OPAQUE
    clouds: Clouds = ()
    meshes: Meshes = ()


class MapDrawer:
    """Draws maps, and keeps the latest for as long as they fit a budget."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, ShadowMaps] = {}  # the last used comes last
        self._batches: WeakKeyDictionary[Mesh, GPUBatch] = WeakKeyDictionary()
        self._scratch: dict[int, tuple[GPUTexture, GPUTexture]] = {}  # by side

    @property
    def size_in_bytes(self) -> int:
        return sum(each.size_in_bytes for each in self._kept.values())

    def get(self, key: Hashable, draw: Callable[[], ShadowMaps]) -> ShadowMaps:
        maps = self._kept[key] = self._kept.pop(key) if key in self._kept else draw()
        while self.size_in_bytes > _MOST_KEPT_BYTES:
            del self._kept[next(iter(self._kept))]
        return maps

    def forget(self, key: Hashable) -> None:
        self._kept.pop(key, None)

    def draw(self, lamp: Lamp, side: int, groups: Sequence[Group]) -> ShadowMaps:
        records, spans = list[Array](), list[range]()
        for group in groups:
            own = _records(lamp, side, group, len(records))
            spans.append(range(len(records), len(records) + len(own)))
            records += own
        table = new_table(np.vstack([layout.LISTED, *records]))
        maps = new_texture(side, side, "R32I", layers=len(records))
        maps.clear(format="INT", value=(_EMPTY,))
        for group, layers in zip(groups, spans, strict=True):
            if group.meshes:
                self._draw_meshes(group.meshes, table, maps, layers)
            else:
                self._draw_clouds(group.clouds, table, maps, layers)
        nearest = _least_in_columns(_least_in_columns(maps, len(records)), len(records))
        return ShadowMaps(table, maps, nearest, 4 * len(records) * side**2)

    def _draw_clouds(
        self, clouds: Clouds, table: GPUTexture, maps: GPUTexture, layers: range
    ) -> None:
        has_group_memory = tile_check.tiles_work()
        program = programs.ellipsoids() if has_group_memory else programs.ellipsoid_quads()

        def bound_clouds(layer: int) -> Iterator[int]:
            for casters, matrix in clouds:
                if casters.texture:
                    _bind(program, table, casters.texture, layer)
                    program.uniform_float("cloud_to_world", matrix.T.ravel().tolist())
                    yield casters.count

        if has_group_memory:
            for count in bound_clouds(layers.start):
                program.image("maps", maps)
                program.uniform_int("count", count)
                gpu.compute.dispatch(program, -(-count // GROUP_SIZE), len(layers), 1)
            return
        square = triangle_batch("position", *_SQUARE)
        for layer in self._bound_layers(maps, layers):
            for count in bound_clouds(layer):
                square.draw_instanced(program, instance_count=count)

    def _draw_meshes(
        self, meshes: Meshes, table: GPUTexture, maps: GPUTexture, layers: range
    ) -> None:
        program = programs.triangles()
        copies = new_table(np.concatenate([each[:, :3] for _, each in meshes]).reshape(-1, 4))
        batches = [(self._batch_of(mesh), len(matrices)) for mesh, matrices in meshes]
        for layer in self._bound_layers(maps, layers):
            _bind(program, table, copies, layer)
            first = 0
            for batch, count in batches:
                program.uniform_int("first_copy", first)
                batch.draw_instanced(program, instance_count=count)
                first += count

    def _batch_of(self, mesh: Mesh) -> GPUBatch:
        if mesh not in self._batches:
            self._batches[mesh] = triangle_batch("position", mesh.vertices, mesh.triangles)
        return self._batches[mesh]

    def _bound_layers(self, maps: GPUTexture, layers: range) -> Iterator[int]:
        """Copy what is drawn meanwhile into each layer. Blender 4.5 cannot draw into one."""
        if (side := maps.width) not in self._scratch:
            buffer = new_texture(side, side, "DEPTH_COMPONENT32F")
            self._scratch[side] = new_texture(side, side, "R32F"), buffer
        (depths, buffer), program = self._scratch[side], programs.layer()
        target = GPUFrameBuffer(depth_slot=buffer, color_slots=depths)
        for layer in layers:
            with restoring_gpu_state(), target.bind():
                gpu.state.blend_set("NONE")
                gpu.state.depth_test_set("LESS_EQUAL")
                gpu.state.depth_mask_set(True)
                target.clear(color=(ENDLESS, 0, 0, 0), depth=1)
                yield layer
            program.bind()
            program.uniform_sampler("source", depths)
            program.image("target", maps)
            program.uniform_int("map_index", layer)
            gpu.compute.dispatch(program, -(-side // GROUP_SIZE), side, 1)


def _bind(program: GPUShader, table: GPUTexture, casters: GPUTexture, layer: int) -> None:
    program.bind()
    program.uniform_sampler("table", table)
    program.uniform_sampler("casters", casters)
    program.uniform_int("map_index", layer)


def _least_in_columns(source: GPUTexture, layers: int) -> GPUTexture:
    """For each layer, as a column."""
    program, target = programs.nearest(), new_texture(1, source.width, "R32I", layers=layers)
    program.bind()
    program.uniform_sampler("source", source)
    program.image("target", target)
    gpu.compute.dispatch(program, -(-source.width // GROUP_SIZE), layers, 1)
    return target


def _records(lamp: Lamp, side: int, group: Group, first: int) -> list[Array]:
    """The (MAP_SIZE, 4) texels of each of a group's maps, which are numbered from `first`."""
    extent, is_object, opacity = group[:3]
    aimed = cameras(extent, lamp, side, is_object)
    coarsest = len(aimed) - (_CUBE if len(aimed) >= _CUBE else 1)
    records = np.zeros((len(aimed), layout.MAP_SIZE, 4))
    for index, (record, camera) in enumerate(zip(records, aimed, strict=True)):
        record[:3] = camera.world_to_view[:3]
        record[layout.MAP_LENS] = camera.fx, camera.near, side, camera.orthographic
        record[layout.MAP_FILTER, :3] = lamp.radius, is_object, is_object and index < coarsest
        middle = camera.world_to_view[2] @ (*extent.middle, 1)
        record[layout.MAP_AIM, :2] = middle, extent.outer
        record[layout.MAP_GROUP] = *opacity, first + len(aimed) - 1
    return list(records)
