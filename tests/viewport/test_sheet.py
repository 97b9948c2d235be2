"""In lit shading, the engine puts fog, hair and panes before splats as it does before a mesh."""

from contextlib import closing

import f12
import numpy as np
import pytest
import reference_model
import twin
from geometry_nodes import node_modifier
from support import flat_depth, look_at, psnr, random_splats

from gs_addon.core.instance import Instance

SPLATS = random_splats()


@pytest.mark.parametrize(
    "camera", [look_at(), look_at(focal=40, orthographic=True, cx=60, far=100)]
)
def test_the_sheet_has_the_splats_behind_a_box_and_the_composite_the_rest(with_rig, camera):
    def work(rig):
        from gs_addon.draw.grade import Grade
        from gs_addon.draw.occluders import Occluder, SeeThrough

        # It begins at a depth of 4.3, and covers the whole view.
        in_view = np.diag([50.0, 50, 1, 1])
        in_view[2, 3] = 5.3
        clear = SeeThrough((1, 1, 1), 1)
        box = Occluder(None, np.linalg.inv(camera.world_to_view) @ in_view, see_through=clear)
        whole = rig.draw([Instance(SPLATS)], camera, [box], to_light=Grade.of(lambda same: same))
        front = rig.capture(camera, lambda: rig.renderer.show(has_sheet=True))
        return whole, front, *rig.renderer.sheet_writer().read([(160, 120), (41, 31), (5, 1)])

    whole, front, picture, places, view = with_rig(work)
    assert psnr(whole, reference_model.render([Instance(SPLATS)], camera)) > 52
    cut = reference_model.render([Instance(SPLATS)], camera, flat_depth(camera, 4.3, 160))
    assert psnr(front, cut) > 52

    light, opacity = picture[::-1, :, :3], picture[::-1, :, 3:]
    behind = (light * opacity + (1 - opacity) * 0.25**2.2) ** (1 / 2.2)
    wanted = whole[..., :3] + (1 - whole[..., 3:]) * 0.25
    assert psnr(front[..., :3] + (1 - front[..., 3:]) * behind, wanted) > 45

    x, y, divisor = np.moveaxis(places[1:-1, 1:-1] @ view[0, :3].T, -1, 0)
    np.testing.assert_allclose(
        np.array([y, x]) / divisor, np.mgrid[1:30, 1:40] / [[[30]], [[40]]], 1e-3
    )
    depths = (places @ camera.world_to_view[2])[:-1, :-1]
    is_only_behind = (opacity[::-4, ::4, 0] > 0.1) & (front[::-4, ::4, 3] < 0.1)
    assert depths[is_only_behind].min() > 4.3
    assert np.median(depths[is_only_behind]) < 6


def _procedural(method):
    def add(bpy):
        pane = f12.panel(bpy, alpha=0.5, turn=0.2, half=(1.2, 0.9))
        tree = pane.active_material.node_tree
        pane.active_material.surface_render_method = method
        pattern = tree.nodes.new(
            "ShaderNodeTex" + ("Gradient" if method == "BLENDED" else "Checker")
        )
        tree.links.new(pattern.outputs[1], tree.nodes["Mix Shader"].inputs[0])

    return add


def _two_panes(bpy):
    twin.tinted_pane(bpy)
    pane = bpy.data.objects["Plane"].copy()
    bpy.context.collection.objects.link(pane)
    pane.location.y = 1  # behind the wall


def _points(bpy):
    bpy.ops.object.pointcloud_random_add(location=(0, -1.5, 0))
    bpy.context.object.data.materials.append(twin.material(bpy, "Emission"))


def _all_at_once(bpy):
    _two_panes(bpy)
    _procedural("DITHERED")(bpy)
    twin.SCENES["glowing_fog"](bpy)


def _blurred_fog(bpy):
    twin.SCENES["glowing_world"](bpy)
    twin.focus_blur(bpy)


SCENES = {
    **{name: add for name, add in twin.SCENES.items() if name.endswith(("_fog", "_world"))},
    **{name: twin.SCENES[name] for name in ["glass_ball", "mirror", "hair", "grease_pencil"]},
    "gradient": _procedural("BLENDED"),
    "points": _points,
    "blurred_fog": _blurred_fog,
}


@pytest.fixture
def scene(bpy):
    import gpu

    if not hasattr(gpu, "init"):
        pytest.skip("the bpy module draws viewports from 5.2 on")
    gpu.init()
    bpy.context.scene.eevee.taa_samples = 4
    return f12.stage(bpy, twin.CAMERA.resized(160, 120), "EEVEE", 4, world=(0.1, 0.15, 0.3))


