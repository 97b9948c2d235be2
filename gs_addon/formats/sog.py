"""Reads PlayCanvas's SOG: splats as pixels of WebP images, in a ZIP, a folder or many folders."""

import itertools
import json
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path, PureWindowsPath

from ..core import feedback
from ..core.constants import MAX_DEGREE
from ..core.errors import SplatError
from . import recognition, validation
from .sog_images import LAYOUT, Meta, count_of, decode, image_names, max_pixels
from .stream import Stream

_MAX_META_BYTES = 64 << 20
_MAX_LEVELS = 64


def read(path: Path, level: int = 0) -> Stream:
    """Open a .sog, a meta.json, or one level of detail of a lod-meta.json, 0 being the finest."""
    if path.suffix.lower() != ".json":
        try:
            return _read_bundle(path)
        except zipfile.BadZipFile as error:
            raise SplatError(f"the file is damaged ({error})") from error
    meta = _load_meta(path)
    if "tree" in meta:
        return _read_streamed(path.parent, meta, level)
    _check_size([meta], _bytes_of(meta, path.parent))
    return decode(meta, partial(validation.existing_file, path.parent))


def _load_meta(path: Path) -> Meta:
    if path.stat().st_size > _MAX_META_BYTES:
        raise SplatError(f"{path.name} is too large for the index of a SOG")
    meta = json.loads(path.read_bytes())
    if not isinstance(meta, dict) or not ("means" in meta or "tree" in meta):
        raise SplatError(recognition.what_json_is(meta))
    validation.check_types(meta, LAYOUT)
    if meta.get("version", 1) not in (1, 2, 3):
        raise SplatError(f"SOG version {meta['version']} is not supported, only 1 to 3")
    return meta


def _bytes_of(meta: Meta, folder: Path) -> int:
    names = image_names(meta).values()
    return sum(validation.existing_file(folder, name).stat().st_size for name in names)


def _check_size(metas: list[Meta], packed: int) -> None:
    degree = max((m["shN"].get("bands", 3) for m in metas if m.get("shN")), default=0)
    validation.check_decoded(sum(map(count_of, metas)), min(max(degree, 0), MAX_DEGREE), packed)


def _read_bundle(path: Path) -> Stream:
    if not zipfile.is_zipfile(path):
        raise SplatError("the file is truncated or not a SOG: it is no whole ZIP archive")
    # OpenImageIO's Python module reads only from files.
    with zipfile.ZipFile(path) as archive, tempfile.TemporaryDirectory() as folder:
        packed = path.stat().st_size
        validation.check_unpacked(sum(entry.file_size for entry in archive.infolist()), packed)
        names = [PureWindowsPath(name) for name in archive.namelist()]  # either separator
        roots = [name.parent for name in names if name.name == "meta.json"]
        if len(roots) != 1:
            raise SplatError(f"the archive holds {len(roots)} files named meta.json, not one")

        numbers = itertools.count()  # since images are extracted on several threads

        def extract(name: str, most: int) -> Path:
            if roots[0] / name not in names:
                raise SplatError(f"it needs {name[:200]!r}, which is missing")
            entry = archive.infolist()[names.index(roots[0] / name)]
            if entry.file_size > most:
                raise SplatError(
                    f"{name} unpacks to {entry.file_size:,} bytes, too many for its use"
                )
            target = Path(folder, name if name == "meta.json" else f"image {next(numbers)}.webp")
            with archive.open(entry) as source, target.open("wb") as copy:
                shutil.copyfileobj(source, copy)
            return target

        meta = _load_meta(extract("meta.json", _MAX_META_BYTES))
        _check_size([meta], packed)
        return decode(meta, lambda name: extract(name, 8 * max_pixels(count_of(meta))))


def _read_streamed(folder: Path, meta: Meta, level: int) -> Stream:
    levels = _level_counts(meta)
    if not 0 <= level < len(levels):
        raise SplatError(f"it has levels 0 to {len(levels) - 1}, and no level {level}")
    used = {lods[str(level)]["file"] for lods in _leaves(meta["tree"]) if str(level) in lods}
    names = [meta["filenames"][index] for index in sorted(used)]
    names += [meta["environment"]] if meta.get("environment") else []
    paths = list(dict.fromkeys(validation.existing_file(folder, name) for name in names))
    folders = {path.parent: _load_meta(path) for path in paths if path.suffix.lower() == ".json"}
    _check_size([*folders.values()], sum(_bytes_of(each, at) for at, each in folders.items()))
    parts = []
    for index, path in enumerate(paths):
        with feedback.subtask(index / len(paths), (index + 1) / len(paths)):
            if path.suffix.lower() == ".json":
                locate = partial(validation.existing_file, path.parent)
                parts.append(decode(_load_meta(path), locate))
            else:
                parts.append(_read_bundle(path))
    stream = Stream.joined(parts)
    return replace(stream, details=parts[0].details).described(format="Streamed SOG", levels=levels)


def levels_of(path: Path) -> tuple[int, ...]:
    """The count of each level of a lod-meta.json, finest first, without any environment."""
    with validation.reading(path):
        return _level_counts(_load_meta(path))


def _level_counts(meta: Meta) -> tuple[int, ...]:
    if not 0 < meta["lodLevels"] <= _MAX_LEVELS:
        raise SplatError(f"it has {meta['lodLevels']:,} levels, and not 1 to {_MAX_LEVELS}")
    leaves = list(_leaves(meta["tree"]))
    return tuple(
        validation.check_count(sum(lods.get(str(level), {}).get("count", 0) for lods in leaves))
        for level in range(meta["lodLevels"])
    )


def _leaves(node: Meta) -> Iterator[Meta]:
    yield node.get("lods", {})
    for child in node.get("children", ()):
        yield from _leaves(child)
