"""F12 among the user's own layers, nodes and settings."""

from unittest.mock import Mock

import f12
import numpy as np
import pytest
import reference_model
from f12 import FRONT
from support import psnr, random_splats, read_png

from gs_addon.core.instance import Instance, Look

SPLATS = random_splats(60)


@pytest.fixture
def scene(bpy):
    scene = f12.stage(bpy)
    f12.add(bpy, SPLATS)
    bpy.context.view_layer.update()
    return scene


def expected(*shifts, look=None):
    matrices = [np.eye(4) + np.outer([x, 0, 0, 0], [0, 0, 0, 1]) for x in shifts or [0]]
    instances = [Instance(SPLATS, matrix, look or Look()) for matrix in matrices]
    return reference_model.render(instances, FRONT)[..., :3]


def assert_shows(picture, wanted):
    assert psnr(picture[..., :3], wanted) > 50


def tree_of(scene):
    from gs_addon.blender.render import compositors

    tree = compositors.trees(scene)[0]
    return tree, compositors.output_of(tree)


def add_invert(scene):
    tree, output = tree_of(scene)
    invert = tree.nodes.new("CompositorNodeInvert")
    tree.links.new(output.inputs[0].links[0].from_socket, invert.inputs["Color"])
    tree.links.new(invert.outputs[0], output.inputs[0])
    return invert


def state(bpy):
    """Everything that a render borrows."""
    scene, preferences = bpy.context.scene, bpy.context.preferences
    owners = [scene.render, scene.world.mist_settings, *scene.view_layers, *scene.objects]
    return [preferences.is_dirty, preferences.filepaths.render_cache_directory] + [
        (each.identifier, getattr(owner, each.identifier))
        for owner in owners
        for each in owner.bl_rna.properties
        if each.type in {"BOOLEAN", "FLOAT", "ENUM"} and not getattr(each, "is_array", False)
    ]


def test_the_users_nodes_stay_downstream_and_get_their_link_back(bpy):
    from gs_addon.blender.render import compositors

    scene = f12.stage(bpy)
    compositors.ensure(scene)
    invert = add_invert(scene)
    obj = f12.add(bpy, SPLATS)
    assert np.abs(f12.render(bpy, exr=True)[..., :3] - (1 - f12.linear(expected()))).max() < 0.01
    bpy.data.objects.remove(obj)
    bpy.context.view_layer.update()
    assert invert.inputs["Color"].links[0].from_node.scene == scene
    assert len(tree_of(scene)[0].nodes) == 3


def test_with_compositing_off_splats_render_and_the_users_nodes_do_not(bpy, scene):
    invert = add_invert(scene)
    scene.render.use_compositing = False
    assert_shows(f12.render(bpy), expected())
    assert not scene.render.use_compositing
    assert invert.outputs[0].is_linked


def test_deleted_or_bypassed_nodes_come_back(bpy, scene):
    tree, output = tree_of(scene)
    source = next(n for n in tree.nodes if n.type == "R_LAYERS" and n.scene == scene)
    tree.links.new(source.outputs["Image"], output.inputs[0])
    bpy.data.scenes.remove(bpy.data.scenes[1])
    assert_shows(f12.render(bpy), expected())


@pytest.mark.parametrize("by_button", [False, True])
def test_removal_leaves_nothing(bpy, scene, by_button):
    assert len(bpy.data.scenes) == 2
    assert bpy.data.scenes[0] == scene
    if by_button:
        bpy.ops.gaussian_splat.compositor_remove()
    else:
        bpy.data.objects.remove(scene.objects["capture"])
    assert not f12.render(bpy)[..., :3].any()
    assert (len(bpy.data.scenes), len(bpy.data.cameras), len(bpy.data.node_groups)) == (1, 1, 0)
    if by_button:
        bpy.ops.gaussian_splat.compositor_add()
        assert_shows(f12.render(bpy), expected())


