"""The viewport shows the light of F12, and follows a lamp."""

import lit_twin
from support import look_at, psnr, read_png
from viewing import show

SCENE = """
scene, settings = bpy.context.scene, obj.gaussian_splat
obj.rotation_euler, settings.captured_light, settings.scene_light = (0, 0, 0), 0.05, 1
scene.collection.objects.link(lamp := bpy.data.objects.new("L", bpy.data.lights.new("L", "POINT")))
lamp.location, lamp.data.energy = (1, 0, 1), 40
scene.camera = bpy.data.objects.new("Camera", bpy.data.cameras.new("Camera"))
scene.collection.objects.link(scene.camera)
scene.camera.matrix_world = space().region_3d.view_matrix.inverted()
scene.camera.data.lens = space().lens / 2
scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 1, False
scene.render.resolution_x, scene.render.resolution_y, scene.render.filepath = 960, 540, path
scene.gaussian_splat_view.light_in_solid, scene.view_settings.view_transform = True, "Standard"
"""


def test_the_viewport_has_the_light_of_f12(app, tmp_path):
    show(app, lit_twin.sheet(40), look_at(eye=(0, -0.5, 3), width=960, height=540, focal=900))
    unlit, path = app.screenshot(), tmp_path / "f12.png"
    app.run(SCENE, path=str(path))

    def shows(picture):
        return psnr(app.screenshot(), picture[..., :3]) > 40

    for x in (1, -1):
        app.run("lamp.location.x = x; bpy.ops.render.render(write_still=True)", x=x)
        assert psnr(read_png(path)[..., :3], unlit) < 20
        assert shows(read_png(path))
    app.run("scene.gaussian_splat_view.light_in_solid = False")
    assert shows(unlit)
