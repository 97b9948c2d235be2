"""Writes SOG version 2, which every SOG reader takes, as one ZIP or as the files of a folder."""

import json
import math
import shutil
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from ..core import blocks, feedback
from ..core.arrays import Array, subsample
from ..core.errors import SplatError
from ..core.extent import bounds
from ..core.morton import morton_codes
from ..core.splats import Splats
from . import coding, images, sog_rounding
from .codebook import Codebook
from .sog_images import PALETTE_COLUMNS, Meta
from .sog_rounding import Steps

_MAX_SIDE = 16380  # WebP's limit, as a multiple of four
_MAX_PALETTE = 1 << 16
_SPLATS_PER_CENTROID = 10


@dataclass(frozen=True)
class Encoding:
    """How much of the picture a SOG gives up for its size."""

    coarseness: float = 0  # see `sog_rounding`; 0 keeps all that the format can
    palette_size: int | None = None  # the most centroids of harmonics, if not as usual
    is_quick: bool = False  # give up a few bytes in a thousand, to save time


PLAIN = Encoding()


def write(splats: Splats, path: Path, encoding: Encoding = PLAIN) -> None:
    """Write a ZIP. Its files pass through the folder that it is in, which is a temporary one."""
    splats = splats if splats.sh[:, 1:].any() else splats.up_to_degree(0)
    names = write_files(splats, path.parent, encoding)
    with zipfile.ZipFile(path, "w") as archive:
        for name in names:
            archive.write(path.with_name(name), name)
            path.with_name(name).unlink()


def write_files(
    splats: Splats, folder: Path, encoding: Encoding = PLAIN, breaks: Sequence[int] = ()
) -> list[str]:
    """Write meta.json and its images, and list them. No splat moves past a row in `breaks`."""
    if len(splats) > _MAX_SIDE**2:
        raise SplatError(f"a SOG holds at most {_MAX_SIDE**2:,} splats")
    coding.warn_of_clamping("sizes", splats.scales, 0, np.exp(20))
    meta: Meta = {"version": 2, "asset": asset_of(splats), "count": len(splats)}
    if splats.antialiased:
        meta |= {"model": "antialiased", "antialias": True}  # for PlayCanvas, and for Spark
    steps = None
    if encoding.coarseness:
        splats, steps = sog_rounding.rounded(splats, encoding.coarseness)
    with feedback.subtask(0, 0.15):
        pixels = _encode_splats(splats, steps, meta)
    with feedback.subtask(0.15, 0.2):
        order = _compressible_order(pixels["means_l.webp"], pixels["means_u.webp"], steps, breaks)
        pictures = {name: _picture_of(rows, order) for name, rows in pixels.items()}
    if splats.degree:
        with feedback.subtask(0.2, 0.7):
            pictures |= _encode_harmonics(splats, order, encoding, meta)
    _check_free_space(folder, sum(picture.nbytes + 4096 for picture in pictures.values()))
    names = list(reversed(pictures))  # so that no slow one is left for last

    def compress(index: slice) -> None:
        name = names[index.start]
        images.write(folder / name, pictures[name], **_webp_options(name, pictures[name], encoding))

    with feedback.subtask(0.7, 1):
        blocks.run(compress, len(names), 1)
    (folder / "meta.json").write_text(json.dumps(meta, separators=(",", ":")), "utf-8")
    return [*names, "meta.json"]


def asset_of(splats: Splats) -> Meta:
    up_axis = {} if splats.up_axis == "NEGATIVE_Y" else {"upAxis": splats.up_axis}
    return {"generator": "gs-addon", **up_axis}


def _check_free_space(folder: Path, needed: int) -> None:
    """Refuse a disk that is too full, since OpenImageIO crashes if it fills during a WebP."""
    disk = shutil.disk_usage(folder)
    if disk.total and disk.free < needed:  # some network drives report no sizes
        raise SplatError(f"there is no space left on its disk, where it needs {needed:,} bytes")


