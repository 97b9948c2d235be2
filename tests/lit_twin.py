"""The twin test for light: a sheet and a ball of splats, against diffuse meshes in Cycles."""

from itertools import pairwise

import f12
import numpy as np
import twin
from support import look_at

from gs_addon import Splats
from gs_addon.core.harmonics import dc_of
from gs_addon.core.transform import join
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


def box(low, high, spacing):
    """The six faces, as discs."""
    steps = [np.arange(a + spacing / 2, b, spacing) for a, b in zip(low, high, strict=True)]
    faces = []
    for axis in range(3):
        grid = np.meshgrid(*steps[:axis], [low[axis], high[axis]], *steps[axis + 1 :])
        means = np.stack(grid, -1).reshape(-1, 3)
        faces.append(discs(means, np.tile(np.eye(3)[axis], (len(means), 1)), 0.8 * spacing))
    return join(faces)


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


def block(bpy, made_of=None, shape="cube", scale=(0.3, 0.4, 0.1)):
    made_of = made_of or twin.material(bpy, "BsdfDiffuse", Color=(0, 0, 0, 1))
    return twin.solid(bpy, shape, made_of, (-1.1, -0.7, 0.8), scale)


def _tinted(shape):
    def add(bpy):
        tint = twin.material(bpy, "BsdfTransparent", Color=(0.9, 0.5, 0.1, 1))
        return block(bpy, tint, shape, (0.7, 0.7, 0.1))

    return add


def stained_glass(bpy):
    pane = _tinted("plane")(bpy)
    tree, pixels = pane.active_material.node_tree, np.ones((64, 64, 4), "f")
    pixels[:32, :, :3], pixels[32:, :40, :3] = (0.9, 0.1, 0.1), (0.1, 0.3, 0.9)
    pixels[8:24, 8:24, :3], pixels[:, 44:50, :3] = (0.2, 0.8, 0.1), 0
    node = tree.nodes.new("ShaderNodeTexImage")
    node.image = bpy.data.images.new("window", 64, 64, float_buffer=True)
    node.image.pixels.foreach_set(pixels.ravel())
    tree.links.new(node.outputs["Color"], tree.nodes["Transparent BSDF"].inputs["Color"])
    return pane


def _fog(shape, kind, **inputs):
    def add(bpy):
        fog = twin.material(bpy, kind, "Volume", Color=(0.2, 0.6, 0.8, 1), **inputs)
        return block(bpy, fog, shape, (0.9, 0.6, 0.7))

    return add


def noisy_fog(bpy):
    box = _fog("cube", "VolumeScatter")(bpy)
    tree = box.active_material.node_tree
    noise, ramp = (tree.nodes.new(f"ShaderNode{kind}") for kind in ("TexNoise", "MapRange"))
    noise.inputs["Scale"].default_value = 3
    ramp.inputs["From Min"].default_value, ramp.inputs["To Max"].default_value = 0.5, 20
    tree.links.new(noise.outputs[0], ramp.inputs[0])
    tree.links.new(ramp.outputs[0], tree.nodes["Volume Scatter"].inputs["Density"])
    return box


def volume_object(bpy):
    ring = block(bpy, shape="torus", scale=(0.7, 0.7, 1))
    ring.hide_render = True
    cloud = f12.link(bpy, "cloud", bpy.data.volumes.new("cloud"))
    cloud.scale = 2, 2, 2
    filling = cloud.modifiers.new("filling", "MESH_TO_VOLUME")
    filling.object, filling.density = ring, 8
    return cloud


BLOCKERS = {
    "opaque": block,
    "tinted pane": _tinted("plane"),
    "tinted solid": _tinted("cube"),
    "stained glass": stained_glass,
    "box of fog": _fog("cube", "VolumeAbsorption", Density=1.5),
    "ball of fog": _fog("uv_sphere", "VolumePrincipled", Density=2, Absorption_Color=(1, 0, 0, 1)),
    "noisy fog": noisy_fog,
    "volume object": volume_object,
}


def pictures(bpy, name, blocker="opaque"):
    """The twins' picture in direct light, and then the splats'. Something shades both."""
    scene = f12.stage(bpy, CAMERA, samples=32)
    LIGHTS[name](bpy)
    scene.cycles.max_bounces = 0
    BLOCKERS[blocker](bpy).visible_camera = False
    meshes = add_meshes(bpy)
    wanted = f12.render(bpy)[..., :3]
    for each in meshes:
        bpy.data.objects.remove(each)
    add_splats(bpy)
    scene.cycles.samples = 1
    return wanted, f12.render(bpy)[..., :3]
