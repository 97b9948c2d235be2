"""COLMAP's sparse models, as text or binary."""

import mmap
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from ..core.arrays import Array
from ..core.errors import SplatError
from ..core.rotations import rotations_of
from . import guards
from .dataset import Dataset, View, checked_camera, find_file

# The parameters of each model, in the order of the models' numbers.
_MODELS = {
    "SIMPLE_PINHOLE": "f cx cy",
    "PINHOLE": "fx fy cx cy",
    "SIMPLE_RADIAL": "f cx cy k1",
    "RADIAL": "f cx cy k1 k2",
    "OPENCV": "fx fy cx cy k1 k2 p1 p2",
    "OPENCV_FISHEYE": "fx fy cx cy k1 k2 k3 k4",
    "FULL_OPENCV": "fx fy cx cy k1 k2 p1 p2 k3 k4 k5 k6",
    "FOV": "fx fy cx cy omega",
    "SIMPLE_RADIAL_FISHEYE": "f cx cy k1",
    "RADIAL_FISHEYE": "f cx cy k1 k2",
    "THIN_PRISM_FISHEYE": "fx fy cx cy k1 k2 p1 p2 k3 k4 sx1 sy1",
}
FILE_NAMES = [n + ending for ending in (".bin", ".txt") for n in ("cameras", "images", "points3D")]

Row = Sequence[Any]  # the fields of a line of the text form


def read(path: Path, points: bool) -> Dataset:
    """From any one of the model's files."""
    binary = path.suffix.lower() == ".bin"
    cameras, images, points_file = (n for n in FILE_NAMES if n.endswith(".bin") == binary)
    folder = path.parent.absolute()
    # Models lie in <dataset>/sparse/0, in <dataset>/sparse, or beside the photos' folder.
    root = next((f for f in (folder, *folder.parents[:2]) if (f / "images").is_dir()), folder)
    lens_rows = (_binary_lenses if binary else _text_rows)(guards.inside(folder, cameras))
    lenses = {int(row[0]): row[1:] for row in lens_rows}
    image_rows = (_binary_images if binary else _text_images)(guards.inside(folder, images))
    views = sorted((_view(row, lenses, root) for row in image_rows), key=lambda view: view.name)
    if not points or not (folder / points_file).is_file():
        return Dataset(views)
    point_rows = (_binary_points if binary else _text_rows)(folder / points_file)
    table: Array = np.array([row[1:7] for row in point_rows], float).reshape(-1, 6)
    return Dataset(views, points=table[:, :3], colours=table[:, 3:] / 255)


def _view(row: Row, lenses: dict[int, Row], root: Path) -> View:
    pose, lens, file_name = np.array(row[1:8], float), int(row[8]), row[9]
    if lens not in lenses:
        raise SplatError(f"{file_name} was taken with camera {lens}, which the model lacks")
    model, width, height, *numbers = lenses[lens]
    if model not in _MODELS:
        raise SplatError(f"the camera model {model} is not supported")
    values = dict(zip(_MODELS[model].split(), map(float, numbers), strict=True))
    if "f" in values:
        values["fx"] = values["fy"] = values.pop("f")
    world_to_view = np.eye(4)
    world_to_view[:3] = np.column_stack([rotations_of(pose[None, :4])[0], pose[4:]])
    name = file_name.removesuffix(PurePosixPath(file_name).suffix)
    intrinsics = [values.pop(key) for key in ("fx", "fy", "cx", "cy")]
    camera = checked_camera(name, np.array([width, height]), world_to_view, *intrinsics)
    distortion = {key: value for key, value in values.items() if value}
    return View(name, camera, find_file(root, f"images/{file_name}"), model, distortion)


def _text_lines(path: Path) -> Iterator[str]:
    with path.open(encoding="utf-8-sig") as file:
        yield from (line.strip() for line in file if not line.lstrip().startswith("#"))


def _text_rows(path: Path) -> Iterator[Row]:
    return (line.split() for line in _text_lines(path) if line)


def _text_images(path: Path) -> Iterator[Row]:
    """Each image's line is followed by one of 2D points, which can be empty or left out."""
    follows_image = False
    for line in filter(None, _text_lines(path)):
        # A line of points ends in a point's number, and can be very long.
        if follows_image and line.rsplit(maxsplit=1)[-1].lstrip("-").isdigit():
            follows_image = False
        elif len(row := line.split(maxsplit=9)) == 10:
            follows_image = True
            yield row
        else:
            raise SplatError(f"{path.name} has a line that is neither an image nor its points")


class _Binary:
    """A file that starts with its number of records."""

    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            self.data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        self.at = 0
        self.records = range(self.take("<Q")[0])

    def take(self, layout: str) -> Row:
        start = self.at
        self.skip(struct.calcsize(layout))
        return struct.unpack_from(layout, self.data, start)

    def skip(self, length: int) -> None:
        self.at += length
        guards.check_length(self.at, len(self.data))


def _binary_lenses(path: Path) -> Iterator[Row]:
    file = _Binary(path)
    for _ in file.records:
        lens, number, width, height = file.take("<IIQQ")
        if number >= len(_MODELS):
            raise SplatError(f"camera model number {number} is not supported")
        model = list(_MODELS)[number]
        yield lens, model, width, height, *file.take(f"<{len(_MODELS[model].split())}d")


def _binary_images(path: Path) -> Iterator[Row]:
    file = _Binary(path)
    for _ in file.records:
        row = file.take("<I7dI")
        length = max(file.data.find(b"\0", file.at) - file.at, 0)
        name, observations = file.take(f"<{length}sxQ")
        file.skip(24 * observations)
        yield *row, name.decode()


def _binary_points(path: Path) -> Iterator[Row]:
    file = _Binary(path)
    for _ in file.records:
        row = file.take("<Q3d3BdQ")
        file.skip(8 * row[-1])
        yield row
