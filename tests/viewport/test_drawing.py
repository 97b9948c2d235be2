"""The shaders and their buffers against the reference model, on every Blender version."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import reference_model
from support import flat_depth, look_at, psnr, random_splats, rich_appearances

from gs_addon import SplatError, raster
from gs_addon.core.constants import SH_0
from gs_addon.core.instance import Appearance, Crop, Highlight, Instance, Patch

CAMERA = look_at()
SPLATS = random_splats(degree=3)
SKEWED = np.array([[0.2, -1.3, 0.3, 0.2], [-0.6, 0.1, 0, 0], [0.1, 0.4, 0.9, -0.1], [0, 0, 0, 1]])


def moved(x=0.0, y=0.0, z=0.0, scale=1.0):
    matrix = np.diag([scale, scale, scale, 1])
    matrix[:3, 3] = x, y, z
    return matrix


def assert_matches(picture, instances, camera=CAMERA, scene_depth=None):
    reference = reference_model.render(instances, camera, scene_depth)
    assert reference.max() > 0.2
    assert psnr(picture, reference) > 52


@pytest.mark.parametrize("degree", range(5))
def test_harmonics_follow_a_mirrored_and_skewed_object(draw, degree):
    instances = [Instance(random_splats(degree=degree), SKEWED)]
    assert_matches(draw(instances, CAMERA), instances)


@pytest.mark.parametrize(
    "appearance",
    [
        Appearance(opacity=0.4, size=1.7, degree=1),
        *rich_appearances(),
        Appearance(antialiased=True, size=0.1),
        Appearance(antialiased=False, size=0.1),
        Appearance(exposure=-1, tint=(1, 0.5, 0.8), saturation=1.8),
        Appearance(
            crops=(Crop(moved(0.5, scale=1.2)), Crop(moved(scale=1.5), sphere=True, erase=True))
        ),
    ],
)
def test_controls(draw, appearance):
    instances = [Instance(SPLATS, appearance=appearance)]
    assert_matches(draw(instances, CAMERA), instances)


@pytest.mark.parametrize(
    "camera",
    [
        look_at(focal=40, orthographic=True, near=-10, cx=60),
        look_at(cx=20, cy=100, near=4, far=5),
        look_at(eye=(0.2, 0.1, 0), target=(1, 1, 0), focal=60),
    ],
    ids=["orthographic", "shifted and clipped", "inside"],
)
def test_cameras(draw, camera):
    instances = [Instance(SPLATS)]
    assert_matches(draw(instances, camera), instances, camera)


@pytest.mark.parametrize(("step", "is_alone"), [(3, False), (3, True), (1000, False)])
def test_a_patch_takes_the_place_of_some_splats(draw, step, is_alone):
    rows = np.arange(len(SPLATS))[step::step]
    new = replace(random_splats(len(rows), SPLATS.degree, seed=5), means=SPLATS.means[rows])
    picture = draw([Instance(SPLATS, patch=Patch(rows, new, is_alone))], CAMERA)
    others = SPLATS[np.delete(np.arange(len(SPLATS)), rows)]
    assert_matches(picture, [Instance(new)] + [Instance(others)] * (not is_alone))


def test_interleaved_clouds_and_instances_share_one_order_and_their_data(with_rig):
    other = random_splats(77, degree=0, seed=1)
    instances = [Instance(other, moved(x / 10)) for x in range(-5, 5)]
    instances.insert(3, Instance(SPLATS, SKEWED, Appearance(opacity=0.5)))
    picture, size = with_rig(
        lambda rig: (rig.draw(instances, CAMERA), rig.resources.atlas.size_in_bytes)
    )
    assert_matches(picture, instances)
    assert size == 2 * 32768  # one row for each cloud


def test_a_scene_far_from_the_origin(draw):
    instances = [Instance(SPLATS, moved(5e5, 4e6))]
    camera = look_at((5e5 + 2, 4e6 - 3.5, 1.5), (5e5, 4e6, 0))
    assert_matches(draw(instances, camera), instances, camera)


def test_splats_that_are_not_numbers_are_left_out(draw):
    broken = SPLATS[np.arange(len(SPLATS))]
    broken.means[0, 1], broken.means[1, 0], broken.scales[2, 2] = np.nan, np.inf, np.inf
    broken.quats[3, 0], broken.opacities[4], broken.sh[5, 7, 1] = np.nan, np.nan, np.nan
    assert_matches(draw([Instance(broken)], CAMERA), [Instance(SPLATS[6:])])


@pytest.mark.parametrize("depth", [1, 4.3, 9])
def test_a_mesh_in_front_inside_and_behind(with_rig, depth):
    def work(rig):
        from gs_addon.draw.occluders import Occluder, triangle_batch

        corners = np.array([(0, -50, depth), (0, 50, depth), (-50, 0, depth)])
        wall = triangle_batch("position", corners, np.array([(0, 1, 2)]))
        occluder = Occluder(wall, np.linalg.inv(CAMERA.world_to_view))
        return rig.draw([Instance(SPLATS)], CAMERA, [occluder])

    assert_matches(with_rig(work), [Instance(SPLATS)], scene_depth=flat_depth(CAMERA, depth, 80))


def test_clouds_that_come_and_go_past_a_low_texture_limit(with_rig, monkeypatch):
    clouds = [random_splats(1500, degree=seed % 4, seed=seed, size=0.02) for seed in range(4)]

    def work(rig):
        from gs_addon.draw import sorter, textures

        monkeypatch.setattr(textures, "largest_array", lambda: (2, 64))
        monkeypatch.setattr(sorter, "PAGE_HEIGHT", 1)
        rig.resources.quads.rows_at_once, rig.resources.tiles.rows_at_once = 2, 4
        pictures = [rig.draw(map(Instance, clouds[:count]), CAMERA) for count in (1, 2, 4)]
        full = rig.resources.atlas.size_in_bytes
        del clouds[1:]
        rig.draw(map(Instance, clouds), CAMERA)
        pictures.append(rig.draw(map(Instance, clouds), CAMERA))
        assert rig.resources.atlas.size_in_bytes < full / 3

        monkeypatch.setattr(textures, "largest_array", lambda: (2, 2))
        with pytest.raises(SplatError, match="largest texture"):
            rig.draw([Instance(random_splats(9000))], CAMERA)
        return pictures

    scenes = [[Instance(cloud[:]) for cloud in clouds[:count]] for count in (1, 2, 4, 1)]
    for picture, instances in zip(with_rig(work), scenes, strict=True):
        assert psnr(picture, raster.render(instances, CAMERA)) > 52


def test_a_camera_inside_giant_splats_takes_no_more_memory_and_drops_none(with_rig):
    small = random_splats(5000, degree=0, size=0.002)
    faint = np.where(np.arange(5000) % 10, 0.003, 0.0045)  # most are too faint to be drawn
    giant = replace(small, scales=np.full((5000, 3), 50), opacities=faint)
    camera = look_at(eye=(0.2, 0.1, 0), target=(1, 1, 0), width=150, height=70, focal=60)

    def work(rig):
        rig.draw([Instance(small)], camera)
        before = rig.resources.size_in_bytes - rig.resources.atlas.size_in_bytes
        picture = rig.draw([Instance(giant)], camera)
        assert rig.resources.size_in_bytes - rig.resources.atlas.size_in_bytes == before
        return picture, rig.blending

    picture, blending = with_rig(work)
    least = {"QUADS": 40, "TILES": 60}[blending]  # quads round to half floats at every layer
    assert psnr(picture, raster.render([Instance(giant)], camera)) > least


@pytest.mark.parametrize("size", [(1, 1), (17, 33), (4200, 9), (5, 2100)])
def test_any_size_of_picture(draw, size):
    width, height = size
    camera = look_at(width=width, height=height, focal=max(size))
    instances = [Instance(SPLATS)]
    assert psnr(draw(instances, camera), raster.render(instances, camera)) > 52


def test_blenders_depth_cuts_each_splat_where_our_meshes_do_not(with_rig):
    def work(rig):
        from drawing import viewpoint_of

        a, b, c, d = viewpoint_of(CAMERA).depth_projection
        stored = 0.5 + 0.5 * (a * 4.3 + b) / (c * 4.3 + d)
        rig.stored_depth = stored
        return rig.draw([Instance(SPLATS)], CAMERA, has_other_geometry=True)

    assert_matches(with_rig(work), [Instance(SPLATS)], scene_depth=flat_depth(CAMERA, 4.3, 160))


@pytest.mark.parametrize(("height", "is_cut"), [(2, False), (0.5, True)])
def test_a_moving_view_reads_blenders_depth_only_for_things_behind_the_floor(
    with_rig, height, is_cut
):
    def work(rig):
        from gs_addon.draw.occluders import Occluder, Occluders

        hair = [Occluder(None, moved(z=height))]
        rig.draw([Instance(SPLATS)], CAMERA, hair, has_other_geometry=True, has_floor=True)
        inputs = rig.renderer.cached.inputs._replace(occluders=Occluders(hair))
        rig.capture(CAMERA, lambda: rig.renderer.draw(inputs, None, rig.blending))
        return rig.renderer.cached.scene_depth is not None

    assert with_rig(work) == is_cut


@pytest.mark.parametrize("with_rig", ["TILES"], indirect=True)
def test_tiles_mend_the_order_while_the_view_turns(with_rig):
    turned = look_at((3.5, -2, 1.5))

    def work(rig):
        from drawing import viewpoint_of

        rig.draw([Instance(SPLATS)], CAMERA)
        inputs = rig.renderer.cached.inputs._replace(viewpoint=viewpoint_of(turned))
        picture = rig.capture(turned, lambda: rig.renderer.draw(inputs, None, blending="TILES"))
        assert not rig.renderer.sorter.is_exact
        return picture

    assert_matches(with_rig(work), [Instance(SPLATS)], turned)


def test_running_out_of_video_memory_gives_a_message(with_gpu):
    def work():
        from gs_addon.draw.textures import new_large_array

        with pytest.raises(SplatError, match="video memory"):
            new_large_array(16384, 16384, 2048)

    with_gpu(work)


@pytest.mark.parametrize(("degree", "most"), [(0, 40), (3, 136)])
def test_video_memory(with_rig, degree, most):
    splats = random_splats(1 << 14, degree, size=0.001)

    def work(rig):
        rig.draw([Instance(splats)], CAMERA)
        order = sum(16 * page.width * page.height for page in rig.renderer.sorter.order.pages)
        return rig.resources.atlas.size_in_bytes + 2 * order  # a new order arrives beside the old

    assert with_rig(work) <= most * len(splats)


def test_selected_splats_are_tinted(draw):
    grey = replace(SPLATS, sh=np.zeros((len(SPLATS), 1, 3)))
    mask = grey.means[:, 0] > 0
    picture = draw([Instance(grey, highlight=Highlight(mask))], CAMERA)
    tint = Appearance(tint=(1.7, 1.07, 0.3))
    assert_matches(picture, [Instance(grey[mask], appearance=tint), Instance(grey[~mask])])


FLUSHING = """
vec4 flushed(vec4 texel)
{
  uvec4 exponents = floatBitsToUint(texel) >> 23u & 0xFFu;
  return mix(texel, vec4(0.0), equal((exponents + 1u) & 0xFEu, uvec4(0u)));
}
uvec4 flushed(uvec4 texel) { return texel; }
#define texelFetch(source, place, level) flushed(texelFetch(source, place, level))
"""


@pytest.mark.parametrize("with_rig", ["QUADS"], indirect=True)
def test_the_picture_survives_flushing_denormals_and_nans_as_metal_may(with_rig, monkeypatch):
    rng = np.random.default_rng(0)
    sh = SPLATS.sh[:, :4] * rng.integers(0, 2, (len(SPLATS), 4, 3))
    sh[::2, 0] = np.array([0.5, -0.5, 0.5]) / SH_0  # magenta
    quats = np.where(rng.random((len(SPLATS), 4)) < 0.5, SPLATS.quats, -1e-4)
    splats = replace(SPLATS, sh=sh, quats=quats / np.linalg.norm(quats, axis=1, keepdims=True))
    rows = np.arange(len(splats))
    instances = [Instance(splats, highlight=Highlight((rows % 64 < 5) | (rows // 32 == 1)))]

    def work(rig):
        from gs_addon.draw import glsl

        pictures, source = [rig.draw(instances, CAMERA)], glsl.source
        with monkeypatch.context() as patch:
            patch.setattr(glsl, "source", lambda *names: FLUSHING + source(*names))
            glsl.release()
            pictures.append(type(rig)(rig.blending).draw(instances, CAMERA))
            glsl.release()
        return pictures

    np.testing.assert_allclose(*with_rig(work), atol=2e-3)


def test_display_modes(draw):
    two = replace(
        random_splats(2, degree=0),
        means=[(-0.6, 1, 0), (0.6, -1, 0)],
        scales=np.full((2, 3), 0.15),
        opacities=np.ones(2),
    )
    camera = look_at((0, -5, 0), focal=50, orthographic=True)  # at 50 and 110, 7.5 pixels wide

    def show(mode, splats=two):
        return draw([Instance(splats, appearance=Appearance(display=mode))], camera)[60]

    assert np.flatnonzero(show("CENTERS")[:, 3]).tolist() == [49, 50, 109, 110]
    assert np.flatnonzero(show("RINGS")[:, 3] > 0.5).tolist() == [35, 64, 95, 124]
    depth = show("DEPTH")
    assert depth[110, 0] > 0.7 > 0.3 > depth[50, 0]
    assert show("OVERDRAW", two[[0] * 9 + [1]])[[50, 110], 0] == pytest.approx(
        [0.207, 0.0235], 0.03
    )


@pytest.mark.parametrize("behind", [(0, 0, 0), (0.2, 0.5, 0.9), (1, 1, 1)])
def test_blending_in_blenders_overlay_gives_the_trainers_sum(with_rig, behind):
    def work(rig):
        from gs_addon.draw.composite import composite
        from gs_addon.draw.frame_inputs import CompositeParams
        from gs_addon.draw.textures import new_texture

        splats = rig.draw([Instance(SPLATS)], CAMERA)
        light = np.array([*np.power(behind, 2.2), 1], np.float32)
        inputs, _order, targets, depth_targets = rig.renderer.cached[:4]
        arguments = targets, depth_targets, inputs._replace(params=CompositeParams(is_overlay=True))
        scene_colours = new_texture(1, 1, texels=light)
        return splats, rig.capture(
            CAMERA, lambda: composite(rig.resources, *arguments, scene_colours)
        )

    splats, overlay = with_rig(work)
    shown = (overlay[..., :3] + (1 - overlay[..., 3:]) * np.power(behind, 2.2)).clip(0) ** (1 / 2.2)
    assert psnr(shown, splats[..., :3] + (1 - splats[..., 3:]) * behind) > 60


def test_every_level_of_detail_keeps_the_picture(with_rig):
    instances = [Instance(random_splats(20_000, size=0.015))]
    camera = look_at(width=320, height=240, focal=320)

    def work(rig):
        from gs_addon.draw.draw_list import DrawList
        from gs_addon.draw.quality import LEVELS

        pictures = [rig.draw(instances, camera)]
        for level in LEVELS[1:]:
            inputs = rig.renderer.cached.inputs._replace(draw_list=DrawList(instances))
            rig.renderer.tuner.controller.quality = level
            moving = partial(rig.renderer.draw, inputs, 1e-9, blending=rig.blending)
            pictures.append(rig.capture(camera, moving))
            assert rig.renderer.quality.scale <= level.scale
        return pictures

    full, *lower = with_rig(work)
    for picture in lower:
        assert psnr(picture, full) > 25
        assert picture.mean(axis=(0, 1)) == pytest.approx(full.mean(axis=(0, 1)), rel=0.05)
