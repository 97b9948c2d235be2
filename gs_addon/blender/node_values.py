"""Evaluates shader nodes in numpy, since no engine can be asked during a render.

Values are (1 or n, 1 or 3) arrays, for n places at once. A shader's value is the light it emits.
"""

from collections.abc import Callable
from typing import Any

import bpy
import numpy as np
from mathutils import Euler

from ..core.arrays import Array
from . import compat, noise
from .transparency import Groups, source_of

Inputs = Callable[[int | str], Array]  # a node's, by their name or place among those in use

_LUMA = np.array([[0.2126], [0.7152], [0.0722]])
_MATHS: dict[str, Callable[..., Array]] = {
    "ADD": np.add,
    "SUBTRACT": np.subtract,
    "MULTIPLY": np.multiply,
    "DIVIDE": lambda a, b: a / np.where(b == 0, np.inf, b),
    "MULTIPLY_ADD": lambda a, b, c: a * b + c,
    "MINIMUM": np.minimum,
    "MAXIMUM": np.maximum,
    "ABSOLUTE": np.abs,
    "POWER": lambda a, b: np.nan_to_num(a**b),
    "EXPONENT": np.exp,
    "LESS_THAN": lambda a, b: 1.0 * (a < b),
    "GREATER_THAN": lambda a, b: 1.0 * (a > b),
    "SCALE": np.multiply,
    "LENGTH": lambda a: np.linalg.norm(a * np.ones(3), axis=1, keepdims=True),
    "DISTANCE": lambda a, b: _MATHS["LENGTH"](a - b),
}
_BLENDS = {name: _MATHS[name] for name in ("ADD", "SUBTRACT", "MULTIPLY", "DIVIDE")}
_BLENDS |= {"MIX": lambda _, b: b, "DARKEN": np.minimum, "LIGHTEN": np.maximum}
_GRADIENTS: dict[str, Callable[[Array], Array]] = {
    "LINEAR": lambda p: p[:, :1],
    "QUADRATIC": lambda p: p[:, :1].clip(0) ** 2,
    "SPHERICAL": lambda p: 1 - _MATHS["LENGTH"](p),
    "QUADRATIC_SPHERE": lambda p: (1 - _MATHS["LENGTH"](p)).clip(0) ** 2,
}
# The CIE's colour matching functions as sums of lobes (Wyman et al. 2013): each one's channel,
# height, wavelength in nanometres, and width to either side.
_LOBES = (
    (0, 1.056, 599.8, 37.9, 31.0),
    (0, 0.362, 442.0, 16.0, 26.7),
    (0, -0.065, 501.1, 20.4, 26.2),
    (1, 0.821, 568.8, 46.9, 40.5),
    (1, 0.286, 530.9, 16.3, 31.1),
    (2, 1.217, 437.0, 11.8, 36.0),
    (2, 0.681, 459.0, 26.0, 13.8),
)
_XYZ_TO_RGB = np.array(
    [(3.2406, -1.5372, -0.4986), (-0.9689, 1.8758, 0.0415), (0.0557, -0.2040, 1.0570)]
)


def output_node(owner: Any, target: str = "CYCLES") -> Any:
    """Of a material, a world or a lamp, or None if it has none in use."""
    tree = owner and owner.node_tree
    is_used = tree and (not compat.NEEDS_USE_NODES or owner.use_nodes)
    return tree.get_output_node(target) if is_used else None


