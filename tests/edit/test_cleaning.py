from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from scenery import sheet
from support import data_path, look_at, psnr, random_splats, real_capture

import gs_addon
from gs_addon import SplatError, raster
from gs_addon.cli import main
from gs_addon.core import axes
from gs_addon.core.instance import Instance
from gs_addon.core.transform import join, rotations_of, transformed
from gs_addon.edit import floaters, level, motion, surface
from gs_addon.edit.panorama import panorama
from gs_addon.edit.reduce import reduced


def ball(count, seed=0):
    splats = random_splats(count, 0, seed, size=0.01)
    return replace(splats, means=splats.means / np.linalg.norm(splats.means, axis=1)[:, None])


def turn(*quat):
    matrix = np.eye(4)
    matrix[:3, :3] = rotations_of(np.array([quat], float))[0]
    return matrix


@pytest.mark.parametrize("count", [800, 30_000])
def test_floaters_go_and_the_shell_stays(count):
    strays = replace(ball(20, 1), means=ball(20, 1).means * np.geomspace(2, 1e4, 20)[:, None])
    clump = replace(ball(6, 2), means=ball(6, 2).means * 0.02 + (0, 2.5, 0))
    faint = replace(ball(30, 3), opacities=np.full(30, 0.005))
    giant = replace(ball(1, 4), scales=[(0.01, 1.5, 0.01)])
    broken = replace(ball(1, 5), means=[(np.nan, 0, 0)])
    found = floaters.find(join([ball(count), strays, clump, faint, giant, broken]))
    assert not found[:count].any() and found[count:].all()


def test_the_sky_is_no_floater():
    sky = replace(ball(1500, 1), means=ball(1500, 1).means * 100, scales=np.full((1500, 3), 7.0))
    assert floaters.find(join([ball(100_000), sky]))[100_000:].mean() < 0.01


def test_the_hovering_robot_is_no_floater():
    assert floaters.find(real_capture("playbot")).mean() < 1e-3


@pytest.mark.everyday("quat1")
@pytest.mark.parametrize("quat", [(1, 0.2, 0.1, 0.3), (1, 1, 0, 0), (0.1, 1, 0.2, 0)])
def test_levelling_stands_a_real_capture_up(quat):
    playbot = real_capture("playbot")
    tilted = turn(*quat) @ axes.rotation(playbot.up_axis)
    tilted[:3, 3] = 3, -2, 5
    upright = transformed(playbot[::50], level.levelling(playbot, tilted) @ tilted)
    ground = np.abs(playbot.means[::50, 1] + 0.02) < 0.01
    assert np.abs(upright.means[ground, 2]).max() < 0.015
    assert upright.means[:, 2].max() > 1


def test_levelling_does_not_lay_a_standing_guitar_on_its_back():
    guitar = gs_addon.read(data_path("data/captures/guitar.compressed.ply"))
    with suppress(SplatError):  # it has next to no ground
        assert level.levelling(guitar, axes.rotation(guitar.up_axis))[2, 2] > 0.9


def test_levelling_a_bare_sheet_keeps_its_top_side_up():
    assert np.allclose(
        level.levelling(sheet(), turn(1, 0.3, 0, 0)) @ turn(1, 0.3, 0, 0), np.eye(4), atol=1e-4
    )


def test_levelling_on_a_chosen_patch():
    ramp = transformed(sheet(20, 0.5), turn(1, 0, 0.2, 0))
    both = join([sheet(), ramp])
    move = level.levelling(both, np.eye(4), ground=np.arange(len(both)) >= len(sheet()))
    assert np.abs(transformed(ramp, move).means[:, 2]).max() < 1e-4


@pytest.mark.parametrize("splats", [random_splats(5000), random_splats(2)])
def test_levelling_without_a_ground_says_so(splats):
    with pytest.raises(SplatError, match="ground"):
        level.levelling(splats, np.eye(4))


def test_a_slice_through_a_head_on_a_wall_is_no_ground():
    splats = random_splats(8000, size=0.01)
    sizes = np.repeat([(0, 8, 8), (1, 1, 1)], [2000, 6000], axis=0)  # the wall, and the head
    with pytest.raises(SplatError, match="ground"):
        level.levelling(replace(splats, means=splats.means * sizes), np.eye(4), is_upright=True)


