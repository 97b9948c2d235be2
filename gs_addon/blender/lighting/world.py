"""Works out a world's light and fog from its nodes."""

from functools import cache, lru_cache
from typing import Any, NamedTuple

import bpy
import numpy as np

from ...core import feedback
from ...core.arrays import Array
from ...lighting import sky
from ...lighting.atmosphere import MULTIPLE_SCATTERING, SINGLE_SCATTERING, Atmosphere
from ...lighting.scene import Lamp
from .. import compat
from ..node_values import Inputs, NodeValues, output_node
from ..volumes import Samples, medium_of
from . import images

_HEIGHT = 64  # of the copy of an environment texture
_DIRECTIONS = 1 << 15  # several for each of its pixels, so that a small sun is not missed
_ABOVE = np.geomspace(0.1, 1e9, 64)  # metres: the heights at which fog is looked at
_OLD_SKIES = {"PREETHAM": 0.33, "HOSEK_WILKIE": 0.055}  # their light, as a share of today's

_directions = cache(lambda: sky.even_directions(_DIRECTIONS))


def shown_in(depsgraph: bpy.types.Depsgraph) -> bpy.types.World | None:
    return depsgraph.view_layer_eval.world_override or depsgraph.scene_eval.world


class Fog(NamedTuple):
    """What a world's volume does to light. Each is (3,)."""

    extinction: Array  # for a metre, round the origin
    from_afar: Array  # the share that it leaves of suns and of the world. Even fog leaves none.


def fog_of(world: bpy.types.World | None) -> Fog:
    """Of an evaluated world."""
    if not (medium := medium_of(world, samples=_fog_samples, grid=lambda _: None)):
        return Fog(np.zeros(3), np.ones(3))
    near, above = np.split(np.broadcast_to(medium.extinction, (2 * len(_ABOVE), 3)), 2)
    return Fog(near.mean(axis=0), np.exp(-np.gradient(_ABOVE) @ above))


def _fog_samples() -> Samples:
    near = 3 * sky.even_directions(len(_ABOVE))
    near[:, 2] = np.abs(near[:, 2])
    points = np.vstack([near, np.outer(_ABOVE, (0, 0, 1))])
    return Samples(points, points, points)


def suns_of(world: bpy.types.World | None) -> list[Lamp]:
    """Of an evaluated world."""
    if world is None or not getattr(getattr(world, "cycles_visibility", None), "diffuse", True):
        return _suns_of(bytes(12))
    radiance = np.array([world.color])
    if world.node_tree and (not compat.NEEDS_USE_NODES or world.use_nodes):
        output = output_node(world)
        radiance = _WorldValues().value_of(output.inputs["Surface"]) if output else 0 * radiance
    return _suns_of((radiance * fog_of(world).from_afar).astype("f").tobytes())


@lru_cache(2)
def _suns_of(radiance: bytes) -> list[Lamp]:
    values = np.frombuffer(radiance, "f").reshape(-1, 3)
    return sky.suns_of(_directions(), np.broadcast_to(values, (_DIRECTIONS, 3)))


class _WorldValues(NodeValues):
    def places(self) -> Array:
        return _directions()

    def output_of(self, node: Any, output: Any, given: Inputs) -> Array:
        match node.type:
            case "TEX_COORD":
                return -_directions() if output.name == "Normal" else _directions()
            case "TEX_ENVIRONMENT" if node.image and node.projection == "EQUIRECTANGULAR":
                return _looked_up(node.image, given(0))
            case "TEX_SKY" if node.sky_type not in _OLD_SKIES:
                has_vector = any(socket.enabled for socket in node.inputs)
                return _sky(node, given(0) if has_vector else _directions())
        return super().output_of(node, output, given)

    def guess(self, node: Any, given: Inputs) -> Array:
        feedback.warn(f'Captures are lit by a rough guess at the world\'s node "{node.name}"')
        if node.type != "TEX_SKY":
            return super().guess(node, given)
        x, y, z = node.sun_direction
        air = Atmosphere(SINGLE_SCATTERING, np.arctan2(z, np.hypot(x, y)))
        return _OLD_SKIES[node.sky_type] * _skylight(air, np.arctan2(x, y), _directions())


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


def _looked_up(image: Any, directions: Array) -> Array:
    pixels = images.small_copy(images.key_of(image), _HEIGHT, 2 * _HEIGHT)[..., :3]
    x, y, z = np.nan_to_num(directions).T
    height, width, _ = pixels.shape
    columns = (0.5 - np.arctan2(y, x) / (2 * np.pi)) * width
    rows = (0.5 + np.arctan2(z, np.hypot(x, y)) / np.pi) * height
    return pixels[rows.astype(int).clip(0, height - 1), columns.astype(int) % width]
