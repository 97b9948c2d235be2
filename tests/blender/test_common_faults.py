"""Small cases that go wrong in other splat software, from the file to the F12 picture."""

from dataclasses import replace
from functools import partial

import f12
import numpy as np
import pytest
from plyfile import PlyData, PlyElement
from scenery import add, needles, splats_of
from support import psnr, random_splats

import gs_addon


def load(bpy, path):
    bpy.ops.import_scene.gaussian_splat(filepath=str(path), up_axis="Z")
    return bpy.context.object


@pytest.mark.parametrize(("field", "value"), [("x", np.inf), ("scale_1", np.inf), ("y", np.nan)])
def test_one_bad_value_in_the_first_row_costs_one_splat(bpy, tmp_path, capfd, field, value):
    f12.stage(bpy)
    splats = random_splats(30, 0)
    gs_addon.write(splats, tmp_path / "good.ply")
    rows = PlyData.read(tmp_path / "good.ply")["vertex"].data.copy()
    rows[field][0] = value
    PlyData([PlyElement.describe(rows, "vertex")]).write(tmp_path / "bad.ply")
    obj = load(bpy, tmp_path / "bad.ply")
    picture = f12.render(bpy)
    assert "dropped 1 of 30" in capfd.readouterr().out
    bpy.data.objects.remove(obj)
    add(bpy, splats[1:])
    assert psnr(picture, f12.render(bpy)) > 55


def test_turning_object_and_camera_together_changes_nothing(bpy):
    scene = f12.stage(bpy)
    obj = add(bpy, needles(100, 3))
    before = f12.render(bpy)
    scene.camera.parent, obj.rotation_euler = obj, (0.7, -1.1, 2.3)
    assert psnr(before, f12.render(bpy)) > 55


def test_equal_splats_are_equal_at_any_depth_in_an_orthographic_view(bpy):
    lens = f12.stage(bpy).camera.data
    lens.type, lens.ortho_scale = "ORTHO", 4
    add(bpy, f12.flat([(-1, -3, 0), (1, 20, 0)], (1, 1, 1), 0.2))
    near, far = np.hsplit(f12.render(bpy)[..., 0], 2)
    assert near.max() > 0.9 and np.abs(near - far).max() < 0.005


def test_half_opaque_black_over_white_is_half(bpy):
    f12.stage(bpy, world=(1, 1, 1))
    add(bpy, f12.flat([(0, 0, 0)], (0, 0, 0), (100, 1e-3, 100), opacity=0.5))
    assert f12.render(bpy)[32, 48, :3] == pytest.approx(0.5, abs=0.005)


@pytest.mark.parametrize("view", ["Standard", "AgX"])
def test_a_grey_ramp_keeps_its_greys(bpy, view):
    f12.stage(bpy, view=view)
    greys, columns = np.linspace(0.05, 0.95, 7), np.arange(12, 96, 12)
    for grey, column in zip(greys, columns, strict=True):
        add(bpy, f12.flat([((column - 48) / 24, 0, 0)] * 8, (grey,) * 3, 0.08))
    assert np.abs(f12.render(bpy)[32, columns, :3] - greys[:, None]).max() < 0.01


@pytest.mark.parametrize("antialiased", [False, True])
def test_a_splat_smaller_than_a_pixel_gets_its_files_filter(bpy, tmp_path, antialiased):
    f12.stage(bpy)
    speck = f12.flat(
        [(0.5 / 24, 0, -0.5 / 24)], (1, 1, 1), 0.3 / 24, opacity=0.9
    )  # 24 pixels a unit
    gs_addon.write(replace(speck, antialiased=antialiased), tmp_path / "speck.ply")
    load(bpy, tmp_path / "speck.ply")
    peak = f12.render(bpy)[..., 0].max()
    assert peak < 0.5 if antialiased else peak == pytest.approx(0.9, abs=0.01)


