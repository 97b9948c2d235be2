"""Captures cast shadows and show in mirrors in lit shading, and leave nothing behind."""

import time

import f12
import numpy as np
import pytest
from viewing import show

X, Z = np.meshgrid(*[np.linspace(-0.5, 0.5, 12)] * 2)
BOARD = f12.flat(
    np.stack([X - 1.2, 0 * X, Z], axis=-1).reshape(-1, 3), (0, 1, 0), (0.08, 1e-3, 0.08)
)
SCENE = """
scene, capture = bpy.context.scene, bpy.data.objects["capture"]
look_through(camera)
bpy.ops.mesh.primitive_plane_add(size=2.4, location=(1.2, 2, 0), rotation=(np.pi / 2, 0, -0.525))
bpy.context.object.data.materials.append(metal := bpy.data.materials.new("metal"))
inputs = metal.node_tree.nodes["Principled BSDF"].inputs
inputs["Metallic"].default_value, inputs["Roughness"].default_value = 1, 0
scene.render.engine, scene.render.preview_pixel_size = "CYCLES", "8"
scene.cycles.preview_samples = 1
scene.view_settings.view_transform, space().shading.type = "Standard", "RENDERED"
"""


def green_on_the_right(app):
    right = app.screenshot()[:, 520:]
    return int(((right[..., 1] > 0.8) & (right[..., 0] < 0.2)).sum())


def wait_for(condition):
    assert any(condition() for _ in range(40))


def test_rendered_shading_mirrors_a_capture_and_files_get_no_stand_ins(app, tmp_path):
    show(app, BOARD)
    app.run(SCENE, camera=f12.FRONT.resized(960, 640))
    wait_for(lambda: green_on_the_right(app) > 5000)
    assert app.get("bpy.context.view_layer.objects.keys()") == ["capture", "Plane"]

    app.run(
        "updates = []; bpy.app.handlers.depsgraph_update_post.append(lambda *_: updates.append(1))"
    )
    time.sleep(0.3)
    assert not app.get("updates")  # each would start the engine again

    app.run("capture.visible_glossy = False")
    wait_for(lambda: green_on_the_right(app) == 0)
    assert not app.get("capture.evaluated_get(bpy.context.view_layer.depsgraph).visible_camera")
    app.run("capture.visible_glossy = True; bpy.ops.ed.undo_push()")
    wait_for(lambda: green_on_the_right(app) > 5000)
    app.run("capture.location.z = 9; bpy.ops.ed.undo_push()")
    wait_for(lambda: green_on_the_right(app) == 0)
    app.run("bpy.ops.ed.undo()")
    wait_for(lambda: green_on_the_right(app) > 5000)

    path = tmp_path / "saved.blend"
    app.run("bpy.ops.wm.save_as_mainfile(filepath=path, compress=False)", path=str(path))
    assert b"Stand-ins" not in path.read_bytes()
    wait_for(lambda: green_on_the_right(app) > 5000)
    app.run("bpy.ops.wm.obj_export(filepath=path)", path=str(path := tmp_path / "meshes.obj"))
    assert path.read_text().count("\nf ") == 1
    wait_for(lambda: green_on_the_right(app) > 5000)
    app.run("space().shading.type = 'SOLID'")
    wait_for(lambda: app.screenshot().size and app.get("bpy.context.scene.background_set is None"))
    assert app.get("bpy.data.meshes.keys()") == ["Plane"]


def test_cycles_puts_fog_and_a_procedural_pane_before_splats_after_each_move(app):
    show(app, BOARD)
    app.run(SCENE, camera=f12.FRONT.resized(960, 640))
    app.run(
        """
        pane = bpy.context.object
        pane.location, pane.rotation_euler.z = (-1.2, -1, 0), 0
        for name in ("Base Color", "Emission Color"):
            inputs[name].default_value = 0, 0, 0, 1
        nodes, link = metal.node_tree.nodes, metal.node_tree.links.new
        (alpha := nodes.new("ShaderNodeMath")).inputs[0].default_value = -0.5  # which gives 0
        link(alpha.outputs[0], inputs["Alpha"])
        scene.world = bpy.data.worlds.new("fog")
        nodes, link = scene.world.node_tree.nodes, scene.world.node_tree.links.new
        (glow := nodes.new("ShaderNodeEmission")).inputs["Color"].default_value = 0, 0, 0.05, 1
        link(glow.outputs[0], nodes["World Output"].inputs["Volume"])
        """
    )

    def misty_green():
        red, green, blue = app.screenshot().transpose(2, 0, 1)
        return np.flatnonzero(
            ((red < 0.1) & (green > 0.95) & (abs(blue - 0.54) < 0.05)).any(axis=0)
        )

    wait_for(lambda: len(misty_green()) > 200)
    app.settle()
    assert app.get("[image.is_dirty for image in bpy.data.images]") == [False] * 3
    app.run("bpy.data.batch_remove(bpy.data.images); space().region_3d.view_location.x -= 1")
    wait_for(lambda: len(columns := misty_green()) > 200 and columns.min() > 240)
    app.run("space().region_3d.view_location.x -= 1")
    wait_for(lambda: len(columns := misty_green()) > 200 and columns.min() > 480)
    app.run("pane.hide_set(True)")
    app.wait_for("bool(renderer().fog.measured)")  # for the next move
    light = np.array(app.get("renderer().fog.measured.texture.read().to_list()"))[..., :3]
    # The source is the mean of the three colours. At the board's edge, Cycles' pixels see past it.
    assert light.min(axis=(0, 1)) == pytest.approx((0, 0, 3), abs=0.5)