@pytest.mark.parametrize("link", [False, True])
def test_appended_and_linked_objects_render(bpy, scene, tmp_path, link):
    path = str(tmp_path / "library.blend")
    bpy.ops.wm.save_as_mainfile(filepath=path, copy=True)
    bpy.ops.wm.read_factory_settings(use_empty=True)
    with bpy.data.libraries.load(path, link=link) as (_, wanted):
        wanted.objects = ["capture"]
    f12.stage(bpy).collection.objects.link(wanted.objects[0])
    assert_shows(f12.render(bpy), expected())


def test_a_slash_in_the_scenes_name(bpy, scene):
    scene.name = "Shot 1/2"
    assert_shows(f12.render(bpy), expected())


def test_a_copy_of_the_scene_renders_its_own_splats(bpy, scene):
    bpy.ops.scene.new(type="FULL_COPY")
    copy = bpy.data.scenes["Scene.001"]
    next(obj for obj in copy.objects if obj.type == "POINTCLOUD").location.x = 0.5
    with bpy.context.temp_override(scene=copy):
        bpy.ops.render.render(scene=copy.name)
        assert_shows(f12.render(bpy, scene=copy.name), expected(0.5))
    with bpy.context.temp_override(scene=scene):
        assert_shows(f12.render(bpy, scene=scene.name), expected())


def test_a_scene_with_splats_composited_in_one_without(bpy, scene):
    from gs_addon.blender.render import compositors

    main = bpy.data.scenes.new("main")
    with bpy.context.temp_override(scene=main):
        f12.stage(bpy)
        compositors.ensure(main)
        next(node for node in tree_of(main)[0].nodes if node.type == "R_LAYERS").scene = scene
        assert_shows(f12.render(bpy, scene="main"), expected())


def test_a_linked_tree_is_left_as_it_is(bpy, tmp_path):
    from gs_addon.blender.render import compositors

    if bpy.app.version < (5,):
        pytest.skip("a scene's tree can be linked from 5.0")
    scene = f12.stage(bpy)
    compositors.ensure(scene)
    tree, _ = tree_of(scene)
    next(node for node in tree.nodes if node.type == "R_LAYERS").scene = None
    bpy.data.libraries.write(path := str(tmp_path / "trees.blend"), {tree})
    with bpy.data.libraries.load(path, link=True) as (_, wanted):
        wanted.node_groups = [tree.name]
    setattr(*compositors.slots(scene)[0], wanted.node_groups[0])
    f12.add(bpy, SPLATS)
    assert_shows(f12.render(bpy), expected())
    assert (tree_of(scene)[0], len(tree_of(scene)[0].nodes)) == (wanted.node_groups[0], 2)


def test_effects_that_read_their_group_input(bpy):
    if bpy.app.version < (5, 3):
        pytest.skip("scenes have a stack of effects from 5.3")
    scene = f12.stage(bpy)
    for name in ("first", "second"):
        tree = bpy.data.node_groups.new(name, "CompositorNodeTree")
        for side in ("INPUT", "OUTPUT"):
            tree.interface.new_socket("Image", in_out=side, socket_type="NodeSocketColor")
        kinds = ("NodeGroupInput", "CompositorNodeInvert", "NodeGroupOutput")
        source, invert, output = map(tree.nodes.new, kinds)
        tree.links.new(source.outputs[0], invert.inputs["Color"])
        tree.links.new(invert.outputs[0], output.inputs[0])
        scene.compositor_effects.new(name).node_group = tree
    f12.add(bpy, SPLATS)
    assert_shows(f12.render(bpy), expected())


def test_instances_controls_and_render_visibility(bpy, scene):
    obj = scene.objects["capture"]
    obj.gaussian_splat.opacity = 0.5
    collection = bpy.data.collections.new("captures")
    collection.objects.link(obj)
    instancer = f12.link(bpy, "instancer", None)
    instancer.instance_type, instancer.instance_collection = "COLLECTION", collection
    instancer.location.x = 0.5
    assert_shows(f12.render(bpy), expected(0, 0.5, look=Look(opacity=0.5)))
    scene.collection.objects.unlink(obj)
    assert_shows(f12.render(bpy), expected(0.5, look=Look(opacity=0.5)))
    instancer.hide_render = True
    assert not f12.render(bpy)[..., :3].any()


