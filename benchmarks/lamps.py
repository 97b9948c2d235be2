"""Lit captures in the viewport: frames of an orbit and of a drag, and the picture beside F12's.

A frame is as in the viewport benchmark, with Blender's update of the scene before it. It needs
bpy 5.3 and a real GPU. GS_SCENES picks among the scenes, and GS_PICTURES names a folder for them.
"""

import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import islice
from pathlib import Path

import bpy
import gpu
import numpy as np
from mathutils import Vector

import gs_addon
from gs_addon import raster
from gs_addon.blender import cloud
from gs_addon.blender.viewport import options
from gs_addon.core.arrays import Array
from gs_addon.draw.frame_inputs import Viewpoint
from gs_addon.draw.light.binding import viewer_of
from gs_addon.draw.renderer import ViewportRenderer
from gs_addon.draw.resources import GpuResources
from gs_addon.formats import images
from gs_addon.lighting.pixel_light import light_pixels
from gs_addon.lighting.relighter import Relighter
from gs_addon.raster.rasterizer import Rasterizer

from .captures import FOLDER
from .viewport import SCENES, Bench, Scene, orbit, psnr

FRAMES = int(os.environ.get("GS_FRAMES", "60"))
LIT_SCENES = {name: SCENES[name] for name in ("garden", "garden path", "playbot")}
LIT_SCENES["room"] = replace(SCENES["12 M rooms"], read=lambda: gs_addon.read(FOLDER / "room.sog"))


class LitBench(Bench):
    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self.capture = cloud.new_object("capture", scene.read(), bpy.context.collection)
        self.capture.rotation_euler.x = np.radians(scene.turn)
        self.reach = float(np.linalg.norm(scene.offset))
        self.budget = options.budget(bpy.context.scene)
        bpy.context.scene.gaussian_splat_view.light_in_solid = True
        self.lamps = [
            self.add_lamp(kind, n) for n, kind in enumerate(("POINT", "SPOT", "AREA", "SUN"))
        ]

    def add_lamp(self, kind: str, number: int) -> bpy.types.Object:
        """Among the splats, facing the middle of the orbit."""
        data = bpy.data.lights.new(kind, kind)
        turn, distance = 2.4 * number, 0.3 * self.reach
        offset = Vector((np.cos(turn), np.sin(turn), 0.7)) * distance
        data.color = [(1, 0.8, 0.6), (0.6, 0.7, 1), (1, 1, 1)][number % 3]
        data.energy = {"SUN": 1, "AREA": 12 * distance**2}.get(kind, 120 * distance**2)
        setattr(data, "size" if kind == "AREA" else "shadow_soft_size", 0.03 * distance)
        bpy.context.collection.objects.link(lamp := bpy.data.objects.new(kind, data))
        lamp.location = Vector(self.scene.target) + offset
        lamp.rotation_euler = offset.to_track_quat("Z", "Y").to_euler()
        return lamp

    def settle(self) -> float:
        """Milliseconds until the view is as good as it gets."""
        started, viewpoint = time.perf_counter(), next(orbit(self.scene))
        self.rest_ms(viewpoint, self.budget)
        return (time.perf_counter() - started) * 1e3

    def report(self, label: str, change: Callable[[], None] | None = None) -> None:
        """Time an orbit, or a change in each frame of a still view."""
        self.settle()
        seconds, behind = [], 0
        viewpoints = [next(orbit(self.scene))] * FRAMES if change else orbit(self.scene)
        for viewpoint in islice(viewpoints, FRAMES):
            started = time.perf_counter()
            if change:
                change()
                bpy.context.view_layer.update()
            update = time.perf_counter() - started
            self.paced_frame(viewpoint, self.budget)
            seconds.append(update + self.frame_seconds[-1])
            behind += self.renderer.light.is_pending
        median, slow = np.percentile(seconds, [50, 95]) * 1e3
        handler = np.median(self.handler_seconds[-FRAMES:]) * 1e3
        print(
            f"  {label:34} {median:5.1f} ms, {1e3 / median:4.0f} a second (95 %: {slow:5.1f} ms, "
            f"handler {handler:4.1f} ms, at {self.renderer.quality.scale:.0%}, {behind} behind)"
        )

    def drag(self, obj: bpy.types.Object) -> Callable[[], None]:
        def move() -> None:
            obj.location.x -= 0.002 * self.reach

        return move

    def score(self, label: str) -> None:
        """The picture at rest beside that of the kernels. The mesh only casts its shadow."""
        self.space.show_object_viewport_mesh = False
        rest = self.settle()
        inputs, _, targets = self.renderer.cached[:3]
        shown, wanted = targets.read(), final_frame(inputs.light, inputs.viewpoint)
        print(f"  {label:34} {psnr(shown, wanted):5.1f} dB from F12, settled in {rest:.0f} ms")
        if folder := os.environ.get("GS_PICTURES"):
            name = f"{self.capture.name} {label}".replace(",", "").replace(" ", "-")
            images.write(
                Path(folder) / f"{name}.jpg", np.vstack([shown, wanted])[..., :3].clip(0, 1)
            )
        self.space.show_object_viewport_mesh = True


