"""The rest of the scene treats a capture as it treats an emissive mesh."""

import f12
import numpy as np
import pytest
import twin
from captures import UP_AXES
from support import look_at, psnr, read_png, reference_view

from gs_addon.compositing import cryptomatte
from gs_addon.compositing.view_tables import linear_to_srgb

pytestmark = pytest.mark.every_version

SMALL = look_at(eye=(0.4, -5, 0.5), width=64, height=48, focal=74.0)
GREEN = (0.1, 0.9, 0.1)
# EEVEE takes seconds for each on a software driver. `dev.py bench twins` runs them all.
IN_EEVEE = ["tinted_pane", "glowing_fog", "grease_pencil"]
EVERY_DAY = {"glass_ball", "mirror", "tinted_pane", "absorbing_fog", "motion_blur", "grease_pencil"}


@pytest.mark.parametrize(
    ("engine", "name"),
    [
        pytest.param("CYCLES", n, marks=[pytest.mark.slow] * (n not in EVERY_DAY))
        for n in twin.SCENES
    ]
    + [pytest.param("EEVEE", name, marks=pytest.mark.slow) for name in IN_EEVEE]
    + [pytest.param("EEVEE", "glass_ball", marks=pytest.mark.exhaustive)],
)
def test_twins(bpy, engine, name):
    assert twin.score(bpy, name, engine, samples=32 if engine == "CYCLES" else 4) > 35


def test_the_line_where_a_mesh_passes_through_a_wall_is_smooth(bpy):
    wanted, got = twin.pictures(bpy, "through_the_wall", "CYCLES", 16)
    assert abs(wanted - got).max() < 0.1


@pytest.mark.everyday("ORTHO", "tiles")
@pytest.mark.parametrize("camera", ["ORTHO", "PANO", "border", "stereo", "exposure", "tiles"])
def test_twins_with_other_cameras_and_films(bpy, tmp_path, camera):
    scene = f12.stage(bpy, SMALL, samples=16, world=(0.1, 0.15, 0.3))
    twin.tinted_pane(bpy)
    twin.solid(bpy, "cube", twin.glass(bpy), (1, -1, -1), (0.6, 0.02, 0.6))
    render, lens = scene.render, scene.camera.data
    lens.type, lens.ortho_scale = camera if camera.isupper() else "PERSP", 5
    lens.panorama_type = "EQUIRECTANGULAR"
    lens.longitude_min, lens.longitude_max, lens.latitude_min, lens.latitude_max = (
        -0.5,
        0.5,
        -0.4,
        0.4,
    )
    render.use_border = render.use_crop_to_border = camera == "border"
    render.border_min_x, render.border_max_y, render.use_multiview = 0.3, 0.7, camera == "stereo"
    render.image_settings.stereo_3d_format.display_mode = "SIDEBYSIDE"
    render.image_settings.views_format, lens.stereo.interocular_distance = "STEREO_3D", 0.5
    scene.cycles.tile_size = 32 if camera == "tiles" else 2048
    scene.cycles.film_exposure = 0.5 if camera == "exposure" else 1
    render.filepath, pictures = str(tmp_path / "frame.png"), []
    for make in (twin.mesh_wall, twin.splat_wall):
        wall = make(bpy)
        bpy.ops.render.render(write_still=True)
        pictures.append(read_png(tmp_path / "frame.png")[..., :3])
        bpy.data.objects.remove(wall)
    if camera == "exposure":  # which leaves captures as they are
        pictures[0] = linear_to_srgb(2 * f12.linear(pictures[0]))
    assert psnr(*pictures) > 33


def board(bpy, colour=GREEN):
    """A capture that stands on the left of the picture."""
    x, z = np.meshgrid(*[np.linspace(-0.5, 0.5, 12)] * 2)
    means = np.stack([x, 0 * x, z], axis=-1).reshape(-1, 3)
    obj = f12.add(bpy, f12.flat(means, colour, (0.08, 1e-3, 0.08)))
    obj.location.x = -1.2
    return obj


def test_a_denoised_outline_is_as_clean_as_one_over_the_world(bpy):
    scene = f12.stage(bpy, samples=4, world=(0.02, 0.02, 0.02), view="AgX")
    scene.cycles.use_denoising = True
    board(bpy, (0.95, 0.95, 0.95)).rotation_euler.y = 0.4
    wanted = f12.render(bpy)
    f12.panel(bpy, (0.02, 0.02, 0.02), y=2, half=(50, 50))
    assert abs(f12.render(bpy) - wanted).max() < 0.03


