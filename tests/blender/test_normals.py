"""A file's trained normals count for light, wherever the capture is taken."""

from dataclasses import replace

import lit_twin
import numpy as np
import pytest
from support import look_at

import gs_addon
from gs_addon.core.instance import Instance
from gs_addon.lighting.normals import normals

ABOVE = look_at(eye=(0, -0.01, 60))
TRAINED = np.float32([0.6, 0, 0.8])


def sheet_with(trained):
    columns = np.broadcast_to(np.float32(trained), (400, 3)).T.copy()
    return replace(lit_twin.sheet(20), extras=dict(zip(("nx", "ny", "nz"), columns, strict=True)))


def test_splats_without_a_sound_normal_take_their_neighbours_plane():
    trained = np.tile(-3 * TRAINED, (400, 1))
    trained[:3] = [[0], [np.nan], [np.inf]]
    found = normals([Instance(sheet_with(trained))], ABOVE)
    assert np.allclose(found[:3], (0, 0, 1), atol=1e-4) and np.allclose(found[3:], TRAINED)


def test_noise_in_place_of_normals_is_passed_over():
    noise = np.random.default_rng(0).normal(size=(400, 3))
    assert np.allclose(normals([Instance(sheet_with(noise))], ABOVE), (0, 0, 1), atol=1e-4)


@pytest.mark.parametrize("how", ["object", "applied", "nodes"])
def test_trained_normals_follow_the_capture_into_an_export(bpy, tmp_path, how):
    from mathutils import Euler, Matrix

    from gs_addon.blender.evaluated import Reader
    from gs_addon.blender.tools import graph, node_groups

    gs_addon.write(sheet_with(TRAINED), path := tmp_path / "a.ply")
    bpy.ops.import_scene.gaussian_splat(filepath=str(path), up_axis="Z")
    obj, turn, scale = bpy.context.object, Euler((0.3, 0, 1)), (-2, 1, 1.5)
    if how == "nodes":
        graph.add_modifier(obj, node_groups.transform_splats(), Rotation=turn, Scale=scale)
    else:
        obj.rotation_euler, obj.scale = turn, scale
    if how == "applied":
        bpy.ops.object.transform_apply()
    wanted = TRAINED @ np.linalg.inv(Matrix.LocRotScale(None, turn, scale).to_3x3())
    shown = [found.instance for found in Reader().instances(bpy.context.evaluated_depsgraph_get())]
    bpy.ops.export_scene.gaussian_splat(filepath=str(path), up_axis="Z")
    for instances in (shown, [Instance(gs_addon.read(path))]):
        assert np.allclose(normals(instances, ABOVE), wanted / np.linalg.norm(wanted), atol=1e-3)
