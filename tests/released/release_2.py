"""Made 2.0.0.blend, with every feature that version 2.0.0 stores, and its picture and description.

Those files stand for what users have saved, so they are never made again. To see what this script
gives, run it with bpy 4.5:

    PYTHONPATH=.:tests:tests/released python tests/released/release_2.py FOLDER
"""

import json
import os
import sys
from dataclasses import replace
from pathlib import Path

import bpy
import f12
import format_1
import numpy as np
from foreign import spacetime_fields, write_ply
from format_1 import OPS, assign
from mathutils import Vector
from PIL import Image
from scenery import add, needles, sheet
from stored import description
from support import look_at, random_splats

import gs_addon
from gs_addon.blender import selection
from gs_addon.blender.objects import select_only
from gs_addon.blender.tools import graph, node_menu


def place(column, row):
    return {"location": (1.8 * column, 2.0 * row, 0.8), "scale": (0.55,) * 3}


def add_capture(name, column, row, splats=None):
    select_only(bpy.context, [])
    return add(bpy, splats or random_splats(120, 1, size=0.15), name, **place(column, row))


def add_crop(obj, shape, keep, offset, **settings):
    select_only(bpy.context, [obj])
    OPS.gaussian_splat_crop_add(shape=shape, keep=keep)
    bpy.context.object.location += Vector(offset)
    assign(obj.gaussian_splat.crops[-1], **settings)


def add_floor():
    floor = add(bpy, sheet(side=40, extent=4.5), "Floor")
    assign(floor.gaussian_splat, catch_shadows=0.75, catch_captures=False)
    OPS.gaussian_splat_proxy(resolution=12)
    OPS.gaussian_splat_light(location=(0, 0, 1), width=32)


def add_lit():
    tilted = dict(
        zip(("nx", "ny", "nz"), np.full((3, 900), [[0.1], [0], [0.995]], "f"), strict=True)
    )
    obj = add_capture("Lit", -1.5, -1, replace(sheet(side=30, extent=1), extras=tilted))
    assign(obj.gaussian_splat, captured_light=0.25, scene_light=1.5, specular=0.5, roughness=0.25)
    obj.visible_glossy, obj.gaussian_splat.display = False, "NORMALS"


def add_graded():
    obj = add_capture("Graded", -0.5, -1)
    assign(
        obj.gaussian_splat, hue=2, temperature=0.5, contrast=1.5, curve=(0, 0.125, 0.5, 0.875, 1)
    )
    assign(obj.gaussian_splat, exposure=0.5, saturation=1.25, tint=(1, 1, 0.5), filter="MIP")
    add_crop(obj, "SPHERE", "GRADE", (0.5, 0, 0), softness=0.25)
    add_crop(obj, "BOX", "INSIDE", (0, 0, -0.25), softness=0.5)
    add_crop(obj, "BOX", "OUTSIDE", (0, 0, 0), enabled=False)


def add_faded_and_hidden():
    splats = random_splats(120, 2, size=0.15)
    obj = add_capture("Hidden", 0.5, -1, replace(splats, origin=(4e5, 5e6, 0.0)))
    assign(obj.gaussian_splat, opacity=0.875, size=1.25, degree=1)
    obj.data.attributes.new("note", "STRING", "POINT").data[3].value = b"kept"
    selection.put(obj, splats.means[:, 0] > 0)
    OPS.gaussian_splat_hide()
    selection.put(obj, (splats.means[:, 0] <= 0) & (splats.means[:, 2] > 0))


def add_effects():
    for effect, column in (("DISSOLVE", 1.5), ("REVEAL", -1.5)):
        add_capture(effect.title(), column, -1 if column > 0 else 0)
        OPS.gaussian_splat_add_effect(group=effect)
    obj = add_capture("Setters", -0.5, 0, needles(120))
    nodes = graph.Graph(bpy.data.node_groups.new("Setters", "GeometryNodeTree"))
    geometry, info = nodes.input("Geometry", "Geometry"), nodes.call(node_menu.GROUPS["INFO"]())
    values = {"COLOR": (0, 0.5, 1, 1), "OPACITY": 0.9, "SIZE": info[2] * 0.75, "NORMAL": (0, 1, 0)}
    for name, value in values.items():
        geometry = nodes.call(node_menu.GROUPS[f"SET_{name}"](), geometry, None, value)[0]
    nodes.output("Geometry", "Geometry", geometry)
    graph.add_modifier(obj, nodes.tree)


