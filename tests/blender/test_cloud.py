import numpy as np
import pytest
from support import random_splats


@pytest.mark.parametrize(("count", "degree"), [(0, 0), (1, 4), (50, 0), (50, 3)])
def test_an_object_holds_its_splats_and_leaves_nothing_else(bpy, count, degree):
    from gs_addon.blender import cloud

    splats = random_splats(count, degree)
    obj = cloud.new_object("capture", splats, bpy.context.collection)
    stored = cloud.read_splats(obj.data)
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

    found = [i for _, i in evaluated.Reader().instances(bpy.context.evaluated_depsgraph_get())]
    assert len(found) == 4
    assert len({id(instance.splats) for instance in found}) == 1