def test_a_smooth_twist_is_followed_piece_by_piece():
    before = random_splats(20_000).means
    x, y, z = before.T
    angle = 0.3 * z
    after = np.column_stack(
        [x * np.cos(angle) - y * np.sin(angle), x * np.sin(angle) + y * np.cos(angle), z]
    )
    found = motion.pieces(before, after, np.zeros(len(before), bool))
    assert sum(len(rows) for rows, _ in found) == len(before)
    assert max(abs(np.arctan2(m[1, 0], m[0, 0]) - angle[rows].mean()) for rows, m in found) < 0.02


def test_the_surface_lies_on_solid_splats_and_not_on_haze():
    haze = replace(random_splats(300, 0, size=0.02), opacities=np.full(300, 0.05))
    points, colours, cell = surface.surface_of(join([sheet(), haze]), 64)
    assert np.abs(points[:, 2]).max() < cell / 10
    assert len(points) >= (4 / cell) ** 2
    assert np.abs(colours - 0.6).max() < 0.05


def test_the_panorama_has_the_layout_of_a_world_texture():
    marks = replace(
        random_splats(3, 0), means=[(2, 0, 0), (0, 2, 0), (0, -2, 2)], opacities=np.ones(3)
    )
    for index, place in enumerate([(32, 64), (32, 32), (16, 96)]):
        alpha = panorama([Instance(marks[index : index + 1])], np.zeros(3), 128)[..., 3]
        centre = [np.average(axis + 0.5, weights=alpha) for axis in np.indices(alpha.shape)]
        assert np.allclose(centre, place, atol=1)


def convert(tmp_path, splats, *options):
    gs_addon.write(splats, tmp_path / "in.ply")
    status = main(["convert", str(tmp_path / "in.ply"), str(tmp_path / "out.ply"), *options])
    return None if status else gs_addon.read(tmp_path / "out.ply")


def test_convert_crops_in_the_files_own_axes(tmp_path):
    splats = random_splats(3000)
    shapes = "--crop-box 0 -1 -1 1 1 1 --erase-sphere 0.5 0 0 0.4 --degree 0"
    result = convert(tmp_path, splats, *shapes.split())
    kept = (splats.means[:, 0] >= 0) & (np.linalg.norm(splats.means - (0.5, 0, 0), axis=1) > 0.4)
    assert np.array_equal(result.means, splats.means[kept]) and result.degree == 0


def test_convert_levels_scales_cleans_and_reduces(tmp_path):
    stray = replace(sheet()[:1], means=[(0, 0, 9)])
    tilted = transformed(join([sheet(), stray]), turn(1, 0.2, 0.1, 0))
    edits = "--up-axis Z --level-ground --scale 0.5 --remove-floaters --reduce 25%"
    result = convert(tmp_path, tilted, *edits.split())
    assert len(result) == 900 and np.abs(result.means[:, 2]).max() < 1e-3
    camera = look_at((0, -0.5, 1.2))
    expected = transformed(sheet(), np.diag([0.5, 0.5, 0.5, 1]))
    assert psnr(*(raster.render([Instance(s)], camera) for s in (result, expected))) > 30


def test_convert_writes_nothing_when_nothing_would_be_left(tmp_path, capsys):
    assert convert(tmp_path, random_splats(), "--crop-sphere", "9", "9", "9", "1") is None
    assert "no splats" in capsys.readouterr().err and not (tmp_path / "out.ply").exists()


@pytest.mark.slow
def test_convert_refits_what_it_has_reduced(tmp_path):
    from gs_addon.fit import refit

    result = convert(tmp_path, random_splats(400, 0), "--reduce", "100", "--refit-steps", "6")
    original = gs_addon.read(tmp_path / "in.ply")
    smaller = reduced(original, 100)
    assert np.array_equal(result.means, refit(smaller, original, steps=6).means)
    assert not np.array_equal(result.means, smaller.means)


def test_a_piece_that_fills_a_gap_leaves_its_shadow_behind():
    from gs_addon.edit.quilting import Quilt

    rows, columns = np.indices((160, 160))
    gap = np.hypot(rows - 80, columns - 80) < 26
    has_shadow = np.hypot(rows % 40 - 20, columns % 40 - 20) < 9
    has_shadow &= np.hypot(rows - 80, columns - 80) > 40  # so that none touches the rim
    picture = np.tile((0.6, 0.6, 0.6, 0, 1), (160, 160, 1))
    picture[has_shadow, :3] = 0.52, 0.53, 0.58
    (piece,) = Quilt(picture, ~gap, gap).pieces(whole=True)
    source = np.roll(picture, -piece.shift, (0, 1))[..., :3]
    errors = [
        np.abs(each[gap] - 0.6).mean() for each in (source, source + piece.correction[..., :3])
    ]
    assert errors[1] < errors[0] / 2
