"""What other programs expect of a file."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..core import feedback
from ..core.arrays import Array, subsample
from ..core.constants import CLASSIC_FILTER, MAX_DEGREE
from ..core.splats import Splats
from ..formats.stream import Stream

_PIXEL = 0.6  # of a capture's typical width: the nearest view in which it still looks sharp


@dataclass(frozen=True)
class Preset:
    label: str
    description: str
    ending: str
    up_axis: str | None = None  # or as the capture came
    # What the programs take, where that is less than the format holds:
    max_degree: int = MAX_DEGREE
    min_degree: int = 0
    antialiasing: bool = True
    origin: bool = True
    extras: bool = True

    def losses(self, splats: Splats) -> list[str]:
        """What the programs cannot take of these splats, which need have no rows."""
        lost = {
            f"harmonics above degree {self.max_degree}": splats.degree > self.max_degree,
            f"the offset {splats.origin} of the positions": any(splats.origin) and not self.origin,
            f"the extra fields {', '.join(splats.extras)}": splats.extras and not self.extras,
        }
        return list(filter(lost.get, lost))

    def stripped(self, splats: Splats) -> Splats:
        """The splats without their `losses`."""
        return replace(
            splats.up_to_degree(self.max_degree),
            origin=splats.origin if self.origin else (0.0, 0.0, 0.0),
            extras=splats.extras if self.extras else {},
        )

    def padded(self, splats: Splats) -> Splats:
        """The splats with zeros for the harmonics that they lack."""
        missing = (self.min_degree + 1) ** 2 - splats.sh.shape[1]
        if missing <= 0:
            return splats
        return replace(splats, sh=np.pad(splats.sh, ((0, 0), (0, missing), (0, 0))))


PRESETS = {
    "WEB": Preset(
        "Web",
        "For PlayCanvas, SuperSplat and Spark: a small SOG with -Y up",
        ".sog",
        "NEGATIVE_Y",
    ),
    # Their importers want rows of exactly 248 bytes, or take the 45 harmonics by position.
    "GAME_ENGINE": Preset(
        "Unity and Unreal",
        "For their splat plug-ins: the original trainer's PLY, with -Y up and the classic filter",
        ".ply",
        "NEGATIVE_Y",
        max_degree=3,
        min_degree=3,
        antialiasing=False,
        origin=False,
        extras=False,
    ),
    # It draws with no filter at all, which keeps the weight of each splat as the Mip filter does.
    "BLENDER": Preset(
        "Blender 5.3",
        "For Blender's own importer: a PLY with +Z up",
        ".ply",
        "Z",
        max_degree=3,
        origin=False,
    ),
    "ARCHIVE": Preset("Archive", "A lossless PLY in the capture's own axes", ".ply"),
}
CUSTOM = Preset("Custom", "Choose the format and the axes yourself", "")


def for_classic_filter(splats: Splats, sample: Splats | None = None) -> Splats:
    """Fade the thin splats of a Mip capture, which the classic filter widens and does not fade.

    Give a `sample` of the whole capture where these splats are only a block of it.
    """
    if not splats.antialiased:
        return splats
    scales = subsample((splats if sample is None else sample).scales, 4096)
    pixel = _PIXEL * float(np.median(np.median(scales, axis=1))) or 1.0
    variances = np.square(splats.scales.T / np.float32(pixel), dtype=float)

    def area(x: Array, y: Array, z: Array) -> Array:
        return np.sqrt(x * y + y * z + z * x)

    fading = area(*variances) / area(*(variances + CLASSIC_FILTER))
    return replace(splats, opacities=splats.opacities * fading, antialiased=False)


def with_one_filter(streams: list[Stream]) -> list[Stream]:
    """Ready captures for one file, which names one filter. Only Mip captures can be converted."""
    are_mip = [stream.empty().antialiased for stream in streams]
    if len(set(are_mip)) < 2:
        return streams
    feedback.warn("a file has one filter, so the thin splats of anti-aliased captures were faded")
    return [
        stream.changed(partial(for_classic_filter, sample=stream.sample(64, 64)))
        if is_mip and stream.count
        else stream.tagged(antialiased=False)
        for stream, is_mip in zip(streams, are_mip, strict=True)
    ]