def _webp_options(name: str, picture: Array, encoding: Encoding) -> dict[str, str | int]:
    """WebP's settings. Most of the pictures are too noisy to repay any effort."""
    has_repeats = name in ("means_u.webp", "shN_labels.webp")
    is_coloured = name in ("sh0.webp", "shN_centroids.webp")
    repays_effort = (is_coloured or encoding.coarseness) and picture.size < 1 << 22
    quality, method = 30 if has_repeats or is_coloured else 10, 1
    if repays_effort and not encoding.is_quick:
        quality, method = 70, 4
    return {"compression": f"lossless:{quality}", "webp:method": method}


def _picture_of(pixels: Array, order: Array) -> Array:
    """Lay out (n, 4) bytes in this order, as a picture that is nearly square."""
    width = 4 * math.ceil(math.sqrt(len(order)) / 4)
    picture = np.full((4 * math.ceil(len(order) / width / 4), width, 4), 255, np.uint8)
    picture.view("u4").ravel()[: len(order)] = blocks.take(pixels.view("u4").ravel(), order)
    return picture


def _compressible_order(
    low: Array, high: Array, steps: Steps | None, breaks: Sequence[int]
) -> Array:
    """Sort by the (n, 4) low and high bytes of the positions. WebP stores steps between pixels.

    Splats whose high bytes are equal come together, so that those cost next to nothing. Among
    them, X rises in small steps.
    """

    def keys_of(rows: slice) -> Array:
        places = morton_codes(high[rows, :3].T) << 8 | low[rows, 0]
        if steps:
            places |= steps.is_minor[rows].astype(np.int64) << 32
        return places << 30 | np.arange(rows.start, rows.stop)

    keys = np.concatenate(blocks.run(keys_of, len(low), 4 * blocks.ROWS))
    for start, stop in pairwise([0, *breaks, len(keys)]):
        keys[start:stop].sort()
    return keys & (1 << 30) - 1


def _signed_log(means: Array) -> Array:
    return np.copysign(np.log1p(np.abs(means)), means)


def listed(values: Array) -> list[float]:
    """List values with no more digits than a float32 needs."""
    return [float(str(value)) for value in values.astype(np.float32)]


def _size_codebook(splats: Splats) -> Codebook:
    """Errors show most in long axes, and in large splats, of which a sky has only a few."""
    typical = np.median(subsample(splats, 4096).sizes()) + 1e-30

    def weights_of(rows: slice) -> Array:
        longest = splats[rows].sizes()[:, None] + 1e-30
        shares = np.square(splats.scales[rows] / longest) + 1e-6
        return shares * (longest / typical).clip(0.1, 1000) ** 1.5

    with np.errstate(divide="ignore"):
        ends = coding.log_sizes(np.array([splats.scales.min(), splats.scales.max()]))
    return Codebook(len(splats), lambda r: coding.log_sizes(splats.scales[r]), ends, weights_of)


def _encode_splats(splats: Splats, steps: Steps | None, meta: Meta) -> dict[str, Array]:
    """The (n, 4) pixels of each image but those of the harmonics, in the order of the splats."""
    low, high = map(_signed_log, bounds(splats.means))
    sizes = _size_codebook(splats)
    dc = splats.sh[:, 0]
    colours = Codebook(len(splats), dc.__getitem__, np.array([dc.min(), dc.max()]))
    meta["means"] = {
        "mins": listed(low),
        "maxs": listed(high),
        "files": ["means_l.webp", "means_u.webp"],
    }
    meta["quats"] = {"files": ["quats.webp"]}
    meta["scales"] = {"codebook": listed(sizes.values), "files": ["scales.webp"]}
    meta["sh0"] = {"codebook": listed(colours.values), "files": ["sh0.webp"]}
    names = [name for block in ("means", "quats", "scales", "sh0") for name in meta[block]["files"]]
    pixels = {name: np.full((len(splats), 4), 255, np.uint8) for name in names}
    per_log = 65535 / np.where(high > low, high - low, 1e-9)[:, None]
    sample = subsample(splats, 1 << 16)
    coding.warn_of_rounding(((1 + np.abs(sample.means)) / per_log.T).max(axis=1), sample.sizes())

    def encode(rows: slice) -> None:
        means = np.ascontiguousarray(splats.means[rows].T)
        places = ((_signed_log(means) - low[:, None]) * per_log).clip(0, 65535)
        dropped, kept = coding.to_smallest_three(splats.quats[rows])
        rotations, opacities = (kept + 1) * 127.5, splats.opacities[rows] * 255
        if steps:
            per_length = per_log / (1 + np.abs(means))
            places = sog_rounding.positions_on_grid(places, steps.positions[rows] * per_length)
            rotations = sog_rounding.bytes_on_grid(rotations, steps.rotations[rows], 128)
            opacities = sog_rounding.bytes_on_grid(opacities, steps.opacities[rows], 255)
        fixed = np.rint(places).astype(np.uint16)
        channels = [
            fixed & 255,
            fixed >> 8,
            [*coding.to_bytes(rotations), dropped + 252],
            sizes.encode(coding.log_sizes(splats.scales[rows])).T,
            [*colours.encode(dc[rows]).T, coding.to_bytes(opacities)],
        ]
        for image, planes in zip(pixels.values(), channels, strict=True):
            for channel, plane in enumerate(planes):
                image[rows, channel] = plane

    blocks.run(encode, len(splats))
    return pixels


