"""File > Import > Gaussian Splat from Photos."""

import numpy as np
import pytest
from photo_shoot import COUNT, write_photos


def test_the_capture_arrives_upright_with_its_cameras(bpy, tmp_path, monkeypatch):
    from gs_addon.blender.bake import from_photos

    monkeypatch.setitem(from_photos.QUALITIES, "DRAFT", from_photos.Quality(50, 20, 1000))
    photo = next(write_photos(tmp_path / "Corner").iterdir())
    bpy.ops.import_scene.gaussian_splat_photos(filepath=str(photo), quality="DRAFT")
    capture = bpy.context.object
    assert capture.name == "Corner" and len(capture.data.points) > 100
    bpy.context.view_layer.update()
    poses = np.array([obj.matrix_world for obj in capture.children_recursive if obj.data])
    assert len(poses) == COUNT
    assert poses[:, 2, :3] == pytest.approx(np.tile([0, 0.8, 0.6], (COUNT, 1)), abs=0.06)
    assert bpy.context.scene.camera
    assert bpy.context.visible_objects == [capture]
