"""docs/getting-started.md, from Blender's start-up scene, by mouse and keyboard alone."""

import re

import numpy as np
import pytest
from support import data_path, psnr, read_png

import gs_addon

MIDDLE = 390, 250  # of the viewport
# In the 960×540 window, with the sidebar open.
SPLATS_TAB, NEGATIVE_Y, CROP_BOX = (773, 323), (689, 196), (580, 285)
FILE_NAME, CONFIRM = (500, 497), (887, 497)
FLIP = 930, 528  # in the status bar

# A bare X server has no window manager to place further windows, and renders slowly.
SET_UP = """
    preferences = bpy.context.preferences.view
    preferences.filebrowser_display_type = preferences.render_display_type = "SCREEN"
    scene = bpy.context.scene
    scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 1, False
    scene.render.resolution_percentage = 15
"""
IS_BROWSING = "window().screen.areas[0].type == 'FILE_BROWSER'"


def search(app, entry):
    """F3 finds only what is in a menu."""
    app.xdotool("mousemove", *MIDDLE)
    app.press("F3")
    app.enter(entry)


def choose(app, path):
    app.wait_for(IS_BROWSING)
    app.click(*FILE_NAME)
    app.press("ctrl+a")
    app.run("window().screen.areas[0].spaces[0].params.directory = d", d=bytes(path.parent))
    app.enter(path.name)
    app.click(*CONFIRM)
    app.wait_for(f"not {IS_BROWSING}")


def share_of_green(picture):
    red, green, blue = np.moveaxis(picture[..., :3], -1, 0)
    return (green > np.maximum(red, blue) + 0.05).mean()


def viewport(app):
    return app.screenshot()[130:420, 60:480]


@pytest.mark.slow
def test_from_a_capture_to_a_frame_and_a_saved_file(launch, tmp_path):
    captures, app = data_path("data/captures"), launch()
    app.run(SET_UP)
    app.run("from gs_addon.blender.viewport import preload")
    start = len(app.console)
    empty = share_of_green(viewport(app))  # the Y axis is green

    app.xdotool("mousemove", MIDDLE[0] + 1, MIDDLE[1])  # Blender needs a move to find the region
    app.xdotool("mousemove", *MIDDLE)
    app.settle()
    app.drop(captures / "plant.splat")
    app.wait_for("'plant' in bpy.data.objects")
    assert '"plant" is inside "Cube"' in app.console
    app.click(MIDDLE[0] + 50, MIDDLE[1] - 25)
    app.press("Delete")
    assert "Cube" not in app.get("bpy.data.objects.keys()")
    app.wait_for("preload.can_pick()")
    app.click(MIDDLE[0] + 4, MIDDLE[1] + 20)
    app.press("s", "4", "Return")
    assert app.get("bpy.data.objects['plant'].scale.x") == 4
    assert share_of_green(viewport(app)) > empty + 0.005

    distance = app.get("region().data.view_distance")
    search(app, "Import Gaussian Splat (.ply")
    choose(app, captures / "robot-head.spz")  # -Y up, against its format's rule
    assert app.get("bpy.context.object.matrix_world[2][1]") == pytest.approx(-1)
    assert app.get("region().data.view_distance") != pytest.approx(distance)
    app.click(*FLIP)
    assert app.get("bpy.context.object.matrix_world[2][1]") == pytest.approx(1)
    app.xdotool("mousemove", *MIDDLE)
    app.press("n")
    app.click(*SPLATS_TAB)
    app.click(*NEGATIVE_Y)
    assert app.get("bpy.context.object.matrix_world[2][1]") == pytest.approx(-1)
    whole = app.get("len(bpy.context.object.data.points)")
    search(app, "Remove Floaters")
    cleaned = app.get("len(bpy.context.object.data.points)")
    app.click(*CROP_BOX)
    app.xdotool("mousemove", *MIDDLE)
    app.press("s", "0", "period", "7", "Return")
    search(app, "Export Gaussian Splat (.ply")  # with the crop selected
    choose(app, tmp_path / "head.ply")
    assert 0 < len(gs_addon.read(tmp_path / "head.ply")) < cleaned < whole

    app.xdotool("mousemove", *MIDDLE)
    app.press("F12")
    app.wait_for("not bpy.app.is_job_running('RENDER')")
    app.run("bpy.data.images['Render Result'].save_render(path)", path=str(tmp_path / "frame.png"))
    assert share_of_green(read_png(tmp_path / "frame.png")) > 0.005
    app.press("Escape")

    app.press("ctrl+s")
    choose(app, tmp_path / "first.blend")
    before = viewport(app)
    complaints = re.findall(r".*(?:error|warn|traceback).*", app.console[start:], re.IGNORECASE)
    # The other comes from the file browser, in a container.
    assert [line for line in complaints if not re.search("is inside|file-systems", line)] == []
    app.quit()

    again = launch()
    again.run("bpy.ops.wm.open_mainfile(filepath=path)", path=str(tmp_path / "first.blend"))
    assert psnr(viewport(again), before) > 35
