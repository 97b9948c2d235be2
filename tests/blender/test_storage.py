"""What is stored of a capture survives Blender, and other releases of the add-on."""

import logging
import shutil
from dataclasses import replace

import f12
import numpy as np
import pytest
from operations import REALIZE, Bench, add_nodes, joined, matrix, node, scatter, scattered
from scenery import add, needles, picture, splats_of
from stored import RELEASED
from support import look_at, psnr, random_splats

import gs_addon
from gs_addon import raster
from gs_addon.core.instance import Instance

SPACES = ["Linear Rec.709", "Linear Rec.2020", "ACEScg"]
CAMERA = look_at((3, -5, 2))


def set_working_space(bpy, name):
    if bpy.app.version < (5,) and name != SPACES[0]:
        pytest.skip("Blender 4.5 has one working space")
    if bpy.app.version >= (5,) and bpy.data.colorspace.working_space != name:
        bpy.ops.wm.set_working_color_space(working_space=name, convert_colors=True)


def assert_same(obj, splats):
    for ours, theirs in zip(splats_of(obj).arrays()[:5], splats.arrays(), strict=True):
        np.testing.assert_array_equal(ours, theirs)


def store_as_format_1(obj):
    """The attributes of version 1.0.0."""
    from gs_addon.blender import attributes, storage

    splats = splats_of(obj)
    for name in (storage.BASE, storage.OPACITY, *storage.REST_TYPES):
        attributes.remove(obj.data, name)
    colours = np.column_stack([splats.sh[:, 0], splats.opacities])
    attributes.write(obj.data, "radiance:base", "FLOAT_COLOR", colours)
    obj.gaussian_splat.format_version = 1


def save_without_the_addon(bpy, path, **options):
    gs_addon.unregister()
    try:
        bpy.ops.wm.save_as_mainfile(filepath=str(path), **options)
        bpy.ops.wm.read_homefile(use_empty=True)
    finally:
        gs_addon.register()


@pytest.mark.parametrize("renderer", ["ADDON", "BLENDER"])
def test_no_change_of_working_space_reaches_the_splats(bpy, renderer):
    splats = needles(degree=2)
    obj = add(bpy, splats)
    obj.gaussian_splat.renderer = renderer
    for space in (*SPACES[::-1], SPACES[2]):
        set_working_space(bpy, space)
        assert_same(obj, splats)


def test_a_capture_has_no_colour_attribute_even_if_a_script_gives_it_one(bpy):
    splats = needles()
    obj = add(bpy, splats)
    store_as_format_1(obj)
    obj.data.update_tag()
    bpy.context.view_layer.update()
    assert not [each for each in obj.data.attributes if "COLOR" in each.data_type]
    assert_same(obj, splats)


@pytest.mark.everyday("0-0-True", "0-2-False", "2-2-False")
@pytest.mark.parametrize("link", [False, True])
@pytest.mark.parametrize(("theirs", "ours"), [(0, 0), (0, 2), (2, 0), (2, 2), (2, 1)])
def test_format_1_comes_into_any_working_space(bpy, tmp_path, link, theirs, ours):
    splats, path = needles(), tmp_path / "old.blend"
    set_working_space(bpy, SPACES[theirs])
    store_as_format_1(add(bpy, splats))
    save_without_the_addon(bpy, path, compress=link)
    set_working_space(bpy, SPACES[ours])
    bpy.data.pointclouds.new("capture")  # so that an appended one is renamed
    (bpy.ops.wm.link if link else bpy.ops.wm.append)(
        directory=f"{path}/Object/", filename="capture"
    )
    assert_same(bpy.context.scene.objects[0], splats)
    if link and theirs != ours:
        bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "new.blend"))
        bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "new.blend"))
        assert_same(bpy.context.scene.objects[0], splats)
        bpy.data.libraries[0].reload()
        bpy.context.view_layer.update()
        assert_same(bpy.context.scene.objects[0], splats)


