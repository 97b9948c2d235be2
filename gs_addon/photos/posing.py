"""Finds the cameras of photos that come with none."""

import importlib.util
import platform
import re
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from ..core import child_process, feedback
from ..core.errors import SplatError
from ..formats import images
from ..formats.validation import listed
from . import workers

Stage = Callable[[str], object]  # is told what the work is now doing

FEWEST = 3
MODEL_FILES = [f"{part}.bin" for part in ("cameras", "images", "points3D", "rigs", "frames")]
ADVICE = (
    "Walk round the subject rather than turning on the spot, in steps small enough that each photo "
    "shares two thirds with the last. Keep it sharp, still and evenly lit, with some texture in "
    "view: plain walls, glass and mirrors give nothing to match"
)
_OLDEST_MACOS = 14  # that pycolmap is built for
_LENS_TAGS = ("Make", "Model", "Exif:FocalLength", "Exif:FocalLengthIn35mmFilm")
# What COLMAP logs for each unit of a stage's work, and the stage's part of the whole.
_STAGES = (
    ("Finding features", r"Processed file \[(\d+)/(\d+)", 0.0, 0.3),
    ("Matching photos", r"(?:Processing|Matching) (?:image|block) \[(\d+)/(\d+)", 0.3, 0.6),
    ("Placing cameras", r"num_reg_frames=(\d+)()", 0.6, 1.0),
)


def pose(folder: Path, names: Sequence[str], model: Path, stage: Stage) -> None:
    """Write the COLMAP model of these photos into the folder `model`, upright with -Y up."""
    if sys.platform == "darwin" and int(platform.mac_ver()[0].split(".")[0]) < _OLDEST_MACOS:
        raise SplatError(f"finding the cameras needs macOS {_OLDEST_MACOS} or later")
    if not ((package := importlib.util.find_spec("pycolmap")) and package.origin):
        raise SplatError("finding the cameras needs pycolmap, which this copy lacks")
    wheels = str(Path(package.origin).parents[1])  # an extension's are not on a new Python's path
    lenses, orientations, unreadable = defaultdict(list), {}, []
    for name in names:
        try:
            *lens, orientation = images.tags_of(folder / name, [*_LENS_TAGS, "Orientation"])
            lenses[Path(name).parent, images.size_of(folder / name), *lens].append(name)
            orientations[name] = orientation or 1
        except SplatError:
            unreadable.append(name)
    if unreadable:
        feedback.warn(f"these are not readable images, and were skipped: {listed(unreadable)}")
    if len(orientations) < FEWEST:
        raise SplatError(f"it has {len(orientations)} usable photos. Take 30 or more. {ADVICE}")
    request = {"photos": str(folder), "lenses": [*lenses.values()], "orientations": orientations}
    current, done = "", 0.0

    def watch(lines: str) -> None:
        nonlocal current, done
        for title, pattern, start, end in _STAGES:
            if found := re.findall(pattern, lines):
                count, total = found[-1]
                done = max(done, start + (end - start) * int(count) / int(total or len(names)))
                if title != current:
                    stage(current := title)
        feedback.progress(done)

    with tempfile.TemporaryDirectory(dir=model, ignore_cleanup_errors=True) as temporary:
        command = [*child_process.PYTHON, str(Path(__file__).with_name("pose_worker.py"))]
        workers.run(
            command, Path(temporary), request, "finding the cameras", watch, PYTHONPATH=wheels
        )
        if not Path(temporary, MODEL_FILES[0]).exists():
            raise SplatError(f"none of the {len(orientations):,} photos could be placed. {ADVICE}")
        for name in MODEL_FILES:
            Path(temporary, name).replace(model / name)
