"""The controls stored on each object, as `Object.gaussian_splat`."""

import math
import sys
from typing import Any

import bpy
import numpy as np
from bpy.props import (
    BoolProperty,
    CollectionProperty,
    EnumProperty,
    FloatProperty,
    FloatVectorProperty,
    IntProperty,
    PointerProperty,
)

from ..core import grading
from ..core.constants import FADE_LAYERS, MAX_DEGREE
from . import ownership, updates
from .registry import Registry

_OVERRIDABLE = {"LIBRARY_OVERRIDABLE"}

CROP_SHAPES = [("BOX", "Box", "", "CUBE", 0), ("SPHERE", "Sphere", "", "SPHERE", 1)]
CROP_SIDES = [
    ("INSIDE", "Inside", "Keep the splats inside the shape", 0),
    ("OUTSIDE", "Outside", "Erase the splats inside the shape", 1),
    ("GRADE", "Grade", "Hide nothing, and limit the capture's grade to the inside of the shape", 2),
]


def _control_changed(settings: bpy.types.PropertyGroup, _context: bpy.types.Context) -> None:
    """Having a callback at all is what makes Blender pass a script's change on to the viewport."""
    data = settings.id_data.data
    # A script, which would be our caller, may have changed the geometry as well.
    if data and sys._getframe().f_back is None:
        updates.note_intact(data)


_CONTROL: dict[str, Any] = {"update": _control_changed, "override": _OVERRIDABLE}


def _crop_object_changed(crop: "GaussianSplatCrop", context: bpy.types.Context) -> None:
    crop.is_own = bool(crop.object) and crop.object.parent == crop.id_data
    crop.property_unset("offset")


class GaussianSplatCrop(bpy.types.PropertyGroup):
    object: PointerProperty(
        name="Object",
        description="Object whose transform places the crop, which spans -1 to 1 on its axes",
        type=bpy.types.Object,
        update=_crop_object_changed,
        override=_OVERRIDABLE,
    )
    shape: EnumProperty(
        name="Shape",
        description="Shape of the crop",
        items=CROP_SHAPES,
        **_CONTROL,
    )
    keep: EnumProperty(
        name="Keep",
        description="Which splats the crop leaves",
        items=CROP_SIDES,
        **_CONTROL,
    )
    softness: FloatProperty(
        name="Soft Edge",
        description="Width over which splats fade, as a share of the shape's half size. "
        "Any width also trims the splats that stick out",
        min=0,
        max=1,
        subtype="FACTOR",
        **_CONTROL,
    )
    enabled: BoolProperty(
        name="Enabled",
        description="Use this crop",
        default=True,
        **_CONTROL,
    )
    after_modifiers: BoolProperty(
        name="After Modifiers",
        description="Crop the splats where the modifiers put them. Otherwise the crop acts first, "
        "and goes along with the splats that are moved or copied",
        options=set(),
        **_CONTROL,
    )
    # The object is a child of this capture, so a duplicate of the capture needs one of its own.
    is_own: BoolProperty(options={"HIDDEN"})
    # From the shape to its object's axes. It keeps the crop in place when a transform is applied.
    offset: FloatVectorProperty(
        size=(4, 4), subtype="MATRIX", default=np.eye(4).tolist(), options={"HIDDEN"}
    )


def _renderer_changed(settings: bpy.types.PropertyGroup, _context: bpy.types.Context) -> None:
    ownership.apply(settings.id_data)


