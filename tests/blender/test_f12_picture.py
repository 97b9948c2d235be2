"""What F12 draws: colour, and splats against meshes."""

import f12
import numpy as np
import pytest
import reference_model
from captures import UP_AXES
from f12 import ENGINES, FRONT
from support import psnr, random_splats, reference_view

from gs_addon.core.instance import Instance

GREEN, SKY = (0.2, 0.8, 0.3), (0.1, 0.2, 1.0)


@pytest.mark.parametrize("engine", ENGINES)
def test_meshes_before_inside_and_behind_a_cloud(bpy, engine):
    f12.stage(bpy, engine=engine)
    depth = np.full((64, 96), np.inf)
    for x, y in ((-0.6, -2.0), (0.0, 0.0), (0.9, 2.0)):
        panel = f12.panel(bpy, colour=(1, 0, 0), x=x, y=y, half=(0.25, 5))
        centre, half = 48 + 120 * x / (5 + y), 120 * 0.25 / (5 + y)
        depth[:, round(centre - half) : round(centre + half)] = 5 + panel.location.y
    splats = random_splats(400)
    f12.add(bpy, splats)
    expected = reference_model.render([Instance(splats)], FRONT, depth)
    expected[..., 0] += (1 - expected[..., 3]) * np.isfinite(depth)
    inside = (depth == np.roll(depth, 2, axis=1)) & (depth == np.roll(depth, -2, axis=1))
    assert psnr(f12.render(bpy)[inside, :3], expected[inside, :3]) > 50


@pytest.mark.parametrize(
    ("name", "view"),
    [
        ("plant", "front"),
        pytest.param("playbot", "close", marks=pytest.mark.slow),
        pytest.param("garden", "path", marks=pytest.mark.slow),
    ],
)
def test_real_captures_look_as_in_their_trainer(bpy, capture, name, view):
    camera, reference = reference_view(name, view)
    scene = f12.stage(bpy, camera)
    bpy.ops.import_scene.gaussian_splat(filepath=str(capture(name)), up_axis=UP_AXES[name])
    scene.camera.matrix_world = bpy.context.object.matrix_world @ scene.camera.matrix_world
    assert psnr(f12.render(bpy)[..., :3], reference) > 48
    scene.view_settings.view_transform = "AgX"
    assert psnr(f12.render(bpy)[..., :3], reference) > 45


@pytest.mark.parametrize(
    "settings",
    [
        {"view_transform": "AgX"},
        {"view_transform": "Standard"},
        {"view_transform": "Filmic", "look": "High Contrast"},
        pytest.param({"view_transform": "Khronos PBR Neutral"}, marks=pytest.mark.slow),
    ],
)
def test_splats_blend_in_display_values_and_leave_other_pixels_alone(bpy, settings):
    scene = f12.stage(bpy, world=(0.3, 0.25, 0.4))
    for name, value in settings.items():
        setattr(scene.view_settings, name, value)
    bare, bare_light = f12.render(bpy), f12.render(bpy, exr=True)
    splats = random_splats(60)
    f12.add(bpy, splats)
    over = reference_model.render([Instance(splats)], FRONT)
    expected = over[..., :3] + (1 - over[..., 3:]) * bare[..., :3]
    assert psnr(f12.render(bpy)[..., :3], expected) > 48

    light, untouched = f12.render(bpy, exr=True), over[..., 3] == 0
    assert untouched.sum() > 1000
    np.testing.assert_array_equal(light[untouched], bare_light[untouched])
    assert 0 <= light.min() < light.max() < 100


def test_a_lamp_keeps_its_brightness_behind_a_wisp(bpy):
    f12.stage(bpy, view="AgX")
    f12.panel(bpy, colour=(500, 500, 500), y=1)
    f12.add(bpy, f12.flat([(0, 0, 0)], GREEN, (100, 1e-3, 100), opacity=0.1))
    assert f12.render(bpy, exr=True)[32, 48, :3] == pytest.approx(450, rel=0.03)


@pytest.mark.parametrize(("view", "least"), [("Standard", 48), ("AgX", 45)])
def test_transparent_film_has_the_splats_alpha(bpy, view, least):
    f12.stage(bpy, world=SKY, view=view).render.film_transparent = True
    splats = random_splats(100)
    f12.add(bpy, splats)
    picture = f12.render(bpy)
    picture[..., :3] *= picture[..., 3:]
    assert psnr(picture, reference_model.render([Instance(splats)], FRONT)) > least


