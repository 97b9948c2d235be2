"""Bake to Splats from the interface: in the background, with a preview, and stopped by Esc."""

import math

import pytest
from photo_shoot import COUNT, write_photos
from support import random_splats

import gs_addon

SCENE = """
    from gs_addon.blender.bake.background import running
    scene = bpy.context.scene
    scene.render.engine, scene.cycles.use_denoising = "CYCLES", False
    bpy.ops.object.light_add(type="SUN", rotation=(0.9, 0, 0.8))
    bpy.context.object.data.color, bpy.context.object.data.energy = (1, 0, 0), 3
    bpy.ops.mesh.primitive_monkey_add(size=6)
    bpy.ops.ed.undo_push()
"""


def press_bake(app, **options):
    app.xdotool("mousemove", 480, 270)
    app.run(
        "bpy.ops.object.gaussian_splat_bake('INVOKE_DEFAULT', True, **options)", options=options
    )
    app.xdotool("mousemove", 482, 272)
    app.xdotool("key", "Return")
    app.wait_for("len(running) == 1")


def test_esc_keeps_the_result_so_far_and_undo_takes_it_back(app):
    app.run(SCENE)
    press_bake(app, views=8, resolution=48, samples=2, steps=1_000_000)
    app.wait_for("'Suzanne Splats' in bpy.data.objects")
    first = app.get("bpy.context.object.data.session_uid")
    app.wait_for(f"bpy.context.object.data.session_uid != {first}")  # the preview moves on
    app.xdotool("key", "Escape")
    app.wait_for("not running")
    assert app.get("bpy.data.objects['Suzanne'].hide_get()")
    picture = app.screenshot()
    assert (picture[..., 0] > picture[..., 2] + 0.2).mean() > 0.005  # only the bake has red light

    app.xdotool("key", "ctrl+z")
    app.wait_for("'Suzanne Splats' not in bpy.data.objects")
    assert not app.get("bpy.data.objects['Suzanne'].hide_render")


@pytest.mark.exhaustive
def test_a_bake_on_the_gpu_keeps_its_preview_if_that_process_dies(app):
    app.run(SCENE)
    app.run("import gc, os; os.environ['GS_ADDON_DEVICE'] = 'gpu'")
    try:
        press_bake(app, views=8, resolution=32, samples=1, steps=1_000_000, max_splats=500)
        app.wait_for("'Suzanne Splats' in bpy.data.objects")
    finally:
        app.run("os.environ['GS_ADDON_DEVICE'] = 'cpu'")
    app.run("""
        job = running[0]
        (backend,) = [o for o in gc.get_objects() if type(o).__name__ == "GpuBackend"]
        backend._process.kill()
    """)
    app.wait_for("not running")
    assert "the GPU has stopped" in app.get("str(job.result.exception())")
    assert app.get("len(bpy.data.objects['Suzanne Splats'].data.points)") > 100


def test_stopping_while_views_render_leaves_nothing(app):
    app.run(SCENE)
    press_bake(app, samples=1000)
    app.xdotool("key", "Escape")
    app.wait_for("not running")
    assert app.get("sorted(bpy.data.objects.keys())") == ["Sun", "Suzanne"]
    assert not app.get("list(Path(bpy.app.tempdir).glob('*/scene.blend'))")

    press_bake(app, samples=1000)
    app.run("reset()")  # as opening another file does
    assert app.get("not running and not list(Path(bpy.app.tempdir).glob('*/scene.blend'))")


def test_refit_runs_from_the_reduce_dialog_and_undo_takes_both_back(app, tmp_path):
    gs_addon.write(random_splats(2000), tmp_path / "a.ply")
    app.run("from gs_addon.blender.bake.background import running")
    app.run("bpy.ops.import_scene.gaussian_splat(filepath=path)", path=str(tmp_path / "a.ply"))
    app.run("bpy.ops.ed.undo_push()")
    app.xdotool("mousemove", 480, 270)
    app.run("bpy.ops.object.gaussian_splat_reduce('INVOKE_DEFAULT', True, refit=True)")
    app.xdotool("mousemove", 482, 272)
    app.xdotool("key", "Return")
    app.wait_for("len(running) == 1")
    colour = "bpy.context.object.data.attributes['radiance:base'].data[0].vector[:]"
    app.run(f"first = {colour}")
    app.wait_for(f"{colour} != first")
    app.xdotool("key", "Escape")
    app.wait_for("not running")
    assert app.get("len(bpy.context.object.data.points)") == 500
    app.xdotool("key", "ctrl+z")
    app.wait_for("len(bpy.context.object.data.points) == 2000")


def test_subdivision_text_and_instances_are_not_taken_for_lost_simulations(app):
    app.run(SCENE)
    app.run("""
        monkey = bpy.context.object
        monkey.modifiers.new("Smooth", "SUBSURF").levels = 2
        bpy.data.collections.new("Source").objects.link(monkey)
        bpy.ops.object.collection_instance_add(collection="Source", location=(0, 6, 0))
        bpy.ops.object.text_add(location=(0, -4, 0))
        bpy.ops.object.metaball_add(location=(4, -4, 0))
        bpy.ops.object.select_all(action="SELECT")
    """)
    app.screenshot()
    app.run("bpy.ops.object.gaussian_splat_bake(views=4, resolution=24, samples=1, steps=1)")
    assert app.get("bpy.context.object.type") == "POINTCLOUD"


def test_photos_become_a_capture_in_the_background(app, tmp_path):
    photos = write_photos(tmp_path / "photos")
    app.xdotool("mousemove", 480, 270)
    app.run("""
        from gs_addon.blender.bake.background import running
        bpy.context.preferences.view.filebrowser_display_type = "SCREEN"
        bpy.ops.ed.undo_push()
        bpy.ops.import_scene.gaussian_splat_photos("INVOKE_DEFAULT", True)
    """)
    app.wait_for("any(a.type == 'FILE_BROWSER' for a in window().screen.areas)")
    app.run(
        """
        browser = next(a for a in window().screen.areas if a.type == "FILE_BROWSER")
        browser.spaces.active.params.directory = folder.encode()
        with bpy.context.temp_override(window=window(), area=browser):
            bpy.ops.file.execute()
        """,
        folder=f"{photos}/",
    )
    app.wait_for("len(running) == 1")
    app.wait_for("'photos' in bpy.data.objects")
    eyes = "[o.matrix_world.translation[:] for o in bpy.data.objects['photos Cameras'].children]"
    eye = app.get("space().region_3d.view_matrix.inverted().translation[:]")
    assert any(math.dist(eye, each) < 1e-3 for each in app.get(eyes))
    app.xdotool("mousemove", 482, 272)
    app.xdotool("key", "Escape")
    app.wait_for("not running")
    assert app.get("len(bpy.data.objects['photos Cameras'].children)") == COUNT
    app.xdotool("key", "ctrl+z")
    app.wait_for("not bpy.data.objects")
