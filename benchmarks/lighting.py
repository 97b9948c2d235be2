"""Relighting: what it adds to a 1080p F12, and the twin test for each kind of lamp."""

import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

import gs_addon
from gs_addon import Splats

from .captures import read_capture
from .f12 import set_up
from .raster import view_of

FRAMES = "the first frame", "nothing moves", "the camera moves", "a lamp too", "all lamps too"
TARGETS = "targets for the garden with four lamps on two cores: 3 s, then 1 s"


def _frames(scene: Any) -> np.ndarray:
    """The (frames, 2) seconds of wall and processor time that an animation takes."""
    import bpy

    marks: list[tuple[float, float]] = []

    def mark(*_: object) -> None:
        marks.append((time.perf_counter(), time.process_time()))

    bpy.app.handlers.render_post.append(mark)
    mark()
    bpy.ops.render.render(animation=True)
    bpy.app.handlers.render_post.remove(mark)
    return np.diff(marks, axis=0)


def _moving(obj: Any, start: int) -> None:
    for frame in range(start - 1, len(FRAMES) + 1):
        obj.location.x += 0.05
        obj.rotation_euler.y += 0.01
        for path in ("location", "rotation_euler"):
            obj.keyframe_insert(path, frame=frame)


def added_time(name: str, splats: Splats, case: str) -> np.ndarray:
    """A sun and three point lamps in front of the camera, and what `case` adds to them."""
    import bpy
    from mathutils import Vector

    from gs_addon.blender import cloud

    scene = set_up(view_of(name))
    scene.frame_end, scene.render.image_settings.file_format = len(FRAMES), "BMP"
    scene.render.filepath = f"{bpy.app.tempdir}/#"
    ahead = scene.camera.matrix_world
    reach = float(np.linalg.norm(np.median(splats.means[::100], axis=0) - ahead.translation))
    for index in range(4):
        place = ahead @ (Vector((0.3 * index - 0.6, 0.15, -0.7)) * reach)
        bpy.ops.object.light_add(type="POINT" if index else "SUN", location=place)
        bpy.context.object.data.shadow_soft_size = 0.1
        _moving(bpy.context.object, 4 if index == 1 else 5)
    if case != "four lamps":
        scene.world = bpy.data.worlds.new("World")
    if case == "Catch Shadows":
        place = ahead @ Vector((0, 0, -reach / 2))
        bpy.ops.mesh.primitive_monkey_add(size=0.1 * reach, location=place)
    _moving(scene.camera, 3)
    settings = cloud.new_object(name, splats, scene.collection).gaussian_splat
    bpy.ops.render.render()
    unlit = _frames(scene)
    if case == "Catch Shadows":
        settings.catch_shadows = 1
    else:
        settings.captured_light, settings.scene_light = 0.05, 1
    return _frames(scene) - unlit


def time_lamps(name: str, cases: tuple[str, ...]) -> None:
    splats = read_capture(name)
    for case in cases:
        print(f"{name}, {case}, seconds added ({TARGETS}):")
        for frame, (wall, processor) in zip(FRAMES, added_time(name, splats, case), strict=True):
            print(f"  {frame}: {wall:.2f}, and {processor:.2f} of processor time", flush=True)
        splats = splats[np.arange(len(splats))[::-1]]  # another cloud, whose surface is not known


def main() -> None:
    import bpy

    gs_addon.register()
    added_time("playbot", read_capture("playbot")[::100], "Catch Shadows")  # loads the kernels
    time_lamps("playbot", ("four lamps",))
    time_lamps("garden", ("four lamps", "four lamps and a world", "Catch Shadows"))
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
    import lit_twin
    from support import psnr

    for name in lit_twin.LIGHTS:
        bpy.ops.wm.read_factory_settings(use_empty=True)
        print(f"Twin, {name}: {psnr(*lit_twin.pictures(bpy, name)):.1f} dB (target: 30)")
