"""Geometry Nodes groups that make a capture dissolve or appear.

Lengths are shares of the capture's size and directions are the world's, so that the defaults suit a
figure as well as a street. No splat is deleted, since motion blur needs the same ones at each step.
"""

from typing import NamedTuple

from ...core.constants import FADE_LAYERS
from .. import storage
from . import splat_nodes
from .graph import Graph, Value, group

_SAMPLES = 4096


class _Layout(NamedTuple):
    """Where a capture's splats lie."""

    some: Value  # a few thousand of their positions, as points
    size: Value  # the median distance from the middle
    places: Value  # from the middle, in units of that size

    @classmethod
    def of(cls, graph: Graph, geometry: Value) -> "_Layout":
        position = graph.add("GeometryNodeInputPosition")[0]
        count = graph.add("GeometryNodeAttributeDomainSize", geometry, component="POINTCLOUD")[0]
        index = graph.add("GeometryNodeInputIndex")[0] * (count / _SAMPLES).math("MAXIMUM", 1)
        sampled = graph.sample(geometry, position, index)
        some = graph.add("GeometryNodePoints", count.math("MINIMUM", _SAMPLES), sampled)[0]
        offsets = position - _median(some, position, "FLOAT_VECTOR")
        size = _median(some, offsets.math("LENGTH"))
        return cls(some, size, offsets / size)


def _median(points: Value, values: Value, kind: str = "FLOAT") -> Value:
    return points.graph.add("GeometryNodeAttributeStatistic", points, None, values, data_type=kind)[
        1
    ]


def _from_world(graph: Graph, direction: Value) -> Value:
    own = graph.add("GeometryNodeObjectInfo", graph.add("GeometryNodeSelfObject")[0])[0]
    to_local = graph.add("FunctionNodeInvertMatrix", own)[0]
    return graph.add("FunctionNodeTransformDirection", direction, to_local)[0]


def _waves(graph: Graph, places: Value, frequency: float) -> Value:
    """A smooth vector from -1 to 1 that does not visibly repeat.

    Blender's Noise Texture took over half of a frame's time.
    """

    def sines(vector: Value, turn: tuple[float, float, float]) -> Value:
        rotation = graph.add("FunctionNodeEulerToRotation", turn)[0]
        matrix = graph.add("FunctionNodeCombineTransform", None, rotation, frequency)[0]
        return graph.add("FunctionNodeTransformDirection", vector, matrix)[0].math("SINE")

    bent = sines(places * 1.618, (0.7, 1.9, 0.4)) * (0.9 / frequency) + places
    return sines(bent, (2.3, 0.6, 1.1))


def _noise(graph: Graph, places: Value, frequency: float) -> Value:
    """A smooth value, mostly between -1 and 1."""
    return _waves(graph, places, frequency).dot((0.5, 0.5, 0.5))


def _random(graph: Graph, seed: int) -> Value:
    return graph.add("FunctionNodeRandomValue", data_type="FLOAT", Seed=seed)[0]


def _progress(layout: _Layout, order: Value, factor: Value, width: Value) -> Value:
    """From 0 to 1 for each splat, as a front passes through them in this order at an even pace."""
    median = _median(layout.some, order)
    spread = _median(layout.some, (order - median).math("ABSOLUTE"))
    # Close to each splat's rank, and within 0 and 1 for the furthest floater too.
    start = ((order - median) / (spread + 1e-9) * 0.55).math("TANH") * 0.5 + 0.5
    width = width.math("MAXIMUM", 1e-4)
    return ((factor.clamped() * (width + 1) - start) / width).clamped()


def _faded(share: Value) -> Value:
    """As `grading.opacity_factor`."""
    return share / (share * (1 - FADE_LAYERS) + FADE_LAYERS)


