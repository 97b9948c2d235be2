"""What is stored for renders, as `gaussian_splat_render` on scenes and objects."""

import bpy
from bpy.props import BoolProperty, EnumProperty, IntProperty, PointerProperty, StringProperty

from ...compositing.snapshot import RAYS
from ..registry import Registry


class GaussianSplatSceneRender(bpy.types.PropertyGroup):
    order: EnumProperty(
        name="Order",
        description="How overlapping splats are ordered in renders",
        items=[
            ("CENTERS", "Per Splat", "By the depth of their centers, as in the trainer", 0),
            (
                "PIXELS",
                "Per Pixel",
                "By depth along each ray, so that splats do not pop as the camera moves (slower)",
                1,
            ),
        ],
    )
    color: EnumProperty(
        name="Color",
        description="How the colors of captures become scene-linear light",
        items=[
            (
                "DISPLAY",
                "As Captured",
                "Undo the view transform and look, so that captures show as in their trainer",
                0,
            ),
            (
                "SRGB",
                "As Texture",
                "Convert from sRGB, as for an image texture. The light is then the same under "
                "every view transform, which suits compositing",
                1,
            ),
        ],
    )
    supersampling: IntProperty(
        name="Supersampling",
        description="Number of samples along each side of a pixel",
        default=1,
        min=1,
        soft_max=4,
        max=8,
    )
    max_blur_samples: IntProperty(
        name="Max Blur Samples",
        description="Most times to draw the splats for depth of field and motion blur. "
        "A slight blur takes fewer, and 1 keeps the splats sharp",
        default=64,
        min=1,
        soft_max=256,
        max=4096,
    )
    # The user took our nodes out, and they stay out.
    removed: BoolProperty(options={"HIDDEN"})
    # On a pass scene: the scene whose splats it draws.
    is_helper: BoolProperty(options={"HIDDEN"})
    source: PointerProperty(type=bpy.types.Scene, options={"HIDDEN"})
    # During a render: the `journal` of its changes.
    borrowed: StringProperty(options={"HIDDEN"})


def _lights_scene(settings: bpy.types.PropertyGroup) -> bool:
    return any(getattr(settings.id_data, f"visible_{ray}") for ray in RAYS)


def _set_lights_scene(settings: bpy.types.PropertyGroup, is_on: bool) -> None:
    for ray in RAYS:
        setattr(settings.id_data, f"visible_{ray}", is_on)


class GaussianSplatObjectRender(bpy.types.PropertyGroup):
    light_scene: BoolProperty(
        name="Affect Other Objects",
        description="Let the capture light and shadow meshes, and show in mirrors and glass. "
        "This sets all of the object's Ray Visibility but the camera's",
        get=_lights_scene,
        set=_set_lights_scene,
        options=set(),
    )
    matte: StringProperty(options={"HIDDEN"})  # the name of its pass
    # While we draw the object: JSON of the user's own values of `ownership.HIDDEN`.
    own_visibility: StringProperty(options={"HIDDEN"})


def register(registry: Registry) -> None:
    registry.add_settings(bpy.types.Scene, "gaussian_splat_render", GaussianSplatSceneRender)
    registry.add_settings(bpy.types.Object, "gaussian_splat_render", GaussianSplatObjectRender)