def importance_of(splats: Splats) -> Array:
    """Opacity times area, capped so that a few huge splats cannot take the whole palette."""
    x, y, z = splats.scales.T.astype(np.float64)
    weights = np.sqrt(splats.opacities * (x * y + y * z + z * x))
    cap = np.percentile(subsample(weights, 100_000), 99) or 1
    return (np.minimum(weights / cap, 1) ** 2 + 1e-4).astype(np.float32)


def _distinct(vectors: Array) -> tuple[Array, Array]:
    """The first row with each value, and which of those each row equals. Found by 64-bit hashes."""
    factors = np.random.default_rng(0).integers(2**64, size=vectors.shape[1], dtype=np.uint64)
    hashes = blocks.run(lambda rows: vectors[rows].view(np.uint32) @ factors, len(vectors))
    _, firsts, copy_of = np.unique(np.concatenate(hashes), return_index=True, return_inverse=True)
    return firsts, copy_of


def palette_of(splats: Splats, encoding: Encoding) -> tuple[Array, Array]:
    """Find (size, 3k) centroids and (n,) labels. A capture that was a SOG keeps its own."""
    from .palette import cluster

    vectors = np.ascontiguousarray(splats.sh[:, 1:]).reshape(len(splats), -1)
    usual = max(1 << round(math.log2(len(splats) / _SPLATS_PER_CENTROID + 1)), 1024)
    size = min(encoding.palette_size or usual, _MAX_PALETTE)
    with feedback.subtask(0, 0.1):
        firsts, copy_of = _distinct(vectors)
    if len(firsts) <= size:
        return vectors[firsts], copy_of
    weights = np.bincount(copy_of, importance_of(splats)).astype(np.float32)
    with feedback.subtask(0.1, 1):
        centroids, labels = cluster(vectors.take(firsts, axis=0), weights, size)
    return centroids, labels[copy_of]


def _encode_harmonics(
    splats: Splats, order: Array, encoding: Encoding, meta: Meta
) -> dict[str, Array]:
    centroids, labels = palette_of(splats, encoding)
    # Centroids numbered in order of first use compress better, and unused ones go.
    used, first_use, labels = np.unique(labels[order], return_index=True, return_inverse=True)
    by_use = np.argsort(first_use)
    centroids, labels = centroids[used[by_use]], np.argsort(by_use)[labels]
    if encoding.coarseness:
        centroids = sog_rounding.rounded_palette(centroids, len(splats), encoding.coarseness)
    codebook = Codebook(
        len(centroids), centroids.__getitem__, np.array([centroids.min(), centroids.max()])
    )
    width = PALETTE_COLUMNS * (splats.sh.shape[1] - 1)
    palette = np.full((math.ceil(len(centroids) / PALETTE_COLUMNS), width, 4), 255, np.uint8)
    palette.reshape(-1, 4)[: centroids.size // 3, :3] = codebook.encode(centroids).reshape(-1, 3)
    label_picture = _picture_of((labels | 0xFF000000).astype("<u4"), np.arange(len(labels)))
    pictures = {"shN_centroids.webp": palette, "shN_labels.webp": label_picture}
    meta["shN"] = {
        "count": len(centroids),
        "bands": splats.degree,
        "codebook": listed(codebook.values),
        "files": list(pictures),
    }
    return pictures
