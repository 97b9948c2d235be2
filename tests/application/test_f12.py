"""F12 in the application, where the render and its handlers run on a thread of their own."""

import os
import subprocess

import numpy as np
import pytest
import reference_model
from application_driver import BLENDER
from f12 import FRONT
from support import ROOT, psnr, random_splats, read_png

from gs_addon.core.instance import Instance

SPLATS = random_splats()
IS_OVERRIDDEN = "bpy.context.view_layer.use_pass_z"


@pytest.fixture
def shot(app):
    app.run(
        """
        bpy.context.preferences.view.render_display_type = "NONE"
        scene, ends = bpy.context.scene, []
        bpy.ops.object.camera_add(location=(0, -5, 0), rotation=(np.pi / 2, 0, 0))
        scene.camera, bpy.context.object.data.lens = bpy.context.object, 45
        scene.render.resolution_x, scene.render.resolution_y = 96, 64
        scene.render.engine, scene.render.film_transparent = "CYCLES", True
        scene.cycles.samples, scene.cycles.use_denoising = 1, False
        scene.view_settings.view_transform = "Standard"
        capture = add_splats(splats)
        bpy.app.handlers.render_complete.append(lambda *_: ends.append("complete"))
        bpy.app.handlers.render_cancel.append(lambda *_: ends.append("cancel"))
        """,
        splats=SPLATS,
    )
    app.xdotool("mousemove", 400, 300)
    yield app
    assert not app.get(IS_OVERRIDDEN)
    assert not app.get("list(Path(bpy.app.tempdir).glob('gaussian*'))")


def wait_for_end(app):
    app.wait_for("bool(ends) and not bpy.app.is_job_running('RENDER')")
    return app.get("ends.pop()")


def assert_shows(app, path, shift):
    assert wait_for_end(app) == "complete"
    app.run("bpy.data.images['Render Result'].save_render(path)", path=str(path))
    matrix = np.eye(4)
    matrix[0, 3] = shift
    wanted = reference_model.render([Instance(SPLATS, matrix)], FRONT)
    picture = read_png(path)
    assert psnr(picture[..., :3] * picture[..., 3:], wanted[..., :3]) > 50


def test_the_f12_key_and_render_single_layer(shot, tmp_path):
    flush = "import ctypes; ctypes.CDLL(None).fflush(None); sys.stdout.flush()"
    shot.run(flush)
    console = shot.console
    shot.xdotool("key", "F12")
    assert_shows(shot, tmp_path / "frame.png", 0)
    shot.run(flush)
    assert shot.console == console
    shot.run("scene.render.engine = 'BLENDER_WORKBENCH'; capture.location.x = 0.25")
    shot.xdotool("key", "F12")
    assert_shows(shot, tmp_path / "frame.png", 0.25)
    shot.run("capture.location.x = 0.5; bpy.ops.render.render('INVOKE_DEFAULT', layer='ViewLayer')")
    assert_shows(shot, tmp_path / "frame.png", 0.5)
    shot.run("capture.location.x = 1; scene.render.use_single_layer = True")
    shot.xdotool("key", "F12")
    assert_shows(shot, tmp_path / "frame.png", 1)


@pytest.mark.parametrize("layer", ["", "ViewLayer"])
def test_watching_cycles_load_a_large_mesh_does_not_hang(shot, tmp_path, layer):
    """A `render_stats` handler at that time would."""
    shot.run(
        """
        bpy.ops.mesh.primitive_grid_add(x_subdivisions=700, y_subdivisions=700, location=(0, -9, 0))
        bpy.context.preferences.view.render_display_type = "AREA"
        scene.frame_end, scene.render.filepath = 2, path
        bpy.ops.render.render("INVOKE_DEFAULT", layer=layer, animation=True)
        """,
        layer=layer,
        path=str(tmp_path / "#"),
    )
    assert_shows(shot, tmp_path / "frame.png", 0)
    assert shot.get("window().screen.areas[0].type") == "IMAGE_EDITOR"
    assert not shot.get("bpy.app.handlers.render_stats")


