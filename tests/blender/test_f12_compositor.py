"""Our nodes among the user's own."""

import f12
import numpy as np
import pytest
from shot import SPLATS, add_invert, assert_shows, expected, tree_of

pytestmark = pytest.mark.every_version


def test_the_users_nodes_stay_downstream_and_get_their_link_back(bpy):
    from gs_addon.blender.render.compositor import trees

    scene = f12.stage(bpy)
    trees.ensure(scene)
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


@pytest.mark.parametrize("then", ["render", "remove"])
def test_deleting_our_group_leaves_no_node_of_the_users_unlinked(bpy, scene, then):
    from gs_addon.blender.render.compositor import splicing

    invert, (splice,) = add_invert(scene), splicing.splices(scene)
    nodes = invert.id_data
    viewer = nodes.nodes.new("CompositorNodeViewer")
    nodes.links.new(splice.node.outputs["Alpha"], viewer.inputs[0])
    bpy.context.view_layer.update()
    nodes.nodes.remove(splice.node)
    bpy.context.view_layer.update()
    if then == "remove":
        bpy.ops.gaussian_splat.compositor_remove()
    wanted = 1 - f12.linear(expected()) * (then == "render")
    assert np.abs(f12.render(bpy, exr=True)[..., :3] - wanted).max() < 0.01
    assert invert.inputs["Color"].is_linked
    assert viewer.inputs[0].links[0].from_socket.name == "Alpha"


def test_removal_keeps_a_node_that_the_user_put_before_our_group(bpy, scene):
    from gs_addon.blender.render.compositor import splicing

    (nodes, output), (splice,) = tree_of(scene), splicing.splices(scene)
    invert = nodes.nodes.new("CompositorNodeInvert")
    nodes.links.new(splice.node.inputs["Image"].links[0].from_socket, invert.inputs["Color"])
    nodes.links.new(invert.outputs[0], splice.node.inputs["Image"])
    bpy.ops.gaussian_splat.compositor_remove()
    assert output.inputs[0].links[0].from_node == invert
    assert not any(node.keys() for node in nodes.nodes)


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


def test_a_scene_with_splats_composited_in_one_without(bpy, scene):
    from gs_addon.blender.render.compositor import trees

    main = bpy.data.scenes.new("main")
    with bpy.context.temp_override(scene=main):
        f12.stage(bpy)
        trees.ensure(main)
        next(node for node in tree_of(main)[0].nodes if node.type == "R_LAYERS").scene = scene
        assert_shows(f12.render(bpy, scene="main"), expected())


def test_a_linked_tree_is_left_as_it_is(bpy, tmp_path):
    from gs_addon.blender.render.compositor import trees

    if bpy.app.version < (5,):
        pytest.skip("a scene's tree can be linked from 5.0")
    scene = f12.stage(bpy)
    trees.ensure(scene)
    tree, _ = tree_of(scene)
    next(node for node in tree.nodes if node.type == "R_LAYERS").scene = None
    bpy.data.libraries.write(path := str(tmp_path / "trees.blend"), {tree})
    with bpy.data.libraries.load(path, link=True) as (_, wanted):
        wanted.node_groups = [tree.name]
    setattr(*trees.slots(scene)[0], wanted.node_groups[0])
    f12.add(bpy, SPLATS)
    assert_shows(f12.render(bpy), expected())
    assert (tree_of(scene)[0], len(tree_of(scene)[0].nodes)) == (wanted.node_groups[0], 2)


