"""Finds out what else the camera can see, besides splats."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import bpy
import numpy as np

from ...compositing.snapshot import Surroundings
from ...core.camera import Camera
from .. import ownership
from ..stand_ins import store
from . import contents, reflectors

_UNSEEN = {"CAMERA", "LIGHT", "LIGHT_PROBE", "EMPTY", "ARMATURE", "LATTICE", "SPEAKER"}
_MOST_BOXES = 2000  # with more, objects are taken to be everywhere
_GUESSED_BACKGROUND = 0.2, 0.2, 0.2


def may_have_any(scene: bpy.types.Scene) -> bool:
    """Whether a scene can show more than splats and a clear world, found without evaluating it."""
    ours = {obj for obj in contents.splat_objects(scene) if not obj.modifiers}
    others = (obj for obj in scene.objects if obj not in ours)
    has_objects = any(obj.type not in _UNSEEN or obj.is_instancer or _glows(obj) for obj in others)
    behind = scene.background_set
    while behind and store.is_ours(behind):
        behind = behind.background_set
    return has_objects or behind is not None or has_output(scene.world, "Volume")


def of(depsgraph: bpy.types.Depsgraph, camera: Camera) -> Surroundings:
    world = depsgraph.view_layer.world_override or depsgraph.scene.world
    has_media = is_everywhere = has_output(world, "Volume")
    has_glass = has_catchers = False
    can_reflect = depsgraph.scene.render.engine == "CYCLES"  # what is out of view
    boxes, are_surfaces, traits = list[Any](), [], cache(traits_of)
    shiny, shine_of = list[Any](), cache(_shine_of)
    for placed in depsgraph.object_instances:
        obj = placed.object
        if _glows(obj):
            has_media = is_everywhere = True
        can_reflect |= obj.type == "LIGHT_PROBE" and obj.data.type != "VOLUME"
        if obj.type in _UNSEEN or not (placed.show_self or placed.show_particles):
            continue
        if store.is_ours(obj.original) or (obj.type == "POINTCLOUD" and ownership.is_ours(obj)):
            continue
        materials = [slot.material and slot.material.original for slot in obj.material_slots]
        found = set().union(*map(traits, materials or [None]))
        has_media |= obj.type == "VOLUME" or "media" in found
        has_glass |= "glass" in found
        has_catchers |= obj.is_shadow_catcher
        is_read = obj.type == "MESH" and not (placed.is_instance and len(shiny) > _MOST_BOXES)
        if is_read and any(shines := [shine_of(each) for each in materials]):
            to_world = np.array(placed.matrix_world)
            shiny.append(reflectors.Candidate(obj.data, to_world, _box_of(placed), shines))
        # Neither displacement nor particle hair is in an object's box.
        is_everywhere |= (
            "displaced" in found or bool(obj.particle_systems) or len(boxes) == _MOST_BOXES
        )
        if not is_everywhere:
            boxes.append(_box_of(placed))
            are_surfaces.append(obj.type != "VOLUME" and "surface" in found)
    stacked = np.array(boxes).reshape(-1, 4, 4)
    is_everywhere |= not np.isfinite(stacked).all()
    background = (0.0, 0.0, 0.0) if depsgraph.scene.render.film_transparent else _colour_of(world)
    return Surroundings(
        None if is_everywhere else stacked,
        np.array(are_surfaces, bool),
        has_media,
        has_glass,
        has_catchers,
        background,
        reflectors.of(shiny, camera) if can_reflect else (),
    )


def _glows(obj: bpy.types.Object) -> bool:
    """Cycles lets the camera see a lamp, and through it."""
    return obj.type == "LIGHT" and obj.visible_camera and obj.data.type == "AREA"


def _box_of(placed: bpy.types.DepsgraphObjectInstance) -> Any:
    low, high = (np.array(placed.object.bound_box[corner]) for corner in (0, 6))
    halves = (high - low) / 2
    box = np.diag([*halves + 1e-4 * halves.max() + 1e-9, 1])
    box[:3, 3] = low + halves
    return np.array(placed.matrix_world) @ box


def _nodes(tree: bpy.types.NodeTree | None) -> Iterator[bpy.types.Node]:
    for node in tree.nodes if tree else ():
        if not node.mute and any(socket.is_linked for socket in node.outputs):
            yield node
            yield from _nodes(getattr(node, "node_tree", None))


def has_output(owner: bpy.types.Material | bpy.types.World | None, name: str) -> bool:
    nodes = owner.node_tree.nodes if owner and owner.node_tree else ()
    outputs = (node for node in nodes if node.type in {"OUTPUT_MATERIAL", "OUTPUT_WORLD"})
    return any(node.inputs[name].is_linked for node in outputs)


def traits_of(material: bpy.types.Material | None) -> set[str]:
    nodes = list(_nodes(material.node_tree if material else None))
    kinds, has_volume = {node.type for node in nodes}, has_output(material, "Volume")
    weights = (n.inputs["Transmission Weight"] for n in nodes if n.type == "BSDF_PRINCIPLED")
    traits = {
        "surface": has_output(material, "Surface") or not has_volume,
        "media": has_volume or {"ADD_SHADER", "BSDF_TRANSPARENT"} <= kinds,
        "glass": kinds & {"BSDF_GLASS", "BSDF_REFRACTION"}
        or any(s.is_linked or s.default_value for s in weights),
        "displaced": material
        and material.displacement_method != "BUMP"
        and has_output(material, "Displacement"),
    }
    return {name for name, holds in traits.items() if holds}


def _shine_of(material: bpy.types.Material | None) -> reflectors.Shine | None:
    return reflectors.shine_of(_nodes(material.node_tree if material else None))


def _colour_of(world: bpy.types.World | None) -> Any:
    """The light of a world of one colour, or a guess."""
    nodes = list(_nodes(world.node_tree if world else None))
    if [node.type for node in nodes] != ["BACKGROUND"]:
        return _GUESSED_BACKGROUND if nodes else (0.0, 0.0, 0.0)
    colour, strength = (socket.default_value for socket in nodes[0].inputs[:2])
    return tuple(channel * strength for channel in colour[:3])
