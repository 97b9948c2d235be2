"""Splats land where a mesh at the same place does, through every kind of camera."""

from pathlib import Path

import f12
import numpy as np
import pytest
from geometry_nodes import node_modifier
from support import random_splats, read_png

import gs_addon

SPOTS = [(-0.7, 0, 0.4), (0.5, 1, -0.3), (0.3, -1, 0.5)]
CLOSE_SPOTS = [(-1.2, -3, 0.5), (1, -3, -0.6), (0.3, -3.5, 0.5)]


def add_markers(bpy, spots=SPOTS, radius=0.08):
    """At each spot, in a colour of its own, a ball and a splat of about its size."""
    balls, clouds = [], []
    for spot, colour in zip(spots, np.eye(3), strict=False):
        panel = f12.panel(bpy, tuple(colour))
        bpy.ops.mesh.primitive_uv_sphere_add(radius=radius, location=spot)
        balls.append(bpy.context.object)
        balls[-1].active_material = panel.active_material
        bpy.data.objects.remove(panel)
        clouds.append(f12.add(bpy, f12.flat([(0, 0, 0)] * 8, colour, radius / 2.3)))
        clouds[-1].location = spot
    return balls, clouds


def moments(picture):
    """For each channel: the centre of its light, and its standard deviation, as x and y."""
    places = np.mgrid[: picture.shape[0], : picture.shape[1]][::-1, ..., None]
    assert picture[..., :3].any(axis=(0, 1)).all()
    weights = picture[..., :3] / picture[..., :3].sum(axis=(0, 1))
    centres = (places * weights).sum(axis=(1, 2), keepdims=True)
    return centres[:, 0, 0], np.sqrt(((places - centres) ** 2 * weights).sum(axis=(1, 2)))


def mesh_and_splat_moments(bpy, balls, clouds, render=None):
    results = []
    for hidden in (clouds, balls):
        for obj in balls + clouds:
            obj.hide_render = obj in hidden
        results.append(render() if render else moments(f12.render(bpy, exr=True)))
    return results


def assert_same_places(bpy, spots=SPOTS, radius=0.08):
    (mesh, _), (splat, _) = mesh_and_splat_moments(bpy, *add_markers(bpy, spots, radius))
    np.testing.assert_allclose(splat, mesh, atol=0.2)


def configure(scene, settings):
    for name, value in settings.items():
        setattr(scene.render if hasattr(scene.render, name) else scene.camera.data, name, value)


BORDER = {"use_border": True, "border_min_x": 0.13, "border_max_x": 0.8, "border_min_y": 0.21}


@pytest.mark.parametrize(
    "settings",
    [
        {"shift_x": 0.1, "shift_y": -0.05, "sensor_fit": "VERTICAL"},
        {"pixel_aspect_x": 1.3, "resolution_percentage": 133},
        {"resolution_y": 130, "sensor_fit": "AUTO", "shift_x": 0.05},
        {"type": "ORTHO", "ortho_scale": 3, "shift_y": 0.05},
        BORDER,
        BORDER | {"use_crop_to_border": True},
        BORDER | {"use_single_layer": True},
    ],
)
def test_flat_cameras(bpy, settings):
    scene = f12.stage(bpy, samples=32)
    scene.camera.scale = (2, 2, 2)
    configure(scene, settings)
    assert_same_places(bpy)


@pytest.mark.everyday("settings0", "settings4")
@pytest.mark.parametrize(
    "settings",
    [
        {"panorama_type": "EQUIRECTANGULAR"},
        {"panorama_type": "EQUIRECTANGULAR", "longitude_min": -1.5, "latitude_max": 1.2} | BORDER,
        {"panorama_type": "FISHEYE_EQUIDISTANT", "shift_x": 0.04, "shift_y": 0.03},
        {"panorama_type": "FISHEYE_EQUISOLID"},
        {"panorama_type": "FISHEYE_EQUISOLID", "sensor_fit": "VERTICAL", "shift_y": 0.03},
        {"panorama_type": "FISHEYE_LENS_POLYNOMIAL", "fisheye_polynomial_k1": -0.07},
        {"panorama_type": "MIRRORBALL"},
        {"panorama_type": "CENTRAL_CYLINDRICAL"},
        {"panorama_type": "EQUIANGULAR_CUBEMAP_FACE"},
    ],
)
def test_panoramic_cameras(bpy, settings):
    configure(f12.stage(bpy, samples=32), {"type": "PANO"} | settings)
    assert_same_places(bpy, CLOSE_SPOTS, radius=0.15)


