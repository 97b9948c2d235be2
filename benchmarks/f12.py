"""What splats add to a whole 1080p F12 in Cycles: ours, and Blender 5.3's own."""

import resource
from collections.abc import Callable
from typing import Any

import numpy as np

import gs_addon
from gs_addon import Splats
from gs_addon.core import pool
from gs_addon.core.camera import Camera

from .captures import FOLDER, read_capture, tiled
from .raster import best_of, view_of

# How many times as fast as Blender's own splats, by the number of cores.
TARGETS = {2: 20, 16: 15}
# Among other objects, a frame may take this many times as long as without splats, plus seconds.
MOST_RATIO, MOST_SECONDS = 1.5, 2.0
SAMPLES = 4


def _capture(name: str) -> Splats:
    if name == "room":  # eight of them, which is as many splats as the garden has
        room = gs_addon.read(FOLDER / "room.sog")
        return tiled(room, 8 * len(room))
    return read_capture(name)


def set_up(camera: Camera) -> Any:
    """An empty scene with this camera."""
    import bpy
    from mathutils import Matrix

    bpy.ops.wm.read_factory_settings(use_empty=True)
    scene = bpy.context.scene
    scene.render.engine = "CYCLES"
    scene.cycles.samples, scene.cycles.use_denoising = 1, False
    bpy.ops.object.camera_add()
    scene.camera = bpy.context.object
    to_world = np.linalg.inv(camera.world_to_view) @ np.diag([1, -1, -1, 1])
    scene.camera.matrix_world = Matrix(to_world.tolist())
    scene.camera.data.lens = 36 * camera.fx / camera.width
    return scene


def _add(
    scene: Any, primitive: Callable[..., object], x: float, size: float, shader: str, output: str
) -> Any:
    """An object in front of the camera, with a material of one shader."""
    import bpy

    primitive(location=(x, 0, -2))
    obj, material = bpy.context.object, bpy.data.materials.new(shader)
    obj.parent, obj.scale = scene.camera, (size,) * 3
    obj.data.materials.append(material)
    material.node_tree.links.clear()
    node = material.node_tree.nodes.new(f"ShaderNode{shader}")
    material.node_tree.links.new(
        node.outputs[0], material.node_tree.nodes["Material Output"].inputs[output]
    )
    return node


def _alone() -> None:
    import bpy

    from gs_addon.blender import cloud, compat

    cores = pool.worker_count()
    for name in ("playbot", "garden", "room"):
        scene = set_up(view_of(name))
        empty = best_of(bpy.ops.render.render)
        obj = cloud.new_object(name, _capture(name), scene.collection)
        first = best_of(bpy.ops.render.render, 1) - empty
        ours = best_of(bpy.ops.render.render) - empty
        line = f"{name}: empty {empty:.2f} s, we add {ours:.3f} s ({first:.2f} s the first time)"
        if compat.HAS_NATIVE_SPLATS:
            obj.gaussian_splat.renderer = "BLENDER"
            native = best_of(bpy.ops.render.render, 1) - empty
            target = f"target: {TARGETS[cores]}" if cores in TARGETS else "no target"
            line += f", native adds {native:.1f} s: {native / ours:.1f}× ({cores} cores, {target})"
        print(line, flush=True)


def _among_others() -> None:
    """The garden with a mesh, then also a glass ball, then also fog."""
    import bpy

    from gs_addon.blender import cloud

    scene, add = set_up(view_of("garden")), bpy.ops.mesh
    scene.cycles.samples, scene.frame_end = SAMPLES, 2
    scene.render.filepath, scene.render.image_settings.file_format = f"{bpy.app.tempdir}/#", "BMP"
    bpy.ops.object.light_add(type="SUN", rotation=scene.camera.rotation_euler)
    obj = cloud.new_object("garden", _capture("garden"), scene.collection)
    for _ in range(3):  # the allocator keeps more after the first
        bpy.ops.render.render()
    before = _peak_megabytes()  # with the capture alone
    for name, arguments, inputs in (
        ("mesh", (add.primitive_monkey_add, -0.4, 0.3, "BsdfPrincipled", "Surface"), {}),
        (
            "glass",
            (add.primitive_uv_sphere_add, 0.5, 0.3, "BsdfGlass", "Surface"),
            {"Roughness": 0},
        ),
        ("fog", (add.primitive_cube_add, 0, 20, "VolumeScatter", "Volume"), {"Density": 0.02}),
    ):
        node = _add(scene, *arguments)
        for key, value in inputs.items():
            node.inputs[key].default_value = value
        obj.hide_render = True
        without = best_of(bpy.ops.render.render, 1)
        obj.hide_render = False
        first = best_of(bpy.ops.render.render, 1 if name == "fog" else 2)  # past compiling
        later = best_of(lambda: bpy.ops.render.render(animation=True), 1) - first
        print(
            f"garden and {name}, {SAMPLES} samples: {without:.1f} s without, {first:.1f} s with "
            f"(target: {MOST_RATIO * without + MOST_SECONDS:.1f} s), {later:.1f} s a later frame; "
            f"peak memory is up {_peak_megabytes() - before:.0f} MB",
            flush=True,
        )


def _peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000


def main() -> None:
    gs_addon.register()
    _among_others()
    _alone()
