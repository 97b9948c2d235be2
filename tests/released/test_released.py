"""What a release has saved opens whole in every later one, and survives without the add-on."""

import shutil
from pathlib import Path

import f12
import numpy as np
import pytest
from scenery import splats_of
from support import psnr, random_splats, read_png

import gs_addon


@pytest.fixture
def blend(tmp_path):
    """A copy, so that the sequence must find its frames in another folder."""
    return str(shutil.copytree(Path(__file__).parent, tmp_path / "moved") / "format-1.blend")


def values(owner, names):
    return [getattr(owner, name) for name in names.split()]


def assert_whole(bpy):
    from gs_addon.blender import selection
    from gs_addon.blender.render import compositors
    from gs_addon.blender.tools import proxy, shadows

    scene, objects = bpy.context.scene, bpy.data.objects
    obj, made = objects["Capture"], random_splats(150, 2, size=0.12)
    splats, look = splats_of(obj), obj.gaussian_splat
    for name in ("means", "scales", "quats", "opacities", "sh"):
        np.testing.assert_array_equal(getattr(splats, name), getattr(made, name))
    assert splats.origin == (4e5, 5e6, 0) and list(splats.extras["label"]) == list(range(150))
    assert values(look, "format_version renderer filter display") == [1, "ADDON", "MIP", "RINGS"]
    assert values(look, "size degree exposure saturation") == [1.25, 1, 0.5, 1.5]
    assert tuple(look.tint) == (1, 0.5, 0.25)
    for frame, opacity in ((1, 0.25), (2, 0.75)):
        scene.frame_set(frame)
        assert look.opacity == opacity
    (crop,) = look.crops
    assert values(crop, "object shape keep") == [objects["Capture Crop"], "SPHERE", "OUTSIDE"]
    np.testing.assert_array_equal(selection.get(obj), made.opacities >= 0.5)
    assert [modifier.node_group.name for modifier in obj.modifiers] == ["Transform Splats"]

    sequence = objects["Sequence"].gaussian_splat_sequence
    assert values(sequence, "directory frame_start speed loop") == ["//frames", -4, 0.5, True]
    assert sequence.files.keys() == ["take_1.ply", "take_2.ply"]
    assert objects["Sequence"].gaussian_splat_render.light_scene
    floor = objects["Floor"]
    assert shadows.catcher_of(floor, scene).data == proxy.proxy_of(floor).data
    settings = scene.gaussian_splat_render
    assert values(settings, "order supersampling max_blur_samples") == ["PIXELS", 2, 16]
    assert values(scene.gaussian_splat_view, "use_adaptive_quality frame_rate") == [False, 30]

    expected = read_png(Path(__file__).with_name("format-1.png"))
    assert psnr(f12.render(bpy)[..., :3], expected) > 40
    # The stored helper and nodes have served, and no second set was made.
    (tree,) = compositors.trees(scene)
    assert (len(bpy.data.scenes), len(tree.nodes)) == (3, 6)
    assert tree.nodes["Darker"].inputs["Image"].links[0].from_node.type == "GROUP"


def test_format_1_opens_whole(bpy, blend):
    bpy.ops.wm.open_mainfile(filepath=blend)
    assert_whole(bpy)


def test_a_file_renders_and_saves_without_the_addon_and_loses_nothing(bpy, blend):
    bpy.ops.wm.open_mainfile(filepath=blend)
    bpy.ops.wm.save_mainfile()
    gs_addon.unregister()
    try:
        bpy.ops.wm.open_mainfile(filepath=blend)
        composited = f12.render(bpy)
        bpy.data.orphans_purge(do_recursive=True)
        bpy.ops.wm.save_mainfile()
        bpy.context.scene.render.use_compositing = False
        plain = f12.render(bpy, exr=True)[..., :3]
    finally:
        gs_addon.register()
    assert np.abs(f12.linear(composited[..., :3]) - plain * 2**-0.5).max() < 0.01
    assert plain[..., 2].max() > 0.7  # the blue mesh
    bpy.ops.wm.open_mainfile(filepath=blend)
    assert_whole(bpy)
