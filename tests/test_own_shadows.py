"""The shadows that a capture casts on itself: no light in a closed room, and none of them spots."""

from dataclasses import replace
from itertools import product

import lit_twin
import numpy as np
import pytest
from lit_twin import box
from support import data_path, look_at, random_splats

from gs_addon import raster, read
from gs_addon.compositing.view_tables import srgb_transform
from gs_addon.core.instance import Instance
from gs_addon.core.transform import join
from gs_addon.lighting import constants, relighter, sky
from gs_addon.lighting.pixel_light import light_pixels
from gs_addon.lighting.scene import (
    POINT,
    SUN,
    Capture,
    Colours,
    Lamp,
    LitScene,
    Mesh,
    MeshCaster,
    Response,
    Viewer,
)
from gs_addon.raster.rasterizer import Rasterizer

SRGB = srgb_transform(np.eye(3))
COLOURS = Colours(*SRGB, SRGB.to_linear)
WORLD = sky.suns_of(sky.even_directions(999), np.ones((999, 3)))


def sun(*direction):
    """It leaves a surface that faces it its own colour."""
    return Lamp(SUN, (np.pi,) * 3, axis=tuple(direction / np.linalg.norm(direction)), radius=0.005)


def light_in(splats, camera, lamps=(), world=(), meshes=()):
    """The (height, width) light that a picture shows, as a share of the splats' colour."""
    scene = LitScene({0: Capture(Instance(splats), Response(0, 1), 0)}, lamps, world, meshes)
    relit = [relighter.Relighter().relit(scene, Viewer(tuple(camera.eye)), COLOURS)[0]]
    picture = raster.render(relit, camera)
    depth = np.full(picture.shape[:2], np.inf, "f")
    light_pixels(relit, camera, False, Rasterizer(), [(picture, depth)])
    colours = np.vstack([picture[..., :3].reshape(-1, 3), lit_twin.COLOUR], dtype="f")
    SRGB.to_linear(colours)
    return (colours[:-1, 0] / colours[-1, 0]).reshape(depth.shape)


@pytest.mark.parametrize(
    ("lamps", "world", "most"),
    [
        ([sun(-0.6, 0.4, 0.6)], (), 1e-4),
        ([sun(0.5, -0.2, 0.7)._replace(radius=0.05)], (), 1e-4),
        ([Lamp(POINT, (400, 400, 400), (-3, 2, 3.5), radius=0.05)], (), 1e-4),
        ((), WORLD, 1e-3),
    ],
)
def test_no_light_comes_into_a_closed_room(lamps, world, most):
    room = box((-2, -1.5, 0), (2, 1.5, 2.5), 0.04)
    inside = look_at((1.6, -1.2, 1.3), (-2, 1, 1.2), focal=90.0)
    assert light_in(room, inside, lamps, world).mean() < most


@pytest.mark.parametrize(
    ("lamps", "world"),
    [([sun(-0.6, 0.4, 0.6)._replace(radius=radius)], ()) for radius in (0.005, 0.1)]
    + [((), WORLD)],
)
def test_no_light_comes_into_a_room_of_meshes(lamps, world):
    corners = np.float32(list(product((-1, 1), repeat=3))) * 0.7 + np.float32(lit_twin.CENTRE)
    sides = [(0, 1, 3, 2), (4, 5, 7, 6), (0, 1, 5, 4), (2, 3, 7, 6), (0, 2, 6, 4), (1, 3, 7, 5)]
    room = Mesh(corners, np.int32(sides)[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3), 0)
    camera = look_at((0, -2, 2), lit_twin.CENTRE, focal=150.0)
    inputs = lit_twin.ball(), camera, lamps, world
    assert light_in(*inputs).max() > 0.5
    assert light_in(*inputs, [MeshCaster(room, np.eye(4), "room")]).max() < 0.005


