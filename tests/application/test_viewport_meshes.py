"""How splats fit in with meshes, hair and overlays in the real viewport."""

import time
from dataclasses import replace

import numpy as np
import pytest
from support import flat_depth, look_at, over, random_splats
from viewing import CAMERA, SPLATS, WALL, assert_shows, expected, show

from gs_addon.core.instance import Instance


@pytest.mark.parametrize(
    ("shading", "engine"),
    [
        ("SOLID", "BLENDER_EEVEE"),
        pytest.param("MATERIAL", "BLENDER_EEVEE", marks=pytest.mark.slow),
        pytest.param("RENDERED", "BLENDER_EEVEE", marks=pytest.mark.exhaustive),
        ("RENDERED", "CYCLES"),
    ],
)
def test_meshes_cut_splats_in_every_shading(app, shading, engine):
    """A wall over the left half, in front of the cloud, in it and behind it."""
    show(app)
    app.run(WALL, depth=1)
    app.run(
        """
        scene = bpy.context.scene
        scene.render.engine, scene.render.preview_pixel_size = engine, "8"
        scene.eevee.taa_samples = scene.cycles.preview_samples = 1
        scene.view_settings.view_transform = "Standard"  # which can show all the splats' colours
        wall.data.materials.append(emitting(0.3))
        wall.select_set(False)
        overlay = space().overlay
        overlay.show_text = overlay.show_cursor = overlay.show_object_origins = False
        overlay.show_floor = overlay.show_axis_x = overlay.show_axis_y = False
        obj.hide_viewport = True
        space().shading.light = "FLAT"
        space().shading.type = shading
        """,
        shading=shading,
        engine=engine,
    )
    behind = app.steady_screenshot()
    off_the_edge = np.s_[:, np.r_[0:470, 490:960]]
    outside = [(2, False), (9, False)] if shading == "SOLID" else []
    for depth, overlays in [(4.3, False), (4.3, True), *outside]:
        app.run(
            """
            wall.location = (np.linalg.inv(camera.world_to_view) @ (-50, 0, depth, 1))[:3]
            overlay.show_overlays, obj.hide_viewport = overlays, False
            """,
            depth=depth,
            overlays=overlays,
        )
        splats = expected(app, scene_depth=flat_depth(CAMERA, depth, columns=480))
        picture = app.steady_screenshot() if engine == "CYCLES" else app.screenshot()
        error = np.abs(picture - over(splats, behind))[off_the_edge].max(axis=2)
        # With overlays, the cloud's bounding box shows too.
        assert np.mean(error > 0.03) < (0.015 if overlays else 0.001), (depth, overlays)


def test_the_floor_grid_cuts_no_holes_and_outlines_stay(each_app):
    rng = np.random.default_rng(0)
    ground = replace(
        random_splats(3000, degree=0),
        means=rng.uniform((-6, -6, -0.6), (6, 6, -0.5), (3000, 3)),
        scales=np.full((3000, 3), 0.4),
        opacities=np.ones(3000),
    )
    show(each_app, ground, look_at((0.5, -2, 3), width=960, height=540, focal=900))
    each_app.run("bpy.ops.mesh.primitive_cube_add(size=0.6); bpy.context.object.select_set(False)")
    plain = each_app.screenshot()
    each_app.run(
        """
        overlay = space().overlay
        overlay.show_overlays = True
        overlay.show_text = overlay.show_cursor = overlay.show_object_origins = False
        """
    )
    assert np.mean(np.abs(each_app.screenshot() - plain).max(axis=2) > 0.03) < 0.0002

    each_app.run(
        "bpy.context.object.select_set(True); bpy.ops.object.empty_add(location=(1, 0, 0.5))"
    )
    each_app.run("bpy.data.objects['Cube'].select_set(True)")
    changed = np.abs(each_app.screenshot() - plain).max(axis=2) > 0.2
    assert changed[:, 350:600].sum() > 500  # the outline
    assert changed[:, 700:].sum() > 300  # the empty

    each_app.run("overlay.show_cursor = True; bpy.context.scene.cursor.location = (-1, 0, -0.55)")
    red, green, _ = each_app.screenshot()[:, :340].transpose(2, 0, 1)
    assert np.sum((red > 0.9) & (green < 0.3) & (plain[:, :340, 0] < 0.8)) > 10

    each_app.run("obj.location.z = -2; bpy.context.object.location.x = 9")
    plain = each_app.screenshot()
    each_app.run("bpy.context.object.location = 1.3, 0.3, -1.05")  # under the floor
    assert (np.abs(each_app.screenshot() - plain).max(axis=2) > 0.2).sum() > 300


@pytest.mark.parametrize("grey", [0.0, 0.24, 0.6, 1.0])
def test_soft_edges_have_no_fringe(app, grey):
    show(app)
    app.run("space().shading.background_color = [grey**2.2] * 3; obj.hide_set(True)", grey=grey)
    behind = app.screenshot()
    app.run("obj.hide_set(False)")
    assert np.percentile(np.abs(app.screenshot() - over(expected(app), behind)), 99.9) < 0.02


