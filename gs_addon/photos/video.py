"""Picks sharp, well-spread frames from a video, which Blender decodes."""

import tempfile
from pathlib import Path

import numpy as np

from ..core import child_process, feedback, pool
from ..core.arrays import Array
from ..core.errors import SplatError
from ..formats import images
from . import workers

ENDINGS = (".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi", ".mts", ".mpg", ".mpeg")
_MOST_FRAMES = 150
_CHOICES = 4  # decoded frames for each one that is kept
_FEWEST_FRAMES = 30  # a short video has less to choose from
_THUMBNAIL = 32  # pixels along a side


def extract(video: Path, folder: Path, max_size: int) -> None:
    """Save the chosen frames in a new folder, with no side over `max_size`."""
    command = [*_blender(), str(Path(__file__).with_name("video_worker.py"))]
    request = {"video": str(video), "size": max_size, "frames": _MOST_FRAMES * _CHOICES}
    with tempfile.TemporaryDirectory(dir=folder.parent, ignore_cleanup_errors=True) as temporary:
        decoded = Path(temporary)

        def watch(_lines: str) -> None:
            saved = len(list(decoded.glob("*.jpg")))
            feedback.progress(saved and saved / int((decoded / "count.txt").read_text()))

        workers.run(command, decoded, request, "reading the frames", watch)
        frames = sorted(decoded.glob("*.jpg"))
        sharpness, thumbnails = map(np.array, zip(*pool.run(_measure, frames), strict=True))
        folder.mkdir()
        for index in choose(sharpness, thumbnails):
            frames[index].replace(folder / frames[index].name)


def choose(sharpness: Array, thumbnails: Array) -> list[int]:
    """Cut n frames into runs of equal change, and give the index of the sharpest of each.

    A pause thus gives one frame, and a quick move many. `thumbnails` is (n, pixels).
    """
    count = max(len(sharpness) // _CHOICES, _FEWEST_FRAMES)
    changes = np.abs(np.diff(thumbnails, axis=0, prepend=thumbnails[:1])).mean(axis=1)
    runs = (np.cumsum(changes) * count / (changes.sum() * 1.0001 + 1e-9)).astype(int)
    return [int(np.where(runs == run, sharpness, -1).argmax()) for run in np.unique(runs)]


def _measure(frame: Path) -> tuple[float, Array]:
    """The variance of a frame's Laplacian, and its thumbnail."""
    grey = images.read(frame, np.uint8)[..., 1].astype(np.float32)
    around = grey[:-2, 1:-1] + grey[2:, 1:-1] + grey[1:-1, :-2] + grey[1:-1, 2:]
    rows, columns = (np.arange(_THUMBNAIL) * side // _THUMBNAIL for side in grey.shape)
    sums = np.add.reduceat(np.add.reduceat(grey, rows), columns, axis=1)
    return float((around - 4 * grey[1:-1, 1:-1]).var()), sums.ravel()


def _blender() -> tuple[str, ...]:
    if child_process.has_blender():
        return child_process.blender()
    raise SplatError(
        "reading a video needs Blender. Install gs-addon[blender], or run "
        "`blender -c gs_addon fit`, or give a folder of its frames"
    )