def test_gaps_that_fog_leaves_in_a_meshs_depth_are_filled():
    from gs_addon.compositing.depth_gaps import without_gaps

    y, x = np.mgrid[:40, :40].astype("f")
    depth = np.where(x < 30, 1 / (0.2 + 0.002 * x + 0.001 * y), np.float32(np.inf))
    is_lost = np.random.default_rng(0).random(depth.shape) < 0.4
    filled = without_gaps(np.where(is_lost, np.inf, depth), is_lost, np.full_like(depth, 9))
    np.testing.assert_allclose(filled[2:-2, 2:28], depth[2:-2, 2:28], rtol=1e-5)
    assert (filled[:, 31:] == np.inf).all()


def mirror_behind(bpy):
    """On the right, and turned so that it shows the place of the `board`."""
    metal = twin.material(bpy, "BsdfAnisotropic", Roughness=0, Color=(1, 1, 1, 1))
    return twin.solid(bpy, "plane", metal, (1.2, 2, 0), (1.2, 1.2, 1), (np.pi / 2, 0, -0.525))


def in_mirror(picture):
    return picture[:, 50:, :3].sum(axis=(0, 1))


@pytest.mark.parametrize(
    ("engine", "ray"),
    [
        *(
            ("CYCLES", ray)
            for ray in ("shadow", "diffuse", "glossy", "transmission", "volume_scatter", "camera")
        ),
        pytest.param("EEVEE", "shadow", marks=pytest.mark.exhaustive),
    ],
)
def test_each_ray_visibility_switch_turns_its_own_effect_off(bpy, engine, ray):
    scene = f12.stage(bpy, engine=engine, samples=8 if engine == "CYCLES" else 1)
    obj, place = board(bpy, (0, 0, 0) if ray == "shadow" else GREEN), np.s_[:, 50:]
    if ray in {"shadow", "diffuse"}:
        twin.solid(
            bpy,
            "plane",
            twin.material(bpy, "BsdfDiffuse"),
            (1.2, 2, 0),
            (2, 2, 1),
            (np.pi / 2, 0, 0),
        )
    if ray == "shadow":
        sun = f12.link(bpy, "sun", bpy.data.lights.new("sun", "SUN"))
        sun.rotation_euler, scene.eevee.use_shadows = (np.pi / 2, 0, -0.876), True
    elif ray == "glossy":
        mirror_behind(bpy)
    elif ray == "transmission":
        twin.solid(bpy, "cube", twin.glass(bpy), (-1, -1, 0), (1, 0.01, 1))
    elif ray == "volume_scatter":
        twin.shade(bpy, scene.world, "VolumeScatter", "Volume", Density=0.2)
    place = np.s_[:, :48] if ray in {"transmission", "camera"} else place
    on = f12.render(bpy, exr=True)
    setattr(obj, f"visible_{ray}", False)
    off = f12.render(bpy, exr=True)
    if ray == "shadow":
        assert on[32, 68, 1] < 0.2 * off[32, 68, 1]
    else:
        assert on[place][..., 1].sum() > 0.3 and off[place][..., 1].max() < 1e-3
    if ray in {"shadow", "diffuse", "glossy"}:
        np.testing.assert_allclose(on[28:36, 15:23], off[28:36, 15:23], atol=0.05)


@pytest.mark.parametrize("state", ["INCLUDE", "EXCLUDE"])
def test_shadow_linking_tells_two_captures_apart(bpy, state):
    f12.stage(bpy, samples=4)
    listed, other = board(bpy, (0, 0, 0)), board(bpy, (0, 0, 0))
    other.location.z = 1.2
    diffuse = twin.material(bpy, "BsdfDiffuse")
    twin.solid(bpy, "plane", diffuse, (1.2, 2, 0), (2, 2, 1), (np.pi / 2, 0, 0))
    sun = f12.link(bpy, "sun", bpy.data.lights.new("sun", "SUN"))
    sun.rotation_euler = np.pi / 2, 0, -0.876
    blockers = sun.light_linking.blocker_collection = bpy.data.collections.new("blockers")
    blockers.objects.link(listed)
    blockers.collection_objects[0].light_linking.link_state = state
    picture = f12.render(bpy, exr=True)[..., 1]
    is_dark = picture[[32, 16], 68] < 0.2 * picture[48, 68]
    assert is_dark.tolist() == [state == "INCLUDE", state == "EXCLUDE"]
    assert blockers.objects[:] == [listed]


