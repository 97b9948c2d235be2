"""Fitting on the processor: the cost of a step, and the quality of each of its three uses.

`python -m benchmarks.fit [steps|photos|refit|bake]` runs one part; all take about 15 minutes. The
bake needs bpy.
"""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

import gs_addon
from gs_addon import Splats, fit, raster
from gs_addon.core import camera_placement, pool
from gs_addon.core.arrays import Array
from gs_addon.core.camera import Camera
from gs_addon.core.camera_placement import orbit
from gs_addon.core.instance import Instance
from gs_addon.core.morton import morton_order

from .captures import read_capture

_NO_POINTS = np.empty((0, 3))


@contextmanager
def _timed(name: str) -> Iterator[None]:
    before = os.times()
    yield
    spent = np.subtract(os.times(), before)
    print(f"{name}: {spent[4]:.0f} s ({spent[:4].sum():.0f} s of processor time)", flush=True)


def _pictures(splats: Splats, cameras: list[Camera]) -> list[fit.Target]:
    return [fit.Target.of(c, raster.render([Instance.as_trained(splats)], c)) for c in cameras]


def _unseen_sides(count: int) -> Array:
    sides = np.random.default_rng(1).normal(size=(count, 3))
    return sides / np.linalg.norm(sides, axis=1, keepdims=True)


def steps() -> None:
    print(f"A step with degree 3 on {pool.worker_count()} cores (target: at most 4 frames)")
    for name, count, size in (
        ("plant", 20_000, 128),
        ("plant", 5_000, 800),
        ("plant", 50_000, 400),
        ("playbot", 125_000, 800),
        ("playbot", 500_000, 1600),
    ):
        splats = read_capture(name)
        splats = splats[morton_order(splats.means)[np.arange(count) * len(splats) // count]]
        cameras = [
            camera_placement.framing(splats.means, side, size)
            for side in camera_placement.fibonacci_sphere(8)
        ]
        splats = replace(
            splats, sh=np.pad(splats.sh, ((0, 0), (0, 16 - splats.sh.shape[1]), (0, 0)))
        )
        trainer = fit.Trainer(splats, _pictures(splats, cameras), fit.Settings(polish=True))
        seconds = []
        for camera in cameras * 5:
            live = trainer.splats()
            began = time.perf_counter()
            raster.render([Instance.as_trained(live)], camera)
            drawn = time.perf_counter()
            trainer.step()
            seconds.append((drawn - began, time.perf_counter() - drawn))
        frame, step = np.median(seconds, axis=0)
        job = f"{count:,} splats at {size}x{size}"
        print(f"  {job:30} {1 / step:6.1f} steps/s, {step / frame:.1f} frames a step", flush=True)


def photos() -> None:
    plant = read_capture("plant")
    sides = [*camera_placement.fibonacci_sphere(40), *_unseen_sides(10)]
    pictures = _pictures(
        plant, [camera_placement.framing(plant.means, side, 128) for side in sides]
    )
    targets = [replace(picture, has_alpha=False) for picture in pictures[:40]]
    settings = fit.Settings(steps=2000)
    with _timed("The plant from random points, 40 views, 2,000 steps"):
        start = fit.from_photos(targets, _NO_POINTS, _NO_POINTS, settings)
        splats = fit.Trainer(start, targets, settings).run()
    psnr, ssim = fit.score(splats, pictures[40:])
    print(f"  {psnr:.1f} dB, SSIM {ssim:.3f}, {len(splats):,} splats (target: 30 dB in a minute)")


def refit() -> None:
    from gs_addon.edit.reduce import reduced

    playbot = read_capture("playbot")
    smaller = reduced(playbot, len(playbot) // 4)
    with _timed("Refitting a quarter of playbot"):
        refitted = fit.refit(smaller, playbot, device="cpu")
    pictures = _pictures(playbot, orbit(playbot, 9))
    before, after = (fit.score(splats, pictures)[0] for splats in (smaller, refitted))
    print(f"  {after:.1f} dB, against {before:.1f} dB for Reduce alone (target: 3 dB more)")


def _glazed_monkey(bpy: Any) -> Any:
    """Lettering and a fine grid under sharp highlights, in Cycles with its denoiser."""
    scene = bpy.context.scene
    scene.render.engine = "CYCLES"
    scene.world = bpy.data.worlds.new("Sky")
    scene.world.color = (0.3, 0.33, 0.4)
    for location, watts in (((3, -4, 4), 1500), ((-4, 2, 1), 600)):
        bpy.ops.object.light_add(type="POINT", location=location)
        bpy.context.object.data.energy, bpy.context.object.data.shadow_soft_size = watts, 0.7
    if scene.world.node_tree:
        scene.world.node_tree.nodes["Background"].inputs[0].default_value[:3] = scene.world.color
    bpy.ops.mesh.primitive_monkey_add()
    bpy.ops.object.shade_smooth()
    monkey = bpy.context.object
    monkey.modifiers.new("Smooth", "SUBSURF").render_levels = 3
    material = bpy.data.materials.new("Glaze")
    if not material.node_tree:
        material.use_nodes = True
    nodes = material.node_tree.nodes
    texture, surface = nodes.new("ShaderNodeTexImage"), nodes["Principled BSDF"]
    texture.image = bpy.data.images.new("Grid", 1024, 1024)
    texture.image.generated_type = "COLOR_GRID"
    surface.inputs["Roughness"].default_value = 0.25
    material.node_tree.links.new(texture.outputs["Color"], surface.inputs["Base Color"])
    monkey.data.materials.append(material)
    return monkey


def bake() -> None:
    """The operator's own stages with its defaults, so that two fits can share the renders."""
    import bpy

    from gs_addon.blender.bake import subject, training_views

    bpy.ops.wm.read_factory_settings(use_empty=True)
    gs_addon.register()
    options = bpy.ops.object.gaussian_splat_bake.get_rna_type().properties
    count, size, samples, step_count, budget = (
        options[name].default for name in ("views", "resolution", "samples", "steps", "max_splats")
    )
    objects, points = subject.enclosing_points(bpy.context, [_glazed_monkey(bpy)])
    settings = fit.Settings(step_count, budget, opacity_resets=False)
    with _timed(f"Baking a textured, glossy object: {count} renders at {size}x{size}"):
        cameras = subject.cameras_around(points, count, size, from_below=True)
        renders = training_views.TrainingViewRenderer(
            bpy.context, objects, cameras, samples
        ).render()
        targets, start = fit.from_renders(renders, count, np.zeros(3), settings)
    cameras = [camera_placement.framing(points, side, size) for side in _unseen_sides(8)]
    renders = training_views.TrainingViewRenderer(
        bpy.context, objects, cameras, 4 * samples
    ).render()
    unseen = [fit.Target.of(camera, rgba) for camera, rgba, _ in renders]
    for is_on, target in ((True, "33 dB in ten minutes in all"), (False, "clearly worse")):
        with _timed(f"{step_count:,} steps, density control {'on' if is_on else 'off'}"):
            splats = fit.Trainer(start, targets, replace(settings, density_control=is_on)).run()
        psnr, ssim = fit.score(splats, unseen)
        print(f"  {psnr:.1f} dB, SSIM {ssim:.3f}, {len(splats):,} splats (target: {target})")


def main() -> None:
    for part in (steps, photos, refit, bake):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()


if __name__ == "__main__":
    main()
