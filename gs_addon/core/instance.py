"""What both renderers draw: clouds, each with a matrix and an appearance."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from . import grading
from .arrays import Array
from .constants import MAX_DEGREE
from .splats import Splats

DISPLAY_MODES = ("SPLATS", "CENTERS", "RINGS", "DEPTH", "OVERDRAW", "NORMALS")
GRADE = ("exposure", "tint", "saturation", "hue", "temperature", "contrast", "curve")


@dataclass(frozen=True, eq=False)
class Crop:
    """A box or sphere from -1 to 1 in a space of its own.

    A splat is drawn when its centre is in none of the erasing crops, and in at least one of the
    others if there are any.
    """

    object_to_crop: Array  # (4, 4), from the cloud's own frame
    sphere: bool = False
    erase: bool = False
    softness: float = 0.0  # the width of the edge, as a share of the shortest half axis
    grades: bool = False  # it hides nothing, and limits the grade to its inside


@dataclass(frozen=True)
class Appearance:
    """An object's controls. They change the picture and never the data."""

    opacity: float = 1.0  # multiplies each splat's
    size: float = 1.0  # multiplies each splat's scales
    degree: int = MAX_DEGREE  # higher bands are left out
    antialiased: bool = False  # the Mip filter rather than the classic one
    exposure: float = 0.0  # stops
    tint: tuple[float, float, float] = (1.0, 1.0, 1.0)  # multiplies display values
    saturation: float = 1.0
    hue: float = 0.0  # radians
    temperature: float = 0.0  # from -1 for cool to 1 for warm
    contrast: float = 1.0
    curve: tuple[float, ...] = grading.FLAT_CURVE
    crops: tuple[Crop, ...] = ()
    display: str = "SPLATS"  # one of DISPLAY_MODES; only the viewport uses it

    @property
    def colour_matrix(self) -> Array:
        """The (3, 3) matrix that comes first in the grade: c becomes max(0, matrix @ c)."""
        values = self.exposure, self.tint, self.saturation, self.hue, self.temperature
        return grading.colour_matrix(*values)

    @property
    def tone_lines(self) -> Array:
        """The `grading.tone_lines` that follow the matrix.

        From every side, a splat takes the line of its base colour. So harmonics can hold that.
        """
        return grading.tone_lines(self.contrast, self.curve)

    def ungraded(self) -> "Appearance":
        return replace(self, **{name: getattr(Appearance, name) for name in GRADE})


@dataclass(frozen=True, eq=False)
class Highlight:
    """Splats that the viewport tints as selected. It uploads each Highlight object once."""

    mask: Array  # (n,) bool


@dataclass(frozen=True, eq=False)
class Patch:
    """Other values for some splats, which the viewport shows while a tool is changing them.

    Their centres stay, so the cloud needs neither a new upload nor a new sort.
    """

    rows: Array  # (m,) ascending
    splats: Splats  # m, of the cloud's degree
    is_alone: bool = False  # the cloud's other splats are left out


@dataclass(frozen=True, eq=False)
class Instance:
    """A cloud placed in the world. Instances of one cloud hold the very same `splats` object."""

    splats: Splats
    object_to_world: Array = field(default_factory=lambda: np.eye(4))  # (4, 4) float64
    appearance: Appearance = Appearance()
    highlight: Highlight | None = None
    patch: Patch | None = None  # which takes the place of a highlight
    pixel_light: Any = None  # the `PixelLight` that sharpens its shadows in a final frame
    light_key: Hashable = None  # which capture of a viewport's `LitScene` it shows

    @classmethod
    def as_trained(cls, splats: Splats) -> "Instance":
        """Place a cloud in its own axes, with no controls and the filter that it was made for."""
        return cls(splats, appearance=Appearance(antialiased=splats.antialiased))
