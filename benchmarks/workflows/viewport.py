"""From each change to the viewport's finished picture of it. This needs a real GPU."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from .steps import Steps, activate, finish, start


def viewport(source: Path, _folder: Path) -> Steps:
    import bpy
    import gpu

    gpu.init()
    start(source)
    show, context, ops = _viewer(), bpy.context, bpy.ops.object

    def then_show(change: Callable[..., object], *arguments: object) -> Callable[[], object]:
        return lambda: (change(*arguments), show())

    yield "first picture after import", show
    bpy.ops.ed.undo_push()
    yield "turn the object", then_show(context.object.rotation_euler.rotate_axis, "Y", 0.1)
    bpy.ops.ed.undo_push()
    yield "undo that", then_show(bpy.ops.ed.undo)
    controls = context.object.gaussian_splat
    yield "set a control from a script", then_show(setattr, controls, "exposure", 0.1)
    for frame in (1, 9):
        controls.opacity = frame / 9
        controls.keyframe_insert("opacity", frame=frame)
    show()
    yield "next frame of a keyed control", then_show(context.scene.frame_set, 8)
    yield "select by size", then_show(ops.gaussian_splat_select_size)
    yield "enter Edit Mode", then_show(ops.editmode_toggle)
    yield "select in Edit Mode", then_show(ops.gaussian_splat_select_opacity)
    yield "leave Edit Mode", then_show(ops.editmode_toggle)
    yield "add a crop", then_show(ops.gaussian_splat_crop_add)
    yield "move the crop", then_show(setattr, controls.crops[0].object.location, "z", 0.1)
    yield "soften the crop", then_show(setattr, controls.crops[0], "softness", 0.3)
    yield "grade", then_show(setattr, controls, "contrast", 1.2)
    activate(controls.id_data)
    ops.gaussian_splat_select_size()
    yield "rotate splats", then_show(partial(ops.gaussian_splat_transform, rotation=(0, 0, 1)))
    yield "hide splats", then_show(ops.gaussian_splat_hide)
    yield "show hidden splats", then_show(ops.gaussian_splat_reveal)
    yield "delete", then_show(ops.gaussian_splat_delete)
    yield "add a mesh", then_show(bpy.ops.mesh.primitive_monkey_add)
    finish()


def _viewer() -> Callable[[], None]:
    """Does what the draw handler does, through the scene's camera, and waits for the GPU."""
    import bpy
    import gpu

    from gs_addon.blender.viewport import handlers
    from gs_addon.draw.frame_inputs import Viewpoint
    from gs_addon.draw.renderer import ViewportRenderer

    session, target = handlers.open_session(), gpu.types.GPUOffScreen(1920, 1080)
    renderer = ViewportRenderer(session.resources, session.worker)

    def show() -> None:
        depsgraph, camera = bpy.context.evaluated_depsgraph_get(), bpy.context.scene.camera
        space = next(a for a in bpy.context.screen.areas if a.type == "VIEW_3D").spaces.active
        projection = np.array(camera.calc_matrix_camera(depsgraph, x=1920, y=1080))
        viewpoint = Viewpoint(np.array(camera.matrix_world.inverted()), projection, 1920, 1080)
        with target.bind():
            inputs = session.scene_cache(depsgraph).frame_inputs(depsgraph, space, viewpoint, False)
            renderer.draw_finished(inputs)
        renderer.cached.targets.wait()

    return show
