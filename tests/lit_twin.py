"""The twin test for light: a sheet and a ball of splats, against diffuse meshes in Cycles."""

from itertools import pairwise

import f12
import numpy as np
import twin
from support import look_at

from gs_addon import Splats
from gs_addon.core.harmonics import dc_of
from gs_addon.lighting.sky import even_directions

CAMERA = look_at(eye=(1.5, -4.5, 3.2), target=(0, 0, 0.2), width=192, height=144, focal=300.0)
COLOUR, HALF, CENTRE, RADIUS = (0.8, 0.7, 0.55), 2.5, (0.6, 0.2, 0.6), 0.6


def discs(means, normals, size):
    quats = np.column_stack([1 + normals[:, 2], -normals[:, 1], normals[:, 0], 0 * normals[:, 0]])
    quats /= np.linalg.norm(quats, axis=1, keepdims=True)
    count = len(means)
    sh = np.tile(dc_of(np.array(COLOUR)), (count, 1, 1))
    splats = Splats(means, np.tile((size, size, 1e-4), (count, 1)), quats, np.ones(count), sh)
    return splats[np.random.default_rng(0).permutation(count)]


def sheet(side=400):
    x, y = np.meshgrid(*[np.linspace(-HALF, HALF, side + 2)[1:-1]] * 2)
    means = np.stack([x, y, 0 * x], -1).reshape(-1, 3)
    return discs(means, np.tile((0.0, 0, 1), (len(means), 1)), 1.6 * HALF / side)


def ball(count=40000):
    normals = even_directions(count)
    return discs(CENTRE + 0.985 * RADIUS * normals, normals, 2.6 * RADIUS / count**0.5)


def add_splats(bpy, captured_light=0, scene_light=1):
    captures = [f12.add(bpy, sheet(), "sheet"), f12.add(bpy, ball(), "ball")]
    for capture in captures:
        capture.rotation_euler = 0, 0, 0
        settings = capture.gaussian_splat
        settings.captured_light, settings.scene_light = captured_light, scene_light
        settings.filter = "MIP"
    return captures


def add_meshes(bpy):
    paint = twin.material(bpy, "BsdfDiffuse", Color=(*f12.linear(COLOUR), 1))
    sphere = twin.solid(bpy, "uv_sphere", paint, CENTRE, (RADIUS,) * 3)
    sphere.data.shade_smooth()
    return [twin.solid(bpy, "plane", paint, (0, 0, 0), (HALF,) * 3), sphere]


def add_lamp(bpy, kind, location=(-2.0, -1.0, 3.0), **values):
    from mathutils import Vector

    lamp = f12.link(bpy, "lamp", bpy.data.lights.new("lamp", kind))
    lamp.location, lamp.visible_camera = location, False
    lamp.rotation_euler = Vector(location).to_track_quat("Z", "Y").to_euler()
    for name, value in values.items():
        setattr(lamp.data, name, value)
    return lamp


def environment(bpy):
    """A dim sky with a warm window in it, turned by a Mapping node."""
    pixels = np.full((32, 64, 4), (0.1, 0.15, 0.3, 1), "f")
    pixels[20:27, 6:14, :3] = 14, 11, 7
    image = bpy.data.images.new("sky", 64, 32, float_buffer=True)
    image.pixels.foreach_set(pixels.ravel())
    tree = bpy.context.scene.world.node_tree
    kinds = "TexCoord", "Mapping", "TexEnvironment"
    nodes = [*(tree.nodes.new(f"ShaderNode{kind}") for kind in kinds), tree.nodes["Background"]]
    nodes[1].inputs["Rotation"].default_value, nodes[2].image = (0, 0, -0.9), image
    for first, second in pairwise(nodes):
        tree.links.new(first.outputs[0], second.inputs[0])


def sky_texture(bpy):
    tree = bpy.context.scene.world.node_tree
    node, background = tree.nodes.new("ShaderNodeTexSky"), tree.nodes["Background"]
    node.sun_elevation, node.sun_rotation, background.inputs[1].default_value = 0.8, -2, 0.02
    tree.links.new(node.outputs[0], background.inputs[0])


def _lamp(kind, **values):
    return lambda bpy: add_lamp(bpy, kind, **values)


LIGHTS = {
    "sun": _lamp("SUN", energy=3),
    "soft sun": _lamp("SUN", energy=3, angle=0.3, use_temperature=True, temperature=4000),
    "point": _lamp("POINT", energy=400, shadow_soft_size=0.2, color=(0.6, 0.8, 1)),
    "spot": _lamp("SPOT", energy=250, exposure=1, spot_size=0.7, spot_blend=0.4),
    "rectangle": _lamp("AREA", energy=100, shape="RECTANGLE", size=1, size_y=0.6),
    "disk": _lamp("AREA", energy=80, shape="DISK", size=1, normalize=False),
    "spread": _lamp("AREA", energy=20, size=0.6, spread=1.0),
    "world": lambda bpy: f12.stage(bpy, CAMERA, samples=32, world=(0.8, 0.9, 1)),
    "environment": environment,
    "sky": sky_texture,
}


def pictures(bpy, name):
    """The twins' picture in direct light, and then the splats'. A mesh shades both."""
    scene = f12.stage(bpy, CAMERA, samples=32)
    LIGHTS[name](bpy)
    scene.cycles.max_bounces = 0
    black = twin.material(bpy, "BsdfDiffuse", Color=(0, 0, 0, 1))
    twin.solid(bpy, "cube", black, (-1.1, -0.7, 0.8), (0.3, 0.4, 0.1)).visible_camera = False
    meshes = add_meshes(bpy)
    wanted = f12.render(bpy)[..., :3]
    for each in meshes:
        bpy.data.objects.remove(each)
    add_splats(bpy)
    scene.cycles.samples = 1
    return wanted, f12.render(bpy)[..., :3]
