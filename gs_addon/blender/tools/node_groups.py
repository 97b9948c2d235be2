"""Geometry Nodes groups that move splats together with their shapes and harmonics.

They use only Blender's own nodes, so a file that has them also opens right without the add-on.
"""

from functools import reduce
from itertools import product
from operator import add

import bpy
import numpy as np

from ...core.constants import MAX_DEGREE
from ...core.directions import TRAINED_NORMALS
from ...core.splats import COEFFICIENT_COUNTS, Splats
from ...core.transform import transformed
from .. import storage
from . import rest_nodes
from .graph import UNIT_AXES, Graph, Value, combination, group, name_of

CAGE_SIZE = "cage_size"  # an attribute of a cage: how many vertices it has along each axis

_COUNT = COEFFICIENT_COUNTS[-1]


@group("Transform Splats")
def transform_splats(graph: Graph) -> None:
    """Translate, rotate and scale splats, with their shapes and view-dependent color."""
    graph.tree.is_modifier = True
    geometry = graph.input("Geometry", "Geometry")
    selection = graph.input("Selection", "Bool", default_value=True, hide_value=True)
    (matrix,) = graph.add(
        "FunctionNodeCombineTransform",
        graph.input("Translation", "Vector", subtype="TRANSLATION"),
        graph.input("Rotation", "Rotation"),
        graph.input("Scale", "Vector", default_value=(1, 1, 1), subtype="XYZ"),
    )
    position = graph.add("GeometryNodeInputPosition")[0]
    position = graph.add("FunctionNodeTransformPoint", position, matrix)[0]
    axes = [graph.add("FunctionNodeTransformDirection", axis, matrix)[0] for axis in UNIT_AXES]
    moved = graph.call(deform_splats(), geometry, selection, position, *axes)[0]
    graph.output("Geometry", "Geometry", moved)


@group("Splats Follow Cage")
def follow_cage(graph: Graph) -> None:
    """Bend splats as a grid of vertices is bent, which rests at whole-numbered positions."""
    graph.tree.is_modifier = True
    geometry, cage = graph.input("Geometry", "Geometry"), graph.input("Cage", "Object")
    to_splats, *_, grid = graph.add("GeometryNodeObjectInfo", cage, transform_space="RELATIVE")
    to_cage = graph.add("FunctionNodeInvertMatrix", to_splats)[0]
    position = graph.add("GeometryNodeInputPosition")[0]
    size = graph.sample(grid, graph.read(CAGE_SIZE)[0], 0)
    _, deep, high = size.xyz()
    strides = graph.add("ShaderNodeCombineXYZ", deep * high, high, 1)[0]

    rest = graph.add("FunctionNodeTransformPoint", position, to_cage)[0]
    inside = rest.math("MAXIMUM", 0).math("MINIMUM", size - 1.001)
    corner = inside.math("FLOOR")
    first, shares = corner.dot(strides), (inside - corner).xyz()
    # Each round mixes along one axis, and adds the slope along it to what is mixed in the next.
    values = [
        [graph.sample(grid, position, first + strides.dot(offset))]
        for offset in product((0, 1), repeat=3)
    ]
    for share in reversed(shares):
        values = [
            [*((b - a) * share + a for a, b in zip(low, high, strict=True)), high[0] - low[0]]
            for low, high in zip(values[::2], values[1::2], strict=True)
        ]
    within, *slopes = values[0]
    slopes.reverse()

    axes = [
        combination(slopes, graph.add("FunctionNodeTransformDirection", axis, to_cage)[0])
        for axis in UNIT_AXES
    ]
    bent = within + combination(slopes, rest - inside)
    has_cage = deep.math("GREATER_THAN", 1)
    moved = graph.call(deform_splats(), geometry, has_cage, bent, *axes)[0]
    graph.output("Geometry", "Geometry", moved)


