"""Things that users do, for the stress test. This runs inside the application."""

import contextlib
import random

import bpy

import gs_addon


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
        bpy.ops.import_scene.gaussian_splat(filepath=str(rng.choice(sorted(folder.glob("*.ply")))))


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
    _choose(rng)
    tool = rng.choice(["crop_add", "remove_floaters", "level", "select_all", "separate"])
    # A tool may decline, with a message.
    with contextlib.suppress(RuntimeError):
        getattr(bpy.ops.object, f"gaussian_splat_{tool}")()


def orbit(rng, _folder):
    bpy.ops.view3d.view_orbit(angle=rng.uniform(-1, 1), type="ORBITLEFT")


def change_shading(rng, _folder):
    space = bpy.context.space_data
    space.shading.type = rng.choice(["SOLID", "WIREFRAME", "RENDERED"])
    space.overlay.show_overlays = rng.random() < 0.5


def scrub(rng, _folder):
    bpy.context.scene.frame_current = rng.randrange(1, 20)


def undo(_rng, _folder):
    if bpy.ops.ed.undo.poll():
        bpy.ops.ed.undo()


def redo(_rng, _folder):
    if bpy.ops.ed.redo.poll():
        bpy.ops.ed.redo()


def render(_rng, _folder):
    bpy.ops.render.render("INVOKE_DEFAULT")


def save(_rng, folder):
    bpy.ops.wm.save_as_mainfile(filepath=str(folder / "saved.blend"))


def disable_and_enable(_rng, _folder):
    gs_addon.unregister()
    gs_addon.register()


ON_A_CAPTURE = [duplicate, delete, move, adjust, hide, edit_mode, use_a_tool]
WITHOUT_A_STEP = [orbit, change_shading, scrub, undo, undo, redo, render, save, disable_and_enable]


def do_one(seed, folder):
    rng = random.Random(seed)
    action = rng.choice([import_one, import_one, *ON_A_CAPTURE, *WITHOUT_A_STEP])
    if action in ON_A_CAPTURE and not _captures():
        action = import_one
    print("action", seed, action.__name__)
    action(rng, folder)
    if action not in WITHOUT_A_STEP:
        bpy.ops.ed.undo_push(message=action.__name__)
    return action.__name__
