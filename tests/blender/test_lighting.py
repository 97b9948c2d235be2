"""Lamps and the world light captures in F12."""

import sys

import f12
import lit_twin
import numpy as np
import pytest
import twin
from support import look_at, psnr

pytestmark = pytest.mark.newest_only

ABOVE = look_at(eye=(0, -0.01, 6), width=32, height=32, focal=50.0)
COLOUR = f12.linear(lit_twin.COLOUR)


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[pytest.mark.slow] * (n != "spot")) for n in lit_twin.LIGHTS]
)
def test_splats_are_lit_as_their_diffuse_twins_are(bpy, name):
    assert psnr(*lit_twin.pictures(bpy, name)) > 30


@pytest.mark.slow
@pytest.mark.parametrize(
    ("light", "blocker"),
    [
        ("point", "tinted solid"),
        ("sun", "stained glass"),
        ("rectangle", "ball of fog"),
        pytest.param("world", "box of fog", marks=pytest.mark.exhaustive),
        pytest.param("sun", "noisy fog", marks=pytest.mark.exhaustive),
        pytest.param("sun", "volume object", marks=pytest.mark.exhaustive),
    ],
)
def test_tints_and_volumes_shade_splats_as_they_do_their_twins(bpy, light, blocker):
    assert psnr(*lit_twin.pictures(bpy, light, blocker)) > 32


def floor(bpy, captured_light=0, scene_light=1, engine="CYCLES"):
    f12.stage(bpy, ABOVE, engine)
    capture = f12.add(bpy, lit_twin.sheet(40))
    capture.rotation_euler, settings = (0, 0, 0), capture.gaussian_splat
    settings.captured_light, settings.scene_light = captured_light, scene_light
    return capture


def sun(bpy, height=3.0, energy=np.pi / 2):
    """It leaves half of a floor's colour."""
    return lit_twin.add_lamp(bpy, "SUN", (0, 0, height), energy=energy)


def shows(bpy, share):
    return np.allclose(f12.linear(f12.render(bpy)[16, 16, :3]), share * COLOUR, atol=0.015)


@pytest.mark.parametrize(
    "engine", ["CYCLES", "WORKBENCH", pytest.param("EEVEE", marks=pytest.mark.exhaustive)]
)
def test_the_two_lights_add_up_and_can_be_animated(bpy, engine):
    settings = floor(bpy, 0.25, 0, engine).gaussian_splat
    sun(bpy)
    for frame in (1, 2):
        settings.scene_light = frame - 1
        settings.keyframe_insert("scene_light", frame=frame)
    for frame, share in ((1, 0.25), (2, 0.75)):
        bpy.context.scene.frame_set(frame)
        assert shows(bpy, share)


def test_nothing_is_read_or_changed_by_default(bpy, monkeypatch):
    floor(bpy, 1, 0)
    sun(bpy)
    monkeypatch.setitem(sys.modules, "gs_addon.lighting.relighter", None)
    assert shows(bpy, 1)


def test_light_does_not_come_through_a_surface(bpy):
    floor(bpy)
    sun(bpy, height=-3)
    assert shows(bpy, 0)


def test_forty_lamps(bpy):
    floor(bpy)
    for _ in range(40):
        sun(bpy, energy=np.pi / 80)
    assert shows(bpy, 0.5)


def test_light_and_shadow_linking(bpy):
    capture, lamp = floor(bpy), sun(bpy)
    roof = twin.solid(bpy, "plane", twin.material(bpy, "BsdfDiffuse"), (0, 0, 7))
    assert shows(bpy, 0)
    for name, member, share in (("blocker", roof, 0.5), ("receiver", capture, 0)):
        linked = bpy.data.collections.new(name)
        linked.objects.link(member)
        linked.collection_objects[0].light_linking.link_state = "EXCLUDE"
        setattr(lamp.light_linking, f"{name}_collection", linked)
        assert shows(bpy, share)


def test_a_shadow_is_sharp_on_large_splats(bpy):
    capture = floor(bpy)
    sun(bpy).data.angle = 0
    wide = twin.solid(bpy, "plane", twin.material(bpy, "BsdfDiffuse"), (2, 0, 7), (2, 4, 1))
    for order in ("CENTERS", "PIXELS"):
        bpy.context.scene.gaussian_splat_render.order = order
        for x, size in ((2, 3), (2.24, 6)):  # the splats are then 2.5 and 5 pixels
            wide.location.x, capture.gaussian_splat.size = x, size
            line = f12.linear(f12.render(bpy)[16, 4:28, 0]) / (0.5 * COLOUR[0])
            assert np.allclose(line, np.arange(4, 28) < 16 + (x - 2) / 0.12, atol=0.03)


