"""Reads the passes of the frame that Blender has just rendered, from its render cache."""

import re
from collections.abc import Collection
from pathlib import Path

import bpy
import numpy as np

from ...core.arrays import Array
from ...core.errors import SplatError

# Our name for each pass, by the names that the versions of Blender have for it.
_PASSES = {
    "Combined": "rgba",
    "Depth": "depth",
    "Mist": "mist",
    "Env": "world",
    "Environment": "world",
    "Transp": "blended",
    "Transparent": "blended",
}


def read(folder: Path, scene: str, layer: str, view: str) -> dict[str, Array]:
    """Images of (height, width) or (height, width, channels), top row first."""
    bpy.utils.expose_bundled_modules()
    import OpenImageIO as oiio

    source = oiio.ImageInput.open(str(_find(folder, scene)))
    if not source:
        raise SplatError(f"Blender's render cache is unreadable ({oiio.geterror()})")
    images, part = {}, 0
    try:
        while source.seek_subimage(part, 0):
            spec = source.spec()
            found = _channels(spec.channelnames, layer, view, spec.getattribute("view"))
            if found:
                first = min(min(indices) for indices in found.values())
                stop = max(max(indices) for indices in found.values()) + 1
                pixels = source.read_image(part, 0, first, stop, oiio.FLOAT)
                if pixels is None:
                    raise SplatError(f"Blender's render cache is damaged. Is {folder} full?")
                for name, indices in found.items():
                    images[name] = _picked(pixels, [index - first for index in indices])
            part += 1
    finally:
        source.close()
    return images


def _find(folder: Path, scene: str) -> Path:
    """The name is cached_RR_<file>_<scene>_<hash>.exr, with a folder for each slash in it."""

    def plain(text: str) -> str:
        return re.sub(r"[\W_]", "_", text)

    files = folder.rglob("*.exr")
    ours = [path for path in files if plain(str(path).rpartition("_")[0]).endswith(plain(scene))]
    if not ours:
        raise SplatError(f"Blender wrote no render cache for {scene!r}. Is {folder} full?")
    return min(ours, key=lambda path: len(str(path)))


def _channels(
    names: Collection[str], layer: str, view: str, own_view: str | None
) -> dict[str, list[int]]:
    """Channels are called layer.pass.channel, with the view before the channel or on the part."""
    found: dict[str, list[int]] = {}
    prefixes = {f"{layer}.{theirs}.{view}": ours for theirs, ours in _PASSES.items()}
    if own_view == view or not view:
        prefixes |= {f"{layer}.{theirs}": ours for theirs, ours in _PASSES.items()}
    for index, name in sorted(enumerate(names), key=lambda item: "RGBA".find(item[1][-1])):
        if ours := prefixes.get(name.rpartition(".")[0]):
            found.setdefault(ours, []).append(index)
    return found


def _picked(pixels: Array, indices: list[int]) -> Array:
    if indices != list(range(pixels.shape[2])):
        pixels = np.take(pixels, indices, axis=2)
    return pixels[..., 0] if len(indices) == 1 else pixels