def test_the_clipping_region_cuts_splats_and_the_meshes_that_hid_them(app):
    show(app)
    app.run(WALL, camera=CAMERA, depth=1.0)
    app.run(
        """
        with bpy.context.temp_override(area=area(), region=area().regions[-1]):
            bpy.ops.view3d.clip_border(xmin=500, xmax=900, ymin=100, ymax=400)
        bpy.context.preferences.themes[0].view_3d.clipping_border_3d = (0, 0, 0, 0)
        """
    )
    camera = app.get("viewport_camera()")
    x, y, z = (SPLATS.means @ camera.world_to_view[:3, :3].T + camera.world_to_view[:3, 3]).T
    x, y = x / z * camera.fx + camera.cx, 540 - (y / z * camera.fy + camera.cy)
    inside = (x > 500) & (x < 900) & (y > 100) & (y < 400)
    assert 20 < inside.sum() < 200
    assert_shows(app, [Instance(SPLATS[inside])])


def test_hair_hides_only_the_splats_behind_it(app):
    wall = replace(
        SPLATS[:4], means=np.zeros((4, 3)), scales=np.full((4, 3), 9), opacities=np.ones(4)
    )
    show(app, wall, look_at((0, -5, 0), width=960, height=540, focal=700))
    plain = app.screenshot()
    app.run(
        """
        hair = bpy.data.hair_curves.new("hair")
        hair.add_curves([2, 2])
        ends = [(-1, -1, -1), (-1, -1, 1), (1, 1, -1), (1, 1, 1)]
        hair.attributes["position"].data.foreach_set("vector", np.ravel(ends))
        bpy.context.collection.objects.link(bpy.data.objects.new("hair", hair))
        """
    )
    changed = np.abs(app.screenshot() - plain).max(axis=2) > 0.05
    assert changed[:, :480].sum() > 300
    assert not changed[:, 480:].any()

    app.run("space().overlay.show_overlays = True; bpy.data.objects['hair'].location.z = -0.3")
    assert np.sum(np.abs(app.screenshot() - plain)[340:440, 250:350].max(axis=2) > 0.05) > 80


def test_cycles_without_overlays_cuts_grease_pencil_at_the_splats(app):
    wall = replace(
        SPLATS[:4], means=np.zeros((4, 3)), scales=np.full((4, 3), 9), opacities=np.ones(4)
    )
    show(app, wall, look_at((0, -5, 0), width=960, height=540, focal=700))
    app.run(
        """
        scene = bpy.context.scene
        scene.render.engine, scene.render.preview_pixel_size = "CYCLES", "8"
        scene.cycles.preview_samples, space().shading.type = 1, "RENDERED"
        """
    )
    plain = app.screenshot()
    app.run(
        """
        bpy.ops.object.grease_pencil_add(type="MONKEY", use_in_front=False, rotation=(0, 0, 1))
        bpy.context.object.data.stroke_depth_order = "3D"
        """
    )
    changed = np.abs(app.screenshot() - plain).max(axis=2) > 0.05
    assert changed[:, :480].sum() > 5000
    assert not changed[:, 530:].any()


def test_annotations_show_over_splats(app):
    show(app)
    app.run(
        "space().overlay.show_overlays = True; bpy.ops.wm.tool_set_by_id(name='builtin.annotate')"
    )
    before = app.screenshot()
    app.drag((400, 300), (450, 300), (500, 300), (560, 300))
    assert (np.abs(app.screenshot() - before)[297:304, 410:550].max(axis=(0, 2)) > 0.1).all()


def test_a_volume_dims_the_splats_behind_it_in_solid_shading(app):
    wall = replace(
        SPLATS[:4], means=np.zeros((4, 3)), scales=np.full((4, 3), 9), opacities=np.ones(4)
    )
    show(app, wall, look_at((0, -5, 0), width=960, height=540, focal=700))
    plain = app.screenshot()
    app.run(
        """
        bpy.ops.object.volume_add(location=(-0.5, -2, 0), scale=(0.3, 0.3, 0.3))
        (smoke := bpy.context.object).scale, smoke.data.display.density = (0.3, 0.3, 0.3), 1.5
        node_modifier(smoke, "GeometryNodeTransform")
        tree = smoke.modifiers[0].node_group
        cube = tree.nodes.new("GeometryNodeVolumeCube")
        tree.links.new(cube.outputs[0], tree.nodes["Group Output"].inputs[0])
        obj.hide_set(True)
        """
    )
    alone = app.screenshot()
    app.run("space().shading.background_color = 1, 1, 1")
    transmittance = (app.screenshot() ** 2.2 - alone**2.2)[270, 360].mean()
    app.run("space().shading.background_color = 0, 0, 0; obj.hide_set(False)")
    picture = app.screenshot()
    assert 0.1 < transmittance < 0.8
    wanted = (alone[270, 360] ** 2.2 + transmittance * plain[270, 360] ** 2.2) ** (1 / 2.2)
    assert picture[270, 360] == pytest.approx(wanted, abs=0.03)
    app.run(WALL, depth=7)  # behind the splats
    assert app.screenshot()[270, 360] == pytest.approx(wanted, abs=0.03)
    redraws = app.get("redraws")
    time.sleep(0.3)
    assert app.get("redraws") == redraws
    app.run("smoke.location.y = 2")
    assert np.abs(app.screenshot() - plain).max() < 0.02
    # Blender would hang if the shading were changed while it draws.
    app.run("bpy.context.scene.render.engine = 'BLENDER_WORKBENCH'")
    app.run("space().shading.type = 'RENDERED'")
    assert app.screenshot()[270, 600] == pytest.approx(plain[270, 600], abs=0.05)