def edge_of_shade(bpy):
    """Large splats, with a sharp shadow on those to the right."""
    floor(bpy).gaussian_splat.size = 6
    sun(bpy).data.angle = 0
    return twin.solid(bpy, "plane", twin.material(bpy, "BsdfDiffuse"), (2, 0, 7), (2, 4, 1))


def light_along(bpy, row=16):
    return f12.linear(f12.render(bpy)[row, :, 0]) / (0.5 * COLOUR[0])


def test_a_shadow_is_sharp_in_a_panorama(bpy):
    edge_of_shade(bpy)
    lens = bpy.context.scene.camera.data
    lens.type, lens.panorama_type, lens.fisheye_fov = "PANO", "FISHEYE_EQUIDISTANT", 0.6
    assert np.allclose(light_along(bpy)[[10, 14, 17, 21]], (1, 1, 0, 0), atol=0.03)


def test_a_shadow_is_sharp_in_a_mirror(bpy):
    edge_of_shade(bpy)
    f12.stage(bpy, look_at(eye=(0, -3, 3), target=(0, 0, 2), width=32, height=32, focal=50.0))
    metal = twin.material(bpy, "BsdfAnisotropic", Color=(1, 1, 1, 1), Roughness=0)
    mirror = twin.solid(bpy, "plane", metal, (0, 0, 2), rotation=(np.pi / 2 + 0.5, 0, 0))
    mirror.visible_shadow = False
    assert np.allclose(light_along(bpy)[[10, 14, 17, 21]], (1, 1, 0, 0), atol=0.05)


@pytest.mark.everyday("mesh")
@pytest.mark.parametrize("kind", ["mesh", "shape key", "capture"])
def test_motion_blur_smears_a_shadow(bpy, kind):
    shade, scene = edge_of_shade(bpy), bpy.context.scene
    if kind == "capture":
        bpy.data.objects.remove(shade)
        shade = f12.add(bpy, lit_twin.sheet(100))
        shade.rotation_euler, shade.location.z = (0, 0, 0), 7
    middle = lit_twin.HALF if kind == "capture" else 2
    if kind == "shape key":
        shade.location.x = middle - 2
        moved = [shade.shape_key_add() for _ in range(2)][1]
        for point in moved.data:
            point.co.x += 2
    for frame in (0, 1, 2):
        if kind == "shape key":
            moved.value = frame / 2
            moved.keyframe_insert("value", frame=frame)
        else:
            shade.location.x = middle + 2 * (frame - 1)
            shade.keyframe_insert("location", frame=frame)
    scene.frame_set(1)
    scene.render.use_motion_blur, scene.render.motion_blur_shutter = True, 0.5
    places = (np.arange(6, 26) - 15.5) * 0.12
    assert np.allclose(light_along(bpy)[6:26], (0.5 - places / 1.3).clip(0, 1), atol=0.1)


def roof_of(bpy, **inputs):
    paint = twin.material(bpy, "BsdfPrincipled", **inputs)
    return twin.solid(bpy, "plane", paint, (0, 0, 7), (2, 2, 2)), paint.node_tree


@pytest.mark.parametrize(
    ("inputs", "passed"),
    [({"Alpha": 0.5}, 0.5), ({"Transmission_Weight": 1, "Base_Color": (1, 1, 1, 1)}, 0.92)],
)
def test_light_passes_through_glass_and_alpha(bpy, inputs, passed):
    floor(bpy)
    sun(bpy)
    roof_of(bpy, **inputs)
    assert shows(bpy, 0.5 * passed)


def test_a_tint_counts_once_for_each_side_that_light_crosses(bpy):
    floor(bpy)
    lamp = lit_twin.add_lamp(bpy, "POINT", (0, 0, 10), energy=200 * np.pi**2)
    tint = np.array([0.9, 0.5, 0.2])
    twin.solid(bpy, "cube", twin.material(bpy, "BsdfTransparent", Color=(*tint, 1)), (0, 0, 8))
    assert shows(bpy, 0.5 * tint**2)
    lamp.location.z, lamp.data.energy = 8, 128 * np.pi**2  # as in a lantern
    assert shows(bpy, 0.5 * tint)


