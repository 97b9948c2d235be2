"""Lights the scene with a panorama of its captures."""

import bpy
import numpy as np
from bpy.props import FloatVectorProperty, IntProperty

from ...core import feedback
from ...core.arrays import Array
from ...core.constants import DISPLAY_GAMMA
from ...core.errors import SplatError
from ..evaluated import Reader
from ..objects import capture_of, node_tree_of
from ..registry import Registry
from ..render import view_transform
from ..reporting import reporting
from . import base

LIGHT, COVERAGE = "Splat Light", "Splat Coverage"  # names of images and of the nodes that show them


def _light_of(picture: Array, scene: bpy.types.Scene) -> Array:
    """The (height, width, 3) light of a premultiplied picture, as a render's EXR would hold it.

    Under a tone-mapping view such as AgX, that gives highlights their strength back.
    """
    alpha = picture[..., 3:]
    colours = (picture[..., :3] / np.maximum(alpha, 1e-4)).reshape(-1, 3)
    # A capture can hold values past white, where a view transform has no inverse.
    excess = np.maximum(colours.max(axis=1, keepdims=True), 1)
    colours /= excess
    settings = view_transform.ViewSettings.on_screen(scene)._replace(is_data=True)
    view_transform.converters(settings).to_linear(colours)
    return (colours * excess**DISPLAY_GAMMA).reshape(*alpha.shape[:2], 3)


def _show(node: bpy.types.Node, pixels: Array) -> None:
    """Give a texture node a packed image of these (height, width, 3) values, top row first."""
    assert isinstance(node, bpy.types.ShaderNodeTexEnvironment)
    height, width, _ = pixels.shape
    old, image = node.image, bpy.data.images.new(node.name, width, height, float_buffer=True)
    image.file_format = "OPEN_EXR"
    image.pixels.foreach_set(
        np.dstack([pixels[::-1], np.ones((height, width), np.float32)]).ravel()
    )
    image.pack()
    node.image = image
    if old and not old.users:
        bpy.data.images.remove(old)
        image.name = node.name


def _world_nodes(scene: bpy.types.Scene) -> bpy.types.Nodes:
    """Of a copy of the scene's world, which goes on showing wherever the capture has no splats."""
    old = scene.world
    if (
        old
        and old.is_editable
        and old.node_tree
        and {LIGHT, COVERAGE} <= set(old.node_tree.nodes.keys())
    ):
        return old.node_tree.nodes
    if old and old.is_editable:
        old.use_fake_user = True
    world = scene.world = old.copy() if old else bpy.data.worlds.new(LIGHT)
    world.name = LIGHT
    tree = node_tree_of(world)
    output = tree.get_output_node("ALL") or tree.nodes.new("ShaderNodeOutputWorld")
    x, y = output.location
    kinds = "TexEnvironment", "TexEnvironment", "LightPath", "Math", "Background", "MixShader"
    nodes = [tree.nodes.new(f"ShaderNode{kind}") for kind in kinds]
    light, coverage, rays, share, background, mix = nodes
    places = (-500, 300), (-500, 560), (-500, 920), (-200, 560), (-200, 300), (0, 0), (200, 0)
    for node, (right, up) in zip([*nodes, output], places, strict=True):
        node.location = x + right, y + up
    light.name, coverage.name = light.label, coverage.label = LIGHT, COVERAGE
    for link in output.inputs["Surface"].links:
        tree.links.new(link.from_socket, mix.inputs[1])
    tree.links.new(light.outputs[0], background.inputs["Color"])
    # The camera sees the capture itself, and must not see a second one behind it.
    share.operation, share.use_clamp = "SUBTRACT", True
    tree.links.new(coverage.outputs[0], share.inputs[0])
    tree.links.new(rays.outputs["Is Camera Ray"], share.inputs[1])
    tree.links.new(share.outputs[0], mix.inputs[0])
    tree.links.new(background.outputs[0], mix.inputs[2])
    tree.links.new(mix.outputs[0], output.inputs["Surface"])
    return tree.nodes


class OBJECT_OT_gaussian_splat_light(base.Tool, bpy.types.Operator):
    """Render a panorama of the splats from the 3D cursor, and make it the world's light"""

    bl_idname = "object.gaussian_splat_light"
    bl_label = "World from Capture"
    needs_own_splats = False

    location: FloatVectorProperty(
        name="Location",
        description="Where the panorama is seen from. Put it where your meshes will be",
        subtype="TRANSLATION",
        options={"SKIP_SAVE"},
    )
    width: IntProperty(
        name="Width",
        description="Width of the panorama",
        default=1024,
        min=32,
        max=8192,
        subtype="PIXEL",
    )

    @reporting
    def execute(self, context: bpy.types.Context) -> set[str]:
        from ...edit.panorama import clear_of, panorama

        instances = [
            found.instance for found in Reader().instances(context.evaluated_depsgraph_get())
        ]
        if not self.properties.is_property_set("location"):
            shown = base.as_shown(context, capture_of(context))
            self.location = clear_of(shown, np.array(context.scene.cursor.location))
        with feedback.subtask(0.1, 0.9):
            picture = panorama(instances, np.array(self.location), self.width)
        if not picture[..., 3].any():
            raise SplatError("No splats are seen from there")
        light, nodes = _light_of(picture, context.scene), _world_nodes(context.scene)
        _show(nodes[LIGHT], light)
        _show(nodes[COVERAGE], picture[..., [3, 3, 3]])  # an Environment Texture gives no alpha
        self.report({"INFO"}, "The capture now lights meshes, in Rendered shading and in renders")
        return {"FINISHED"}


def register(registry: Registry) -> None:
    registry.add_classes(OBJECT_OT_gaussian_splat_light)
