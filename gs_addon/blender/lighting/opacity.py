"""Works out from a material's nodes how much of a lamp's light it stops."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import bpy
import numpy as np

from ...core.arrays import Array
from ...core.constants import DISPLAY_GAMMA
from ...lighting.scene import OPAQUE, Triple
from ..node_values import Inputs, NodeValues, output_node
from ..render.surroundings import traits_of
from ..transparency import CLEAR_ROW, Groups, Reading, source_of
from . import images, palettes

_MOST_TINTS = 10  # in a scene, since each needs shadow maps of its own
_GLASS = 0.92  # the share of the light that a face passes
_MASK_SIDE = 1024
_FILTERS = {"MATH", "VALTORGB", "MAP_RANGE", "CLAMP", "INVERT"}  # that may follow a mask


class Mask(NamedTuple):
    """The bright parts of an image, or those of one colour."""

    image: images.Key
    is_alpha: bool
    is_inverted: bool
    uv_map: str  # or "" for the one that renders use
    mapping: tuple[tuple[float, ...], ...]  # (2, 3), from u, v and 1
    colour: int | None = None  # in `palettes.of_image`

    def values(self) -> Array:
        """(height, width) from 0 to 1, bottom row first."""
        if self.colour is not None:
            return palettes.of_image(self.image)[1] == self.colour
        pixels = images.small_copy(self.image, _MASK_SIDE, _MASK_SIDE)
        values = pixels[..., 3] if self.is_alpha else pixels[..., :3].mean(axis=2)
        return 1 - values if self.is_inverted else values


class Opacity(NamedTuple):
    share: Triple = OPAQUE  # of each colour, that one face stops
    mask: Mask | None = None


class _MeanValues(NodeValues):
    """With each image's mean colour."""

    def output_of(self, node: Any, output: Any, given: Inputs) -> Array:
        if node.type == "TEX_IMAGE" and node.image:
            mean = images.small_copy(images.key_of(node.image), 1, 1)[0]
            return mean[:, 3:] if output.name == "Alpha" else mean[:, :3]
        return super().output_of(node, output, given)


def opacities_of(material: bpy.types.Material | None) -> tuple[Opacity, ...]:
    """One, or one for each main colour of an image that tints it."""
    if "surface" not in traits_of(material):
        return ()
    if not (output := output_node(material)):
        return (Opacity(),)
    surface, tints = output.inputs["Surface"], []

    def mean_colour(socket: Any, groups: Groups) -> Array:
        tints.append(source_of(socket, groups)[0])
        return np.nan_to_num(_MeanValues().value_of(socket, groups)[0])

    def stopped_in(colour: Array) -> Array:
        return _stopped(Reading(0.5, True, "Shadow", lambda *_: colour).through(surface, ()))

    readings = [Reading(assumed, True, "Shadow", mean_colour) for assumed in (0, 1)]
    low, high = (_stopped(each.through(surface, ())) for each in readings)
    share, is_inverted = (low + high) / 2, bool(low.sum() > high.sum())
    if (low != high).any() and (mask := _mask_of(readings[0].unknown[0], is_inverted)):
        values, (least, most) = mask.values()[::4, ::4], (high, low) if is_inverted else (low, high)
        if least.max() < 0.2 and (np.abs(values - 0.5) < 0.3).mean() < 0.3:
            return _kept([(most, mask)])
        share = least + (most - least) * float(values.mean())  # a veil, and no cut-out
    elif tints and tints[0].node.type == "TEX_IMAGE" and (mask := _mask_of(tints[0], False)):
        palette, _ = palettes.of_image(mask.image)
        if len(palette) > 1 and not mask.is_alpha:
            return _kept([(stopped_in(c), mask._replace(colour=n)) for n, c in enumerate(palette)])
    return _kept([(share, None)])


def _kept(parts: Sequence[tuple[Array, Mask | None]]) -> tuple[Opacity, ...]:
    """Without those that stop nothing."""
    rounded = ((tuple(share.round(2).tolist()), mask) for share, mask in parts)
    return tuple(Opacity(share, mask) for share, mask in rounded if any(share))


def fewer(opacities: Collection[Opacity]) -> dict[Opacity, Opacity]:
    """What stands for each. Where there are too many tints, the most distinct stand for all."""
    if len(shares := sorted({each.share for each in opacities} - {OPAQUE})) <= _MOST_TINTS:
        return {each: each for each in opacities}
    palette = palettes.most_distinct(np.array(shares), np.array([OPAQUE]), _MOST_TINTS)
    chosen = palette[palettes.nearest(np.array([each.share for each in opacities]), palette)]
    pairs = zip(opacities, chosen.tolist(), strict=True)
    return {each: each._replace(share=tuple(share)) for each, share in pairs}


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