@pytest.mark.exhaustive
@pytest.mark.parametrize("kind", ["EQUIRECTANGULAR", "FISHEYE_EQUISOLID"])
def test_panoramic_cameras_in_eevee(bpy, kind):
    if bpy.app.version < (5, 3):
        pytest.skip("EEVEE has panoramas from 5.3")
    configure(f12.stage(bpy, engine="EEVEE", samples=8), {"type": "PANO", "panorama_type": kind})
    assert_same_places(bpy, CLOSE_SPOTS, radius=0.15)


def test_a_mesh_cuts_a_panorama_by_distance(bpy):
    configure(f12.stage(bpy), {"type": "PANO", "panorama_type": "EQUIRECTANGULAR"})
    f12.panel(bpy, (0, 0, 1), y=-7, half=(50, 50))
    f12.add(bpy, f12.flat([(1.5, -6.5, 0)] * 4, (1, 0, 0), 0.2))
    f12.add(bpy, f12.flat([(-3, -9, 0)] * 4, (0, 1, 0), 0.2))
    red, green, _ = f12.render(bpy)[..., :3].max(axis=(0, 1))
    assert (red > 0.9, green < 0.01) == (True, True)


def test_a_marker_switches_the_camera(bpy):
    scene = f12.stage(bpy, samples=32)
    other = scene.camera.copy()
    scene.collection.objects.link(other)
    other.location.x += 0.4
    scene.timeline_markers.new("cut", frame=1).camera = other
    assert_same_places(bpy)
    assert scene.camera == other


@pytest.mark.everyday("OFFAXIS-LEFT")
@pytest.mark.parametrize(
    ("mode", "pivot"), [("OFFAXIS", "LEFT"), ("TOE", "CENTER"), ("PARALLEL", "RIGHT"), (None, None)]
)
def test_stereo(bpy, tmp_path, mode, pivot):
    scene = f12.stage(bpy, samples=32)
    scene.render.use_multiview = True
    if mode:
        stereo = scene.camera.data.stereo
        stereo.convergence_mode, stereo.pivot = mode, pivot
        stereo.interocular_distance, stereo.convergence_distance = 0.4, 3
    else:
        scene.render.views_format, scene.camera.name = "MULTIVIEW", "Camera_L"
        right = scene.camera.copy()
        right.name, right.location.x = "Camera_R", 0.4
        scene.collection.objects.link(right)
    scene.render.filepath = str(tmp_path / "eye")

    def render():
        bpy.ops.render.render(write_still=True)
        return [moments(read_png(tmp_path / f"eye_{side}.png") ** 2.2)[0] for side in "LR"]

    mesh, splat = mesh_and_splat_moments(bpy, *add_markers(bpy), render)
    assert np.abs(mesh[0] - mesh[1]).max() > 3
    np.testing.assert_allclose(splat, mesh, atol=0.2)


@pytest.mark.parametrize(
    "settings", [BORDER, BORDER | {"use_crop_to_border": True}, {"use_multiview": True}]
)
def test_passes_that_go_through_a_file_give_the_same_picture(bpy, tmp_path, settings):
    """Cycles' do so only with Freestyle or Grease Pencil, and those of the other engines always."""
    scene = f12.stage(bpy, samples=4, world=(0.1, 0.2, 0.3))
    configure(scene, settings)
    f12.add(bpy, random_splats())
    f12.panel(bpy, y=0, turn=0.3)
    scene.view_layers[0].use_freestyle, pictures = False, []
    for scene.render.use_freestyle in (False, True):
        scene.render.filepath = str(tmp_path / f"{scene.render.use_freestyle}/frame")
        bpy.ops.render.render(write_still=True)
        pictures.append(list(map(read_png, sorted(Path(scene.render.filepath).parent.iterdir()))))
    assert len(pictures[0]) == 1 + scene.render.use_multiview and np.std(pictures[0]) > 0.1
    np.testing.assert_array_equal(*pictures)


def assert_same_blur(bpy, balls, clouds):
    mesh, splat = mesh_and_splat_moments(bpy, balls, clouds)
    assert mesh[1].max() > 3
    np.testing.assert_allclose(splat[0], mesh[0], atol=0.35)
    np.testing.assert_allclose(splat[1], mesh[1], atol=0.25, rtol=0.06)


