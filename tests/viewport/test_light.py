"""The shaders light splats as the kernels of a final frame do."""

import time
from dataclasses import replace

import lit_twin
import numpy as np
import pytest
from support import look_at, psnr, random_splats

from gs_addon import raster
from gs_addon.compositing.view_tables import srgb_transform
from gs_addon.core.harmonics import dc_of
from gs_addon.core.instance import Appearance, Instance
from gs_addon.lighting import constants, sky
from gs_addon.lighting.normals import normals
from gs_addon.lighting.pixel_light import light_pixels
from gs_addon.lighting.relighter import Relighter
from gs_addon.lighting.scene import (
    ELLIPSE,
    POINT,
    RECTANGLE,
    SUN,
    Capture,
    Colours,
    Lamp,
    LitScene,
    Mesh,
    MeshCaster,
    Response,
    Viewer,
    Volume,
)
from gs_addon.raster.rasterizer import Rasterizer

CAMERA = look_at(eye=(1.5, -4.5, 3.2), target=(0, 0, 0.2), width=96, height=72, focal=130.0)
SRGB = srgb_transform(np.eye(3))
COLOURS = Colours(*SRGB, SRGB.to_linear)
SHEET, BALL = lit_twin.sheet(60), lit_twin.ball(1500)
BALL = replace(BALL, sh=random_splats(len(BALL), degree=1).sh * 0.3)
SQUARE = Mesh(
    np.float32([(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)]),
    np.int32([(0, 1, 2), (0, 2, 3)]),
    0,
)
LIT = Response(0.1, 1, 0.4, 0.5)
AREA = {"across": (0.5, 0, 0), "along": (0, 0.3, 0), "radius": 0.4}
LAMPS = [
    Lamp(SUN, (0.5, 0.4, 0.3), axis=(-0.6, 0, 0.8), radius=0.05),
    Lamp(POINT, (5, 10, 20), (-0.5, -0.5, 0.5), radius=0.02, fog=(0.5, 0.2, 0)),
    Lamp(POINT, (90, 40, 10), (1, 1, 3), cone=0.9, blend=0.3),
    Lamp(RECTANGLE, (5, 15, 5), (-1, 1, 2), **AREA),
    Lamp(ELLIPSE, (9, 9, 9), (2, -1, 1.5), cone=1.5, **AREA),
]
SKY = sky.suns_of(sky.even_directions(999), np.ones((999, 3)) * (0.5, 0.7, 0.9))[:30:6]


def placed(x, y, z, size=1.0):
    return np.array([(size, 0, 0, x), (0, size, 0, y), (0, 0, size, z), (0, 0, 0, 1.0)])


def scene_of(response, lamps=LAMPS, height=0.8):
    instances = [
        Instance(SHEET),
        Instance(BALL, np.diag([-1, 1.2, 0.9, 1]), Appearance(exposure=0.3, contrast=1.2)),
    ]
    responses = response, response._replace(catch_shadows=0)
    captures = {n: Capture(replace(instances[n], light_key=n), responses[n], n) for n in (0, 1)}
    meshes = [
        MeshCaster(SQUARE, placed(0.8, -0.7, height, 0.4), "solid"),
        MeshCaster(
            replace(SQUARE, digest=1, opacity=(0.5, 0.2, 0.9)), placed(0.5, 1, 1, 0.6), "glass"
        ),
    ]
    box = tuple(map(tuple, placed(-1.5, -0.5, 0.3, 1.5)))
    smoke = Volume(np.random.default_rng(0).random((5, 4, 3), "f"), 0, (2, 1, 0.5), box, "smoke")
    return LitScene(captures, lamps, SKY, meshes, [smoke])


