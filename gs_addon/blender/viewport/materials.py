"""Works out from a material's nodes whether splats show through it, and about how much.

A sheet has the exact answer. This one serves while a view has none, as when Cycles' view moves.
"""

from typing import Any, NamedTuple

import bpy
import gpu
import numpy as np

from ...core.arrays import Array
from ...core.constants import DISPLAY_GAMMA
from ...draw.occluders import SeeThrough
from .shading import MeshStyle

CLEAR = SeeThrough((1, 1, 1), 1)
_TYPICAL_FRESNEL = 0.1
_CLEAR, _REFRACTED = 0, 1

Groups = tuple[Any, ...]  # the group nodes that lead to a node's tree


class Surface(NamedTuple):
    see_through: SeeThrough | None = None  # None for an opaque one
    has_volume: bool = False  # that can be seen


def surface_of(material: bpy.types.Material | None, style: MeshStyle) -> Surface:
    """In Cycles glass counts as opaque, since Blender's picture has the capture refracted in it."""
    tree = material.node_tree if material else None
    if not (material and isinstance(tree, bpy.types.ShaderNodeTree)):
        return Surface()
    if not (output := tree.get_output_node("EEVEE" if style.in_eevee else "CYCLES")):
        return Surface()
    has_volume = output.inputs["Volume"].is_linked
    if has_volume and not output.inputs["Surface"].is_linked:
        return Surface(CLEAR, has_volume)
    readings = [_Reading(assumed, has_glass=style.in_eevee) for assumed in (0, 0.5, 1)]
    low, middle, high = (each.through(output.inputs["Surface"], ()) for each in readings)
    is_cut_out = np.allclose(low[_CLEAR], 1) and not np.allclose(low, high)
    image = _alpha_image(readings[0].unknown) if is_cut_out else None
    through = high if image else middle
    *tint, share = through.sum(axis=0).clip(0, 1).tolist()
    if not (share or image):
        return Surface()
    refracting = min(float(through[_REFRACTED, 3]) / (share or 1), 1)
    may_trace = material.use_raytrace_refraction and material.surface_render_method != "BLENDED"
    is_untraced = refracting > 0 and not (may_trace and style.is_traced)
    return Surface(SeeThrough(tuple(tint), share, refracting, image, is_untraced), has_volume)


class _Reading:
    """Evaluates shader nodes, with one value in place of all that vary over the surface."""

    def __init__(self, assumed: float, has_glass: bool) -> None:
        self.unknown: list[Any] = []  # the outputs that it has stood in for
        self._assumed, self._has_glass = assumed, has_glass

    def through(self, socket: Any, groups: Groups) -> Array:
        """(2, 4): the tint and the share that a shader lets through clear, and refracted."""
        result = np.zeros((2, 4))
        source, groups = _source(socket, groups)
        node, inputs = source.node, source.node.inputs
        if not source.is_output:
            return result
        if node.type == "MIX_SHADER":
            first, second = (self.through(inputs[n], groups) for n in (1, 2))
            return first + (second - first) * self._factor(inputs[0], groups)
        if node.type == "ADD_SHADER":
            return self.through(inputs[0], groups) + self.through(inputs[1], groups)
        if node.type == "BSDF_TRANSPARENT":
            result[_CLEAR] = _tint(inputs["Color"], groups)
        elif node.type in {"BSDF_GLASS", "BSDF_REFRACTION"}:
            result[_REFRACTED] = self._has_glass * _tint(inputs["Color"], groups)
        elif node.type == "BSDF_PRINCIPLED":
            alpha = self._factor(inputs["Alpha"], groups)
            result[_CLEAR] = 1 - alpha
            if self._has_glass and (glass := self._factor(inputs["Transmission Weight"], groups)):
                glass *= alpha * (1 - self._factor(inputs["Metallic"], groups))
                # Blender gives each of a solid's two sides the root of the colour.
                result[_REFRACTED] = glass * np.sqrt(_tint(inputs["Base Color"], groups))
        return result

    def _factor(self, socket: Any, groups: Groups) -> float:
        source, _ = _source(socket, groups)
        if not source.is_output or source.node.type == "VALUE":
            return float(np.clip(np.mean(getattr(source, "default_value", 0)), 0, 1))
        if source.node.type in {"FRESNEL", "LAYER_WEIGHT"}:
            return _TYPICAL_FRESNEL
        if source.node.type == "LIGHT_PATH":
            return float(source.identifier == "Is Camera Ray")
        self.unknown.append(source)
        return self._assumed


def _tint(socket: Any, groups: Groups) -> Array:
    """A colour as a factor on display values, and then 1. A texture counts as white."""
    source, _ = _source(socket, groups)
    is_known = source.type == "RGBA" and (not source.is_output or source.node.type == "RGB")
    colour = np.clip(source.default_value[:3], 0, 1) if is_known else np.ones(3)
    return np.append(colour ** (1 / DISPLAY_GAMMA), 1)


def _source(socket: Any, groups: Groups) -> tuple[Any, Groups]:
    """The output that feeds an input, past reroutes and groups, or the input that has the value."""
    while links := [link for link in socket.links if link.is_valid and not link.is_muted]:
        node, output = links[0].from_node, links[0].from_socket
        if node.mute:
            inputs = [each.from_socket for each in node.internal_links if each.to_socket == output]
        elif node.type == "REROUTE":
            inputs = list(node.inputs)
        elif node.type == "GROUP" and node.node_tree:
            ends = (n for n in node.node_tree.nodes if getattr(n, "is_active_output", False))
            inputs = [s for end in ends for s in end.inputs if s.identifier == output.identifier]
            groups = (*groups, node)
        elif node.type == "GROUP_INPUT" and groups:
            inputs = [s for s in groups[-1].inputs if s.identifier == output.identifier]
            groups = groups[:-1]
        else:
            return output, groups
        if not inputs:
            break
        socket = inputs[0]
    return socket, groups


def _alpha_image(outputs: list[Any]) -> gpu.types.GPUTexture | None:
    """The image, if all the outputs are the alpha of one that lies plainly on the UV map."""
    node = outputs[0].node
    if node.type != "TEX_IMAGE" or any(each != node.outputs["Alpha"] for each in outputs):
        return None
    is_plain = node.projection == "FLAT" and not node.inputs["Vector"].is_linked
    if not (is_plain and node.image and node.image.source in {"FILE", "GENERATED"}):
        return None
    image = node.image.original
    return gpu.texture.from_image(image) if all(image.size) else None
