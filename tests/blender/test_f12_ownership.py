"""Each cloud is drawn once, by us or by Blender."""

import f12
import numpy as np
import pytest
import reference_model
from f12 import ENGINES, FRONT
from support import psnr, random_splats

import gs_addon
from gs_addon.core.instance import Appearance, Instance
from gs_addon.edit import fading

SPLATS = random_splats(100, 0)


def visible_attributes(obj):
    return {each.name: each.data_type for each in obj.data.attributes if each.name[0] != "."}


def assert_drawn_once(bpy, appearance=None):
    wanted = reference_model.render(
        [Instance(SPLATS, appearance=appearance or Appearance())], FRONT
    )
    assert psnr(f12.render(bpy)[..., :3], wanted[..., :3]) > 55


def needs_native_splats(bpy):
    if bpy.app.version < (5, 3):
        pytest.skip("Blender has its own splats from 5.3")


def add_nodes(bpy, obj, kind, **inputs):
    group = bpy.data.node_groups.new("nodes", "GeometryNodeTree")
    for side in ("INPUT", "OUTPUT"):
        group.interface.new_socket("Geometry", in_out=side, socket_type="NodeSocketGeometry")
    first, node, last = map(group.nodes.new, ("NodeGroupInput", kind, "NodeGroupOutput"))
    for name, value in inputs.items():
        node.inputs[name].default_value = value
    if node.inputs[0].type == "GEOMETRY":
        group.links.new(first.outputs[0], node.inputs[0])
    group.links.new(next(s for s in node.outputs if s.type == "GEOMETRY"), last.inputs[0])
    obj.modifiers.new("nodes", "NODES").node_group = group


@pytest.mark.everyday("CYCLES", "WORKBENCH")
@pytest.mark.parametrize("engine", ENGINES)
def test_a_cloud_from_blenders_importer_flips_to_us_and_back(bpy, tmp_path, engine):
    needs_native_splats(bpy)
    f12.stage(bpy, engine=engine)
    gs_addon.write(SPLATS, tmp_path / "cloud.ply")
    bpy.ops.wm.ply_import(filepath=str(tmp_path / "cloud.ply"))
    obj = bpy.context.object
    obj.visible_shadow = False
    attributes, native = visible_attributes(obj), f12.render(bpy)
    assert len(bpy.data.scenes) == 1

    obj.gaussian_splat.renderer, obj.gaussian_splat.opacity = "ADDON", 0.3
    assert_drawn_once(bpy, Appearance(opacity=fading.factor(0.3, obj.gaussian_splat.fade_layers)))

    obj.gaussian_splat.renderer = "BLENDER"
    np.testing.assert_array_equal(f12.render(bpy), native)
    assert (visible_attributes(obj), obj.visible_shadow) == (attributes, False)
    assert len(bpy.data.scenes) == 1


def test_objects_that_share_a_cloud_flip_together(bpy):
    obj = f12.add(bpy, SPLATS)
    twin = obj.copy()
    obj.gaussian_splat.renderer = "BLENDER"
    assert (twin.gaussian_splat.renderer, twin.visible_camera) == ("BLENDER", True)
    twin.gaussian_splat.renderer = "ADDON"
    assert (obj.gaussian_splat.renderer, obj.display_type) == ("ADDON", "BOUNDS")


@pytest.mark.parametrize("engine", ["CYCLES", "WORKBENCH"])
def test_points_given_a_radius_and_made_visible_stay_hidden(bpy, engine):
    f12.stage(bpy, engine=engine, world=(0, 0, 0))
    obj = f12.add(bpy, SPLATS)
    obj.visible_camera = True
    add_nodes(bpy, obj, "GeometryNodeSetPointRadius", Radius=0.2)
    assert_drawn_once(bpy)


@pytest.mark.parametrize("as_instance", [False, True])
def test_a_cloud_shown_only_by_another_objects_nodes(bpy, as_instance):
    scene = f12.stage(bpy)
    obj = f12.add(bpy, SPLATS)
    scene.collection.objects.unlink(obj)
    inputs = {"Object": obj, "As Instance": as_instance}
    add_nodes(
        bpy, f12.link(bpy, "host", bpy.data.meshes.new("host")), "GeometryNodeObjectInfo", **inputs
    )
    assert_drawn_once(bpy)
