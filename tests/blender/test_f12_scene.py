"""F12 follows the user's scenes, layers, holdouts and settings."""

import f12
import numpy as np
import pytest
from f12 import FRONT
from shot import SPLATS, assert_shows, expected
from support import look_at, psnr, random_splats

from gs_addon import raster
from gs_addon.core.instance import Appearance, Instance


def test_a_scenes_name_need_not_be_a_file_name(bpy, scene):
    scene.name = "../Shot 1/2: *?"
    assert_shows(f12.render(bpy), expected())


def test_a_copy_of_the_scene_renders_its_own_splats(bpy, scene):
    bpy.ops.scene.new(type="FULL_COPY")
    copy = bpy.data.scenes["Scene.001"]
    next(obj for obj in copy.objects if obj.type == "POINTCLOUD").location.x = 0.5
    with bpy.context.temp_override(scene=copy):
        bpy.ops.render.render(scene=copy.name)
        assert_shows(f12.render(bpy, scene=copy.name), expected(0.5))
    with bpy.context.temp_override(scene=scene):
        assert_shows(f12.render(bpy, scene=scene.name), expected())


@pytest.mark.parametrize("as_strip", [False, True])
@pytest.mark.parametrize("use_compositing", [True, False])
def test_a_linked_scene(bpy, scene, tmp_path, as_strip, use_compositing):
    scene.name, scene.render.use_compositing = "Shot", use_compositing
    bpy.ops.wm.save_as_mainfile(filepath=(path := str(tmp_path / "library.blend")))
    bpy.ops.wm.read_homefile(use_empty=True)
    with bpy.data.libraries.load(path, link=True) as (_, wanted):
        wanted.scenes = ["Shot"]
    shown = linked = wanted.scenes[0]
    if as_strip:
        shown = f12.stage(bpy)
        shown.sequence_editor_create().strips.new_scene("strip", linked, 1, 1)
    with bpy.context.temp_override(scene=shown):
        for _ in range(2):
            assert psnr(f12.render(bpy, scene=shown.name)[..., :3], expected()) > 48
    assert not linked.view_layers[0].use_pass_z


def test_a_render_wider_than_a_texture(bpy, scene):
    camera = look_at(eye=(0, -5, 0), width=9000, height=8, focal=12000.0)
    f12.stage(bpy, camera).render.compositor_device = "GPU"
    assert_shows(f12.render(bpy), raster.render([Instance(SPLATS)], camera)[..., :3])


@pytest.mark.parametrize(("has_mesh", "renders"), [(False, 1), (True, 2)])
def test_eevee_renders_twice_only_where_there_is_more_than_splats(bpy, scene, has_mesh, renders):
    f12.stage(bpy, engine="EEVEE")
    if has_mesh:
        f12.panel(bpy)
    counts = []

    def count_and_spare_the_render(*_):
        counts.append(len(scene.view_layers))
        scene.render.engine = "CYCLES"

    bpy.app.handlers.render_pre.append(count_and_spare_the_render)
    bpy.ops.render.render()
    assert counts == [renders]


def test_instances_controls_and_render_visibility(bpy, scene):
    obj = scene.objects["capture"]
    obj.gaussian_splat.opacity, obj.gaussian_splat.even_fade = 0.5, False
    collection = bpy.data.collections.new("captures")
    collection.objects.link(obj)
    instancer = f12.link(bpy, "instancer", None)
    instancer.instance_type, instancer.instance_collection = "COLLECTION", collection
    instancer.location.x = 0.5
    assert_shows(f12.render(bpy), expected(0, 0.5, appearance=Appearance(opacity=0.5)))
    scene.collection.objects.unlink(obj)
    assert_shows(f12.render(bpy), expected(0.5, appearance=Appearance(opacity=0.5)))
    instancer.hide_render = True
    assert not f12.render(bpy)[..., :3].any()


def test_each_view_layer_has_its_own_splats(bpy, scene):
    collection = bpy.data.collections.new("more")
    scene.collection.children.link(collection)
    collection.objects.link(other := scene.objects["capture"].copy())
    other.location.x = 0.5
    scene.view_layers[0].layer_collection.children["more"].exclude = True
    scene.view_layers.new("Both.001")
    assert_shows(f12.render(bpy), expected(0))
    scene.view_layers[0].use = False
    assert_shows(f12.render(bpy), expected(0, 0.5))


@pytest.mark.parametrize("transparent", [False, True])
def test_a_holdout_capture_cuts_a_hole_as_a_mesh_does(bpy, transparent):
    f12.stage(bpy, world=(0, 0, 1)).render.film_transparent = transparent
    f12.panel(bpy, y=1, x=-0.8)
    f12.panel(bpy, y=-1, x=0.8)
    mesh = f12.panel(bpy, y=0, half=(50, 50))
    mesh.is_holdout = True
    wanted = f12.render(bpy, exr=True)
    bpy.data.objects.remove(mesh)
    f12.add(bpy, f12.wall()).is_holdout = True
    np.testing.assert_allclose(f12.render(bpy, exr=True), wanted, atol=0.01)


@pytest.mark.everyday("CYCLES-True")
@pytest.mark.parametrize(
    ("engine", "transparent"),
    [("CYCLES", True), ("CYCLES", False), pytest.param("EEVEE", True, marks=pytest.mark.slow)],
)
def test_a_holdout_mesh_hides_splats(bpy, engine, transparent):
    scene = f12.stage(
        bpy, engine=engine, samples=256 if engine == "CYCLES" else 16, world=(0, 0, 1)
    )
    scene.render.film_transparent = transparent
    f12.panel(bpy, turn=0.3).is_holdout = True
    f12.panel(bpy, y=2, x=-2.5, half=(2.5, 50))
    mesh = f12.panel(bpy, (0, 1, 0), y=0, half=(50, 50))
    wanted = f12.render(bpy, exr=True)
    bpy.data.objects.remove(mesh)
    f12.add(bpy, f12.wall((0, 1, 0)))
    np.testing.assert_allclose(f12.render(bpy, exr=True), wanted, atol=0.05)


def test_a_shadow_catcher_does_not_cut_splats(bpy, scene):
    scene.render.film_transparent = True
    f12.panel(bpy, y=0, half=(50, 50)).is_shadow_catcher = True
    picture = f12.render(bpy)
    assert_shows(picture * picture[..., 3:], expected())


def test_supersampling_keeps_the_size_of_splats(bpy):
    scene = f12.stage(bpy)
    scene.render.film_transparent = True
    f12.add(bpy, random_splats(100, 0, size=0.004))
    plain = f12.render(bpy, exr=True)[..., 3]
    scene.gaussian_splat_render.supersampling = 3
    fine = f12.render(bpy, exr=True)[..., 3]
    assert fine.sum() == pytest.approx(plain.sum(), rel=0.02)
    assert 0.01 < np.abs(fine - plain).max() < 0.2


def test_the_order_for_each_pixel_is_used(bpy, scene):
    scene.gaussian_splat_render.order = "PIXELS"
    wanted = raster.draw([Instance(SPLATS)], FRONT, per_pixel=True).rgba[..., :3]
    assert_shows(f12.render(bpy), wanted)
    assert np.abs(wanted - expected()).max() > 0.05
