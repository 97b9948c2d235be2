"""Works out from shader nodes how much they let through."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..core.arrays import Array
from ..core.constants import DISPLAY_GAMMA

CLEAR_ROW, REFRACTED_ROW = 0, 1
_TYPICAL_FRESNEL = 0.1

Groups = tuple[Any, ...]  # the group nodes that lead to a node's tree


class Reading:
    """Evaluates shader nodes, with one value in place of all that vary over the surface."""

    def __init__(
        self,
        assumed: float,
        has_glass: bool,
        ray: str = "Camera",
        colour_of: Callable[[Any, Groups], Array] = lambda *_: np.ones(3),
    ) -> None:
        """`colour_of` gives the (3,) colour of an input that other nodes work out."""
        self.unknown: list[Any] = []  # the outputs that it has stood in for
        self._assumed, self._has_glass, self._ray = assumed, has_glass, ray
        self._colour_of = colour_of

    def through(self, socket: Any, groups: Groups) -> Array:
        """(2, 4): the tint and the share that a shader lets through clear, and refracted."""
        result = np.zeros((2, 4))
        source, groups = source_of(socket, groups)
        node, inputs = source.node, source.node.inputs
        if not source.is_output:
            return result
        if node.type == "MIX_SHADER":
            first, second = (self.through(inputs[n], groups) for n in (1, 2))
            return first + (second - first) * self._factor(inputs[0], groups)
        if node.type == "ADD_SHADER":
            return self.through(inputs[0], groups) + self.through(inputs[1], groups)
        if node.type == "BSDF_TRANSPARENT":
            result[CLEAR_ROW] = self._tint(inputs["Color"], groups)
        elif node.type in {"BSDF_GLASS", "BSDF_REFRACTION"}:
            result[REFRACTED_ROW] = self._has_glass * self._tint(inputs["Color"], groups)
        elif node.type == "BSDF_PRINCIPLED":
            alpha = self._factor(inputs["Alpha"], groups)
            result[CLEAR_ROW] = 1 - alpha
            if self._has_glass and (glass := self._factor(inputs["Transmission Weight"], groups)):
                glass *= alpha * (1 - self._factor(inputs["Metallic"], groups))
                # Blender gives each of a solid's two sides the root of the colour.
                result[REFRACTED_ROW] = glass * np.sqrt(self._tint(inputs["Base Color"], groups))
        return result

    def _factor(self, socket: Any, groups: Groups) -> float:
        source, _ = source_of(socket, groups)
        if not source.is_output or source.node.type == "VALUE":
            return float(np.clip(np.mean(getattr(source, "default_value", 0)), 0, 1))
        if source.node.type in {"FRESNEL", "LAYER_WEIGHT"}:
            return _TYPICAL_FRESNEL
        if source.node.type == "LIGHT_PATH":
            return float(source.identifier == f"Is {self._ray} Ray")
        self.unknown.append(source)
        return self._assumed

    def _tint(self, socket: Any, groups: Groups) -> Array:
        """A colour as a factor on display values, and then 1."""
        source, _ = source_of(socket, groups)
        is_known = source.type == "RGBA" and (not source.is_output or source.node.type == "RGB")
        colour = source.default_value[:3] if is_known else self._colour_of(socket, groups)
        return np.append(np.clip(colour, 0, 1) ** (1 / DISPLAY_GAMMA), 1)


def source_of(socket: Any, groups: Groups) -> tuple[Any, Groups]:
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
