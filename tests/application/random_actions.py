"""Things that users do, for the stress test. This runs inside the application."""

import ctypes
import gc
import os
import random
import shutil
from collections import Counter

import bpy
import numpy as np
from bpy.app.handlers import persistent
from geometry_nodes import node_modifier

import gs_addon

# A software driver takes a minute to compile EEVEE's shaders, so only long runs have it.
HAS_EEVEE = "GS_STRESS_ACTIONS" in os.environ
events = []  # of the latest render
finished = Counter()  # the tools that did not decline
_deck = []  # the actions that are still to come, before any comes again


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
    if len(_captures()) >= 4:
        bpy.data.objects.remove(min(_captures(), key=lambda obj: len(obj.data.points)))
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


def _try(tool, **options):
    """A tool may decline, with a message."""
    try:
        result = getattr(bpy.ops.object, f"gaussian_splat_{tool}")(**options)
        finished[tool] += "FINISHED" in result
    except RuntimeError as error:
        assert "Traceback" not in str(error), error


def _select_some(rng):
    from gs_addon.blender import selection

    obj = _choose(rng)
    selection.put(obj, np.arange(len(obj.data.points)) % 7 < rng.randrange(8))


def use_a_tool(rng, _folder):
    _choose(rng)
    _try(rng.choice(["crop_apply", "remove_floaters", "level", "flip"]))


def crop(rng, _folder):
    obj = _choose(rng)
    shape, keep = rng.choice(["BOX", "SPHERE"]), rng.choice(["INSIDE", "OUTSIDE", "GRADE"])
    if len(obj.gaussian_splat.crops) > 2:
        _try("crop_remove", index=rng.randrange(3))
    _try("crop_add", shape=shape, keep=keep, softness=rng.choice([0, 0.05, 1]))
    bpy.context.object.scale *= rng.uniform(0.6, 1)


def align(rng, _folder):
    """Puts a copy back on its capture."""
    obj = _choose(rng)
    if len(_captures()) < 6:
        bpy.ops.object.duplicate()
        obj.select_set(True)
        obj.location.x += 0.05
        bpy.context.view_layer.update()
        _try("align", blend=rng.random() < 0.5)


def add_node_group(rng, _folder):
    """Or takes the modifiers off, as many tools decline while there are any."""
    from gs_addon.blender.tools import graph, node_menu

    obj = _choose(rng)
    if obj.modifiers:
        obj.modifiers.clear()
    elif rng.random() < 0.5:
        _try("add_effect", group=rng.choice(["DISSOLVE", "REVEAL"]))
        for modifier in obj.modifiers:
            graph.set_input(modifier, "Factor", rng.choice([0.0, 1.0, rng.random()]))
    else:
        groups = [group for key, group in node_menu.GROUPS.items() if key != "INFO"]
        graph.add_modifier(obj, rng.choice(groups)())


def fill_hole(rng, _folder):
    from gs_addon.blender import cloud, selection

    obj = _choose(rng)
    selection.put(obj, np.hypot(*cloud.splats_of(obj).means[:, :2].T) < rng.uniform(0.2, 0.4))
    _try("fill_hole")


def use_keys(rng, _folder):
    """Selects splats. The test presses G, R, S, Shift D or H."""
    _select_some(rng)


def repair(rng, _folder):
    _select_some(rng)
    tool = rng.choice(["separate", "delete", "recolor", "transform"])
    turn = {"rotation": (1, 0, 0), "duplicate": rng.random() < 0.5}
    _try(tool, **(turn if tool == "transform" else {}))


def hide_splats(rng, _folder):
    _select_some(rng)
    _try(rng.choice(["hide", "hide", "reveal"]))


def brush(rng, _folder):
    obj = _choose(rng)
    place = obj.matrix_world @ rng.choice(obj.data.points).co if obj.data.points else (0, 0, 0)
    dabs = [{"name": "", "location": place, "radius": rng.uniform(0, 1)}]
    shift = np.eye(4) + np.eye(4, k=-3) * 0.3
    _try("brush", mode=rng.choice(["ERASE", "PAINT", "CLONE"]), dabs=dabs, move=shift.tolist())


def stroke(rng, _folder):
    """Takes up the brush. The test picks a source and drags the mouse."""
    _choose(rng)
    bpy.context.window_manager.gaussian_splat_brush.mode = rng.choice(["ERASE", "PAINT", "CLONE"])
    bpy.ops.wm.tool_set_by_id(name="gaussian_splat.repair")


def grade(rng, _folder):
    settings = _choose(rng).gaussian_splat
    for name in rng.sample(["opacity", "contrast", "hue", "temperature", "saturation"], 2):
        setattr(settings, name, rng.choice([0, 1, rng.random()]))
    settings.curve = sorted(rng.random() for _ in range(5))


def relight(rng, _folder):
    obj = _choose(rng)
    settings = obj.gaussian_splat
    settings.scene_light, settings.catch_shadows = rng.randrange(2), rng.randrange(2)
    settings.captured_light, settings.specular = rng.choice([0, 0.3, 1]), rng.randrange(2)
    obj.visible_shadow, obj.visible_glossy = rng.random() < 0.8, rng.random() < 0.8
    bpy.context.scene.gaussian_splat_view.light_in_solid = rng.random() < 0.5
    if rng.random() < 0.3:
        _try("apply_lighting")


def _props():
    return [obj for obj in bpy.context.scene.objects if "prop" in obj]


