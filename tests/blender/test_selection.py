import numpy as np
import pytest
from support import random_splats


@pytest.fixture
def obj(bpy):
    from gs_addon.blender import cloud

    obj = cloud.new_object("capture", random_splats(500), bpy.context.collection)
    obj.select_set(True)
    bpy.context.view_layer.objects.active = obj
    bpy.context.view_layer.update()
    return obj


@pytest.fixture
def selection(bpy):
    from gs_addon.blender import selection

    return selection


MASK = np.arange(500) % 3 == 0


def highlight(bpy, selection, obj):
    evaluated = obj.evaluated_get(bpy.context.evaluated_depsgraph_get())
    return selection.highlight_of(evaluated, len(evaluated.data.points))


def test_selecting_updates_the_scene_but_no_geometry(bpy, selection, obj):
    seen = []

    def note(_scene, depsgraph):
        seen.append([u.id.name for u in depsgraph.updates if u.is_updated_geometry])

    bpy.app.handlers.depsgraph_update_post.append(note)
    selection.put(obj, MASK)
    first = highlight(bpy, selection, obj)
    bpy.app.handlers.depsgraph_update_post.remove(note)
    assert seen and not any("capture" in names for names in seen)
    assert np.array_equal(first.mask, MASK)
    assert highlight(bpy, selection, obj) is first


def test_a_selection_survives_saving(bpy, selection, obj, tmp_path):
    selection.put(obj, MASK)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "a.blend"))
    assert np.array_equal(selection.get(bpy.data.objects["capture"]), MASK)


def test_a_selection_never_applies_to_other_splats(bpy, selection, obj):
    from gs_addon.blender import cloud

    selection.put(obj, MASK)
    cloud.replace_splats(obj, cloud.splats_of(obj)[::-1])
    assert highlight(bpy, selection, obj) is None
    assert not selection.get(obj).any()


def test_a_selection_goes_into_edit_mode_and_back(bpy, selection, obj):
    selection.put(obj, MASK)
    bpy.ops.object.mode_set(mode="EDIT")
    bpy.ops.pointcloud.select_all(action="INVERT")
    assert np.array_equal(highlight(bpy, selection, obj).mask, ~MASK)
    bpy.ops.object.mode_set(mode="OBJECT")
    assert np.array_equal(selection.get(obj), ~MASK)


def test_a_visit_to_edit_mode_selects_nothing(bpy, selection, obj):
    bpy.ops.object.mode_set(mode="EDIT")
    bpy.ops.object.mode_set(mode="OBJECT")
    assert highlight(bpy, selection, obj) is None
