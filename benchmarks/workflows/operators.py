"""Importing, a plain F12, saving, exporting and cleaning up, through the operators."""

import sys
from functools import partial
from pathlib import Path

import numpy as np

from .steps import ENDINGS, Steps, import_camera, use_cycles


def operators(source: Path, folder: Path) -> Steps:
    import bpy

    bpy.ops.wm.read_factory_settings(use_empty=True)
    yield "enable the add-on", lambda: __import__("gs_addon").register()
    yield from _rendering(source)
    yield from _blender_files(folder)
    for ending in ENDINGS:
        path = str(folder / f"exported.{ending}")
        yield f"export .{ending}", partial(bpy.ops.export_scene.gaussian_splat, filepath=path)
    yield from _selecting()
    yield from _editing()
    for ending in ENDINGS[1:]:
        bpy.ops.wm.read_homefile(use_empty=True)
        path = str(folder / f"exported.{ending}")
        yield f"import .{ending}", partial(bpy.ops.import_scene.gaussian_splat, filepath=path)
    yield "disable the add-on", sys.modules["gs_addon"].unregister


def _rendering(source: Path) -> Steps:
    import bpy

    use_cycles()
    bpy.ops.object.camera_add()
    bpy.context.scene.camera = bpy.context.object
    yield "F12 without splats", bpy.ops.render.render
    yield "import PLY", partial(bpy.ops.import_scene.gaussian_splat, filepath=str(source))
    import_camera(source)
    yield "F12", bpy.ops.render.render


def _blender_files(folder: Path) -> Steps:
    import bpy

    def move() -> None:
        bpy.context.object.location.z += 0.01
        bpy.context.view_layer.update()
        bpy.ops.ed.undo_push()

    def undo() -> None:
        bpy.ops.ed.undo()
        bpy.context.view_layer.update()

    bpy.ops.ed.undo_push()
    yield "move, with its undo step", move
    yield "undo", undo
    path = str(folder / "scene.blend")
    yield "save", partial(bpy.ops.wm.save_as_mainfile, filepath=path, compress=False)
    yield "open", partial(bpy.ops.wm.open_mainfile, filepath=path)


def _selecting() -> Steps:
    import bpy
    import gpu

    gpu.init()  # without a window, only this lets a view be aimed
    bpy.context.view_layer.update()
    area = next(area for area in bpy.context.screen.areas if area.type == "VIEW_3D")
    region, view = area.regions[-1], area.spaces.active.region_3d
    view.view_location, view.view_rotation, _ = bpy.context.scene.camera.matrix_world.decompose()
    view.view_distance = 0
    view.update()
    ops = bpy.ops.object

    def gesture(shape: str, through: bool = False) -> None:
        corners = np.array([(0.2, 0.2), (0.8, 0.3), (0.7, 0.8), (0.3, 0.7)])
        path = [{"name": "", "loc": p, "time": 0} for p in corners * (region.width, region.height)]
        with bpy.context.temp_override(area=area, region=region):
            ops.gaussian_splat_select_region(shape=shape, through=through, path=path)

    yield "select by box, through", partial(gesture, "BOX", through=True)
    for shape in ("BRUSH", "BOX", "LASSO"):
        yield f"select by {shape.lower()}", partial(gesture, shape)
    yield "select connected", ops.gaussian_splat_select_connected
    yield "select by colour", ops.gaussian_splat_select_color
    yield "select by opacity", ops.gaussian_splat_select_opacity
    yield "select by size", ops.gaussian_splat_select_size


def _editing() -> Steps:
    import bpy

    ops = bpy.ops.object
    yield "recolour", ops.gaussian_splat_recolor
    ops.gaussian_splat_select_size()
    yield "enter Edit Mode", ops.editmode_toggle
    yield "leave Edit Mode", ops.editmode_toggle
    yield "delete", ops.gaussian_splat_delete
    yield "level", ops.gaussian_splat_level
    yield "Apply Transform", ops.transform_apply
    yield "remove floaters", ops.gaussian_splat_remove_floaters
    yield "make proxy mesh", ops.gaussian_splat_proxy
    yield "light from capture", ops.gaussian_splat_light
    yield "add a crop", ops.gaussian_splat_crop_add
    yield "apply crops", ops.gaussian_splat_crop_apply
    yield "reduce to a quarter", ops.gaussian_splat_reduce
    yield "add Transform modifier", ops.gaussian_splat_add_transform