@pytest.mark.everyday("shape1")
@pytest.mark.parametrize(
    "shape", [{}, {"aperture_blades": 3, "aperture_rotation": 0.4, "aperture_ratio": 1.5}]
)
def test_depth_of_field(bpy, shape):
    dof = f12.stage(bpy, samples=256).camera.data.dof
    balls, clouds = add_markers(bpy)
    dof.use_dof, dof.focus_object, dof.aperture_fstop = True, balls[2], 0.025
    for name, value in shape.items():
        setattr(dof, name, value)
    assert_same_blur(bpy, balls, clouds)


@pytest.mark.everyday("CYCLES-CENTER")
@pytest.mark.parametrize(
    ("engine", "position"),
    [
        ("CYCLES", "CENTER"),
        ("CYCLES", "START"),
        pytest.param("EEVEE", "END", marks=pytest.mark.slow),
    ],
)
def test_motion_blur_of_objects_and_the_camera(bpy, engine, position):
    scene = f12.stage(bpy, engine=engine, samples=256 if engine == "CYCLES" else 32)
    scene.render.use_motion_blur, scene.render.motion_blur_position = True, position
    scene.eevee.motion_blur_steps = 16
    balls, clouds = add_markers(bpy)
    for obj, axis, step in ((balls[0], 0, 0.8), (clouds[0], 0, 0.8), (scene.camera, 2, 0.3)):
        middle = obj.location[axis]
        for frame in (0, 1, 2):
            obj.location[axis] = middle + (frame - 1) * step
            obj.keyframe_insert("location", frame=frame)
    assert_same_blur(bpy, balls, clouds)


def keyed(owner, name, index, step):
    for frame in (0, 1, 2):
        getattr(owner, name)[index] = (frame - 1) * step
        owner.keyframe_insert(name, frame=frame)


def move_by_nodes(bpy, objects):
    for obj in objects:
        nodes = node_modifier(obj, "GeometryNodeSetPosition").nodes
        keyed(nodes["Set Position"].inputs["Offset"], "default_value", 0, 0.8)


def move_by_rig(bpy, objects):
    rig = f12.link(bpy, "rig", bpy.data.armatures.new("rig"))
    bpy.context.view_layer.objects.active = rig
    bpy.ops.object.mode_set(mode="EDIT")
    rig.data.edit_bones.new("bone").tail = (0, 1, 0)
    bpy.ops.object.mode_set(mode="OBJECT")
    keyed(rig.pose.bones["bone"], "location", 0, 0.8)
    ball, capture = objects
    ball.parent, ball.parent_type, ball.parent_bone = rig, "BONE", "bone"
    ball.location.y -= 1  # which is now from the bone's tail
    bpy.ops.object.select_all(action="DESELECT")
    for obj in (capture, rig):
        obj.select_set(True)
    bpy.ops.object.gaussian_splat_follow()
    capture.parent = None  # so that only the deformation moves it


@pytest.mark.everyday("move_by_nodes-CYCLES-CENTER")
@pytest.mark.parametrize(
    ("move", "engine", "position"),
    [
        (move_by_nodes, "CYCLES", "CENTER"),
        (move_by_rig, "CYCLES", "START"),
        pytest.param(move_by_nodes, "EEVEE", "CENTER", marks=pytest.mark.slow),
    ],
)
def test_motion_blur_of_deformed_splats(bpy, move, engine, position):
    scene = f12.stage(bpy, engine=engine, samples=256 if engine == "CYCLES" else 32)
    scene.render.use_motion_blur, scene.render.motion_blur_position = True, position
    scene.eevee.motion_blur_steps = 16
    balls, clouds = add_markers(bpy)
    move(bpy, [balls[0], clouds[0]])
    assert_same_blur(bpy, balls, clouds)


def test_motion_blur_does_not_morph_a_sequences_files(bpy, tmp_path):
    scene = f12.stage(bpy)
    for number in (1, 2, 3):
        gs_addon.write(random_splats(60, seed=number), tmp_path / f"take{number}.ply")
    bpy.ops.import_scene.gaussian_splat(filepath=str(tmp_path / "take1.ply"), as_sequence=True)
    scene.frame_set(2)
    scene.gaussian_splat_render.supersampling = 2  # so that there are several times
    sharp = f12.render(bpy, exr=True)
    scene.render.use_motion_blur, scene.render.motion_blur_shutter = True, 2
    assert sharp[..., :3].max() > 0.3
    np.testing.assert_allclose(f12.render(bpy, exr=True), sharp, atol=1e-4)