@pytest.mark.parametrize(("fields", "degree"), [(0, 0), (9, 1), (24, 2), (45, 3), (72, 4)])
def test_every_number_of_harmonics_opens(bpy, tmp_path, fields, degree):
    names = "x y z opacity scale_0 scale_1 scale_2 rot_0 rot_1 rot_2 rot_3 f_dc_0 f_dc_1 f_dc_2"
    names = names.split() + [f"f_rest_{index}" for index in range(fields)]
    rows = np.full(5, -1, [(name, "f4") for name in names])
    PlyData([PlyElement.describe(rows, "vertex")]).write(tmp_path / "a.ply")
    splats = splats_of(load(bpy, tmp_path / "a.ply"))
    assert len(splats) == 5 and splats.degree == degree


def test_exporting_after_cropping_half_and_then_everything(bpy, tmp_path):
    row = np.linspace((-0.95, 0, 0), (0.95, 0, 0), 20)
    crop = add(bpy, f12.flat(row, (1, 1, 1), 0.01)).gaussian_splat.crops.add()
    crop.object = f12.link(bpy, "crop", None)
    crop.object.location.x = 1
    export = partial(bpy.ops.export_scene.gaussian_splat, filepath=str(tmp_path / "out.ply"))
    export(up_axis="Z")
    np.testing.assert_allclose(gs_addon.read(tmp_path / "out.ply").means, row[10:], atol=1e-6)
    crop.object.location.x = 9
    with pytest.raises(RuntimeError, match="wholly cropped"):
        export()


@pytest.mark.parametrize("ending", ["ply", "compressed.ply", "splat", "sog", "spz", "glb", "usdc"])
def test_a_tripod_stands_by_its_formats_rule_and_one_click_turns_it_over(bpy, tmp_path, ending):
    """Its arms are 1 to the right, 2 up and 3 toward the viewer."""
    is_y_up = ending in ("spz", "glb", "usdc")
    arms = np.diag([1, 2, 3] if is_y_up else [1, -2, -3])
    tripod = replace(f12.flat(arms, (1, 1, 1), 0.1), up_axis="Y" if is_y_up else "NEGATIVE_Y")
    gs_addon.write(tripod, tmp_path / f"tripod.{ending}")
    bpy.ops.import_scene.gaussian_splat(filepath=str(tmp_path / f"tripod.{ending}"))

    def tips():
        bpy.context.view_layer.update()
        obj = bpy.context.object
        points = splats_of(obj).means @ np.array(obj.matrix_world)[:3, :3].T
        return points[np.argsort(np.linalg.norm(points, axis=1))]

    np.testing.assert_allclose(tips(), [(1, 0, 0), (0, 0, 2), (0, -3, 0)], atol=0.01)
    bpy.ops.object.gaussian_splat_up_axis(up_axis="NEGATIVE_Y" if is_y_up else "Y")
    np.testing.assert_allclose(tips(), [(1, 0, 0), (0, 0, -2), (0, 3, 0)], atol=0.01)


def test_a_capture_shows_through_a_glass_ball(bpy):
    if bpy.app.version < (5, 3):
        pytest.skip("Blender has its own splats from 5.3")
    f12.stage(bpy, samples=8)
    obj = add(bpy, f12.flat([(0, 2, 0)] * 3, (0.1, 0.9, 0.1), 0.8))
    obj.gaussian_splat_render.light_scene = True
    bpy.ops.mesh.primitive_uv_sphere_add(location=(0, -2, 0), radius=0.5)
    bpy.context.object.data.materials.append(glass := bpy.data.materials.new("glass"))
    shader = glass.node_tree.nodes["Principled BSDF"].inputs
    shader["Transmission Weight"].default_value, shader["Roughness"].default_value = 1, 0
    red, green, _, _ = f12.render(bpy)[28:36, 44:52].mean(axis=(0, 1))
    assert green > 0.4 and green > 2 * red
