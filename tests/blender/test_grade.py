"""The grade, the fade and soft crops, wherever a capture goes."""

import f12
import numpy as np
import pytest
from scenery import add, needles, picture
from support import look_at, psnr, real_capture, reference_view

import gs_addon
from gs_addon import raster
from gs_addon.core.instance import Appearance, Instance


def graded(colours, **grade):
    from gs_addon.core.appearance import apply_appearance
    from gs_addon.core.harmonics import colour_of, dc_of

    splats = needles(len(colours), 0)
    splats.sh[:, 0] = dc_of(np.array(colours))
    return colour_of(apply_appearance(splats, Appearance(**grade)).sh[:, 0])


def test_each_control_does_what_its_name_says():
    greys, luma = np.linspace((0, 0, 0), (1, 1, 1), 5), (0.2126, 0.7152, 0.0722)
    curve = (0.1, 0.2, 0.7, 0.75, 0.9)
    assert np.allclose(graded(greys, curve=curve).T, curve, atol=1e-6)
    assert np.allclose(graded(greys, contrast=2).T, (0, 0.125, 0.5, 0.875, 1), atol=1e-6)
    assert np.allclose(graded(greys, contrast=0), 0.5, atol=1e-6)
    assert np.allclose(graded(greys, hue=1), greys, atol=1e-6)
    (warm,), (turned,) = (
        graded(greys[2:3], temperature=1),
        graded([(0.6, 0.3, 0.3)], hue=2 * np.pi / 3),
    )
    assert warm[0] > warm[1] > warm[2] and warm @ luma == pytest.approx(0.5)
    assert np.allclose(turned - turned[0], (0, 0.3, 0), atol=1e-6)
    assert turned @ luma == pytest.approx(np.dot((0.6, 0.3, 0.3), luma))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["playbot", "plant"])  # one is twice as thick as the other
def test_opacity_fades_a_real_capture_evenly(bpy, name):
    from gs_addon.blender.appearance import appearance_of

    splats, camera = real_capture(name), reference_view(name, "front")[0]
    obj, covered = add(bpy, splats), []
    for obj.gaussian_splat.opacity in (1, 0.75, 0.5, 0.25):
        instance = Instance(splats, appearance=appearance_of(obj))
        covered.append(raster.render([instance], camera)[..., 3].sum())
    assert np.abs(np.divide(covered, covered[0]) - (1, 0.75, 0.5, 0.25)).max() < 0.1
    obj.gaussian_splat.even_fade = False
    assert appearance_of(obj).opacity == 0.25


@pytest.mark.parametrize("bends", [False, True])
def test_soft_crops_and_a_limited_grade_stay_through_f12_export_apply_and_join(
    bpy, tmp_path, bends
):
    from geometry_nodes import node_modifier

    splats, ops = needles(1500), bpy.ops.object
    splats.sh[:] *= 0.5  # so that no colour is cut at zero
    obj = add(bpy, splats, rotation_euler=(0.4, 0, 1))
    plain, look = picture(bpy), obj.gaussian_splat
    look.hue, look.contrast, look.curve[0] = 2, 1.8, 0.1
    ops.gaussian_splat_crop_add(shape="SPHERE", softness=0.4)
    ops.gaussian_splat_crop_add(keep="GRADE", softness=0.5)
    bpy.context.object.scale = 3, 0.7, 3
    if bends:  # crops then look at where the splats were
        tree = node_modifier(obj, "GeometryNodeSetPosition")
        noise = tree.nodes.new("ShaderNodeTexNoise").outputs["Color"]
        tree.links.new(noise, tree.nodes["Set Position"].inputs["Offset"])
    live = picture(bpy)
    assert psnr(plain, live) < 30
    f12.stage(bpy, look_at((3, -5, 2)))
    assert psnr(live, f12.render(bpy)[..., :3]) > 45
    bpy.ops.export_scene.gaussian_splat(filepath=str(tmp_path / "out.ply"), up_axis="Z")
    exported = raster.render([Instance(gs_addon.read(tmp_path / "out.ply"))], look_at((3, -5, 2)))
    assert psnr(live, exported[..., :3]) > 70

    bpy.context.view_layer.objects.active = obj
    if bends:
        ops.gaussian_splat_crop_apply()
        assert [crop.keep for crop in look.crops] == ["GRADE"]
    else:
        add(bpy, needles(seed=1), location=(0, 2, 0))
        live = picture(bpy)
        obj.select_set(True)
        ops.join()
    assert psnr(live, picture(bpy)) > 70