def test_no_white_light_gets_between_two_tints(bpy):
    floor(bpy)
    sun(bpy).data.angle = 0.2
    for x, colour in ((-3, (1, 0, 0, 1)), (3, (0, 0, 1, 1))):
        tint = twin.material(bpy, "BsdfTransparent", Color=colour)
        twin.solid(bpy, "plane", tint, (x, 0, 7), (3, 3, 1))
    red, green, blue = (f12.linear(f12.render(bpy)[16, 10:22, :3]) / (0.5 * COLOUR)).T
    assert green.max() < 0.05 and np.allclose(red + blue, 1, atol=0.05) and 0.3 < red[6] < 0.7


def test_many_tints_share_the_nearest_of_a_few(bpy):
    from gs_addon.blender.lighting.opacity import Opacity, fewer

    merged = fewer({Opacity((n / 100, 0.5, 0.5)) for n in range(100)})
    assert len(set(merged.values())) == 10
    # The best ten would be within 0.05, and choosing the furthest in turn is within twice that.
    assert all(np.allclose(old.share, new.share, atol=0.1) for old, new in merged.items())


def test_a_shadow_follows_an_animated_material(bpy):
    floor(bpy)
    sun(bpy)
    _, tree = roof_of(bpy)
    for frame, value in ((1, 1), (2, 0.3)):
        for shader in (each for each in tree.nodes if each.type == "BSDF_PRINCIPLED"):
            shader.inputs["Alpha"].default_value = value
            shader.inputs["Alpha"].keyframe_insert("default_value", frame=frame)
    bpy.context.scene.frame_set(1)
    bpy.context.scene.frame_current = 2  # as in an animation, which leaves the originals behind
    assert shows(bpy, 0.5 * 0.7)


@pytest.mark.parametrize(("engine", "depth"), [("CYCLES", 1), ("WORKBENCH", 0)])
def test_a_volume_dims_a_lamp_where_the_engine_does_so(bpy, engine, depth):
    floor(bpy, engine=engine)
    sun(bpy)
    fog = twin.material(bpy, "VolumeAbsorption", "Volume", Color=(1, 0.5, 0, 1), Density=0.5)
    twin.solid(bpy, "cube", fog, (0, 0, 8))
    assert shows(bpy, 0.5 * np.exp(-depth * np.array([0, 0.5, 1])))


def test_the_worlds_fog_dims_a_lamp_and_stops_a_sun(bpy):
    floor(bpy).gaussian_splat.size = 3
    sun(bpy, energy=np.pi / 4)
    lit_twin.add_lamp(bpy, "POINT", (0, 0, 10), energy=200 * np.pi**2)
    world = bpy.context.scene.world
    twin.shade(bpy, world, "VolumeAbsorption", "Volume", Color=(1, 0.5, 0, 1), Density=0.05)
    to_floor_and_camera = np.exp(-16 * np.array([0, 0.025, 0.05]))
    assert shows(bpy, 0.5 * to_floor_and_camera + (0.25, 0, 0))


def test_the_nodes_of_a_lamp_count(bpy):
    floor(bpy)
    emission = f12.nodes_of(bpy, sun(bpy).data)["Emission"]
    emission.inputs[0].default_value, emission.inputs[1].default_value = (1, 0.5, 0.1, 1), 1.5
    assert shows(bpy, 0.75 * np.array([1, 0.5, 0.1]))


def test_a_cut_out_casts_the_shadow_of_its_image(bpy):
    floor(bpy)
    sun(bpy).data.angle = 0
    _, tree = roof_of(bpy)
    pixels, node = np.ones((8, 8, 4), "f"), tree.nodes.new("ShaderNodeTexImage")
    pixels[4:, :4, 3] = 0  # the top left
    node.image = bpy.data.images.new("holes", 8, 8, alpha=True)
    node.image.pixels.foreach_set(pixels.ravel())
    for shader in (each for each in tree.nodes if each.type == "BSDF_PRINCIPLED"):
        tree.links.new(node.outputs["Alpha"], shader.inputs["Alpha"])
    quarters = f12.linear(f12.render(bpy)[8::16, 8::16, 0]) / (0.5 * COLOUR[0])
    assert np.allclose(quarters, [(1, 0), (0, 0)], atol=0.02)