def test_the_view_layer_for_edges_comes_and_goes(shot):
    shot.run(
        """
        bpy.ops.mesh.primitive_monkey_add()
        scene.render.engine, scene.render.film_transparent = "BLENDER_WORKBENCH", False
        layers = []
        note = lambda _, graph: layers.append(graph.view_layer.name[:11])
        bpy.app.handlers.frame_change_post.append(note)
        """
    )
    shot.xdotool("key", "F12")
    assert wait_for_end(shot) == "complete"
    assert shot.get("layers[:2]") == ["ViewLayer", "Splat Sheet"]
    assert shot.get("(len(scene.view_layers), scene.render.film_transparent)") == (1, False)


def test_deleting_the_capture_takes_the_helper_out_and_undo_brings_it_back(shot, tmp_path):
    shot.run("bpy.ops.object.select_all(action='DESELECT'); capture.select_set(True)")
    shot.run("bpy.ops.ed.undo_push()")
    shot.xdotool("key", "Delete")
    shot.wait_for("len(bpy.data.scenes) == 1 and not bpy.data.node_groups")
    shot.xdotool("key", "ctrl+z")
    shot.wait_for("'capture' in bpy.context.scene.objects")
    shot.run("scene = bpy.context.scene")
    shot.xdotool("key", "F12")
    assert_shows(shot, tmp_path / "frame.png", 0)


@pytest.mark.parametrize("interruption", ["reset()", "gs_addon.unregister(); gs_addon.register()"])
def test_opening_a_file_or_disabling_ends_a_render(shot, interruption):
    shot.run("scene.cycles.samples, scene.render.resolution_percentage = 100_000, 800")
    shot.run("scene.cycles.use_adaptive_sampling = False")
    shot.xdotool("key", "F12")
    shot.wait_for(IS_OVERRIDDEN)
    shot.run(interruption)
    shot.wait_for("not bpy.app.is_job_running('RENDER')")
    assert not shot.get("gs_addon.blender.render.session.sessions")


def test_a_video_that_cannot_be_opened_returns_the_settings(shot):
    shot.run(
        """
        scene.render.image_settings.media_type, scene.render.filepath = "VIDEO", "/dev/null/film"
        bpy.app.handlers.render_init.append(lambda *_: ends.append("init"))
        bpy.ops.render.render("INVOKE_DEFAULT", animation=True)
        """
    )
    shot.wait_for("ends == ['init'] and not gs_addon.blender.render.session.sessions")
    shot.xdotool("key", "Escape")


def test_a_busy_main_thread_still_makes_every_change_itself(shot, tmp_path):
    shot.run(
        """
        import threading, time
        threads, journal = set(), gs_addon.blender.render.journal.Journal
        own_set = journal.set
        journal.set = lambda *a: (threads.add(threading.current_thread().name), own_set(*a))
        bpy.ops.render.render("INVOKE_DEFAULT")
        time.sleep(4)
        """
    )
    try:
        assert_shows(shot, tmp_path / "frame.png", 0)
        assert shot.get("threads") == {"MainThread"}
    finally:
        shot.run("journal.set = own_set")


@pytest.mark.parametrize(
    "engine", ["CYCLES", pytest.param("BLENDER_EEVEE", marks=pytest.mark.exhaustive)]
)
def test_redrawing_during_the_steps_of_motion_blur_does_not_hang(shot, engine):
    """EEVEE and Grease Pencil hold the GPU while they step, and the main thread waits for that."""
    shot.run(
        """
        bpy.ops.mesh.primitive_plane_add()
        bpy.ops.object.grease_pencil_add(type="STROKE")
        capture.driver_add("location", 0).driver.expression = "frame / 10"
        scene.render.engine, scene.render.use_motion_blur = engine, True
        scene.eevee.taa_render_samples = 1
        bpy.app.timers.register(lambda: None if ends else area().tag_redraw() or 0.01)
        """,
        engine=engine,
    )
    of_other_tests = len(shot.console)
    shot.xdotool("key", "F12")
    assert wait_for_end(shot) == "complete"
    assert "could not render" not in shot.console[of_other_tests:]


def test_a_render_without_captures_does_not_wait_for_the_main_thread(shot):
    shot.run("bpy.data.objects.remove(capture); bpy.context.view_layer.update()")
    shot.run(
        """
        import time
        bpy.ops.render.render("INVOKE_DEFAULT")
        deadline = time.monotonic() + 20
        while not ends and time.monotonic() < deadline:
            time.sleep(0.05)
        ended_meanwhile = bool(ends)
        """
    )
    assert wait_for_end(shot) == "complete" and shot.get("ended_meanwhile")


