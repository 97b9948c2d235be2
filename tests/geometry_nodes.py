def node_modifier(obj, node_type):
    """Give an object a Geometry Nodes modifier of one node, and return its tree."""
    import bpy

    tree = bpy.data.node_groups.new("nodes", "GeometryNodeTree")
    for side in ("INPUT", "OUTPUT"):
        tree.interface.new_socket("Geometry", in_out=side, socket_type="NodeSocketGeometry")
    source, node, sink = map(tree.nodes.new, ("NodeGroupInput", node_type, "NodeGroupOutput"))
    tree.links.new(source.outputs[0], node.inputs[0])
    tree.links.new(node.outputs[0], sink.inputs[0])
    obj.modifiers.new("nodes", "NODES").node_group = tree
    return tree
