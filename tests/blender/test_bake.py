"""Bake to Splats, as a script calls it."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scenery import read_splats
from support import look_at, psnr, read_png

pytestmark = pytest.mark.newest_only


def add_ball(bpy, colour, location, name="Ball"):
    bpy.ops.mesh.primitive_ico_sphere_add(location=location)
    ball = bpy.context.object
    ball.name = name
    material = bpy.data.materials.new(name)
    material.diffuse_color = (*colour, 1)
    ball.data.materials.append(material)
    return ball


def cycles_scene(bpy):
    scene = bpy.context.scene
    scene.render.engine = "CYCLES"
    scene.cycles.use_denoising = False
    bpy.ops.object.light_add(type="SUN", rotation=(0.9, 0, 0.4))
    bpy.context.object.data.energy = 4
    return scene


def picture_of(obj, camera):
    from gs_addon import raster
    from gs_addon.blender import appearance
    from gs_addon.core.instance import Instance

    placed = Instance(
        read_splats(obj.data), np.array(obj.matrix_world), appearance.appearance_of(obj)
    )
    return raster.render([placed], camera)


QUICK = {"views": 16, "resolution": 48, "samples": 4, "steps": 300, "max_splats": 2000}


def test_a_bake_looks_like_the_render_and_changes_no_setting(bpy, tmp_path):
    scene = cycles_scene(bpy)
    place = np.array([50.0, 0, 0])
    other = add_ball(bpy, (0, 1, 0), place + (0, 2.5, 0), "Other")  # noqa: RUF005
    ball = add_ball(bpy, (0.8, 0.1, 0.1), place)
    camera = look_at(place + np.array([2, -3.5, 1.5]), place, 48, 48, 48 * 50 / 36)
    bpy.ops.object.camera_add()
    scene.camera = bpy.context.object
    scene.camera.matrix_world = (np.linalg.inv(camera.world_to_view) * (1, -1, -1, 1)).T.tolist()
    render = scene.render
    render.resolution_x = render.resolution_y = 48
    render.film_transparent, other.visible_camera, scene.cycles.samples = True, False, 32
    render.filepath = str(tmp_path / "cycles.png")
    bpy.ops.render.render(write_still=True)
    expected = read_png(tmp_path / "cycles.png")
    expected[..., :3] *= expected[..., 3:]
    render.film_transparent, other.visible_camera, render.resolution_x = False, True, 99

    ball.select_set(True)  # the camera is selected too, and is left alone
    assert bpy.ops.object.gaussian_splat_bake(**QUICK) == {"FINISHED"}
    baked = bpy.context.object
    assert baked.name == "Ball Splats" and baked.select_get() and len(baked.data.points) <= 2000
    assert psnr(picture_of(baked, camera), expected) > 27
    assert ball.hide_render and ball.hide_get() and not scene.camera.hide_render
    assert other.visible_camera and not render.film_transparent and render.resolution_x == 99
    assert scene.cycles.samples == 32 and bpy.data.filepath == ""


@pytest.mark.variant
def test_instances_are_baked_without_their_source_and_find_their_textures(bpy, tmp_path):
    cycles_scene(bpy)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "scène.blend"))
    Image.new("RGB", (2, 2), (0, 255, 0)).save(tmp_path / "green.png")
    source = bpy.data.collections.new("Source")
    bpy.context.scene.collection.children.link(source)
    ball = add_ball(bpy, (1, 1, 1), (0, 0, 0))
    material = ball.active_material
    if not material.node_tree:
        material.use_nodes = True
    texture = material.node_tree.nodes.new("ShaderNodeTexImage")
    texture.image = bpy.data.images.load("//green.png")
    material.node_tree.links.new(
        texture.outputs[0], material.node_tree.nodes["Material Output"].inputs[0]
    )
    bpy.context.scene.collection.objects.unlink(ball)
    source.objects.link(ball)
    bpy.ops.object.collection_instance_add(collection="Source", location=(2.2, 0, 0))
    bpy.ops.object.gaussian_splat_bake(**QUICK | {"steps": 1}, hide_originals=False)
    baked = bpy.context.object
    centres = np.array([baked.matrix_world @ point.co for point in baked.data.points])
    assert np.abs(np.linalg.norm(centres - (2.2, 0, 0), axis=1) - 0.95).max() < 0.2
    assert not bpy.data.objects["Source"].hide_render
    red, green, blue, _ = picture_of(baked, look_at((2.2, -4, 0), (2.2, 0, 0)))[60, 80]
    assert green > max(red, blue) + 0.2 and texture.image.filepath == "//green.png"


def test_a_failed_render_is_reported_and_leaves_nothing(bpy, tmp_path, monkeypatch):
    from gs_addon.blender.bake import training_views

    (tmp_path / "fails.py").write_text("raise MemoryError('no room')")
    monkeypatch.setattr(training_views, "_SCRIPT", tmp_path / "fails.py")
    ball = add_ball(bpy, (1, 1, 1), (0, 0, 0))
    editor = bpy.data.screens["Rendering"].areas[-1]
    editor.type = "IMAGE_EDITOR"
    editor.spaces[0].image = bpy.data.images.new("Only looked at, so no obstacle", 2, 2)
    editor.spaces[0].image.pixels[0] = 1
    with pytest.raises(RuntimeError, match="Rendering the views failed: MemoryError: no room"):
        bpy.ops.object.gaussian_splat_bake()
    assert list(bpy.data.objects) == [ball] and not ball.hide_render
    assert not list(Path(bpy.app.tempdir).glob("*/scene.blend"))


def bake_a_room(bpy, engine, **options):
    """Gives the baked object, and how far each splat is from the middle. The walls are at 3."""
    engines = bpy.types.RenderSettings.bl_rna.properties["engine"].enum_items.keys()
    scene = bpy.context.scene
    scene.render.engine = next((e for e in engines if e.startswith(engine)), engine)
    scene.eevee.use_shadows = False  # slow on a software driver
    bpy.ops.object.light_add(type="POINT")
    bpy.context.object.data.energy = 300
    bpy.ops.mesh.primitive_cube_add(size=6)
    bpy.ops.object.gaussian_splat_bake(**options, resolution=32, samples=1, coverage="INSIDE")
    baked = bpy.context.object
    return baked, np.abs([point.co for point in baked.data.points]).max(axis=1)


@pytest.mark.slow
@pytest.mark.parametrize(("engine", "views"), [("BLENDER_WORKBENCH", 30), ("BLENDER_EEVEE", 4)])
def test_a_bake_starts_on_the_surfaces_of_the_depth_pass(bpy, engine, views):
    _, walls = bake_a_room(bpy, engine, views=views, steps=1)
    assert np.percentile(walls, [5, 95]) == pytest.approx(3, abs=0.15)


@pytest.mark.exhaustive
@pytest.mark.parametrize("engine", ["BLENDER_WORKBENCH", "BLENDER_EEVEE"])
def test_a_room_is_baked_from_inside_with_the_other_engines(bpy, engine):
    baked, _ = bake_a_room(bpy, engine, views=20, steps=300, max_splats=2000)
    picture = picture_of(baked, look_at((0.2, 0, 0), (1, 1, 0.3), 32, 32, 24))
    assert picture[..., 3].mean() > 0.98 and picture[..., :3].mean() > 0.1


def test_what_cannot_be_baked_is_refused_with_its_cause(bpy):
    bpy.ops.object.empty_add()
    with pytest.raises(RuntimeError, match="nothing in the selection has a surface"):
        bpy.ops.object.gaussian_splat_bake()
    add_ball(bpy, (1, 1, 1), (0, 0, 0))
    with pytest.raises(RuntimeError, match="Lower Views or Resolution"):
        bpy.ops.object.gaussian_splat_bake(views=2000, resolution=4096)
    painted = bpy.data.images.new("Paint", 2, 2)
    painted.pixels[0] = 1
    bpy.data.textures.new("Paint", "IMAGE").image = painted
    with pytest.raises(RuntimeError, match='Save or pack the image "Paint"'):
        bpy.ops.object.gaussian_splat_bake()
    assert len(bpy.data.objects) == 2


BRIEF = {"views": 4, "resolution": 24, "samples": 1, "steps": 1}


def reopen(bpy, path, use_scripts):
    bpy.ops.wm.save_as_mainfile(filepath=str(path))
    bpy.ops.wm.open_mainfile(filepath=str(path), use_scripts=use_scripts)
    bpy.context.view_layer.update()


@pytest.mark.parametrize("trusted", [True, False])
@pytest.mark.variant
def test_a_files_python_runs_for_a_bake_only_if_the_user_allowed_it(bpy, tmp_path, trusted):
    cycles_scene(bpy)
    text, trace = bpy.data.texts.new("rig.py"), tmp_path / "trace.txt"
    text.write(f"open({str(trace)!r}, 'a').write('x')")
    text.use_module = True
    ball = add_ball(bpy, (1, 1, 1), (0, 0, 0))
    ball.driver_add("location", 0).driver.expression = "len(bpy.data.texts) * 5"
    reopen(bpy, tmp_path / "rig.blend", use_scripts=trusted)
    assert not bpy.context.preferences.filepaths.use_scripts_auto_execute
    bpy.ops.object.gaussian_splat_bake(**BRIEF)
    assert bpy.context.object.location.x == pytest.approx(5 * trusted, abs=0.1)
    assert trace.read_text() == "xx" if trusted else not trace.exists()


@pytest.mark.parametrize("trusted", [True, False])
def test_a_harmless_driver_gives_no_trust_and_no_warning(bpy, tmp_path, trusted):
    from gs_addon.blender.bake import auto_run

    add_ball(bpy, (1, 1, 1), (0, 0, 0)).driver_add("location", 0).driver.expression = "frame ** 2"
    reopen(bpy, tmp_path / "rig.blend", use_scripts=trusted)
    assert trusted or not auto_run.is_allowed()
    assert not bpy.app.autoexec_fail  # which makes Blender warn of blocked scripts
    bpy.data.texts.new("appended.py").use_module = True
    assert auto_run.is_allowed() == trusted


@pytest.mark.slow
def test_a_driver_that_the_file_cannot_carry_is_refused(bpy, tmp_path):
    add_ball(bpy, (1, 1, 1), (0, 0, 0))
    reopen(bpy, tmp_path / "rig.blend", use_scripts=True)
    bpy.app.driver_namespace["typed_in_the_console"] = lambda: 0.5
    driver = bpy.data.materials["Ball"].driver_add("diffuse_color", 0).driver
    driver.expression = "typed_in_the_console()"
    with pytest.raises(RuntimeError, match=r'driver on diffuse_color\[0\] of "Ball" needs Python'):
        bpy.ops.object.gaussian_splat_bake(**BRIEF)


@pytest.mark.slow
@pytest.mark.parametrize("is_selected", [True, False])
def test_a_simulation_is_refused_until_it_is_baked(bpy, is_selected):
    scene = cycles_scene(bpy)
    group = bpy.data.node_groups.new("Drift", "GeometryNodeTree")
    for side in ("INPUT", "OUTPUT"):
        group.interface.new_socket("Geometry", in_out=side, socket_type="NodeSocketGeometry")
    kinds = ("SimulationInput", "SetPosition", "SimulationOutput")
    start, move, end = (group.nodes.new(f"GeometryNode{kind}") for kind in kinds)
    start.pair_with_output(end)
    move.inputs["Offset"].default_value = (1, 0, 0)
    chain = group.nodes.new("NodeGroupInput"), start, move, end, group.nodes.new("NodeGroupOutput")
    for source, target in pairwise(chain):
        group.links.new(source.outputs["Geometry"], target.inputs["Geometry"])
    add_ball(bpy, (1, 1, 1), (0, 0, 0)).modifiers.new("Drift", "NODES").node_group = group
    scene.frame_end = 4
    for frame in range(1, 5):
        scene.frame_set(frame)
    if not is_selected:  # it still casts a shadow
        add_ball(bpy, (1, 1, 1), (4, 0, -3), "Below")
    with pytest.raises(RuntimeError, match=r'"Ball" would not look.*Bake its simulation'):
        bpy.ops.object.gaussian_splat_bake(**BRIEF)
    with bpy.context.temp_override(active_object=bpy.data.objects["Ball"]):
        bpy.ops.object.simulation_nodes_cache_bake(selected=False)
    bpy.ops.object.gaussian_splat_bake(**BRIEF)
    assert bpy.context.object.location.x == pytest.approx(4, abs=0.1)
