"""What splats add to a whole 1080p F12 in Cycles at one sample: ours, and Blender 5.3's own."""

import numpy as np

import gs_addon

from .captures import read_capture
from .raster import best_of, view_of


def main() -> None:
    import bpy
    from mathutils import Matrix

    from gs_addon.blender import cloud, compat

    gs_addon.register()
    for name in ("playbot", "garden"):
        bpy.ops.wm.read_factory_settings(use_empty=True)
        scene, camera = bpy.context.scene, view_of(name)
        scene.render.engine = "CYCLES"
        scene.cycles.samples, scene.cycles.use_denoising = 1, False
        bpy.ops.object.camera_add()
        scene.camera = bpy.context.object
        to_world = np.linalg.inv(camera.world_to_view) @ np.diag([1, -1, -1, 1])
        scene.camera.matrix_world = Matrix(to_world.tolist())
        scene.camera.data.lens = 36 * camera.fx / camera.width
        # A mesh in the picture gives edges to clean.
        bpy.ops.mesh.primitive_monkey_add(size=0.2, location=(to_world @ (0.2, 0, -0.8, 1))[:3])

        empty = best_of(bpy.ops.render.render, 3)
        obj = cloud.new_object(name, read_capture(name), scene.collection)
        first = best_of(bpy.ops.render.render, 1) - empty
        ours = best_of(bpy.ops.render.render, 3) - empty
        line = f"{name}: empty {empty:.2f} s, we add {ours:.2f} s ({first:.2f} s the first time)"
        if compat.HAS_NATIVE_SPLATS:
            obj.gaussian_splat.renderer = "BLENDER"
            native = best_of(bpy.ops.render.render, 1) - empty
            line += f", native adds {native:.1f} s: 1/{native / ours:.0f} (target: 1/10)"
        print(line)
