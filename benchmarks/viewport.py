"""Our viewport beside Blender 5.3's own splats, while orbiting a scene with a mesh in it.

Each frame is Blender's viewport drawn off screen, then what our draw handler does, then a wait for
the GPU. Pictures are scored against the tile rasteriser. It needs bpy 5.3 and a real GPU.
GS_SCENES picks among the scenes, with commas between their names.
"""

import math
import os
import time
import timeit
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import count, islice

import bpy
import gpu
import numpy as np
from mathutils import Matrix, Vector

import gs_addon
from gs_addon import Splats, raster
from gs_addon.blender import cloud
from gs_addon.blender.registry import no_handlers
from gs_addon.blender.viewport import options
from gs_addon.blender.viewport.scene_cache import SceneCache
from gs_addon.core import metrics
from gs_addon.core.arrays import Array
from gs_addon.core.instance import Instance
from gs_addon.draw.frame_inputs import Viewpoint
from gs_addon.draw.gpu_timer import seconds_of
from gs_addon.draw.projection import Projection
from gs_addon.draw.quality import FULL
from gs_addon.draw.renderer import ViewportRenderer
from gs_addon.draw.resources import GpuResources
from gs_addon.draw.targets import read_pixels
from gs_addon.draw.tuning import Tuner

from .captures import FOLDER, read_capture, tiled, tiled_garden

FRAME_SECONDS = 1 / 60
DEGREES_A_FRAME = 0.5
SCORED_FRAMES = (20, 45, 70, 95)


@dataclass(frozen=True)
class Scene:
    read: Callable[[], Splats]
    target: tuple[float, float, float]
    offset: tuple[float, float, float]  # of the camera, which orbits the target
    turn: float = 0  # degrees about X that stand the capture up
    size: tuple[int, int] = (1920, 1080)
    with_peers: bool = True  # quads, and Blender's own splats


@lru_cache(maxsize=1)
def garden(count: int = 0) -> Splats:
    return tiled_garden(count) if count else read_capture("garden")


