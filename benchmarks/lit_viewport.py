"""What the viewport's sheet costs, and how sharp it is: a capture behind a clear pane in EEVEE.

It needs bpy 5.3 and a real GPU. GS_SHRINK divides the picture's sides and the number of splats.
"""

import os
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

import bpy
import gpu
import numpy as np
from mathutils import Matrix

import gs_addon
from gs_addon import raster
from gs_addon.blender import cloud
from gs_addon.blender.viewport.offscreen import OffscreenRenderer
from gs_addon.core.instance import Instance
from gs_addon.draw.gpu_timer import seconds_of
from gs_addon.draw.textures import new_texture

from .viewport import SCENES, Bench, orbit, psnr

SHRINK = int(os.environ.get("GS_SHRINK", 1))
SCENE = replace(SCENES["playbot"], size=(1920 // SHRINK, 1080 // SHRINK))
REPEATS = max(20 // SHRINK, 1)


def add_pane(pose: Matrix) -> None:
    """It fills the view, and lets everything through."""
    bpy.ops.mesh.primitive_plane_add(size=9)
    bpy.context.object.matrix_world = pose @ Matrix.Translation((0, 0, -0.15))
    bpy.context.object.data.materials.append(clear := bpy.data.materials.new("clear"))
    clear.node_tree.nodes["Principled BSDF"].inputs["Alpha"].default_value = 0


def main() -> None:
    gpu.init()
    gs_addon.register()
    print(gpu.platform.renderer_get(), gpu.platform.backend_type_get(), bpy.app.version_string)
    bench, splats, viewpoint = Bench(SCENE), SCENE.read()[:: SHRINK**2], next(orbit(SCENE))
    bench.show_mesh_and_overlays(False)
    scene, pose = bpy.context.scene, Matrix(viewpoint.view).inverted()
    obj = cloud.new_object("capture", splats, scene.collection)
    obj.rotation_euler.x = np.radians(SCENE.turn)
    bpy.ops.object.camera_add()
    scene.camera, scene.world = bpy.context.object, bpy.data.worlds.new("black")
    scene.camera.matrix_world, scene.camera.data.lens = pose, 18 * viewpoint.projection[0, 0]
    scene.world.node_tree.nodes["Background"].inputs["Strength"].default_value = 0
    scene.render.resolution_x, scene.render.resolution_y = SCENE.size
    scene.render.dither_intensity = 0
    bench.space.shading.type, bench.space.region_3d.view_perspective = "RENDERED", "CAMERA"
    add_pane(pose)

    place = {"window": bench.window, "area": bench.area, "region": bench.area.regions[-1]}
    with bpy.context.temp_override(**place), closing(OffscreenRenderer(bpy.context)) as offscreen:
        scene.eevee.taa_samples = scene.eevee.taa_render_samples = 16
        picture = offscreen.render(bpy.context)
        truth = raster.render([Instance(splats, np.array(obj.matrix_world))], viewpoint.camera)
        print(f"  through a clear pane   {psnr(picture, truth):6.1f} dB against the CPU's picture")

        writer, targets = offscreen.renderer.sheet_writer(), offscreen.renderer.cached.targets
        sizes = [image.size[:] for image in bpy.data.images]
        textures = [new_texture(*size) for size in sizes]

        def milliseconds(work: Callable[[], object]) -> float:
            seconds = seconds_of(lambda: [work() for _ in range(REPEATS)], targets.wait)
            return seconds * 1e3 / REPEATS

        print(f"  writing the sheet      {milliseconds(lambda: writer.write(textures)):6.2f} ms")
        started = time.perf_counter()
        writer.read(sizes)
        print(f"  reading it for Cycles  {(time.perf_counter() - started) * 1e3:6.1f} ms")
        scene.eevee.taa_samples = scene.eevee.taa_render_samples = 1
        for shown in ("with", "without"):
            print(f"  EEVEE {shown:7} stand-ins {bench.orbit_ms(REPEATS):5.1f} ms a frame")
            scene.background_set = None
