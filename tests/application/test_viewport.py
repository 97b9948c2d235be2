"""What the real viewport shows, against the reference model."""

from dataclasses import replace

import numpy as np
import pytest
import reference_model
from support import flat_depth, look_at, over, psnr, random_splats, reference_view

from gs_addon import raster
from gs_addon.core.instance import Instance, Look

CAMERA = look_at(width=960, height=540, focal=700)
SPLATS = random_splats(300, degree=2)
WALL = """
    bpy.ops.mesh.primitive_plane_add(size=1)
    wall = bpy.context.object
    wall.matrix_world = Matrix(np.linalg.inv(camera.world_to_view)) @ Matrix.LocRotScale(
        (-50, 0, depth), None, (100, 100, 1))
"""


def show(app, splats=SPLATS, camera=CAMERA):
    app.run("obj = add_splats(splats); look_through(camera)", splats=splats, camera=camera)


def expected(app, instances=None, scene_depth=None):
    camera = app.get("viewport_camera()")
    return reference_model.render(instances or [Instance(SPLATS)], camera, scene_depth)


def assert_shows(app, instances=None, least=45):
    assert psnr(app.screenshot(), expected(app, instances)[..., :3]) > least


def assert_empty(app):
    assert app.screenshot().max() < 0.02


@pytest.mark.parametrize(
    ("name", "view"), [("playbot", "front"), ("plant", "front"), ("garden", "aerial")]
)
def test_real_captures_look_as_in_their_trainer(each_app, capture, name, view):
    camera, reference = reference_view(name, view)
    each_app.run(
        "look_through(camera); bpy.ops.import_scene.gaussian_splat(filepath=path, up_axis='Z')",
        camera=camera,
        path=str(capture(name)),
    )
    each_app.run("look_through(camera)")
    assert psnr(each_app.screenshot(), reference) > 45


def test_only_turning_the_view_sorts(each_app):
    show(each_app)
    each_app.settle()
    sorts = each_app.get("view().sorter.sorts")
    each_app.xdotool("mousemove", 480, 270)
    each_app.xdotool("keydown", "shift", "mousedown", 2)
    for x in range(490, 560, 20):
        each_app.xdotool("mousemove", x, 290)
    each_app.xdotool("mouseup", 2, "keyup", "shift")
    each_app.xdotool("click", "--repeat", 2, 4)
    for _ in range(5):
        each_app.run(
            """
            shown = space().region_3d
            shown.view_matrix = Matrix.Translation((0.03, 0, 0.1)) @ shown.view_matrix
            """
        )
    assert_shows(each_app)
    moved = each_app.get("viewport_camera()").world_to_view
    assert np.abs(moved - CAMERA.world_to_view)[:3, 3].max() > 0.3
    assert each_app.get("view().sorter.sorts") == sorts

    each_app.xdotool("mousedown", 2)
    for x in range(600, 900, 60):
        each_app.xdotool("mousemove", x, 290)
    each_app.xdotool("mouseup", 2)
    assert_shows(each_app)  # the right order comes without another event
    assert each_app.get("view().sorter.sorts") > sorts


def test_redrawing_paints_nothing_and_moving_uploads_nothing(app):
    show(app)
    app.settle()
    counts = "view().paints, handlers.session.painter.atlas.uploaded_bytes"
    paints, uploaded = app.get(counts)
    redraws = app.get("redraws")
    app.run("area().tag_redraw()")
    app.wait_for(f"redraws > {redraws}")
    assert app.get(counts) == (paints, uploaded)

    app.run("obj.location.x = 0.4; obj.rotation_euler.z = 1; obj.scale = (-1, 0.6, 1.3)")
    app.settle()
    assert_shows(app, [Instance(SPLATS, app.get("np.array(obj.matrix_world)"))])
    assert app.get(counts)[1] == uploaded