def rooms(count: int) -> Splats:
    """The room, tiled, with one of the middle copies where the room itself would be."""
    room = replace(gs_addon.read(FOLDER / "room.sog"), up_axis="Z")
    splats, side = tiled(room, count), math.ceil((count / len(room)) ** 0.5)
    middle = (side // 2 - 1) * (side + 1) * len(room)
    return replace(splats, means=splats.means - (splats.means[middle] - room.means[0]))


SCENES = {
    "playbot": Scene(lambda: read_capture("playbot"), (0, 0, 0.375), (0, 2.17, 1.06), turn=-90),
    "garden": Scene(garden, (4, -31.1, 0), (0, -8, 16.4)),
    "garden path": Scene(garden, (4, -31.1, 0), (0.8, -7.5, 1.4)),
    "garden 4K": Scene(garden, (4, -31.1, 0), (0.8, -7.5, 1.4), 0, (3840, 2160), with_peers=False),
    "12 M": Scene(lambda: garden(12_000_000), (4, -31.1, 0), (0, -14, 7)),
    "12 M rooms": Scene(lambda: rooms(12_000_000), (0.5, -1.4, 0.55), (2.5, 0.4, 0.15)),
    "30 M": Scene(lambda: garden(30_000_000), (4, -31.1, 0), (0, -14, 7), with_peers=False),
}


def orbit(scene: Scene) -> Iterator[Viewpoint]:
    near, far, focal, (width, height) = 0.1, 1000, 1.6, scene.size
    projection = np.diag([focal, focal * width / height, (far + near) / (near - far), 0])
    projection[2, 3], projection[3, 2] = 2 * far * near / (near - far), -1
    for frame in count():
        offset = Matrix.Rotation(np.radians(frame * DEGREES_A_FRAME), 3, "Z") @ Vector(scene.offset)
        pose = Matrix.LocRotScale(
            Vector(scene.target) + offset, offset.to_track_quat("Z", "Y"), None
        )
        yield Viewpoint(np.array(pose.inverted()), projection, width, height)


class Bench:
    def __init__(self, scene: Scene) -> None:
        bpy.ops.wm.read_factory_settings(use_empty=True)
        self.scene = scene
        self.window = bpy.context.window_manager.windows[0]
        self.area = next(area for area in self.window.screen.areas if area.type == "VIEW_3D")
        self.space = self.area.spaces.active
        self.space.shading.background_type = "VIEWPORT"
        self.space.shading.background_color = (0, 0, 0)
        bpy.context.scene.view_settings.view_transform = "Standard"
        # Off screen Blender takes all of its samples at once, but a moving viewport takes one.
        bpy.context.preferences.system.viewport_aa = "FXAA"
        bpy.context.scene.display.viewport_aa = bpy.context.scene.display.render_aa = "FXAA"
        bpy.context.scene.eevee.taa_samples = bpy.context.scene.eevee.taa_render_samples = 1
        size = 0.15 * float(np.linalg.norm(scene.offset))
        bpy.ops.mesh.primitive_monkey_add(
            size=size, location=Vector(scene.target) + Vector((size, 0, 0))
        )
        self.mesh = bpy.context.object
        self.target = gpu.types.GPUOffScreen(*scene.size)
        self.scene_cache = SceneCache()
        self.renderer: ViewportRenderer | None = None
        self.blending = "AUTO"
        self.handler_seconds: list[float] = []
        self.frame_seconds: list[float] = []

    def frame(
        self, viewpoint: Viewpoint, budget: float | None = None, whole: bool = False
    ) -> Array:
        """Draw a frame and wait for it. Gives one pixel, or the whole picture."""
        context, region = bpy.context, self.area.regions[-1]
        depsgraph = context.evaluated_depsgraph_get()
        with context.temp_override(window=self.window, area=self.area, region=region):
            self.target.draw_view3d(
                context.scene,
                context.view_layer,
                self.space,
                region,
                Matrix(viewpoint.view),
                Matrix(viewpoint.projection),
                do_color_management=True,
            )
        with self.target.bind():
            if self.renderer:
                started = time.perf_counter()
                inputs = self.scene_cache.frame_inputs(
                    depsgraph, self.space, viewpoint, is_overlay=False
                )
                self.renderer.draw(inputs, budget, blending=self.blending)
                self.handler_seconds.append(time.perf_counter() - started)
            size = self.scene.size if whole else (1, 1)
            return read_pixels(gpu.state.active_framebuffer_get(), *size)[::-1, :, :3]

    def paced_frame(self, viewpoint: Viewpoint, budget: float | None, whole: bool = False) -> Array:
        """Frames come no faster than on a 60 Hz screen."""
        started = time.perf_counter()
        pixels = self.frame(viewpoint, budget, whole)
        self.frame_seconds.append(seconds := time.perf_counter() - started)
        # The application draws without the GIL, but a script holds it, so the sorter is owed time.
        is_sorting = (
            self.renderer
            and self.renderer.sorter.is_pending
            and not self.renderer.sorter.has_result
        )
        time.sleep(max(FRAME_SECONDS - seconds, seconds if is_sorting else 0, 0))
        return pixels

    def orbit_ms(self, frames: int, budget: float | None = None, warm_up: int = 3) -> float:
        """The median frame."""
        for viewpoint in islice(orbit(self.scene), warm_up + frames):
            self.paced_frame(viewpoint, budget)
        del self.frame_seconds[:-frames], self.handler_seconds[:-frames]
        return float(np.median(self.frame_seconds)) * 1e3

    def moving_pictures(self, budget: float | None = None) -> dict[Viewpoint, Array]:
        """Frames from the middle of an orbit, with nothing but the splats in them."""
        self.show_mesh_and_overlays(False)
        if self.renderer:
            self.rest_ms(next(orbit(self.scene)), budget)
        pictures = {}
        for frame, viewpoint in enumerate(islice(orbit(self.scene), SCORED_FRAMES[-1] + 1)):
            picture = self.paced_frame(viewpoint, budget, whole=frame in SCORED_FRAMES)
            if frame in SCORED_FRAMES:
                pictures[viewpoint] = picture
        return pictures

    def rest_ms(self, viewpoint: Viewpoint, budget: float | None) -> float:
        """From the last moving frame to the finished one, redrawing when the view asks."""
        self.frame(viewpoint, budget)
        started = time.perf_counter()
        finished = None
        while not self.renderer.is_settled:
            time.sleep(0.005)
            if self.renderer.wants_redraw:
                self.frame(viewpoint, budget)
            if self.renderer.quality == FULL and not self.renderer.sorter.is_pending:
                finished = finished or time.perf_counter()
        return ((finished or started) - started) * 1e3

    def show_mesh_and_overlays(self, show: bool) -> None:
        self.mesh.hide_viewport = not show
        self.space.overlay.show_overlays = show
        self.scene_cache.note_updates(bpy.context.evaluated_depsgraph_get())


def psnr(a: Array, b: Array) -> float:
    return metrics.psnr(a[..., :3].clip(0, 1), b[..., :3].clip(0, 1))


def score(pictures: dict[Viewpoint, Array], truths: list[Array]) -> float:
    return float(np.mean([psnr(*pair) for pair in zip(pictures.values(), truths, strict=True)]))


def measure(name: str, scene: Scene) -> None:
    bench = Bench(scene)
    empty = bench.orbit_ms(20)
    splats = scene.read()
    obj = cloud.new_object(name, splats, bpy.context.collection)
    obj.rotation_euler.x = np.radians(scene.turn)
    budget = options.budget(bpy.context.scene)
    print(f"{name}: {len(splats):,} splats, degree {splats.degree}. Empty frame: {empty:.1f} ms")

    resources = GpuResources()
    with ThreadPoolExecutor(1) as worker:
        renderer = bench.renderer = ViewportRenderer(resources, worker)
        bench.rest_ms(next(orbit(scene)), budget)
        bench.orbit_ms(10, budget)
        bench.rest_ms(next(orbit(scene)), budget)  # in which Auto chooses
        moving = bench.orbit_ms(90, budget, warm_up=10) - empty
        handler = np.percentile(bench.handler_seconds, [50, 95, 100]) * 1e3
        way = f"{renderer.cached.targets.blending.value} at {renderer.quality.scale:.0%}"
        pictures = bench.moving_pictures(budget)
        rest = bench.rest_ms([*pictures][-1], budget)
        instances = [Instance(splats, np.array(obj.matrix_world))]
        truths = [raster.render(instances, viewpoint.camera) for viewpoint in pictures]
        finished = psnr(renderer.cached.targets.read(), truths[-1])
        scores = " ".join(
            f"{psnr(*pair):.1f}" for pair in zip(pictures.values(), truths, strict=True)
        )
        print(f"  Auto, moving    adds {moving:6.1f} ms  {scores} dB  {way}")
        print(f"  Auto, at rest                   {finished:.1f} dB  {rest:.0f} ms after stopping")
        print("  our handler    takes {:6.2f} ms (95 %: {:.2f}, worst: {:.1f})".format(*handler))
        print(f"  one sort       takes {renderer.sorter.order.sort_seconds * 1e3:6.1f} ms")
        whole, meshes, projection = render_ms(bench)
        print(f"  blending alone takes {whole - meshes - projection:6.2f} ms")
        print(f"  projection     takes {projection:6.2f} ms, the meshes' depth {meshes:.2f}")
        print(f"  video memory   {resources.size_in_bytes / 1e6:,.0f} MB")
        bench.show_mesh_and_overlays(True)
        if not scene.with_peers:
            return

        bench.blending = "QUADS"
        print(f"  quads, full     adds {bench.orbit_ms(8) - empty:6.1f} ms")
        renderer.tuner = Tuner()
        bench.orbit_ms(10, budget)
        bench.rest_ms(next(orbit(scene)), budget)
        quads = bench.orbit_ms(15, budget) - empty
        print(f"  quads, moving   adds {quads:6.1f} ms  at {renderer.quality.scale:.0%}")

    bench.renderer = None
    obj.gaussian_splat.renderer = "BLENDER"
    solid = bench.orbit_ms(15) - empty
    bench.show_mesh_and_overlays(False)
    native = score(
        {viewpoint: bench.frame(viewpoint, whole=True) for viewpoint in pictures}, truths
    )
    print(f"  Blender's Solid adds {solid:6.1f} ms  {native:.1f} dB")
    print(f"  Auto is {solid / moving:.1f} times as fast")


def render_ms(bench: Bench, repeats: int = 10) -> tuple[float, float, float]:
    """The cached frame again, without Blender: the whole render, its meshes and its projection."""
    inputs, order, targets = bench.renderer.cached[:3]
    resources, camera = bench.renderer.resources, inputs.viewpoint.camera
    projection = Projection(inputs.draw_list, order.pages, camera, is_stale=True)

    def timed(work: Callable[[], object]) -> float:
        return seconds_of(lambda: [work() for _ in range(repeats)], targets.wait) * 1e3 / repeats

    return (
        timed(lambda: resources.render(projection, inputs.occluders, targets)),
        timed(lambda: targets.draw_meshes(inputs.occluders, camera, projection.clip_range)),
        timed(lambda: list(resources.projector.passes(projection, 4096, near_first=False))),
    )


def move_one_of(objects: int) -> None:
    """What moving one object costs, from Blender's evaluation to the end of our handler."""
    scene = SCENES["playbot"]
    bench, splats = Bench(scene), scene.read()[::500]
    first = cloud.new_object("capture", splats, bpy.context.collection)
    for index in range(1, objects):
        bpy.context.collection.objects.link(copy := first.copy())
        copy.location = index % 32 - 16, -(index // 32), 0
    viewpoint, moved = next(orbit(scene)), bpy.context.collection.objects[objects // 2]

    def follow(_scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph) -> None:
        bench.scene_cache.note_updates(depsgraph)

    def update_ms() -> float:
        seconds = []
        for _ in range(20):
            moved.location.x += 0.01
            seconds.append(timeit.timeit(bpy.context.view_layer.update, number=1))
            bench.paced_frame(viewpoint, None)
        return float(np.median(seconds)) * 1e3

    bpy.context.view_layer.update()
    with no_handlers("depsgraph_update"):
        alone = update_ms()
    bpy.app.handlers.depsgraph_update_post.append(follow)
    with ThreadPoolExecutor(1) as worker:
        bench.renderer = ViewportRenderer(GpuResources(), worker)
        bench.rest_ms(viewpoint, None)
        added = update_ms() - alone
    bpy.app.handlers.depsgraph_update_post.remove(follow)
    handler = np.median(bench.handler_seconds[-20:]) * 1e3
    print(f"Moving one of {objects:,} objects: Blender's update takes {alone:.1f} ms")
    print(f"  we add {added:.1f} ms to it, and our handler takes {handler:.1f} ms")


def main() -> None:
    gpu.init()
    gs_addon.register()
    print(gpu.platform.renderer_get(), gpu.platform.backend_type_get(), bpy.app.version_string)
    for name in os.environ.get("GS_SCENES", ",".join([*SCENES, "objects"])).split(","):
        if name == "objects":
            move_one_of(1000)
        else:
            measure(name, SCENES[name])
