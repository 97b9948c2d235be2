"""Writes a streamed SOG: an index, and a folder of images for each part of each level of detail.

The index is a tree of boxes. A viewer picks a level for each leaf, and loads the folders it needs.
"""

import json
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..core import feedback
from ..core.arrays import Array, subsample
from ..core.errors import SplatError
from ..core.splats import Splats
from . import sog_writer
from .sog_images import Meta

_LEAF_SPLATS = 1 << 15  # at most, at the finest level
_FILE_SPLATS = 1 << 19  # at most, as in splat-transform
_PART = re.compile(r"(\d+_\d+)/meta\.json")


class _Leaf(NamedTuple):
    node: Meta
    rows: list[Array]  # of each level


@feedback.without_repeats()
def write(splats: Splats, path: Path, coarser: Sequence[Splats] = ()) -> None:
    """Write `splats` as level 0, and the `coarser` ones as the levels after it."""
    levels = [splats, *coarser]
    if not splats.sh[:, 1:].any():
        levels = [level.up_to_degree(0) for level in levels]
    leaves: list[_Leaf] = []
    columns = [np.ascontiguousarray(level.means.T) for level in levels]
    tree = _divided(columns, [np.arange(len(level)) for level in levels], leaves)
    counts = [len(level) for level in levels]
    names: list[str] = []
    done = 0
    for level, cloud in enumerate(levels):
        for number, group in enumerate(_files_of(leaves, level)):
            part = cloud[np.concatenate([leaf.rows[level] for leaf in group])]
            starts = [0, *accumulate(len(leaf.rows[level]) for leaf in group)]
            for leaf, start, stop in zip(group, starts, starts[1:], strict=False):
                place = {"file": len(names), "offset": start, "count": stop - start}
                leaf.node["lods"][str(level)] = place
                leaf.node["bound"] = _union(leaf.node.get("bound"), _box(part[start:stop]))
            (folder := path.with_name(f"{level}_{number}")).mkdir()
            names.append(f"{folder.name}/meta.json")
            with feedback.subtask(done / sum(counts), (done := done + len(part)) / sum(counts)):
                sog_writer.write_files(
                    part, folder, sog_writer.Encoding(is_quick=True), starts[1:-1]
                )
    _bound(tree)
    index = {
        "version": 1,
        "asset": sog_writer.asset_of(splats),
        **({"model": "antialiased"} if splats.antialiased else {}),
        "count": sum(counts),
        "counts": counts,
        "lodLevels": len(levels),
        "filenames": names,
        "tree": tree,
    }
    path.write_text(json.dumps(index, separators=(",", ":")), "utf-8")


def _divided(columns: list[Array], rows: list[Array], leaves: list[_Leaf]) -> Meta:
    """Make the tree over these rows of each level's (3, n) positions, and list its leaves."""
    if len(rows[0]) > _LEAF_SPLATS:
        sample = columns[0][:, subsample(rows[0], 2048)]
        low, middle, high = np.percentile(sample, [2, 50, 98], axis=1).astype(np.float32)
        axis = np.argmax(high - low)
        lower = [
            each[axis].take(own) < middle[axis] for each, own in zip(columns, rows, strict=True)
        ]
        if lower[0].any():  # or most of them are in one place
            halves = (
                [own[mask == side] for own, mask in zip(rows, lower, strict=True)]
                for side in (True, False)
            )
            return {"children": [_divided(columns, half, leaves) for half in halves]}
    leaves.append(_Leaf({"lods": {}}, rows))
    return leaves[-1].node


def _files_of(leaves: list[_Leaf], level: int) -> list[list[_Leaf]]:
    """Share out the leaves that have splats at a level among files of about the same size."""
    used = [leaf for leaf in leaves if len(leaf.rows[level])]
    ends = np.cumsum([len(leaf.rows[level]) for leaf in used])
    numbers = (ends - 1) * -(-ends[-1] // _FILE_SPLATS) // ends[-1]
    return [[used[i] for i in np.flatnonzero(numbers == number)] for number in np.unique(numbers)]


def _box(splats: Splats) -> Meta:
    """The box that holds a standard deviation of each splat."""
    columns, sizes = np.ascontiguousarray(splats.means.T), splats.sizes()
    low, high = (columns - sizes).min(axis=1), (columns + sizes).max(axis=1)
    return {"min": sog_writer.listed(low), "max": sog_writer.listed(high)}


def _union(first: Meta | None, second: Meta) -> Meta:
    first = first or second
    return {
        "min": list(map(min, first["min"], second["min"])),
        "max": list(map(max, first["max"], second["max"])),
    }


def _bound(node: Meta) -> Meta:
    """Give each branch the box of its leaves."""
    if "children" in node:
        node["bound"] = _union(*map(_bound, node["children"]))
    return dict(node["bound"])


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a temporary index. If the block succeeds, it and its parts replace those of `path`."""
    with ExitStack() as undo:
        if not path.parent.exists():
            path.parent.mkdir()
            undo.callback(path.parent.rmdir)
        staging = path.with_name(f".{os.urandom(4).hex()}")
        (new := staging / "new").mkdir(parents=True)
        undo.callback(shutil.rmtree, staging, ignore_errors=True)
        yield new / path.name
        old_parts, new_parts = parts_of(path), parts_of(new / path.name)
        for part in new_parts:
            if (place := path.with_name(part.name)).exists() and place not in old_parts:
                raise SplatError(f"its folder has another {part.name}; choose an empty folder")
        moves = [(part, staging / part.name) for part in old_parts]
        for source, target in moves + [(part, path.with_name(part.name)) for part in new_parts]:
            source.rename(target)
            undo.callback(target.rename, source)
        (new / path.name).replace(path)
        undo.pop_all()
    shutil.rmtree(staging, ignore_errors=True)


def parts_of(path: Path) -> list[Path]:
    """The folders beside an index that it names, and that hold nothing but a SOG."""
    try:
        names = [_PART.fullmatch(name) for name in json.loads(path.read_bytes())["filenames"]]
    except (OSError, ValueError, LookupError, TypeError):
        return []
    return [
        folder
        for folder in dict.fromkeys(path.with_name(name[1]) for name in names if name)
        if folder.is_dir()
        and all(
            file.suffix == ".webp" or file.name in ("meta.json", ".DS_Store", "Thumbs.db")
            for file in folder.iterdir()
        )
    ]