class NodeValues:
    """Knows the nodes that mean the same everywhere. Subclasses add to `output_of`."""

    ray = "Diffuse"  # for the Light Path node

    def places(self) -> Array:
        """Where a texture is looked up if its Vector has no link."""
        return np.zeros((1, 3))

    def value_of(self, socket: bpy.types.NodeSocket, groups: Groups = ()) -> Array:
        """An input's values. `groups` are the nodes that it is inside."""
        source, groups = source_of(socket, groups)
        node = source.node

        def given(which: int | str) -> Array:
            used = [each for each in node.inputs if each.enabled]
            own = used[which] if isinstance(which, int) else node.inputs[which]
            is_texture = node.type.startswith("TEX_") and own.name == "Vector"
            if is_texture and not own.is_linked:
                return self.places()
            return self.value_of(own, groups) * np.ones(3 if own.type in {"VECTOR", "RGBA"} else 1)

        if source.is_output and node.type not in {"RGB", "VALUE"}:
            with np.errstate(all="ignore"):
                value = self.output_of(node, source, given)
        else:
            value = np.atleast_2d(np.array(getattr(source, "default_value", 0.0), float))[:, :3]
        return value @ _LUMA if socket.type == "VALUE" and value.shape[1] == 3 else value

    def output_of(self, node: Any, output: Any, given: Inputs) -> Array:
        match node.type:
            case "BACKGROUND" | "EMISSION":
                return given(0) * given(1)
            case "ADD_SHADER":
                return given(0) + given(1)
            case "MIX_SHADER":
                first = given(1)
                return first + given(0).clip(0, 1) * (given(2) - first)
            case "MIX" | "MIX_RGB" if node.blend_type in _BLENDS:
                first, blend = given(1), _BLENDS[node.blend_type]
                return first + given(0).clip(0, 1) * (blend(first, given(2)) - first)
            case "MATH" | "VECT_MATH" if node.operation in _MATHS:
                count = sum(each.enabled for each in node.inputs)
                result = _MATHS[node.operation](*map(given, range(count)))
                return result.clip(0, 1) if getattr(node, "use_clamp", False) else result
            case "MAP_RANGE":
                return _in_new_range(node, *map(given, range(5)))
            case "CLAMP":
                return np.minimum(np.maximum(given(0), given(1)), given(2))
            case "INVERT":
                colour = given(1)
                return colour + given(0) * (1 - 2 * colour)
            case "LIGHT_PATH":
                return np.full((1, 1), float(output.name == f"Is {self.ray} Ray"))
            case "SEPXYZ":
                return given(0)[:, ["XYZ".index(output.name)]]
            case "COMBXYZ":
                return np.hstack(np.broadcast_arrays(*map(given, range(3))))
            case "MAPPING":
                return _mapped(node, given)
            case "VALTORGB":
                ramp = np.array([node.color_ramp.evaluate(t) for t in np.linspace(0, 1, 256)])
                found = ramp[np.rint(np.nan_to_num(given(0)[:, 0]).clip(0, 1) * 255).astype(int)]
                return found[:, 3:] if output.name == "Alpha" else found[:, :3]
            case "BLACKBODY":
                return _blackbody(float(given(0).mean()))
            case "TEX_GRADIENT" if node.gradient_type in _GRADIENTS:
                return _GRADIENTS[node.gradient_type](given(0)).clip(0, 1)
            case "TEX_NOISE" if node.noise_type == "FBM" and node.noise_dimensions != "1D":
                places = (given("Vector") * given("Scale")).astype("f").tobytes()
                names = "Detail", "Roughness", "Lacunarity", "Distortion"
                detail, *rest = (float(given(name).mean()) for name in names)
                values = noise.fractal(places, min(max(detail, 0), 15), *rest)[:, None]
                return values if node.normalize else 2 * values - 1
        return self.guess(node, given)

    def guess(self, node: Any, given: Inputs) -> Array:
        """For a node that is not known: its first colour, or a half."""
        kinds = [socket.type for socket in node.inputs if socket.enabled]
        colours = [n for n, kind in enumerate(kinds) if kind in {"RGBA", "SHADER"}]
        return given(colours[0]) if colours else np.full((1, 1), 0.5)


def _in_new_range(
    node: Any, value: Array, low: Array, high: Array, start: Array, end: Array
) -> Array:
    share = _MATHS["DIVIDE"](value - low, high - low)
    is_smooth = node.interpolation_type.startswith("SMOOTH")
    share = share.clip(0, 1) if node.clamp or is_smooth else share
    return start + (end - start) * (share * share * (3 - 2 * share) if is_smooth else share)


def _mapped(node: Any, given: Inputs) -> Array:
    turn, scale = given("Rotation")[0], given("Scale")[0]
    location = given("Location")[0] if node.vector_type in {"POINT", "TEXTURE"} else 0
    rotation = np.array(Euler(turn).to_matrix())
    if node.vector_type == "TEXTURE":
        return _MATHS["DIVIDE"]((given(0) - location) @ rotation, scale)
    return (given(0) * scale) @ rotation.T + location


def _blackbody(kelvin: float) -> Array:
    """The colour of Planck's law, with a luminance of 1."""
    lengths, xyz = np.arange(380.0, 781, 5), np.zeros(3)
    spectrum = lengths**-5 / np.expm1(1.4388e7 / (lengths * min(max(kelvin, 800), 12000)))
    for channel, height, middle, below, above in _LOBES:
        distances = (lengths - middle) / np.where(lengths < middle, below, above)
        xyz[channel] += height * np.exp(-(distances**2) / 2) @ spectrum
    return (_XYZ_TO_RGB @ xyz / xyz[1]).clip(0)[None]