def inputs_of(scene, camera=CAMERA):
    from drawing import viewpoint_of

    from gs_addon.draw.draw_list import DrawList
    from gs_addon.draw.frame_inputs import CompositeParams, FrameInputs, SceneLight
    from gs_addon.draw.occluders import Occluders

    draw_list = DrawList(capture.instance for capture in scene.captures.values())
    view, light = viewpoint_of(camera), SceneLight(scene, COLOURS)
    return FrameInputs(draw_list, Occluders(), view, CompositeParams(), light)


def final_frame(scene, camera=CAMERA, has_pixel_light=True):
    relit = Relighter().relit(
        scene,
        Viewer.of(np.linalg.inv(camera.world_to_view) * (1, -1, -1, 1), camera.orthographic),
        COLOURS,
    )
    instances = [relit.get(key, each.instance) for key, each in scene.captures.items()]
    depth = np.full((camera.height, camera.width), np.inf, "f")
    picture = raster.render(instances, camera)
    if has_pixel_light:
        light_pixels(instances, camera, False, Rasterizer(), [(picture, depth)])
    return picture


@pytest.fixture(autouse=True)
def small_maps(monkeypatch):
    """A software driver is slow."""
    monkeypatch.setattr(constants, "LAMP_SIDE", 128)
    monkeypatch.setattr(constants, "SKY_RECEIVERS", 500)
    monkeypatch.setattr(constants, "FINE_SUN_SPLATS", 2000)


@pytest.fixture
def on_gpu(with_gpu):
    def run(work, blending="QUADS"):
        def with_rig():
            from drawing import Rig

            with (rig := Rig(blending)).worker:
                return work(rig)

        return with_gpu(with_rig)

    return run


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("response", "camera", "blending"),
    [
        (LIT, CAMERA, "QUADS"),
        slow(Response(catch_shadows=0.9), CAMERA, "TILES"),
        slow(LIT, replace(CAMERA, orthographic=True, fx=25.0, fy=25.0), "TILES"),
        slow(Response(0.3), CAMERA, "QUADS"),
    ],
)
def test_the_picture_is_that_of_a_final_frame(on_gpu, response, camera, blending):
    scene = scene_of(response)
    picture = on_gpu(lambda rig: rig.draw_inputs(inputs_of(scene, camera)), blending)
    unlit = raster.render([capture.instance for capture in scene.captures.values()], camera)
    assert psnr(picture, unlit) < 35 and psnr(picture, final_frame(scene, camera)) > 50


@pytest.mark.slow
def test_a_shadow_is_sharper_than_large_splats(on_gpu):
    floor = Capture(Instance(lit_twin.sheet(12), light_key=0), LIT, 0)
    scene = scene_of(LIT, LAMPS[:1])._replace(captures={0: floor}, sky=())
    picture = on_gpu(lambda rig: rig.draw_inputs(inputs_of(scene)))
    assert psnr(picture, final_frame(scene, has_pixel_light=False)) < 38
    assert psnr(picture, final_frame(scene)) > 50


@pytest.mark.slow
def test_the_corners_of_a_closed_room_are_dark(on_gpu):
    room = Instance(lit_twin.box((-2, -1.5, 0), (2, 1.5, 2.5), 0.08), light_key=0)
    sun = Lamp(SUN, (3, 3, 3), axis=(0.565, -0.226, 0.793), radius=0.05)
    scene = LitScene({0: Capture(room, Response(0, 1), 0)}, [sun])
    inside = look_at((1, -0.8, 1.3), (-2, 1, 1.2), width=96, height=72, focal=90.0)
    picture = on_gpu(lambda rig: rig.draw_inputs(inputs_of(scene, inside)))
    assert picture[..., 3].min() > 0.9 and picture[..., :3].max() < 0.08


@pytest.mark.slow
def test_a_back_end_without_group_memory_has_the_same_shadows(on_gpu, monkeypatch):
    def work(rig):
        from gs_addon.draw import tile_check

        monkeypatch.setattr(tile_check, "tiles_work", lambda: False)
        return rig.draw_inputs(inputs_of(scene))

    scene = scene_of(LIT, LAMPS[:2])._replace(sky=())
    assert psnr(on_gpu(work), final_frame(scene, has_pixel_light=False)) > 50