def test_a_render_wider_than_a_texture_starts(shot):
    shot.run("scene.render.resolution_x, scene.render.resolution_y = 9000, 16")
    shot.xdotool("key", "F12")
    assert wait_for_end(shot) == "complete"


def test_deleting_the_only_scene_gives_an_empty_one(app):
    app.run("add_splats(splats); bpy.context.scene.name = 'Shot'", splats=SPLATS)
    app.wait_for("len(bpy.data.scenes) == 2")
    app.run("with bpy.context.temp_override(window=window()): bpy.ops.scene.delete()")
    app.wait_for("bpy.data.scenes.keys() == ['Scene'] == [window().scene.name]")


def test_progress_shows_and_escape_stops_the_splats(shot):
    shot.run(
        """
        dof = scene.camera.data.dof
        dof.use_dof, dof.aperture_fstop = True, 0.001
        scene.gaussian_splat_render.max_blur_samples = 4096
        scene.render.resolution_percentage, statuses = 800, []
        bpy.app.handlers.render_stats.append(lambda status, *_: statuses.append(status))
        """
    )
    shot.xdotool("key", "F12")
    shot.wait_for("any('Gaussian splats, 1%' in status for status in statuses)")
    shot.xdotool("key", "Escape")
    assert wait_for_end(shot) == "cancel"
    assert not shot.get("any('Gaussian splats, 90%' in status for status in statuses)")


def test_a_failure_stops_the_render_and_fails_a_farms_task(shot, tmp_path):
    shot.run(
        "scene.camera.data.type = 'PANO'; scene.camera.data.stereo.use_spherical_stereo = True"
    )
    shot.run("scene.render.use_multiview = True")
    shot.xdotool("key", "F12")
    assert wait_for_end(shot) == "cancel"
    assert "Spherical Stereo cannot show splats" in shot.console
    shot.xdotool("key", "Escape")

    def render_in_background():
        blend = str(tmp_path / "shot.blend")
        shot.run("bpy.ops.wm.save_as_mainfile(filepath=blend, copy=True)", blend=blend)
        enable = "import sys; sys.path.insert(0, '.'); import gs_addon; gs_addon.register()"
        command = [*BLENDER, "-b", "--factory-startup", "--python-expr", enable, blend]
        command += ["-o", tmp_path / "#", "-e", "1", "-a"]
        places = os.environ | {"TMPDIR": str(tmp_path)}
        status = subprocess.run(command, cwd=ROOT, env=places, timeout=180, check=False).returncode
        assert not list(tmp_path.glob("blender_*"))
        return status, [path.name for path in tmp_path.glob("*.png")]

    assert render_in_background() == (1, [])
    shot.run("scene.render.use_multiview, scene.camera.data.type = False, 'PERSP'")
    assert render_in_background() == (0, ["1.png"])


SINGLE_LAYER_IN_LANGUAGES = """
import sys; sys.path.insert(0, '.'); import bpy, gs_addon; gs_addon.register()
view, scene = bpy.context.preferences.view, bpy.context.scene
for view.language in ("ja_JP", "zh_HANS", "es"):
    view.use_translate_interface = view.use_translate_reports = True
    assert bpy.app.translations.pgettext_iface("Compositing") != "Compositing"
    scene.render.filepath = "//" + view.language
    bpy.ops.render.render(layer="ViewLayer", write_still=True)
"""


def test_render_single_layer_in_other_languages(shot, tmp_path):
    blend = str(tmp_path / "shot.blend")
    shot.run("bpy.ops.wm.save_as_mainfile(filepath=blend, copy=True)", blend=blend)
    command = [*BLENDER, "-b", "--factory-startup", blend, "--python-exit-code", "1"]
    subprocess.run([*command, "--python-expr", SINGLE_LAYER_IN_LANGUAGES], cwd=ROOT, check=True)
    pictures = [read_png(path) for path in tmp_path.glob("*.png")]
    wanted = reference_model.render([Instance(SPLATS)], FRONT)[..., :3]
    assert [psnr(p[..., :3] * p[..., 3:], wanted) > 50 for p in pictures] == [True] * 3
