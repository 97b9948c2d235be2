"""From a Blender scene to the picture, on every Blender version."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import reference_model
import twin
from geometry_nodes import node_modifier
from support import flat_depth, look_at, psnr, random_splats

from gs_addon import raster
from gs_addon.core.aperture import Aperture, lens_sample
from gs_addon.core.instance import Appearance, Instance
from gs_addon.edit import fading

CAMERA = look_at()
SPLATS = random_splats()


@pytest.fixture
def obj(bpy):
    from gs_addon.blender import cloud

    return cloud.new_object("capture", SPLATS, bpy.context.collection)


@pytest.fixture
def space(bpy):
    areas = bpy.context.window_manager.windows[0].screen.areas
    space = next(area for area in areas if area.type == "VIEW_3D").spaces.active
    space.overlay.show_overlays = False
    return space


@pytest.fixture
def scene_cache(bpy, with_gpu):
    from gs_addon.blender.viewport.scene_cache import SceneCache

    with_gpu(int)  # meshes cannot be uploaded until `gpu` has been started
    scene_cache = SceneCache()

    def follow(_scene, depsgraph):
        scene_cache.note_updates(depsgraph)

    bpy.app.handlers.depsgraph_update_post.append(follow)
    bpy.app.handlers.frame_change_post.append(follow)
    yield scene_cache
    bpy.app.handlers.frame_change_post.remove(follow)
    bpy.app.handlers.depsgraph_update_post.remove(follow)


@pytest.fixture
def shown(bpy, scene_cache, space):
    return lambda: scene_cache.contents(bpy.context.evaluated_depsgraph_get(), space).draw_list


def draw_scene(bpy, space, with_rig, **viewpoint):
    from gs_addon.blender.viewport.scene_cache import SceneCache

    depsgraph = bpy.context.evaluated_depsgraph_get()

    def work(rig):
        from drawing import viewpoint_of

        seen = replace(viewpoint_of(CAMERA), **viewpoint)
        return rig.draw_inputs(SceneCache().frame_inputs(depsgraph, space, seen, is_overlay=False))

    return with_rig(work)


def add_pane(bpy, depth=4.3):
    """It faces the camera and covers the left half of the picture. Gives its material's nodes."""
    from mathutils import Matrix

    bpy.ops.mesh.primitive_plane_add(size=100)
    in_view = Matrix(np.linalg.inv(CAMERA.world_to_view))
    bpy.context.object.matrix_world = in_view @ Matrix.Translation((-50, 0, depth))
    bpy.context.object.data.materials.append(material := bpy.data.materials.new("pane"))
    if not material.node_tree:  # before Blender 5
        material.use_nodes = True
    return material.node_tree


def test_a_mesh_object_cuts_the_picture(bpy, obj, space, with_rig):
    add_pane(bpy)
    reference = reference_model.render([Instance(SPLATS)], CAMERA, flat_depth(CAMERA, 4.3, 80))
    assert psnr(draw_scene(bpy, space, with_rig), reference) > 52


def set_up(bpy, kind, tree):
    inputs, link = tree.nodes["Principled BSDF"].inputs, tree.links.new
    if kind == "blended":
        inputs["Alpha"].default_value = 0.25
    elif kind == "glass":
        inputs["Transmission Weight"].default_value = 1
        inputs["Base Color"].default_value = 1, 1, 1, 1
    elif kind == "tinted":
        group = bpy.data.node_groups.new("tinted", "ShaderNodeTree")
        group.interface.new_socket("Tint", in_out="INPUT", socket_type="NodeSocketColor")
        group.interface.new_socket("Shader", in_out="OUTPUT", socket_type="NodeSocketShader")
        kinds = "NodeGroupInput", "NodeReroute", "ShaderNodeBsdfTransparent", "NodeGroupOutput"
        for first, second in pairwise(map(group.nodes.new, kinds)):
            group.links.new(first.outputs[0], second.inputs[0])
        (node := tree.nodes.new("ShaderNodeGroup")).node_tree = group
        node.inputs[0].default_value = 1, 0.5**2.2, 0, 1
        link(node.outputs[0], tree.nodes["Material Output"].inputs["Surface"])
    else:
        node = tree.nodes.new("ShaderNodeTexImage")
        node.image = bpy.data.images.new("alpha", 4, 4, alpha=True)
        node.image.pixels = [1, 1, 1, kind] * 16
        link(node.outputs["Alpha"], inputs["Alpha"])