def test_a_mirror_follows_controls_crops_instances_and_animation(bpy, tmp_path):
    scene = f12.stage(bpy, samples=4)
    obj, _ = board(bpy), mirror_behind(bpy)
    whole = in_mirror(f12.render(bpy, exr=True))
    assert whole[1] > 100
    obj.visible_camera = False
    obj.gaussian_splat.tint = (1, 0.5, 1)
    assert in_mirror(f12.render(bpy, exr=True))[1] / whole[1] == pytest.approx(0.5, abs=0.02)
    obj.gaussian_splat.tint = (1, 1, 1)
    crop = obj.gaussian_splat.crops.add()
    crop.object = f12.link(bpy, "crop", None)
    crop.object.parent, crop.object.location.z = obj, 1
    assert in_mirror(f12.render(bpy, exr=True)) / whole == pytest.approx(0.55, abs=0.07)

    collection = bpy.data.collections.new("board")
    collection.objects.link(obj)
    copy = f12.link(bpy, "copy", None)
    copy.instance_type, copy.instance_collection = "COLLECTION", collection
    for frame, z in ((1, -0.7), (2, 50)):
        copy.location.z = z
        copy.keyframe_insert("location", frame=frame)
    scene.frame_end, scene.render.filepath = 2, str(tmp_path / "#")
    scene.render.use_persistent_data = True
    bpy.ops.render.render(animation=True)
    from gs_addon.formats import images

    both, one = (in_mirror(images.read(tmp_path / f"{frame}.exr")) for frame in (1, 2))
    assert both / one == pytest.approx(2, abs=0.15)


@pytest.mark.parametrize("engine", ["CYCLES", pytest.param("EEVEE", marks=pytest.mark.exhaustive)])
def test_each_frame_of_an_animation_has_its_own_sheet(bpy, tmp_path, engine):
    from gs_addon.formats import images

    scene = f12.stage(bpy, SMALL, engine, samples=2)
    twin.glass_pane(bpy)
    wall = twin.splat_wall(bpy, side=60)
    for frame in (1, 2):
        wall.location.x = frame - 1
        wall.keyframe_insert("location", frame=frame)
    scene.frame_end, scene.render.filepath = 2, str(tmp_path / "#")
    scene.render.use_persistent_data = True
    bpy.ops.render.render(animation=True)
    scene.frame_set(2)
    assert psnr(images.read(tmp_path / "2.png")[..., :3], f12.render(bpy)[..., :3]) > 45


def test_a_moving_capture_uncovers_the_mesh_behind_it(bpy):
    scene = f12.stage(bpy, samples=16)
    scene.render.use_motion_blur = True
    f12.panel(bpy, (1, 0, 0), y=2, half=(50, 50))
    obj = board(bpy, (0, 0, 0))
    for frame in (0, 2):
        obj.location.x = 2 * frame - 2
        obj.keyframe_insert("location", frame=frame)
    over_a_mesh = f12.render(bpy)
    bpy.data.objects.remove(scene.objects["panel"])
    f12.stage(bpy, samples=16, world=(1, 0, 0))
    assert psnr(over_a_mesh, f12.render(bpy)) > 45


def test_a_linked_scene_and_a_held_out_capture_show_in_a_mirror(bpy, tmp_path):
    scene = f12.stage(bpy, samples=4)
    obj, _ = board(bpy), mirror_behind(bpy)
    wanted = in_mirror(f12.render(bpy, exr=True))
    obj.is_holdout = True
    bpy.data.libraries.write(path := str(tmp_path / "shot.blend"), {scene})
    bpy.ops.wm.read_homefile(use_empty=True)
    with bpy.data.libraries.load(path, link=True) as (_, linked):
        linked.scenes = ["Scene"]
    bpy.context.window.scene = linked.scenes[0]
    picture = f12.render(bpy, exr=True)
    assert in_mirror(picture) == pytest.approx(wanted, rel=0.01) and picture[32, 19, 3] < 0.01
    assert not bpy.context.scene.background_set