def test_each_view_layer_has_its_own_splats(bpy, scene):
    collection = bpy.data.collections.new("more")
    scene.collection.children.link(collection)
    collection.objects.link(other := scene.objects["capture"].copy())
    other.location.x = 0.5
    scene.view_layers[0].layer_collection.children["more"].exclude = True
    scene.view_layers.new("Both.001")
    assert_shows(f12.render(bpy), expected(0))
    scene.view_layers[0].use = False
    assert_shows(f12.render(bpy), expected(0, 0.5))


@pytest.mark.parametrize("transparent", [False, True])
def test_a_holdout_capture_cuts_a_hole_as_a_mesh_does(bpy, transparent):
    f12.stage(bpy, world=(0, 0, 1)).render.film_transparent = transparent
    f12.panel(bpy, y=1, x=-0.8)
    f12.panel(bpy, y=-1, x=0.8)
    mesh = f12.panel(bpy, y=0, half=(50, 50))
    mesh.is_holdout = True
    wanted = f12.render(bpy, exr=True)
    bpy.data.objects.remove(mesh)
    f12.add(bpy, f12.wall()).is_holdout = True
    np.testing.assert_allclose(f12.render(bpy, exr=True), wanted, atol=0.01)


@pytest.mark.parametrize(
    ("engine", "transparent"),
    [("CYCLES", True), ("CYCLES", False), pytest.param("EEVEE", True, marks=pytest.mark.slow)],
)
def test_a_holdout_mesh_hides_splats(bpy, engine, transparent):
    scene = f12.stage(
        bpy, engine=engine, samples=256 if engine == "CYCLES" else 16, world=(0, 0, 1)
    )
    scene.render.film_transparent = transparent
    f12.panel(bpy, turn=0.3).is_holdout = True
    f12.panel(bpy, y=2, x=-2.5, half=(2.5, 50))
    mesh = f12.panel(bpy, (0, 1, 0), y=0, half=(50, 50))
    wanted = f12.render(bpy, exr=True)
    bpy.data.objects.remove(mesh)
    f12.add(bpy, f12.wall((0, 1, 0)))
    np.testing.assert_allclose(f12.render(bpy, exr=True), wanted, atol=0.05)


def test_a_shadow_catcher_does_not_cut_splats(bpy, scene):
    scene.render.film_transparent = True
    f12.panel(bpy, y=0, half=(50, 50)).is_shadow_catcher = True
    picture = f12.render(bpy)
    assert_shows(picture * picture[..., 3:], expected())


@pytest.mark.parametrize("by_argument", [False, True])
def test_render_single_layer_is_never_stale(bpy, scene, by_argument):
    f12.render(bpy)
    scene.objects["capture"].location.x = 0.5
    scene.render.use_single_layer = not by_argument
    before = state(bpy)
    options = {"layer": "ViewLayer"} if by_argument else {}
    assert_shows(f12.render(bpy, **options), expected(0.5))
    assert state(bpy) == before


def test_other_scripts_hear_of_one_render(bpy, scene):
    heard = []
    bpy.app.handlers.render_init.append(lambda scene, _: heard.append(("init", scene.name)))
    bpy.app.handlers.render_complete.append(lambda scene, _: heard.append(("done", scene.name)))
    bpy.ops.render.render()
    assert heard == [("init", "Scene"), ("done", "Scene")]


def test_a_failure_under_single_layer_is_magenta(bpy, scene, monkeypatch, caplog):
    from gs_addon.blender.render import frame

    before = state(bpy)
    with monkeypatch.context() as patch:
        patch.setattr(frame, "draw", Mock(side_effect=MemoryError))
        assert (f12.render(bpy, layer="ViewLayer") == (1, 0, 1, 1)).all()
    assert "MemoryError" in caplog.text
    assert state(bpy) == before
    assert_shows(f12.render(bpy, layer="ViewLayer"), expected())