def test_render_layers_inside_the_users_groups(bpy):
    if bpy.app.version < (5,):
        pytest.skip("a group can hold Render Layers from 5.0")
    from gs_addon.blender.render.compositor import trees

    scene = f12.stage(bpy)
    trees.ensure(scene)
    tree, output = tree_of(scene)
    for name in ("outer", "inner"):
        node, inner = (
            tree.nodes.new("CompositorNodeGroup"),
            bpy.data.node_groups.new(name, tree.bl_idname),
        )
        inner.interface.new_socket("Image", in_out="OUTPUT", socket_type="NodeSocketColor")
        node.node_tree = inner
        tree.links.new(node.outputs[0], output.inputs[0])
        tree, output = inner, inner.nodes.new("NodeGroupOutput")
    tree.links.new(trees.add_render_layers(tree, scene).outputs[0], output.inputs[0])
    obj = f12.add(bpy, SPLATS)
    for scene.render.use_compositing in (True, False):
        assert_shows(f12.render(bpy), expected())
    bpy.data.objects.remove(obj)
    bpy.context.view_layer.update()
    assert (len(tree.nodes), len(tree_of(scene)[0].nodes), len(bpy.data.scenes)) == (2, 3, 1)
    assert output.inputs[0].is_linked


def link_pass(bpy, name):
    """Send a pass of the user's render to the output, in a scene that has no splats yet."""
    from gs_addon.blender.render.compositor import trees

    scene = bpy.context.scene
    trees.ensure(scene)
    scene.view_layers[0].update_render_passes()
    tree, output = tree_of(scene)
    (source,) = (node for node in tree.nodes if node.type == "R_LAYERS")
    socket = next(each for each in source.outputs if each.name.startswith(name) and each.enabled)
    tree.links.new(socket, output.inputs[0])
    return tree.nodes.new("NodeFrame"), socket, output  # the frame makes the tree the user's


def test_a_tree_that_starts_from_the_noisy_image(bpy):
    scene = f12.stage(bpy)
    scene.cycles.use_denoising = scene.view_layers[0].cycles.denoising_store_passes = True
    scene.cycles.denoising_prefilter, scene.cycles.denoising_quality = "NONE", "FAST"
    _, noisy, output = link_pass(bpy, "Noisy Image")
    f12.add(bpy, SPLATS)
    assert_shows(f12.render(bpy), expected())
    bpy.ops.gaussian_splat.compositor_remove()
    assert output.inputs[0].links[0].from_socket == noisy


@pytest.mark.parametrize(("name", "is_lost"), [("Emi", True), ("Depth", False)])
def test_a_picture_made_of_light_passes_fails_but_a_data_pass_does_not(bpy, caplog, name, is_lost):
    layer = f12.stage(bpy).view_layers[0]
    layer.use_pass_emit = layer.use_pass_z = True
    link_pass(bpy, name)
    f12.add(bpy, SPLATS)
    bpy.ops.render.render()
    assert ("did not reach the picture" in caplog.text) == is_lost


@pytest.mark.parametrize("change", [{"name": "Mine"}, {"use_fake_user": True}])
def test_a_tree_that_the_user_has_kept_outlives_the_last_capture(bpy, scene, change):
    if bpy.app.version < (5,):
        pytest.skip("a scene's tree is data of its own from 5.0")
    tree, output = tree_of(scene)
    setattr(tree, *change.popitem())
    bpy.data.objects.remove(scene.objects["capture"])
    bpy.context.view_layer.update()
    assert list(bpy.data.node_groups) == [tree]
    assert output.inputs[0].links[0].from_node.scene == scene


def test_the_compositors_device_comes_back_with_the_last_capture(bpy):
    scene = f12.stage(bpy)
    scene.render.compositor_device = "GPU"
    obj = f12.add(bpy, SPLATS)
    bpy.context.view_layer.update()
    assert scene.render.compositor_device == "CPU"
    bpy.data.objects.remove(obj)
    bpy.context.view_layer.update()
    assert scene.render.compositor_device == "GPU"


@pytest.mark.parametrize("others", [[], ["Ödland"]])
def test_deleting_a_scene_never_leaves_the_user_in_ours(bpy, scene, others):
    scene.name = "Shot"
    for name in others:  # which sorts after ours
        bpy.data.scenes.new(name)
    bpy.ops.scene.delete()
    for _ in range(2):
        bpy.context.view_layer.update()
    assert bpy.data.scenes.keys() == [bpy.context.scene.name] == (others or ["Scene"])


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