def test_a_render_leaves_nothing_behind(bpy):
    f12.stage(bpy)
    twin.freestyle(bpy)
    twin.glass_ball(bpy)
    board(bpy)
    bpy.context.view_layer.update()

    def inventory():
        layer = bpy.context.view_layer
        kinds = "scenes", "collections", "objects", "meshes", "materials", "node_groups"
        owners = [*(getattr(bpy.data, kind) for kind in kinds), layer.aovs, layer.lightgroups]
        lines = layer.freestyle_settings.linesets[0]
        return (
            [each.keys() for each in owners],
            lines.select_by_collection,
            bpy.context.scene.background_set,
        )

    before = inventory()
    f12.render(bpy)
    assert inventory() == before and all(image.source == "VIEWER" for image in bpy.data.images)


@pytest.mark.slow
def test_playbot_behind_a_pane_is_nearly_its_exact_picture(bpy, capture):
    camera, reference = reference_view("playbot", "close")
    scene = f12.stage(bpy, camera, samples=4)
    bpy.ops.import_scene.gaussian_splat(
        filepath=str(capture("playbot")), up_axis=UP_AXES["playbot"]
    )
    scene.camera.matrix_world = bpy.context.object.matrix_world @ scene.camera.matrix_world
    clear = twin.material(bpy, "BsdfRefraction", Roughness=0, IOR=1.45)
    pane = twin.solid(bpy, "cube", clear, (0.2, 0, -0.15), (0.2, 0.2, 1e-4))
    pane.parent = scene.camera
    picture, middle = f12.render(bpy)[..., :3], camera.width // 2
    assert psnr(picture[:, middle:], reference[:, middle:]) > 28
    assert psnr(picture[:, : middle - 4], reference[:, : middle - 4]) > 55


def saved_passes(bpy, path):
    from gs_addon.formats import exr_passes

    settings = bpy.context.scene.render.image_settings
    for name, value in exr_passes.BLENDER_FORMAT.items():
        if hasattr(settings, name):
            setattr(settings, name, value)
    bpy.context.scene.render.filepath = str(path)
    bpy.ops.render.render(write_still=True)
    found = exr_passes.read(path, lambda name: name.startswith("ViewLayer."))
    return {name.removeprefix("ViewLayer."): image for name, image in found.items()}


@pytest.mark.parametrize(
    ("engine", "with_mesh"),
    [("CYCLES", True), ("CYCLES", False), pytest.param("EEVEE", True, marks=pytest.mark.slow)],
)
def test_a_multilayer_file_has_the_capture_in_its_ordinary_passes(bpy, tmp_path, engine, with_mesh):
    scene = f12.stage(bpy, SMALL, engine, samples=8)
    scene.world.mist_settings.start, scene.world.mist_settings.depth = 2, 6
    for name in ("z", "mist", "normal", "position", "vector", "cryptomatte_object"):
        setattr(scene.view_layers[0], f"use_pass_{name}", True)
    if with_mesh:
        f12.panel(bpy, turn=0.3)
    renders = []
    for make in (twin.mesh_wall, twin.splat_wall):
        wall = make(bpy)
        for frame in (0, 2):
            wall.location = 0.2 * frame - 0.2, 0, 0.1 * frame - 0.1
            wall.keyframe_insert("location", frame=frame)
        scene.frame_set(1)
        renders.append(saved_passes(bpy, tmp_path / "passes.exr"))
        bpy.data.objects.remove(wall)
    wanted, got = renders
    limits = {
        "Combined": 0.04,
        "Depth": 0.03,
        "Mist": 0.02,
        "Normal": 0.05,
        "Position": 0.1,
        "Vector": 0.1,
    }
    for name, limit in limits.items():
        assert np.percentile(np.abs(got[name] - wanted[name]), 94) < limit, name

    def matte(passes):
        return next(image for name, image in passes.items() if name.lower() == "cryptoobject00")

    assert (
        cryptomatte.id_of("wall") in matte(wanted)[2, 2]
        and cryptomatte.id_of("wall") in matte(got)[2, 2]
    )
    is_alike = np.isclose(matte(got), matte(wanted), rtol=0, atol=0.1).all(axis=2)
    assert is_alike.mean() > 0.98  # ranks may swap where two objects have half a pixel each
    assert b'"wall' in (tmp_path / "passes.exr").read_bytes()[:20000]


@pytest.mark.parametrize("name", ["a", "wall", "Würfel.001", "x" * 63, "雕像" * 10])
def test_an_alias_has_the_cryptomatte_id_of_its_name(name):
    alias = cryptomatte.alias_of(name)
    assert alias != name and len(alias.encode()) < 64
    assert cryptomatte.id_of(alias) == cryptomatte.id_of(name)
