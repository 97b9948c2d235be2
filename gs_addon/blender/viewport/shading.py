"""What a viewport's shading and overlays mean for the splats."""

from typing import NamedTuple

import bpy
from mathutils import Color

from ...core.aperture import Aperture
from ...draw.frame_inputs import CompositeParams
from ...draw.occluders import Occluders
from .. import lit
from ..render.cameras import aperture_of
from . import grading
from .view_adjustments import Adjustments

_TONE_MAPS = ("AgX", "Filmic", "ACES", "Khronos")
_TYPE_SWITCHES = {
    kind: f"show_object_viewport_{kind.lower()}"
    for kind in ("POINTCLOUD", "MESH", "CURVE", "CURVES", "FONT", "META", "VOLUME", "EMPTY")
} | {"SURFACE": "show_object_viewport_surf", "GREASEPENCIL": "show_object_viewport_grease_pencil"}


class MeshStyle(NamedTuple):
    """How a viewport's shading draws meshes."""

    is_solid: bool  # not wireframe or X-ray
    is_lit: bool  # by EEVEE or Cycles
    is_rendered: bool  # and not in Material Preview
    culls_backfaces: bool  # all of them, in Solid shading
    in_eevee: bool
    is_traced: bool  # EEVEE's reflections and refractions show its own picture
    shows_world: bool  # the scene's own
    has_outlines: bool


def _has_floor(overlay: bpy.types.View3DOverlay) -> bool:
    has_lines = overlay.show_floor or overlay.show_axis_x or overlay.show_axis_y
    return overlay.show_overlays and has_lines


def _grid_settings(
    overlay: bpy.types.View3DOverlay, units: bpy.types.UnitSettings
) -> tuple[object, ...]:
    lines = overlay.show_floor, overlay.show_axis_x, overlay.show_axis_y
    return *lines, overlay.grid_scale, overlay.grid_subdivisions, units.system, units.scale_length


def mesh_style(space: bpy.types.SpaceView3D, depsgraph: bpy.types.Depsgraph) -> MeshStyle:
    shading, overlay, scene = space.shading, space.overlay, depsgraph.scene
    active = depsgraph.view_layer.objects.active
    is_lit, in_eevee = lit.is_lit(scene, shading), lit.is_eevee(scene, shading)
    is_rendered = shading.type == "RENDERED"
    # Rendered shading with Workbench takes the scene's options, not the viewport's.
    options = scene.display.shading if is_rendered else shading
    shows_world = shading.use_scene_world_render if is_rendered else shading.use_scene_world
    return MeshStyle(
        is_solid=is_lit or not (shading.type == "WIREFRAME" or options.show_xray),
        is_lit=is_lit,
        is_rendered=is_lit and is_rendered,
        culls_backfaces=not is_lit and options.show_backface_culling,
        in_eevee=in_eevee,
        is_traced=in_eevee and scene.eevee.use_raytracing,
        shows_world=is_lit and shows_world,
        has_outlines=overlay.show_overlays
        and overlay.show_outline_selected
        and (active is None or active.mode == "OBJECT"),
    )


def hidden_types(space: bpy.types.SpaceView3D) -> frozenset[str]:
    """Those of objects that could show splats or hide them."""
    return frozenset(kind for kind, switch in _TYPE_SWITCHES.items() if not getattr(space, switch))


def aperture_in(
    space: bpy.types.SpaceView3D, view: bpy.types.RegionView3D, depsgraph: bpy.types.Depsgraph
) -> Aperture | None:
    """The camera's opening, where Blender shows its depth of field."""
    if view.view_perspective != "CAMERA":
        return None
    camera = space.camera if space.use_local_camera else depsgraph.scene.camera
    kind = space.shading.type
    has_blur = kind in {"MATERIAL", "RENDERED"} or (kind == "SOLID" and space.shading.use_dof)
    return aperture_of(camera.original, depsgraph) if camera and has_blur else None


def _as_shown(colour: Color) -> Color:
    return colour.copy().from_scene_linear_to_srgb()  # on a property itself, this gives black


def composite_params(
    scene: bpy.types.Scene,
    space: bpy.types.SpaceView3D,
    is_overlay: bool,
    occluders: Occluders,
) -> CompositeParams:
    """Read what the composite needs from the viewport, the scene and the theme."""
    preferences, shading, overlay = bpy.context.preferences, space.shading, space.overlay
    theme = preferences.themes[0].view_3d
    is_rendered = shading.type in {"MATERIAL", "RENDERED"}
    background = theme.space.gradients.high_gradient
    if not is_rendered and shading.background_type == "VIEWPORT":
        background = _as_shown(shading.background_color)
    elif not is_rendered and shading.background_type == "WORLD" and scene.world:
        background = _as_shown(scene.world.color)
    has_sheet = occluders.has_see_through and lit.has_stand_ins(scene, shading)
    adjustments = Adjustments.of(scene, shading)
    return CompositeParams(
        is_overlay=is_overlay,
        has_overlay_depth=overlay.show_overlays,
        has_other_geometry=occluders.has_other_geometry,
        has_plain_volumes=occluders.has_fog and not lit.is_lit(scene, shading),
        has_floor=_has_floor(overlay),
        grid=_grid_settings(overlay, scene.unit_settings),
        background=tuple(min(channel, 1.0) for channel in background),
        is_rendered=is_rendered,
        is_tone_mapped=is_rendered and scene.view_settings.view_transform.startswith(_TONE_MAPS),
        gain=2**adjustments.exposure,
        gamma=adjustments.gamma,
        grade=grading.grade_of(scene, shading),
        is_eevee=lit.is_eevee(scene, shading),
        to_light=grading.to_light(scene) if has_sheet else None,
        outline_width=occluders.has_outlines
        * (theme.outline_width * preferences.system.pixel_size + 0.6),
        selected_colour=tuple(theme.object_selected[:3]),
        active_colour=tuple(theme.object_active[:3]),
    )
