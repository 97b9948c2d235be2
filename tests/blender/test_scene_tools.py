"""Shadows and light, and the whole job from import to export."""

from dataclasses import replace

import f12
import numpy as np
import pytest
from PIL import Image
from scenery import add, picture, sheet, splats_of
from support import look_at, psnr, random_splats

import gs_addon

ABOVE = look_at((0, -0.01, 5), width=64, height=64, focal=90.0)


def cube_in_the_sun(bpy, location, size):
    """The shadow falls towards +X, as far as the cube is high."""
    active = bpy.context.object
    bpy.ops.mesh.primitive_cube_add(size=size, location=location)
    cube = bpy.context.object
    bpy.ops.object.light_add(type="SUN", rotation=(0, -np.pi / 4, 0))
    bpy.context.object.data.energy = 3
    bpy.context.view_layer.objects.active = active
    return cube


def catch_shadows(bpy, strength=1):
    bpy.context.object.gaussian_splat.catch_shadows = strength


@pytest.mark.parametrize(
    "engine", ["CYCLES", "WORKBENCH", pytest.param("EEVEE", marks=pytest.mark.slow)]
)
def test_a_cube_casts_a_shadow(bpy, engine):
    add(bpy, sheet())
    catch_shadows(bpy)
    cube_in_the_sun(bpy, (-0.5, 0, 1.2), 0.5)
    f12.stage(bpy, ABOVE, engine, world=(0.2, 0.2, 0.2))
    shadowed = f12.render(bpy)[..., :3]
    catch_shadows(bpy, 0)
    plain = f12.render(bpy)[..., :3]
    assert np.allclose(plain[32, 44], 0.6, atol=0.01) and shadowed[32, 44].max() < 0.35
    assert psnr(shadowed[:12], plain[:12]) > 38
    assert np.allclose(shadowed[32, 20], plain[32, 20], atol=0.01)  # the cube itself


def test_a_capture_in_front_of_a_shadow_does_not_take_it_on(bpy):
    front = add(bpy, sheet(), "Front", location=(0.7, 0.1, 0.1), scale=(0.05, 0.05, 0.05))
    add(bpy, sheet())
    cube_in_the_sun(bpy, (-0.5, 0, 1.2), 0.7)
    f12.stage(bpy, ABOVE, world=(0.2, 0.2, 0.2))
    plain = f12.render(bpy)[..., :3]
    catch_shadows(bpy)
    shadowed = f12.render(bpy)[..., :3]
    assert np.allclose(shadowed[30, 44], plain[30, 44], atol=0.02)
    assert shadowed[36, 44].max() < 0.35
    front.hide_render = True
    assert f12.render(bpy)[30, 44, :3].max() < 0.35


def test_a_mesh_has_a_contact_shadow_in_the_dark_and_never_brightens(bpy):
    add(bpy, sheet())
    f12.stage(bpy, ABOVE)
    catch_shadows(bpy)
    bpy.ops.mesh.primitive_cube_add(size=1, location=(0, 0, 0.5))
    line = f12.render(bpy)[32, 45:, 0]
    assert line[0] < 0.55 and (np.diff(line) > -0.005).all() and 0.58 < line[-1] < 0.605


def test_a_capture_that_catches_no_shadows_casts_them(bpy):
    roof = add(bpy, sheet(), "Roof", location=(-0.5, 0, 1.2), scale=(0.15, 0.15, 0.15))
    floor = add(bpy, sheet())
    bpy.data.objects.remove(cube_in_the_sun(bpy, (0, 0, 0), 1))
    f12.stage(bpy, ABOVE)
    floor.gaussian_splat.catch_shadows = 1
    for of_captures, roof_catches, is_shaded in ((1, 0, True), (0, 0, False), (1, 1, False)):
        floor.gaussian_splat.catch_captures = bool(of_captures)
        roof.gaussian_splat.catch_shadows = roof_catches
        assert (f12.render(bpy)[32, 44, 0] < 0.4) == is_shaded


def test_shadows_follow_markers_after_saving_and_go_with_the_capture(bpy, tmp_path):
    from gs_addon.blender import render

    add(bpy, sheet())
    scene = f12.stage(bpy, ABOVE, world=(0.2, 0.2, 0.2))
    cube = cube_in_the_sun(bpy, (-0.5, 0, 1.2), 0.5)
    for frame in (2, 1):
        cube.location.y = frame - 1
        cube.keyframe_insert("location", frame=frame)
    catch_shadows(bpy)
    render.remove(scene)
    render.ensure(scene)
    bpy.context.view_layer.update()
    turned = f12.link(bpy, "Turned", scene.camera.data)
    turned.location, turned.rotation_euler.z = (0, 0, 5), np.pi
    scene.timeline_markers.new("a", frame=1).camera = scene.camera
    scene.timeline_markers.new("b", frame=2).camera = turned
    scene.frame_end, scene.render.filepath = 2, str(tmp_path / "frame")
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "a.blend"))
    bpy.ops.render.render(animation=True)
    first, second = (np.asarray(Image.open(tmp_path / f"frame000{n}.png")) / 255 for n in (1, 2))
    assert first[32, 44, 0] < 0.35 and second[50, 19, 0] < 0.35 < second[32, 19, 0]
    bpy.data.objects.remove(bpy.data.objects["capture"])
    bpy.context.view_layer.update()
    assert len(bpy.data.scenes) == 1