@pytest.mark.parametrize(
    ("kind", "through"),
    [
        ("blended", 0.75),
        ("glass", 0.92),
        ("tinted", (1, 0.5, 0, 1)),
        (0, 1),
        (0.4, 0.6),
        (1, 0),
    ],
)
def test_splats_show_behind_see_through_materials(bpy, obj, space, with_rig, kind, through):
    space.shading.type = "MATERIAL"
    set_up(bpy, kind, add_pane(bpy))
    whole = reference_model.render([Instance(SPLATS)], CAMERA)
    in_front = reference_model.render([Instance(SPLATS)], CAMERA, flat_depth(CAMERA, 4.3, 80))
    assert psnr(draw_scene(bpy, space, with_rig), in_front + (whole - in_front) * through) > 52


def test_each_material_of_a_mesh_has_its_own_say(bpy, obj, scene_cache, space):
    bpy.ops.mesh.primitive_cube_add()
    cube, scene = bpy.context.object, bpy.context.scene
    cube.data.materials.append(None)
    set_up(bpy, "glass", add_pane(bpy))
    cube.data.materials.append(bpy.data.materials["pane"])
    bpy.data.objects.remove(bpy.context.object)
    cube.data.polygons[0].material_index = 1

    def see_through(engine, shading):
        scene.render.engine, space.shading.type = engine, shading
        occluders = scene_cache.contents(bpy.context.evaluated_depsgraph_get(), space).occluders
        return [bool(each.see_through) for each in occluders.members]

    assert see_through("CYCLES", "SOLID") == [False]
    assert see_through("CYCLES", "MATERIAL") == [False, True]
    assert see_through("CYCLES", "RENDERED") == [False]  # which refracts the capture itself


def test_a_mesh_cuts_splats_once_it_is_no_longer_a_wire(bpy, obj, scene_cache, space):
    bpy.ops.mesh.primitive_cube_add()
    for display_type in ("WIRE", "TEXTURED", "BOUNDS", "SOLID"):
        bpy.context.object.display_type = display_type
        occluders = scene_cache.contents(bpy.context.evaluated_depsgraph_get(), space).occluders
        assert bool(occluders) == (display_type in {"TEXTURED", "SOLID"})


@pytest.mark.parametrize("shading", ["SOLID", "MATERIAL", "RENDERED"])
def test_quick_smoke_counts_although_its_domain_is_a_wire(bpy, obj, scene_cache, space, shading):
    made_of, space.shading.type = twin.material(bpy, "VolumePrincipled", "Volume"), shading
    domain = twin.solid(bpy, "cube", made_of, (0, 0, 0))
    domain.modifiers.new("smoke", "FLUID").fluid_type, domain.display_type = "DOMAIN", "WIRE"
    domain.modifiers[0].show_viewport = False  # which saves simulating
    assert scene_cache.contents(bpy.context.evaluated_depsgraph_get(), space).occluders.grid_count


def test_object_types_that_a_viewport_hides_are_hidden_in_instances(bpy, obj, scene_cache, space):
    group = bpy.data.collections.new("group")
    bpy.ops.mesh.primitive_cube_add()
    group.objects.link(bpy.context.object)
    bpy.ops.object.collection_instance_add(collection=group.name)
    for is_shown in (True, False):
        space.show_object_viewport_mesh = is_shown
        occluders = scene_cache.contents(bpy.context.evaluated_depsgraph_get(), space).occluders
        assert len(occluders.members) == 2 * is_shown


def test_depth_of_field_is_the_mean_of_views_through_the_lens(bpy, obj, space, with_rig):
    aperture = Aperture(radius=0.3, focus=2, blades=5, ratio=1.5)
    views = [lens_sample(CAMERA, aperture, index, 64) for index in range(64)]
    blurred = np.mean([raster.render([Instance(SPLATS)], view) for view in views], axis=0)
    assert psnr(raster.render([Instance(SPLATS)], CAMERA), blurred) < 30
    assert psnr(draw_scene(bpy, space, with_rig, aperture=aperture), blurred) > 50