def against_a_mesh_wall(bpy):
    """The worst difference between a wall of splats and one that is a mesh."""
    mesh = f12.panel(bpy, f12.linear(GREEN), y=0, half=(50, 50))
    expected = f12.render(bpy, exr=True)
    bpy.data.objects.remove(mesh)
    f12.add(bpy, f12.wall(GREEN))
    return np.abs(f12.render(bpy, exr=True) - expected).max()


@pytest.mark.everyday("CYCLES-world", "CYCLES-mesh", "WORKBENCH-world", "WORKBENCH-film")
@pytest.mark.parametrize(
    ("engine", "behind"),
    [
        pytest.param(e, b, marks=[pytest.mark.exhaustive] * (e == "EEVEE" and b != "world"))
        for e in ENGINES
        for b in ("world", "film", "mesh")
    ],
)
def test_a_mesh_edge_is_clean(bpy, engine, behind):
    scene = f12.stage(bpy, engine=engine, samples=64 if engine == "CYCLES" else 16, world=SKY)
    scene.render.film_transparent = behind == "film"
    if behind == "mesh":
        f12.panel(bpy, SKY, y=2, half=(50, 50))
    f12.panel(bpy, turn=0.3)
    assert against_a_mesh_wall(bpy) < 0.05


@pytest.mark.parametrize("colour", [(1, 0, 0), (0.13, 0.2, 0.97)])
def test_workbench_meshes_thinner_than_a_pixel_or_of_the_worlds_colour(bpy, colour):
    f12.stage(bpy, engine="WORKBENCH", samples=32, world=SKY)
    for index, half in enumerate((0.004, 0.01, 0.2)):
        f12.panel(bpy, colour, turn=0.3, half=(half, 0.8), x=index - 1)
    assert against_a_mesh_wall(bpy) < 0.05
    inside = f12.render(bpy, exr=True)[32, 78, :3]
    assert inside == pytest.approx(colour, rel=0.03, abs=1e-4)


def test_edges_come_from_the_meshes_that_the_view_layer_shows(bpy):
    scene = f12.stage(bpy, engine="WORKBENCH", samples=32, world=SKY)
    f12.panel(bpy, turn=0.3)
    outer, inner = bpy.data.collections.new("outer"), bpy.data.collections.new("inner")
    scene.collection.children.link(outer)
    outer.children.link(inner)
    inner.objects.link(excluded := f12.panel(bpy, x=1))
    scene.collection.objects.unlink(excluded)
    scene.view_layers[0].layer_collection.children["outer"].children["inner"].exclude = True
    assert against_a_mesh_wall(bpy) < 0.05
    assert len(scene.view_layers) == 1


def test_render_single_layer_has_no_edges_of_the_last_render(bpy):
    f12.stage(bpy, engine="WORKBENCH", samples=32, world=SKY)
    panel = f12.panel(bpy, turn=0.3)
    f12.add(bpy, f12.wall(GREEN))
    f12.render(bpy)
    panel.location.x = 0.5
    single = f12.render(bpy, exr=True, layer="ViewLayer")
    np.testing.assert_allclose(single, f12.render(bpy, exr=True), atol=0.1)


def moving_panel(bpy):
    bpy.context.scene.render.use_motion_blur = True
    panel = f12.panel(bpy, turn=0.3)
    for frame in (0, 1, 2):
        panel.location.x = frame - 1
        panel.keyframe_insert("location", frame=frame)
    return panel


@pytest.mark.parametrize(
    ("engine", "film"),
    [
        ("CYCLES", False),
        pytest.param("EEVEE", False, marks=pytest.mark.slow),
        pytest.param("EEVEE", True, marks=pytest.mark.exhaustive),
    ],
)
def test_a_blurred_mesh_edge_is_clean(bpy, engine, film):
    scene = f12.stage(bpy, engine=engine, samples=64 if engine == "CYCLES" else 4, world=SKY)
    scene.render.film_transparent = film
    moving_panel(bpy)
    assert against_a_mesh_wall(bpy) < 0.05


@pytest.mark.exhaustive
def test_a_holdout_mesh_blurs_in_eevee(bpy):
    f12.stage(bpy, engine="EEVEE", samples=4, world=SKY)
    moving_panel(bpy).is_holdout = True
    assert against_a_mesh_wall(bpy) < 0.05


