"""A capture in a scene, through the operators: F12 with light and meshes, repairs and effects."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from .steps import FIT_STEPS, Steps, activate, dabs_on, finish, patch_of, start


def _bounds(capture: Any) -> tuple[np.ndarray, float]:
    """The middle of the capture in the world, and half of its longest side."""
    from gs_addon.blender import cloud
    from gs_addon.core.transform import transform_points

    means = cloud.splats_of(capture).means[::20]
    low, high = np.percentile(transform_points(means, np.array(capture.matrix_world)), [1, 99], 0)
    return (low + high) / 2, float(max(high - low) / 2)


def _add_mesh(
    capture: Any, primitive: Callable[..., object], place: tuple[float, ...], share: float
) -> Any:
    """A mesh that is a share of the capture's size, at a place in units of that size."""
    import bpy

    middle, size = _bounds(capture)
    primitive(location=middle + np.multiply(place, size))
    mesh = bpy.context.object
    mesh.scale = (share * size,) * 3
    activate(capture)
    return mesh


def _give_shader(mesh: Any, shader: str, output: str = "Surface", **inputs: float) -> None:
    import bpy

    mesh.data.materials.append(material := bpy.data.materials.new(shader))
    tree = material.node_tree
    tree.links.clear()
    node = tree.nodes.new(f"ShaderNode{shader}")
    tree.links.new(node.outputs[0], tree.nodes["Material Output"].inputs[output])
    for name, value in inputs.items():
        node.inputs[name].default_value = value


def surroundings(source: Path, _folder: Path) -> Steps:
    """Each F12 has what the ones before it had."""
    import bpy

    capture, add, render = start(source), bpy.ops.mesh, bpy.ops.render.render
    controls = capture.gaussian_splat
    yield "F12", render
    controls.contrast, controls.hue, controls.curve = 1.2, 0.3, (0, 0.2, 0.5, 0.8, 1)
    yield "F12, graded", render
    controls.opacity = 0.8
    yield "F12, faded", render
    bpy.ops.object.gaussian_splat_crop_add()
    controls.crops[0].softness = 0.3
    yield "F12, with a soft crop", render
    bpy.ops.object.light_add(type="SUN")
    _add_mesh(capture, add.primitive_monkey_add, (0.5, 0, 0.3), 0.2)
    yield "F12, with a mesh", render
    ball = partial(_add_mesh, capture, add.primitive_uv_sphere_add, share=0.2)
    _give_shader(ball((-0.5, 0, 0.3)), "BsdfGlass", Roughness=0)
    yield "F12, with glass", render
    _give_shader(ball((0, 0.5, 0.3)), "BsdfMetallic", Roughness=0)
    yield "F12, with a mirror ball", render
    fog = _add_mesh(capture, add.primitive_cube_add, (0, 0, 0), 2)
    _give_shader(fog, "VolumeScatter", "Volume", Density=0.2 / fog.scale.x)
    yield "F12, in fog", render
    finish()


def lighting(source: Path, folder: Path) -> Steps:
    import bpy

    capture, render = start(source), bpy.ops.render.render
    controls = capture.gaussian_splat
    _add_mesh(capture, bpy.ops.mesh.primitive_monkey_add, (0, 0, 1), 0.2)
    bpy.ops.object.light_add(type="SUN")
    sun = bpy.context.object
    activate(capture)
    yield "F12, unlit", render
    controls.scene_light = 1
    yield "F12, lit by a sun", render
    sun.rotation_euler.x = 0.3
    yield "F12, once the sun has moved", render
    bpy.context.scene.world = bpy.data.worlds.new("World")
    yield "F12, lit by a world too", render
    controls.scene_light, controls.catch_shadows = 0, 1
    yield "F12, with Catch Shadows", render
    controls.scene_light, controls.catch_shadows = 1, 0
    path = str(folder / "lit.ply")
    yield "export it lit", partial(bpy.ops.export_scene.gaussian_splat, filepath=path)
    yield "Apply Lighting", bpy.ops.object.gaussian_splat_apply_lighting
    finish()


def _evaluated(operator: Callable[..., object], **options: object) -> Callable[[], object]:
    """The operator, and the update that follows it in the application."""
    import bpy

    return lambda: (operator(**options), bpy.context.view_layer.update())


