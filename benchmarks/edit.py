"""Reduce beside splat-transform's two decimations, and every tool on the garden in Blender."""

import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

import gs_addon
from gs_addon import Splats, raster
from gs_addon.core.camera import Camera
from gs_addon.core.instance import Instance
from gs_addon.core.metrics import psnr
from gs_addon.core.transform import join
from gs_addon.core.viewpoints import orbit
from gs_addon.formats.cameras import read_cameras
from tests.captures import FOLDER

from .captures import UP_AXES, read_capture

_MOST_ADAPTIVE = 2_000_000  # with more splats, splat-transform's adaptive decimation needs a GPU


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name in ("playbot", "garden"):
            compare_reductions(name, Path(folder))
    if importlib.util.find_spec("bpy"):
        time_tools()


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def compare_reductions(name: str, folder: Path) -> None:
    splats = replace(read_capture(name), up_axis=UP_AXES[name])
    listed = FOLDER.parents[1] / "reference" / name / "cameras.json"
    cameras = list(read_cameras(listed).values()) if listed.exists() else orbit(splats, 3)
    expected = [picture(splats, camera) for camera in cameras]

    def run(label: str, command: Callable[[Path, Path], list], parts: list[Splats]) -> None:
        took, results, busy = 0.0, [], -sum(os.times()[2:4])  # the children's
        for part in parts:
            gs_addon.write(part, folder / "in.ply")
            arguments = command(folder / "in.ply", folder / "out.ply")
            took += seconds(lambda a=arguments: subprocess.run(a, check=True, capture_output=True))
            results.append(gs_addon.read(folder / "out.ply"))
        result = join(results)
        scores = [psnr(picture(result, c), e) for c, e in zip(cameras, expected, strict=True)]
        each = ", ".join(f"{score:.1f}" for score in scores)
        times = f"{took:6.1f} s, {busy + sum(os.times()[2:4]):6.1f} s of CPU"
        print(f"  {label:44} {len(result):9,} {times} {np.mean(scores):5.1f} dB ({each})")

    def ours(source: Path, target: Path) -> list:
        return [sys.executable, "-m", "gs_addon", "convert", source, target, "--reduce", "25%"]

    print(f"{name} to a quarter, file to file. Target: 1 dB better and twice as fast as the best")
    gs_addon.write(splats[:1000], folder / "in.ply")
    subprocess.run(ours(folder / "in.ply", folder / "out.ply"), check=True, capture_output=True)
    run("gs-addon convert --reduce", ours, [splats])
    program = os.environ.get("SPLAT_TRANSFORM") or shutil.which("splat-transform")
    for option in ("--decimate", "--decimate-adaptive") if program else ():
        label, parts = f"splat-transform {option}", [splats]
        if option.endswith("adaptive") and len(splats) > _MOST_ADAPTIVE:
            low = splats.means[:, 1] < np.median(splats.means[:, 1])
            label, parts = f"{label}, halves", [splats[low], splats[~low]]
        run(label, lambda a, b, o=option: [program, "-w", "-g", "cpu", a, o, "25%", b], parts)


def picture(splats: Splats, camera: Camera) -> np.ndarray:
    return raster.render([Instance(splats)], camera)[..., :3].clip(0, 1)


def time_tools() -> None:
    import bpy
    import gpu

    if not hasattr(gpu, "init"):
        print("Timing the tools needs bpy 5.2 or later, to aim a view without a window")
        return
    gpu.init()
    gs_addon.register()
    garden = read_capture("garden")
    run_tools(garden[::200], report=lambda *_: None)  # compiles
    print(f"Tools on {len(garden):,} splats in Blender {bpy.app.version_string}")
    print("Target: 0.2 s for a selection, a few seconds for the rest")
    run_tools(garden, report=lambda name, took: print(f"  {name:28} {took:6.2f} s"))
    gs_addon.unregister()


def run_tools(splats: Splats, report: Callable[[str, float], object]) -> None:
    import bpy
    from mathutils import Euler

    from gs_addon.blender import cloud

    bpy.ops.wm.read_homefile(use_empty=True)
    obj = cloud.new_object("garden", splats, bpy.context.collection)
    obj.select_set(True)
    bpy.context.view_layer.objects.active = obj
    bpy.context.scene.cursor.location = 4.8, -35, 1
    area = next(area for area in bpy.context.screen.areas if area.type == "VIEW_3D")
    region, view = area.regions[-1], area.spaces.active.region_3d
    view.view_location, view.view_rotation = (4.8, -30, 0), Euler((1.3, 0, 0)).to_quaternion()
    view.view_distance = 9
    view.update()
    ops = bpy.ops.object
    bpy.context.view_layer.update()

    def gesture(shape: str, through: bool) -> None:
        corners = [(0.1, 0.1), (0.9, 0.2), (0.8, 0.9), (0.2, 0.7)]
        path = [
            {"name": "", "loc": (x * region.width, y * region.height), "time": 0}
            for x, y in corners
        ]
        with bpy.context.temp_override(area=area, region=region):
            ops.gaussian_splat_select_region(shape=shape, through=through, path=path)

    selections = {
        "box, surface": lambda: gesture("BOX", False),
        "box, through": lambda: gesture("BOX", True),
        "lasso, surface": lambda: gesture("LASSO", False),
        "brush stroke, surface": lambda: gesture("BRUSH", False),
        "connected": ops.gaussian_splat_select_connected,
        "colour": ops.gaussian_splat_select_color,
        "size": ops.gaussian_splat_select_size,
        "opacity": ops.gaussian_splat_select_opacity,
    }
    for name, select in selections.items():
        report(f"select: {name}", float(np.median([seconds(select) for _ in range(5)])))
    tools = {
        "delete": ops.gaussian_splat_delete,
        "level": ops.gaussian_splat_level,
        "Apply Transform": ops.transform_apply,
        "remove floaters": ops.gaussian_splat_remove_floaters,
        "proxy mesh": ops.gaussian_splat_proxy,
        "light from capture": ops.gaussian_splat_light,
        "add and apply a crop": lambda: (
            ops.gaussian_splat_crop_add(),
            ops.gaussian_splat_crop_apply(),
        ),
        "reduce to a quarter": ops.gaussian_splat_reduce,
    }
    for name, tool in tools.items():
        report(name, seconds(tool))


if __name__ == "__main__":
    main()