class GaussianSplatSettings(bpy.types.PropertyGroup):
    format_version: IntProperty(options={"HIDDEN"})
    renderer: EnumProperty(
        name="Drawn By",
        description="Who draws this point cloud, in the viewport and in renders",
        items=[
            ("BLENDER", "Blender", "Leave the point cloud to Blender", 0),
            ("ADDON", "Add-on", "Draw sorted splats, as their trainer did", 1),
        ],
        options=set(),
        update=_renderer_changed,
    )
    opacity: FloatProperty(
        name="Opacity",
        description="How solid the capture is",
        default=1,
        min=0,
        max=1,
        subtype="FACTOR",
        **_CONTROL,
    )
    # Off unless set, so that captures saved before it existed keep their picture.
    even_fade: BoolProperty(
        name="Even Fade",
        description="Let an opacity of a half look half solid, "
        "rather than halve that of each of many overlapping splats",
        options=set(),
        **_CONTROL,
    )
    # `fading.layers_of`, as `fade.measure_fade` last found it.
    fade_layers: FloatProperty(default=FADE_LAYERS, options={"HIDDEN"})
    size: FloatProperty(
        name="Splat Size",
        description="Multiply the size of every splat",
        default=1,
        min=0,
        soft_max=2,
        max=100,
        **_CONTROL,
    )
    degree: IntProperty(
        name="Max Degree",
        description="Highest degree of harmonics to use, with 0 for no view-dependent color. "
        "It does nothing to a capture that has none",
        default=MAX_DEGREE,
        min=0,
        max=MAX_DEGREE,
        **_CONTROL,
    )
    filter: EnumProperty(
        name="Filter",
        description="Pixel filter that the capture was trained with",
        items=[
            ("CLASSIC", "Classic", "Widen every splat a little, as most trainers do", 0),
            ("MIP", "Mip", "Fade splats smaller than a pixel, as anti-aliased training does", 1),
        ],
        **_CONTROL,
    )
    exposure: FloatProperty(
        name="Exposure",
        description="Brighten or darken the splats, in stops",
        soft_min=-4,
        soft_max=4,
        min=-16,
        max=16,
        **_CONTROL,
    )
    tint: FloatVectorProperty(
        name="Tint",
        description="Multiply the color of the splats",
        default=(1, 1, 1),
        min=0,
        soft_max=1,
        subtype="COLOR",
        **_CONTROL,
    )
    saturation: FloatProperty(
        name="Saturation",
        description="Strength of the colors, with 0 for gray",
        default=1,
        min=0,
        soft_max=2,
        **_CONTROL,
    )
    hue: FloatProperty(
        name="Hue",
        description="Turn the colors round the color wheel",
        soft_min=-math.pi,
        soft_max=math.pi,
        subtype="ANGLE",
        **_CONTROL,
    )
    temperature: FloatProperty(
        name="Temperature",
        description="Make the colors cooler or warmer",
        soft_min=-1,
        soft_max=1,
        min=-4,
        max=4,
        **_CONTROL,
    )
    contrast: FloatProperty(
        name="Contrast",
        description="Spread the colors from mid gray, or draw them towards it",
        default=1,
        min=0,
        soft_max=2,
        max=10,
        **_CONTROL,
    )
    curve: FloatVectorProperty(
        name="Curve",
        description="What black, the shadows, mid gray, the highlights and white become",
        size=5,
        default=grading.FLAT_CURVE,
        min=0,
        soft_max=1,
        max=10,
        step=1,
        precision=3,
        **_CONTROL,
    )
    captured_light: FloatProperty(
        name="Captured Light",
        description="How much of the capture's own light shows",
        default=1,
        min=0,
        soft_max=1,
        max=1000,
        subtype="FACTOR",
        **_CONTROL,
    )
    scene_light: FloatProperty(
        name="Scene Light",
        description="How much the scene's lamps and world light the capture",
        min=0,
        soft_max=1,
        max=1000,
        subtype="FACTOR",
        **_CONTROL,
    )
    catch_shadows: FloatProperty(
        name="Catch Shadows",
        description="How much the shadows of meshes darken the capture's own light",
        min=0,
        soft_max=1,
        max=10,
        subtype="FACTOR",
        **_CONTROL,
    )
    catch_captures: BoolProperty(
        name="From Captures",
        description="Also catch the shadows of captures that catch none themselves",
        default=True,
        **_CONTROL,
    )
    roughness: FloatProperty(
        name="Roughness",
        description="Width of the highlights. They need Scene Light and Specular",
        default=0.5,
        min=0,
        max=1,
        subtype="FACTOR",
        **_CONTROL,
    )
    specular: FloatProperty(
        name="Specular",
        description="Strength of the highlights, with 0.5 for most materials. Needs Scene Light",
        min=0,
        max=1,
        subtype="FACTOR",
        **_CONTROL,
    )
    display: EnumProperty(
        name="Display As",
        description="How the viewport shows the splats. Renders are not affected",
        items=[
            ("SPLATS", "Splats", "The finished picture", 0),
            ("CENTERS", "Centers", "A dot for each splat", 1),
            ("RINGS", "Rings", "The outline of each splat", 2),
            ("DEPTH", "Depth", "Brighter where nearer", 3),
            ("OVERDRAW", "Overdraw", "Hotter where more splats cover a pixel", 4),
            ("NORMALS", "Normals", "The direction of the surface that lamps light, as a color", 5),
        ],
        **_CONTROL,
    )
    crops: CollectionProperty(
        name="Crops",
        description="Shapes that hide splats",
        type=GaussianSplatCrop,
        override=_OVERRIDABLE,
    )


def register(registry: Registry) -> None:
    registry.add_classes(GaussianSplatCrop)
    registry.add_settings(bpy.types.Object, "gaussian_splat", GaussianSplatSettings)