@pytest.mark.parametrize("option", ["", "use_persistent_data", "use_single_layer"])
def test_every_frame_of_an_animation(bpy, scene, tmp_path, option):
    obj = scene.objects["capture"]
    for frame in (1, 2, 3):
        obj.location.x = frame / 4
        obj.keyframe_insert("location", frame=frame)
    scene.frame_end, scene.render.filepath = 3, str(tmp_path / "#")
    if option:
        setattr(scene.render, option, True)
    bpy.ops.render.render(animation=True)
    for frame in (1, 2, 3):
        assert_shows(read_png(tmp_path / f"{frame}.png"), expected(frame / 4))


@pytest.mark.parametrize("scripted", [False, True])
def test_only_what_changes_is_read_and_sorted_again(bpy, scene, tmp_path, monkeypatch, scripted):
    from gs_addon.blender import cloud
    from gs_addon.raster.film import sorter

    def move(scene, _):
        data = scene.objects["capture"].data
        moved = SPLATS.means + np.float32([scene.frame_current / 4, 0, 0])
        data.attributes["position"].data.foreach_set("vector", moved.ravel())
        data.update_tag()

    monkeypatch.setattr(cloud, "read_splats", reads := Mock(wraps=cloud.read_splats))
    monkeypatch.setattr(sorter, "prepare", sorts := Mock(wraps=sorter.prepare))
    if scripted:
        bpy.app.handlers.frame_change_pre.append(move)
    scene.frame_end, scene.render.filepath = 3, str(tmp_path / "#")
    bpy.ops.render.render(animation=True)
    assert reads.call_count == sorts.call_count == (3 if scripted else 1)
    assert_shows(read_png(tmp_path / "3.png"), expected(0.75 if scripted else 0))


def test_a_video_and_a_scene_strip_with_its_own_camera(bpy, scene, tmp_path):
    obj = scene.objects["capture"]
    for frame in (1, 2):
        obj.location.x = frame - 1
        obj.keyframe_insert("location", frame=frame)
    scene.frame_end, render = 2, scene.render
    render.filepath = str(tmp_path / "film.mkv")
    if hasattr(render.image_settings, "media_type"):
        render.image_settings.media_type = "VIDEO"
    render.image_settings.file_format, render.ffmpeg.codec = "FFMPEG", "PNG"
    bpy.ops.render.render(animation=True)

    edit = bpy.data.scenes.new("edit")
    edit.render.resolution_x, edit.render.resolution_y = f12.size(FRONT)
    edit.view_settings.view_transform, edit.render.dither_intensity = "Standard", 0
    edit.frame_end, edit.render.filepath = 4, str(tmp_path / "#")
    strips = edit.sequence_editor_create().strips
    strips.new_movie("film", render.filepath, 1, 1)
    other = scene.camera.copy()
    other.location.x = 0.5
    scene.collection.objects.link(other)
    strips.new_scene("live", scene, 2, 3).scene_camera = other
    bpy.ops.render.render(animation=True, scene=edit.name)
    for frame, shift in enumerate([0, 1, -0.5, 0.5], 1):
        assert psnr(read_png(tmp_path / f"{frame}.png")[..., :3], expected(shift)) > 48


def test_a_failure_stops_the_render_and_returns_the_settings(
    bpy, scene, tmp_path, monkeypatch, caplog
):
    from gs_addon.blender.render import frame

    def run_out(*_):
        raise MemoryError

    f12.render(bpy)
    scene.frame_end, scene.render.filepath = 2, str(tmp_path / "#")
    before = state(bpy)
    with monkeypatch.context() as patch:
        patch.setattr(frame, "draw", run_out)
        bpy.ops.render.render(animation=True)
    assert "MemoryError" in caplog.text
    assert not list(tmp_path.iterdir())
    assert state(bpy) == before
    assert_shows(f12.render(bpy), expected())


@pytest.mark.parametrize("engine", ["CYCLES", "WORKBENCH"])
def test_a_file_saved_during_a_render_opens_with_the_users_settings(bpy, scene, tmp_path, engine):
    f12.stage(bpy, engine=engine)
    f12.panel(bpy)
    path, before = str(tmp_path / "during.blend"), state(bpy)

    def save(*_):
        bpy.ops.wm.save_as_mainfile(filepath=path, copy=True)

    bpy.app.handlers.render_post.append(save)
    bpy.ops.render.render()
    bpy.ops.wm.open_mainfile(filepath=path)
    changed = [a for a, b in zip(state(bpy), before, strict=True) if a != b]
    assert changed == []


