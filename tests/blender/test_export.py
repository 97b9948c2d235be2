from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import reference_model
from likeness import assert_alike, covariances, in_order_of
from scenery import read_splats
from support import look_at, psnr, random_splats

import gs_addon
from gs_addon.core import axes
from gs_addon.core.instance import Instance
from gs_addon.core.transform import transformed, with_up_axis
from gs_addon.export.presets import for_classic_filter


@pytest.fixture
def imported(bpy, tmp_path):
    def load(splats, name="in.ply", **options):
        gs_addon.write(splats, tmp_path / name)
        bpy.ops.import_scene.gaussian_splat(filepath=str(tmp_path / name), **options)
        return bpy.context.object

    return load


@pytest.fixture
def exported(bpy, tmp_path):
    def save(name="out.ply", **options):
        bpy.ops.export_scene.gaussian_splat(filepath=str(tmp_path / name), **options)
        return gs_addon.read(tmp_path / name)

    return save


def test_a_selected_crop_stands_for_its_capture(bpy, imported, exported):
    obj = imported(random_splats(500))
    bpy.ops.object.gaussian_splat_crop_add()
    bpy.context.object.scale *= 0.5
    assert not obj.select_get() and 0 < len(exported()) < 250


@pytest.mark.parametrize(
    ("ending", "up_axis"),
    [("ply", "AUTO"), ("ply", "X"), ("spz", "AUTO"), ("glb", "AUTO"), ("usdc", "AUTO")],
)
def test_import_then_export_changes_nothing(imported, exported, tmp_path, ending, up_axis):
    imported(replace(random_splats(100, 3), antialiased=True), f"in.{ending}", up_axis=up_axis)
    source, result = gs_addon.read(tmp_path / f"in.{ending}"), exported(f"out.{ending}")
    np.testing.assert_array_equal(result.means, source.means)
    np.testing.assert_array_equal(result.sh, source.sh)
    assert_alike(result, source)
    assert result.antialiased


def test_extras_and_survey_coordinates_survive_a_blend_file(bpy, imported, exported, tmp_path):
    extras = {
        "label": np.uint8([0, 7, 255]),
        "id": np.uint32([1, 2**31, 2**32 - 1]),
        "time": 1e9 + np.array([0.25, 0.5, 1.125]),
        "radius": np.float32([0.1, 0.2, 0.3]),
    }
    splats = replace(random_splats(3), extras=extras, origin=(500_000.0, 5_400_000.0, 300.0))
    obj = imported(splats)
    assert [item.value for item in obj.data.attributes["label"].data] == [0, 7, 255]
    obj.data.attributes.new(".selection", "BOOLEAN", "POINT")
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "site.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "site.blend"))
    result = exported()
    wanted = splats.means + np.array(splats.origin)
    np.testing.assert_allclose(result.means + np.array(result.origin), wanted, rtol=0, atol=1e-6)
    assert set(result.extras) == set(extras)
    for name, values in extras.items():
        np.testing.assert_array_equal(result.extras[name], values, strict=True)


def test_the_export_looks_as_the_selection_does(bpy, imported, exported):
    from gs_addon.blender import evaluated

    mirrored = imported(random_splats(40, 3, seed=1))
    mirrored.scale, mirrored.rotation_euler = (-0.8, 0.8, 0.8), (0.3, 1, 2)
    stretched = imported(random_splats(40, 0, seed=2))
    stretched.scale, stretched.parent = (1.5, 0.5, 1), mirrored
    stretched.gaussian_splat.opacity, stretched.gaussian_splat.saturation = 0.5, 0.3
    crop = bpy.data.objects.new("crop", None)
    bpy.context.collection.objects.link(crop)
    crop.location.x = 1
    stretched.gaussian_splat.crops.add().object = crop
    library = bpy.data.collections.new("library")
    library.objects.link(mirrored)
    bpy.ops.object.collection_instance_add(collection="library", location=(0.5, 0, 0.3))
    found = evaluated.Reader().instances(bpy.context.evaluated_depsgraph_get())
    wanted = reference_model.render([instance for _, instance, *_ in found], look_at())
    bpy.ops.object.select_all(action="SELECT")
    result = exported(up_axis="Z")
    assert 80 < len(result) < 120
    assert psnr(reference_model.render([Instance(result)], look_at()), wanted) > 80
    assert len(exported(apply_controls=False)) == 120
    mirrored.select_set(False)
    assert len(exported(apply_controls=False)) == 80


def test_modifiers_apply(bpy, imported, exported):
    splats = random_splats(30)
    obj = imported(splats)
    tree = bpy.data.node_groups.new("move", "GeometryNodeTree")
    for side in ("INPUT", "OUTPUT"):
        tree.interface.new_socket("Geometry", in_out=side, socket_type="NodeSocketGeometry")
    kinds = ("NodeGroupInput", "GeometryNodeSetPosition", "NodeGroupOutput")
    source, move, result = map(tree.nodes.new, kinds)
    move.inputs["Offset"].default_value = (0, 2, 0)
    tree.links.new(source.outputs[0], move.inputs[0])
    tree.links.new(move.outputs[0], result.inputs[0])
    obj.modifiers.new("move", "NODES").node_group = tree
    assert_alike(exported(), replace(splats, means=splats.means + np.array([0, 2, 0])))


