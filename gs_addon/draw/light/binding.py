"""Hands the light on a draw list's instances to the program that projects them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...core.camera import Camera
from ...core.constants import SHAPER_OFFSET, SHAPER_STOPS
from ...lighting.scene import Colours, Response, Viewer
from ..projection import Projecting
from ..resources import GpuResources
from ..textures import new_table
from . import layout, programs
from .preparing import CloudSurface
from .receiver import Receiver

_GREATEST = 0.999 * SHAPER_OFFSET * 2**SHAPER_STOPS  # that a table takes
_HEAD = 4  # texels for each table of colours: three rows of its matrix, and where the rest is


class InstanceLight(NamedTuple):
    response: Response
    surface: CloudSurface | None
    receiver: Receiver | None


class ColourTables:
    """A view's `Colours` in one texture, as recolour.glsl reads them."""

    def __init__(self, colours: Colours | None) -> None:
        tables: Any = (colours.to_display, colours.to_linear, colours.to_albedo) if colours else ()
        parts = [np.zeros((3 * _HEAD, 4))]
        for head, table in zip(parts[0].reshape(3, _HEAD, 4), tables, strict=False):
            first, shaper = sum(map(len, parts)), table.shaper
            head[:3, :3] = table.matrix
            head[3] = first, first + len(shaper) - 1, len(table.cube), _GREATEST
            parts.append(np.pad(np.column_stack([shaper[:-1], shaper[1:]]), ((0, 0), (0, 2))))
            parts.append(np.pad(table.cube.reshape(-1, 3), ((0, 0), (0, 1))))
        self.texture = new_table(np.vstack(parts))


def shares_of(response: Response) -> tuple[float, ...]:
    """An instance's LIGHT_RESPONSE."""
    shares = response.captured_light, response.scene_light, response.catch_shadows
    return *shares, not response.changes_nothing


def viewer_of(camera: Camera) -> Viewer:
    x, y, z = (-camera.world_to_view[2, :3] if camera.orthographic else camera.eye).tolist()
    return Viewer((x, y, z), bool(camera.orthographic))


@dataclass(frozen=True, eq=False)
class Binding:
    """A new one is made whenever the picture would change."""

    resources: GpuResources
    colours: ColourTables
    instances: Mapping[int, InstanceLight]  # by their place in the draw list
    count: int  # of all that it has

    def projecting(self, camera: Camera) -> Projecting:
        """Bring the sums up to date, and give the program with its further samplers."""
        atlas, viewer = self.resources.atlas, viewer_of(camera)
        records = np.zeros((self.count, layout.LIGHT_SIZE, 4))
        records[:, layout.LIGHT_SURFACE, 0] = records[:, layout.LIGHT_SUMS, 2] = -1
        for index, (response, surface, receiver) in self.instances.items():
            records[index, layout.LIGHT_RESPONSE] = shares_of(response)
            if surface:
                row = atlas.first_row(surface)
                records[index, layout.LIGHT_SURFACE, :2] = row, row + surface.rows_of_points
            if receiver:
                records[index, layout.LIGHT_SUMS, :3] = receiver.sums(viewer)
        table = new_table(np.vstack([camera.world_to_view[:3], records.reshape(-1, 4)]))
        sums = self.resources.light_atlas.texture or atlas.texture
        assert sums
        samplers = {"light_table": table, "colour_tables": self.colours.texture, "sums": sums}
        return Projecting(programs.project(False), samplers, {})
