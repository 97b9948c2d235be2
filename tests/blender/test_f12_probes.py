"""Mirrors and curved glass show detail that is too fine for cards."""

import f12
import numpy as np
import pytest
import twin
from support import psnr

from gs_addon.blender.stand_ins import cards
from gs_addon.formats import images


@pytest.fixture(autouse=True)
def few_cards(monkeypatch):
    monkeypatch.setattr(cards, "BUDGET", 64)


def polished(bpy):
    return twin.material(bpy, "BsdfAnisotropic", Roughness=0, Color=(1, 1, 1, 1))


def wall_mirror(bpy):
    """It passes through the wall, whose splats behind it must not show."""
    mirror = twin.solid(bpy, "plane", polished(bpy), (-1, -1, 0), (2, 2, 1), (0, np.pi / 2, -0.2))
    if bpy.context.scene.render.engine != "CYCLES":
        bpy.context.scene.eevee.use_raytracing = True
        bpy.ops.object.lightprobe_add(type="PLANE")
        bpy.context.object.parent, bpy.context.object.location.z = mirror, 0.01
    return mirror


def mirror_and_floor(bpy):
    wall_mirror(bpy)
    twin.solid(bpy, "cube", polished(bpy), (0, -2, -0.7), (3, 3, 0.1))


def chrome_ball(bpy):
    twin.solid(bpy, "uv_sphere", polished(bpy), (0.2, -3.2, 0.3), (0.4,) * 3).data.shade_smooth()


def score(bpy, add, engine="CYCLES", lens="PERSP"):
    scene = f12.stage(
        bpy, twin.CAMERA, engine, 8 if engine == "CYCLES" else 2, world=(0.1, 0.15, 0.3)
    )
    scene.camera.data.type, scene.camera.data.ortho_scale = lens, 3
    scene.camera.data.fisheye_lens = 40  # so that the wall's outline is out of view
    add(bpy)
    pictures = []
    for make in (twin.mesh_wall, twin.splat_wall):
        wall = make(bpy)
        pictures.append(f12.render(bpy)[..., :3])
        bpy.data.objects.remove(wall)
    return psnr(*pictures)


@pytest.mark.parametrize(
    ("add", "engine", "lens"),
    [
        (mirror_and_floor, "CYCLES", "PERSP"),
        (twin.glass_ball, "CYCLES", "PERSP"),
        pytest.param(chrome_ball, "CYCLES", "PERSP", marks=pytest.mark.slow),
        pytest.param(wall_mirror, "CYCLES", "ORTHO", marks=pytest.mark.slow),
        pytest.param(wall_mirror, "CYCLES", "PANO", marks=pytest.mark.slow),
        pytest.param(wall_mirror, "EEVEE", "PERSP", marks=pytest.mark.exhaustive),
    ],
)
def test_twins(bpy, add, engine, lens):
    assert score(bpy, add, engine, lens) > 35


def test_a_turning_mirror_has_a_new_picture_in_each_frame(bpy, tmp_path):
    scene = f12.stage(bpy, twin.CAMERA, samples=2)
    mirror, _ = wall_mirror(bpy), twin.splat_wall(bpy, side=60)
    for frame in (1, 2):
        mirror.rotation_euler.z, mirror.scale = -0.3 * frame, (2 / frame,) * 3
        mirror.keyframe_insert("rotation_euler", frame=frame)
        mirror.keyframe_insert("scale", frame=frame)
    scene.frame_end, scene.render.filepath = 2, str(tmp_path / "#")
    scene.render.use_persistent_data = True
    bpy.ops.render.render(animation=True)
    scene.frame_set(2)
    assert psnr(images.read(tmp_path / "2.png")[..., :3], f12.render(bpy)[..., :3]) > 45