@group("Deform Splats")
def deform_splats(graph: Graph) -> None:
    """Move each splat to a position, and reshape it as the X, Y and Z axes around it move."""
    geometry, selection, position, *axes = graph.capture(
        graph.input("Geometry", "Geometry"),
        graph.input("Selection", "Bool", default_value=True, hide_value=True),
        graph.input("Position", "Vector", default_input="POSITION"),
        *(
            graph.input(f"{n} Axis", "Vector", default_value=v)
            for n, v in zip("XYZ", UNIT_AXES, strict=True)
        ),
    )
    geometry = graph.call(_turn_harmonics(), geometry, selection, *axes)[0]

    rotation, lengths = graph.read("rotation", "QUATERNION")[0], graph.read("scale")[0].xyz()
    own = (graph.add("FunctionNodeRotateVector", axis, rotation)[0] for axis in UNIT_AXES)
    a, b, c = (combination(axes, axis * length) for axis, length in zip(own, lengths, strict=True))
    for _ in range(3):  # Jacobi's method, which also sorts the axes by length
        a, b = graph.call(_square_up(), a, b)
        a, c = graph.call(_square_up(), a, c)
        b, c = graph.call(_square_up(), b, c)
    scale = graph.add("ShaderNodeCombineXYZ", *(axis.math("LENGTH") for axis in (a, b, c)))[0]
    geometry, scale, rotation = graph.capture(geometry, scale, _rotation(graph, a, b))
    geometry = graph.store(geometry, selection, "scale", scale, "FLOAT_VECTOR")
    geometry = graph.store(geometry, selection, "rotation", rotation, "QUATERNION")
    moved = graph.add("GeometryNodeSetPosition", geometry, selection, position)[0]
    graph.output("Geometry", "Geometry", moved)
    rest_nodes.add_to(graph)
    _add_normal_nodes(graph)


def migrate(tree: bpy.types.NodeTree) -> None:
    """Bring one of our groups up to date. It changes in place, since it may be linked."""
    if name_of(tree) == "Deform Splats" and not rest_nodes.are_in(tree):
        rest_nodes.add_to(graph := Graph(tree))
        _add_normal_nodes(graph)
        graph.lay_out()


def _add_normal_nodes(graph: Graph) -> None:
    """Have a finished Deform Splats turn trained normals too, just after it captures its inputs."""
    realize = next(n for n in graph.tree.nodes if n.bl_idname == "GeometryNodeRealizeInstances")
    fed = (link.to_node for link in realize.outputs[0].links)
    captured = next(
        node for node in fed if node.bl_idname == "GeometryNodeCaptureAttribute"
    ).outputs
    targets, geometry = [link.to_socket for link in captured[0].links], Value(graph, captured[0])
    selection, x, y, z = (Value(graph, captured[f"Value {index}"]) for index in (0, 2, 3, 4))
    duals = [y.cross(z), z.cross(x), x.cross(y)]
    for names in TRAINED_NORMALS:
        fields = [graph.read(name, "FLOAT") for name in names]
        normal = graph.add("ShaderNodeCombineXYZ", *(value for value, _exists in fields))[0]
        turned = (combination(duals, normal) * x.dot(duals[0]).math("SIGN")).math("NORMALIZE")
        changed, turned = graph.capture(geometry, turned * normal.math("LENGTH"))
        for name, value in zip(names, turned.xyz(), strict=True):
            changed = graph.store(changed, selection, name, value, "FLOAT")
        exists = graph.sample(geometry, fields[-1][1], 0, "BOOLEAN")
        geometry = graph.switch(exists, geometry, changed, "GEOMETRY")
    for socket in targets:
        graph.tree.links.new(geometry.socket, socket)


def colour_with_opacity(graph: Graph) -> Value:
    """A colour of the DC coefficients, with the opacity as its alpha."""
    *channels, alpha = graph.add(
        "FunctionNodeSeparateColor", graph.read(storage.BASE, "FLOAT_COLOR")[0]
    )
    opacity, exists = graph.read(storage.OPACITY, "FLOAT")
    alpha = alpha * graph.switch(exists, 1.0, opacity, "FLOAT")
    return graph.add("FunctionNodeCombineColor", *channels, alpha)[0]


