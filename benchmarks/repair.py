"""The repair tools on the garden: each operator from start to end."""

import time
from collections.abc import Callable

import bpy
import numpy as np
from mathutils import Matrix

import gs_addon
from gs_addon import Splats
from gs_addon.blender import cloud, selection
from gs_addon.blender.evaluated import Reader
from gs_addon.core.transform import transform_points

from .captures import read_capture

_SPOT = np.array([4, -33, -0.8])  # on the path
OPS = bpy.ops.object


def main() -> None:
    garden = read_capture("garden")
    print(f"The garden, {len(garden):,} splats. Target: a few seconds a tool")
    bpy.ops.wm.read_factory_settings(use_empty=True)
    gs_addon.register()
    time_tools(garden)
    time_alignment(garden)
    gs_addon.unregister()


def timed(label: str, work: Callable[[], object]) -> None:
    started, busy = time.perf_counter(), time.process_time()
    work()
    bpy.context.view_layer.update()
    took = time.perf_counter() - started
    print(f"  {label:36} {took:6.2f} s, {time.process_time() - busy:6.2f} s of CPU")


def add(splats: Splats) -> bpy.types.Object:
    obj = cloud.new_object("capture", splats, bpy.context.collection)
    obj.select_set(True)
    bpy.context.view_layer.objects.active = obj
    bpy.context.view_layer.update()
    return obj


def time_tools(garden: Splats) -> None:
    obj = add(garden)

    def select(radius: float) -> None:
        selection.put(obj, np.linalg.norm(cloud.splats_of(obj).means - _SPOT, axis=1) < radius)

    select(0.35)
    timed("Fill Hole", OPS.gaussian_splat_fill_hole)
    select(5)
    timed("Rotate", lambda: OPS.gaussian_splat_transform(rotation=(0, 0, 1)))
    timed("Duplicate", lambda: OPS.gaussian_splat_transform(duplicate=True))
    timed("Hide", OPS.gaussian_splat_hide)
    timed("Show Hidden", OPS.gaussian_splat_reveal)

    def time_frame(name: str) -> None:
        bpy.context.view_layer.update()
        obj.update_tag(refresh={"DATA"})
        read = Reader().instances
        timed(f"A frame of {name}", lambda: list(read(bpy.context.evaluated_depsgraph_get())))

    for effect in ("DISSOLVE", "REVEAL"):
        OPS.gaussian_splat_add_effect(group=effect)
        time_frame(effect.title())
        obj.modifiers.clear()
    bpy.ops.mesh.primitive_grid_add(x_subdivisions=64, y_subdivisions=64, size=100, location=_SPOT)
    obj.select_set(True)
    OPS.gaussian_splat_follow()
    time_frame("Follow Mesh")
    bpy.data.batch_remove(list(bpy.data.objects))


def time_alignment(garden: Splats) -> None:
    """Two parts that have no splat in common, one of them a tenth too large and 20° off."""
    y, lots = garden.means[:, 1], np.random.default_rng(0).random(len(garden))
    low, high = np.percentile(y, [35, 65])
    part = garden[(y > low) & (lots > 0.7)]
    moving, centre = add(part), Matrix.Translation(np.median(part.means, axis=0))
    add(garden[(y < high) & (lots < 0.6)])
    turn = Matrix.Rotation(np.radians(20), 4, "Z") @ Matrix.Scale(1.1, 4)
    moving.matrix_world = centre @ turn @ centre.inverted()
    timed("Align", OPS.gaussian_splat_align)
    shared = part.means[part.means[:, 1] < high]
    errors = np.linalg.norm(
        transform_points(shared, np.array(moving.matrix_world)) - shared, axis=1
    )
    angle = np.degrees(np.linalg.norm(moving.matrix_world.to_euler()))
    print(f"  Off by {angle:.3f}° and {1e3 * np.sqrt(np.mean(errors**2)):.1f} mm (0.2°, 10 mm)")
    timed("Align and blend", lambda: OPS.gaussian_splat_align(blend=True))
