"""What compositing needs to know of a scene, as plain data. Importing this loads no numba."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..core.aperture import Aperture
from ..core.arrays import Array
from ..core.camera import Camera
from ..core.instance import Instance

# The passes that compositing can make. Saved files link to them by these names.
OVER, HOLDOUT = "Combined", "Splat Holdout"
COLOR, ALPHA, CATCHING = "Splat Color", "Splat Alpha", "Catching Color"
DEPTH, MERGED_DEPTH, NORMAL = "Splat Depth", "Merged Depth", "Splat Normal"

# A sheet's light group and AOVs, and the Pass Index that tells its depth from that of the scene.
SHEET_LIGHT, SHEET_COLOR, SHEET_OPACITY = "SplatSheet", "Splat Sheet Color", "Splat Sheet Opacity"
SHEET_INDEX = 32767
SHEET_HOLDOUT = 0.5  # EEVEE's sheet is this much of a holdout, so that alpha tells where it shows

RAYS = ("diffuse", "glossy", "transmission", "volume_scatter", "shadow")  # besides the camera's
SPECULAR_RAYS = frozenset({"glossy", "transmission"})  # which see the sheets of probes


class MistCurve(NamedTuple):
    """mist = clip((distance - start) / depth, 0, 1) ** power"""

    start: float = 0.0
    depth: float = 1.0
    power: float = 1.0

    def at(self, distance: Array) -> Array:
        return ((distance - self.start) / self.depth).clip(0, 1) ** self.power


class Reflector(NamedTuple):
    """A shiny object, in the world's axes."""

    box: Array  # (4, 4), as in `Surroundings`
    centres: Array  # (n, 3): of some shiny faces, which each stand for an equal share
    normals: Array  # (n, 3)
    strength: float  # about how much light it passes on
    roughness: float
    share: float  # of the picture, that its box can cover


class Surroundings(NamedTuple):
    """What else the camera can see, besides splats and the world."""

    # (n, 4, 4): takes the cube from -1 to 1 round each object. None if they can be anywhere.
    boxes: Array | None = np.empty((0, 4, 4))
    are_surfaces: Array = np.empty(0, bool)  # (n,), and not only volumes
    has_media: bool = False  # fog, or anything else that can add light and hide nothing
    has_glass: bool = False
    has_catchers: bool = False  # of shadows
    background: tuple[float, float, float] = (0.0, 0.0, 0.0)  # the world's light, or a guess
    reflectors: Sequence[Reflector] = ()

    @property
    def is_empty(self) -> bool:
        return self.boxes is not None and not len(self.boxes)


class Identity(NamedTuple):
    """What the engine's passes would say of an instance, if it were a mesh."""

    name: str
    asset: str  # the name of its topmost parent
    pass_index: int


@dataclass(frozen=True, eq=False)
class TimeSample:
    """The scene at one time.

    An instance has one key at all times. Where its clouds at two times are equally long, their
    rows are the same splats. An instance that is missing is taken as it is at the frame itself.
    """

    cameras: Mapping[str, Camera]  # by the name of the view, which is "" without stereo
    instances: Mapping[Hashable, Instance]
    off_camera: Mapping[Hashable, Instance] = field(default_factory=dict)  # hidden or held out


@dataclass(frozen=True, eq=False)
class LayerSnapshot:
    """One view layer on one frame. Times are in frames."""

    time: float
    samples: Mapping[float, TimeSample]  # at `time`, and at others for motion blur
    shutter: tuple[float, float] | None = None  # when it opens and closes
    aperture: Aperture | None = None
    per_pixel: bool = False  # see `raster.draw`
    supersampling: int = 1  # samples along a pixel's side
    max_blur_samples: int = 64

    # Keys of instances:
    mattes: Mapping[str, Collection[Hashable]] = field(default_factory=dict)  # by the pass's name
    holdouts: Collection[Hashable] = ()  # their splats are black
    unshadowed: Collection[Hashable] = ()  # if any capture catches shadows, those that do not
    rays: Mapping[Hashable, frozenset[str]] = field(
        default_factory=dict
    )  # the `RAYS` that see each
    shadow_links: Mapping[Hashable, frozenset[tuple[int, str]]] = field(default_factory=dict)
    identities: Mapping[Hashable, Identity] = field(default_factory=dict)

    # The rest of the scene, and how to read the passes of the engine that renders it:
    surroundings: Surroundings = field(default_factory=Surroundings)
    engine: str = "CYCLES"
    transparent: bool = False  # the film
    has_log_alpha: bool = False  # Workbench has averaged 2 ** alpha - 1
    alpha_threshold: float = 0.5  # the opacity at which a surface ends Cycles' depth pass
    mist: MistCurve = field(default_factory=MistCurve)

    @property
    def still(self) -> TimeSample:
        return self.samples[self.time]

    @property
    def has_splats(self) -> bool:
        return any(len(instance.splats) for instance in self.still.instances.values())
