"""A view with no sheet still has fog in front of its splats."""

import f12
import numpy as np
import pytest
import twin
from support import look_at, psnr

CAMERA = look_at(eye=(0.4, -5, 0.5), focal=200.0)
TURNED = look_at(eye=(1.2, -4.6, 0.3), focal=200.0)
FLAT = look_at(eye=(0.4, -5, 0.5), focal=40.0, orthographic=True, far=100)
HALF = np.array([1.2, 2.5, 0.9])  # of a box of fog round (0, -1, 0)


@pytest.fixture
def space(bpy):
    scene = f12.stage(bpy, CAMERA, "CYCLES")
    scene.view_settings.view_transform = "Standard"
    twin.splat_wall(bpy, 40)
    areas = bpy.context.window_manager.windows[0].screen.areas
    space = next(area for area in areas if area.type == "VIEW_3D").spaces.active
    space.shading.type, space.overlay.show_overlays = "RENDERED", False
    return space


def light_of(bpy, space, rig, camera):
    """The splats over black, as light."""
    from drawing import viewpoint_of

    from gs_addon.blender.viewport.scene_cache import SceneCache

    inputs = SceneCache().frame_inputs(
        bpy.context.view_layer.depsgraph, space, viewpoint_of(camera), False
    )
    return rig.draw_inputs(inputs)[..., :3] ** 2.2


def ways_through(camera, half):
    """(height, width, 1): how far each pixel's ray goes in the box before it meets the wall."""
    y, x = np.mgrid[: camera.height, : camera.width] + 0.5
    aside = np.dstack([(x - camera.cx) / camera.fx, (y - camera.cy) / camera.fy, 0 * x])
    to_world, is_flat = camera.world_to_view[:3, :3], camera.orthographic
    starts, rays = (
        camera.eye + is_flat * aside @ to_world,
        ((not is_flat) * aside + (0, 0, 1)) @ to_world,
    )
    sides = np.sort([(side * half + (0, -1, 0) - starts) / rays for side in (-1, 1)], axis=0)
    first = np.maximum(sides[0].max(axis=2), camera.near)
    last = np.minimum(sides[1].min(axis=2), -starts[..., 1] / rays[..., 1])
    return ((last - first).clip(0) * np.linalg.norm(rays, axis=2))[..., None]


def likeness(light, wanted):
    return psnr(light ** (1 / 2.2), wanted ** (1 / 2.2))


@pytest.mark.parametrize(("half", "camera"), [(HALF, CAMERA), (-HALF, FLAT), (None, CAMERA)])
def test_absorbing_fog_dims_splats_by_the_way_through_it(bpy, space, with_rig, half, camera):
    bpy.context.view_layer.update()
    clear = with_rig(lambda rig: light_of(bpy, space, rig, camera))
    fog = {"Color": (0.2, 0.6, 0.8, 1), "Density": 0.4}
    if half is None:
        twin.shade(bpy, bpy.context.scene.world, "VolumeAbsorption", "Volume", **fog)
    else:
        made_of = twin.material(bpy, "VolumeAbsorption", "Volume", **fog)
        twin.solid(bpy, "cube", made_of, (0, -1, 0), half).display_type = "WIRE"
    bpy.context.view_layer.update()
    ways = ways_through(camera, np.full(3, 99) if half is None else half)
    wanted = clear * np.exp(-0.4 * np.array([0.8, 0.4, 0.2]) * ways)
    assert likeness(clear, wanted) < 30
    assert likeness(with_rig(lambda rig: light_of(bpy, space, rig, camera)), wanted) > 42


def test_a_moving_view_has_the_light_and_the_density_of_the_resting_one(bpy, space, with_rig):
    bpy.context.view_layer.update()
    clear = with_rig(lambda rig: [light_of(bpy, space, rig, each) for each in (CAMERA, TURNED)])
    made_of = twin.material(bpy, "VolumeScatter", "Volume", Density=0.9)  # three times too dense
    twin.solid(bpy, "cube", made_of, (0, -1, 0), HALF)
    bpy.context.view_layer.update()
    through = (np.exp(-0.3 * ways_through(each, HALF)) for each in (CAMERA, TURNED))
    resting, wanted = (
        a * b + (1 - a) * (0.5, 0.3, 0.1) for a, b in zip(through, clear, strict=True)
    )

    def work(rig):
        from gs_addon.draw.textures import new_texture

        light_of(bpy, space, rig, CAMERA)
        texels = np.dstack([resting, resting[..., :1]])[::-2, ::2].astype("f", order="C")
        inputs, _, targets = rig.renderer.cached[:3]
        rig.renderer.fog.measure(rig.resources, targets, inputs, new_texture(80, 60, texels=texels))
        return light_of(bpy, space, rig, TURNED)

    assert likeness(clear[1], wanted) < 25
    assert likeness(with_rig(work), wanted) > 36
