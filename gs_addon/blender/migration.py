"""Brings what earlier releases stored up to `storage.FORMAT_VERSION`, as it is opened or imported.

Linked data is changed in memory only, each time that it is loaded.

Format 1 kept colour and opacity in one colour attribute, had no rest state, and cropped splats
after their modifiers. It kept the Ray Visibility off, and had a switch of its own for all rays.
Its Catch Shadows was a second scene, whose render the compositor multiplied the splats by.
"""

import bpy

from . import (
    attributes,
    compat,
    library_colours,
    native_colours,
    ownership,
    storage,
)
from .fade import measure_fade
from .registry import Registry
from .render.compositor import group, trees
from .reporting import announce
from .tools import node_groups
from .tools.graph import Graph, Value

_VERSION = "gaussian_splat_format"  # a custom property of node trees that use `storage.BASE`
_SHADOWS = "gaussian_splat_shadows"  # a custom property of that second scene and its catchers


def _migrate_shadows() -> None:
    """Turn each shadow catcher into its capture's Catch Shadows, and delete their scenes."""
    for catcher in [obj for obj in bpy.data.objects if _SHADOWS in obj]:
        if capture := catcher.parent:
            capture.gaussian_splat.catch_shadows = 1
            capture.gaussian_splat.catch_captures = False
        if capture and catcher.is_editable and not capture.is_editable:
            catcher.use_fake_user = True  # a linked capture has to be told each time
        else:
            bpy.data.objects.remove(catcher)
    for second in [scene for scene in bpy.data.scenes if _SHADOWS in scene]:
        for tree in trees.with_groups([t for scene in bpy.data.scenes for t in trees.of(scene)]):
            for node in [n for n in tree.nodes if getattr(n, "scene", None) == second]:
                _unlink_shadow_inputs(node)
                tree.nodes.remove(node)
        if all(_SHADOWS in obj or len(obj.users_scene) > 1 for obj in second.objects):
            bpy.data.scenes.remove(second)
        else:  # it has objects of the user's
            del second[_SHADOWS]


def _unlink_shadow_inputs(source: bpy.types.Node) -> None:
    """Of our groups that a node feeds, through any of the user's."""
    nodes = [source]
    for node in nodes:
        for link in [link for socket in node.outputs for link in socket.links]:
            target = link.to_node
            if group.is_ours(getattr(target, "node_tree", None)):
                for name in ("Shadow", "Splat Color") if link.to_socket.name == "Shadow" else ():
                    for each in target.inputs[name].links:
                        source.id_data.links.remove(each)
            elif target not in nodes:
                nodes.append(target)


def _migrate_cloud(cloud: bpy.types.PointCloud) -> None:
    if native_colours.are_lost(cloud):
        native_colours.from_native(cloud)
    if not storage.holds_splats(cloud):
        return
    native_colours.match_type(cloud)
    if not storage.has_rest(cloud):
        storage.mark_rest(cloud)
        cloud.update_tag()


def _migrate_object(obj: bpy.types.Object) -> None:
    settings = obj.gaussian_splat
    measure_fade(obj)
    settings.even_fade = settings.opacity == 1 and not obj.animation_data  # where that is unseen
    for crop in settings.crops:
        crop.after_modifiers = bool(obj.modifiers)
        crop.is_own = bool(crop.object) and crop.object.parent == obj
    if settings.renderer == "ADDON" and obj.type == "POINTCLOUD":
        lights_scene = bool(obj.gaussian_splat_render.get("light_scene"))
        for name in ownership.RAY_SWITCHES:
            setattr(obj, name, lights_scene or name == "visible_camera")
    elif settings.renderer == "ADDON":
        for name, value in ownership.own_visibility(obj).items():
            setattr(obj, name, value)
    settings.format_version = storage.FORMAT_VERSION
    if obj.type != "POINTCLOUD" and settings.renderer == "ADDON":  # converted, and left invisible
        settings.renderer = "BLENDER"


def _has_lost_its_type(data: bpy.types.ID | None) -> bool:
    """An older Blender saves a cloud of Blender's own splats as plain points."""
    return compat.HAS_NATIVE_SPLATS and storage.holds_splats(data) and not compat.is_native(data)


def _colour_nodes(tree: bpy.types.NodeTree) -> list[bpy.types.Node]:
    """Those that read or store `storage.BASE` as a colour."""
    kinds = bpy.types.GeometryNodeInputNamedAttribute, bpy.types.GeometryNodeStoreNamedAttribute
    named = (n for n in tree.nodes if isinstance(n, kinds) and n.data_type == "FLOAT_COLOR")
    return [node for node in named if node.inputs["Name"].default_value == storage.BASE]


