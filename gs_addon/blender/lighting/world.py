"""Works out a world's light from its nodes, since no engine can be asked during a render."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import bpy
import numpy as np
from mathutils import Euler

from ...core import feedback
from ...core.arrays import Array
from ...lighting import sky
from ...lighting.atmosphere import MULTIPLE_SCATTERING, SINGLE_SCATTERING, Atmosphere
from ...lighting.scene import Lamp
from .. import compat
from . import images

_HEIGHT = 64  # of the copy of an environment texture
_DIRECTIONS = 1 << 15  # several for each of its pixels, so that a small sun is not missed
_LUMA = np.array([[0.2126], [0.7152], [0.0722]])
_MATHS: dict[str, Callable[[Array, Array], Array]] = {
    "ADD": np.add,
    "SUBTRACT": np.subtract,
    "MULTIPLY": np.multiply,
    "DIVIDE": lambda a, b: a / np.where(b == 0, np.inf, b),
    "MINIMUM": np.minimum,
    "MAXIMUM": np.maximum,
}
_BLENDS = _MATHS | {"MIX": lambda _, b: b}
_OLD_SKIES = {"PREETHAM": 0.33, "HOSEK_WILKIE": 0.055}  # their light, as a share of today's

_directions = cache(lambda: sky.even_directions(_DIRECTIONS))


def suns_of(world: bpy.types.World | None) -> list[Lamp]:
    """Of an evaluated world."""
    if world is None or not getattr(getattr(world, "cycles_visibility", None), "diffuse", True):
        return _suns_of(bytes(12))
    radiance = np.array([world.color])
    if world.node_tree and (not compat.NEEDS_USE_NODES or world.use_nodes):
        output: Any = world.node_tree.get_output_node("CYCLES")
        radiance = _value_of(output.inputs["Surface"], ()) if output else 0 * radiance
    return _suns_of(np.broadcast_to(radiance, (len(radiance), 3)).astype("f").tobytes())


@lru_cache(2)
def _suns_of(radiance: bytes) -> list[Lamp]:
    values = np.frombuffer(radiance, "f").reshape(-1, 3)
    return sky.suns_of(_directions(), np.broadcast_to(values, (_DIRECTIONS, 3)))


def _value_of(socket: Any, groups: tuple[Any, ...]) -> Array:
    """An input's values, as (1 or directions, 1 or 3). `groups` are the nodes that it is inside."""
    links = [link for link in socket.links if link.is_valid and not link.is_muted]
    if not links:
        return np.atleast_2d(np.array(getattr(socket, "default_value", 0.0), float))[:, :3]
    value = _output_of(links[0].from_node, links[0].from_socket, groups)
    if socket.type == "VALUE" and value.shape[1] == 3:
        return value @ _LUMA
    return value


def _output_of(node: Any, output: Any, groups: tuple[Any, ...]) -> Array:
    sockets = [socket for socket in node.inputs if socket.enabled]

    def given(index: int) -> Array:
        return _value_of(sockets[index], groups)

    def direction() -> Array:
        return given(0) if sockets[0].is_linked else _directions()

    if node.mute:
        sources = [link.from_socket for link in node.internal_links if link.to_socket == output]
        return _value_of(sources[0], groups) if sources else np.zeros((1, 1))
    match node.type:
        case "REROUTE":
            return given(0)
        case "GROUP" | "GROUP_INPUT":
            return _across_group(node, output, groups)
        case "BACKGROUND" | "EMISSION":
            return given(0) * given(1)
        case "ADD_SHADER":
            return given(0) + given(1)
        case "MIX_SHADER":
            return given(1) + given(0).clip(0, 1) * (given(2) - given(1))
        case "MIX" | "MIX_RGB" if node.blend_type in _BLENDS:
            first = given(1)
            return first + given(0).clip(0, 1) * (_BLENDS[node.blend_type](first, given(2)) - first)
        case "MATH" if node.operation in _MATHS:
            result = _MATHS[node.operation](given(0), given(1))
            return result.clip(0, 1) if node.use_clamp else result
        case "RGB" | "VALUE":
            return np.atleast_2d(np.array(output.default_value, float))[:, :3]
        case "LIGHT_PATH":
            return np.full((1, 1), float(output.name == "Is Diffuse Ray"))
        case "TEX_COORD":
            return -_directions() if output.name == "Normal" else _directions()
        case "SEPXYZ":
            return (given(0) * np.ones(3))[:, ["XYZ".index(output.name)]]
        case "MAPPING":
            return _mapped(node, given(0), groups)
        case "VALTORGB":
            steps = np.linspace(0, 1, 256)
            ramp = np.array([node.color_ramp.evaluate(step)[:3] for step in steps])
            return ramp[np.rint(np.nan_to_num(given(0)[:, 0]).clip(0, 1) * 255).astype(int)]
        case "TEX_GRADIENT" if node.gradient_type == "LINEAR":
            return direction()[:, :1].clip(0, 1)
        case "TEX_ENVIRONMENT" if node.image and node.projection == "EQUIRECTANGULAR":
            return _looked_up(node.image, direction() * np.ones(3))
        case "TEX_SKY" if node.sky_type not in _OLD_SKIES:
            is_linked = sockets and sockets[0].is_linked
            return _sky(node, given(0) * np.ones(3) if is_linked else _directions())
    feedback.warn(f'Captures are lit by a rough guess at the world\'s node "{node.name}"')
    if node.type == "TEX_SKY":
        x, y, z = node.sun_direction
        air = Atmosphere(SINGLE_SCATTERING, np.arctan2(z, np.hypot(x, y)))
        return _OLD_SKIES[node.sky_type] * _skylight(air, np.arctan2(x, y), _directions())
    colours = [n for n, socket in enumerate(sockets) if socket.type in {"RGBA", "SHADER"}]
    return given(colours[0]) if colours else np.full((1, 1), 0.5)


