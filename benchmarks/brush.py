"""Strokes of the repair brush on the garden at 1920×1080, from the mouse to the finished frame.

A frame is the brush's step, Blender's update, and a frame as the `viewport` benchmark draws it. It
needs bpy 5.3 and a real GPU. GS_BRUSH_SPLATS asks for another number of splats.
"""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import bpy
import gpu
import numpy as np

import gs_addon
from gs_addon.blender import cloud, previews
from gs_addon.blender.tools import base
from gs_addon.blender.tools.brush import Brushing
from gs_addon.blender.viewport import options
from gs_addon.draw.renderer import ViewportRenderer
from gs_addon.draw.resources import GpuResources
from gs_addon.edit.brush_view import BrushView

from .viewport import SCENES, Bench, garden, orbit

_RADIUS = 60  # pixels
_STEPS = int(os.environ.get("GS_BRUSH_STEPS", "60"))


def stroke(bench: Bench, obj: bpy.types.Object, mode: str, row: int, steps: int) -> str:
    """Drag across the picture at this row of pixels, as the modal operator does."""
    viewpoint, budget = next(orbit(bench.scene)), options.budget(bpy.context.scene)
    renderer, settings = bench.renderer, bpy.context.window_manager.gaussian_splat_brush
    atlas, settings.mode = renderer.resources.atlas, mode
    move = np.eye(4)
    move[1, 3] = 0.5

    started = time.perf_counter()
    shown = base.unmodified(bpy.context, obj)
    view, brushing = BrushView(shown, viewpoint.camera, _RADIUS), Brushing(shown, settings, move)
    start = time.perf_counter() - started
    path, seconds, uploaded = np.linspace((100, row), (1800, row), steps + 1), [], 0
    for step in range(steps):
        started, uploaded = time.perf_counter(), atlas.uploaded_bytes
        brushing.add(view.dabs_along(path[step : step + 2]))
        previews.show(obj, brushing.preview)
        bench.frame(viewpoint, budget)
        seconds.append(time.perf_counter() - started)
    last_step, uploaded = atlas.uploaded_bytes - uploaded, atlas.uploaded_bytes

    started = time.perf_counter()
    previews.show(obj, None)
    brushing.commit(obj)
    bench.frame(viewpoint, budget)
    blocked = time.perf_counter() - started
    bench.rest_ms(viewpoint, budget)
    median, slow = np.percentile(seconds, [50, 95])
    return (
        f"  {mode.title():6} starts in {start:.2f} s, runs at {1 / median:.0f} frames a second "
        f"({1 / slow:.0f} at 95 %), and uploads {last_step / 1e6:.2f} MB in its last step.\n"
        f"         Its end takes {blocked:.2f} s and uploads "
        f"{(atlas.uploaded_bytes - uploaded) / 1e6:.2f} MB"
    )


def main() -> None:
    gpu.init()
    gs_addon.register()
    print(gpu.platform.renderer_get(), gpu.platform.backend_type_get(), bpy.app.version_string)
    bench = Bench(SCENES["garden path"])
    splats = garden(int(os.environ.get("GS_BRUSH_SPLATS", "0")))
    obj = cloud.new_object("garden", splats, bpy.context.collection)
    bpy.app.handlers.depsgraph_update_post.append(lambda _, g: bench.scene_cache.note_updates(g))
    with ThreadPoolExecutor(1) as worker:
        bench.renderer = ViewportRenderer(GpuResources(), worker)
        bench.rest_ms(next(orbit(bench.scene)), options.budget(bpy.context.scene))
        whole = bench.renderer.resources.atlas.uploaded_bytes
        print(f"{len(splats):,} splats in {whole / 1e6:.0f} MB. Target: 30 frames a second")
        stroke(bench, obj, "CLONE", 1000, steps=2)  # which compiles
        bench.orbit_ms(30)  # after so long a wait, the card starts at its idle clock
        bench.rest_ms(next(orbit(bench.scene)), options.budget(bpy.context.scene))
        for mode, row in (("PAINT", 600), ("ERASE", 750), ("CLONE", 900)):
            print(stroke(bench, obj, mode, row, _STEPS))