def repairs(source: Path, _folder: Path) -> Steps:
    import bpy
    from mathutils import Matrix

    from gs_addon.blender import cloud, selection
    from gs_addon.core.transform import transform_points

    capture, ops = start(source), bpy.ops.object
    means = cloud.splats_of(capture).means.copy()
    selection.put(capture, patch := patch_of(means))
    yield "Fill Hole", _evaluated(ops.gaussian_splat_fill_hole)
    stroke = dabs_on(transform_points(means[patch], np.array(capture.matrix_world)))
    dabs = [{"name": "", "location": dab[:3], "radius": dab[3]} for dab in stroke]
    move = Matrix.Translation((stroke[0, 3], 0, 0)).transposed()
    for mode in ("PAINT", "CLONE", "ERASE"):
        brush = _evaluated(ops.gaussian_splat_brush, mode=mode, dabs=dabs, move=move)
        yield f"brush, {mode.lower()}", brush
    across = cloud.splats_of(capture).means[:, 0]
    selection.put(capture, across < np.percentile(across[::20], 10))
    transform = partial(_evaluated, ops.gaussian_splat_transform)
    yield "move a tenth", transform(translation=(0.01, 0, 0))
    yield "rotate it", transform(rotation=(0, 0, 0.01))
    yield "scale it", transform(scale=(1.01,) * 3)
    yield "duplicate it", transform(duplicate=True)
    yield "hide it", _evaluated(ops.gaussian_splat_hide)
    yield "show it again", _evaluated(ops.gaussian_splat_reveal)
    selection.put(capture, np.arange(len(capture.data.points)) % 2 == 0)
    yield "separate half", _evaluated(ops.gaussian_splat_separate)
    bpy.context.object.location.x += 0.05 * _bounds(capture)[1]
    capture.select_set(True)
    bpy.context.view_layer.update()
    yield "Align", _evaluated(ops.gaussian_splat_align)
    yield "Align and blend", _evaluated(ops.gaussian_splat_align, blend=True)
    finish()


def effects(source: Path, _folder: Path) -> Steps:
    """A frame is the modifier's evaluation, and our reading of its result."""
    import bpy

    from gs_addon.blender import evaluated

    capture, ops = start(source), bpy.ops.object

    def frame() -> None:
        capture.update_tag(refresh={"DATA"})
        list(evaluated.Reader().instances(bpy.context.evaluated_depsgraph_get()))

    for effect in ("DISSOLVE", "REVEAL"):
        yield f"add {effect.title()}", _evaluated(ops.gaussian_splat_add_effect, group=effect)
        yield f"a frame of {effect.title()}", frame
        capture.modifiers.clear()
    grid = partial(bpy.ops.mesh.primitive_grid_add, x_subdivisions=64, y_subdivisions=64)
    mesh = _add_mesh(capture, grid, (0, 0, 0), 1)
    mesh.modifiers.new("Bend", "SIMPLE_DEFORM")
    mesh.select_set(True)
    yield "add Follow Mesh", _evaluated(ops.gaussian_splat_follow)
    yield "a frame of Follow Mesh", frame
    finish()


def exports(source: Path, folder: Path) -> Steps:
    import bpy

    capture = start(source)

    def export(name: str, **options: object) -> Callable[[], object]:
        return partial(bpy.ops.export_scene.gaussian_splat, filepath=str(folder / name), **options)

    yield "for the web", export("web.sog", preset="WEB")
    yield "for game engines", export("game.ply", preset="GAME_ENGINE")
    yield "two frames of SPZ", export("take.spz", animation=True, frame_start=1, frame_end=2)
    limit = (folder / "web.sog").stat().st_size / 4e6
    small = export("small.sog", max_file_size=limit, refit_steps=FIT_STEPS)
    yield f"a quarter of the size, {FIT_STEPS} steps", small
    yield "streamed SOG", export("web/lod-meta.json")
    capture.gaussian_splat.contrast, capture.gaussian_splat.opacity = 1.2, 0.5
    yield "PLY, graded and faded", export("graded.ply")
    finish()
