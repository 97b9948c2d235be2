"""Builds Geometry Nodes groups from Python expressions."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from graphlib import TopologicalSorter
from typing import Any, cast

import bpy

UNIT_AXES = ((1, 0, 0), (0, 1, 0), (0, 0, 1))
_MARK = "gaussian_splat_group"  # a custom property with the group's own name


class Value:
    """An output socket. Arithmetic on it adds nodes."""

    def __init__(self, graph: Graph, socket: bpy.types.NodeSocket) -> None:
        self.graph, self.socket = graph, socket

    def math(self, operation: str, *others: Any) -> Value:
        operands = (self, *others)
        is_vector = any(isinstance(o, Value) and o.socket.type == "VECTOR" for o in operands)
        kind = "ShaderNodeVectorMath" if is_vector else "ShaderNodeMath"
        return self.graph.add(kind, *operands, operation=operation)[0]

    def __add__(self, other: Any) -> Value:
        return self.math("ADD", other)

    def __sub__(self, other: Any) -> Value:
        return self.math("SUBTRACT", other)

    def __mul__(self, other: Any) -> Value:
        return self.math("MULTIPLY", other)

    def __truediv__(self, other: Any) -> Value:
        return self.math("DIVIDE", other)

    def dot(self, other: Any) -> Value:
        return self.math("DOT_PRODUCT", other)

    def cross(self, other: Value) -> Value:
        return self.math("CROSS_PRODUCT", other)

    def clamped(self) -> Value:
        return self.math("MAXIMUM", 0).math("MINIMUM", 1)

    def ramp(self, start: float, end: float) -> Value:
        """0 at one value and 1 at another, and no further."""
        return ((self - start) / (end - start)).clamped()

    def xyz(self) -> list[Value]:
        return self.graph.add("ShaderNodeSeparateXYZ", self)


def combination(axes: list[Value], amounts: Value) -> Value:
    """The sum of three axes, each times a component of a vector."""
    x, y, z = (axis * amount for axis, amount in zip(axes, amounts.xyz(), strict=True))
    return x + y + z


class Graph:
    def __init__(self, tree: bpy.types.NodeTree) -> None:
        self.tree = cast(bpy.types.GeometryNodeTree, tree)

    def end(self, kind: str) -> bpy.types.Node:
        """The tree's NodeGroupInput or NodeGroupOutput."""
        return next(
            (n for n in self.tree.nodes if n.bl_idname == kind), None
        ) or self.tree.nodes.new(kind)

    def relink(self, old: bpy.types.NodeSocket, new: Value) -> None:
        """Feed from a new value all that an output feeds."""
        for target in [link.to_socket for link in old.links]:
            self.tree.links.new(new.socket, target)

    def input(self, name: str, kind: str, **settings: Any) -> Value:
        socket = self.tree.interface.new_socket(name, socket_type=f"NodeSocket{kind}")
        for key, value in settings.items():
            setattr(socket, key, value)
        return Value(self, self.end("NodeGroupInput").outputs[name])

    def factor(self, name: str, default: float, description: str = "") -> Value:
        """An input from 0 to 1."""
        limits = {"min_value": 0, "max_value": 1, "subtype": "FACTOR"}
        return self.input(name, "Float", default_value=default, description=description, **limits)

    def vector(self, x: float, y: float, z: float) -> Value:
        return self.add("FunctionNodeInputVector", vector=(x, y, z))[0]

    def output(self, name: str, kind: str, value: Value) -> None:
        self.tree.interface.new_socket(name, in_out="OUTPUT", socket_type=f"NodeSocket{kind}")
        self.tree.links.new(value.socket, self.end("NodeGroupOutput").inputs[name])

    def add(self, kind: str, *inputs: Any, **options: Any) -> list[Value]:
        """A node's outputs. None leaves an input alone. Capitalised options name inputs."""
        node = self.tree.nodes.new(kind)
        named = {key: options.pop(key) for key in list(options) if key[0].isupper()}
        for key, value in options.items():
            setattr(node, key, value)
        for socket, value in zip([s for s in node.inputs if s.enabled], inputs, strict=False):
            self._feed(socket, value)
        for key, value in named.items():
            self._feed(node.inputs[key.replace("_", " ")], value)
        return [Value(self, socket) for socket in node.outputs if socket.enabled]

    def call(self, group: bpy.types.NodeTree, *inputs: Any) -> list[Value]:
        return self.add("GeometryNodeGroup", *inputs, node_tree=group)

    def read(self, name: str, data_type: str = "FLOAT_VECTOR") -> list[Value]:
        """An attribute, and whether it exists."""
        return self.add("GeometryNodeInputNamedAttribute", name, data_type=data_type)

    def store(self, geometry: Value, selection: Any, name: str, value: Value, kind: str) -> Value:
        node = "GeometryNodeStoreNamedAttribute"
        return self.add(node, geometry, selection, name, value, data_type=kind)[0]

    def sample(
        self, geometry: Value, value: Value, index: Any, kind: str = "FLOAT_VECTOR", **options: str
    ) -> Value:
        return self.add(
            "GeometryNodeSampleIndex", geometry, value, index, data_type=kind, **options
        )[0]

    def switch(self, condition: Value, if_false: Any, if_true: Any, kind: str = "VECTOR") -> Value:
        return self.add("GeometryNodeSwitch", condition, if_false, if_true, input_type=kind)[0]

    def capture(self, geometry: Value, *values: Value) -> list[Value]:
        """The geometry, and then the values as they are on it now."""
        node = self.tree.nodes.new("GeometryNodeCaptureAttribute")
        self._feed(node.inputs[0], geometry)
        for index, value in enumerate(values):
            kind = value.socket.type.replace("VALUE", "FLOAT")
            self._feed(node.inputs[node.capture_items.new(kind, f"Value {index}").name], value)
        names = ["Geometry", *(item.name for item in node.capture_items)]
        return [Value(self, node.outputs[name]) for name in names]

    def _feed(self, socket: bpy.types.NodeSocket, value: Any) -> None:
        if isinstance(value, Value):
            self.tree.links.new(value.socket, socket)
        elif socket.type == "VECTOR" and isinstance(value, int | float):
            socket.default_value = (value,) * 3
        elif value is not None:
            socket.default_value = value

    def lay_out(self) -> None:
        """In columns, each node to the right of all that feed it."""
        columns = dict.fromkeys(self.tree.nodes, 0)
        feeders = defaultdict(list)
        for link in self.tree.links:
            feeders[link.to_node].append(link.from_node)
        for node in TopologicalSorter(feeders).static_order():
            columns[node] = max(
                (columns[feeder] + 1 for feeder in feeders.get(node, ())), default=0
            )
        rows: Counter[int] = Counter()
        places = []
        for column in columns.values():
            places += [200 * column, -220 * rows[column]]
            rows[column] += 1
        # Setting them one by one would have Blender update the whole tree for each node.
        self.tree.nodes.foreach_set("location", places)
        self.tree.nodes.foreach_set("select", [False] * len(columns))


