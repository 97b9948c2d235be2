"""Reads Blender's lamps."""

import math
from collections.abc import Iterator
from typing import Any

import bpy
import numpy as np

from ...core import feedback
from ...core.arrays import Array
from ...lighting.scene import ELLIPSE, POINT, RECTANGLE, SUN, Lamp, Link
from ..node_values import Inputs, NodeValues, output_node
from . import world


def lamps_of(depsgraph: bpy.types.Depsgraph) -> list[Lamp]:
    """As the scene's engine has them. Only Cycles reads their nodes, and dims them in fog."""
    fog, is_cycles = world.fog_of(world.shown_in(depsgraph)), is_for_cycles(depsgraph)
    lamps = []
    for placed in depsgraph.object_instances:
        if placed.object.type == "LIGHT":
            light: Any = placed.object.data
            gain = _of_nodes(light) if is_cycles else np.ones(3)
            if lamp := _lamp_of(placed, gain * fog.from_afar if light.type == "SUN" else gain):
                is_dimmed = is_cycles and lamp.kind != SUN
                lamps.append(lamp._replace(fog=_triple(fog.extinction)) if is_dimmed else lamp)
    return lamps


def is_for_cycles(depsgraph: bpy.types.Depsgraph) -> bool:
    return depsgraph.scene.render.engine == "CYCLES"


class _LampValues(NodeValues):
    def guess(self, node: Any, given: Inputs) -> Array:
        is_plain = node.type == "LIGHT_FALLOFF" and not any(s.is_linked for s in node.outputs[1:])
        if not is_plain:
            feedback.warn(f'Captures are lit by a rough guess at a lamp\'s node "{node.name}"')
        is_profile = node.type in {"LIGHT_FALLOFF", "TEX_IES"}
        return given("Strength") if is_profile else super().guess(node, given)


def _of_nodes(light: Any) -> Array:
    """The (3,) factor of its emission."""
    if not (output := output_node(light)):
        return np.ones(3)
    return np.nan_to_num(_LampValues().value_of(output.inputs["Surface"])[0]) * np.ones(3)


def _lamp_of(placed: bpy.types.DepsgraphObjectInstance, gain: Array) -> Lamp | None:
    """None if it gives no light."""
    obj = placed.object
    light: Any = obj.data
    matrix = np.array(placed.matrix_world)
    across, along, axis, position = matrix[:3].T
    power = gain * light.color * light.energy * 2**light.exposure
    if light.use_temperature:
        power *= light.temperature_color
    is_sound = np.isfinite(matrix).all() and np.linalg.det(matrix)
    if not (is_sound and power.any() and obj.visible_diffuse):
        return None
    length = np.linalg.norm(axis)
    lamp = Lamp(POINT, (0, 0, 0), _triple(position), _triple(axis / length))
    if light.type == "SUN":
        half = min(light.angle / 2, 1.5)
        lamp, area = lamp._replace(kind=SUN, radius=math.tan(half)), math.pi * math.sin(half) ** 2
    elif light.type == "AREA":
        across = across * light.size / 2
        along = along * (light.size if light.shape in {"SQUARE", "DISK"} else light.size_y) / 2
        # A lamp with no area still has its power.
        across, along = (
            v if v.any() else 1e-4 * matrix[:3, n] for n, v in enumerate((across, along))
        )
        is_round = light.shape in {"DISK", "ELLIPSE"}
        area = float(np.linalg.norm(np.cross(across, along))) * (math.pi if is_round else 4)
        lamp = lamp._replace(
            kind=ELLIPSE if is_round else RECTANGLE,
            radius=math.sqrt(area / math.pi),
            across=_triple(across),
            along=_triple(along),
            cone=light.spread,
        )
    else:
        lamp = lamp._replace(radius=light.shadow_soft_size)
        area = 4 * math.pi * lamp.radius**2 or 4.0
        if light.type == "SPOT":
            lamp = lamp._replace(across=_triple(across / length), along=_triple(along / length))
            lamp = lamp._replace(cone=light.spot_size, blend=light.spot_blend)
    linking = obj.original.light_linking
    return lamp._replace(
        power=_triple(power if light.normalize else power * (area or 1)),
        receivers=link_of(linking.receiver_collection),
        blockers=link_of(linking.blocker_collection) if light.use_shadow else Link(frozenset()),
    )


def _triple(values: Any) -> tuple[float, float, float]:
    return float(values[0]), float(values[1]), float(values[2])


def link_of(collection: bpy.types.Collection | None) -> Link:
    """As in Blender, a collection that only excludes leaves all other objects in."""
    if collection is None:
        return Link()

    def members(state: str) -> Iterator[int]:
        for child, entry in zip(collection.children, collection.collection_children, strict=True):
            if entry.light_linking.link_state == state:
                yield from (obj.session_uid for obj in child.all_objects)
        for obj, own in zip(collection.objects, collection.collection_objects, strict=True):
            if own.light_linking.link_state == state:
                yield obj.session_uid

    return Link(frozenset(members("INCLUDE")) or None, frozenset(members("EXCLUDE")))