def _sky(node: Any, directions: Array) -> Array:
    coefficients = MULTIPLE_SCATTERING if "MULTIPLE" in node.sky_type else SINGLE_SCATTERING
    dust = node.aerosol_density if hasattr(node, "aerosol_density") else node.dust_density
    # Past the zenith, the sun comes down on the other side.
    level, turn = np.cos(node.sun_elevation), node.sun_rotation
    sun = np.array([level * np.sin(turn), level * np.cos(turn), np.sin(node.sun_elevation)])
    densities = node.air_density, dust, node.ozone_density
    air = Atmosphere(coefficients, np.arcsin(sun[2]), densities, node.altitude / 1000)
    light = _skylight(air, np.arctan2(sun[0], sun[1]), directions)
    if node.sun_disc:  # blurred over a few directions, whose middle is then the sun's
        spread = (node.sun_size / 4) ** 2 + 6 / _DIRECTIONS
        weights = np.exp((directions @ sun - 1).clip(None, 0) / spread)
        weights *= node.sun_intensity * len(weights) / (4 * np.pi * weights.sum() + 1e-30)
        light += weights[:, None] * air.sunlight()
    return light


def _skylight(air: Atmosphere, turn: float, directions: Array) -> Array:
    x, y, z = np.nan_to_num(directions).T
    return air.skylight(np.arctan2(z, np.hypot(x, y)), np.arctan2(x, y) - turn)


def _across_group(node: Any, output: Any, groups: tuple[Any, ...]) -> Array:
    """Follow a link into a node group, or out of the one that it is in."""
    if node.type == "GROUP":
        inner = node.node_tree.nodes if node.node_tree else ()
        ends = [each for each in inner if each.type == "GROUP_OUTPUT" and each.is_active_output]
        groups = (*groups, node)
    else:
        ends, groups = list(groups[-1:]), groups[:-1]
    same = [s for end in ends for s in end.inputs if s.identifier == output.identifier]
    return _value_of(same[0], groups) if same else np.zeros((1, 1))


def _mapped(node: Any, vectors: Array, groups: tuple[Any, ...]) -> Array:
    location, turn, scale = (_value_of(s, groups)[0] * np.ones(3) for s in node.inputs[1:4])
    rotation = np.array(Euler(turn).to_matrix())
    if node.vector_type == "TEXTURE":
        return _MATHS["DIVIDE"]((vectors - location) @ rotation, scale)
    return (vectors * scale) @ rotation.T + location * (node.vector_type == "POINT")


def _looked_up(image: Any, directions: Array) -> Array:
    pixels = images.small_copy(images.key_of(image), _HEIGHT, 2 * _HEIGHT)[..., :3]
    x, y, z = np.nan_to_num(directions).T
    height, width, _ = pixels.shape
    columns = (0.5 - np.arctan2(y, x) / (2 * np.pi)) * width
    rows = (0.5 + np.arctan2(z, np.hypot(x, y)) / np.pi) * height
    return pixels[rows.astype(int).clip(0, height - 1), columns.astype(int) % width]
