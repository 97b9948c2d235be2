"""Relighting: the twin test for each kind of lamp, and the time that four lamps take."""

import sys
import time
from pathlib import Path

import numpy as np

import gs_addon
from gs_addon.compositing.view_tables import srgb_transform
from gs_addon.core.instance import Instance
from gs_addon.lighting import sky
from gs_addon.lighting.map_cameras import middle_of
from gs_addon.lighting.relighter import Relighter
from gs_addon.lighting.scene import POINT, SUN, Capture, Colours, Lamp, LitScene, Response, Viewer

from .captures import read_capture


def time_lamps(name: str) -> None:
    splats, srgb = read_capture(name), srgb_transform(np.eye(3))
    colours, (middle, distances) = Colours(*srgb, srgb.to_linear), middle_of(splats.means)
    up = np.array([0, 0, 1] if name == "garden" else [0, -1, 0])

    def near(x: float, y: float) -> tuple[float, float, float]:
        offset = np.median(distances) * (0.3 * up + (x, 0, 0) + y * np.cross(up, (1, 0, 0)))
        return tuple((middle + offset).tolist())

    lamps = [Lamp(SUN, (1, 1, 1), axis=tuple(0.8 * up + (0.6, 0, 0)), radius=0.005)]
    lamps += [Lamp(POINT, (99, 99, 99), near(x, 0.2), radius=0.1) for x in (-0.4, 0, 0.4)]
    moved = [*lamps[:3], lamps[3]._replace(position=near(0.3, 0))]
    world = sky.suns_of(sky.even_directions(4096), np.ones((4096, 3)))
    relighter = Relighter()
    for label, lit_by, suns, eye, cloud in (
        ("", lamps, [], near(0, -1), splats[::100]),  # loads the kernels
        ("first frame (target for the garden: 3 s)", lamps, [], near(0, -1), splats),
        ("nothing has moved", lamps, [], near(0, -1), splats),
        ("the camera has moved (target: 1 s)", lamps, [], near(0.1, -1), splats),
        ("a lamp has moved (target: 1 s)", moved, [], near(0.1, -1), splats),
        ("a world is added", moved, world, near(0.1, -1), splats),
    ):
        scene = LitScene({0: Capture(Instance(cloud), Response(0.05, 1), 0)}, lit_by, suns)
        wall, processor = time.perf_counter(), time.process_time()
        relighter.relit(scene, Viewer(eye), colours)
        wall, processor = time.perf_counter() - wall, time.process_time() - processor
        if label:
            print(f"{name}, {label}: {wall:.2f} s, {processor:.2f} s of processor time")


def main() -> None:
    import bpy

    for name in ("playbot", "garden"):
        time_lamps(name)
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
    import lit_twin
    from support import psnr

    gs_addon.register()
    for name in lit_twin.LIGHTS:
        bpy.ops.wm.read_factory_settings(use_empty=True)
        print(f"Twin, {name}: {psnr(*lit_twin.pictures(bpy, name)):.1f} dB (target: 30)")
