"""Changes the number of points in a cloud."""

import bpy

from . import attributes, compat
from .registry import no_handlers


def clear(cloud: bpy.types.PointCloud, count: int) -> None:
    """Give a cloud that no object uses this many points, with no attributes but positions."""
    for name in [each.name for each in cloud.attributes if not each.is_required]:
        attributes.remove(cloud, name)
    if compat.HAS_POINT_CLOUD_RESIZE:
        cloud.resize(count)
    elif count != len(cloud.points):
        _resize_by_modifier(cloud, count)


def _resize_by_modifier(cloud: bpy.types.PointCloud, count: int) -> None:
    """Blender 4.5 has no other way. A scene of its own keeps the user's mode out of it."""
    tree = bpy.data.node_groups.new(cloud.name, "GeometryNodeTree")
    tree.interface.new_socket("Geometry", in_out="OUTPUT", socket_type="NodeSocketGeometry")
    points, output = map(tree.nodes.new, ("GeometryNodePoints", "NodeGroupOutput"))
    points.inputs["Count"].default_value = count
    tree.links.new(points.outputs[0], output.inputs[0])
    obj, scene = bpy.data.objects.new(cloud.name, cloud), bpy.data.scenes.new(cloud.name)
    materials = list(cloud.materials)
    scene.collection.objects.link(obj)
    modifier = obj.modifiers.new("Points", "NODES")
    modifier.node_group = tree
    try:
        with (
            no_handlers("depsgraph_"),  # one of which may be our caller
            bpy.context.temp_override(
                scene=scene, view_layer=scene.view_layers[0], object=obj, edit_object=None
            ),
        ):
            bpy.ops.object.modifier_apply(modifier=modifier.name)
    finally:
        bpy.data.batch_remove([obj, tree, scene])
    cloud.materials.clear()
    for material in materials:
        cloud.materials.append(material)
