"""The light on one instance of a capture, which all views share."""

from collections.abc import Hashable, Iterator

from ...lighting.casters import extent_of_cloud
from ...lighting.map_cameras import Extent
from ...lighting.scene import Capture, Viewer
from ...lighting.windows import spacing_for
from ..resources import GpuResources
from .points import PointLight, Points, Rows, Sharing, Source, Step, rows_for, stride_of
from .preparing import CloudSurface
from .shadow_maps import MapDrawer
from .sources import SourceFinder


class _Sums:
    """Owns rows of the atlas of light."""

    def __init__(self, stride: int) -> None:
        self.stride = stride
        self.key: Hashable = None  # all that they were last worked out from


class Receiver:
    def __init__(
        self, resources: GpuResources, drawer: MapDrawer, surface: CloudSurface, capture: Capture
    ) -> None:
        self.surface, self.capture, self.drawer = surface, capture, drawer
        self.sources: tuple[list[Source], list[Source]] = [], []
        self._resources = resources
        self._light = PointLight(drawer, surface.length, Sharing(spacing_for(surface.length)))
        self._place, self.extent = b"", Extent((0, 0, 0), 1, 1)
        self._diffuse: _Sums | None = None
        self._highlights: _Sums | None = None

    @property
    def version(self) -> Hashable:
        """Differs whenever the light on it may."""
        return self._light.version, self._place

    @property
    def points(self) -> Points:
        atlas = self._resources.atlas
        assert atlas.texture
        rows = Rows(atlas.texture, atlas.first_row(self.surface))
        return Points(rows, self.surface.length, self.capture.instance.object_to_world)

    def follow(self, capture: Capture, finder: SourceFinder) -> None:
        """Take in a new state of the scene."""
        instance, response, self.capture = capture.instance, capture.response, capture
        if self._place != (place := instance.object_to_world.tobytes()):
            self._place, self.extent = place, extent_of_cloud(instance)
        self.sources = finder.sources(capture, self.extent)
        self._light.set(*self.sources)
        self._diffuse = self._reserved(self._diffuse, stride_of(response))
        has_highlights = response.specular and response.scene_light
        self._highlights = self._reserved(self._highlights, 1) if has_highlights else None

    def steps(self) -> Iterator[Step]:
        return self._light.steps(self._place)

    def sums(self, viewer: Viewer) -> tuple[int, int, int]:
        """Bring them up to date, and give the instance's LIGHT_SUMS."""
        atlas, response = self._resources.light_atlas, self.capture.response
        assert atlas.texture and self._diffuse
        for sums, seen_by in ((self._diffuse, None), (self._highlights, viewer)):
            key = self.version, seen_by and (seen_by, response.roughness, response.specular)
            if sums and sums.key != key:
                target, sums.key = Rows(atlas.texture, atlas.first_row(sums)), key
                self._light.sum(self.points, self._place, target, response, seen_by)
        highlights = atlas.first_row(self._highlights) if self._highlights else -1
        return atlas.first_row(self._diffuse), self._diffuse.stride, highlights

    def _reserved(self, sums: _Sums | None, stride: int) -> _Sums:
        if not sums or sums.stride != stride:
            sums = _Sums(stride)
            self._resources.light_atlas.reserve(sums, rows_for(stride * self.surface.length))
        return sums
