"""Decodes the images of one SOG, as its meta.json describes them."""

import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ..core import axes, feedback, pool
from ..core.arrays import Array
from ..core.errors import SplatError
from ..core.splats import COEFFICIENT_COUNTS, Splats
from . import coding, images, validation
from .stream import Stream

PALETTE_COLUMNS = 64
_SPARE_PIXELS = 1 << 22  # allowed beyond four times the splats

Meta = dict[str, Any]

_BLOCK = {"files": [str], "shape": [int], "codebook": list, "bands": int, "encoding": str}
_NODE: Meta = {"lods": {"*": {"*": int}}}
_NODE["children"] = [_NODE]
# Every key that an index may have.
LAYOUT = {
    **dict.fromkeys(["means", "quats", "scales", "sh0", "shN"], _BLOCK),
    **dict.fromkeys(["version", "count", "lodLevels"], int),
    **dict.fromkeys(["asset", "opacity"], dict),
    **dict.fromkeys(["model", "environment"], str),
    **dict.fromkeys(["counts", "comments"], list),
    "extras": None,  # free for applications
    "antialias": bool,
    "blind": [{"fields": [{"name": str}]}],
    "filenames": [str],
    "tree": _NODE,
}


def image_names(meta: Meta) -> dict[str, str]:
    """The file of each image, by block and position, such as "means 1"."""
    files = {"means": 2, "quats": 1, "scales": 1, "sh0": 1, "shN": 2 if meta.get("shN") else 0}
    return {f"{b} {i}": meta[b]["files"][i] for b, count in files.items() for i in range(count)}


def count_of(meta: Meta) -> int:
    return validation.check_count(meta["count"] if "version" in meta else meta["means"]["shape"][0])


def max_pixels(count: int) -> int:
    return 4 * count + _SPARE_PIXELS


def _load_images(meta: Meta, locate: Callable[[str], Path]) -> dict[str, Array]:
    """Each image as (height, width, 3 or 4) bytes, by block and position, such as "means 1"."""
    names, count = image_names(meta), count_of(meta)
    lossy = set()

    def load(key: str) -> Array:
        path = locate(names[key])
        try:
            pixels = images.read(path, np.uint8, max_pixels(count))
        except SplatError as error:
            raise SplatError(str(error).replace(path.name, names[key], 1)) from error
        height, width, channels = pixels.shape
        if channels < 3 or (key != "shN 0" and height * width < count):
            raise SplatError(f"{names[key]} is too small for {count:,} splats")
        if images.is_lossy(path):
            lossy.add(key)
        return pixels

    loaded = dict(zip(names, pool.run(load, names), strict=True))
    sizes = {key: image.shape[:2] for key, image in loaded.items() if key != "shN 0"}
    usual = statistics.mode(sizes.values())
    if odd := [names[key] for key, size in sizes.items() if size != usual]:
        raise SplatError(f"{validation.listed(odd)} has been resized: the other images differ")
    # Neighbouring values of the other images look alike, so a small error stays small.
    if ruined := [names[key] for key in ("means 1", "shN 1") if key in lossy]:
        raise SplatError(f"{validation.listed(ruined)} has been saved with lossy compression")
    if lossy:
        blurred = validation.listed(sorted(names[key] for key in lossy))
        feedback.warn(f"{blurred} has been saved with lossy compression, which damages the splats")
    return loaded


def _byte_values(block: Meta) -> Array:
    """(4, 256): what each byte stands for in each channel."""
    if "codebook" in block:
        values = _numbers(block["codebook"]).astype(np.float32)
        if block["codebook"][0] is None:  # as early writers left it
            values[0] = values[1] + (values[1] - values[255]) / 255
        return np.tile(np.pad(values, (0, 256 - len(values)), "edge"), (4, 1))
    low, high = (np.resize(_numbers(block[end]), 4)[:, None] for end in ("mins", "maxs"))
    return (low + (high - low) * np.arange(256) / 255).astype(np.float32)


def _look_up(values: Array, pixels: Array) -> Array:
    return np.stack([values[channel].take(pixels[..., channel]) for channel in range(3)], axis=-1)


def _alphas(pixels: Array) -> Array:
    """The alpha channel of (n, 3 or 4) pixels. WebP leaves it out where all of it is 255."""
    return pixels[:, 3] if pixels.shape[1] == 4 else np.full(len(pixels), 255, np.uint8)