def add_prop(rng, _folder):
    """A lamp, or something for which captures need stand-ins."""
    _object_mode()
    if len(_props()) > 3:
        bpy.data.objects.remove(rng.choice(_props()))
    place = [rng.uniform(-2, 2) for _ in range(3)]
    surfaces = ["BsdfGlass", "BsdfMetallic", "BsdfTransparent"]
    volumes = ["VolumeAbsorption", "VolumeScatter"]
    kind = rng.choice(["lamp", "lamp", "points", "strokes", *surfaces, *volumes])
    if kind == "lamp":
        bpy.ops.object.light_add(type=rng.choice(["POINT", "SUN", "SPOT", "AREA"]), location=place)
    elif kind == "strokes":
        bpy.ops.object.grease_pencil_add(type="STROKE", location=place)
    elif kind == "points":
        bpy.ops.mesh.primitive_cube_add(location=place)
        node_modifier(bpy.context.object, "GeometryNodeMeshToPoints")
    else:
        is_fog = kind in volumes
        if is_fog or rng.random() < 0.5:
            bpy.ops.mesh.primitive_cube_add(location=place, size=rng.choice([2, 2, 40]))
        else:
            bpy.ops.mesh.primitive_plane_add(location=place, rotation=(1.5, 0, rng.uniform(0, 3)))
        bpy.context.object.data.materials.append(material := bpy.data.materials.new(kind))
        tree = material.node_tree
        tree.links.clear()
        shader = tree.nodes.new(f"ShaderNode{kind}")
        tree.links.new(shader.outputs[0], tree.nodes["Material Output"].inputs[is_fog])
    bpy.context.object["prop"] = True


def move_prop(rng, _folder):
    for obj in _props()[:1]:
        obj.location.y = rng.uniform(-2, 2)
        if obj.type == "LIGHT":
            obj.data.energy, obj.data.use_shadow = rng.choice([0, 5, 500]), rng.random() < 0.8


def export(_rng, folder):
    _object_mode()
    bpy.ops.wm.obj_export(filepath=str(folder / "meshes.obj"), export_materials=False)
    assert "Gaussian" not in (folder / "meshes.obj").read_text()


def change_blending(rng, _folder):
    blending = os.environ.get("GS_BLENDING") or rng.choice(["QUADS", "TILES"])
    bpy.context.scene.gaussian_splat_view.blending = blending


def rest(_rng, _folder):
    """The test waits, so that cards, sheets and light have time to come."""


def orbit(rng, _folder):
    bpy.ops.view3d.view_orbit(angle=rng.uniform(-1, 1), type="ORBITLEFT")


def change_shading(rng, _folder):
    space = bpy.context.space_data
    preview = ["MATERIAL"] * (HAS_EEVEE and bpy.context.scene.render.engine == "CYCLES")
    space.shading.type = rng.choice(["SOLID", "WIREFRAME", "RENDERED", *preview])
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
    scene.cycles.samples, scene.render.use_motion_blur = samples, rng.random() < 0.3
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


TOOLS = [adjust, use_a_tool, crop, align, add_node_group, grade, relight]
TOOLS += [repair, fill_hole, use_keys, hide_splats, brush, stroke]
ON_A_CAPTURE = [duplicate, delete, move, hide, edit_mode, *TOOLS]
WITH_A_STEP = [import_one, import_one, add_prop, add_prop, move_prop, *ON_A_CAPTURE]
OF_THE_VIEW = [orbit, change_shading, change_shading, change_blending, scrub, rest, rest]
OTHERS = [*OF_THE_VIEW, undo, undo, redo, render, cancel, save, export, load, disable]
DURING_A_RENDER = [delete, move, adjust, grade, relight, hide, move_prop, change_shading]
DURING_A_RENDER += [orbit, scrub, save, load, disable]
NEED_THE_ADDON = [import_one, change_blending, disable, *TOOLS]


def do_one(seed, folder):
    """Gives the name of the action."""
    rng = random.Random(seed)
    if bpy.app.is_job_running("RENDER"):
        action = rng.choice(DURING_A_RENDER)
    else:
        _deck[:] = _deck or WITH_A_STEP + OTHERS
        action = _deck.pop(rng.randrange(len(_deck)))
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
    scene.render.preview_pixel_size, scene.eevee.taa_samples = "8", 1
    scene.eevee.use_shadows = False
    scene.cycles.preview_samples, scene.display.render_aa = 1, "OFF"
    scene.cycles.use_denoising = scene.cycles.use_adaptive_sampling = False
    preferences.view.render_display_type, preferences.system.viewport_aa = "NONE", "OFF"
    for event in ("init", "complete", "cancel"):
        note = persistent(lambda scene, _, event=event: _note(scene, event))
        getattr(bpy.app.handlers, f"render_{event}").append(note)
    change_blending(random.Random(0), folder)
    save(None, folder)
    shutil.copy(folder / "saved.blend", folder / "start.blend")


def start_again(folder):
    """Makes the next load give the file that `set_up` saved."""
    _deck.clear()
    if not _is_enabled():
        gs_addon.register()
    save(None, folder)
    shutil.copy(folder / "start.blend", folder / "saved.blend")


def release_free_memory():
    """The allocators keep hundreds of megabytes that have been freed, which look like a leak."""
    gc.collect()
    process = ctypes.CDLL(None)
    if hasattr(process, "scalable_allocation_command"):  # TBB's, which Blender may use
        process.scalable_allocation_command(0, None)  # TBBMALLOC_CLEAN_ALL_BUFFERS
    process.malloc_trim(0)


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