def test_nothing_to_export_is_a_message_and_keeps_the_file(bpy, imported, exported, tmp_path):
    obj = imported(random_splats(5))
    exported()
    before = (tmp_path / "out.ply").read_bytes()
    crop = obj.gaussian_splat.crops.add()
    crop.object, crop.keep = obj, "OUTSIDE"
    with pytest.raises(RuntimeError, match="wholly cropped"):
        exported()
    obj.select_set(False)
    with pytest.raises(RuntimeError, match="Select the Gaussian splat objects"):
        exported()
    assert (tmp_path / "out.ply").read_bytes() == before


def test_a_bare_name_gets_the_chosen_format(bpy, imported, tmp_path):
    imported(random_splats(5))
    bpy.ops.export_scene.gaussian_splat(
        filepath=str(tmp_path / "web"), file_format="COMPRESSED_PLY"
    )
    assert b"packed_position" in (tmp_path / "web.compressed.ply").read_bytes()


def test_sog_through_blenders_own_openimageio(imported, exported):
    splats = replace(random_splats(1, 0), opacities=[0.2])
    imported(splats)
    assert_alike(exported("out.sog"), splats, quats=0.01)


@pytest.mark.parametrize("ending", ["ply", "spz", "glb", "usdc"])
def test_blender_reads_what_we_write(bpy, imported, exported, tmp_path, ending):
    from gs_addon.blender import compat

    if not compat.HAS_NATIVE_SPLATS:
        pytest.skip("Blender imports splats from 5.3")
    imported(random_splats(50, 3))
    ours = exported(f"out.{ending}", up_axis="Z" if ending == "ply" else "Y")
    ours = transformed(ours, axes.rotation(ours.up_axis))
    operator = {
        "ply": bpy.ops.wm.ply_import,
        "spz": bpy.ops.wm.spz_import,
        "glb": bpy.ops.import_scene.gltf,
        "usdc": bpy.ops.wm.usd_import,
    }[ending]
    operator(filepath=str(tmp_path / f"out.{ending}"))
    (obj,) = bpy.context.selected_objects
    assert compat.is_native(obj.data)
    theirs = transformed(read_splats(obj.data), np.array(obj.matrix_world))
    np.testing.assert_allclose(theirs.means, ours.means, atol=1e-5)
    np.testing.assert_allclose(covariances(theirs), covariances(ours), atol=1e-6)
    np.testing.assert_allclose(theirs.opacities, ours.opacities, atol=1e-6)
    np.testing.assert_allclose(theirs.sh, ours.sh, atol=1e-5)
    # And Blender's own clouds export.
    assert_alike(exported("again.ply", up_axis="Z"), theirs)


def test_other_selected_geometry_is_named(bpy, imported, exported, capfd):
    capture = imported(random_splats(5))
    bpy.ops.mesh.primitive_cube_add()
    bpy.ops.object.camera_add()
    bpy.ops.object.select_all(action="SELECT")
    bpy.context.view_layer.objects.active = capture
    assert len(exported()) == 5
    assert "Left out the meshes or other geometry of Cube\n" in capfd.readouterr().out


def surveyed_mip_capture(degree):
    extras = {"label": np.arange(300, dtype=np.uint8)}
    splats = random_splats(300, degree, size=0.02)
    return replace(splats, antialiased=True, up_axis="X", extras=extras, origin=(5e5, 0.0, 0.0))


@pytest.mark.parametrize(
    ("preset", "name", "up_axis", "degree", "antialiased", "extras"),
    [
        ("WEB", "out.sog", "NEGATIVE_Y", 3, True, False),
        ("GAME_ENGINE", "out.ply", "NEGATIVE_Y", 3, False, False),
        ("BLENDER", "out.ply", "Z", 3, True, True),
        ("ARCHIVE", "out.ply", "X", 4, True, True),
    ],
)
def test_presets(bpy, imported, tmp_path, preset, name, up_axis, degree, antialiased, extras):
    imported(splats := surveyed_mip_capture(4))
    bpy.ops.export_scene.gaussian_splat(filepath=str(tmp_path / "out"), preset=preset)
    read = gs_addon.read(tmp_path / name)
    assert (read.up_axis, read.degree, read.antialiased) == (up_axis, degree, antialiased)
    assert (bool(read.extras), any(read.origin)) == (extras, preset == "ARCHIVE")
    turned = with_up_axis(read, "X")
    np.testing.assert_allclose(in_order_of(splats, turned).means, splats.means, atol=1e-3)


