"""Sheets: meshes that stand where the camera sees splats, with a picture of them.

The user's engine renders a sheet as it would any emissive mesh, so fog, blur, hair and tinted panes
act on it. `scene_passes` then measures how much of it each pixel saw, and the exact splats take its
place. Seen through glass it stays, and is far sharper than cards.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..core.arrays import Array
from ..core.camera import Camera
from ..core.instance import Instance
from ..lighting.pixel_light import light_pixels
from ..raster.rasterizer import Rasterized, Rasterizer
from . import grids
from .bounds import bounds_of
from .probes import Probe
from .snapshot import Identity, LayerSnapshot
from .view_tables import ViewTransform

_VERTICES, _FINE_VERTICES = 150_000, 600_000  # fog shows each step in depth, and so needs more
_BEHIND = 1.015  # the surfaces of real captures are about this much thicker than their median
_JUST_BEHIND = 1.001
_STEEP = 1.02  # the ratio of depths within a face
_THIN = 0.05  # the most alpha that a thin surface has behind its median depth
_BLUR = 4  # pixels. A smooth sheet costs adaptive sampling nothing, and survives a denoiser.
_MARGIN = 4  # pixels beside an object or the splats that pixel filters can reach
_LEAST_LIGHT = 1e-4  # that a sheet gives, so that there is something to measure
_OPAQUE = 0.995  # from here on, what lies behind is taken to be the world


@dataclass(frozen=True, eq=False)
class Sheet:
    camera: Camera
    vertices: Array  # (rows, columns, 3) float32, in view space
    faces: Array  # (rows - 1, columns - 1) bool: the quads that exist
    picture: Array  # (height, width, 4) float32, top row first: the light it gives, and its opacity
    # (height, width) float32, and 0 at pixels that it does not wholly cover
    depth: Array
    parts: Mapping[Identity, Array] = field(default_factory=dict)  # `faces`, by what they show
    probe: Probe | None = None  # whose camera it has, if not the scene's
    # Like `faces`: the depth of each steep one that is cut loose and turned to the camera, or 0.
    # It covers the same pixels, and the camera's rays pass it several times as fast.
    steps: Array | None = None

    def quads(self, faces: Array) -> tuple[Array, Array]:
        """The (n, 3) vertices that are in use, and the (m, 4) corners of some of its faces."""
        columns, (y, x) = self.vertices.shape[1], np.nonzero(faces)
        corners = (y * columns + x)[:, None] + [0, columns, columns + 1, 1]
        vertices = self.vertices.reshape(-1, 3)
        if self.steps is not None:
            is_step = (steps := self.steps[y, x]) > 0
            added = vertices[corners[is_step]]
            own = added[..., 2] if self.camera.rays is None else np.linalg.norm(added, axis=2)
            added *= (steps[is_step, None] / own)[..., None]
            corners[is_step] = len(vertices) + np.arange(own.size).reshape(-1, 4)
            vertices = np.concatenate([vertices, added.reshape(-1, 3)])
        is_used = np.zeros(len(vertices), bool)
        is_used[corners] = True
        return vertices[is_used], (np.cumsum(is_used) - 1)[corners]


class SheetMaker:
    """Makes the sheets of one view of a snapshot, from its splats as they are at the frame."""

    def __init__(
        self,
        snapshot: LayerSnapshot,
        view: str | Probe,
        rasterizer: Rasterizer,
        transform: ViewTransform,
        instances: Sequence[Instance],
    ) -> None:
        self._snapshot, self._rasterizer, self._transform = snapshot, rasterizer, transform
        if isinstance(view, Probe):
            self._instances, self._camera = list(map(view.cropped, instances)), view.camera
        else:
            self._instances, self._camera = list(instances), snapshot.still.cameras[view]
        self._view = view
        self._size = self._camera.height, self._camera.width
        drawn = self._draw(np.full(self._size, np.inf, np.float32), with_depth=True)
        self._rgba = drawn.rgba.reshape(*self._size, 4)
        self._depth = np.where(drawn.depth < np.inf, drawn.depth, 0).reshape(self._size)
        if isinstance(view, str):  # a ray meets only one of two faces in the very same place
            self._depth *= np.float32(1 + 3e-4 * list(snapshot.still.cameras).index(view))

    def see_through(self) -> Sheet:
        """For one render in Cycles: as opaque as the splats that no mesh can cut away.

        It lies only where other objects can be. Steep faces slow rays down, so it also keeps to
        the depths where they can be, since further differences in depth change nothing.
        """
        snapshot, camera, scene = self._snapshot, self._camera, self._snapshot.surroundings
        step = self._step(_FINE_VERTICES if scene.has_media else _VERTICES)
        depths, has_splats = self._depths(step)
        places, margin = _middles(depths, step), step + 2 * _MARGIN
        bounds = bounds_of(scene, camera, *places, depths, margin)
        is_thin = self._is_thin(depths, step, has_splats & (bounds.after < depths * _BEHIND))
        depths *= np.where(is_thin, np.float32(_JUST_BEHIND), np.float32(_BEHIND))
        bounds = bounds_of(scene, camera, *places, depths, margin)
        nearest, furthest, behind = bounds.nearest, bounds.furthest, bounds.behind
        is_blurred = snapshot.shutter or snapshot.aperture
        if is_blurred:  # which can show any object in any pixel
            nearest, furthest = np.full_like(depths, nearest.min() / 2), furthest.max() * 2
        is_needed = (nearest < np.inf) & (has_splats | bool(snapshot.shutter))
        ends = (
            np.where(is_needed, nearest, 0) / _BEHIND,
            np.where(is_needed, furthest, np.inf) * _BEHIND,
        )
        depths = self._in_range(depths.clip(*ends))
        depth, steps = 1 / grids.interpolated(1 / depths, step, self._size), None
        if not (is_blurred or camera.orthographic):  # other rays would slip between the steps
            steps = _steps_of(depths)
            rows, columns = ((2 * np.arange(side) + 1 + step) // (2 * step) for side in self._size)
            np.copyto(depth, at_pixels := steps[rows][:, columns], where=at_pixels > 0)

        opacity = alpha = self._rgba[..., 3]
        cuts = np.where(is_thin, np.float32(np.inf), grids.spread(behind, np.minimum))
        cuts = grids.repeated(cuts, step, self._size)
        if (is_cut := (cuts < np.inf) & (alpha > 0)).any():
            cuts = np.where(is_cut, np.maximum(cuts, depth), np.float32(-np.inf))
            opacity = np.where(is_cut, self._draw(cuts).rgba[:, 3].reshape(self._size), alpha)
            # The depth pass ends at a surface this opaque, and has to find the mesh that cuts.
            most = np.float32(snapshot.alpha_threshold * 0.98)
            opacity = np.where(
                alpha - opacity > (opacity - most) / 4, opacity.clip(0, most), opacity
            )
        picture = self._smooth_light()
        picture *= _leaving_a_view(opacity)[..., None]
        # A denoiser would smear the light of a haze or an outline into the scene behind it.
        inside = grids.spread(opacity, np.minimum, radius=2)
        picture[..., :3] *= ((inside * np.float32(4 / 3)).clip(0, 1) ** 3)[..., None]
        picture += np.array([_LEAST_LIGHT] * 3 + [0], np.float32)
        return replace(self._sheet(step, depths, is_needed, picture, depth), steps=steps)

    def opaque(self) -> Sheet:
        """For a second render in EEVEE: over the whole picture."""
        step = self._step(_FINE_VERTICES)
        depths = self._in_range(self._depths(step)[0] * np.float32(_JUST_BEHIND))
        depth = 1 / grids.interpolated(1 / depths, step, self._size)
        picture = self._smooth_light()
        return self._sheet(step, depths, np.ones(depths.shape, bool), picture, depth)

    def lifelike(self, least_alpha: float = 0) -> Sheet:
        """With the splats' own picture, for glass to show and for an engine's own passes."""
        snapshot = self._snapshot
        is_traced = snapshot.engine == "CYCLES" and not least_alpha
        step = self._step(_VERTICES // 3 if is_traced else _FINE_VERTICES)
        depths, has_splats = self._depths(step)
        if is_traced and not snapshot.aperture and len(snapshot.still.cameras) == 1:
            depths = self._smoothed(depths, step)
        if isinstance(self._view, Probe):
            depths = np.maximum(depths, self._view.least_depths(*_middles(depths, step)))
        if least_alpha:
            has_splats = grids.pooled(self._rgba[..., 3], step, np.minimum) >= least_alpha
        # Splats blend in display values, which an engine can copy only for one background.
        behind = np.array([self._snapshot.surroundings.background], np.float32)
        light_behind = behind.copy()
        self._transform.to_display(behind)
        rgba = self._rgba.reshape(-1, 4).copy()
        if not least_alpha:
            pictures = [(rgba, np.full(self._size, np.inf, np.float32))]
            light_pixels(
                self._instances, self._camera, snapshot.per_pixel, self._rasterizer, pictures
            )
        clear = 1 - rgba[:, 3]
        light = rgba[:, :3] + clear[:, None] * behind
        self._transform.to_linear(light)
        for channel, brightness in zip(light.T, light_behind[0], strict=True):
            clear = np.minimum(clear, channel / brightness) if brightness > 0 else clear
        picture = np.column_stack([(light - clear[:, None] * light_behind).clip(0), 1 - clear])
        depth = grids.repeated(depths, step, self._size)
        return self._sheet(
            step, self._in_range(depths), has_splats, picture.reshape(*self._size, 4), depth
        )

    def in_parts(self, sheet: Sheet, identities: Sequence[Identity]) -> Sheet:
        """Give each face to the identity that shows most there. Each instance has one."""
        distinct = list(dict.fromkeys(identities))
        features = np.array([[each == other for other in distinct] for each in identities], "f")
        inputs = self._instances, self._camera, [np.full(self._size, np.inf, np.float32)], features
        (drawn,) = self._rasterizer.rasterize(*inputs, per_pixel=self._snapshot.per_pixel)
        step = self._step(_FINE_VERTICES)
        shares = grids.pooled(drawn.features.reshape(*self._size, -1), step, np.add)
        owners = np.pad(grids.spread(shares, np.add).argmax(axis=2), ((1, 0), (1, 0)), "edge")
        return replace(
            sheet, parts={each: sheet.faces & (owners == i) for i, each in enumerate(distinct)}
        )

    def _draw(self, scene_depth: Array, with_depth: bool = False) -> Rasterized:
        inputs = self._instances, self._camera, [scene_depth]
        per_pixel = self._snapshot.per_pixel
        return self._rasterizer.rasterize(*inputs, with_depth=with_depth, per_pixel=per_pixel)[0]

    def _step(self, vertices: int) -> int:
        return math.ceil(math.sqrt(self._depth.size / vertices))

    def _depths(self, step: int) -> tuple[Array, Array]:
        """A depth for every cell, and whether the cell has splats or lies beside some."""
        depths = grids.pooled(self._depth, step, np.maximum)
        for _ in range(_MARGIN // step + 2):
            depths = np.where(depths > 0, depths, grids.spread(depths, np.maximum))
        has_splats = depths > 0
        depths[~has_splats] = np.median(depths[has_splats][::7]) if has_splats.any() else 1
        return np.ascontiguousarray(depths), has_splats

    def _is_thin(self, depths: Array, step: int, cells: Array) -> Array:
        """Which of some cells have no splats to speak of behind their depth.

        The sheet can lie right on those. The engine then smooths the line where a mesh meets them.
        """
        if not cells.any():
            return cells
        cuts = np.where(cells, depths * np.float32(_JUST_BEHIND), np.float32(-np.inf))
        alpha = self._draw(grids.repeated(cuts, step, self._size)).rgba[:, 3].reshape(self._size)
        lost = grids.pooled(self._rgba[..., 3] - alpha, step, np.add) * cells / step**2
        return cells & (grids.spread(lost, np.add) / 9 < _THIN)

    def _smoothed(self, depths: Array, step: int) -> Array:
        """Keep only the order of the splats and other objects, since steep faces slow rays down.

        Depth of field and stereo would show the difference.
        """
        cell = len(depths) // 16 + 1
        sums = grids.spread(grids.pooled(1 / depths, cell, np.add), np.add)
        smooth = (3 * cell) ** 2 / grids.interpolated(sums, cell, depths.shape)
        scene, margin = self._snapshot.surroundings, step + 2 * _MARGIN
        bounds = bounds_of(scene, self._camera, *_middles(depths, step), depths, margin)
        least, most = bounds.before * _BEHIND, bounds.after / _BEHIND
        return smooth.clip(np.minimum(least, depths), np.maximum(most, depths))

    def _in_range(self, depths: Array) -> Array:
        return depths.clip(self._camera.near * 1.01, self._camera.far * 0.99).astype(np.float32)

    def _smooth_light(self) -> Array:
        cells = grids.spread(grids.pooled(self._rgba, _BLUR, np.add), np.add) / (3 * _BLUR) ** 2
        colours = (cells[..., :3] / np.maximum(cells[..., 3:], 1e-4)).reshape(-1, 3).copy()
        self._transform.to_linear(colours)
        cells[..., :3], cells[..., 3] = colours.reshape(*cells.shape[:2], 3).clip(0), 1
        return grids.interpolated(cells, _BLUR, self._size)

    def _sheet(self, step: int, depths: Array, cells: Array, picture: Array, depth: Array) -> Sheet:
        """A vertex lies in the middle of each cell, and a ring of them outside the picture."""
        camera = self._camera
        # A moving camera and a wide lens look past the edge.
        probe = self._view if isinstance(self._view, Probe) else None
        beyond = _MARGIN + step if probe or camera.rays is not None else max(self._size) / 2
        xs, ys = (
            np.array([-beyond, *places, len(places) * step + beyond])
            for places in _middles(depths, step)
        )
        vertices = camera.points_at(xs, ys, np.pad(depths, 1, "edge"))
        has_vertex = np.pad(cells, 1, "edge") & vertices.any(axis=2)  # a fisheye has blank corners
        faces = (
            has_vertex[1:, 1:] & has_vertex[1:, :-1] & has_vertex[:-1, 1:] & has_vertex[:-1, :-1]
        )
        inner = grids.spread(has_vertex[1:-1, 1:-1], np.minimum, _MARGIN // (2 * step) + 1)
        depth[~grids.repeated(inner, step, self._size)] = 0
        return Sheet(camera, vertices.astype(np.float32), faces, picture, depth, probe=probe)


def _steps_of(depths: Array) -> Array:
    """`Sheet.steps` for the depths of its inner vertices."""
    around = np.pad(depths, 1, "edge")
    corners = np.array([around[1:, 1:], around[1:, :-1], around[:-1, 1:], around[:-1, :-1]])
    is_steep = corners.max(axis=0) > _STEEP * corners.min(axis=0)
    return is_steep * 4 / (1 / corners).sum(axis=0, dtype=np.float32)


def _middles(cells: Array, step: int) -> tuple[Array, Array]:
    """The pixel coordinates of a grid's columns and rows."""
    rows, columns = cells.shape
    return step * (np.arange(columns) + 0.5), step * (np.arange(rows) + 0.5)


def following(sheet: Sheet, instances: Sequence[Instance], per_pixel: bool) -> Sheet:
    """A sheet that lets the scene show wherever the splats have moved away at another time."""
    (drawn,) = Rasterizer().rasterize(
        instances, sheet.camera, [np.full_like(sheet.depth, np.inf)], per_pixel=per_pixel
    )
    picture, alpha = sheet.picture.copy(), drawn.rgba[:, 3].reshape(sheet.depth.shape)
    picture[..., 3] = np.minimum(picture[..., 3], _leaving_a_view(alpha))
    return replace(sheet, picture=picture)


def _leaving_a_view(opacity: Array) -> Array:
    """A pixel's samples also land on its neighbours, which must not hide all that it shows."""
    opacity = np.where(opacity > _OPAQUE, np.float32(1), opacity)
    return np.minimum(opacity, 0.75 + 0.25 * grids.spread(opacity, np.minimum))
