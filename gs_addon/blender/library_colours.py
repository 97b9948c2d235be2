"""The colour attribute of format 1 clouds, as it is in the file that they are imported from.

Blender 5 converts and clamps colour attributes that come from a file of another working space,
before any handler runs. Only opening that file itself gives the values, so a second Blender does.
This module is also that Blender's script, where the add-on may not be enabled.
"""

import gzip
import json
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import bpy
import numpy as np

_ATTRIBUTE = "radiance:base"
_HEAD_BYTES = 1 << 20  # the file's global block follows its thumbnail
_GLOBAL_BYTES = 2048
_BEFORE_WORKING_SPACES = "Linear Rec.709"


def as_saved(
    clouds: list[bpy.types.PointCloud], origins: dict[bpy.types.ID, tuple[str, str]]
) -> dict[bpy.types.PointCloud, np.ndarray]:
    """The (n, 4) values of each cloud that Blender has converted.

    `origins` has the file and the old name of each appended cloud.
    """
    wanted: dict[str, dict[bpy.types.PointCloud, str]] = defaultdict(dict)
    for cloud in clouds if hasattr(bpy.data, "colorspace") else ():
        attribute = cloud.attributes.get(_ATTRIBUTE)
        if not (attribute and attribute.data_type == "FLOAT_COLOR"):
            continue
        if cloud in origins:
            path, name = origins[cloud]
            wanted[path][cloud] = name
        elif cloud.library:
            wanted[bpy.path.abspath(cloud.library.filepath)][cloud] = cloud.name
    found: dict[bpy.types.PointCloud, np.ndarray] = {}
    for path, names in wanted.items():
        if Path(path).is_file() and not _has_working_space(path, bpy.data.colorspace.working_space):
            found |= dict(zip(names, _read_elsewhere(path, list(names.values())), strict=True))
    return found


def _has_working_space(path: str, space: str) -> bool:
    import zstandard

    with Path(path).open("rb") as file:
        magic = file.read(2)
    opener = {b"BL": open, b"\x1f\x8b": gzip.open}.get(magic, zstandard.open)
    with opener(path, "rb") as file:  # type: ignore[operator]
        head = b"".join(file.read(_HEAD_BYTES // 16) for _ in range(16))
    if head[7:8] in b"-_" and head[9:10] < b"5":  # the header of Blender 4 and older
        return space == _BEFORE_WORKING_SPACES
    start = head.find(b"GLOB")
    return b"\0" + space.encode() + b"\0" in head[start : start + _GLOBAL_BYTES]


def _read_elsewhere(path: str, names: list[str]) -> list[np.ndarray]:
    from ..core import child_process  # which the script itself could not import

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "request.json").write_text(json.dumps([path, names]))
        subprocess.run(
            [*child_process.blender(), __file__, "--", folder],
            check=True,
            capture_output=True,
            stdin=subprocess.DEVNULL,
        )
        return [np.load(Path(folder, f"{index}.npy")) for index in range(len(names))]


def _main(folder: Path) -> None:
    path, names = json.loads((folder / "request.json").read_text())
    bpy.ops.wm.open_mainfile(filepath=path, load_ui=False, use_scripts=False)
    for index, name in enumerate(names):
        data = bpy.data.pointclouds[name, None].attributes[_ATTRIBUTE].data
        values = np.empty((len(data), 4), np.float32)
        data.foreach_get("color", values.ravel())
        np.save(folder / f"{index}.npy", values)


if __name__ == "__main__":
    _main(Path(sys.argv[-1]))
    os._exit(0)  # the bpy module can hang while the interpreter exits