@pytest.mark.parametrize("kind", ["curves", "particles"])
def test_hair_casts_a_shadow(bpy, kind):
    floor(bpy).gaussian_splat.size = 3
    sun(bpy).data.angle = 0
    if kind == "curves":
        curves = bpy.data.hair_curves.new("hair")
        curves.add_curves([2])
        curves.attributes["position"].data.foreach_set("vector", (0, -1, 7, 0, 1, 7))
        curves.attributes.new("radius", "FLOAT", "POINT").data.foreach_set("value", (0.4, 0.4))
        f12.link(bpy, "hair", curves)
    else:
        bpy.ops.mesh.primitive_plane_add(size=0.01, location=(0, 1, 7), rotation=(np.pi / 2, 0, 0))
        bpy.context.object.modifiers.new("hair", "PARTICLE_SYSTEM")
        hair = bpy.context.object.particle_systems[0].settings
        hair.type, hair.count, hair.hair_length = "HAIR", 1, 2
        hair.radius_scale, hair.tip_radius = 0.8, 1
    line = f12.linear(f12.render(bpy)[16, :, 0]) / (0.5 * COLOUR[0])
    assert np.allclose(line[[10, 14, 17, 21]], (1, 0, 0, 1), atol=0.03)


@pytest.mark.parametrize(("exposure", "saturation"), [(0.6, 1), (1.05, 0)])  # cream and white
def test_pale_colours_dim_under_agx_as_paint_does(bpy, exposure, saturation):
    settings = floor(bpy, 0.05, 0).gaussian_splat
    bpy.context.scene.view_settings.view_transform, settings.exposure = "AgX", exposure
    settings.saturation = saturation
    dimmed = f12.render(bpy)[16, 16, :3]
    settings.captured_light, settings.scene_light = 0, 1
    sun(bpy, energy=0.05 * np.pi)
    assert np.allclose(dimmed, f12.render(bpy)[16, 16, :3], atol=0.07)


def test_pale_greys_stay_apart_when_they_are_dimmed_under_agx(bpy):
    settings = floor(bpy, 0.05, 0).gaussian_splat
    bpy.context.scene.view_settings.view_transform, settings.saturation = "AgX", 0
    levels = []
    for settings.exposure in (0.2, 0.45, 0.7, 0.95):
        levels.append(f12.render(bpy)[16, 16, 0])
    assert np.diff(levels).min() > 0.007


def test_normals_follow_a_transform(bpy):
    capture = floor(bpy)
    sun(bpy)
    capture.rotation_euler.x, capture.scale = np.pi / 3, (-2, 1, 3)
    assert shows(bpy, 0.25)


def test_a_highlight_is_that_of_the_principled_bsdf(bpy):
    capture = floor(bpy)
    lit_twin.add_lamp(bpy, "POINT", (1, 0, 3), energy=100)
    matt = f12.render(bpy)[..., :3]
    capture.gaussian_splat.specular, capture.gaussian_splat.roughness = 0.5, 0.35
    glossy = f12.render(bpy)[..., :3]
    bpy.data.objects.remove(capture)
    paint = twin.material(bpy, "BsdfPrincipled", Base_Color=(*COLOUR, 1), Roughness=0.35)
    twin.solid(bpy, "plane", paint, (0, 0, 0), (lit_twin.HALF,) * 3)
    bpy.context.scene.cycles.samples = 16
    wanted = f12.render(bpy)[..., :3]
    assert psnr(glossy, wanted) > max(35, psnr(matt, wanted) + 5)


def test_mirrors_show_the_relit_capture(bpy):
    floor(bpy)
    lit_twin.add_lamp(bpy, "SUN", (0, 0, 3), energy=np.pi / 2)
    f12.stage(bpy, look_at(eye=(0, -3, 3), target=(0, 0, 2), width=32, height=32, focal=40.0))
    metal = twin.material(bpy, "BsdfAnisotropic", Color=(1, 1, 1, 1), Roughness=0)
    mirror = twin.solid(bpy, "plane", metal, (0, 0, 2), rotation=(np.pi / 2 + 0.5, 0, 0))
    mirror.visible_shadow = False
    assert shows(bpy, 0.5)


@pytest.mark.parametrize("way", ["apply", "export"])
def test_baked_light_needs_no_lamp(bpy, tmp_path, way):
    capture, lamp = floor(bpy, 0.1), lit_twin.add_lamp(bpy, "POINT", (1, 0, 1), energy=30)
    capture.gaussian_splat.saturation = 2
    capture.select_set(True)
    bpy.context.view_layer.objects.active = capture
    lit = f12.render(bpy)
    if way == "apply":
        bpy.ops.object.gaussian_splat_apply_lighting()
    else:
        bpy.ops.export_scene.gaussian_splat(filepath=str(tmp_path / "lit.ply"))
        bpy.data.objects.remove(capture)
        bpy.ops.import_scene.gaussian_splat(filepath=str(tmp_path / "lit.ply"))
    bpy.data.objects.remove(lamp)
    assert np.ptp(lit[..., 0]) > 0.3 and psnr(f12.render(bpy), lit) > 45
