"""Checks of saved files, which tests also run in other versions of Blender."""

import json
import zlib
from pathlib import Path

import f12
import numpy as np
import pytest
import shot
from scenery import needles, splats_of
from support import ROOT, psnr, random_splats, read_png

RELEASED = ROOT / "tests" / "released"


def values(owner, names):
    return [getattr(owner, name) for name in names.split()]


def count_scenes_and_nodes(bpy):
    """Not the outputs, of which 5.x saves a second for 4.5."""
    nodes = shot.tree_of(bpy.context.scene)[0].nodes
    return len(bpy.data.scenes), sum(bool(node.outputs) for node in nodes)


def assert_whole(bpy):
    """The open file holds all that its script in released/ made."""
    from gs_addon.blender import selection
    from gs_addon.blender.tools import proxy

    scene, objects = bpy.context.scene, bpy.data.objects
    obj, made = objects["Capture"], random_splats(150, 2, size=0.12)
    splats, appearance = splats_of(obj), obj.gaussian_splat
    for name in ("means", "scales", "quats", "opacities", "sh"):
        np.testing.assert_array_equal(getattr(splats, name), getattr(made, name))
    assert splats.origin == (4e5, 5e6, 0) and list(splats.extras["label"]) == list(range(150))
    assert values(appearance, "format_version renderer filter display") == [
        2,
        "ADDON",
        "MIP",
        "RINGS",
    ]
    assert values(appearance, "size degree exposure saturation") == [1.25, 1, 0.5, 1.5]
    assert tuple(appearance.tint) == (1, 0.5, 0.25)
    for frame, opacity in ((1, 0.25), (2, 0.75)):
        scene.frame_set(frame)
        assert appearance.opacity == opacity
    (crop,) = appearance.crops
    assert values(crop, "object shape keep") == [objects["Capture Crop"], "SPHERE", "OUTSIDE"]
    np.testing.assert_array_equal(selection.get(obj), made.opacities >= 0.5)
    assert [modifier.node_group.name for modifier in obj.modifiers] == ["Transform Splats"]

    sequence = objects["Sequence"].gaussian_splat_sequence
    assert values(sequence, "directory frame_start speed loop") == ["//frames", -4, 0.5, True]
    assert sequence.files.keys() == ["take_1.ply", "take_2.ply"]
    assert objects["Sequence"].gaussian_splat_render.light_scene
    floor = objects["Floor"]
    assert floor.gaussian_splat.catch_shadows == 1 and floor.children == (proxy.proxy_of(floor),)
    settings = scene.gaussian_splat_render
    assert values(settings, "order supersampling max_blur_samples") == ["PIXELS", 2, 16]
    assert values(scene.gaussian_splat_view, "use_adaptive_quality frame_rate") == [False, 30]

    name = Path(bpy.data.filepath).stem.replace("1.0.0", "format-1")  # which shows the same
    assert values(crop, "after_modifiers is_own") == [True, True]
    assert settings.color == ("DISPLAY" if name == "format-1" else "SRGB")
    if name != "format-1":
        np.testing.assert_array_equal(splats_of(objects["Copies"]).quats, needles(120).quats)
        (crop,) = objects["Copies"].gaussian_splat.crops
        assert not (crop.after_modifiers or crop.is_own or crop.offset.is_identity)

    picture, expected = f12.render(bpy)[..., :3], read_png(RELEASED / f"{name}.png")
    assert_same_but_for_the_shadows_height(picture, expected)
    # The stored helper and nodes have served, and no second set was made.
    assert count_scenes_and_nodes(bpy) == (2, 4)
    tree, _ = shot.tree_of(scene)
    group = tree.nodes["Darker"].inputs["Image"].links[0].from_node
    assert group.type == "GROUP"
    assert not (group.inputs["Shadow"].is_linked or group.inputs["Splat Color"].is_linked)


def assert_same_but_for_the_shadows_height(picture, expected):
    """The stored pictures have the panel's shadow on a coarse proxy, 0.1 above the floor's splats.

    It now falls on the splats, which moves it down the picture by three pixels.
    """
    old, new = np.s_[72:90, 66:94], np.s_[75:93, 66:94]
    shadows = [image[..., 1] < 0.38 for image in (expected[old], picture[new])]
    assert np.mean(shadows[0] == shadows[1]) > 0.93 and shadows[1].mean() > 0.5
    assert np.median(picture[new][shadows[1]]) == pytest.approx(
        np.median(expected[old][shadows[0]]), abs=0.05
    )
    is_shaded = np.zeros(expected.shape[:2], bool)
    is_shaded[73:93, 68:91] = True
    assert psnr(picture[~is_shaded], expected[~is_shaded]) > 43


def description(bpy):
    """Our settings, modifiers and attributes in the open file, as a flat dictionary for JSON."""
    found = {}

    def add(path, value):
        if isinstance(value, bpy.types.ID):
            found[path] = value.name
        elif isinstance(value, bpy.types.PropertyGroup):
            for each in value.bl_rna.properties[1:]:
                add(f"{path}.{each.identifier}", getattr(value, each.identifier))
        elif hasattr(value, "foreach_get") and hasattr(value, "keys"):
            for index, item in enumerate(value):
                add(f"{path}[{index}]", item)
        else:
            found[path] = " ".join(map(str, np.ravel(value)))

    scene = bpy.context.scene
    captures = [obj for obj in scene.objects if obj.type == "POINTCLOUD"]
    for owner in (scene, *captures):
        for name in owner.bl_rna.properties.keys():  # noqa: SIM118
            if name.startswith("gaussian_splat"):
                add(f"{owner.name}.{name}", getattr(owner, name))
    for obj in captures:
        splats = splats_of(obj)
        add(f"{obj.name} modifiers", [modifier.node_group.name for modifier in obj.modifiers])
        add(f"{obj.name} origin", splats.origin)
        add(f"{obj.name} extras", sorted(splats.extras))
        add(f"{obj.name} checksums", [zlib.crc32(each.tobytes()) for each in splats.arrays()])
    return found


def assert_release_2_is_whole(bpy):
    from gs_addon.blender import selection, storage

    stored, found = json.loads((RELEASED / "2.0.0.json").read_text()), description(bpy)
    assert {path: found.get(path) for path in stored} == stored
    obj, (x, _, z) = bpy.data.objects["Hidden"], random_splats(120, 2, size=0.15).means.T
    np.testing.assert_array_equal(storage.hidden_rows(obj.data), x > 0)
    np.testing.assert_array_equal(selection.get(obj), (x <= 0) & (z > 0))
    assert obj.data.attributes["note"].data[3].value == b"kept"
    assert psnr(f12.render(bpy)[..., :3], read_png(RELEASED / "2.0.0.png")) > 43
    assert count_scenes_and_nodes(bpy) == (2, 4)


def save_a_new_file(bpy, path):
    """A capture and a node of the user's, in a compositor tree of this version's own kind."""
    bpy.ops.wm.read_homefile(use_empty=True)
    scene = f12.stage(bpy)
    f12.add(bpy, shot.SPLATS)
    bpy.context.view_layer.update()
    shot.add_invert(scene)
    bpy.ops.wm.save_as_mainfile(filepath=path)


def assert_new_file_renders(bpy, path):
    bpy.ops.wm.open_mainfile(filepath=path)
    assert np.abs(f12.render(bpy, exr=True)[..., :3] - 1 + f12.linear(shot.expected())).max() < 0.01
    assert count_scenes_and_nodes(bpy) == (2, 4)