@pytest.mark.exhaustive
def test_a_mesh_out_of_focus_in_eevee_is_clean_and_pixels_without_splats_stay(bpy):
    scene = f12.stage(bpy, engine="EEVEE", samples=4, world=SKY)
    dof = scene.camera.data.dof
    dof.use_dof, dof.focus_distance, dof.aperture_fstop = True, 5, 0.03
    f12.panel(bpy, turn=0.3)
    bare = f12.render(bpy, exr=True)
    assert against_a_mesh_wall(bpy) < 0.05

    wall = scene.objects["capture"]
    wall.scale.x, wall.location.x = 1e-3, -0.8
    picture = f12.render(bpy, exr=True)
    assert np.abs(picture - bare)[:, :48].max() > 0.5
    np.testing.assert_array_equal(picture[:, 48:], bare[:, 48:])


def add_floor(bpy):
    floor = f12.panel(bpy, (1, 1, 0), y=51, half=(500, 50))
    floor.rotation_euler.x, floor.location.z = np.pi / 2, -1.2


def test_a_mesh_edge_against_a_floor_seen_at_a_grazing_angle(bpy):
    f12.stage(bpy, samples=64, world=SKY)
    f12.panel(bpy, turn=0.1, half=(0.6, 0.1)).location.z = -0.35
    add_floor(bpy)
    assert against_a_mesh_wall(bpy) < 0.05


@pytest.mark.parametrize("engine", ["CYCLES", pytest.param("EEVEE", marks=pytest.mark.exhaustive)])
def test_motion_blur_shows_no_band_of_a_hidden_floor_round_a_still_mesh(bpy, engine):
    scene = f12.stage(bpy, engine=engine, samples=64 if engine == "CYCLES" else 8, world=SKY)
    scene.render.use_motion_blur = True
    f12.panel(bpy, turn=0.3)
    beside = f12.render(bpy, exr=True)[..., 0] < SKY[0] + 1e-3
    add_floor(bpy)
    f12.add(bpy, f12.wall(GREEN))
    assert np.abs(f12.render(bpy, exr=True)[beside, :3] - f12.linear(GREEN)).max() < 0.05


def test_the_corner_where_two_meshes_and_the_world_meet(bpy):
    f12.stage(bpy, samples=64, world=SKY)
    f12.panel(bpy, turn=0.3)
    f12.panel(bpy, (1, 1, 0), y=2, x=-2.5, half=(2.5, 50))
    assert against_a_mesh_wall(bpy) < 0.05


@pytest.mark.parametrize(
    ("kind", "behind"),
    [
        ("CYCLES", "world"),
        ("CYCLES", "film"),
        pytest.param("DITHERED", "world", marks=pytest.mark.slow),
        pytest.param("BLENDED", "world", marks=pytest.mark.slow),
        pytest.param("BLENDED", "mesh", marks=pytest.mark.exhaustive),
    ],
)
def test_splats_show_through_alpha(bpy, kind, behind):
    is_cycles = kind == "CYCLES"
    scene = f12.stage(bpy, engine="CYCLES" if is_cycles else "EEVEE", samples=16, world=SKY)
    scene.render.film_transparent = behind == "film"
    if behind == "mesh":
        f12.panel(bpy, SKY, y=2, half=(50, 50))
    for y, x in ((-1, -0.7), (1, 1)):  # one before the splats, and one behind them
        material = f12.panel(bpy, turn=0.3, alpha=0.3, x=x, y=y).active_material
        material.surface_render_method = "DITHERED" if is_cycles else kind
    assert against_a_mesh_wall(bpy) < 0.05


def test_splats_show_between_a_see_through_mesh_and_a_solid_one(bpy):
    """No pass tells those two apart, so this is only roughly right."""
    f12.stage(bpy, samples=16)
    f12.panel(bpy, (0, 0, 1), y=2, half=(50, 50))
    f12.panel(bpy, (1, 0, 0), alpha=0.3)
    f12.add(bpy, f12.wall((0, 1, 0)))
    red, green, _, _ = f12.render(bpy, exr=True)[32, 48]
    assert red > 0.1
    assert green > 0.4


def test_splats_show_between_alpha_cut_leaves(bpy):
    f12.stage(bpy, samples=64, world=SKY)
    tree = f12.panel(bpy, turn=0.3, alpha=0.5).active_material.node_tree
    checker = tree.nodes.new("ShaderNodeTexChecker")
    tree.links.new(checker.outputs[1], tree.nodes["Mix Shader"].inputs[0])
    assert against_a_mesh_wall(bpy) < 0.05


def test_the_users_own_mist_and_depth_passes_still_give_clean_edges(bpy):
    layer = f12.stage(bpy, samples=64, world=SKY).view_layers[0]
    layer.use_pass_mist = layer.use_pass_z = True
    f12.panel(bpy, turn=0.3)
    assert against_a_mesh_wall(bpy) < 0.05
