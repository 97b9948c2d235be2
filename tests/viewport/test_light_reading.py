"""What the viewport keeps of a scene's light is what it would read afresh, after any change."""

import f12
import lit_twin
import pytest
import twin


def summary(scene):
    return scene and (
        [
            (each.response, each.instance.object_to_world.tolist())
            for each in scene.captures.values()
        ],
        list(scene.lamps),
        list(scene.sky),
        [(m.mesh.digest, m.object_to_world.tolist(), m.opacity) for m in scene.meshes],
        list(scene.volumes),
    )


@pytest.fixture
def kept(bpy):
    from gs_addon.blender.evaluated import Reader
    from gs_addon.blender.lighting.live import LightReader

    reader = LightReader(clouds := Reader())

    def follow(_scene, depsgraph):
        clouds.forget_updated(depsgraph)
        reader.note_updates(depsgraph)

    events = bpy.app.handlers.depsgraph_update_post, bpy.app.handlers.frame_change_post
    [handlers.append(follow) for handlers in events]
    yield lambda: reader.scene(bpy.context.evaluated_depsgraph_get())
    [handlers.remove(follow) for handlers in events]


def test_every_change_is_followed(bpy, kept):
    from gs_addon.blender.evaluated import Reader
    from gs_addon.blender.lighting.live import LightReader

    scene = f12.stage(bpy)
    capture, lamp, mesh = (
        f12.add(bpy, lit_twin.sheet(5)),
        lit_twin.add_lamp(bpy, "POINT"),
        f12.panel(bpy),
    )
    for frame in (1, 2):
        capture.gaussian_splat.scene_light = frame - 1
        capture.gaussian_splat.keyframe_insert("scene_light", frame=frame)
    scene.frame_set(1)
    colour = scene.world.node_tree.nodes["Background"].inputs[0]
    fog, glass = (lit_twin.BLOCKERS[name](bpy) for name in ("box of fog", "tinted solid"))
    density = fog.active_material.node_tree.nodes["Volume Absorption"].inputs["Density"]
    for frame in (2, 3):
        density.default_value = frame
        density.keyframe_insert("default_value", frame=frame)
    emission = f12.nodes_of(bpy, lamp.data)["Emission"].inputs["Strength"]
    changes = [
        lambda: scene.frame_set(2),
        lambda: setattr(lamp.location, "x", 1),
        lambda: setattr(lamp.data, "energy", 3),
        lambda: setattr(emission, "default_value", 2),
        lambda: setattr(lamp, "location", glass.location),
        lambda: scene.frame_set(3),
        lambda: setattr(density, "default_value", 5),
        lambda: setattr(fog.location, "x", 1),
        lambda: setattr(fog.data.vertices[0].co, "x", 0),
        lambda: setattr(scene.render, "engine", "BLENDER_WORKBENCH"),
        lambda: setattr(lamp.data, "use_shadow", False),
        lambda: lamp.hide_set(True),
        lambda: setattr(mesh.location, "z", 1),
        lambda: setattr(mesh.data.vertices[0].co, "x", 3),
        lambda: setattr(mesh, "visible_shadow", False),
        lambda: setattr(capture.location, "y", 1),
        lambda: setattr(capture.gaussian_splat, "specular", 1),
        lambda: setattr(colour, "default_value", (1, 1, 0, 1)),
        lambda: twin.shade(bpy, scene.world, "VolumeScatter", "Volume", Color=(1, 0, 0, 1)),
        lambda: setattr(scene, "world", None),
        lambda: scene.frame_set(1),
    ]
    before = kept()
    for number, change in enumerate(changes):
        change()
        after, fresh = kept(), LightReader(Reader()).scene(bpy.context.evaluated_depsgraph_get())
        assert summary(before) != summary(after) == summary(fresh), number
        assert kept() is (before := after)
