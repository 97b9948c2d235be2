"""What a viewport shows of an evaluated scene, kept from one update to the next."""

from dataclasses import replace
from typing import NamedTuple

import bpy
import numpy as np
from mathutils import Color

from ...core.instance import Instance
from ...draw.lineup import Lineup
from ...draw.occluders import Occluders
from ...draw.shot import Shot, Surroundings, Viewpoint
from .. import selection
from ..evaluated import GeometryCache, Reader
from . import meshes
from .meshes import MeshStyle

# Each costs Python time at every update. Blender's depth buffer stands in for the rest.
_MOST_OCCLUDERS = 5000
_OTHER_SOLIDS = {"CURVES", "GREASEPENCIL", "POINTCLOUD"}
_TONE_MAPS = ("AgX", "Filmic", "ACES", "Khronos")


class Contents(NamedTuple):
    lineup: Lineup
    owners: dict[Instance, int]  # the session ID of the object that a click should select
    occluders: Occluders
    is_complete: bool  # the occluders cover everything solid


class Stage:
    """Follows one depsgraph."""

    def __init__(self) -> None:
        self._clouds = Reader()
        self._meshes = GeometryCache(meshes.read_batch)
        self._contents: dict[tuple[object, ...], Contents] = {}  # by what decides visibility

    def note_updates(self, depsgraph: bpy.types.Depsgraph) -> None:
        self._clouds.forget_updated(depsgraph)
        self._meshes.forget_updated(depsgraph)
        if self._contents:
            self._meshes.drop_unused()
        self._contents.clear()

    def contents(self, depsgraph: bpy.types.Depsgraph, space: bpy.types.SpaceView3D) -> Contents:
        style = _mesh_style(space, depsgraph)
        key = (
            style,
            _has_depth(space),
            space.as_pointer() if space.local_view or space.use_local_collections else None,
            space.show_object_viewport_pointcloud,
            space.show_object_viewport_mesh,
            space.show_object_viewport_curve,
            space.show_object_viewport_font,
            space.show_object_viewport_surf,
            space.show_object_viewport_meta,
            space.show_object_viewport_empty,
        )
        if key not in self._contents:
            self._contents[key] = self._gather(depsgraph, space, style)
        return self._contents[key]

    def shot(
        self,
        depsgraph: bpy.types.Depsgraph,
        space: bpy.types.SpaceView3D,
        viewpoint: Viewpoint,
        is_overlay: bool,
    ) -> Shot:
        contents = self.contents(depsgraph, space)
        surroundings = _surroundings(depsgraph.scene, space, contents, is_overlay)
        return Shot(contents.lineup, contents.occluders, viewpoint, surroundings)

    def _gather(
        self, depsgraph: bpy.types.Depsgraph, space: bpy.types.SpaceView3D, style: MeshStyle
    ) -> Contents:
        owners = {
            _with_highlight(placed, instance): (placed.parent or placed.object).original.session_uid
            for placed, instance in self._clouds.instances(depsgraph)
            if _is_visible(placed, space)
        }
        occluders, is_complete = [], True
        for placed in depsgraph.object_instances if owners and style.is_solid else ():
            obj = placed.object
            if obj.type != "MESH" and obj.type not in _OTHER_SOLIDS:
                continue
            if not (placed.show_self and meshes.shows_faces(obj, style)):
                continue
            if not _is_visible(placed, space):
                continue
            is_exact = obj.type == "MESH" and (
                not _has_depth(space) or meshes.is_copied_exactly(obj, style)
            )
            is_complete &= is_exact
            # Blender's depth is of no use behind the floor grid, which we have to draw over.
            if (
                obj.type == "MESH"
                and (is_exact or style.has_floor)
                and (batch := self._meshes.get(obj))
            ):
                occluder = meshes.occluder_of(placed, batch, style, depsgraph.view_layer)
                if not is_exact:
                    occluder = occluder._replace(outline=0, only_below_floor=True)
                occluders.append(occluder)
            if len(occluders) == _MOST_OCCLUDERS and _has_depth(space):
                is_complete = False
                break
        return Contents(Lineup(owners), owners, Occluders(occluders), is_complete)


def viewpoint_of(view: bpy.types.RegionView3D, width: int, height: int) -> Viewpoint:
    return Viewpoint(np.array(view.view_matrix), np.array(view.window_matrix), width, height)


def _with_highlight(placed: bpy.types.DepsgraphObjectInstance, instance: Instance) -> Instance:
    if placed.is_instance:
        return instance
    return replace(instance, highlight=selection.highlight_of(placed.object, len(instance.splats)))


def _is_visible(placed: bpy.types.DepsgraphObjectInstance, space: bpy.types.SpaceView3D) -> bool:
    return (placed.parent or placed.object).visible_in_viewport_get(space)


def _has_depth(space: bpy.types.SpaceView3D) -> bool:
    """Under a render engine, only the overlays fill Blender's depth buffer."""
    return space.overlay.show_overlays or space.shading.type in {"SOLID", "WIREFRAME"}


def _has_floor(overlay: bpy.types.View3DOverlay) -> bool:
    has_lines = overlay.show_floor or overlay.show_axis_x or overlay.show_axis_y
    return overlay.show_overlays and has_lines


def _mesh_style(space: bpy.types.SpaceView3D, depsgraph: bpy.types.Depsgraph) -> MeshStyle:
    shading, overlay, engine = space.shading, space.overlay, depsgraph.scene.render.engine
    active = depsgraph.view_layer.objects.active
    is_lit = shading.type in {"MATERIAL", "RENDERED"} and engine != "BLENDER_WORKBENCH"
    return MeshStyle(
        is_solid=is_lit or not (shading.type == "WIREFRAME" or shading.show_xray),
        is_lit=is_lit,
        culls_backs=not is_lit and shading.show_backface_culling,
        heeds_materials=is_lit and (shading.type == "MATERIAL" or "EEVEE" in engine),
        has_outlines=overlay.show_overlays
        and overlay.show_outline_selected
        and (active is None or active.mode == "OBJECT"),
        has_floor=_has_floor(overlay),
    )


def _as_shown(colour: Color) -> Color:
    return colour.copy().from_scene_linear_to_srgb()  # on a property itself, this gives black


def _surroundings(
    scene: bpy.types.Scene, space: bpy.types.SpaceView3D, contents: Contents, is_overlay: bool
) -> Surroundings:
    preferences, shading, overlay = bpy.context.preferences, space.shading, space.overlay
    theme = preferences.themes[0].view_3d
    is_lit = shading.type in {"MATERIAL", "RENDERED"}
    background = theme.space.gradients.high_gradient
    if not is_lit and shading.background_type == "VIEWPORT":
        background = _as_shown(shading.background_color)
    elif not is_lit and shading.background_type == "WORLD" and scene.world:
        background = _as_shown(scene.world.color)
    return Surroundings(
        is_overlay=is_overlay,
        has_wires=overlay.show_overlays,
        has_solids=_has_depth(space) and not contents.is_complete,
        has_floor=_has_floor(overlay),
        background=tuple(min(channel, 1.0) for channel in background),
        is_lit=is_lit,
        is_tone_mapped=is_lit and scene.view_settings.view_transform.startswith(_TONE_MAPS),
        gain=2**scene.view_settings.exposure if shading.type == "RENDERED" else 1.0,
        outline_width=contents.occluders.has_outlines
        * (theme.outline_width * preferences.system.pixel_size + 0.6),
        selected_colour=tuple(theme.object_selected[:3]),
        active_colour=tuple(theme.object_active[:3]),
    )
