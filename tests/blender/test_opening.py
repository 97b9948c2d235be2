"""Imports that bring more than splats: time, cameras, levels of detail, and a guessed up axis."""

import json
import shutil
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from foreign import fields_of, sharp_elements, spacetime_fields, write_ply
from support import data_path, random_splats

import gs_addon
from gs_addon.core.transform import with_up_axis


def imported(bpy, path, **options):
    bpy.ops.import_scene.gaussian_splat(filepath=str(path), **options)
    return bpy.context.object


def shown(bpy, frame=1):
    """The world positions of what the viewport draws."""
    from gs_addon.blender import evaluated

    bpy.context.scene.frame_set(frame)
    ((_, instance, *_),) = evaluated.Reader().instances(bpy.context.evaluated_depsgraph_get())
    return (
        instance.splats.means @ instance.object_to_world[:3, :3].T + instance.object_to_world[:3, 3]
    )


def exported(bpy, folder):
    bpy.ops.export_scene.gaussian_splat(filepath=str(folder / "out.ply"))
    return gs_addon.read(folder / "out.ply")


def test_a_4d_file_plays(bpy, tmp_path):
    splats = random_splats(30)
    obj = imported(bpy, write_ply(tmp_path / "a.ply", vertex=spacetime_fields(splats)), up_axis="Z")
    np.testing.assert_allclose(shown(bpy, 1), splats.means[:10], atol=1e-6)
    np.testing.assert_allclose(shown(bpy, 31), splats.means[10:] + np.eye(3)[0], atol=1e-5)
    obj.gaussian_splat_sequence.frames = 10
    np.testing.assert_allclose(shown(bpy, 6), splats.means[10:], atol=1e-5)
    assert len(exported(bpy, tmp_path)) == 20


def test_a_4d_file_may_start_with_nothing(bpy, tmp_path):
    fields = {name: values[10:] for name, values in spacetime_fields(random_splats(30)).items()}
    imported(bpy, write_ply(tmp_path / "a.ply", vertex=fields))
    assert [len(shown(bpy, frame)) for frame in (1, 26)] == [0, 20]


def test_an_animated_usd_plays(bpy, tmp_path):
    samples = "point3f[] positions.timeSamples = {5: [(0, 0, 0)], 9: [(4, 0, 0)]}"
    prim = f'def ParticleField3DGaussianSplat "S" {{\n{samples}\n}}'
    (tmp_path / "a.usda").write_text(f"#usda 1.0\n(metersPerUnit = 1)\n{prim}\n")
    imported(bpy, tmp_path / "a.usda")
    assert [shown(bpy, frame)[0, 0] for frame in (1, 2, 5, 20)] == [0, 1, 4, 4]


def test_a_sequence_of_folders(bpy, tmp_path):
    for count in (3, 4):
        (folder := tmp_path / f"frames/{count}/iteration_7000").mkdir(parents=True)
        gs_addon.write(random_splats(count), folder / "cloud.ply")
    imported(bpy, folder / "cloud.ply", as_sequence=True)
    assert [len(shown(bpy, frame)) for frame in (1, 2)] == [3, 4]


def test_the_camera_of_a_photo_comes_along(bpy, tmp_path):
    path = write_ply(tmp_path / "a.ply", vertex=fields_of(random_splats(5)), **sharp_elements())
    capture, camera = imported(bpy, path), bpy.context.scene.camera
    bpy.context.view_layer.update()
    assert camera.parent.parent == capture and camera.data.lens == pytest.approx(36 * 500 / 640)
    np.testing.assert_allclose(
        np.array(camera.matrix_world)[:3, 1:3].T, [[0, 0, 1], [0, -1, 0]], atol=1e-6
    )


def test_a_camera_path_becomes_one_moving_camera(bpy, tmp_path):
    poses = [np.eye(4) + np.eye(4, k=3) * x for x in range(3)]
    frames = [{"camera_to_world": pose.ravel().tolist(), "fov": 40} for pose in poses]
    root = {"render_width": 64, "render_height": 48, "camera_path": frames}
    (tmp_path / "path.json").write_text(json.dumps(root))
    bpy.ops.import_scene.gaussian_splat_cameras(filepath=str(tmp_path / "path.json"))
    bpy.context.scene.frame_set(2)
    assert len(bpy.data.cameras) == 1 and bpy.context.scene.camera.matrix_world[0][3] == 1


def test_the_viewport_and_renders_have_levels_of_their_own(bpy, tmp_path):
    source, folder = data_path("data/captures/playbot"), tmp_path / "project/playbot"
    shutil.copytree(
        source, folder, ignore=shutil.ignore_patterns("[0-3]_0"), copy_function=shutil.copyfile
    )
    obj = imported(bpy, folder / "lod-meta.json", level=6)
    settings = obj.gaussian_splat_levels
    counts = [level.count for level in settings.levels]
    assert (len(counts), counts[0], counts[6]) == (7, 500_000, 1873)
    settings.viewport, settings.render = 5, 4
    before = shown(bpy)
    assert (len(before), len(exported(bpy, tmp_path))) == (counts[5], counts[4])
    assert not bpy.ops.object.gaussian_splat_reduce.poll()
    bpy.ops.object.transform_apply()
    bpy.ops.wm.save_as_mainfile(filepath=str(folder.parent / "shot.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(folder.parent.rename(tmp_path / "farm") / "shot.blend"))
    np.testing.assert_allclose(shown(bpy), before, atol=1e-5)
    bpy.ops.object.gaussian_splat_load_level(level=5)
    assert len(bpy.context.object.data.points) == counts[5]
    np.testing.assert_allclose(shown(bpy), before, atol=1e-5)


def test_tiles_share_a_guess_and_level_keeps_to_a_flip(bpy, tmp_path):
    playbot = gs_addon.read(data_path("data/formats/one-cloud/playbot10k.ply")).up_to_degree(0)
    upright = with_up_axis(playbot, "Z")
    for index, tile in enumerate([upright, upright[:9], upright]):
        write_ply(tmp_path / f"tile{index}.ply", vertex=fields_of(tile))
    files = [{"name": f"tile{index}.ply"} for index in range(3)]
    bpy.ops.import_scene.gaussian_splat(directory=str(tmp_path), files=files)
    assert {tuple(obj.rotation_euler) for obj in bpy.context.selected_objects} == {(0, 0, 0)}
    bpy.ops.object.gaussian_splat_flip()
    bpy.ops.object.gaussian_splat_level()
    assert all(obj.matrix_world[2][2] < -0.99 for obj in bpy.context.selected_objects)


def test_level_does_not_take_the_wall_of_a_fitted_capture_for_its_ground(bpy, tmp_path):
    splats = random_splats(3000, size=0.01)
    wall = replace(splats, means=splats.means * (0, 1, 1), up_axis="Z")
    gs_addon.write(wall, tmp_path / "wall.ply")
    obj = imported(bpy, tmp_path / "wall.ply")
    with suppress(RuntimeError):
        bpy.ops.object.gaussian_splat_level()
    assert obj.matrix_world[2][2] > 0.99


def test_applying_a_transform_turns_normals(bpy, tmp_path):
    normals = dict(zip(("nx", "ny", "nz"), np.float32([[0] * 9, [-1] * 9, [0] * 9]), strict=True))
    gs_addon.write(replace(random_splats(9), extras=normals), tmp_path / "a.ply")
    obj = imported(bpy, tmp_path / "a.ply")
    bpy.ops.object.transform_apply()
    bpy.context.view_layer.update()
    found = [obj.data.attributes[name].data[4].value for name in normals]
    assert found == pytest.approx([0, 0, 1], abs=1e-6)