def name_of(tree: bpy.types.NodeTree) -> str | None:
    """Which of our groups a tree is, whatever the user calls it."""
    return tree.get(_MARK)


@dataclass(frozen=True)
class Group:
    """One of our node groups. Calling it gives the file's copy, which is built if there is none."""

    name: str
    fill: Callable[[Graph], None]

    @property
    def description(self) -> str:
        return (self.fill.__doc__ or "").rstrip(".")

    def __call__(self) -> bpy.types.NodeTree:
        for tree in bpy.data.node_groups:
            if name_of(tree) == self.name:
                return tree
        graph = Graph(bpy.data.node_groups.new(self.name, "GeometryNodeTree"))
        graph.tree[_MARK], graph.tree.description = self.name, self.description
        self.fill(graph)
        graph.lay_out()
        return graph.tree


def group(name: str) -> Callable[[Callable[[Graph], None]], Group]:
    """Turns a function that fills a graph into a `Group`."""
    return lambda fill: Group(name, fill)


def add_modifier(
    obj: bpy.types.Object, tree: bpy.types.NodeTree, **inputs: Any
) -> bpy.types.NodesModifier:
    modifier = obj.modifiers.new(tree.name, "NODES")
    modifier.node_group = tree
    for name, value in inputs.items():
        set_input(modifier, name, value)
    return modifier


def _identifier(modifier: bpy.types.NodesModifier, name: str) -> str:
    items = modifier.node_group.interface.items_tree if modifier.node_group else ()
    sockets = (item for item in items if item.item_type == "SOCKET")
    return next((socket.identifier for socket in sockets if socket.name == name), "")


def get_input(modifier: bpy.types.NodesModifier, name: str) -> Any:
    """The value of a modifier's input, or None if it has none of this name."""
    identifier = _identifier(modifier, name)
    if hasattr(modifier, "properties"):  # from Blender 5.2
        return getattr(getattr(modifier.properties.inputs, identifier, None), "value", None)
    return modifier.get(identifier)


def set_input(modifier: bpy.types.NodesModifier, name: str, value: Any) -> None:
    identifier = _identifier(modifier, name)
    if hasattr(modifier, "properties"):
        getattr(modifier.properties.inputs, identifier).value = value
    else:
        modifier[identifier] = value
    modifier.node_group = modifier.node_group  # so that Blender follows another object
    modifier.id_data.update_tag()
