"""PlayCanvas's compressed PLY: 16 bytes a splat, relative to the bounds of its chunk of 256."""

import numpy as np

from ..core.arrays import Array
from ..core.errors import SplatError
from ..core.splats import COEFFICIENT_COUNTS, Splats
from . import coding
from .gather import gather
from .ply_file import PlyFile, columns

_CHUNK = 256
_POSITION, _SCALE, _COLOUR = ["x", "y", "z"], ["scale_x", "scale_y", "scale_z"], ["r", "g", "b"]
_WORDS = ["packed_position", "packed_rotation", "packed_scale", "packed_color"]
_VECTOR_BITS, _COLOUR_BITS, _ROTATION_BITS = (11, 10, 11), (8, 8, 8, 8), (10, 10, 10)
_SH_VALUES = np.r_[-4, (np.arange(1, 255) + 0.5) / 32 - 4, 4].astype(np.float32)


def is_compressed(file: PlyFile) -> bool:
    return "chunk" in file and "vertex" in file and _WORDS[0] in file.properties("vertex")


def rest_names(properties: list[str]) -> list[str]:
    """The `f_rest_*` properties, which files hold by channel, in the order of `Splats.sh`."""
    found = sum(name.startswith("f_rest_") for name in properties)
    each = found // 3
    names = [f"f_rest_{channel * each + k}" for k in range(each) for channel in range(3)]
    if found % 3 or each + 1 not in COEFFICIENT_COUNTS or not set(names) <= set(properties):
        raise SplatError(f"its {found} f_rest properties are not harmonics of degree 1 to 4")
    return names


def _unpack(words: Array, widths: tuple[int, ...]) -> Array:
    """(len(widths), n) fractions from bit fields, the first highest."""
    shifts = sum(widths) - np.cumsum(widths)
    fields = [(words >> int(s) & (1 << w) - 1) for s, w in zip(shifts, widths, strict=True)]
    return np.array(fields, np.float32) / _largest(widths)


def _largest(widths: tuple[int, ...]) -> Array:
    return 2 ** np.array(widths, np.float32)[:, None] - 1


def decode(file: PlyFile) -> Splats:
    count = file.count("vertex")
    rest = rest_names(file.properties("sh")) if "sh" in file else []
    if file.count("chunk") * _CHUNK < count or (rest and file.count("sh") != count):
        raise SplatError("its chunks or harmonics do not cover its splats")
    file.prepare("chunk", "vertex", *(["sh"] if rest else []))
    chunks = file.rows("chunk")

    def decode_rows(part: slice) -> Splats:
        position, rotation, scale, colour = columns(file.rows("vertex", part), _WORDS, np.uint32).T
        own_chunks = chunks[part.start // _CHUNK : -(-part.stop // _CHUNK)]

        def ranged(fractions: Array, names: list[str]) -> Array:
            low, high = (
                columns(own_chunks, [end + name for name in names]).T.repeat(_CHUNK, axis=1)
                for end in ("min_", "max_")
            )
            low, high = low[:, : len(position)], high[:, : len(position)]
            return (low + fractions * (high - low)).T

        rgba = _unpack(colour, _COLOUR_BITS)
        has_colour_bounds = "min_r" in file.properties("chunk")
        sh = coding.dc_of(ranged(rgba[:3], _COLOUR) if has_colour_bounds else rgba[:3].T)[:, None]
        if rest:
            values = _SH_VALUES.take(columns(file.rows("sh", part), rest, np.uint8))
            sh = coding.with_dc(sh[:, 0], values.reshape(len(sh), len(rest) // 3, 3))
        kept = (_unpack(rotation, _ROTATION_BITS) - 0.5) * 2**0.5
        return Splats(
            ranged(_unpack(position, _VECTOR_BITS), _POSITION),
            np.exp(ranged(_unpack(scale, _VECTOR_BITS), _SCALE)),
            coding.from_smallest_three(rotation >> 30, *kept),
            rgba[3],
            sh,
        )

    return gather(count, decode_rows)
