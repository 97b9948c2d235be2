"""Shows splats in the real application, and compares the screen with the reference model."""

import reference_model
from support import look_at, psnr, random_splats

from gs_addon.core.instance import Instance

CAMERA = look_at(width=960, height=540, focal=700)
SPLATS = random_splats(300, degree=2)
WALL = """
    bpy.ops.mesh.primitive_plane_add(size=1)
    wall = bpy.context.object
    wall.matrix_world = Matrix(np.linalg.inv(camera.world_to_view)) @ Matrix.LocRotScale(
        (-50, 0, depth), None, (100, 100, 1))
"""


def show(app, splats=SPLATS, camera=CAMERA):
    app.run("obj = add_splats(splats); look_through(camera)", splats=splats, camera=camera)


def expected(app, instances=None, scene_depth=None):
    camera = app.get("viewport_camera()")
    return reference_model.render(instances or [Instance(SPLATS)], camera, scene_depth)


def assert_shows(app, instances=None, least=45):
    assert psnr(app.screenshot(), expected(app, instances)[..., :3]) > least


def assert_empty(app):
    assert app.screenshot().max() < 0.02