def add_followers():
    obj = add_capture("On a Mesh", 0.5, 0, needles(120))
    bpy.ops.mesh.primitive_grid_add(x_subdivisions=4, y_subdivisions=4, location=obj.location)
    mesh = bpy.context.object
    mesh.hide_render = True
    obj.select_set(True)
    OPS.gaussian_splat_follow()
    mesh.modifiers.new("Twist", "SIMPLE_DEFORM").angle = 2

    obj = add_capture("In a Lattice", 1.5, 0, needles(120))
    OPS.add(type="LATTICE", radius=2, location=obj.location)
    lattice = bpy.context.object
    obj.select_set(True)
    OPS.gaussian_splat_follow()
    for point in lattice.data.points[4:]:
        point.co_deform.x += 0.5


def imported(path, name, column, **options):
    bpy.ops.import_scene.gaussian_splat(filepath=str(path), up_axis="Z", **options)
    assign(bpy.context.object, name=name, **place(column, 1))
    return bpy.context.object


def add_files(folder):
    """Captures that read files beside the .blend."""
    files = folder / "2.0.0-files"
    gs_addon.write(random_splats(60, 0, size=0.2), files / "levels/lod-meta.json")
    imported(files / "levels/lod-meta.json", "Levels", -1, level=1).gaussian_splat_levels.render = 0
    write_ply(files / "moving.ply", vertex=spacetime_fields(random_splats(30, 0, size=0.25)))
    imported(files / "moving.ply", "Moving", 0).gaussian_splat_sequence.frames = 3
    for number in (1, 2):
        gs_addon.write(random_splats(20, 0, seed=number, size=0.25), files / f"take_{number}.ply")
    obj = imported(files / "take_1.ply", "Sequence", 1, as_sequence=True)
    assign(obj.gaussian_splat_sequence, frame_start=-4, speed=0.5, loop=True)
    OPS.gaussian_splat_add_transform()
    graph.set_input(obj.modifiers[0], "Rotation", (0, 0, 1))


def save(folder):
    """The file at frame 2, and its picture."""
    bpy.context.scene.frame_set(2)
    bpy.context.view_layer.update()

    # Blender's own defaults name folders of the computer that saves the file.
    for each in bpy.data.scenes:
        each.render.filepath = "//"
    for area in (area for screen in bpy.data.screens for area in screen.areas):
        for space in area.spaces:
            if getattr(space, "params", None):
                space.params.directory = b"//"
    bpy.context.preferences.filepaths.save_version = 0
    bpy.ops.wm.save_as_mainfile(filepath=str(folder / "2.0.0.blend"), compress=True)
    picture = np.rint(f12.render(bpy)[..., :3] * 255).astype(np.uint8)
    Image.fromarray(picture).save(folder / "2.0.0.png")


def main(folder):
    bpy.ops.wm.read_factory_settings(use_empty=True)
    gs_addon.register()
    (folder / "2.0.0-files").mkdir(exist_ok=True)
    camera = look_at((0, -8, 8), (0, -0.5, 0.4), width=192, height=144, focal=240.0)
    scene = f12.stage(bpy, camera, samples=8, world=(0.25, 0.25, 0.25))
    for step in (add_floor, add_lit, add_graded, add_faded_and_hidden, add_effects, add_followers):
        step()
    add_files(folder)
    panel = f12.panel(bpy, (0.1, 0.2, 0.8), half=(0.5, 0.25))
    assign(panel, location=(0.5, -3.2, 1.1), rotation_euler=(-1.3, 0, 0))
    sun = f12.link(bpy, "Sun", bpy.data.lights.new("Sun", "SUN"))
    sun.rotation_euler, sun.data.energy = (0.1, 0.9, 0), 3
    format_1.add_users_node(scene)
    scene.gaussian_splat_render.color = "SRGB"
    assign(scene.gaussian_splat_view, blending="TILES", light_in_solid=True, show_statistics=True)
    save(folder)
    (folder / "2.0.0.json").write_text(json.dumps(description(bpy), indent=0) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
    os._exit(0)  # bpy 4.5 can hang while the interpreter exits