def viewport_picture(bpy, shading="RENDERED", frames=1):
    from gs_addon.blender.viewport.offscreen import OffscreenRenderer

    window = bpy.context.window_manager.windows[0]
    area = next(area for area in window.screen.areas if area.type == "VIEW_3D")
    space = area.spaces.active
    space.shading.type, space.overlay.show_overlays = shading, False
    space.shading.use_scene_lights = space.shading.use_scene_world = True
    space.region_3d.view_perspective = "CAMERA"
    with (
        bpy.context.temp_override(window=window, area=area, region=area.regions[-1]),
        closing(OffscreenRenderer(bpy.context)) as offscreen,
    ):
        return [offscreen.render(bpy.context)[..., :3] for _ in range(frames)][-1]


@pytest.mark.parametrize(
    "add",
    [
        pytest.param(_all_at_once, marks=pytest.mark.slow, id="all_at_once"),
        *(pytest.param(add, marks=pytest.mark.exhaustive, id=name) for name, add in SCENES.items()),
    ],
)
def test_eevee_treats_a_wall_of_splats_as_its_twin(bpy, scene, add):
    add(bpy)
    mesh = twin.mesh_wall(bpy)
    wanted = viewport_picture(bpy)
    bpy.data.objects.remove(mesh)
    twin.splat_wall(bpy, 150)
    picture = viewport_picture(bpy, frames=2)  # a playblast uses its sheet again
    assert psnr(picture, wanted) > 35
    assert scene.background_set is None
    assert not bpy.data.images


@pytest.mark.parametrize("shading", ["SOLID", "RENDERED"])
def test_workbench_puts_a_volume_before_splats_as_before_their_twin(bpy, scene, shading):
    scene.render.engine = "BLENDER_WORKBENCH"
    spaces = (a.spaces.active for a in bpy.context.screen.areas if a.type == "VIEW_3D")
    for options in (scene.display.shading, (space := next(spaces)).shading):
        options.light, options.color_type, options.show_object_outline = "FLAT", "VERTEX", False
    bpy.ops.object.volume_add(location=(0, -2, 0))
    smoke = bpy.context.object
    smoke.data.display.density = 0.3
    node_modifier(smoke, "GeometryNodeTransform")
    tree = smoke.modifiers[0].node_group
    cube = tree.nodes.new("GeometryNodeVolumeCube")
    tree.links.new(cube.outputs[0], tree.nodes["Group Output"].inputs[0])
    mesh = twin.mesh_wall(bpy)
    mesh.data.color_attributes.active_color_name = "light"
    wanted = viewport_picture(bpy, shading)
    mesh.location = 2, 1, 0  # behind the splats
    twin.splat_wall(bpy, 60)
    assert psnr(viewport_picture(bpy, shading), wanted) > 35
    assert (space.shading.type, space.shading.show_xray) == (shading, False)


def test_a_sheet_for_cycles_leaves_no_image_to_save(bpy):
    from gs_addon.blender.stand_ins import store, view_sheet

    owner = store.Store(bpy.context.scene, for_render=False)
    sheet = view_sheet.ViewSheet(owner, (40, 30), is_live=False)
    for seed in (0, 1):
        rng = np.random.default_rng(seed)
        textures = [rng.normal(0, 1e5, (*size[::-1], 4)).astype("f") for size in sheet.sizes]
        sheet.upload(textures)
        for image, texels in zip(sheet.images, textures, strict=True):
            np.testing.assert_array_equal(image.pixels[:], texels.ravel())
            assert not image.is_dirty
            assert image.packed_file.size < 1000
    store.remove(store.VIEWPORT)


@pytest.mark.exhaustive
def test_material_preview_has_the_shadow_of_cards_that_solid_shading_cannot_see(
    bpy, scene, monkeypatch
):
    from gs_addon.blender.stand_ins import viewport as stand_ins

    f12.link(bpy, "sun", bpy.data.lights.new("sun", "SUN")).rotation_euler.x = np.pi / 2
    scene.eevee.use_shadows, upright = True, (np.pi / 2, 0, 0)
    twin.solid(bpy, "plane", twin.material(bpy, "BsdfDiffuse"), (0, 1, 0), (9, 9, 9), upright)
    solid, sunny = viewport_picture(bpy, "SOLID"), viewport_picture(bpy, "MATERIAL")
    wall = twin.splat_wall(bpy, 40)
    wall.location.y = -6  # behind the camera
    with monkeypatch.context() as patch:
        patch.setattr(stand_ins, "remove_all", lambda: None)  # as while a lit viewport is open
        assert viewport_picture(bpy, "MATERIAL").mean() < 0.7 * sunny.mean()
        wall.location.y = 0
        viewport_picture(bpy, "MATERIAL")
        wall.hide_set(True)
        assert scene.background_set
        assert psnr(viewport_picture(bpy, "SOLID"), solid) > 45
    stand_ins.remove_all()
