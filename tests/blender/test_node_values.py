"""Shader nodes have the values in numpy that they have in Cycles."""

import f12
import numpy as np
import pytest
import twin
from support import look_at

CAMERA = look_at(eye=(0, 0, 0), target=(0.3, 1, 0.2), width=12, height=12, focal=12.0)


@pytest.mark.parametrize(
    ("kind", "inputs", "settings"),
    [
        ("TexNoise", {"Detail": 2.5, "Roughness": 0.7, "Distortion": 0.6, "Scale": 3}, {}),
        ("TexGradient", {}, {"gradient_type": "QUADRATIC"}),
        ("Blackbody", {"Temperature": 2700}, {}),
        ("MapRange", {"Value": 0.3, "To Max": 2}, {"interpolation_type": "SMOOTHSTEP"}),
    ],
)
def test_a_node_gives_what_cycles_does(bpy, kind, inputs, settings):
    from gs_addon.blender.node_values import NodeValues

    class AtPixels(NodeValues):
        def places(self):
            points = CAMERA.points_at(*[np.arange(12) + 0.5] * 2, 1).reshape(-1, 3)
            points = points @ CAMERA.world_to_view[:3, :3]
            return points / np.linalg.norm(points, axis=1, keepdims=True)

    scene = f12.stage(bpy, CAMERA)
    scene.cycles.filter_width, tree = 0.01, scene.world.node_tree
    node, colour = tree.nodes.new(f"ShaderNode{kind}"), tree.nodes["Background"].inputs[0]
    for name, value in settings.items():
        setattr(node, name, value)
    for name, value in inputs.items():
        node.inputs[name].default_value = value
    tree.links.new(node.outputs[0], colour)
    wanted = f12.render(bpy, exr=True)[..., :3].reshape(-1, 3)
    assert np.allclose(AtPixels().value_of(colour), wanted, atol=0.01, rtol=0.01)


def test_the_medium_of_a_principled_volume(bpy):
    from gs_addon.blender.volumes import medium_of

    colours = {"Color": (0.5, 0.5, 0, 1), "Absorption_Color": (0.25, 1, 0.25, 1)}
    material = twin.material(bpy, "VolumePrincipled", "Volume", Density=2, **colours)
    assert np.allclose(medium_of(material), [[(1.5, 1, 1)], [(1, 1, 0)], [(0, 0, 0)]])
    assert medium_of(twin.material(bpy, "BsdfDiffuse")) is None
