"""Changes the user's settings and nodes for the length of a render, all through the `Journal`."""

from contextlib import ExitStack
from dataclasses import dataclass, field

import bpy

from ...core.errors import SplatError
from .. import compat, native_colours, registry, storage
from ..stand_ins import store
from . import contents, layer_setup, surroundings
from .compositor import group, links, pass_scene, splicing, trees
from .compositor.splicing import Layer
from .journal import Journal, undo_step
from .layer_job import Stage
from .layer_setup import LayerSetup


@dataclass
class Plan:
    wanted: dict[Layer, set[str]] = field(
        default_factory=dict
    )  # the passes of ours that nodes read
    setups: dict[Layer, LayerSetup] = field(default_factory=dict)  # of each layer that gets splats
    stages: dict[bpy.types.Scene, Stage] = field(default_factory=dict)


def are_needed(scene: bpy.types.Scene) -> bool:
    rendered = {scene, *trees.scenes_read(scene)}
    has_splats = any(pass_scene.is_pass_scene(s) or contents.has_splats(s) for s in rendered)
    return has_splats and not scene.gaussian_splat_render.removed


def apply(journal: Journal, scene: bpy.types.Scene) -> Plan:
    """Make a scene ready to render."""
    _splice(journal, scene)
    if not trees.has_own_nodes(scene):  # ours alone must not need a GPU, which a farm may lack
        journal.set(scene.render, "compositor_device", "CPU")
    if not trees.running(scene):
        _run_only_our_nodes(journal, scene)
    _show_a_rendered_layer(journal, scene)
    for node in group.idle_nodes([each.node for each in splicing.splices(scene)]):
        journal.set(node, "mute", True)
    for other in trees.scenes_read(scene):
        if not trees.of(other):  # `blender -b` 4.5 crashes on these, if 5.x has made them
            journal.set(other.render, "compositor_device", "CPU")

    plan = Plan()
    wanted = plan.wanted
    for node in splicing.running_pass_nodes(scene):
        linked = (socket.name for socket in node.outputs if socket.is_linked)
        wanted.setdefault((pass_scene.source_of(node.scene), node.layer), set()).update(linked)
    for source in {source for source, _ in wanted}:
        _prepare_captures(journal, source)
        _prepare_layers(journal, source, plan)
    for each in {node.scene for node in splicing.running_pass_nodes(scene)}:
        source = pass_scene.source_of(each)
        pass_scene.follow(each, {layer for other, layer in wanted if other == source})
        with registry.no_handlers("frame_change_"):
            each.frame_set(source.frame_current)  # for `pass_scene.evaluated_source`
    return plan


def _splice(journal: Journal, scene: bpy.types.Scene) -> None:
    """Add the nodes that are missing. A linked tree cannot keep them."""
    if not (scene.is_editable or trees.of(scene)):
        raise SplatError(f'Open the file of the linked scene "{scene.name}", and save it again')
    with ExitStack() as stack:
        for tree in trees.with_groups(trees.of(scene)):
            if not tree.is_editable:
                stack.enter_context(links.journaled(journal, tree))
        splicing.splice(scene, linked=True)
    splicing.update_mattes(scene)


def _run_only_our_nodes(journal: Journal, scene: bpy.types.Scene) -> None:
    """Turn compositing on, with none of the nodes that the user turned it off for."""
    tree = trees.of(scene)[0]
    for owner, name in trees.switches(scene):
        journal.set(owner, name, True)
    for owner, _ in trees.slots(scene)[1:]:
        journal.set(owner, "enable_for_render", False)
    for node in (node for each in trees.with_groups([tree]) for node in each.nodes):
        if node.type in {"OUTPUT_FILE", "VIEWER"}:
            journal.set(node, "mute", True)
    with links.journaled(journal, tree):
        nodes = (each.node for each in splicing.splices(scene) if each.scene == scene)
        ours = [node for node in nodes if node.id_data == tree]
        output = trees.output_of(tree) or tree.nodes.new(trees.OUTPUT)
        source = ours[0] if ours else trees.add_render_layers(tree, scene)
        tree.links.new(source.outputs["Image"], output.inputs[0])
        if not ours:
            splicing.splice(scene, linked=True)


def _show_a_rendered_layer(journal: Journal, scene: bpy.types.Scene) -> None:
    """Without a compositor Blender shows a layer that it rendered, so our own tree must too."""
    nodes = (node for tree in trees.running(scene) if trees.is_made(tree) for node in tree.nodes)
    readers = (node for node in nodes if isinstance(node, bpy.types.CompositorNodeRLayers))
    sources = [node for node in readers if not pass_scene.is_pass_scene(node.scene)]
    rendered = [layer.name for layer in scene.view_layers if layer.use]
    if scene.render.use_single_layer and bpy.context.scene == scene:
        rendered = [bpy.context.view_layer.name]
    if [n.scene for n in sources] == [scene] and rendered and sources[0].layer not in rendered:
        journal.on_undo(splicing.splice, scene, False, True)
        journal.set(sources[0], "layer", rendered[0])
        splicing.splice(scene, linked=True)


def _prepare_layers(journal: Journal, scene: bpy.types.Scene, plan: Plan) -> None:
    has_others, engine = surroundings.may_have_any(scene), scene.render.engine
    setups = {
        (scene, layer.name): layer_setup.set_up(
            journal, layer, (scene, layer.name) in plan.wanted, has_others
        )
        for layer in list(scene.view_layers)
    }
    plan.setups |= setups
    is_lit = engine == "CYCLES" or "EEVEE" in engine
    if (has_others and is_lit) or any(each.sheets for each in setups.values()):
        stage = plan.stages[scene] = Stage(scene)
        journal.on_undo(remove_stand_ins, scene, stage.store.owner)
        for layer in scene.view_layers:
            layer_setup.keep_lines_off(journal, layer, stage.store.collection)
    if registry.has_foreign_handlers("frame_change_post"):  # see `late_changes`
        journal.set(scene.render, "use_persistent_data", False)


@undo_step
def remove_stand_ins(_scene: bpy.types.Scene, owner: str) -> None:
    store.remove(owner)


def _prepare_captures(journal: Journal, scene: bpy.types.Scene) -> None:
    for obj in contents.splat_objects(scene):
        # Blender does not animate what is left out of the render, and an empty shows nothing.
        for shape in (crop.object for crop in obj.gaussian_splat.crops):
            if shape and shape.type == "EMPTY" and shape.instance_type == "NONE":
                journal.set(shape, "hide_render", False)
        if compat.is_native(obj.data):
            journal.on_undo(set_cloud_type, obj.data, obj.data.type)
            set_cloud_type(obj.data, "POINTS")


@undo_step
def set_cloud_type(cloud: bpy.types.PointCloud, kind: str) -> None:
    cloud.type = kind
    if storage.holds_splats(cloud):
        native_colours.match_type(cloud)
