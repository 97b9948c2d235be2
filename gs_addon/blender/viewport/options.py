"""The viewport's options, as `Scene.gaussian_splat_view`."""

import bpy
from bpy.props import BoolProperty, EnumProperty, IntProperty

from ..registry import Registry

_SHARE_OF_FRAME = 0.5  # the rest is left to Blender


class GaussianSplatViewOptions(bpy.types.PropertyGroup):
    blending: EnumProperty(
        name="Blending",
        description="How the graphics card blends splats. The picture is the same",
        items=[
            ("AUTO", "Auto", "Whichever is faster on this graphics card", 0),
            ("QUADS", "Quads", "Draw a quad for each splat, which works everywhere", 1),
            ("TILES", "Tiles", "Blend in compute shaders, on OpenGL and Vulkan", 2),
        ],
        options=set(),
    )
    use_adaptive_quality: BoolProperty(
        name="Adaptive Quality",
        description="Lower the detail of splats while the view moves, if the frame rate needs it",
        default=True,
        options=set(),
    )
    frame_rate: IntProperty(
        name="Frame Rate",
        description="Frames per second to aim for while the view moves",
        default=90,
        min=1,
        max=500,
        soft_min=15,
        soft_max=144,
        options=set(),
    )
    light_in_solid: BoolProperty(
        name="Light in Solid",
        description="Show the scene's light on captures in Solid shading too",
        options=set(),
        update=lambda _own, _context: None,  # or a script would redraw nothing
    )
    show_statistics: BoolProperty(
        name="Statistics",
        description="Show how many splats are drawn, and how long sorting and drawing take",
        options=set(),
    )


def budget(scene: bpy.types.Scene) -> float | None:
    """Seconds for the splats of a moving view, or None for full detail at any cost."""
    options = scene.gaussian_splat_view
    return _SHARE_OF_FRAME / options.frame_rate if options.use_adaptive_quality else None


def register(registry: Registry) -> None:
    registry.add_settings(bpy.types.Scene, "gaussian_splat_view", GaussianSplatViewOptions)
