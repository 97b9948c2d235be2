"""Works out from a material's nodes how much of a lamp's light it stops."""

import math
from collections.abc import Collection
from typing import Any, NamedTuple

import bpy
import numpy as np

from ...core.arrays import Array
from ...core.constants import DISPLAY_GAMMA
from ...lighting.scene import OPAQUE, Triple
from ..render.surroundings import traits_of
from ..transparency import CLEAR_ROW, Reading, source_of
from . import images

_MOST_TINTS = 8  # in a scene, since each needs shadow maps of its own
_GLASS = 0.92  # the share of the light that a face passes
_CLEAR = 0.0, 0.0, 0.0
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
    share: Triple = OPAQUE  # of each colour, that one face stops
    mask: Mask | None = None


def opacity_of(material: bpy.types.Material | None) -> Opacity:
    if "surface" not in traits_of(material):
        return Opacity(_CLEAR)
    tree: Any = material and material.node_tree
    if not (tree and (output := tree.get_output_node("CYCLES"))):
        return Opacity()
    readings = [Reading(assumed, has_glass=True, ray="Shadow") for assumed in (0, 1)]
    low, high = (_stopped(each.through(output.inputs["Surface"], ())) for each in readings)
    share, mask = (low + high) / 2, None
    is_inverted = bool(low.sum() > high.sum())
    if (low != high).any() and (mask := _mask_of(readings[0].unknown[0], is_inverted)):
        values, (least, most) = mask.values()[::4, ::4], (high, low) if is_inverted else (low, high)
        if least.max() < 0.2 and (np.abs(values - 0.5) < 0.3).mean() < 0.3:
            share = most
        else:  # a veil, and no cut-out
            share, mask = least + (most - least) * float(values.mean()), None
    red, green, blue = share.round(2).tolist()
    return Opacity((red, green, blue), mask)


def fewer(opacities: Collection[Opacity]) -> dict[Opacity, Opacity]:
    """What stands for each. Where there are too many, the most distinct stand for the rest."""
    shares = sorted({each.share for each in opacities} - {_CLEAR, OPAQUE})
    if len(shares) <= _MOST_TINTS:
        return {each: each for each in opacities}
    chosen = [_CLEAR, OPAQUE]

    def nearest(share: Triple) -> Triple:
        return min(chosen, key=lambda other: math.dist(share, other))

    for _ in range(_MOST_TINTS):
        chosen.append(max(shares, key=lambda share: math.dist(share, nearest(share))))
    return {each: each._replace(share=nearest(each.share)) for each in opacities}


def _stopped(through: Array) -> Array:
    shares = through[:, 3]
    tints = (through[:, :3] / np.maximum(shares[:, None], 1e-6)) ** DISPLAY_GAMMA
    return np.clip(1 - shares * np.where(np.arange(2) == CLEAR_ROW, 1, _GLASS) @ tints, 0, 1)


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
