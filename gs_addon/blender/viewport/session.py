"""Everything that the viewport holds at run time. All of it can be dropped and made again."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import bpy
from gpu.types import GPUFrameBuffer

from ...core.errors import SplatError
from ...draw import programs
from ...draw.canvas import Painter
from ...draw.lineup import Lineup
from ...draw.view import View
from . import options, preload
from .stage import Stage, viewpoint_of


class Place(NamedTuple):
    """Where a view is drawn."""

    region: int  # its address
    eye: str | None = None  # a stereo view draws its region twice


def place_of(context: bpy.types.Context) -> Place:
    space, is_camera = context.space_data, context.region_data.view_perspective == "CAMERA"
    is_stereo = is_camera and context.scene.render.use_multiview and space.stereo_3d_camera == "S3D"
    return Place(context.region.as_pointer(), space.stereo_3d_eye if is_stereo else None)


@dataclass
class Failure:
    lineup: Lineup  # it is tried again when the scene changes
    message: str


class Session:
    """Made at the first draw that may show splats, since it needs the GPU."""

    def __init__(self) -> None:
        self.painter = Painter()
        self.worker = ThreadPoolExecutor(1, "gs_addon.sorter")
        self.stages: dict[int, Stage] = {}  # by the address of the depsgraph
        self.views: dict[Place, View] = {}
        self.failures: dict[Place, Failure] = {}

    def stage(self, depsgraph: bpy.types.Depsgraph) -> Stage:
        if depsgraph.as_pointer() not in self.stages:
            self.stages[depsgraph.as_pointer()] = Stage()
        return self.stages[depsgraph.as_pointer()]

    def draw(self, context: bpy.types.Context, scene_colours: GPUFrameBuffer | None) -> None:
        region, depsgraph = context.region, context.view_layer.depsgraph
        key = place_of(context)
        for place in list(self.views):
            if place.region == key.region and bool(place.eye) != bool(key.eye):
                del self.views[place]  # stereo has been switched on or off
        viewpoint = viewpoint_of(context.region_data, region.width, region.height)
        shot = self.stage(depsgraph).shot(depsgraph, context.space_data, viewpoint, is_overlay=True)
        if key in self.failures and self.failures[key].lineup is shot.lineup:
            return
        self.failures.pop(key, None)
        if not shot.lineup.count:
            self.views.pop(key, None)
            self.painter.atlas.trim()
            return
        if key not in self.views:
            self.views[key] = View(self.painter, self.worker)
        try:
            self.views[key].draw(shot, options.budget(context.scene), scene_colours)
        except (SplatError, MemoryError) as error:
            message = (
                str(error) if isinstance(error, SplatError) else "Not enough memory for splats"
            )
            self.failures[key] = Failure(shot.lineup, message)
            del self.views[key]

    def drawn_here(self, context: bpy.types.Context) -> View | str | None:
        """The view in the context's region, or why it failed."""
        place = place_of(context)
        return self.failures[place].message if place in self.failures else self.views.get(place)

    def follow_up(self) -> bool:
        """Redraw the views that have something better to show. Gives whether all are settled."""
        regions = {region.as_pointer(): region for region in _regions()}
        windows = bpy.context.window_manager.windows
        depsgraphs = {window.view_layer.depsgraph.as_pointer() for window in windows}
        self.views = {key: view for key, view in self.views.items() if key.region in regions}
        self.failures = {key: each for key, each in self.failures.items() if key.region in regions}
        self.stages = {key: stage for key, stage in self.stages.items() if key in depsgraphs}
        for key, view in self.views.items():
            if view.wants_redraw:
                regions[key.region].tag_redraw()
        is_settled = all(view.is_settled for view in self.views.values())
        if is_settled and self.views:
            preload.for_picking_and_rendering()
        return is_settled

    def close(self) -> None:
        self.worker.shutdown(cancel_futures=True)
        programs.release()


def _regions() -> Iterator[bpy.types.Region]:
    for window in bpy.context.window_manager.windows:
        for area in window.screen.areas:
            if area.type == "VIEW_3D":
                yield from (region for region in area.regions if region.type == "WINDOW")
