"""Everything that the viewport holds at run time. All of it can be dropped and made again."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import bpy
from gpu.types import GPUFrameBuffer

from ...core.errors import SplatError
from ...draw import glsl
from ...draw.draw_list import DrawList
from ...draw.frame_inputs import FrameInputs
from ...draw.renderer import ViewportRenderer
from ...draw.resources import GpuResources
from .. import lit
from . import options, preload, shading, sheets
from .plain_volumes import PlainVolumes
from .scene_cache import SceneCache, viewpoint_of
from .sheets import SheetFeed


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
        self._feeds: dict[RegionKey, SheetFeed] = {}
        self._volumes: dict[RegionKey, PlainVolumes] = {}
        # What `before_scene` has read, and whether it has rendered that.
        self._ahead: tuple[RegionKey, FrameInputs, bool] | None = None

    def scene_cache(self, depsgraph: bpy.types.Depsgraph) -> SceneCache:
        if depsgraph.as_pointer() not in self.scene_caches:
            self.scene_caches[depsgraph.as_pointer()] = SceneCache()
        return self.scene_caches[depsgraph.as_pointer()]

    def before_scene(self, context: bpy.types.Context) -> None:
        """Render the splats of the context's region now, if the engine is about to need them."""
        self._ahead = None
        if lit.is_eevee(context.scene, context.space_data.shading):
            key, inputs = self._inputs_of(context)
            is_live = sheets.is_live(inputs)
            self._ahead = key, inputs, is_live
            if is_live and (renderer := self.update(key, inputs, context.scene)):
                self._feed(key, context.scene).before_scene(renderer, inputs)

    def after_scene(self, context: bpy.types.Context, scene_colours: GPUFrameBuffer | None) -> None:
        """Draw the splats of the context's region."""
        key, inputs, is_updated = self._ahead or (*self._inputs_of(context), False)
        self._ahead, scene = None, context.scene
        if renderer := self.renderers.get(key) if is_updated else self.update(key, inputs, scene):
            has_sheet = self._feed(key, scene).after_scene(renderer, inputs, scene_colours)
            renderer.show(scene_colours, has_sheet)

    def after_region(self, context: bpy.types.Context) -> None:
        """Draw Solid shading's volumes for the region's next frame."""
        key = region_key(context)
        if not ((renderer := self.renderers.get(key)) and renderer.cached):
            return
        inputs, fog = renderer.cached.inputs, renderer.fog
        if inputs.params.has_plain_volumes and context.space_data.shading.type == "SOLID":
            volumes = self._volumes.setdefault(key, PlainVolumes())
            volumes.draw(context, context.region, inputs, fog)
        elif self._volumes.pop(key, None):
            fog.drawn, fog.is_new = None, True

    def update(
        self, key: RegionKey, inputs: FrameInputs, scene: bpy.types.Scene
    ) -> ViewportRenderer | None:
        """Render with the renderer that has this key. A failure is kept, to be shown as text."""
        if key in self.failures and self.failures[key].draw_list is inputs.draw_list:
            return None
        self.failures.pop(key, None)
        if not inputs.draw_list.count:
            self.renderers.pop(key, None)
            self.resources.atlas.trim()
            return None
        if key not in self.renderers:
            self.renderers[key] = ViewportRenderer(self.resources, self.worker)
        try:
            blending = scene.gaussian_splat_view.blending
            self.renderers[key].update(inputs, options.budget(scene), blending)
        except (SplatError, MemoryError) as error:
            message = (
                str(error) if isinstance(error, SplatError) else "Not enough memory for splats"
            )
            self.failures[key] = DrawFailure(inputs.draw_list, message)
            del self.renderers[key]
        return self.renderers.get(key)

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
        self._volumes = {key: each for key, each in self._volumes.items() if key in self.renderers}
        self.scene_caches = {
            key: scene_cache for key, scene_cache in self.scene_caches.items() if key in depsgraphs
        }
        on_screen = {key: each for key, each in self.renderers.items() if key != HEADSET}
        for key, renderer in on_screen.items():
            if renderer.wants_redraw or renderer.fog.is_new:
                regions[key.region].tag_redraw()
        for key, feed in list(self._feeds.items()):
            if key not in on_screen:
                self._feeds.pop(key).close()
            elif feed.follow_up(on_screen[key]):
                regions[key.region].tag_redraw()
        is_settled = all(each.is_settled for each in on_screen.values())
        is_settled &= all(each.is_settled for each in self._feeds.values())
        if is_settled and self.renderers:
            preload.for_picking()
        return is_settled

    def close(self) -> None:
        self.worker.shutdown(cancel_futures=True)
        self.resources.light_worker.shutdown(cancel_futures=True)
        glsl.release()

    def _inputs_of(self, context: bpy.types.Context) -> tuple[RegionKey, FrameInputs]:
        region, depsgraph = context.region, context.view_layer.depsgraph
        key = region_key(context)
        for other in list(self.renderers):
            if other.region == key.region and bool(other.eye) != bool(key.eye):
                del self.renderers[other]  # stereo has been switched on or off
        space, view = context.space_data, context.region_data
        aperture = shading.aperture_in(space, view, depsgraph)
        viewpoint = viewpoint_of(view, region.width, region.height, aperture)
        return key, self.scene_cache(depsgraph).frame_inputs(depsgraph, space, viewpoint, True)

    def _feed(self, key: RegionKey, scene: bpy.types.Scene) -> SheetFeed:
        feed = self._feeds.setdefault(key, SheetFeed())
        feed.scene_id = scene.session_uid
        return feed


def _regions() -> Iterator[bpy.types.Region]:
    for window in bpy.context.window_manager.windows:
        for area in window.screen.areas:
            if area.type == "VIEW_3D":
                yield from (region for region in area.regions if region.type == "WINDOW")
