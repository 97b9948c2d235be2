"""Works out from a material's nodes how much of a lamp's light it stops."""

from typing import Any, NamedTuple

import bpy
import numpy as np

from ...core.arrays import Array
from ...core.constants import DISPLAY_GAMMA
from ..render.surroundings import traits_of
from ..transparency import CLEAR_ROW, Reading, source_of
from . import images

_STEPS = 4  # of opacity, since each needs shadow maps of its own
_GLASS = 0.8  # the share of the light that it passes
_MASK_SIDE = 1024
_FILTERS = {"MATH", "VALTORGB", "MAP_RANGE", "CLAMP", "INVERT"}  # that may follow a mask


class Mask(NamedTuple):
    """An image whose bright parts are solid."""

    image: images.Key
    is_alpha: bool
    is_inverted: bool
    uv_map: str  # or "" for the one that renders use
    mapping: tuple[tuple[float, ...], ...]  # (2, 3), from u, v and 1

    def values(self) -> Array:
        """(height, width) from 0 to 1, bottom row first."""
        pixels = images.small_copy(self.image, _MASK_SIDE, _MASK_SIDE)
        values = pixels[..., 3] if self.is_alpha else pixels[..., :3].mean(axis=2)
        return 1 - values if self.is_inverted else values


class Opacity(NamedTuple):
    share: float = 1.0
    mask: Mask | None = None


def opacity_of(material: bpy.types.Material | None) -> Opacity:
    if "surface" not in traits_of(material):
        return Opacity(0.0)
    tree: Any = material and material.node_tree
    if not (tree and (output := tree.get_output_node("CYCLES"))):
        return Opacity()
    readings = [Reading(assumed, has_glass=True, ray="Shadow") for assumed in (0, 1)]
    low, high = (_stopped(each.through(output.inputs["Surface"], ())) for each in readings)
    share, mask = (low + high) / 2, None
    if low != high and (mask := _mask_of(readings[0].unknown[0], is_inverted=low > high)):
        values = mask.values()[::4, ::4]
        if min(low, high) < 0.2 and (np.abs(values - 0.5) < 0.3).mean() < 0.3:
            share = max(low, high)
        else:  # a veil, and no cut-out
            share, mask = min(low, high) + abs(high - low) * float(values.mean()), None
    return Opacity(round(share * _STEPS) / _STEPS, mask)


def _stopped(through: Array) -> float:
    shares = through[:, 3]
    tints = (through[:, :3] / np.maximum(shares[:, None], 1e-6)) ** DISPLAY_GAMMA
    passed = shares * tints.mean(axis=1) * np.where(np.arange(2) == CLEAR_ROW, 1, _GLASS)
    return float(np.clip(1 - passed.sum(), 0, 1))


def _mask_of(output: Any, is_inverted: bool) -> Mask | None:
    """The image on a UV map that an output comes from. Filters are taken to keep its sense."""
    while output.node.type in _FILTERS:
        is_inverted ^= output.node.type == "INVERT"
        linked = [socket for socket in output.node.inputs if socket.is_linked]
        if len(linked) != 1 or not (output := source_of(linked[0], ())[0]).is_output:
            return None
    node = output.node
    if not (node.type == "TEX_IMAGE" and node.image and node.projection == "FLAT"):
        return None
    vector, matrix = source_of(node.inputs["Vector"], ())[0], np.eye(2, 3)
    if vector.is_output and vector.node.type == "MAPPING" and vector.node.vector_type == "POINT":
        shift, turn, scale = (socket.default_value for socket in vector.node.inputs[1:4])
        cos, sin = np.cos(turn[2]), np.sin(turn[2])
        matrix = np.column_stack([np.array([(cos, -sin), (sin, cos)]) * scale[:2], shift[:2]])
        vector = source_of(vector.node.inputs[0], ())[0]
    if vector.is_output and vector.name != "UV":
        return None
    uv_map, mapping = getattr(vector.node, "uv_map", ""), tuple(map(tuple, matrix.tolist()))
    return Mask(images.key_of(node.image), output.name == "Alpha", is_inverted, uv_map, mapping)