def _rotation(graph: Graph, x: Value, y: Value) -> Value:
    axes = x.math("NORMALIZE"), y.math("NORMALIZE")
    return graph.add("FunctionNodeAxesToRotation", *axes, primary_axis="X", secondary_axis="Y")[0]


@group(".Splats Square Up")
def _square_up(graph: Graph) -> None:
    """Two perpendicular axes of the ellipse that two vectors span, the longer first."""
    a, b = graph.input("A", "Vector"), graph.input("B", "Vector")
    angle = (a.dot(b) * 2).math("ARCTAN2", a.dot(a) - b.dot(b)) * 0.5
    cosine, sine = angle.math("COSINE"), angle.math("SINE")
    graph.output("Long", "Vector", a * cosine + b * sine)
    graph.output("Short", "Vector", b * cosine - a * sine)


@group(".Splats Turn Harmonics")
def _turn_harmonics(graph: Graph) -> None:
    """Turn the view-dependent color as the X, Y and Z axes turn."""
    geometry, selection = graph.input("Geometry", "Geometry"), graph.input("Selection", "Bool")
    axes = [graph.input(f"{name} Axis", "Vector") for name in "XYZ"]
    # Newton's iteration finds the rotation nearest to the axes. A mirror also flips the odd bands.
    sign = axes[0].cross(axes[1]).dot(axes[2]).math("SIGN")
    x, y, z = (axis * sign for axis in axes)
    for _ in range(3):
        duals = y.cross(z), z.cross(x), x.cross(y)
        size = x.dot(duals[0]).math("POWER", 1 / 3)
        x, y, z = ((axis + dual / size) / size for axis, dual in zip((x, y, z), duals, strict=True))
    angles = graph.add("FunctionNodeRotationToEuler", _rotation(graph, x, y))[0]

    originals = [graph.read(storage.harmonic(index)) for index in range(_COUNT - 1)]
    turned = [value for value, _exists in originals]
    for angle in angles.xyz():
        turned = graph.call(_harmonics_step(), angle, *turned)
    for band in range(1, MAX_DEGREE + 1):
        indices = range(band * band - 1, (band + 1) ** 2 - 1)
        values = [turned[index] * sign if band % 2 else turned[index] for index in indices]
        changed, *values = graph.capture(geometry, *values)
        for index, value in zip(indices, values, strict=True):
            changed = graph.store(
                changed, selection, storage.harmonic(index), value, "FLOAT_VECTOR"
            )
        exists = graph.sample(geometry, originals[indices[-1]][1], 0, "BOOLEAN")
        geometry = graph.switch(exists, geometry, changed, "GEOMETRY")
    graph.output("Geometry", "Geometry", geometry)


@group(".Splats Harmonics Step")
def _harmonics_step(graph: Graph) -> None:
    """Cycle the axes and turn about Z. Three such steps turn about X, Y and Z."""
    angle = graph.input("Angle", "Float")
    given = [graph.input(f"Given {index}", "Vector") for index in range(_COUNT - 1)]
    cycled = [
        reduce(add, (value * factor for value, factor in zip(given, row, strict=True) if factor))
        for row in _cycling_matrix().round(7).tolist()
    ]
    for order in range(1, MAX_DEGREE + 1):
        cosine, sine = (angle * order).math("COSINE"), (angle * order).math("SINE")
        for band in range(order, MAX_DEGREE + 1):
            low, high = band * (band + 1) - 1 - order, band * (band + 1) - 1 + order
            a, b = cycled[low], cycled[high]
            cycled[low], cycled[high] = a * cosine + b * sine, b * cosine - a * sine
    for index, value in enumerate(cycled):
        graph.output(f"Turned {index}", "Vector", value)


def _cycling_matrix() -> np.ndarray:
    """What taking X to Z, Y to X and Z to Y does to the coefficients after DC."""
    triples, one_each = np.ones((_COUNT, 3)), np.eye(_COUNT)[..., None].repeat(3, axis=2)
    probes = Splats(triples, triples, np.ones((_COUNT, 4)), triples[:, 0], one_each)
    return transformed(probes, np.eye(4)[[1, 2, 0, 3]]).sh[1:, 1:, 0].T