def test_moving_objects_reads_only_those_and_gives_what_reading_all_does(
    bpy, obj, scene_cache, space
):
    from gs_addon.blender.viewport.scene_cache import SceneCache

    def added(data, parent=None, collection=bpy.context.collection):
        collection.objects.link(new := bpy.data.objects.new("new", data))
        new.parent = parent
        return new

    bpy.context.collection.objects.link(cropped := obj.copy())
    holder = added(None)
    crop = cropped.gaussian_splat.crops.add().object = added(None, holder)
    crop.hide_viewport = True
    group = bpy.data.collections.new("group")
    group.objects.link(instanced := obj.copy())
    instancer = added(None)
    instancer.instance_type, instancer.instance_collection = "COLLECTION", group
    bpy.ops.mesh.primitive_cube_add()
    cube = bpy.context.object
    bpy.context.collection.objects.link(blinking := obj.copy())
    for frame, is_hidden in ((1, True), (2, False)):
        blinking.hide_viewport, blinking.location.y = is_hidden, frame
        blinking.keyframe_insert("hide_viewport", frame=frame)
        blinking.keyframe_insert("location", frame=frame)
    bpy.context.scene.frame_set(1)

    def state(cache):
        contents = cache.contents(bpy.context.evaluated_depsgraph_get(), space)
        matrices = [each.object_to_world for each in contents.occluders.members]
        for each in contents.draw_list.instances:
            matrices += [each.object_to_world, *(c.object_to_crop for c in each.appearance.crops)]
        assert set(contents.owners) == set(contents.draw_list.instances)
        return contents, [contents.draw_list.depth_planes(CAMERA), *matrices]

    first, _ = state(scene_cache)
    for moved in (obj, cropped, holder, instancer, cube, instanced, None):
        if moved:
            moved.location.x += 1
        else:
            bpy.context.scene.frame_set(2)
        contents, matrices = state(scene_cache)
        assert (contents is first) == (moved not in (instanced, None))
        np.testing.assert_equal(matrices, state(SceneCache())[1])


def test_a_headset_draws_from_the_matrices_on_the_stack(bpy, obj, with_gpu):
    def work():
        import gpu
        from drawing import Rig, viewpoint_of
        from mathutils import Matrix

        from gs_addon.blender.viewport import session, vr

        def draw_eye():
            with gpu.matrix.push_pop(), gpu.matrix.push_pop_projection():
                gpu.matrix.load_matrix(Matrix(viewpoint_of(CAMERA).view))
                gpu.matrix.load_projection_matrix(Matrix(viewpoint_of(CAMERA).projection))
                vr.draw(bpy.context, opened, is_overlay=False)

        opened = session.ViewportSession()
        Rig.capture(CAMERA, draw_eye)
        opened.worker.submit(int).result()
        return Rig.capture(CAMERA, draw_eye)

    bpy.context.view_layer.update()
    assert psnr(with_gpu(work), reference_model.render([Instance(SPLATS)], CAMERA)) > 52


def test_rendered_workbench_takes_x_ray_from_the_scene(bpy, obj, scene_cache, space):
    bpy.ops.mesh.primitive_cube_add()
    scene = bpy.context.scene
    scene.render.engine, space.shading.show_xray = "BLENDER_WORKBENCH", True
    space.shading.type = "RENDERED"
    for x_ray in (False, True):
        scene.display.shading.show_xray = x_ray
        assert (
            bool(scene_cache.contents(bpy.context.evaluated_depsgraph_get(), space).occluders)
            != x_ray
        )


def test_clouds_are_read_again_only_when_their_geometry_changes(obj, shown):
    (first,) = shown().instances
    obj.location.x = 2
    (moved,) = shown().instances
    assert moved.splats is first.splats
    assert moved.object_to_world[0, 3] == 2

    obj.data.attributes["scale"].data[0].vector = (1, 2, 3)
    obj.gaussian_splat.opacity = 0.5
    (edited,) = shown().instances
    assert edited.splats.scales[0].tolist() == [1, 2, 3]
    assert edited.appearance.opacity == fading.factor(0.5, obj.gaussian_splat.fade_layers)


