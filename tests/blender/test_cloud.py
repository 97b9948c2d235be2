import numpy as np
import pytest
from scenery import read_splats
from support import random_splats


@pytest.mark.parametrize(("count", "degree"), [(0, 0), (1, 4), (50, 0), (50, 3)])
def test_an_object_holds_its_splats_and_leaves_nothing_else(bpy, count, degree):
    from gs_addon.blender import cloud

    splats = random_splats(count, degree)
    obj = cloud.new_object("capture", splats, bpy.context.collection)
    stored = read_splats(obj.data)
    for name in ("means", "scales", "quats", "opacities", "sh"):
        np.testing.assert_array_equal(getattr(stored, name), getattr(splats, name))
    assert (obj.name, obj.data.name) == ("capture", "capture")
    assert (len(bpy.data.objects), len(bpy.data.scenes), len(bpy.data.meshes)) == (1, 1, 0)


def test_linked_duplicates_and_collection_instances_share_one_cloud(bpy):
    from gs_addon.blender import cloud, evaluated

    collection = bpy.data.collections.new("captures")
    bpy.context.collection.children.link(collection)
    obj = cloud.new_object("capture", random_splats(), collection)
    collection.objects.link(obj.copy())
    instancer = bpy.data.objects.new("instancer", None)
    instancer.instance_type, instancer.instance_collection = "COLLECTION", collection
    bpy.context.collection.objects.link(instancer)

    found = [i for _, i, *_ in evaluated.Reader().instances(bpy.context.evaluated_depsgraph_get())]
    assert len(found) == 4
    assert len({id(instance.splats) for instance in found}) == 1


def test_replacing_splats_keeps_every_attribute_and_user(bpy):
    from gs_addon.blender import attributes, cloud

    obj = cloud.new_object("capture", random_splats(6), bpy.context.collection)
    twin = obj.copy()
    obj.data.materials.append(bpy.data.materials.new("paint"))
    others = {
        "uv": ("FLOAT2", np.arange(12).reshape(6, 2)),
        "spin": ("QUATERNION", random_splats(6).quats),
        ".selection": ("BOOLEAN", np.arange(6) % 2),
        "part": ("INT8", np.arange(6)),
    }
    for name, (data_type, values) in others.items():
        attributes.write(obj.data, name, data_type, values)
    cloud.replace_splats(obj, cloud.splats_of(obj)[2:])
    assert twin.data == obj.data and list(bpy.data.pointclouds) == [obj.data]
    assert (obj.data.name, obj.data.materials[0].name) == ("capture", "paint")
    np.testing.assert_array_equal(read_splats(obj.data).sh, random_splats(6).sh[2:])
    for name, (data_type, values) in others.items():
        assert obj.data.attributes[name].data_type == data_type
        np.testing.assert_array_equal(attributes.read(obj.data, name), values[2:])


def test_attributes_that_nodes_set_to_one_value(bpy):
    from gs_addon.blender import cloud

    obj = cloud.new_object("capture", random_splats(5000), bpy.context.collection)
    tree = bpy.data.node_groups.new("resize", "GeometryNodeTree")
    for side in ("INPUT", "OUTPUT"):
        tree.interface.new_socket("Geometry", in_out=side, socket_type="NodeSocketGeometry")
    kinds = ("NodeGroupInput", "GeometryNodeStoreNamedAttribute", "NodeGroupOutput")
    source, store, result = map(tree.nodes.new, kinds)
    store.data_type = "FLOAT_VECTOR"
    store.inputs["Name"].default_value, store.inputs["Value"].default_value = "scale", (1, 2, 3)
    tree.links.new(source.outputs[0], store.inputs[0])
    tree.links.new(store.outputs[0], result.inputs[0])
    obj.modifiers.new("resize", "NODES").node_group = tree
    data = obj.evaluated_get(bpy.context.evaluated_depsgraph_get()).data
    assert (read_splats(data).scales == (1, 2, 3)).all()
