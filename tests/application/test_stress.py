"""A seeded run of random actions. Set GS_STRESS_ACTIONS to some thousands for a long one."""

import os
import random
from pathlib import Path

from support import random_splats

import gs_addon

ACTIONS = int(os.environ.get("GS_STRESS_ACTIONS", 150))
SEED = int(os.environ.get("GS_STRESS_SEED", 0))
USAGE = "[line for line in open('/proc/self/status') if line.startswith(('VmRSS', 'Threads'))]"


def usage(app):
    kilobytes, threads = (int(line.split()[1]) for line in app.get(USAGE))
    return kilobytes // 1024, threads


def test_random_actions_neither_crash_nor_leak(launch, tmp_path):
    for count, degree in [(1, 0), (300, 3), (2000, 1)]:
        gs_addon.write(random_splats(count, degree, size=0.03), tmp_path / f"{count}.ply")
    app = launch("opengl", (320, 240))
    app.run("fill_window()")
    app.run(
        """
        sys.path.append(here)
        import random_actions

        scene, preferences = bpy.context.scene, bpy.context.preferences
        scene.render.engine, scene.render.resolution_percentage = "CYCLES", 3
        scene.cycles.samples = scene.cycles.preview_samples = 1
        scene.cycles.use_denoising = False
        preferences.view.render_display_type, preferences.system.viewport_aa = "NONE", "OFF"
        bpy.ops.ed.undo_push()
        """,
        here=str(Path(__file__).parent),
    )
    rng, measures = random.Random(SEED), []
    for step in range(ACTIONS):
        seed = rng.randrange(1 << 30)
        action = app.get(
            "random_actions.do_one(seed, Path(folder))", seed=seed, folder=str(tmp_path)
        )
        if action == "render":
            if rng.random() < 0.5:
                app.xdotool("mousemove", 100, 100, "key", "Escape")
            app.wait_for("not bpy.app.is_job_running('RENDER')")
        if action == "save" and rng.random() < 0.5:
            app.run("bpy.ops.wm.open_mainfile(filepath=bpy.data.filepath, load_ui=False)")
            app.run("bpy.ops.ed.undo_push()")
        assert "Traceback" not in app.console, app.console[-3000:]
        if step in (ACTIONS // 2, ACTIONS - 1):
            app.run("space().shading.type = 'SOLID'")
            app.settle()
            measures.append(usage(app))
    print("MB and threads, half way and at the end:", measures)
    (memory, threads), (final_memory, final_threads) = measures
    assert final_memory < memory + 200
    assert final_threads <= threads + 8