def _migrate_tree(tree: bpy.types.NodeTree) -> None:
    """Let nodes that take alpha for opacity go on doing so."""
    nodes = _colour_nodes(tree)
    for node in nodes:
        graph, before = Graph(tree), set(tree.nodes)
        colour = node_groups.colour_with_opacity(graph)
        if node.bl_idname == "GeometryNodeInputNamedAttribute":
            graph.relink(node.outputs["Attribute"], colour)
        elif node.inputs["Geometry"].links:
            geometry = Value(graph, node.inputs["Geometry"].links[0].from_socket)
            geometry = graph.store(geometry, None, storage.BASE, colour, "FLOAT_COLOR")
            geometry = graph.add("GeometryNodeRemoveAttribute", geometry, Name=storage.OPACITY)[0]
            tree.links.new(geometry.socket, node.inputs["Geometry"])
        for index, added in enumerate(each for each in tree.nodes if each not in before):
            added.hide, added.select = True, False
            added.location = node.location_absolute.x, node.location_absolute.y - 200 - 35 * index
    if nodes:
        tree[_VERSION] = storage.FORMAT_VERSION


def migrate(origins: dict[bpy.types.ID, tuple[str, str]]) -> None:
    """Migrate all that needs it. `origins` has the file and the old name of appended data."""
    if not bpy.data.pointclouds:
        return
    ours = [obj for obj in bpy.data.objects if obj.gaussian_splat.format_version]
    newer = {obj.data for obj in ours if storage.is_newer(obj)}
    clouds = [cloud for cloud in bpy.data.pointclouds if cloud not in newer]
    for cloud, colours in library_colours.as_saved(clouds, origins).items():
        attributes.write(cloud, storage.BASE, "FLOAT_COLOR", colours)
    for cloud in clouds:
        _migrate_cloud(cloud)
    for obj in bpy.data.objects:
        settings = obj.gaussian_splat
        is_used = settings.format_version or settings.renderer == "ADDON"
        if is_used and settings.format_version < storage.FORMAT_VERSION:
            _migrate_object(obj)
        if is_used and settings.renderer == "BLENDER" and _has_lost_its_type(obj.data):
            ownership.apply(obj)
    if ours and not newer:
        _migrate_shadows()
        _migrate_trees(
            [
                tree
                for tree in bpy.data.node_groups
                if not origins or tree.library or tree in origins
            ]
        )


def _migrate_trees(trees: list[bpy.types.NodeTree]) -> None:
    for tree in trees:
        if tree.type == "GEOMETRY" and _VERSION not in tree:
            node_groups.migrate(tree)
            _migrate_tree(tree)


def _announce_newer(objects: list[bpy.types.Object]) -> None:
    if names := [obj.name for obj in objects if storage.is_newer(obj)]:
        announce(
            f'"{names[0]}" was saved by a newer version of Gaussian Splats. This one leaves it as '
            "it is, and may not show it rightly. Please update the add-on"
        )


def _loaded(*_args: object) -> None:
    migrate({})
    _announce_newer(list(bpy.data.objects))


def _imported(context: bpy.types.BlendImportContext) -> None:
    origins = {
        item.id: (bpy.path.abspath(item.source_library.filepath), item.name)
        for item in context.import_items
        if item.id and item.source_library
    }
    if origins:
        migrate(origins)
        _announce_newer([block for block in origins if isinstance(block, bpy.types.Object)])


def _before_update(*_args: object) -> None:
    """No handler tells of a library that is reloaded or relocated."""
    if bpy.data.libraries and any(
        cloud.library
        and storage.type_of(cloud, storage.BASE) == "FLOAT_COLOR"
        and storage.holds_splats(cloud)
        for cloud in bpy.data.pointclouds
    ):
        migrate(
            {
                cloud: (bpy.path.abspath(cloud.library.filepath), cloud.name)
                for cloud in bpy.data.pointclouds
                if cloud.library
            }
        )


def _before_saving(*_args: object) -> None:
    """Ready the file for Blender 4.5, and mark new trees, which would be taken for old ones."""
    for cloud in bpy.data.pointclouds:
        if cloud.is_editable:
            native_colours.refresh_copies(cloud)
    if bpy.data.pointclouds and any(obj.gaussian_splat.format_version for obj in bpy.data.objects):
        for tree in bpy.data.node_groups:
            if tree.is_editable and _VERSION not in tree and _colour_nodes(tree):
                tree[_VERSION] = storage.FORMAT_VERSION


def register(registry: Registry) -> None:
    """Before the parts that read captures when a file is loaded."""
    registry.add_file_handler(_loaded)
    registry.add_handlers(
        blend_import_post=_imported,
        depsgraph_update_pre=_before_update,
        save_pre=_before_saving,
    )
