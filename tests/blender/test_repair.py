"""The operators that move, hide, brush, fill and align splats."""

from dataclasses import replace

import numpy as np
import pytest
from scenery import add, landscape, needles, picture, splats_of
from support import look_at, psnr

from gs_addon.core.transform import transformed

ABOVE = look_at((0, -0.01, 6))


def select(obj, mask):
    from gs_addon.blender import selection

    selection.put(obj, mask)


def selected(obj):
    from gs_addon.blender import selection

    return selection.get(obj)


@pytest.mark.parametrize("duplicate", [False, True])
def test_selected_splats_transform_as_an_object_of_them_would(bpy, duplicate):
    from mathutils import Euler, Matrix, Vector

    splats = needles(degree=3)
    mask, place = splats.means[:, 0] > 0.2, {"rotation_euler": (0.4, 0, 1), "scale": (0.8,) * 3}
    obj = add(bpy, splats, **place)
    assert not bpy.ops.object.gaussian_splat_transform.poll()  # which leaves G to Blender
    select(obj, mask)
    values = {"translation": (0.3, 0, 0.5), "rotation": (0, 1, 0.5), "scale": (1.3,) * 3}
    bpy.ops.object.gaussian_splat_transform(**values, duplicate=duplicate)
    moved = picture(bpy)
    assert selected(obj).sum() == mask.sum() and selected(obj)[-1] == (duplicate or mask[-1])

    bpy.data.objects.remove(obj)
    add(bpy, splats if duplicate else splats[~mask], **place)
    part = add(bpy, splats[mask], **place)
    centre = part.matrix_world @ Vector(splats.means[mask].mean(axis=0))
    move = Matrix.LocRotScale(centre + Vector((0.3, 0, 0.5)), Euler((0, 1, 0.5)), (1.3,) * 3)
    part.matrix_world = move @ Matrix.Translation(-centre) @ part.matrix_world
    assert psnr(moved, picture(bpy)) > 70


def test_the_brush_erases_paints_and_clones(bpy):
    obj = add(bpy, landscape(6000, hills=0), rotation_euler=(0, 0, 1))
    before = picture(bpy, ABOVE)
    left, right, middle = np.s_[56:64, 49:57], np.s_[56:64, 103:111], np.s_[:, 76:84]

    def brush(mode, x, **options):
        dabs = [{"name": "", "location": (x, y, 0), "radius": 0.7} for y in (-0.1, 0, 0.1)]
        bpy.ops.object.gaussian_splat_brush(mode=mode, dabs=dabs, **options)
        return picture(bpy, ABOVE)

    assert brush("ERASE", -1.0125)[left].max() < 0.02 and len(obj.data.points) < 5900
    move = np.eye(4)
    move[3, 0] = -2.025  # 54 pixels, and Blender's matrices go column by column
    assert psnr(brush("CLONE", -1.0125, move=move.tolist())[left], before[right]) > 35
    painted = brush("PAINT", 1.0125, color=(0, 0, 1), keep_detail=False)
    assert np.abs(painted[right] - (0, 0, 1)).max() < 0.03
    assert psnr(painted[middle], before[middle]) > 40


@pytest.mark.everyday("AUTO")
@pytest.mark.parametrize("method", ["AUTO", "PIECES"])
def test_fill_hole_continues_a_pattern_on_a_wall(bpy, method):
    wall = landscape(12_000, hills=0)
    stripes = np.sin(wall.means[:, :1, None] * 12) * (1.2, 0.8, 0.4)
    wall = replace(wall, sh=stripes)
    turn, camera = {"rotation_euler": (np.pi / 2, 0, 0)}, look_at((1, -2.5, 0.5))
    obj = add(bpy, wall, **turn)
    whole = picture(bpy, camera)
    select(obj, np.abs(wall.means).max(axis=1) < 0.3)
    bpy.ops.object.gaussian_splat_delete()
    assert psnr(whole, picture(bpy, camera)) < 25
    select(obj, np.abs(splats_of(obj).means).max(axis=1) < 0.4)
    bpy.ops.object.gaussian_splat_fill_hole(method=method, eye=(0, -3, 0))
    assert psnr(whole, picture(bpy, camera)) > 35
    select(obj, np.ones(len(obj.data.points), bool))
    with pytest.raises(RuntimeError, match="no surface round"):
        bpy.ops.object.gaussian_splat_fill_hole()


@pytest.mark.everyday("20")
@pytest.mark.parametrize("degrees", [20, 150])
def test_align_joins_two_parts_from_a_rough_placing_or_from_points(bpy, degrees):
    from mathutils import Matrix, Vector

    land = landscape(40_000)
    x, is_even = land.means[:, 0], np.arange(len(land)) % 2 == 0
    wrong = (
        Matrix.Translation((0.1, 0, 0.1))
        @ Matrix.Rotation(np.radians(degrees), 4, "Z")
        @ Matrix.Scale(1.1, 4)
    )
    moving = add(bpy, transformed(land[(x > -0.9) & is_even], np.array(wrong)), "moving")
    fixed = add(bpy, land[(x < 0.9) & ~is_even], "fixed")
    points = [Vector(point) for point in ((0, -1, 0), (0.5, 1, 0), (-0.5, 1, 0))]
    pairs = np.ravel([(wrong @ point, point * 1.05) for point in points]) * (degrees > 90)
    count = len(moving.data.points) + len(fixed.data.points)
    bpy.ops.object.gaussian_splat_align(pairs=pairs, blend=True)
    assert np.abs(np.array(moving.matrix_world @ wrong) - np.eye(4)).max() < 0.004
    assert len(moving.data.points) + len(fixed.data.points) < 0.9 * count
    blended = picture(bpy, ABOVE)
    bpy.data.batch_remove([moving, fixed])
    add(bpy, land[is_even])
    assert psnr(blended, picture(bpy, ABOVE)) > 30