@pytest.mark.variant
@pytest.mark.parametrize("link", [False, True])
def test_the_released_file_comes_into_acescg_and_its_node_group_follows_copies(bpy, link):
    set_working_space(bpy, "ACEScg" if bpy.app.version >= (5,) else SPACES[0])
    with bpy.data.libraries.load(str(RELEASED / "format-1.blend"), link=link) as (_, loaded):
        loaded.objects = ["Capture"]
    (old,) = loaded.objects
    assert_same(old, random_splats(150, 2, size=0.12))

    def turn(graph, geometry):
        return graph.call(old.modifiers[0].node_group, geometry, None, None, (0, 0, 1))[0]

    bench = Bench(bpy, None)
    bench.nodes(bench.obj, scatter, REALIZE, turn)
    wanted = bench.at(*scattered(bench.to_world @ matrix(rotation_euler=(0, 0, 1))))
    assert psnr(picture(bpy), raster.render(wanted, CAMERA)[..., :3]) > 60


def test_nodes_that_took_alpha_for_opacity_go_on_working(bpy, tmp_path):
    def thin_and_brighten(graph, geometry):
        colour = graph.read("radiance:base", "FLOAT_COLOR")[0]
        red, green, _, alpha = graph.add("FunctionNodeSeparateColor", colour)
        geometry = node("DeleteGeometry", alpha.math("LESS_THAN", 0.4))(graph, geometry)
        changed = graph.add("FunctionNodeCombineColor", red, green, 1.0, 0.3)[0]
        return graph.store(
            geometry, red.math("GREATER_THAN", 0), "radiance:base", changed, "FLOAT_COLOR"
        )

    splats = needles()
    obj = add(bpy, splats)
    add_nodes(bpy, obj, thin_and_brighten)
    store_as_format_1(obj)
    save_without_the_addon(bpy, tmp_path / "old.blend")
    kept = splats[splats.opacities >= 0.4]
    is_red = kept.sh[:, 0, 0] > 0
    kept.sh[is_red, 0, 2] = 1
    kept = replace(kept, opacities=np.where(is_red, 0.3, kept.opacities))
    for _ in range(2):  # and are not migrated twice
        bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "old.blend"))
        assert psnr(picture(bpy), raster.render([Instance(kept)], CAMERA)[..., :3]) > 80
        bpy.ops.wm.save_mainfile()


def test_blenders_own_drawing_gets_colour_and_opacity_and_gives_its_edits_back(bpy):
    from gs_addon.blender import attributes

    if bpy.app.version < (5, 3):
        pytest.skip("needs Blender's own splats")
    splats = needles()
    obj = add(bpy, splats)
    obj.gaussian_splat.renderer = "BLENDER"
    bpy.ops.object.gaussian_splat_select_opacity(minimum=0, maximum=0.5)
    bpy.ops.object.gaussian_splat_delete()
    splats = splats[splats.opacities > 0.5]
    assert (obj.data.type, obj.data.attributes["radiance:base"].data_type) == (
        "GAUSSIAN_SPLAT",
        "FLOAT4",
    )
    values = attributes.read(obj.data, "radiance:base")
    np.testing.assert_array_equal(values, np.column_stack([splats.sh[:, 0], splats.opacities]))
    attributes.write(obj.data, "radiance:base", "FLOAT4", values / 2)
    obj.gaussian_splat.renderer = "ADDON"
    np.testing.assert_array_equal(splats_of(obj).opacities, splats.opacities / 2)
    assert not splats_of(obj).extras


def test_a_newer_format_is_announced_and_left_alone(bpy, tmp_path, caplog):
    from gs_addon.blender import storage

    obj = add(bpy, needles())
    store_as_format_1(obj)  # which stands for attributes that we would otherwise rewrite
    obj.gaussian_splat.format_version = storage.FORMAT_VERSION + 1
    names = obj.data.attributes.keys()
    save_without_the_addon(bpy, tmp_path / "new.blend")
    with caplog.at_level(logging.WARNING):
        bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "new.blend"))
    assert '"capture" was saved by a newer version' in caplog.text
    obj = bpy.context.object
    obj.data.update_tag()
    bpy.context.view_layer.update()
    assert not bpy.ops.object.gaussian_splat_remove_floaters.poll()
    assert obj.data.attributes.keys() == names
    assert obj.gaussian_splat.format_version == storage.FORMAT_VERSION + 1


