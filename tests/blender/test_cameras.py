import numpy as np
import pytest
from camera_files import LENS, SIZE, TO_WORLD, WRITERS
from support import random_splats

import gs_addon


def pixels_in_blender(bpy, points):
    from bpy_extras.object_utils import world_to_camera_view
    from mathutils import Vector

    bpy.context.view_layer.update()
    scene = bpy.context.scene
    seen = np.array([world_to_camera_view(scene, scene.camera, Vector(point)) for point in points])
    return np.column_stack([seen[:, 0], 1 - seen[:, 1]]) * SIZE


def pixels_in_photo(points):
    view = (points - TO_WORLD[:3, 3]) @ TO_WORLD[:3, :3]
    return view[:, :2] / view[:, 2:] * LENS[:2] + LENS[2:]


@pytest.mark.parametrize("write", WRITERS)
def test_cameras_line_up_with_the_capture_wherever_it_is(bpy, tmp_path, write):
    splats = random_splats(10)
    gs_addon.write(splats, tmp_path / "capture.ply")
    bpy.ops.import_scene.gaussian_splat(filepath=str(tmp_path / "capture.ply"))
    capture = bpy.context.object
    bpy.ops.import_scene.gaussian_splat_cameras(filepath=str(write(tmp_path)))
    capture.location, capture.rotation_euler.z = (1, 2, 3), 0.7
    bpy.context.view_layer.update()
    matrix = np.array(capture.matrix_world)
    points = splats.means @ matrix[:3, :3].T + matrix[:3, 3]
    assert bpy.context.scene.camera.name == "my photo"
    np.testing.assert_allclose(
        pixels_in_blender(bpy, points), pixels_in_photo(splats.means), atol=1e-3
    )


def test_cameras_alone_stand_as_a_capture_would(bpy, tmp_path):
    bpy.ops.import_scene.gaussian_splat_cameras(filepath=str(WRITERS[0](tmp_path)))
    points = random_splats(10).means
    upright = points[:, [0, 2, 1]] * (1, 1, -1)
    np.testing.assert_allclose(pixels_in_blender(bpy, upright), pixels_in_photo(points), atol=1e-3)


def test_a_bad_file_adds_nothing(bpy, tmp_path):
    (tmp_path / "cameras.json").write_text('[{"img_name": "a"}]')
    with pytest.raises(RuntimeError, match=r"cameras\.json: .*lacks 'width'"):
        bpy.ops.import_scene.gaussian_splat_cameras(filepath=str(tmp_path / "cameras.json"))
    assert not bpy.data.objects and not bpy.data.collections