@pytest.mark.parametrize(
    ("shading", "engine"),
    [
        ("SOLID", "BLENDER_EEVEE"),
        pytest.param("MATERIAL", "BLENDER_EEVEE", marks=pytest.mark.slow),
        pytest.param("RENDERED", "BLENDER_EEVEE", marks=pytest.mark.slow),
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


@pytest.mark.slow
def test_a_cut_out_material_hides_splats_above_and_below_the_floor(app):
    show(app, camera=look_at((0, -5, 1), width=960, height=540, focal=700))
    app.run(
        """
        bpy.ops.mesh.primitive_plane_add(size=20, location=(-10, -2, 0), rotation=(np.pi / 2, 0, 0))
        bpy.context.object.select_set(False)
        bpy.context.object.data.materials.append(leaf := emitting(0.3))
        nodes = leaf.node_tree.nodes
        alpha = nodes.new("ShaderNodeValue").outputs[0]
        alpha.default_value = 1
        leaf.node_tree.links.new(alpha, nodes["Principled BSDF"].inputs["Alpha"])
        scene = bpy.context.scene
        scene.eevee.taa_samples, scene.render.preview_pixel_size = 1, "2"
        space().shading.type = "MATERIAL"
        """
    )
    for overlays in (False, True):
        app.run("space().overlay.show_overlays = overlays", overlays=overlays)
        colourful = np.ptp(app.steady_screenshot(), axis=2) > 0.1
        assert colourful[100:440, 330:460].mean() < 0.03
        assert colourful[100:440, 500:630].mean() > 0.3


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


@pytest.mark.parametrize("grey", [0.0, 0.24, 0.6, 1.0])
def test_soft_edges_have_no_fringe(app, grey):
    show(app)
    app.run("space().shading.background_color = [grey**2.2] * 3; obj.hide_set(True)", grey=grey)
    behind = app.screenshot()
    app.run("obj.hide_set(False)")
    assert np.percentile(np.abs(app.screenshot() - over(expected(app), behind)), 99.9) < 0.02


@pytest.mark.parametrize(
    "change",
    [
        "space().region_3d.view_perspective = 'ORTHO'",
        "bpy.ops.view3d.view_axis(type='TOP')",
        "space().lens = 12; space().clip_start, space().clip_end = 3.9, 4.8",
        "space().clip_start, space().clip_end = 1e-4, 1e7",
        """
        bpy.ops.object.camera_add(); bpy.context.scene.camera = lens = bpy.context.object
        lens.matrix_world = space().region_3d.view_matrix.inverted()
        lens.data.lens, lens.data.shift_x, lens.data.shift_y = 70, 0.2, -0.1
        lens.data.show_passepartout = False
        space().region_3d.view_perspective = 'CAMERA'; space().region_3d.view_camera_zoom = 40
        """,
    ],
    ids=["orthographic", "top", "wide and clipped", "long clip range", "shifted camera"],
)
def test_every_kind_of_view(app, change):
    show(app)
    app.run(change)
    assert_shows(app)
    assert app.screenshot().max() > 0.5


def test_each_view_has_its_own_order(app):
    show(app)
    app.run("bpy.ops.screen.region_quadview()")
    picture = app.screenshot()
    quarters = app.get(
        "[(r.x, r.y, viewport_camera(r)) for r in area().regions if r.type == 'WINDOW']"
    )
    assert len(quarters) == 4
    for x, y, camera in quarters:
        part = picture[540 - y - camera.height : 540 - y, x : x + camera.width]
        reference = reference_model.render([Instance(SPLATS)], camera)[..., :3]
        assert psnr(part[4:-4, 4:-4], reference[4:-4, 4:-4]) > 45


def test_a_stereo_view_comes_to_rest_with_a_picture_for_each_eye(app):
    show(app)
    app.run(
        """
        bpy.ops.object.camera_add()
        bpy.context.scene.camera = bpy.context.object
        bpy.context.object.matrix_world = space().region_3d.view_matrix.inverted()
        space().region_3d.view_perspective = "CAMERA"
        bpy.context.scene.render.use_multiview = True
        """
    )
    app.settle()
    eyes = (
        "[v.painting.shot.viewpoint.camera.world_to_view for v in handlers.session.views.values()]"
    )
    left, right = app.get(eyes)
    assert np.abs(left - right).max() == pytest.approx(0.065, abs=0.001)
    app.run("bpy.context.scene.render.use_multiview = False")
    app.settle()
    assert len(app.get(eyes)) == 1


def test_a_second_window_draws_too(app):
    show(app)
    app.run("bpy.ops.screen.area_dupli('INVOKE_DEFAULT')")
    app.wait_for("len(handlers.session.views) == 2 and is_settled()")
    pictures = app.get(
        """[view.painting.canvas.picture.read().to_list()[200][300:600]
            for view in handlers.session.views.values()]"""
    )
    assert all(np.max(picture) > 0.5 for picture in pictures)
    app.run(
        """
        with bpy.context.temp_override(window=bpy.context.window_manager.windows[1]):
            bpy.ops.wm.window_close()
        """
    )
    app.run("area().tag_redraw()")
    app.wait_for("len(handlers.session.views) == 1")
    assert_shows(app)


def test_every_way_of_hiding(app):
    show(app)
    app.run(
        """
        group = bpy.data.collections.new("group")
        bpy.context.scene.collection.children.link(group)
        group.objects.link(obj)
        bpy.context.scene.collection.objects.unlink(obj)
        layer = bpy.context.view_layer.layer_collection.children[0]
        bpy.ops.object.empty_add()
        """
    )
    shown = app.screenshot()
    for switch in [
        "obj.hide_set(hidden)",
        "obj.hide_viewport = hidden",
        "group.hide_viewport = hidden",
        "layer.hide_viewport = hidden",
        "layer.exclude = hidden",
        "space().show_object_viewport_pointcloud = not hidden",
        "obj.gaussian_splat.opacity = not hidden",
        "bpy.ops.view3d.localview(frame_selected=False)",
    ]:
        app.run(switch, hidden=True)
        assert_empty(app)
        app.run(switch, hidden=False)
        assert psnr(app.screenshot(), shown) > 60, switch


def test_modifiers_animation_edit_mode_and_undo_show_live(app):
    show(app)
    app.run(
        """
        bpy.context.view_layer.objects.active = obj
        obj.select_set(True)
        bpy.ops.ed.undo_push()
        bpy.ops.object.mode_set(mode="EDIT")
        bpy.ops.pointcloud.select_all(action="SELECT")
        bpy.ops.transform.translate(value=(0.5, 0, 0))
        bpy.ops.pointcloud.select_all(action="DESELECT")
        """
    )
    moved = replace(SPLATS, means=np.add(SPLATS.means, (0.5, 0, 0)))
    assert_shows(app, [Instance(moved)])
    app.run("bpy.ops.object.mode_set(mode='OBJECT'); bpy.ops.ed.undo_push()")
    app.run("bpy.ops.ed.undo()")
    assert_shows(app)
    app.run("bpy.ops.ed.redo()")
    assert_shows(app, [Instance(moved)])

    app.run(
        """
        obj = bpy.data.objects["capture"]
        tree = node_modifier(obj, "GeometryNodeSetPosition")
        offset = tree.nodes["Set Position"].inputs["Offset"]
        for frame, height, size in ((1, 0, 1), (11, 0.5, 0.5)):
            offset.default_value[2], obj.gaussian_splat.size = height, size
            offset.keyframe_insert("default_value", frame=frame)
            obj.keyframe_insert("gaussian_splat.size", frame=frame)
        bpy.context.scene.frame_set(1)
        """
    )
    assert_shows(app, [Instance(moved)])
    app.run("bpy.context.scene.frame_current = 11")
    raised = replace(moved, means=np.add(moved.means, (0, 0, 0.5)))
    assert_shows(app, [Instance(raised, look=Look(size=0.5))])


def test_a_slow_gpu_lowers_detail_only_while_moving(each_app):
    splats = random_splats(30_000, size=0.03)
    show(each_app, splats)
    each_app.run("bpy.context.scene.gaussian_splat_view.frame_rate = 500")
    orbit = "bpy.ops.view3d.view_orbit(angle=0.01, type='ORBITLEFT')"
    each_app.settle()
    each_app.run(
        """
        scales = []
        watch = bpy.types.SpaceView3D.draw_handler_add(
            lambda: scales.append(view().detail.scale), (), "WINDOW", "POST_PIXEL")
        """
    )
    for _ in range(10):
        each_app.run(orbit)
    picture = each_app.screenshot()
    scales = each_app.get("scales")
    assert min(scales) < 1 == scales[-1]
    each_app.run(
        """
        from gs_addon.draw.quality import LEVELS

        bpy.context.scene.gaussian_splat_view.show_statistics = True
        space().overlay.show_overlays, view().timing = True, (LEVELS[2], 0.004)
        text = handlers.statistics.lines(bpy.context, handlers.session)
        space().overlay.show_overlays = False
        """
    )
    assert "Draw  4.0 ms at 53% resolution" in each_app.get("text")  # not that on show at rest
    truth = raster.render([Instance(splats)], each_app.get("viewport_camera()"))
    assert psnr(picture, truth[..., :3]) > 45

    each_app.run(
        "bpy.context.scene.gaussian_splat_view.use_adaptive_quality = False; scales.clear()"
    )
    for _ in range(3):
        each_app.run(orbit)
    each_app.settle()
    each_app.run("bpy.types.SpaceView3D.draw_handler_remove(watch, 'WINDOW')")
    assert set(each_app.get("scales")) == {1}


@pytest.fixture
def slider(app):
    """The place of an Opacity slider for the splats on show."""
    app.start_afresh(fill_window=False)
    show(app)
    app.run(
        """
        def slider(header, _context):
            header.layout.prop(bpy.data.objects["capture"].gaussian_splat, "opacity")

        bpy.types.VIEW3D_HT_header.prepend(slider)
        area().tag_redraw()
        """
    )
    app.settle()
    yield app.get("area().x + 70, 540 - area().y - area().height + 13")
    app.run("bpy.types.VIEW3D_HT_header.remove(slider)")


def test_dragging_a_control_does_not_look_at_the_splats(app, slider):
    app.run(
        """
        from unittest.mock import patch

        spy = patch.object(cloud, "fingerprint", wraps=cloud.fingerprint)
        looks = spy.start()
        """
    )
    x, y = slider
    app.xdotool("mousemove", x + 1, y, "mousemove", x, y)
    app.xdotool("mousedown", 1)
    for left in (10, 20, 30):
        app.xdotool("mousemove", x - left, y)
    app.xdotool("mouseup", 1)
    app.settle()
    app.run("spy.stop()")
    assert app.get("view().painting.shot.lineup.instances[0].look.opacity") < 0.95
    assert app.get("looks.call_count") == 0


@pytest.mark.parametrize(("key", "left"), [("ctrl+z", 300), ("Delete", 0)])
def test_an_edit_shows_when_a_busy_blender_takes_it_together_with_a_control(app, slider, key, left):
    app.run(
        """
        obj.select_set(True)
        bpy.context.view_layer.objects.active = obj
        bpy.ops.ed.undo_push()
        """
    )
    (x, y), middle = slider, (400, 250)
    app.xdotool("mousemove", *middle)
    app.press("Tab", "g", "1", "Return")
    app.xdotool("mousemove", x + 1, y, "mousemove", x, y)
    app.press("Return", "ctrl+a", "0", "period", "5")
    app.run("import time; bpy.app.timers.register(lambda: time.sleep(0.6))")
    app.xdotool("key", "Return", "mousemove", 401, 250, "mousemove", *middle, "key", key)
    app.settle()
    shown = app.get("[each.splats.means for each in handlers.contents(bpy.context).owners]")
    assert np.array_equal(np.vstack([SPLATS.means[:0], *shown]), SPLATS.means[:left])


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


def test_too_many_splats_give_a_message(app):
    app.run("from gs_addon.draw import sorter; usual, sorter.MOST_SPLATS = sorter.MOST_SPLATS, 400")
    show(app)
    app.run("twin = obj.copy(); bpy.context.scene.collection.objects.link(twin)")
    app.settle()
    message = app.get("handlers.statistics.lines(bpy.context, handlers.session)")
    app.run("sorter.MOST_SPLATS = usual; bpy.data.objects.remove(twin)")
    assert message == ["600 splats are visible, and the viewport draws 400 at most"]
    assert_shows(app)