def passes_of(bpy, scene, *names):
    from gs_addon.blender.render import tree

    nodes, output = tree_of(scene)
    for name in names:
        nodes.links.new(tree.helper_nodes(nodes)[0].outputs[name], output.inputs[0])
        yield f12.render(bpy, exr=True)


def test_passes(bpy):
    scene = f12.stage(bpy, world=(0, 0, 1))
    f12.add(bpy, f12.flat([(-0.5, -3, 0)] * 4, (1, 0.5, 0), (0.1, 1e-3, 0.1)), "near")
    f12.add(bpy, f12.flat([(0, 0, 0)] * 4, (0, 1, 0), (0.2, 1e-3, 0.2)), "far")
    f12.panel(bpy, y=2, x=1.8)
    bpy.context.view_layer.update()
    names = ["Splat Color", "Splat Alpha", "Splat Depth", "Merged Depth", "Splat Normal"]
    colour, alpha, depth, merged, normal, near, far = (
        picture[32, [18, 48, 80, 95]]
        for picture in passes_of(bpy, scene, *names, "Matte near", "Matte far")
    )
    close = {"atol": 2e-3, "rtol": 1e-3}
    np.testing.assert_allclose(colour, [(1, 0.214, 0, 1), (0, 1, 0, 1), [0] * 4, [0] * 4], **close)
    np.testing.assert_allclose(alpha[:, 0], [1, 1, 0, 0], **close)
    np.testing.assert_allclose(depth[:, 0], [2, 5, 1e10, 1e10], **close)
    np.testing.assert_allclose(merged[:, 0], [2, 5, 7, 1e10], **close)
    np.testing.assert_allclose(normal[:2, :3], [(0, -1, 0)] * 2, **close)
    np.testing.assert_allclose([near[:, 0], far[:, 0]], [(1, 0, 0, 0), (0, 1, 0, 0)], **close)


def test_a_matte_stays_linked_when_its_object_is_renamed(bpy, scene):
    (before,) = passes_of(bpy, scene, "Matte capture")
    scene.objects["capture"].name = "statue"
    assert before[..., 0].max() > 0.9
    np.testing.assert_array_equal(f12.render(bpy, exr=True), before)


def test_the_shadow_input_darkens_only_the_splats(bpy, scene):
    from gs_addon.blender.render import tree

    f12.panel(bpy, (0, 0, 1), y=-2, half=(0.2, 0.2))
    lit = f12.render(bpy, exr=True)
    (splice,) = tree.splices(scene)
    grey = splice.node.id_data.nodes.new("CompositorNodeRGB")
    grey.outputs[0].default_value = (0.25, 0.25, 0.25, 1)
    splice.node.id_data.links.new(grey.outputs[0], splice.node.inputs["Shadow"])
    is_mesh = (lit == (0, 0, 1, 1)).all(axis=2, keepdims=True)
    assert is_mesh.sum() > 100
    wanted = np.where(is_mesh, lit, lit * (0.25, 0.25, 0.25, 1))
    np.testing.assert_allclose(f12.render(bpy, exr=True), wanted, atol=1e-3)


def test_supersampling_keeps_the_size_of_splats(bpy):
    scene = f12.stage(bpy)
    scene.render.film_transparent = True
    f12.add(bpy, random_splats(100, 0, size=0.004))
    plain = f12.render(bpy, exr=True)[..., 3]
    scene.gaussian_splat_render.supersampling = 3
    fine = f12.render(bpy, exr=True)[..., 3]
    assert fine.sum() == pytest.approx(plain.sum(), rel=0.02)
    assert 0.01 < np.abs(fine - plain).max() < 0.2


def test_the_order_for_each_pixel_is_used(bpy, scene):
    from gs_addon import raster

    scene.gaussian_splat_render.order = "PIXELS"
    wanted = raster.draw([Instance(SPLATS)], FRONT, per_pixel=True).rgba[..., :3]
    assert_shows(f12.render(bpy), wanted)
    assert np.abs(wanted - expected()).max() > 0.05
