"""Small scenes for F12, and their pictures."""

import tempfile
from pathlib import Path

import numpy as np
from support import look_at, read_png

from gs_addon import Splats
from gs_addon.core.constants import SH_0

ENGINES = ["CYCLES", "EEVEE", "WORKBENCH"]
FRONT = look_at(eye=(0, -5, 0), width=96, height=64, focal=120.0)


def stage(bpy, camera=FRONT, engine="CYCLES", samples=1, world=(0, 0, 0), view="Standard"):
    """Set the scene up to render what `camera` sees."""
    from mathutils import Matrix

    scene = bpy.context.scene
    if not scene.camera:
        scene.camera = link(bpy, "Camera", bpy.data.cameras.new("Camera"))
    to_world = np.linalg.inv(camera.world_to_view) @ np.diag([1, -1, -1, 1])
    scene.camera.matrix_world = Matrix(to_world.tolist())
    scene.camera.data.sensor_fit = "HORIZONTAL"
    scene.camera.data.lens = 36 * camera.fx / camera.width
    render = scene.render
    render.resolution_x, render.resolution_y, render.dither_intensity = *size(camera), 0
    eevee = "BLENDER_EEVEE_NEXT" if bpy.app.version < (5,) else "BLENDER_EEVEE"
    render.engine = {"EEVEE": eevee, "WORKBENCH": "BLENDER_WORKBENCH"}.get(engine, engine)
    scene.cycles.samples = scene.eevee.taa_render_samples = samples
    scene.cycles.use_denoising = scene.cycles.use_adaptive_sampling = False
    scene.eevee.use_shadows = False
    scene.display.shading.light = "FLAT"
    scene.display.render_aa = "OFF" if samples == 1 else "32"
    scene.view_settings.view_transform = view
    scene.world = scene.world or bpy.data.worlds.new("World")
    scene.world.color = world
    scene.world.probe_resolution = "128"  # a software driver takes a second to blur the usual one
    nodes = nodes_of(bpy, scene.world)
    nodes["Background"].inputs["Color"].default_value = (*world, 1)
    return scene


def size(camera):
    return camera.width, camera.height


def nodes_of(bpy, owner):
    if bpy.app.version < (5,):
        owner.use_nodes = True
    return owner.node_tree.nodes


def link(bpy, name, data):
    obj = bpy.data.objects.new(name, data)
    bpy.context.scene.collection.objects.link(obj)
    return obj


def add(bpy, splats, name="capture"):
    from gs_addon.blender import cloud

    return cloud.new_object(name, splats, bpy.context.scene.collection)


def flat(means, colour, scales, opacity=1.0):
    """Upright splats of one display colour."""
    count = len(means)
    return Splats(
        means=means,
        scales=np.broadcast_to(scales, (count, 3)),
        quats=np.tile([1, 0, 0, 0], (count, 1)),
        opacities=np.full(count, opacity),
        sh=np.broadcast_to((np.array(colour) - 0.5) / SH_0, (count, 1, 3)),
    )


def wall(colour=(0.2, 0.8, 0.3), y=0.0):
    """Opaque all over the front view."""
    return flat([(0, y, 0)] * 4, colour, (100, 1e-3, 100))


def linear(display):
    display = np.asarray(display, float)
    return np.where(display < 0.04045, display / 12.92, ((display + 0.055) / 1.055) ** 2.4)


def panel(bpy, colour=(1, 0, 0), y=-1.0, half=(0.6, 0.5), turn=0.0, alpha=1.0, x=0.0):
    """A rectangle of one scene-linear colour that faces the front view."""
    mesh = bpy.data.meshes.new("panel")
    corners = [(a * half[0], 0, b * half[1]) for a, b in ((-1, -1), (1, -1), (1, 1), (-1, 1))]
    mesh.from_pydata(corners, [], [(0, 1, 2, 3)])
    material = bpy.data.materials.new("panel")
    material.diffuse_color = (*colour, 1)
    nodes, links = nodes_of(bpy, material), material.node_tree.links
    shader = nodes.new("ShaderNodeEmission")
    shader.inputs["Color"].default_value = (*colour, 1)
    if alpha != 1:
        mix = nodes.new("ShaderNodeMixShader")
        mix.inputs[0].default_value = alpha
        links.new(nodes.new("ShaderNodeBsdfTransparent").outputs[0], mix.inputs[1])
        links.new(shader.outputs[0], mix.inputs[2])
        shader = mix
    links.new(shader.outputs[0], nodes["Material Output"].inputs["Surface"])
    mesh.materials.append(material)
    obj = link(bpy, "panel", mesh)
    obj.location, obj.rotation_euler.y = (x, y, 0), turn
    return obj


def render(bpy, exr=False, **options):
    """F12, as the saved picture: a PNG's display values, or an EXR's scene-linear ones."""
    settings = bpy.context.scene.render.image_settings
    settings.file_format, settings.color_mode = "OPEN_EXR" if exr else "PNG", "RGBA"
    settings.color_depth = "32" if exr else "8"
    bpy.ops.render.render(**options)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / ("frame.exr" if exr else "frame.png")
        bpy.data.images["Render Result"].save_render(str(path))
        if not exr:
            return read_png(path)
        from gs_addon.formats import images

        return images.read(path)
