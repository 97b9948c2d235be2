"""The kernels of lighting, without Blender."""

from dataclasses import replace

import lit_twin
import numpy as np
import pytest
from support import random_splats

from gs_addon.compositing.view_tables import srgb_transform
from gs_addon.core.harmonics import colour_of
from gs_addon.core.instance import Instance
from gs_addon.lighting import relighter
from gs_addon.lighting import shadow_finder as finder
from gs_addon.lighting.scene import POINT, SUN, Capture, Colours, Lamp, LitScene, Response, Viewer
from gs_addon.lighting.surface import surface_of

SRGB = srgb_transform(np.eye(3))
INPUTS = Viewer((0, -4, 4)), Colours(*SRGB, SRGB.to_linear)
LAMPS = [Lamp(SUN, (1, 1, 1), radius=0.1), Lamp(POINT, (50, 50, 50), (0, 0, 3))]


def scene_of(splats, lamps=LAMPS):
    return LitScene({0: Capture(Instance(splats), Response(0.5, 1, 0.3, 0.5), 0)}, lamps)


def test_normals_come_from_the_neighbourhood():
    ball = lit_twin.ball()
    surface = surface_of(replace(ball, scales=np.full_like(ball.scales, 0.005)))
    radial = (surface.points - lit_twin.CENTRE) / (0.985 * lit_twin.RADIUS)
    assert np.abs((surface.normals * radial).sum(axis=1)).min() > np.cos(np.radians(5))
    assert surface.flatness.min() > 0.99


@pytest.mark.parametrize(("thickness", "is_flat"), [(0.004, False), (0, True)])
def test_a_strip_counts_as_a_surface_only_if_it_is_thin(thickness, is_flat):
    """Trainers fill an object's edge with long splats, in a wedge that is of neither face."""
    means = np.random.default_rng(0).normal(0, (1, 0.007, thickness), (2000, 3))
    strip = lit_twin.discs(means, np.tile((0.0, 0, 1), (2000, 1)), 0.001)
    surface = surface_of(replace(strip, scales=strip.scales * (50, 1, 1)))
    assert abs(np.median(surface.flatness) - is_flat) < 0.1


def test_light_does_not_come_through_a_fuzzy_wall():
    wall = lit_twin.sheet(100)
    wall = replace(wall, scales=wall.scales * (1, 1, 0) + (0, 0, 0.075))
    assert 0.5 < np.median(surface_of(wall).flatness) < 0.95
    below = Lamp(SUN, (3, 3, 3), axis=(0, 0, -1))
    scene = LitScene({0: Capture(Instance(wall), Response(0, 1), 0)}, [below])
    relit = relighter.Relighter().relit(scene, *INPUTS)[0].splats
    assert np.median(colour_of(relit.sh[:, 0])) < 0.01


def test_only_what_has_changed_is_worked_out_again(monkeypatch):
    splats, kept, lit, real = lit_twin.sheet(20), relighter.Relighter(), [], finder.cameras
    first = kept.relit(scene_of(splats), *INPUTS)[0].splats
    monkeypatch.setattr(finder, "cameras", lambda *args: lit.append(args[1]) or real(*args))
    assert kept.relit(scene_of(splats), *INPUTS)[0].splats is first
    lamps = [LAMPS[0]._replace(power=(2, 0, 0)), LAMPS[1]._replace(position=(1, 0, 3))]
    assert kept.relit(scene_of(splats, lamps), *INPUTS)[0].splats is not first
    assert lit == lamps[1:]


@pytest.mark.parametrize("field", ["means", "scales", "quats", "opacities"])
@pytest.mark.parametrize("value", [0, np.nan, np.inf, 1e30])
@pytest.mark.parametrize("rows", [slice(0, 1), slice(None)])
def test_bad_splats_spoil_no_colours(field, value, rows):
    splats = random_splats(300)
    values = getattr(splats, field).copy()
    values[rows] = value
    relit = relighter.Relighter().relit(scene_of(replace(splats, **{field: values})), *INPUTS)
    assert np.isfinite(relit[0].splats.sh).all()
