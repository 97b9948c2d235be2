"""Our nodes in the user's compositor: a group after each picture, fed by a pass node.

A picture is an output that has the rendered scene, such as a Render Layers node's Image. A pass
node is a Render Layers node of the pass scene.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias, TypeGuard

import bpy
from bpy.types import CompositorNodeGroup, CompositorNodeRLayers

from ....compositing.snapshot import CATCHING, COLOR, HOLDOUT
from ... import compat
from .. import contents
from ..journal import undo_step
from . import group, links, pass_scene, trees

Layer: TypeAlias = tuple[bpy.types.Scene, str]  # a scene that is rendered, and its view layer

_MARK = "gaussian_splat_passes"  # on pass nodes, which can outlive their scene
# With more, `update_mattes` has to be called. Following each import would take quadratic time.
_MANY_OUTPUTS = 64


class Splice(NamedTuple):
    node: CompositorNodeGroup  # ours
    scene: bpy.types.Scene  # what is rendered into it
    layer: str


def splices(scene: bpy.types.Scene) -> Iterator[Splice]:
    for tree in trees.with_groups(trees.of(scene)):
        for node in _groups(tree):
            picture = _upstream(node.inputs["Image"])
            if picture and (layer := _layer_of(picture.node, scene)):
                yield Splice(node, *layer)


def pass_nodes(tree: bpy.types.NodeTree) -> list[CompositorNodeRLayers]:
    return [node for node in tree.nodes if _is_pass_node(node)]


def running_pass_nodes(scene: bpy.types.Scene) -> Iterator[CompositorNodeRLayers]:
    """Those that a render of the scene evaluates."""
    for tree in trees.with_groups(trees.running(scene)):
        for node in pass_nodes(tree):
            source = node.scene and pass_scene.source_of(node.scene)
            if source and node.layer in source.view_layers and not node.mute:
                yield node


def unspliced_layers(scene: bpy.types.Scene, count_light: bool) -> set[Layer]:
    """Those whose picture a render uses without our group, or with `count_light` a part of it."""
    if scene.gaussian_splat_render.removed:
        return set()
    if not trees.running(scene):
        return {(scene, layer.name) for layer in scene.view_layers}
    used = set()
    for node in (node for tree in trees.with_groups(trees.running(scene)) for node in tree.nodes):
        if (layer := _layer_of(node, scene)) and not node.mute:
            light = (s for s in node.outputs if count_light and _is_light_pass(s.name))
            used |= {layer for socket in (*_pictures(node), *light) if socket.is_linked}
    return used - {(each.scene, each.layer) for each in splices(scene)}


def _is_light_pass(name: str) -> bool:
    return name.startswith(("Combined_", "Emi")) or name.endswith(("Dir", "Direct"))


@undo_step
def splice(scene: bpy.types.Scene, known: bool = False, linked: bool = False) -> None:
    """Add what is missing, with `linked` also to trees from other files.

    `known` says that the scene has splats, wherever they come from.
    """
    trees.ensure(scene)
    first = (trees.running(scene) or trees.of(scene))[0]
    changed = [tree for tree in trees.with_groups(trees.of(scene)) if linked or tree.is_editable]
    for tree in changed:
        _restore_noted_links(tree)
        for node in list(tree.nodes):
            if isinstance(node, CompositorNodeRLayers) and not node.scene:
                node.scene = scene  # which Blender takes it to mean
            layer = _layer_of(node, scene)
            if layer and ((known and layer[0] == scene) or contents.has_splats(layer[0])):
                for picture in _pictures(node):
                    _splice_after(picture)
    for each in [each for each in splices(scene) if each.node.id_data in changed]:
        group.renew_if_broken(each.node.node_tree)
        passes = _feed(each)
        # 5.2 renders another scene only for a node that is in no group.
        if first in changed and not compat.HAS_COMPOSITOR_EFFECTS:
            _pass_node(first, passes.scene, each.layer, passes)
    note_links(scene)


def update_mattes(scene: bpy.types.Scene) -> None:
    for tree in trees.with_groups(trees.of(scene)):
        for node in pass_nodes(tree):
            if node.scene and pass_scene.source_of(node.scene) and node.layer:
                pass_scene.update_mattes(node)


def note_links(scene: bpy.types.Scene) -> None:
    for each in splices(scene):
        if each.node.id_data.is_editable:
            links.note(each.node, _upstream(each.node.inputs["Image"]))


def unsplice(scene: bpy.types.Scene) -> None:
    """Take our nodes out, and link the user's as they would be without them."""
    for tree in (tree for tree in trees.with_groups(trees.of(scene)) if tree.is_editable):
        for node in _groups(tree):
            picture = _upstream(node.inputs["Image"])
            for link in links.bypass(node, picture) if picture else ():
                tree.links.new(*link)
        for ours in (*_groups(tree), *pass_nodes(tree)):
            tree.nodes.remove(ours)
        _restore_noted_links(tree)
    trees.remove_if_unchanged(scene)
    group.remove_unused()


def _groups(tree: bpy.types.NodeTree) -> list[CompositorNodeGroup]:
    groups = (node for node in tree.nodes if isinstance(node, CompositorNodeGroup))
    return [node for node in groups if group.is_ours(node.node_tree)]


