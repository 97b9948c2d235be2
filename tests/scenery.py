"""Splat objects for the tests of the tools, and pictures of them."""

from dataclasses import replace

import f12
import numpy as np
from support import look_at, random_splats

from gs_addon import raster


def add(bpy, splats, name="capture", **properties):
    """A selected, active splat object."""
    obj = f12.add(bpy, splats, name)
    for key, value in properties.items():
        setattr(obj, key, value)
    obj.select_set(True)
    bpy.context.view_layer.objects.active = obj
    bpy.context.view_layer.update()
    return obj


def needles(count=300, degree=1, seed=0):
    """Long splats with strong harmonics, on which any missed turn shows."""
    splats = random_splats(count, degree, seed)
    return replace(splats, scales=splats.scales * (2.5, 0.3, 0.6))


def picture(bpy, camera=None):
    """All splats of the evaluated scene, over black."""
    from gs_addon.blender.evaluated import Reader

    found = Reader().instances(bpy.context.evaluated_depsgraph_get())
    return raster.render([instance for _, instance, *_ in found], camera or look_at((3, -5, 2)))[
        ..., :3
    ]


def splats_of(obj):
    from gs_addon.blender import cloud

    return cloud.splats_of(obj)


def read_splats(data):
    """A copy of a cloud's splats, without extra fields."""
    from gs_addon.blender.storage import Columns

    return Columns.of(data).read()


def sheet(side=60, extent=2.0, colour=0.6):
    """An opaque square of flat splats in the plane z = 0."""
    steps = np.linspace(-extent, extent, side)
    means = np.stack(np.meshgrid(steps, steps, [0.0]), axis=-1).reshape(-1, 3)
    count, size = len(means), 2 * extent / side
    return replace(
        random_splats(count, 0),
        means=means,
        scales=np.tile((size, size, size / 50), (count, 1)),
        quats=np.tile((1, 0, 0, 0), (count, 1)),
        opacities=np.full(count, 0.95),
        sh=np.full((count, 1, 3), (colour - 0.5) / 0.28209479),
        up_axis="Z",
    )


def landscape(count, hills=0.2):
    """Ground from -2 to 2, whose heights and colours repeat nowhere."""
    rng = np.random.default_rng(0)
    places, waves = rng.uniform(-2, 2, (count, 2)), rng.normal(size=(2, 4, 6)) * 3
    fields = np.sin(np.tensordot(places, waves, 1) + rng.uniform(0, 7, (4, 6))).mean(axis=2)
    return replace(
        random_splats(count, 0),
        means=np.column_stack([places, hills * fields[:, 3]]),
        scales=np.tile(np.array([5, 5, 1]) / count**0.5, (count, 1)),
        quats=np.tile((1, 0, 0, 0), (count, 1)),
        opacities=np.full(count, 0.9),
        sh=2 * fields[:, None, :3],
        up_axis="Z",
    )
