import shutil
from dataclasses import replace

import numpy as np
import pytest
from likeness import assert_alike
from scenery import read_splats
from support import data_path, random_splats

import gs_addon
from gs_addon.core import axes

pytestmark = pytest.mark.every_version


@pytest.fixture
def saved(tmp_path):
    def save(splats, name="capture.ply"):
        gs_addon.write(splats, tmp_path / name)
        return str(tmp_path / name)

    return save


def world_positions(bpy, obj):

    bpy.context.view_layer.update()
    matrix = np.array(obj.matrix_world)
    return read_splats(obj.data).means @ matrix[:3, :3].T + matrix[:3, 3]


def test_an_import_is_selected_active_and_undoable(bpy, saved):

    splats = replace(random_splats(20_000, 3), antialiased=True)
    bpy.ops.mesh.primitive_cube_add(enter_editmode=True)
    bpy.ops.import_scene.gaussian_splat(filepath=saved(splats, "Übung 猫.PLY"))
    obj = bpy.context.object
    assert (obj.name, obj.gaussian_splat.filter, bpy.context.mode) == ("Übung 猫", "MIP", "OBJECT")
    assert bpy.context.selected_objects == [obj]
    assert_alike(read_splats(obj.data), splats)

    bpy.ops.ed.undo_push()
    bpy.ops.import_scene.gaussian_splat("EXEC_DEFAULT", True, filepath=saved(splats[:5]))
    bpy.ops.ed.undo()
    assert len(bpy.context.scene.objects) == 2
    bpy.ops.ed.redo()
    assert_alike(read_splats(bpy.data.objects["capture"].data), splats[:5])


@pytest.mark.parametrize("ending", ["ply", "compressed.ply", "spz", "sog", "glb", "usdc"])
@pytest.mark.parametrize("up_axis", ["NEGATIVE_Y", "Z"])
def test_each_format_stands_upright(bpy, saved, ending, up_axis):
    splats = replace(random_splats(1, 0), means=[axes.direction(up_axis)], up_axis=up_axis)
    bpy.ops.import_scene.gaussian_splat(filepath=saved(splats, f"tripod.{ending}"))
    assert bpy.context.object.name == "tripod"
    np.testing.assert_allclose(world_positions(bpy, bpy.context.object), [[0, 0, 1]], atol=1e-4)


def test_the_up_axis_can_be_chosen_and_changed_afterwards(bpy, saved):
    bpy.ops.import_scene.gaussian_splat(filepath=saved(random_splats(5)), up_axis="Z")
    obj = bpy.context.object
    assert tuple(obj.rotation_euler) == (0, 0, 0)
    means = world_positions(bpy, obj)
    obj.location.x = 3
    for axis in axes.UP_AXES:
        bpy.ops.object.gaussian_splat_up_axis(up_axis=axis)
        heights = world_positions(bpy, obj)[:, 2]
        np.testing.assert_allclose(heights, means @ axes.direction(axis), atol=1e-6)
    assert obj.location.x == 3


def test_several_files_at_once_with_a_bad_one(bpy, saved, tmp_path, capfd):
    saved(random_splats(3), "a.ply"), saved(random_splats(4, 0), "b.splat")
    (tmp_path / "c.spz").write_text("nonsense")
    files = [{"name": name} for name in ("a.ply", "c.spz", "b.splat")]
    bpy.ops.import_scene.gaussian_splat(directory=str(tmp_path), files=files)
    assert {obj.name: len(obj.data.points) for obj in bpy.context.selected_objects} == {
        "a": 3,
        "b": 4,
    }
    assert "c.spz: this is not an SPZ file" in "".join(capfd.readouterr())


def test_bad_files_leave_the_scene_as_it_was(bpy, saved, tmp_path):
    def state():
        counts = [
            len(getattr(bpy.data, n))
            for n in ("objects", "pointclouds", "meshes", "scenes", "node_groups")
        ]
        return counts, bpy.context.object, bpy.context.selected_objects

    bpy.ops.mesh.primitive_cube_add()
    before = state()
    data = (tmp_path / saved(random_splats(1, 0))).read_bytes()
    for damage, cause in (data[:-5], "truncated"), (data[:-4] + b"\xff" * 4, "no usable splats"):
        (tmp_path / "bad.ply").write_bytes(damage)
        with pytest.raises(RuntimeError, match=rf"bad\.ply: .*{cause}") as caught:
            bpy.ops.import_scene.gaussian_splat(filepath=str(tmp_path / "bad.ply"))
        assert "Traceback" not in str(caught.value)
        assert state() == before


def test_rows_with_nan_are_dropped_and_counted(bpy, saved, tmp_path, capfd):

    splats = random_splats(20_000, 0)
    path = tmp_path / saved(splats)
    data = bytearray(path.read_bytes())
    data[-20_000 * 68 : -20_000 * 68 + 4] = np.float32("nan").tobytes()
    path.write_bytes(data)
    bpy.ops.import_scene.gaussian_splat(filepath=str(path))
    assert_alike(read_splats(bpy.context.object.data), splats[1:])
    assert [data.name for data in bpy.data.pointclouds] == ["capture"]
    assert "dropped 1 of 20,000" in "".join(capfd.readouterr())


def test_tiles_of_one_survey_fit_together(bpy, saved):
    for east in (500_000.0, 500_300.0):
        tile = replace(random_splats(1), means=[[0.125, 0, 0]], origin=(east, 5e6, 40.0))
        bpy.ops.import_scene.gaussian_splat(filepath=saved(tile), up_axis="Z")
    assert world_positions(bpy, bpy.context.object).tolist() == [[300.125, 0, 0]]


def test_a_streamed_sog_at_a_chosen_level(bpy, tmp_path):
    path = data_path("data/captures/playbot/lod-meta.json")
    bpy.ops.import_scene.gaussian_splat(filepath=str(path), level=6)
    assert (bpy.context.object.name, len(bpy.context.object.data.points)) == ("playbot", 1873)
    shutil.copy(data_path("data/formats/one-cloud/playbot10k.usdc"), tmp_path / "a.usdc")
    bpy.ops.import_scene.gaussian_splat(filepath=str(tmp_path / "a.usdc"))
    assert len(bpy.context.object.data.points) == 10_000