def _as_particles(
    graph: Graph, geometry: Value, layout: _Layout, gone: Value, glow: Value, offset: Value
) -> Value:
    """Splats that glow, shrink to dots and then fade as `gone` goes from 0 to 1."""
    is_touched = gone.math("GREATER_THAN", 0)
    colour, opacity, size, _ = graph.call(splat_nodes.splat_info())
    shrunk, lit = gone.ramp(0, 0.3), gone.ramp(0, 0.1) * gone.ramp(0.45, 0.1)
    red, green, blue, alpha = graph.add("FunctionNodeSeparateColor", glow)
    glowing = (graph.add("ShaderNodeCombineXYZ", red, green, blue)[0] - colour) * (
        lit * alpha
    ) + colour
    geometry = graph.call(splat_nodes.set_colour(), geometry, is_touched, glowing)[0]
    dot = size.math("MINIMUM", layout.size * 0.003)
    size = (dot / size).math("POWER", shrunk) * size
    geometry = graph.call(splat_nodes.set_size(), geometry, is_touched, size, shrunk * shrunk)[0]
    opacity = opacity * _faded(gone.ramp(1, 0.4)).math("SQRT")
    geometry = graph.call(splat_nodes.set_opacity(), geometry, is_touched, opacity)[0]
    position = graph.add("GeometryNodeInputPosition")[0]
    geometry, before = graph.capture(geometry, position)
    geometry = graph.add("GeometryNodeSetPosition", geometry, is_touched, Offset=offset)[0]
    # Otherwise the add-on might take the move for a turn of the whole, and turn the shapes too.
    moved = graph.read(storage.DEFORMATION)[0] + position - before
    return graph.store(geometry, is_touched, storage.DEFORMATION, moved, "FLOAT_VECTOR")


def _begin(graph: Graph, meaning: str) -> tuple[Value, Value, Value]:
    graph.tree.is_modifier = True
    geometry, factor = graph.input("Geometry", "Geometry"), graph.factor("Factor", 0.4, meaning)
    return (
        geometry,
        factor,
        graph.factor("Width", 0.35, "Share of the splats that are under way at once"),
    )


def _glow(graph: Graph, colour: tuple[float, ...]) -> Value:
    return graph.input(
        "Glow",
        "Color",
        default_value=colour,
        description="Color of the front. Alpha is its strength",
    )


@group("Dissolve Splats")
def dissolve(graph: Graph) -> None:
    """Blow a capture away as particles. Animate Factor."""
    geometry, factor, width = _begin(graph, "From whole to gone")
    wind = graph.input(
        "Direction",
        "Vector",
        default_value=(0.5, 0, 1),
        description="Where the particles go, in the world",
    )
    distance = graph.input(
        "Distance",
        "Float",
        default_value=0.8,
        description="How far they go, as a share of the capture's size",
    )
    turbulence = graph.factor("Turbulence", 0.5, "How ragged the front is, and how much they swirl")
    glow, layout, wind = (
        _glow(graph, (1, 0.35, 0.05, 0.8)),
        _Layout.of(graph, geometry),
        _from_world(graph, wind).math("NORMALIZE"),
    )
    ragged = (_noise(graph, layout.places, 7) * 0.4 + _random(graph, 1) * 0.15) * turbulence
    gone = _progress(layout, ragged - layout.places.dot(wind), factor, width)
    geometry, gone = graph.capture(geometry, gone)
    swirl = _waves(graph, layout.places + wind * gone * 0.5, 5) * (turbulence * 0.8)
    way = gone.ramp(0.1, 1).math("POWER", 1.5) * (_random(graph, 2) + 0.5) * distance * layout.size
    offset = (wind + swirl) * way
    graph.output("Geometry", "Geometry", _as_particles(graph, geometry, layout, gone, glow, offset))


@group("Reveal Splats")
def reveal(graph: Graph) -> None:
    """Let a capture appear as growing dots, in a wave from its middle. Animate Factor."""
    geometry, factor, width = _begin(graph, "From nothing to whole")
    shift = graph.input(
        "Origin",
        "Vector",
        subtype="TRANSLATION",
        description="Where the wave starts, from the capture's middle, in the world",
    )
    glow, layout = _glow(graph, (0.15, 0.6, 1, 0.8)), _Layout.of(graph, geometry)
    order = layout.places.math("DISTANCE", _from_world(graph, shift) / layout.size)
    order += _noise(graph, layout.places, 8) * 0.04
    gone = _progress(layout, order, factor, width) * -1 + 1
    geometry, gone = graph.capture(geometry, gone)
    offset = _from_world(graph, graph.vector(0, 0, -1)).math("NORMALIZE") * (
        gone * gone * layout.size * 0.1
    )
    graph.output("Geometry", "Geometry", _as_particles(graph, geometry, layout, gone, glow, offset))