def test_undo_modes_and_scripts_keep_the_copy_that_is_on_the_gpu(bpy, obj, shown):
    (first,) = shown().instances
    bpy.context.view_layer.objects.active = obj
    bpy.ops.ed.undo_push()
    obj.gaussian_splat.exposure = 1
    bpy.ops.ed.undo_push()
    for change in (bpy.ops.ed.undo, bpy.ops.object.editmode_toggle, bpy.ops.object.editmode_toggle):
        change()
        assert shown().instances[0].splats is first.splats


@pytest.mark.parametrize(
    "name", ["position", "scale", "rotation", "radiance:base", "radiance:sh_2"]
)
def test_a_copy_is_shared_until_one_value_in_any_row_differs(bpy, obj, shown, name):
    from gs_addon.blender import attributes, cloud
    from gs_addon.blender.storage import Columns

    twin = cloud.new_object("twin", SPLATS, bpy.context.collection)
    assert len((before := shown()).clouds) == 1
    values = attributes.read(twin.data, name)
    values[1, -1] += 0.25  # a row that the fingerprint passes over
    mark = Columns.of(twin.data).fingerprint()
    attributes.write(twin.data, name, "", values)
    twin.data.update_tag()
    assert Columns.of(twin.data).fingerprint() == mark
    kept, changed = shown().instances
    assert kept.splats is before.instances[0].splats
    assert Columns.of(twin.data).equals(changed.splats)
    assert not Columns.of(twin.data).equals(kept.splats)


def test_every_control_reaches_the_picture(obj, shown):
    values = {"opacity": 0.5, "size": 2.0, "degree": 1, "exposure": -1.0, "saturation": 0.25}
    values |= {"hue": 1.0, "temperature": 0.5, "contrast": 2.0, "curve": (0, 0.5, 0.75, 1, 1)}
    obj.gaussian_splat.even_fade = False
    for name, value in (values | {"display": "RINGS"}).items():
        setattr(obj.gaussian_splat, name, value)
        assert (
            getattr(shown().instances[0].appearance, name) == value != getattr(Appearance(), name)
        )
    obj.gaussian_splat.filter, obj.gaussian_splat.tint = "MIP", (1, 0.5**2.2, 0)
    appearance = shown().instances[0].appearance
    assert (appearance.antialiased, appearance.tint) == (True, pytest.approx((1, 0.5, 0)))


def test_geometry_nodes_instances_share_one_cloud(bpy, obj, shown):
    bpy.ops.mesh.primitive_grid_add(x_subdivisions=2, y_subdivisions=2)
    tree = node_modifier(bpy.context.object, "GeometryNodeInstanceOnPoints")
    source = tree.nodes.new("GeometryNodeObjectInfo")
    source.inputs["Object"].default_value = obj
    tree.links.new(source.outputs["Geometry"], tree.nodes["Instance on Points"].inputs["Instance"])
    obj.hide_set(True)
    obj.gaussian_splat.opacity = 0.5
    for as_instance in (True, False):
        source.inputs["As Instance"].default_value = as_instance
        draw_list = shown()
        assert [(len(splats), copies) for splats, copies in draw_list.clouds] == [(len(SPLATS), 9)]
        assert len({tuple(i.object_to_world[:3, 3]) for i in draw_list.instances}) == 9


def test_a_cloud_from_blenders_importer_stays_blenders_until_switched(bpy, shown, tmp_path):
    import gs_addon
    from gs_addon.blender import compat

    if not compat.HAS_NATIVE_SPLATS:
        pytest.skip("Blender imports splats from 5.3 on")
    gs_addon.write(SPLATS, tmp_path / "native.ply")
    bpy.ops.wm.ply_import(filepath=str(tmp_path / "native.ply"))
    native = bpy.context.object
    assert shown().count == 0
    native.gaussian_splat.renderer = "ADDON"
    (instance,) = shown().instances
    np.testing.assert_allclose(instance.splats.sh, SPLATS.sh, atol=1e-6)
    assert native.display_type == "BOUNDS"
    native.gaussian_splat.renderer = "BLENDER"
    assert (shown().count, native.display_type) == (0, "TEXTURED")
    assert native.data.type == "GAUSSIAN_SPLAT"


def test_the_panel_gives_count_degree_and_memory(bpy):
    from gs_addon.blender import cloud, panel

    data = cloud.new_cloud("capture", random_splats(10_000, degree=3))
    assert panel.facts(data) == {"Splats": "10,000", "Degree": "3", "Memory": "2.6 MB"}