@pytest.mark.parametrize(
    "view",
    [
        pytest.param("Standard", marks=pytest.mark.slow),
        pytest.param("AgX", marks=pytest.mark.variant),
    ],
)
def test_a_mirror_shows_the_captures_light_and_the_camera_does_not(bpy, tmp_path, view):
    splats = random_splats(20_000, 0)
    around = splats.means / np.linalg.norm(splats.means, axis=1)[:, None]
    shell = replace(splats, means=around * 4 + (1, 2, 3), scales=np.full((20_000, 3), 0.1))
    obj = add(
        bpy, replace(shell, sh=0.5 * np.sin(5 * around[:, None]))[around[:, 2] < 0.3]
    )  # open sky
    camera = look_at((1, 2, 3), (2, 3, 3), width=64, height=48, focal=70.0)
    scene = f12.stage(bpy, camera, world=(0.1, 0.1, 0.3), view=view)
    old_world, scene.cursor.location = scene.world, (1, 2, 3)
    expected = f12.render(bpy)
    for _ in range(2):
        bpy.ops.object.gaussian_splat_light(width=256)
    assert scene.world != old_world and len(bpy.data.worlds) == 2
    obj.hide_render = True
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "a.blend"))
    assert np.ptp(f12.render(bpy), axis=(0, 1)).max() < 0.01

    bpy.ops.mesh.primitive_plane_add(location=(0.5, 1.5, 3), rotation=(np.pi / 2, 0, -np.pi / 4))
    bpy.context.object.data.materials.append(mirror := bpy.data.materials.new("mirror"))
    shader = f12.nodes_of(bpy, mirror)["Principled BSDF"].inputs
    shader["Base Color"].default_value = 1, 1, 1, 1
    shader["Metallic"].default_value, shader["Roughness"].default_value = 1, 0
    bpy.context.scene.camera.rotation_euler.z += np.pi
    assert psnr(expected, f12.render(bpy)[:, ::-1]) > 35


@pytest.mark.slow
def test_the_whole_job_on_a_real_capture(bpy, capture, tmp_path):
    from gs_addon.core.transform import join, rotations_of, transformed

    playbot, tilt = gs_addon.read(capture("playbot")), np.eye(4)
    strays = random_splats(40, 2, size=0.01)
    strays = replace(strays, means=strays.means * (0.3, 0.2, 0.3) + (0, -1.5, 0))
    tilt[:3, :3] = rotations_of(np.array([[1, 0.15, 0, 0.1]]))[0]
    gs_addon.write(transformed(join([playbot, strays]), tilt), tmp_path / "raw.ply")
    ops = bpy.ops.object

    bpy.ops.import_scene.gaussian_splat(filepath=str(tmp_path / "raw.ply"))
    obj = bpy.context.object
    ops.gaussian_splat_level()
    ops.transform_apply()
    assert np.median(np.abs(splats_of(obj).means[:, 2])) < 0.01
    ops.gaussian_splat_crop_add()
    bpy.context.object.location, bpy.context.object.scale = (0, 0, 0), (0.8, 0.8, 3)
    ops.gaussian_splat_crop_apply()
    assert np.abs(splats_of(obj).means[:, :2]).max() <= 0.8
    assert splats_of(obj).means[:, 2].max() > 1.3
    ops.gaussian_splat_remove_floaters()
    assert splats_of(obj).means[:, 2].max() < 1.15

    camera = look_at((0, -2, 1.6), (0, 0, 0.3), width=240, height=180, focal=240.0)
    clean = picture(bpy, camera)
    ops.gaussian_splat_reduce(count=100_000)
    reduced = picture(bpy, camera)
    assert len(obj.data.points) == 100_000 and psnr(clean, reduced) > 30

    f12.stage(bpy, camera, samples=8, world=(0.1, 0.1, 0.1), view="AgX")
    cube_in_the_sun(bpy, (-0.3, -0.45, 0.15), 0.3)
    plain = f12.render(bpy)
    catch_shadows(bpy)
    final = f12.render(bpy)
    x, y, z = (camera.world_to_view @ (0, -0.45, 0, 1))[:3]
    column, line = int(x / z * camera.fx + camera.cx), int(y / z * camera.fy + camera.cy)
    shade = np.s_[line - 4 : line + 4, column - 4 : column + 4, :3]
    assert final[shade].mean() < 0.6 * plain[shade].mean()
    assert psnr(final[:60], plain[:60]) > 35

    obj.select_set(True)
    bpy.ops.export_scene.gaussian_splat(filepath=str(tmp_path / "shaded.ply"))
    bpy.ops.export_scene.gaussian_splat(filepath=str(tmp_path / "done.ply"), apply_controls=False)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "done.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "done.blend"))
    assert psnr(final, f12.render(bpy)) > 50
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.import_scene.gaussian_splat(filepath=str(tmp_path / "done.ply"))
    assert psnr(reduced, picture(bpy, camera)) > 60
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.import_scene.gaussian_splat(filepath=str(tmp_path / "shaded.ply"))
    assert picture(bpy, camera)[shade].mean() < 0.6 * reduced[shade].mean()
