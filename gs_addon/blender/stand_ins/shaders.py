"""The materials of cards and sheets. Each function replaces a material's nodes."""

from collections.abc import Sequence
from functools import reduce
from typing import TYPE_CHECKING

import bpy

from ...compositing.snapshot import SHEET_COLOR, SHEET_HOLDOUT, SHEET_OPACITY
from ...core.camera import Camera
from ..objects import node_tree_of
from ..tools.graph import Graph, Value
from .kinds import SheetKind
from .ray_tests import SHEET_ANGLE, RayTests
from .store import Store

if TYPE_CHECKING:
    from ...compositing.probes import Probe

LIGHT, TO_CORNER = "light", "to_corner"  # attributes of cards; only a viewport's have the second


def new_material(store: Store) -> bpy.types.Material:
    material = store.new("materials", "Gaussian Splats")
    if hasattr(material, "cycles"):  # sampling each of so many faces as a lamp would take minutes
        material.cycles.emission_sampling = "NONE"
    material.use_transparent_shadow = False
    store.mark(node_tree_of(material))
    return material


def _start(material: bpy.types.Material) -> Graph:
    tree = node_tree_of(material)
    tree.nodes.clear()
    return Graph(tree)


def _finish(graph: Graph, shader: Value, displacement: Value | None = None) -> None:
    graph.add("ShaderNodeOutputMaterial", shader, Displacement=displacement)


def _clear_unless(graph: Graph, is_seen: Value, shader: Value) -> Value:
    clear = graph.add("ShaderNodeBsdfTransparent")[0]
    return graph.add("ShaderNodeMixShader", is_seen, clear, shader)[0]


def _is_left_to_none(tests: RayTests, glass: Camera | None, probes: Sequence["Probe"]) -> Value:
    found = [tests.is_left_to_glass_sheet(glass)] if glass else []
    return reduce(Value.__add__, [*found, *map(tests.is_left_to_probe, probes)]).math(
        "LESS_THAN", 0.5
    )


def _premultiplied(graph: Graph, colour: Value, opacity: Value, gain: float) -> Value:
    light = graph.add("ShaderNodeEmission", colour, gain)[0]
    clear = graph.add("ShaderNodeBsdfTransparent", opacity.math("MULTIPLY_ADD", -1, 1))[0]
    return graph.add("ShaderNodeAddShader", light, clear)[0]


def _straight(graph: Graph, colour: Value, opacity: Value, is_seen: Value) -> Value:
    """For EEVEE, which keeps or drops each sample whole."""
    gain = opacity.math("MAXIMUM", 0.01).math("POWER", -1)
    return _clear_unless(graph, is_seen, graph.add("ShaderNodeEmission", colour, gain)[0])


def for_cards(
    material: bpy.types.Material, glass: Camera | None, probes: Sequence["Probe"]
) -> None:
    """They give way to the sheets of `probes`, and to the one for glass if it has a camera."""
    graph = _start(material)
    light = graph.add("ShaderNodeAttribute", attribute_name=LIGHT)[0]
    shader = graph.add("ShaderNodeEmission", light)[0]
    if glass or probes:
        tests = RayTests(graph)
        tested = _clear_unless(graph, _is_left_to_none(tests, glass, probes), shader)
        # Cycles skips the nodes of a branch that has no weight.
        shader = graph.add("ShaderNodeMixShader", tests.is_specular(), shader, tested)[0]
    _finish(graph, shader)


def for_folded_cards(material: bpy.types.Material) -> None:
    """Each is a point, which the material opens."""
    graph = _start(material)
    light = graph.add("ShaderNodeAttribute", attribute_name=LIGHT)[0]
    offset = graph.add("ShaderNodeAttribute", attribute_name=TO_CORNER)[1]
    spaces = {"convert_from": "OBJECT", "convert_to": "WORLD"}
    offset = graph.add("ShaderNodeVectorTransform", offset, **spaces)[0]
    _finish(graph, graph.add("ShaderNodeEmission", light)[0], offset)
    material.displacement_method = "DISPLACEMENT"


def for_probe(
    material: bpy.types.Material,
    probe: "Probe",
    image: bpy.types.Image,
    gain: float | None,
    glass: Camera | None,
    probes: Sequence["Probe"],
) -> None:
    """A curved object's sheet gives way to the sharper ones. `gain` is None for EEVEE."""
    tests = RayTests(graph := _start(material))
    lookup = {"image": image, "extension": "CLIP" if probe.camera.rays is None else "EXTEND"}
    colour, opacity = graph.add("ShaderNodeTexImage", tests.probe_place(probe), **lookup)
    if gain is None:
        shader = _straight(graph, colour, opacity, opacity)
    else:
        shader = _premultiplied(graph, colour, opacity, gain)
    is_seen = tests.leaves_reflector(probe, SHEET_ANGLE)
    flat = [each for each in probes if each.plane is not None]
    if probe.plane is None and (glass or flat):
        is_seen *= _is_left_to_none(tests, glass, flat)
    _finish(graph, _clear_unless(graph, is_seen, shader))


def for_sheet(
    material: bpy.types.Material,
    kind: SheetKind,
    camera: Camera,
    image: bpy.types.Image,
    eye_distance: float,
    gain: float,
) -> None:
    """With an `eye_distance`, only a camera that near sees it."""
    tests = RayTests(graph := _start(material))
    lookup = {"image": image, "extension": "EXTEND", "interpolation": "Closest"}
    colour, opacity = graph.add("ShaderNodeTexImage", tests.picture_place(camera), **lookup)
    is_seen = tests.is_eye_near_object(eye_distance) if eye_distance else None
    if kind == SheetKind.FOR_GLASS:
        follows = tests.passes_glass(camera, SHEET_ANGLE)
        is_seen = follows * is_seen if is_seen else follows

    if kind == SheetKind.OPAQUE:
        light = graph.add("ShaderNodeEmission", colour, 1 / (1 - SHEET_HOLDOUT) ** 2)[0]
        hole = graph.add("ShaderNodeHoldout")[0]
        shader = graph.add("ShaderNodeMixShader", SHEET_HOLDOUT, light, hole)[0]
    elif kind in {SheetKind.LIFELIKE, SheetKind.SOLID}:
        is_kept = opacity.math("GREATER_THAN", 0.5) if kind == SheetKind.SOLID else opacity
        shader = _straight(graph, colour, opacity, is_kept)
    else:
        shader = _premultiplied(graph, colour, opacity, gain)
    if kind in {SheetKind.SEE_THROUGH, SheetKind.OPAQUE}:
        # Cycles writes AOVs also where a surface is clear.
        counted = graph.add("ShaderNodeCombineXYZ", opacity, 1)[0]
        for name, value in ((SHEET_COLOR, colour), (SHEET_OPACITY, counted)):
            if is_seen:
                value = graph.add("ShaderNodeVectorMath", value, is_seen, operation="MULTIPLY")[0]
            graph.add("ShaderNodeOutputAOV", value, aov_name=name)
    _finish(graph, _clear_unless(graph, is_seen, shader) if is_seen else shader)