def test_a_real_ceiling_has_no_dark_streaks_where_it_is_seen_edge_on():
    """Some of its normals then face away from the viewer."""
    room = read(data_path("data/captures/room.sog"))
    room = replace(room, sh=np.broadcast_to(lit_twin.sheet(1).sh, (len(room), 1, 3)))
    camera = look_at((3, -1, 0.7), (-4, -2.9, 2.25), width=180, height=20, focal=650.0)
    light = light_in(room, camera, [Lamp(POINT, (70, 70, 70), (-2.5, -3, 1.2), radius=0.09)])
    assert light.min() > 0.15 * np.median(light)


def test_a_low_kerb_has_a_shadow_from_its_foot_on():
    """It is 3 cm high, so the shadow is 9 cm long. A pixel is 5 mm."""
    floor = lit_twin.sheet(300)
    kerb = box((-0.02, -0.5, 0), (0, 0.5, 0.03), 0.01)
    above = look_at((0, -1e-3, 2), width=80, height=40, focal=400.0)
    light = light_in(join([floor, kerb]), above, [sun(-3, 0, 1)]).mean(axis=0) * 10**0.5
    assert light[44:55].max() < 0.1
    assert np.allclose(light[np.r_[:30, 68:80]], 1, atol=0.1)  # as from normals within 2 degrees


@pytest.mark.parametrize("height", [1.5, 2, 2.3, 2.6])
def test_a_penumbra_fades_out_however_near_the_lamp_its_caster_is(height):
    floor, normals = lit_twin.sheet(100), sky.even_directions(2000)
    ball = lit_twin.discs((0, 0, height) + 0.12 * normals, normals, 0.007)
    above = look_at((0, -1e-3, 1), width=240, height=8, focal=70.0)
    lamps = [Lamp(POINT, (30, 30, 30), (0, 0, 3), radius=0.15)]
    light = light_in(join([floor, ball]), above, lamps) / light_in(floor, above, lamps)
    assert light.min() < 0.5 and np.abs(np.diff(light)).max() < 0.15


def test_a_mesh_by_the_lamp_leaves_the_penumbra_of_a_thin_one_whole():
    def strip(left, right, height, name):
        corners = np.float32(list(product((left, right), (-0.3, 0.3), [height])))
        return MeshCaster(Mesh(corners, np.int32([(0, 1, 3), (0, 3, 2)]), name), np.eye(4), name)

    rod, shade = strip(-0.02, 0.02, 1, "rod"), strip(0.25, 0.3, 2.6, "shade")
    above = look_at((0, -1e-3, 0.5), width=60, height=20, focal=100.0)
    inputs = lit_twin.sheet(100), above, [Lamp(POINT, (110, 110, 110), (0, 0, 3), radius=0.1)], ()
    alone = light_in(*inputs, [rod])
    assert alone.min() < 0.5 and np.abs(light_in(*inputs, [rod, shade]) - alone).max() < 0.1


def test_splats_that_stand_for_others_cast_no_spots(monkeypatch):
    floor = lit_twin.sheet(200)
    inputs = (
        replace(floor, quats=random_splats(len(floor)).quats),
        look_at((0, -1, 2)),
        [sun(1, 0, 1)],
    )
    of_all = light_in(*inputs)
    monkeypatch.setattr(constants, "LAMP_CASTERS", 3000)
    assert np.percentile(light_in(*inputs) / of_all, 1) > 0.9


@pytest.mark.parametrize("side", [25, 100])
def test_a_floor_whose_trained_normals_lean_does_not_shade_itself(side):
    floor, normal, lamp = lit_twin.sheet(side), (0, 0.28, 0.96), sun(0.5, 0.4, 0.75)
    fields = zip(("nx", "ny", "nz"), normal, strict=True)
    floor = replace(floor, extras={name: np.full(len(floor), v, "f") for name, v in fields})
    light = light_in(floor, look_at((0, -2, 2), focal=250.0), [lamp])
    assert np.allclose(light, np.dot(normal, lamp.axis), atol=0.03)
