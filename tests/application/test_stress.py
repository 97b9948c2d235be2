"""A seeded run of random actions. Set GS_STRESS_ACTIONS to some thousands for a long one."""

import os
import random
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

from processes import usage
from support import random_splats, read_png

import gs_addon

ACTIONS = int(os.environ.get("GS_STRESS_ACTIONS", 110))
SEED = int(os.environ.get("GS_STRESS_SEED", 0))
EXPECTED = {
    *("import_one", "delete", "undo", "redo", "edit_mode", "change_shading", "scrub"),
    *("render", "cancel", "save", "load", "disable", "enable"),
    *("add_prop", "relight", "grade", "brush", "stroke", "hide_splats", "export", "rest"),
    *("crop", "align", "add_node_group", "fill_hole", "use_keys"),
}
IS_RENDERING = "bpy.app.is_job_running('RENDER')"


def wait_for_render(app, end):
    app.wait_for(f"actions.events and not {IS_RENDERING}")
    assert app.get("actions.events") == ["init", end], app.console[-3000:]


def load(app):
    app.run("bpy.ops.wm.open_mainfile(filepath=bpy.data.filepath, load_ui=False)")
    app.run("bpy.ops.ed.undo_push()")


def act(app, rng):
    """Gives the names of the actions."""
    action = app.get("actions.do_one(seed, folder)", seed=rng.randrange(1 << 30))
    if action == "load":
        load(app)
    places = [(rng.randrange(100, 220), rng.randrange(80, 160)) for _ in range(4)]
    if action == "stroke":
        app.xdotool("mousemove", *places[0], "keydown", "ctrl", "click", 1, "keyup", "ctrl")
        app.drag(*places[1:])
    if action == "use_keys":
        key = rng.choice(["g", "r", "s", "shift+d", "h", "shift+h", "alt+h"])
        app.xdotool("mousemove", *places[0], "key", key)
        app.xdotool("mousemove", *places[1])
        app.press(rng.choice(["Return", "Return", "Escape"]), "Escape")  # or a report stays open
    if action == "rest":
        time.sleep(0.3)
        app.settle()
    meanwhile = []
    if action == "render":
        wait_for_render(app, "complete")
    if action == "cancel":
        app.wait_for("bool(actions.events)")
        time.sleep(rng.uniform(0, 0.1))
        meanwhile = act(app, rng)
        while app.get(IS_RENDERING):
            app.xdotool("mousemove", 100, 100, "key", "Escape")
        if meanwhile != ["load"]:  # which Blender reports as complete
            wait_for_render(app, "cancel")
    return [action, *meanwhile]


def test_random_actions_neither_crash_nor_leak(launch, tmp_path):
    for count, degree in [(1, 0), (300, 3), (2000, 1)]:
        gs_addon.write(random_splats(count, degree, size=0.03), tmp_path / f"{count}.ply")
    floor = random_splats(3000, 0, size=0.02)
    gs_addon.write(replace(floor, means=floor.means * (1, 1, 0)), tmp_path / "floor.ply")
    app = launch("opengl", (320, 240))
    app.run("fill_window(); sys.path.append(here)", here=str(Path(__file__).parent))
    app.run("import random_actions as actions, os; folder = Path(path)", path=str(tmp_path))
    app.run("actions.set_up(folder)")
    done, measures = Counter(), []
    # The same actions twice. The second time, only a leak needs more memory.
    for _ in range(2):
        app.run("actions.start_again(folder); space().shading.type = 'SOLID'")
        load(app)  # so that no undo can take the settings back
        rng = random.Random(SEED)
        for _ in range(ACTIONS // 2):
            done.update(act(app, rng))
            assert "Traceback" not in app.console, app.console[-3000:]
        app.run("space().shading.type = 'SOLID'")
        app.settle()
        app.run("actions.release_free_memory()")
        measures.append(usage(app.get("os.getpid()")))
    print(done, app.get("actions.finished"), "MB and threads after each half:", measures)
    assert done.keys() >= EXPECTED
    (memory, threads), (final_memory, final_threads) = measures
    assert final_memory < memory + 200
    assert final_threads <= threads + 8

    app.run("actions.start_last_render(folder)")
    wait_for_render(app, "complete")
    app.run("bpy.data.images['Render Result'].save_render(str(folder / 'last.png'))")
    assert read_png(tmp_path / "last.png")[..., 3].max() > 0.9
    assert not app.get("bpy.context.view_layer.use_pass_z")
    assert app.get("len(bpy.data.scenes), len(bpy.context.scene.view_layers)") == (2, 1)
    assert not app.get("list(Path(bpy.app.tempdir).glob('gaussian*'))")
