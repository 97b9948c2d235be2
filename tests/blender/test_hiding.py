"""Hidden splats go wherever their capture goes, and no tool touches them."""

from dataclasses import replace

import numpy as np
import pytest
from geometry_nodes import node_modifier
from scenery import add, landscape, needles, picture, splats_of
from support import psnr

import gs_addon

SPLATS = replace(needles(degree=2), extras={"label": np.arange(300, dtype="i4")})
IS_HIDDEN = SPLATS.means[:, 0] > 0
PLACE = {"rotation_euler": (0.4, 0, 1), "location": (0.2, 0, 0)}


def hide(bpy, mask):
    from gs_addon.blender import selection

    selection.put(bpy.context.object, mask)
    bpy.ops.object.gaussian_splat_hide()


def choose(bpy, obj):
    for other in bpy.context.scene.objects:
        other.select_set(other == obj)
    bpy.context.view_layer.objects.active = obj


def replace_by_copy(bpy, obj, linked):
    bpy.ops.object.duplicate(linked=linked)
    bpy.context.view_layer.update()
    bpy.data.objects.remove(obj)


def load(bpy, obj, folder, link):
    path = str(folder / "library.blend")
    bpy.data.libraries.write(path, {obj})
    bpy.data.batch_remove([obj, obj.data])
    with bpy.data.libraries.load(path, link=link) as (_, wanted):
        wanted.objects = ["capture"]
    bpy.context.scene.collection.objects.link(wanted.objects[0])
    if link:
        wanted.objects[0].make_local().data.make_local()


def join(bpy, obj, _folder):
    """Into a capture of another look, so that the controls are baked."""
    other = add(bpy, replace(needles(1, 0), opacities=np.zeros(1)), "other", location=(1, 0, 0))
    other.gaussian_splat.opacity, other.gaussian_splat.exposure = 0.3, 1
    bpy.context.view_layer.update()
    bpy.ops.object.join()


def apply_modifier(bpy, obj, _folder):
    node_modifier(obj, "GeometryNodeTransform")
    bpy.context.view_layer.update()
    bpy.ops.object.modifier_apply(modifier=obj.modifiers[0].name)


def undo(bpy, _obj, _folder):
    bpy.ops.ed.undo_push()
    bpy.ops.object.gaussian_splat_reveal()
    bpy.ops.ed.undo_push()
    bpy.ops.ed.undo()


def delete_all_in_edit_mode(bpy, obj, _folder):
    """Deleting all that shows, and then showing it again."""
    bpy.ops.object.mode_set(mode="EDIT")
    bpy.context.view_layer.update()
    bpy.ops.pointcloud.select_all(action="SELECT")
    bpy.context.view_layer.update()
    bpy.ops.pointcloud.delete()
    bpy.ops.object.mode_set(mode="OBJECT")
    assert len(obj.data.points) == IS_HIDDEN.sum()
    look = add(bpy, SPLATS[~IS_HIDDEN], "shown", **PLACE).gaussian_splat
    look.opacity, look.fade_layers = 0.8, obj.gaussian_splat.fade_layers


OPERATIONS = {
    "duplicate": lambda bpy, obj, _: replace_by_copy(bpy, obj, linked=False),
    "linked duplicate": lambda bpy, obj, _: replace_by_copy(bpy, obj, linked=True),
    "append": lambda bpy, obj, folder: load(bpy, obj, folder, link=False),
    "link": lambda bpy, obj, folder: load(bpy, obj, folder, link=True),
    "apply": lambda bpy, *_: bpy.ops.object.transform_apply(),
    "join": join,
    "apply modifier": apply_modifier,
    "undo": undo,
    "edit mode": delete_all_in_edit_mode,
}


@pytest.mark.parametrize("operation", OPERATIONS)
def test_hidden_splats_come_back_whole(bpy, tmp_path, operation):
    obj = add(bpy, SPLATS, **PLACE)
    obj.gaussian_splat.opacity = 0.8
    whole = picture(bpy)
    hide(bpy, SPLATS.means[:, 0] > 0.5)
    hide(bpy, IS_HIDDEN)
    part = picture(bpy)
    assert psnr(whole, part) < 30
    OPERATIONS[operation](bpy, obj, tmp_path)
    bpy.context.view_layer.update()
    assert psnr(part, picture(bpy)) > 70
    choose(bpy, next(each for each in bpy.context.scene.objects if each.name != "shown"))
    bpy.ops.object.gaussian_splat_reveal()
    assert psnr(whole, picture(bpy)) > 70


def test_tools_spare_hidden_splats_and_exports_leave_them_out(bpy, tmp_path, capfd):
    from gs_addon.blender import selection

    ground, ops = landscape(6000, hills=0), bpy.ops.object
    obj, mask = add(bpy, ground), np.arange(6000) % 7 == 0
    hide(bpy, mask)
    bpy.ops.export_scene.gaussian_splat(filepath=str(tmp_path / "out.ply"), up_axis="Z")
    assert np.array_equal(gs_addon.read(tmp_path / "out.ply").means, ground.means[~mask])
    assert "Left out 858 hidden splats" in capfd.readouterr().out
    ops.gaussian_splat_select_opacity(minimum=0, maximum=0)
    assert not selection.count(obj)
    ops.gaussian_splat_brush(dabs=[{"name": "", "location": (0, 0, 0), "radius": 0.3}])
    selection.put(obj, np.abs(splats_of(obj).means).max(axis=1) < 0.4)
    ops.gaussian_splat_fill_hole(eye=(0, 0, 3), method="WHOLE")
    ops.gaussian_splat_remove_floaters()
    ops.gaussian_splat_reduce()
    ops.gaussian_splat_crop_add(shape="SPHERE", softness=0.3)
    bpy.context.object.scale = 1, 1, 1
    ops.gaussian_splat_crop_apply()
    choose(bpy, obj)
    ops.gaussian_splat_reveal()
    back = splats_of(obj)[selection.get(obj)]
    assert all(map(np.array_equal, back.arrays(), ground[mask].arrays()))


def test_nodes_that_set_opacity_reveal_nothing(bpy):
    obj = add(bpy, replace(SPLATS, opacities=np.ones(300)))
    hide(bpy, IS_HIDDEN)
    before = picture(bpy)
    store = node_modifier(obj, "GeometryNodeStoreNamedAttribute").nodes["Store Named Attribute"]
    store.inputs["Name"].default_value, store.inputs["Value"].default_value = "radiance:opacity", 1
    assert psnr(before, picture(bpy)) > 70


def test_blender_itself_gets_hidden_splats_as_transparent(bpy):
    from gs_addon.blender import attributes, compat

    if not compat.HAS_NATIVE_SPLATS:
        pytest.skip("needs Blender 5.3")
    obj = add(bpy, SPLATS)
    obj.gaussian_splat.renderer = "BLENDER"
    hide(bpy, IS_HIDDEN)
    opacities = attributes.read(obj.data, "radiance:base")[:, 3]
    assert np.array_equal(opacities, SPLATS.opacities * ~IS_HIDDEN)
    obj.gaussian_splat.renderer = "ADDON"
    bpy.ops.object.gaussian_splat_reveal()
    assert np.array_equal(splats_of(obj).opacities, SPLATS.opacities)
