from dataclasses import replace

import f12
import numpy as np
import pytest
from scenery import add, needles, picture, splats_of
from support import look_at, psnr


def evaluated_splats(bpy, obj):
    return splats_of(obj.evaluated_get(bpy.context.evaluated_depsgraph_get()))


@pytest.mark.everyday("4-rotation0-scale0")
@pytest.mark.parametrize(
    ("degree", "rotation", "scale"),
    [
        (4, (0.7, -0.4, 1.9), (1.2, 1.2, 1.2)),
        (3, (0.3, np.pi / 2, 0), (1, -1, 1)),
        (0, (0.7, -0.4, 1.9), (1.5, 0.4, 1)),
    ],
)
def test_the_node_group_transforms_as_an_object_does(bpy, degree, rotation, scale):
    from gs_addon.blender.tools import graph, node_groups

    splats = needles(degree=degree)
    splats.scales[::3, 2] = 0  # discs
    obj = add(bpy, splats, location=(0.3, 0, 0.2), rotation_euler=rotation, scale=scale)
    expected = picture(bpy)
    obj.matrix_basis.identity()
    group = node_groups.transform_splats()
    graph.add_modifier(obj, group, Translation=(0.3, 0, 0.2), Rotation=rotation, Scale=scale)
    assert psnr(expected, picture(bpy)) > 55
    assert evaluated_splats(bpy, obj).degree == degree


def test_a_new_transform_modifier_changes_nothing(bpy):
    obj = add(bpy, needles())
    before = picture(bpy)
    bpy.ops.object.gaussian_splat_add_transform()
    assert obj.modifiers[0].node_group.name == "Transform Splats"
    assert psnr(before, picture(bpy)) > 60


def test_splats_bend_with_a_lattice_as_a_mesh_does(bpy):
    splats = replace(needles(), scales=np.tile((0.004, 0.0002, 0.0001), (300, 1)))
    obj = add(bpy, splats, rotation_euler=(0.5, 0, 0.3))
    lattice = bpy.data.objects.new("lattice", bpy.data.lattices.new("lattice"))
    lattice.data.points_w, lattice.scale = 3, (2, 2, 0.8)
    bpy.context.collection.objects.link(lattice)
    lattice.select_set(True)
    bpy.ops.object.gaussian_splat_follow()
    for point in lattice.data.points:
        x, y, z = point.co
        point.co_deform = (
            x * np.cos(z) - y * np.sin(z) + z * z / 3,
            x * np.sin(z) + y * np.cos(z),
            z,
        )

    from gs_addon.core.rotations import rotations_of

    def long_axes(splats):
        return rotations_of(splats.quats)[:, :, 0] * splats.scales[:, :1]

    mesh = bpy.data.objects.new("mesh", bpy.data.meshes.new("mesh"))
    mesh.data.from_pydata([*splats.means, *(splats.means + long_axes(splats))], [], [])
    mesh.matrix_world = obj.matrix_world
    mesh.modifiers.new("lattice", "LATTICE").object = lattice
    bpy.context.collection.objects.link(mesh)
    bent = mesh.evaluated_get(bpy.context.evaluated_depsgraph_get()).data.vertices
    centres, tips = np.array([vertex.co for vertex in bent]).reshape(2, -1, 3)

    result = evaluated_splats(bpy, obj)
    assert np.abs(centres - splats.means).max() > 0.3
    assert np.abs(result.means - centres).max() < 0.005
    errors = [
        np.linalg.norm(sign * long_axes(result) - (tips - centres), axis=1) for sign in (1, -1)
    ]
    assert np.min(errors, axis=0).max() < 0.1 * 0.004


def test_splats_turn_with_their_bone(bpy):
    obj = add(bpy, needles(degree=2), rotation_euler=(0.5, 0, 0.3))
    bpy.ops.object.armature_add()
    rig = bpy.context.object
    obj.select_set(True)
    bpy.ops.object.gaussian_splat_follow()
    bone = rig.pose.bones[0]
    bone.rotation_mode, bone.rotation_euler = "XYZ", (0.9, 0.4, 0)
    posed = picture(bpy)
    f12.stage(bpy, look_at((3, -5, 2)))
    assert psnr(posed, f12.render(bpy)[..., :3]) > 45
    obj.modifiers.clear()
    obj.matrix_world = bone.matrix @ bone.bone.matrix_local.inverted() @ obj.matrix_world
    assert psnr(posed, picture(bpy)) > 50