@pytest.mark.slow
def test_only_the_shadows_that_have_changed_are_found_again(on_gpu, monkeypatch):
    def work(rig):
        from gs_addon.draw.light import points

        runs, real, counts = [], points.run, []
        monkeypatch.setattr(points, "run", lambda *given: runs.append(real(*given)))
        for scene, camera in steps:
            rig.renderer.light.follow(inputs_of(scene, camera), may_wait=True)
            counts.append(len(runs))
            runs.clear()
        return counts

    first, moved = LAMPS[0]._replace(power=(1, 1, 1)), LAMPS[1]._replace(position=(0, 0, 2))
    steps = [
        (scene_of(LIT, LAMPS[:2]), CAMERA),
        (scene_of(Response(0.5, 2), [first, LAMPS[1]]), look_at()),
        (scene_of(LIT, [first, moved]), CAMERA),
        (scene_of(LIT, [first, moved], height=1), CAMERA),
    ]
    # For each of two captures: a lamp's visibility past splats, meshes and volumes, or all meshes'.
    assert on_gpu(work)[1:] == [0, 2 * 3, 2 * (2 + len(SKY))]


@pytest.mark.slow
def test_bad_splats_spoil_no_others(on_gpu):
    means, scales = SHEET.means.copy(), SHEET.scales.copy()
    means[:3, 0], scales[3:6, 0] = (np.nan, np.inf, -np.inf), (np.nan, np.inf, 0)
    scenes = [
        LitScene({0: Capture(Instance(splats, light_key=0), LIT, 0)}, LAMPS[:2], SKY[:1])
        for splats in (SHEET, replace(SHEET, means=means, scales=scales))
    ]
    assert psnr(*on_gpu(lambda rig: [rig.draw_inputs(inputs_of(each)) for each in scenes])) > 40


def test_the_normals_display_has_those_of_the_normal_pass(on_gpu):
    ball = Instance(BALL, np.diag([-1, 1.5, 1, 1.0]), Appearance(display="NORMALS"))
    coloured = replace(BALL, sh=dc_of(0.5 + 0.5 * normals([ball], CAMERA))[:, None])
    wanted = raster.render([Instance(coloured, ball.object_to_world)], CAMERA)
    assert psnr(on_gpu(lambda rig: rig.draw([ball], CAMERA)), wanted) > 50


@pytest.mark.slow
def test_pixels_are_lit_across_several_passes(on_gpu, monkeypatch):
    def work(rig):
        from gs_addon.draw import sorter

        monkeypatch.setattr(sorter, "PAGE_HEIGHT", 1)
        rig.resources.tiles.rows_at_once = 2
        return rig.draw_inputs(inputs_of(scene))

    scene = scene_of(LIT, LAMPS[:1])._replace(sky=())
    assert psnr(on_gpu(work), final_frame(scene)) > 50


@pytest.mark.slow
def test_an_edited_capture_never_shows_unlit(on_gpu):
    def work(rig):
        pictures = [rig.draw_inputs(inputs_of(scenes[0]))]
        inputs, renderer = inputs_of(scenes[1]), rig.renderer
        rig.resources.light_worker.submit(time.sleep, 0.3)
        while len(pictures) < 2 or renderer.light.is_pending or renderer.sorter.is_pending:
            pictures.append(rig.capture(CAMERA, lambda: renderer.draw(inputs, None, "QUADS")))
        assert renderer.cached.order.draw_list is inputs.draw_list
        return pictures

    clouds = lit_twin.sheet(30), lit_twin.sheet(30)[1:]
    captures = (Capture(Instance(each, light_key=0), LIT, 0) for each in clouds)
    scenes = [LitScene({0: each}, LAMPS[:1]) for each in captures]
    first, *later = on_gpu(work)
    assert min(psnr(first, each) for each in later) > 35
