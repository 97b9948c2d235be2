"""Gives large splats the light of each pixel, so that a shadow is sharper than they are.

This is lighting/pixel_light.py on the tile rasteriser. It corrects a finished picture, whichever
way that was blended, and has time to do so only while the view rests.
"""

from collections.abc import Iterable
from dataclasses import replace

import gpu
import numpy as np
from gpu.types import GPUShader

from ...core.camera import Camera
from .. import tile_check
from ..layout import ATLAS_WIDTH, GROUP_SIZE, PAGE_WIDTH
from ..projection import Projected, Projecting, Projection
from ..targets import RenderTargets
from ..textures import new_table, new_texture
from . import layout, programs
from .binding import Binding, shares_of, viewer_of
from .points import PointLight, Points, Rows, Sharing, rows_for, stride_of
from .receiver import Receiver

_MOST_INSTANCES = 8  # each takes as long as several frames


def is_needed(binding: Binding | None) -> bool:
    has_lamps = binding and any(each.receiver for each in binding.instances.values())
    return bool(has_lamps) and tile_check.tiles_work()


def light_pixels(binding: Binding, projection: Projection, targets: RenderTargets) -> None:
    """Correct full-size targets, for the instances that are largest in the view."""
    chosen, camera = dict[int, Receiver](), projection.camera
    for index, (_, _, receiver) in binding.instances.items():
        shown = projection.draw_list.instances[index]
        is_plain = shown.appearance.display == "SPLATS" and not (shown.highlight or shown.patch)
        # A tool's preview may show it elsewhere than where it is lit.
        if (
            receiver
            and is_plain
            and np.array_equal(shown.object_to_world, receiver.points.to_world)
        ):
            chosen[index] = receiver

    def smallness(index: int) -> float:
        extent = chosen[index].extent
        return float(np.linalg.norm(camera.eye - extent.middle)) / extent.inner

    for index in sorted(chosen, key=smallness)[:_MOST_INSTANCES]:
        across, down = (-(-side // 4) for side in targets.size)
        count = 16 * across * down
        rows, colours = Rows.new(2 * count), Rows.new(2 * count)
        _walk(_Describing(binding, index, projection), projection, targets, rows, colours)
        points = Points(rows, count, np.linalg.inv(camera.world_to_view), viewer_of(camera))
        _trade(binding, chosen[index], points, Sharing(16, across), colours, camera, targets)


class _Describing:
    """Has the projector write what the walks need to know of one instance's splats."""

    def __init__(self, binding: Binding, index: int, projection: Projection) -> None:
        self.binding, self._index = binding, index
        rows = min(
            sum(page.height for page in projection.pages), binding.resources.tiles.rows_at_once
        )
        self.details = new_texture(2 * PAGE_WIDTH, rows, "RGBA32UI")

    def projecting(self, camera: Camera) -> Projecting:
        samplers, program = self.binding.projecting(camera).samplers, programs.project(True)
        program.bind()
        program.uniform_int("chosen", self._index)
        return Projecting(program, samplers, {"details": self.details})


def _walk(
    describing: _Describing,
    projection: Projection,
    targets: RenderTargets,
    points: Rows,
    colours: Rows,
) -> None:
    resources, camera = describing.binding.resources, projection.camera
    index, rows_at_once = resources.tiles.index, resources.tiles.rows_at_once
    is_one_pass = projection.draw_list.count <= rows_at_once * PAGE_WIDTH

    def passes() -> Iterable[Projected]:
        described = replace(projection, lighting=describing)
        for projected in resources.projector.passes(described, rows_at_once, near_first=True):
            index.build(projected, targets.size)
            yield projected

    only = list(passes()) if is_one_pass else None
    for finds_surface in (True, False):
        program, done = programs.pixels(finds_surface), 0
        for projected in only or passes():
            _bind_picture(program, points, camera)
            program.uniform_float("intrinsics", (camera.fx, camera.fy, camera.cx, camera.cy))
            program.uniform_int("is_first_pass", done == 0)
            done += projected.count
            if not finds_surface:
                program.uniform_int("is_last_pass", done >= projection.draw_list.count)
            program.uniform_sampler("mesh_depth", targets.mesh_depth)
            program.uniform_sampler("details", describing.details)
            program.image("points", points.texture)
            program.image("colours", colours.texture)
            index.walk(program)


def _trade(
    binding: Binding,
    receiver: Receiver,
    points: Points,
    sharing: Sharing,
    colours: Rows,
    camera: Camera,
    targets: RenderTargets,
) -> None:
    light, response = PointLight(receiver.drawer, points.length, sharing), receiver.capture.response
    light.set(*receiver.sources)
    for step in list(light.steps(place=0)):
        step.run(points)
    stride, has_highlights = stride_of(response), bool(response.specular and response.scene_light)
    diffuse_rows = rows_for(stride * points.length)
    sums = Rows.new((diffuse_rows + has_highlights * rows_for(points.length)) * ATLAS_WIDTH)
    light.sum(points, 0, sums, response)
    if has_highlights:
        light.sum(points, 0, sums._replace(first=diffuse_rows), response, points.viewer)

    record = np.zeros((layout.LIGHT_SIZE, 4))
    record[layout.LIGHT_RESPONSE] = shares_of(response)
    record[layout.LIGHT_SUMS, :3] = 0, stride, diffuse_rows if has_highlights else -1
    program, table = programs.trade(targets.see_through is not None), new_table(record)
    _bind_picture(program, points.rows, camera)
    program.uniform_sampler("light_table", table)
    program.uniform_sampler("colour_tables", binding.colours.texture)
    for name, rows in (("sums", sums), ("points", points.rows), ("colours", colours)):
        program.uniform_sampler(name, rows.texture)
    program.image("splat_colour", targets.colour)
    if targets.see_through:
        program.image("splat_front", targets.see_through.front)
    gpu.compute.dispatch(program, -(-camera.width // GROUP_SIZE), camera.height, 1)


def _bind_picture(program: GPUShader, points: Rows, camera: Camera) -> None:
    program.bind()
    program.uniform_int("pixels", (camera.width, camera.height))
    program.uniform_int("points_height", points.texture.height)
    program.uniform_int("is_orthographic", bool(camera.orthographic))
