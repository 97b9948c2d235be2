"""What lighting needs to know of a scene, as plain data. Importing this loads no numba."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.instance import Instance
from . import constants
from .constants import SKY_SUNS

SUN, POINT, RECTANGLE, ELLIPSE = range(4)  # a spot is a point with a cone
POWER, POSITION, AXIS, ACROSS, ALONG, SHAPE, CONE, FOG, ROWS = range(9)  # of `Lamp.packed`
EXTINCTION, VOXELS, MARCH, VOLUME_ROWS = range(3, 7)  # of `Volume.packed`, after its matrix

Triple = tuple[float, float, float]
OPAQUE = 1.0, 1.0, 1.0


class Response(NamedTuple):
    """How a capture takes light."""

    captured_light: float = 1.0
    scene_light: float = 0.0
    roughness: float = 0.5
    specular: float = 0.0
    catch_shadows: float = 0.0
    catch_captures: bool = True

    @property
    def needs_lamps(self) -> bool:
        return bool(self.scene_light or (self.catch_shadows and self.captured_light))

    @property
    def changes_nothing(self) -> bool:
        return self.captured_light == 1 and not self.needs_lamps


class Link(NamedTuple):
    """A choice of objects, as in light linking. The default is all of them."""

    included: frozenset[Hashable] | None = None
    excluded: frozenset[Hashable] = frozenset()

    def has(self, owner: Hashable) -> bool:
        return owner not in self.excluded and (self.included is None or owner in self.included)


class Lamp(NamedTuple):
    kind: int
    power: Triple  # watts, or watts a square metre for a sun
    position: Triple = (0.0, 0.0, 0.0)
    axis: Triple = (0.0, 0.0, 1.0)  # unit. The light travels against it.
    radius: float = 0.0  # for a sun, the tangent of half its angle
    # Half of an area's sides. A cone is stretched by their lengths.
    across: Triple = (1.0, 0.0, 0.0)
    along: Triple = (0.0, 1.0, 0.0)
    cone: float = 2 * np.pi  # the full angle of a spot, or an area's spread
    blend: float = 0.0  # the share of a spot's cone over which it fades
    receivers: Link = Link()
    blockers: Link = Link()
    fog: Triple = (0.0, 0.0, 0.0)  # the extinction of the world's volume, for a metre
    rays: tuple[Triple, ...] = ()  # of a part of the sky: directions with equal shares of its light

    @property
    def geometry(self) -> Hashable:
        """All of it that its shadows depend on."""
        return self.place, self.radius, self.rays

    @property
    def place(self) -> tuple[float, float, float, float]:
        """Homogeneous, so that a sun's is a direction."""
        return (*self.axis, 0.0) if self.kind == SUN else (*self.position, 1.0)

    def packed(self) -> list[Sequence[float]]:
        """As rows of three numbers, for kernels and shaders."""
        half = max(self.cone / 2, 1e-3)
        tangent = np.tan(min(half, np.pi / 2 - 1e-6))
        shape, cone = (self.kind, self.radius, self.blend), (np.cos(half), tangent, tangent - half)
        vectors = self.power, self.position, self.axis, self.across, self.along
        return [*vectors, shape, cone, self.fog]


@dataclass(frozen=True, eq=False)
class Mesh:
    vertices: Array  # (n, 3) float32
    triangles: Array  # (m, 3) int32
    digest: Hashable  # equal for equal meshes
    opacity: Triple = OPAQUE  # the share of each colour that one of its faces stops

    @cached_property
    def box(self) -> tuple[Array, Array]:
        """The middle of its finite vertices, and half of their range."""
        columns = [column[np.isfinite(column)] for column in self.vertices.T]
        low, high = np.array([(c.min(), c.max()) if len(c) else (0, 0) for c in columns], float).T
        return (low + high) / 2, (high - low) / 2

    @cached_property
    def is_clear_solid(self) -> bool:
        """Whether it lets light through and is closed, so that its faces' areas cancel out."""
        if self.opacity == OPAQUE:
            return False
        with np.errstate(all="ignore"):
            a, b, c = self.vertices[self.triangles.T]
            areas = np.cross(b - a, c - a).astype(float)
            return bool(np.abs(areas.sum(axis=0)).sum() < 0.02 * np.abs(areas).sum())


