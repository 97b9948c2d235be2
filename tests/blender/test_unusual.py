"""Import, F12, export and the tools together, on the odd scenes that users end up with."""

import f12
import numpy as np
import pytest
import reference_model
import shot
from scenery import add, sheet
from support import look_at, psnr, random_splats

import gs_addon
from gs_addon.core.instance import Instance

pytestmark = pytest.mark.newest_only

ABOVE = look_at((0, -0.01, 5), width=32, height=32, focal=45.0)
TOOLS = {
    "select_color": {},
    "select_size": {},
    "select_opacity": {},
    "select_connected": {},
    "recolor": {},
    "transform": {"rotation": (0, 0, 1)},
    "hide": {},
    "fill_hole": {},
    "brush": {"mode": "PAINT", "dabs": [{"name": "", "location": (0, 0, 0), "radius": 1}]},
    "delete": {},
    "separate": {},
    "remove_floaters": {},
    "reduce": {},
    "level": {},
    "set_scale": {"end": (2, 0, 0)},
    "up_axis": {"up_axis": "X"},
    "add_transform": {},
    "proxy": {"resolution": 8},
    "light": {"width": 32},
    "crop_add": {},
    "crop_shape": {},
    "crop_apply": {},
    "crop_remove": {},
}


def refusals(bpy, obj):
    """Run each tool with all splats selected. Gives the message of each that refuses."""
    found = {}
    for name, options in TOOLS.items():
        bpy.context.view_layer.objects.active = obj
        for tool, arguments in (("select_all", {}), (name, options)):
            try:
                getattr(bpy.ops.object, f"gaussian_splat_{tool}")(**arguments)
            except RuntimeError as error:
                assert "Traceback" not in str(error)
                found[tool] = str(error)
    return found


def exported(bpy, path, **options):
    bpy.ops.export_scene.gaussian_splat(filepath=str(path), **options)
    return gs_addon.read(path)


def test_a_cloud_of_no_splats(bpy, tmp_path):
    f12.stage(bpy)
    obj = add(bpy, random_splats(0))
    assert not f12.render(bpy)[..., :3].any()
    found = refusals(bpy, obj)
    assert all("has no splats" in found[tool] for tool in ("reduce", "level", "proxy", "light"))
    with pytest.raises(RuntimeError, match="nothing to export"):
        exported(bpy, tmp_path / "none.ply")


def test_a_cloud_of_one_giant_splat_around_the_camera(bpy, tmp_path):
    f12.stage(bpy)
    gs_addon.write(f12.flat([(0, 0, 0)], (0.2, 0.8, 0.3), 1000), tmp_path / "one.ply")
    bpy.ops.import_scene.gaussian_splat(filepath=str(tmp_path / "one.ply"))
    obj = bpy.context.object
    assert np.abs(f12.render(bpy)[..., :3] - (0.2, 0.8, 0.3)).max() < 0.02
    assert {"delete", "separate", "reduce", "level"} <= refusals(bpy, obj).keys()
    obj.select_set(True)
    assert len(exported(bpy, tmp_path / "out.ply")) == 1


def test_a_capture_scaled_to_zero_is_gone(bpy):
    f12.stage(bpy)
    add(bpy, random_splats(), scale=(0, 0, 0))
    assert not f12.render(bpy)[..., :3].any()


@pytest.mark.parametrize("how", ["appended", "linked", "linked data", "override"])
def test_a_cropped_capture_from_another_file(bpy, tmp_path, how):
    f12.stage(bpy)
    add(bpy, random_splats())
    bpy.ops.object.gaussian_splat_crop_add()
    bpy.context.object.location.x += 1
    expected = f12.render(bpy)
    bpy.ops.wm.save_as_mainfile(filepath=(path := str(tmp_path / "library.blend")), copy=True)
    bpy.ops.wm.read_homefile(use_empty=True)
    with bpy.data.libraries.load(path, link=how != "appended") as (_, wanted):
        wanted.objects = ["capture"]
    obj = wanted.objects[0].copy() if how == "linked data" else wanted.objects[0]
    f12.stage(bpy).collection.objects.link(obj)
    if how == "override":
        obj = obj.override_hierarchy_create(bpy.context.scene, bpy.context.view_layer)
        for linked in [each for each in bpy.context.scene.objects if each.library]:
            bpy.context.scene.collection.objects.unlink(linked)
    bpy.context.view_layer.update()
    assert psnr(f12.render(bpy), expected) > 60
    obj.select_set(True)
    assert 50 < len(exported(bpy, tmp_path / "out.ply")) < 150
    if how == "appended":
        return
    found = refusals(bpy, obj)
    refusing = set(TOOLS) - {"up_axis"} if how == "override" else TOOLS
    if how == "linked data":
        refusing = ("recolor", "delete", "separate", "remove_floaters", "reduce", "crop_apply")
    cause = "library override" if how == "override" else "linked from another file"
    for tool in refusing:
        assert cause in found[tool]


def test_a_hidden_crop_stays_in_place_after_saving(bpy, tmp_path):
    f12.stage(bpy)
    add(bpy, random_splats(), location=(0.5, 0, 0))
    bpy.ops.object.gaussian_splat_crop_add()
    crop = bpy.context.object
    crop.location.x += 1
    expected = f12.render(bpy)
    crop.hide_viewport = crop.hide_render = True
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "a.blend"))
    assert psnr(f12.render(bpy), expected) > 60