def test_captures_with_two_filters_share_the_classic_one(imported, exported):
    classic, mip = random_splats(50), replace(random_splats(300, seed=1), antialiased=True)
    first = imported(classic, "classic.ply")
    imported(mip, "mip.ply")
    first.select_set(True)
    read = exported()
    assert not read.antialiased
    np.testing.assert_allclose(read.opacities[:300], for_classic_filter(mip).opacities, rtol=1e-4)
    np.testing.assert_allclose(read.opacities[300:], classic.opacities, rtol=1e-4)


def test_game_engines_get_the_original_rows_and_the_look_of_a_mip_capture(imported, exported):
    imported(splats := replace(surveyed_mip_capture(0), up_axis="NEGATIVE_Y"))
    read = exported(preset="GAME_ENGINE")
    assert read.degree == 3 and not read.sh[:, 1:].any()
    wanted, faded, unchanged = (
        reference_model.render([Instance.as_trained(each)], look_at(focal=300.0))
        for each in (splats, read, replace(splats, antialiased=False))
    )
    assert psnr(faded, wanted) > psnr(unchanged, wanted) + 3


def test_count_degree_size_and_streaming(bpy, imported, exported, tmp_path):
    obj = imported(random_splats(400, 2, size=0.01))
    read = exported(count=100, degree=1)
    assert (len(read), read.degree) == (100, 1)
    assert not np.array_equal(exported(count=100, refit=True, refit_steps=2).means, read.means)
    exported("out.splat", max_file_size=0.0032, refit_steps=2)
    assert (tmp_path / "out.splat").stat().st_size == 3200
    assert len(exported("web", file_format="STREAMED_SOG")) == len(obj.data.points) == 400
    assert (tmp_path / "web/2_0/meta.json").exists()


def test_the_dialog_lists_what_is_left_out(bpy, imported, tmp_path):
    from gs_addon.blender.files.export_dialog import Contents, left_out
    from gs_addon.blender.files.export_selection import Selection
    from gs_addon.export.options import Options
    from gs_addon.export.presets import PRESETS

    imported(surveyed_mip_capture(4))
    contents = Contents.of(Selection(bpy.context), bpy.context)

    def listed(name, **options):
        return "; ".join(left_out(contents, tmp_path / name, Options(**options), True))

    assert listed("a.ply") == ""
    for what in ("above degree 0", "anti-aliasing", "offset", "label", "+X is up"):
        assert what in listed("a.splat")
    for what in ("above degree 3", "Mip filter", "offset", "label"):
        assert what in listed("a.ply", preset=PRESETS["GAME_ENGINE"])
    assert listed("a.ply", count=100, degree=1) == (
        "200 splats, which are merged into others; harmonics above degree 1"
    )


def test_a_range_of_frames_plays_back_as_it_was(bpy, imported, tmp_path, capfd):
    obj, scene = imported(splats := random_splats(20)), bpy.context.scene
    for frame in range(1, 6):
        obj.location.x, obj.hide_viewport = frame, frame == 3
        obj.keyframe_insert("location", frame=frame)
        obj.keyframe_insert("hide_viewport", frame=frame)
    scene.frame_start, scene.frame_end = 2, 5
    scene.frame_set(1)
    (folder := tmp_path / "frames").mkdir()
    export = partial(bpy.ops.export_scene.gaussian_splat, animation=True)
    export(filepath=str(folder / "take.ply"))
    assert scene.frame_current == 1 and obj.select_get()
    assert sorted(p.name for p in folder.iterdir()) == [f"take_000{n}.ply" for n in range(2, 6)]
    for frame in (2, 4, 5):
        moved = replace(splats, means=splats.means + np.array([frame, 0, 0]))
        assert_alike(gs_addon.read(folder / f"take_000{frame}.ply"), moved)
    assert not gs_addon.read(folder / "take_0003.ply").opacities.max() > 1e-9

    # A sequence that starts a frame later replaces the files that it is still to read.
    bpy.ops.import_scene.gaussian_splat(filepath=str(folder / "take_0002.ply"), as_sequence=True)
    bpy.context.object.gaussian_splat_sequence.frame_start = 3
    export(filepath=str(folder / "take_####.ply"), frame_start=3, frame_end=5, frame_step=2)
    for frame in (3, 5):
        read = gs_addon.read(folder / f"take_000{frame}.ply")
        np.testing.assert_allclose(read.means[:, 0], splats.means[:, 0] + frame - 1, atol=1e-5)
    assert "numbered as this sequence is: 2" in capfd.readouterr().out


def test_a_range_that_fails_writes_nothing(bpy, imported, tmp_path):
    imported(random_splats(5))
    (tmp_path / "take_0003.spz").mkdir()
    before, export = set(tmp_path.iterdir()), bpy.ops.export_scene.gaussian_splat
    for name, first, message in [
        ("take.spz", 1, "take_0003.spz: this is not a file"),
        ("take.spz", 5, "before the first"),
        ("lod-meta.json", 1, "holds one frame"),
    ]:
        with pytest.raises(RuntimeError, match=message):
            export(filepath=str(tmp_path / name), animation=True, frame_start=first, frame_end=4)
    assert set(tmp_path.iterdir()) == before and bpy.context.scene.frame_current == 1
