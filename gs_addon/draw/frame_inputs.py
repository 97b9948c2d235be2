"""Everything that one viewport frame is drawn from, as plain data."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..core.aperture import Aperture
from ..core.arrays import Array
from ..core.camera import Camera
from ..lighting.scene import Colours, LitScene
from .draw_list import DrawList
from .grade import Grade
from .layout import GRID_MARGIN
from .occluders import Occluders
from .projection import Lighting

Colour = tuple[float, ...]  # red, green and blue display values
NO_FLOOR = (0.0, 0.0, -1.0)


@dataclass(frozen=True, eq=False)
class Viewpoint:
    """A view's matrices and size in pixels, as Blender gives them."""

    view: Array  # (4, 4) world to OpenGL's view space
    projection: Array  # (4, 4)
    width: int
    height: int
    aperture: Aperture | None = None  # where the view has depth of field

    @cached_property
    def camera(self) -> Camera:
        return Camera.from_opengl(self.view, self.projection, self.width, self.height)

    @cached_property
    def depth_projection(self) -> tuple[float, float, float, float]:
        """Find a, b, c, d such that Blender's clip z is a depth + b, and w is c depth + d."""
        (a, b), (c, d) = self.projection[2:, 2:].tolist()
        return -a, b, -c, d

    @cached_property
    def floor_plane(self) -> tuple[float, float, float]:
        """Find a, b, c such that the grid lies just behind a x + b y + c, for x, y in -1..1."""
        x, y, z, w = np.linalg.inv(self.projection @ self.view)[2].tolist()
        if abs(z) < 1e-12:
            return NO_FLOOR
        a, b, c = -0.5 * x / z, -0.5 * y / z, 0.5 - 0.5 * w / z
        return (a, b, c - GRID_MARGIN * (abs(a) / self.width + abs(b) / self.height))

    def same_as(self, other: "Viewpoint") -> bool:
        return (
            self.view.tobytes() == other.view.tobytes()
            and self.projection.tobytes() == other.projection.tobytes()
            and (self.width, self.height, self.aperture)
            == (other.width, other.height, other.aperture)
        )


@dataclass(frozen=True)
class CompositeParams:
    """What the composite has to know of the picture that Blender has drawn."""

    is_overlay: bool = False  # the target is the viewport's overlay, not plain display values
    has_overlay_depth: bool = False  # its depth buffer holds overlays, to be kept where in front
    has_other_geometry: bool = False  # and likewise hair and the like, which our mesh pass lacks
    has_plain_volumes: bool = False  # which Workbench draws
    has_floor: bool = False
    grid: tuple[object, ...] = ()  # the settings that place its lines
    background: Colour = (0.0, 0.0, 0.0)
    is_rendered: bool = False  # a render engine draws the scene, world and all
    is_tone_mapped: bool = False
    gain: float = 1.0  # with `gamma`, what the view does to the scene's colours
    gamma: float = 1.0
    grade: Grade | None = None  # what it does to the splats'
    is_eevee: bool = False
    to_light: Grade | None = None  # for `SheetWriter`, where the view needs a sheet
    outline_width: float = 0.0  # pixels
    selected_colour: Colour = (1.0, 1.0, 1.0)
    active_colour: Colour = (1.0, 1.0, 1.0)

    @property
    def has_depth(self) -> bool:
        return self.has_overlay_depth or self.has_other_geometry


@dataclass(frozen=True, eq=False)
class SceneLight:
    """What lights the instances that have a `light_key`."""

    scene: LitScene
    colours: Colours
    origin: int = 0  # tells apart scenes whose captures have the same keys


class FrameInputs(NamedTuple):
    """The splats, meshes, view and composite parameters of one frame."""

    draw_list: DrawList
    occluders: Occluders
    viewpoint: Viewpoint
    params: CompositeParams
    light: SceneLight | None = None
    lighting: Lighting | None = None  # what the renderer has made of that so far

    @property
    def floor_plane(self) -> tuple[float, float, float]:
        return self.viewpoint.floor_plane if self.params.has_floor else NO_FLOOR

    @property
    def has_geometry_behind_floor(self) -> bool:
        """Whether there is other geometry where the composite has to ignore Blender's depth."""
        if not (self.params.has_other_geometry and self.params.has_floor):
            return False
        camera, (low, high) = self.viewpoint.camera, self.occluders.other_heights
        is_above = camera.world_to_view[2, 2] < 0 if camera.orthographic else camera.eye[2] > 0
        return low < 0 if is_above else high > 0

    def same_as(self, other: "FrameInputs") -> bool:
        return (
            self.draw_list is other.draw_list
            and self.occluders is other.occluders
            and self.lighting is other.lighting
            and self.viewpoint.same_as(other.viewpoint)
            and self.params == other.params
        )