def _is_pass_node(node: bpy.types.Node) -> TypeGuard[CompositorNodeRLayers]:
    if not isinstance(node, CompositorNodeRLayers):
        return False
    return _MARK in node or pass_scene.is_pass_scene(node.scene)


def _pictures(node: bpy.types.Node) -> list[bpy.types.NodeSocket]:
    return [node.outputs[0], *(socket for socket in node.outputs if socket.name == "Noisy Image")]


def _upstream(socket: bpy.types.NodeSocket) -> Any:
    """The nearest output of a source of renders that leads to an input, or None."""
    waiting, seen = [socket], set()
    for each in waiting:
        for link in each.links:
            node = link.from_node
            if node.type in {"R_LAYERS", "GROUP_INPUT"}:
                return link.from_socket if link.from_socket in _pictures(node) else node.outputs[0]
            if node not in seen:
                seen.add(node)
                waiting.extend(node.inputs)
    return None


def _layer_of(node: bpy.types.Node, owner: bpy.types.Scene) -> Layer | None:
    """What a node of the owner's compositor gives the render of, if anything."""
    if node.type == "GROUP_INPUT" and node.outputs[0].type == "RGBA":
        # Any later effect gets the picture of the one before.
        is_first = node.id_data == (trees.running(owner) or trees.of(owner))[0]
        return (owner, owner.view_layers[0].name) if is_first else None
    if not isinstance(node, CompositorNodeRLayers) or not node.scene or _is_pass_node(node):
        return None
    layer = node.scene.view_layers.get(node.layer)
    return (node.scene, layer.name) if layer else None


def _restore_noted_links(tree: bpy.types.NodeTree) -> None:
    spliced = {_upstream(node.inputs["Image"]) for node in _groups(tree)}
    sources = [node for node in tree.nodes if node.type in {"R_LAYERS", "GROUP_INPUT"}]
    for picture in {picture for node in sources for picture in _pictures(node)} - spliced:
        links.restore_noted(picture)


def _splice_after(picture: bpy.types.NodeSocket) -> None:
    tree, source = picture.id_data, picture.node
    moved = {"Image": picture}
    if picture == source.outputs[0] and "Alpha" in source.outputs:
        moved["Alpha"] = source.outputs["Alpha"]
    node = next((n for n in _groups(tree) if _upstream(n.inputs["Image"]) == picture), None)
    if not any(s.is_linked for s in moved.values()) or (
        node and any(s.is_linked for s in node.outputs)
    ):
        return
    if not node:
        node = tree.nodes.new("CompositorNodeGroup")
        node.node_tree, node.label, node.select = group.ensure(), "Splats Over Scene", False
        node.width = 180
        _place(node, source.location_absolute.x + source.width + 60, source.location_absolute.y)
    for name, socket in moved.items():
        for target in [link.to_socket for link in socket.links if link.to_node != node]:
            tree.links.new(node.outputs[name], target)
    tree.links.new(picture, node.inputs["Image"])


def _feed(splice: Splice) -> CompositorNodeRLayers:
    """Link a group to the pass node of the layer that it is after, and give that node."""
    node, tree = splice.node, splice.node.id_data
    upstream = _upstream(node.inputs["Splats"])
    passes = upstream.node if upstream and _is_pass_node(upstream.node) else None
    scene = pass_scene.ensure(splice.scene, splice.layer, passes.scene if passes else None)
    if not passes:
        passes = _pass_node(tree, scene, splice.layer, _upstream(node.inputs["Image"]).node)
        for link in node.inputs["Splats"].links:
            tree.links.remove(link)
    # Only on a difference, since each assignment makes Blender update the tree.
    if (passes.scene, passes.layer) != (scene, splice.layer):
        passes.scene, passes.layer = scene, splice.layer
    if len(passes.outputs) < _MANY_OUTPUTS:
        pass_scene.update_mattes(passes)
    for link in node.inputs["Splat Color"].links:
        if link.from_node == passes and link.from_socket.name == COLOR:  # as 0.1 saved it
            tree.links.remove(link)
    for name, output in {"Splats": "Image", "Holdout": HOLDOUT, "Splat Color": CATCHING}.items():
        # The colour pass takes time, so it is linked only when there is a shadow to cast on it.
        needed = name != "Splat Color" or node.inputs["Shadow"].is_linked
        if needed and not node.inputs[name].is_linked:
            tree.links.new(passes.outputs[output], node.inputs[name])
    return passes


def _pass_node(
    tree: bpy.types.NodeTree, scene: bpy.types.Scene, layer: str, above: bpy.types.Node
) -> CompositorNodeRLayers:
    """The tree's node for a layer of a pass scene, or a new one."""
    node = next((n for n in pass_nodes(tree) if (n.scene, n.layer) == (scene, layer)), None)
    if not node:
        node = trees.add_render_layers(tree, scene)
        node.layer, node.label, node[_MARK] = layer, "Gaussian Splats", True
        node.select = node.show_preview = False
        _place(node, above.location_absolute.x, above.location_absolute.y - 460)
    return node


def _place(node: bpy.types.Node, x: float, y: float) -> None:
    """Put a node at this place, or below it where the user's nodes leave room."""
    others = (other for other in node.id_data.nodes if other != node and other.type != "FRAME")
    boxes = [(*other.location_absolute, other.width) for other in others]
    while any(-width < left - x < node.width and abs(top - y) < 260 for left, top, width in boxes):
        y -= 40
    node.location = x, y
