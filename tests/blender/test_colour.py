"""A capture's colours under each view, look, display, working space and OpenColorIO config."""

import colour_chart as chart
import f12
import gamut
import numpy as np
import pytest
import shot
from colour_chart import MILD, STRONG
from processes import run_script
from support import psnr

from gs_addon.compositing import view_tables

pytestmark = pytest.mark.newest_only

SLOW = pytest.mark.slow
VIEWS = ["AgX", "Khronos PBR Neutral", pytest.param("ACES 2.0", marks=SLOW)]


def stage(bpy, view, **options):
    if view not in gamut.choices(bpy.context.scene.view_settings, "view_transform"):
        pytest.skip(f"this Blender has no {view}")
    return f12.stage(bpy, view=view, **options)


def set_working_space(bpy, name):
    if bpy.app.version < (5,):
        pytest.skip("Blender 4.5 has one working space")
    bpy.ops.wm.set_working_color_space(working_space=name)


def shows_no_colour(view, look):
    return view == "False Color" or "Greyscale" in look


@pytest.mark.everyday("AgX")
@pytest.mark.parametrize("view", VIEWS)
def test_strong_colours_keep_their_hue_and_brightness(bpy, view):
    stage(bpy, view)
    dots = chart.add(bpy, STRONG)
    shown, wanted = f12.render(bpy)[dots], STRONG.clip(0, 1)
    assert gamut.hue_turn(wanted, shown).max() < 15
    assert gamut.brightness_kept(wanted, shown) > 0.6


@pytest.mark.everyday("Standard-True", "AgX-True", "AgX-False")
@pytest.mark.parametrize("negative", [True, False])
@pytest.mark.parametrize("view", ["Standard", *VIEWS])
def test_the_whole_cube_is_within_bounds(bpy, view, negative):
    chart.assert_within_bounds(stage(bpy, view), negative)


@pytest.mark.exhaustive
@SLOW
def test_every_view_of_every_display_and_every_look_is_within_bounds(bpy):
    scene, looks = bpy.context.scene, set()
    for display, view, look in gamut.every_view(scene):
        # Each look once, and the displays that have views of their own.
        is_new = (
            look not in looks if look != "None" else display not in {"Rec.1886", "Rec.2100-HLG"}
        )
        if is_new and not shows_no_colour(view, look):
            looks.add(look)
            chart.assert_within_bounds(scene)
    assert len(looks) > 14


@pytest.mark.exhaustive
@SLOW
def test_we_read_every_view_and_look_as_blender_applies_it(bpy):
    from gs_addon.blender.render.view_transform import ViewSettings, view_of

    scene, light = bpy.context.scene, 0.1 + gamut.cube(3, 0.3)
    for _, view, look in gamut.every_view(scene):
        theirs = chart.saved(bpy, light)
        ours = view_of(ViewSettings.of(scene)).to_display(light)
        if view != "Raw":  # whose numbers are no colours
            scene.view_settings.view_transform, scene.view_settings.look = "Standard", "None"
            ours = chart.saved(bpy, f12.linear(ours))
            scene.view_settings.view_transform = view
        # Near zero, a display's curve magnifies rounding errors.
        np.testing.assert_allclose(ours**2, theirs**2, atol=2e-3, err_msg=f"{view} {look}")


def test_every_display_shows_the_same_colours(bpy):
    scene = f12.stage(bpy)
    dots = chart.add(bpy, MILD)
    for display, view, look in gamut.every_view(scene):
        if display != "sRGB" and look == "None" and view.startswith("AgX"):
            chart.assert_same_colours_as_a_texture(bpy, dots, "Standard")


@pytest.mark.parametrize("space", ["ACEScg", pytest.param("Linear Rec.2020", marks=SLOW)])
@pytest.mark.parametrize("view", ["Standard", "AgX", pytest.param("Filmic", marks=SLOW)])
def test_the_working_space_does_not_change_the_picture(bpy, view, space):
    scene, dots = stage(bpy, view), chart.add(bpy, STRONG)
    bpy.data.objects["capture"].gaussian_splat.tint = (1, 0.8, 0.6)
    expected = f12.render(bpy)[dots]
    set_working_space(bpy, space)
    assert psnr(f12.render(bpy)[dots], expected) > 45
    chart.assert_within_bounds(scene, negative=False)


@pytest.mark.parametrize("view", ["Standard", "AgX"])
def test_exposure_and_gamma_act_on_splats_and_leave_an_exr_alone(bpy, view):
    scene = stage(bpy, view, world=(0.3, 0.25, 0.4))
    dots = chart.add(bpy, MILD)
    light, before = f12.render(bpy, exr=True), f12.render(bpy)[dots]
    scene.view_settings.exposure, scene.view_settings.gamma = -3, 0.8
    np.testing.assert_array_equal(f12.render(bpy, exr=True), light)
    shown = f12.render(bpy)[dots]
    np.testing.assert_allclose(shown, chart.saved(bpy, light[dots]), atol=1 / 255)
    assert (shown < 0.7 * before).all()


@pytest.mark.parametrize(
    "settings", [{"look": "AgX - Greyscale"}, {"view_transform": "False Color"}]
)
def test_a_view_without_colours_acts_on_the_light_that_agx_would_show(bpy, settings):
    scene = stage(bpy, "AgX")
    dots = chart.add(bpy, STRONG)
    light = f12.render(bpy, exr=True)[dots]
    for name, value in settings.items():
        setattr(scene.view_settings, name, value)
    np.testing.assert_allclose(f12.render(bpy, exr=True)[dots], light, atol=1e-4)