def _palette(block: Meta, pixels: Array) -> Array:
    """Decode the harmonics' palette, as (centroids, coefficients after DC, 3)."""
    width = pixels.shape[1]
    each = (block["bands"] + 1) ** 2 - 1 if "bands" in block else width // PALETTE_COLUMNS
    if each + 1 not in COEFFICIENT_COUNTS[1:] or width != each * PALETTE_COLUMNS:
        raise SplatError(f"its palette of harmonics, {width} pixels wide, fits no degree")
    return _look_up(_byte_values(block), pixels.reshape(-1, each, pixels.shape[2]))


def _rotations(pixels: Array, version: int) -> Array:
    if version < 3:
        kept = (coding.fractions(pixels.T[:3]) - 0.5) * 2**0.5
        return coding.from_smallest_three(_alphas(pixels) & 3, *kept)
    vectors = (pixels.T[:3].astype(np.float32, order="C") - 128) / 127
    lengths = np.sqrt((vectors * vectors).sum(axis=0))
    return np.vstack([np.cos(np.pi / 2 * lengths), vectors * np.pi / 2 * np.sinc(lengths / 2)]).T


def _check_meaning(meta: Meta) -> None:
    """Refuse what changes the meaning of the images, and name what is only left out."""
    if meta.get("model", "default") not in ("default", "antialiased", "2dgs"):
        raise SplatError(f"its splats follow the model {meta['model'][:40]!r}, which is not known")
    if (encoding := meta["quats"].get("encoding", "quaternion_packed")) != "quaternion_packed":
        raise SplatError(f"its rotations have the encoding {encoding[:40]!r}, which is not known")
    unknown = [key for key in meta if key not in LAYOUT]
    unknown += [field["name"] for image in meta.get("blind", ()) for field in image["fields"]]
    if unknown:
        feedback.warn(f"its entries {validation.listed(unknown)} are not known, and were left out")


def _numbers(values: Any) -> Array:
    """A number or a list of them from an index, in which null stands for NaN."""
    values = values if isinstance(values, list) else [values]
    validation.check_types([value for value in values if value is not None], [float], "a range")
    return np.array(values, float)


def decode(meta: Meta, locate: Callable[[str], Path]) -> Stream:
    version = meta.get("version", 1)
    _check_meaning(meta)
    loaded = _load_images(meta, locate)
    palette = _palette(meta["shN"], loaded["shN 0"]) if meta.get("shN") else None
    pixels = {key: image.reshape(-1, image.shape[2]) for key, image in loaded.items()}
    ends = np.array([_numbers(meta["means"][end]) for end in ("mins", "maxs")]).reshape(2, 3)
    steps = np.linspace(ends[0], ends[1], 65536, axis=1)
    if not np.isfinite(steps).all():
        raise SplatError("the bounds of its positions are not finite")
    positions = (np.sign(steps) * np.expm1(np.abs(steps))).astype(np.float32, order="C")
    scales, colours = np.exp(_byte_values(meta["scales"])), _byte_values(meta["sh0"])
    opacities = {
        1: coding.sigmoid(colours[3]),
        2: coding.BYTE_FRACTIONS,
        3: (np.arange(256) / 204) ** 2,
    }[version]

    def decode_rows(rows: slice) -> Splats:
        sh = _look_up(colours, pixels["sh0 0"][rows])[:, None]
        if palette is not None:
            low, middle, high = pixels["shN 1"][rows, :3].T.astype(np.intp, order="C")
            labels = low | middle << 8 | (high << 16 if version > 2 else 0)
            sh = coding.with_dc(sh[:, 0], palette.take(labels, axis=0))
        fixed = pixels["means 0"][rows, :3] + 256 * pixels["means 1"][rows, :3].astype("u2")
        return Splats(
            _look_up(positions, fixed),
            _look_up(scales, pixels["scales 0"][rows]),
            _rotations(pixels["quats 0"][rows], version),
            opacities.take(_alphas(pixels["sh0 0"][rows])),
            sh,
        )

    asset = meta.get("asset", {})
    is_ours = str(asset.get("generator")).startswith("gs-addon")
    up_axis = asset.get("upAxis")  # only we write this
    stream = Stream(count_of(meta), decode_rows).tagged(
        antialiased=meta.get("model") == "antialiased" or meta.get("antialias", False),
        up_axis=up_axis if up_axis in axes.UP_AXES else "NEGATIVE_Y",
    )
    return stream.described(producer="gs-addon" * is_ours, states_up_axis=is_ours)