class MeshCaster(NamedTuple):
    mesh: Mesh
    object_to_world: Array
    owner: Hashable
    name: Hashable = None  # which it has at all times
    sides: int = 1  # that light has to cross

    @property
    def opacity(self) -> Triple:
        if self.sides == 1:
            return self.mesh.opacity
        red, green, blue = (1 - (1 - share) ** self.sides for share in self.mesh.opacity)
        return red, green, blue


def channels_of(opacities: Iterable[Triple]) -> int:
    """That a shadow needs: one if it is grey, and else three."""
    return 1 if all(min(each) == max(each) for each in opacities) else 3


@dataclass(frozen=True)
class Volume:
    """Fog or smoke in a box."""

    densities: Array = field(compare=False)  # (x, y, z) float32, in the middles of its voxels
    digest: Hashable  # equal for equal densities
    extinction: Triple  # for a metre, at a density of 1
    to_world: tuple[tuple[float, ...], ...]  # (4, 4), from a box from 0 to 1
    owner: Hashable

    def packed(self, lamp: Lamp) -> Array:
        """As (VOLUME_ROWS, 4) float32, for kernels and shaders. The matrix leads to voxels.

        MARCH has the lamp's radius, the stride and the number of rays. The sky's many suns need
        only one rough ray each.
        """
        to_world, shape = np.array(self.to_world), self.densities.shape
        away = np.linalg.norm(to_world[:3] @ (0.5, 0.5, 0.5, 1) - lamp.position)
        is_soft = lamp.radius > constants.SOFT_RADIUS * (1 if lamp.kind == SUN else away)
        stride = constants.SOFT_STRIDE if is_soft else constants.VOLUME_STRIDE
        radius, rays = (
            (lamp.radius, len(constants.VOLUME_TAPS)) if is_soft and not lamp.rays else (0, 1)
        )
        to_voxels = np.linalg.inv(to_world)[:3] * np.array(shape)[:, None]
        rest = (*self.extinction, 0), (*shape, 0), (radius, stride, rays, 0)
        return np.array([*to_voxels, *rest], np.float32)


class Capture(NamedTuple):
    instance: Instance
    response: Response
    owner: Hashable
    casts_shadows: bool = True

    @property
    def is_shown(self) -> bool:
        instance = self.instance
        is_sound = np.isfinite(instance.object_to_world).all()
        return bool(len(instance.splats) and instance.appearance.opacity and is_sound)


class Viewer(NamedTuple):
    """The side of a surface that shows is the one that faces the viewer."""

    place: Triple  # or the direction towards an orthographic one
    is_distant: bool = False

    @classmethod
    def of(cls, view_to_world: Array, orthographic: bool) -> "Viewer":
        """From the (4, 4) matrix of a camera that looks along its -Z, as Blender's do."""
        x, y, z = np.asarray(view_to_world)[:3, 2 if orthographic else 3].tolist()
        return cls((x, y, z), orthographic)


def homogeneous(viewer: Viewer | None) -> tuple[float, ...]:
    """Its place and a 1, or its direction and a 0. For none, all four are 0."""
    return (*viewer.place, float(not viewer.is_distant)) if viewer else (0.0,) * 4


class LitScene(NamedTuple):
    captures: Mapping[Hashable, Capture]
    lamps: Sequence[Lamp] = ()
    sky: Sequence[Lamp] = ()  # the world, as the suns of `sky.suns_of`
    meshes: Sequence[MeshCaster] = ()
    volumes: Sequence[Volume] = ()

    def volumes_before(self, lamp: Lamp) -> tuple[Volume, ...]:
        """Those that may shade it."""
        return tuple(each for each in self.volumes if lamp.blockers.has(each.owner))

    def lights_of(self, capture: Capture) -> tuple[list[Lamp], list[Lamp]]:
        """The lamps and the suns of the sky that count for it. A real sun is among the lamps."""
        if not capture.response.needs_lamps:
            return [], []
        lamps = [lamp for lamp in self.lamps if lamp.receivers.has(capture.owner)]
        is_filled = capture.response.catch_shadows
        sky = [sun for sun in self.sky[:SKY_SUNS] if is_filled or any(sun.power)]
        return [*lamps, *self.sky[SKY_SUNS:]], sky


@dataclass(frozen=True, eq=False)
class Colours:
    """Conversions of (n, 3) float32 colours in place, between display values and light."""

    to_display: Callable[[Array], None]
    to_linear: Callable[[Array], None]
    to_albedo: Callable[[Array], None]  # as for a texture, whatever the view transform is