def test_exr_files_and_the_users_nodes_get_no_negative_light(bpy):
    scene = stage(bpy, "AgX")
    dots = chart.add(bpy, STRONG)
    vivid = f12.render(bpy)[dots]
    light = f12.render(bpy, exr=True)[dots]
    paler = chart.saved(bpy, light)
    assert light.min() >= 0 and np.abs(paler - vivid).max() > 0.1

    shot.add_invert(scene).inputs[int(bpy.app.version >= (5,))].default_value = 0
    np.testing.assert_allclose(f12.render(bpy)[dots], paler, atol=1 / 255)


@pytest.mark.parametrize("space", [None, "ACEScg"])
def test_as_texture_gives_plain_linear_light_under_any_view(bpy, space):
    from gs_addon.blender.render.compositor import splicing

    if space:
        set_working_space(bpy, space)
    scene = stage(bpy, "AgX")
    scene.gaussian_splat_render.color = "SRGB"
    dots, expected = chart.add(bpy, STRONG), chart.as_texture(STRONG)
    np.testing.assert_allclose(f12.render(bpy, exr=True)[dots], expected, rtol=0.01, atol=1e-3)
    tree, output = shot.tree_of(scene)
    tree.links.new(splicing.pass_nodes(tree)[0].outputs["Splat Color"], output.inputs[0])
    np.testing.assert_allclose(f12.render(bpy, exr=True)[dots], expected, rtol=0.01, atol=1e-3)


@pytest.mark.parametrize("color", ["DISPLAY", "SRGB"])
def test_light_from_capture_is_the_light_of_a_render(bpy, color):
    scene = stage(bpy, "AgX")
    scene.gaussian_splat_render.color, scene.view_settings.exposure = color, 2
    bpy.context.view_layer.objects.active = f12.add(bpy, f12.wall((0.9, 0.8, 0.1)))
    expected = f12.render(bpy, exr=True)[32, 48, :3]
    scene.render.image_settings.file_format = "PNG"
    bpy.ops.object.gaussian_splat_light(width=32, location=(0, -5, 0))
    light, coverage = (
        np.reshape(bpy.data.images[name].pixels, (-1, 4))
        for name in ("Splat Light", "Splat Coverage")
    )
    np.testing.assert_allclose(light[coverage[:, 0].argmax(), :3], expected, rtol=0.03, atol=1e-3)


ACES = "ocio://cg-config-v2.2.0_aces-v1.3_ocio-v2.4"
UNDER_A_CONFIG = """
import os, sys
variable, config = sys.argv[1:]
os.environ[variable] = config
import bpy, colour_chart, gs_addon
bpy.ops.wm.read_factory_settings(use_empty=True)
gs_addon.register()
if bpy.context.scene.display_settings.display_device == "sRGB":
    print("bundled")
    colour_chart.assert_config_serves(bpy, ["sRGB"], "Standard")
else:
    displays = ["sRGB", "Display P3", "Rec.1886 Rec.709", "Rec.2100-PQ"]
    colour_chart.assert_config_serves(bpy, [f"{d} - Display" for d in displays], "Un-tone-mapped")
sys.stdout.flush()
os._exit(0)
"""


@pytest.mark.everyday("OCIO-gone.ocio")
@pytest.mark.parametrize(
    ("variable", "config"),
    [pytest.param("OCIO", ACES, marks=SLOW), ("BLENDER_OCIO", ACES), ("OCIO", "gone.ocio")],
)
def test_the_config_is_the_one_that_blender_uses(bpy, variable, config):
    is_ignored = config != ACES or (variable == "BLENDER_OCIO" and bpy.app.version < (5,))
    assert ("bundled" in run_script(UNDER_A_CONFIG, variable, config).split()) == is_ignored


def test_another_copy_of_opencolorio_reads_the_bundled_config(bpy):
    from gs_addon.blender.render.view_transform import ViewSettings, view_of

    settings = ViewSettings.of(stage(bpy, "AgX"))
    expected = view_of(settings).to_display(MILD)
    import PyOpenColorIO as ocio

    current = ocio.GetCurrentConfig()
    ocio.SetCurrentConfig(ocio.Config.CreateRaw())  # as a copy that Blender never set up has
    try:
        np.testing.assert_array_equal(view_of(settings).to_display(MILD), expected)
    finally:
        ocio.SetCurrentConfig(current)


def test_tables_are_kept_on_disk_and_a_damaged_file_is_made_again(tmp_path, monkeypatch):
    calls = []

    def tone_map(light):
        calls.append(len(light))
        return view_tables.linear_to_srgb(light / (1 + np.abs(light))).astype(np.float32)

    monkeypatch.setattr(view_tables.cache, "folder_for", lambda _: tmp_path)
    view = view_tables.View(tone_map, np.eye(3), 1.0, "Reinhard")
    made = view_tables.cached_transform(view, True)
    calls.clear()
    np.testing.assert_equal(view_tables.cached_transform(view, True), made)
    assert not calls
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:100_000])
    np.testing.assert_equal(view_tables.cached_transform(view, True), made)
    assert calls
