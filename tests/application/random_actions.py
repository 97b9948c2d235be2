"""Things that users do, for the stress test. This runs inside the application."""

import random

import bpy
from bpy.app.handlers import persistent

import gs_addon

events = []  # of the latest render


def _is_enabled():
    return hasattr(bpy.types.Object, "gaussian_splat")


def _captures():
    return [obj for obj in bpy.context.view_layer.objects if obj.type == "POINTCLOUD"]


def _choose(rng):
    """Make a capture the only selected object, in Object Mode."""
    _object_mode()
    obj = rng.choice(_captures())
    obj.hide_set(False)
    bpy.ops.object.select_all(action="DESELECT")
    obj.select_set(True)
    bpy.context.view_layer.objects.active = obj
    return obj


def _object_mode():
    if bpy.context.mode != "OBJECT":
        bpy.ops.object.mode_set(mode="OBJECT")


def import_one(rng, folder):
    _object_mode()
    if len(_captures()) < 4:
        path = str(rng.choice(sorted(folder.glob("*.ply"))))
        bpy.ops.import_scene.gaussian_splat(filepath=path, as_sequence=rng.random() < 0.2)


def duplicate(rng, _folder):
    if len(_captures()) < 5:
        _choose(rng)
        bpy.ops.object.duplicate(linked=rng.random() < 0.5)


def delete(rng, _folder):
    _choose(rng)
    bpy.ops.object.delete()


def move(rng, _folder):
    obj = _choose(rng)
    obj.location.x, obj.rotation_euler.z = rng.uniform(-1, 1), rng.uniform(0, 6)
    obj.keyframe_insert("location")


def adjust(rng, _folder):
    settings = _choose(rng).gaussian_splat
    settings.size = rng.uniform(0.5, 1.5)
    settings.display = rng.choice(["SPLATS", "RINGS", "DEPTH"])


def hide(rng, _folder):
    _choose(rng).hide_set(True)


def edit_mode(rng, _folder):
    _choose(rng)
    bpy.ops.object.mode_set(mode="EDIT")
    bpy.ops.pointcloud.select_random(probability=0.1, seed=rng.randrange(99))
    bpy.ops.transform.rotate(value=0.3)


def use_a_tool(rng, _folder):
    dabs = [{"name": "", "location": _choose(rng).location, "radius": 0.5}]
    some = "select_opacity", {"maximum": rng.uniform(0.3, 0.7)}
    steps = rng.choice(
        [
            *([(tool, {})] for tool in ("crop_add", "remove_floaters", "level", "reveal")),
            *([some, (tool, {})] for tool in ("separate", "hide", "hide", "delete")),
            [some, ("transform", {"rotation": (1, 0, 0), "duplicate": rng.random() < 0.5})],
            [("brush", {"mode": rng.choice(["ERASE", "PAINT"]), "dabs": dabs})],
        ]
    )
    for tool, options in steps:
        try:
            getattr(bpy.ops.object, f"gaussian_splat_{tool}")(**options)
        except RuntimeError as error:  # a tool may decline, with a message
            assert "Traceback" not in str(error)


def orbit(rng, _folder):
    bpy.ops.view3d.view_orbit(angle=rng.uniform(-1, 1), type="ORBITLEFT")


def change_shading(rng, _folder):
    space = bpy.context.space_data
    space.shading.type = rng.choice(["SOLID", "WIREFRAME", "RENDERED"])
    space.overlay.show_overlays = rng.random() < 0.5


def scrub(rng, _folder):
    bpy.context.scene.frame_current = rng.randrange(1, 20)


def undo(_rng, _folder):
    bpy.ops.ed.undo()


def redo(_rng, _folder):
    if not bpy.ops.ed.redo.poll():
        bpy.ops.ed.undo()
    bpy.ops.ed.redo()


def render(rng, _folder, samples=1):
    scene = bpy.context.scene
    scene.render.engine = rng.choice(["CYCLES", "BLENDER_WORKBENCH"]) if samples == 1 else "CYCLES"
    scene.cycles.samples = samples
    events.clear()
    layer = bpy.context.view_layer.name if rng.random() < 0.2 else ""
    bpy.ops.render.render("INVOKE_DEFAULT", layer=layer, animation=rng.random() < 0.2)


def cancel(rng, folder):
    """Starts a render that does not end by itself. The test does more meanwhile, and stops it."""
    render(rng, folder, samples=1 << 24)


def save(_rng, folder):
    bpy.ops.wm.save_as_mainfile(filepath=str(folder / "saved.blend"))


def load(_rng, _folder):
    """The test does this, outside the window that it replaces."""


def disable(_rng, _folder):
    gs_addon.unregister()


def enable(_rng, _folder):
    gs_addon.register()


ON_A_CAPTURE = [duplicate, delete, move, adjust, hide, edit_mode, use_a_tool]
WITH_A_STEP = [import_one, import_one, *ON_A_CAPTURE]
OTHERS = [orbit, change_shading, scrub, undo, undo, redo, render, cancel, save, load, disable]
DURING_A_RENDER = [delete, move, adjust, hide, orbit, scrub, save, load, disable]
NEED_THE_ADDON = [import_one, adjust, use_a_tool, disable]


def do_one(seed, folder):
    """Gives the name of the action."""
    rng = random.Random(seed)
    is_rendering = bpy.app.is_job_running("RENDER")
    action = rng.choice(DURING_A_RENDER if is_rendering else WITH_A_STEP + OTHERS)
    if action in ON_A_CAPTURE and not _captures():
        action = import_one
    if action in NEED_THE_ADDON and not _is_enabled():
        action = enable
    if action in (undo, redo) and not bpy.ops.ed.undo.poll():
        action = orbit
    print("action", seed, action.__name__, flush=True)
    action(rng, folder)
    if action in WITH_A_STEP:
        bpy.ops.ed.undo_push(message=action.__name__)
    return action.__name__


def _note(scene, event):
    if scene.name == "Scene":
        events.append(event)


def set_up(folder):
    scene, preferences = bpy.context.scene, bpy.context.preferences
    scene.render.engine, scene.render.resolution_percentage = "CYCLES", 3
    scene.render.filepath, scene.frame_end, scene.frame_step = str(folder / "frame"), 20, 10
    scene.cycles.preview_samples, scene.display.render_aa = 1, "OFF"
    scene.cycles.use_denoising = scene.cycles.use_adaptive_sampling = False
    preferences.view.render_display_type, preferences.system.viewport_aa = "NONE", "OFF"
    for event in ("init", "complete", "cancel"):
        note = persistent(lambda scene, _, event=event: _note(scene, event))
        getattr(bpy.app.handlers, f"render_{event}").append(note)
    save(None, folder)


def start_last_render(folder):
    """Of one new capture, on transparent film, which only splats can make opaque."""
    if not _is_enabled():
        gs_addon.register()
    _object_mode()
    for obj in list(bpy.context.scene.objects):
        if obj.type != "CAMERA":
            bpy.data.objects.remove(obj)
    bpy.ops.import_scene.gaussian_splat(filepath=str(folder / "2000.ply"))
    bpy.context.scene.render.film_transparent, bpy.context.scene.cycles.samples = True, 1
    events.clear()
    bpy.ops.render.render("INVOKE_DEFAULT")