def test_a_plain_cloud_with_no_radius_and_a_modifier_is_left_to_blender(bpy):
    from gs_addon.blender import attributes

    f12.stage(bpy, world=(1, 1, 1))
    bpy.ops.mesh.primitive_cube_add()
    bpy.ops.object.convert(target="POINTCLOUD")
    obj = bpy.context.object
    attributes.write(obj.data, "radius", "FLOAT", np.zeros(8))
    add_nodes(bpy, obj, node("SetPointRadius", None, 0.5))
    names = obj.data.attributes.keys()
    assert f12.render(bpy)[..., :3].std() > 0.02
    assert len(bpy.data.scenes) == 1 and obj.data.attributes.keys() == names


@pytest.mark.everyday("modifier-CYCLES", "instance-WORKBENCH", "later-CYCLES", "convert-WORKBENCH")
@pytest.mark.parametrize("engine", f12.ENGINES)
@pytest.mark.parametrize("how", ["modifier", "instance", "later", "convert"])
def test_a_mesh_made_of_a_capture_is_seen(bpy, engine, how):
    def cube(graph, _):
        size = graph.add("GeometryNodeInputSceneTime")[1].math(
            "GREATER_THAN", 1.5 * (how == "later")
        )
        mesh = graph.add("GeometryNodeMeshCube")[0]
        mesh = node("GeometryToInstance")(graph, mesh) if how == "instance" else mesh
        return graph.switch(size, None, mesh, "GEOMETRY")

    scene = f12.stage(bpy, engine=engine)
    scene.render.film_transparent = True
    obj = add(bpy, f12.flat([(-1.5, 0, 0)], (1, 0, 0), 0.2))
    if how == "convert":
        bpy.ops.object.convert(target="MESH")
    add_nodes(bpy, obj, joined(lambda _, own: own, cube))
    scene.frame_current = 2
    alpha = f12.render(bpy)[..., 3]
    assert alpha[32, 48] == 1 and (alpha[32, 12] > 0.5) == (how != "convert")
    evaluated = obj.evaluated_get(bpy.context.evaluated_depsgraph_get())
    assert evaluated.visible_camera and evaluated.display_type == "TEXTURED"


def test_editing_keeps_all_else_that_the_data_has(bpy):
    obj = add(bpy, needles(400))
    data = obj.data
    data.asset_mark()
    data.asset_data.author, data["wind"] = "Someone", 1.0
    data.asset_data.tags.new("scan")
    data.keyframe_insert('["wind"]', frame=3)
    data.materials.append(bpy.data.materials.new("Paint"))
    texts = data.attributes.new("label", "STRING", "POINT").data
    for item, opacity in zip(texts, splats_of(obj).opacities, strict=True):
        item.value = b"faint" if opacity < 0.5 else b"solid"
    bpy.ops.object.gaussian_splat_select_opacity(minimum=0, maximum=0.5)
    bpy.ops.object.gaussian_splat_delete()
    bpy.ops.object.gaussian_splat_reduce(count=50)
    data = obj.data
    assert (data.name, len(data.points), len(bpy.data.pointclouds)) == ("capture", 50, 1)
    assert (data.asset_data.author, data.asset_data.tags.keys()) == ("Someone", ["scan"])
    assert data.use_fake_user and data.animation_data.action and data["wind"] == 1
    assert [material.name for material in data.materials] == ["Paint"]
    assert {item.value for item in data.attributes["label"].data} == {b"solid"}


@pytest.mark.parametrize("how", ["append", "make local", "override"])
def test_a_sequence_from_another_folder_plays(bpy, tmp_path, how):
    library = shutil.copytree(RELEASED, tmp_path / "library") / "format-1.blend"
    (tmp_path / "shots").mkdir()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shots/a.blend"))
    bring = bpy.ops.wm.append if how == "append" else bpy.ops.wm.link
    bring(directory=f"{library}/Object/", filename="Sequence")
    if how == "make local":
        bpy.ops.object.make_local(type="ALL")
    elif how == "override":
        bpy.data.objects["Sequence"].override_create(remap_local_usages=True)
    before = picture(bpy)
    assert before.std() > 0.02
    bpy.ops.wm.save_mainfile()
    moved = shutil.move(tmp_path, f"{tmp_path}_moved")
    bpy.ops.wm.open_mainfile(filepath=f"{moved}/shots/a.blend")
    assert psnr(picture(bpy), before) > 80