@pytest.mark.everyday("on vertices")
@pytest.mark.parametrize("kind", ["linked duplicates", "on vertices"])
def test_a_thousand_instances(bpy, tmp_path, kind):
    scene = f12.stage(bpy)
    obj = add(bpy, random_splats(3, size=0.04))
    places = np.random.default_rng(0).uniform(-1, 1, (1000, 3))
    if kind == "on vertices":
        obj.parent = f12.link(bpy, "points", bpy.data.meshes.new("points"))
        obj.parent.data.from_pydata(places, [], [])
        obj.parent.instance_type = "VERTS"
        obj.parent.select_set(True)
        obj.select_set(False)
    for place in places[1:] if kind == "linked duplicates" else ():
        scene.collection.objects.link(twin := obj.copy())
        twin.location = place
        twin.select_set(True)
    instanced = f12.render(bpy)
    joined = exported(bpy, tmp_path / "all.ply")
    bpy.data.batch_remove({obj, *bpy.context.selected_objects})
    add(bpy, joined)
    assert len(joined) == 3000 and psnr(f12.render(bpy), instanced) > 50


def test_a_hundred_separate_objects(bpy, tmp_path):
    from gs_addon.blender.render.compositor import splicing

    f12.stage(bpy)
    rng = np.random.default_rng(0)
    for index in range(100):
        splats = random_splats(1 + index % 7, index % 4, seed=index, size=0.05)
        obj = f12.add(bpy, splats, f"part {index}")
        obj.location, obj.rotation_euler = rng.uniform(-0.5, 0.5, (2, 3))
        obj.gaussian_splat.opacity = rng.uniform(0.5, 1)
    bpy.context.view_layer.update()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "parts.blend"))
    bpy.ops.wm.open_mainfile(filepath=bpy.data.filepath)
    scene, separate = bpy.context.scene, f12.render(bpy)
    (passes,) = splicing.pass_nodes(shot.tree_of(scene)[0])
    assert sum(socket.name.startswith("Matte part") for socket in passes.outputs) == 100
    bpy.ops.object.select_by_type(type="POINTCLOUD")
    joined = exported(bpy, tmp_path / "all.ply", up_axis="Z")
    bpy.ops.object.delete()
    wanted = reference_model.render([Instance(joined)], f12.FRONT)
    assert len(joined) == 395 and psnr(separate[..., :3], wanted[..., :3]) > 50
    assert not f12.render(bpy)[..., :3].any() and len(bpy.data.scenes) == 1


@pytest.fixture
def shadowed(bpy):
    """A scene with all our helpers: a cube's shadow on a floor of splats."""
    scene = f12.stage(bpy, ABOVE, world=(0.2, 0.2, 0.2))
    add(bpy, sheet(20)).gaussian_splat.catch_shadows = 1
    f12.link(bpy, "Sun", bpy.data.lights.new("Sun", "SUN")).rotation_euler.y = -np.pi / 4
    bpy.data.lights["Sun"].energy = 3
    bpy.ops.mesh.primitive_cube_add(size=0.5, location=(-0.5, 0, 1.2))
    return scene


def has_shadow(bpy, scene):
    with bpy.context.temp_override(scene=scene, view_layer=scene.view_layers[0]):
        bpy.context.view_layer.update()
        picture = f12.render(bpy, scene=scene.name)
    assert picture[4, 22, 0] == pytest.approx(0.6, abs=0.02)  # the splats
    return picture[16, 22, 0] < 0.4


def test_helpers_and_nodes_can_be_renamed_and_deleted(bpy, shadowed):
    from gs_addon.blender.render.compositor import group, pass_scene, trees

    data, (tree,) = bpy.data, trees.of(shadowed)
    for named in (data.scenes, data.objects, data.node_groups, tree.nodes):
        for index, each in enumerate(list(named)):
            each.name = f"Größe {index}"
    assert has_shadow(bpy, shadowed)
    data.objects.remove(pass_scene.find(shadowed).camera)
    assert has_shadow(bpy, shadowed)
    data.scenes.remove(pass_scene.find(shadowed))
    assert has_shadow(bpy, shadowed)
    for label in ("Splats Over Scene", "Gaussian Splats"):
        tree.nodes.remove(next(node for node in tree.nodes if node.label == label))
        assert has_shadow(bpy, shadowed) and len(tree.nodes) == 4

    # As Blender 4.5 finds our scenes and our group in a file from 5.x.
    for each in set(data.scenes) - {shadowed}:
        each.render.compositor_device = "GPU"
    (over,) = (node for node in group.ensure().nodes if node.type == "ALPHAOVER")
    for link in [link for socket in over.inputs for link in socket.links]:
        over.id_data.links.remove(link)
    assert has_shadow(bpy, shadowed)


@pytest.mark.parametrize("kind", ["FULL_COPY", "LINK_COPY"])
def test_a_copied_scene_has_its_own_shadows_and_outlives_the_original(bpy, shadowed, kind):
    bpy.ops.scene.new(type=kind)
    copy = bpy.data.scenes["Scene.001"]
    shadowed.collection.objects.unlink(shadowed.objects["Cube"])
    assert has_shadow(bpy, copy) and not has_shadow(bpy, shadowed)
    bpy.data.scenes.remove(shadowed)
    assert has_shadow(bpy, copy) and len(bpy.data.scenes) == 2


def test_an_animated_crop_that_is_disabled_in_renders_still_moves(bpy):
    scene = f12.stage(bpy)
    crop = f12.add(bpy, f12.wall()).gaussian_splat.crops.add()
    crop.object = f12.link(bpy, "crop", None)
    for frame, x in ((2, 9), (1, 0)):
        crop.object.location.x = x
        crop.object.keyframe_insert("location", frame=frame)
    crop.object.hide_render = crop.object.hide_viewport = True
    assert f12.render(bpy)[..., 1].min() > 0.5
    scene.frame_set(2)
    assert f12.render(bpy)[..., 1].max() < 0.01
    assert crop.object.hide_render