def final_frame(light: object, viewpoint: Viewpoint) -> Array:
    camera = viewpoint.camera
    instances = list(Relighter().relit(light.scene, viewer_of(camera), light.colours).values())
    picture, depth = (
        raster.render(instances, camera),
        np.full((camera.height, camera.width), np.inf, "f"),
    )
    light_pixels(instances, camera, False, Rasterizer(), [(picture, depth)])
    return picture


def measure(name: str, scene: Scene) -> None:
    bench = LitBench(scene)
    bench.capture.name, settings = name, bench.capture.gaussian_splat

    def follow(_scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph) -> None:
        bench.scene_cache.note_updates(depsgraph)

    bpy.app.handlers.depsgraph_update_post.append(follow)
    print(f"{name}: {len(bench.capture.data.points):,} splats")
    with ThreadPoolExecutor(1) as worker:
        bench.renderer = ViewportRenderer(resources := GpuResources(), worker)
        bench.orbit_ms(10, bench.budget)
        bench.report("unlit, orbit")
        settings.captured_light, settings.scene_light = 0.05, 1
        print(f"  the first lit picture comes after  {bench.settle():.0f} ms")
        bench.report("4 lamps, orbit (target: 60)")
        bench.report("4 lamps, drag one (target: 30)", bench.drag(bench.lamps[0]))
        bench.report("4 lamps, drag a mesh", bench.drag(bench.mesh))
        bench.score("4 lamps")
        bpy.context.scene.world = bpy.data.worlds.new("World")
        settings.specular = 0.5
        bench.report("and a world and highlights, orbit")
        bench.report("drag a lamp", bench.drag(bench.lamps[0]))
        bench.report("drag a mesh", bench.drag(bench.mesh))
        bench.score("world, highlights")
        settings.captured_light, settings.scene_light, settings.catch_shadows = 1, 0, 1
        bench.report("Catch Shadows, drag a mesh", bench.drag(bench.mesh))
        bench.score("Catch Shadows")
        if name == "garden":
            settings.captured_light, settings.scene_light, settings.catch_shadows = 0.05, 1, 0
            settings.specular = 0
            print(f"  video memory {resources.size_in_bytes / 1e6:,.0f} MB")
            bench.space.shading.type = "MATERIAL"
            bench.report("Material Preview, orbit")
            bench.report("Material Preview, drag a lamp", bench.drag(bench.lamps[0]))
            bench.space.shading.type = "SOLID"
            bench.lamps += [bench.add_lamp("POINT", number) for number in range(4, 32)]
            bench.report("32 lamps, orbit")
            bench.report("32 lamps, drag one", bench.drag(bench.lamps[0]))
    bpy.app.handlers.depsgraph_update_post.remove(follow)


def main() -> None:
    gpu.init()
    gs_addon.register()
    print(gpu.platform.renderer_get(), gpu.platform.backend_type_get(), bpy.app.version_string)
    for name in os.environ.get("GS_SCENES", ",".join(LIT_SCENES)).split(","):
        measure(name, LIT_SCENES[name])
