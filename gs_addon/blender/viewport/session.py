"""Everything that the viewport holds at run time. All of it can be dropped and made again."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import bpy
from gpu.types import GPUFrameBuffer

from ...core.errors import SplatError
from ...draw import programs
from ...draw.draw_list import DrawList
from ...draw.frame_inputs import FrameInputs
from ...draw.renderer import ViewportRenderer
from ...draw.resources import GpuResources
from . import options, preload, shading
from .scene_cache import SceneCache, viewpoint_of


class RegionKey(NamedTuple):
    """Identifies where a view is drawn."""

    region: int  # its address
    eye: str | None = None  # a stereo view draws its region twice


HEADSET = RegionKey(0)


def region_key(context: bpy.types.Context) -> RegionKey:
    space, is_camera = context.space_data, context.region_data.view_perspective == "CAMERA"
    is_stereo = is_camera and context.scene.render.use_multiview and space.stereo_3d_camera == "S3D"
    return RegionKey(context.region.as_pointer(), space.stereo_3d_eye if is_stereo else None)


@dataclass
class DrawFailure:
    draw_list: DrawList  # it is tried again when the scene changes
    message: str


class ViewportSession:
    """Owns the renderers and caches. It needs the GPU, so the first draw with splats makes it."""

    def __init__(self) -> None:
        self.resources = GpuResources()
        self.worker = ThreadPoolExecutor(1, "gs_addon.sorter")
        self.scene_caches: dict[int, SceneCache] = {}  # by the address of the depsgraph
        self.renderers: dict[RegionKey, ViewportRenderer] = {}
        self.failures: dict[RegionKey, DrawFailure] = {}

    def scene_cache(self, depsgraph: bpy.types.Depsgraph) -> SceneCache:
        if depsgraph.as_pointer() not in self.scene_caches:
            self.scene_caches[depsgraph.as_pointer()] = SceneCache()
        return self.scene_caches[depsgraph.as_pointer()]

    def draw(self, context: bpy.types.Context, scene_colours: GPUFrameBuffer | None) -> None:
        """Draw the splats of the context's region. A failure is kept, to be shown as text."""
        region, depsgraph = context.region, context.view_layer.depsgraph
        key = region_key(context)
        for other in list(self.renderers):
            if other.region == key.region and bool(other.eye) != bool(key.eye):
                del self.renderers[other]  # stereo has been switched on or off
        space, view = context.space_data, context.region_data
        aperture = shading.aperture_in(space, view, depsgraph)
        viewpoint = viewpoint_of(view, region.width, region.height, aperture)
        inputs = self.scene_cache(depsgraph).frame_inputs(depsgraph, space, viewpoint, True)
        self.draw_inputs(key, inputs, context.scene, scene_colours)

    def draw_inputs(
        self,
        key: RegionKey,
        inputs: FrameInputs,
        scene: bpy.types.Scene,
        scene_colours: GPUFrameBuffer | None,
    ) -> None:
        """Draw over the active frame buffer, with the renderer that has this key."""
        if key in self.failures and self.failures[key].draw_list is inputs.draw_list:
            return
        self.failures.pop(key, None)
        if not inputs.draw_list.count:
            self.renderers.pop(key, None)
            self.resources.atlas.trim()
            return
        if key not in self.renderers:
            self.renderers[key] = ViewportRenderer(self.resources, self.worker)
        try:
            blending = scene.gaussian_splat_view.blending
            self.renderers[key].draw(inputs, options.budget(scene), scene_colours, blending)
        except (SplatError, MemoryError) as error:
            message = (
                str(error) if isinstance(error, SplatError) else "Not enough memory for splats"
            )
            self.failures[key] = DrawFailure(inputs.draw_list, message)
            del self.renderers[key]

    def drawn_here(self, context: bpy.types.Context) -> ViewportRenderer | str | None:
        """The renderer of the context's region, or why it failed."""
        key = region_key(context)
        return self.failures[key].message if key in self.failures else self.renderers.get(key)

    def follow_up(self) -> bool:
        """Redraw the views that have something better to show, and say whether all are settled."""
        regions = {region.as_pointer(): region for region in _regions()}
        windows = bpy.context.window_manager.windows
        depsgraphs = {window.view_layer.depsgraph.as_pointer() for window in windows}
        state = bpy.context.window_manager.xr_session_state
        in_use = {*regions, *[HEADSET.region] * bool(state and state.is_running(bpy.context))}
        self.renderers = {key: each for key, each in self.renderers.items() if key.region in in_use}
        self.failures = {key: each for key, each in self.failures.items() if key.region in in_use}
        self.scene_caches = {
            key: scene_cache for key, scene_cache in self.scene_caches.items() if key in depsgraphs
        }
        on_screen = {key: each for key, each in self.renderers.items() if key != HEADSET}
        for key, renderer in on_screen.items():
            if renderer.wants_redraw:
                regions[key.region].tag_redraw()
        is_settled = all(renderer.is_settled for renderer in on_screen.values())
        if is_settled and self.renderers:
            preload.for_picking()
        return is_settled

    def close(self) -> None:
        self.worker.shutdown(cancel_futures=True)
        programs.release()


def _regions() -> Iterator[bpy.types.Region]:
    for window in bpy.context.window_manager.windows:
        for area in window.screen.areas:
            if area.type == "VIEW_3D":
                yield from (region for region in area.regions if region.type == "WINDOW")
