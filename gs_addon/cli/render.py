"""Render a splat file from each camera in a cameras.json."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import numpy as np

from ..core.camera import Camera
from ..core.errors import SplatError
from ..core.instance import Instance, Look

_MAX_PIXELS = 1 << 28


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE")
    parser.add_argument(
        "--cameras", type=Path, required=True, metavar="JSON", help="the trainer's cameras.json"
    )
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="DIR", help="gets <img_name>.png"
    )
    behind = parser.add_mutually_exclusive_group()
    behind.add_argument(
        "--background",
        type=float,
        nargs=3,
        default=(0, 0, 0),
        metavar=("R", "G", "B"),
        help="display values from 0 to 1 (default: black)",
    )
    behind.add_argument("--transparent", action="store_true", help="write an alpha channel")


def run(arguments: Namespace) -> None:
    from .. import formats, raster
    from ..formats import images
    from ..formats.cameras import read_cameras

    cameras = read_cameras(arguments.cameras)
    if not cameras:
        raise SplatError(f"{arguments.cameras.name} lists no cameras")
    for name, camera in cameras.items():
        _check(name, camera, arguments.output)
    splats = formats.read(arguments.file)
    instances = [Instance(splats, look=Look(antialiased=splats.antialiased))]

    for name, camera in cameras.items():
        pixels = raster.render(instances, camera)
        colour, alpha = pixels[..., :3], pixels[..., 3:]
        if arguments.transparent:
            np.divide(colour, alpha, out=colour, where=alpha > 0)
        else:
            pixels = colour + (1 - alpha) * np.array(arguments.background, np.float32)
        path = arguments.output / f"{name}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        images.write(path, pixels)
        print(path)


def _check(name: str, camera: Camera, folder: Path) -> None:
    if not (folder / f"{name}.png").resolve().is_relative_to(folder.resolve()):
        raise SplatError(f"The camera name {name!r} leads out of {folder}")
    sides = (camera.width, camera.height)
    if not all(isinstance(side, int) and 0 < side < 1 << 16 for side in sides):
        raise SplatError(f"Camera {name!r} needs a whole width and height from 1 to 65535")
    if camera.width * camera.height > _MAX_PIXELS:
        raise SplatError(f"Camera {name!r} has more than {_MAX_PIXELS:,} pixels")
    if not all(isinstance(f, int | float) and 0 < f < np.inf for f in (camera.fx, camera.fy)):
        raise SplatError(f"Camera {name!r} needs an fx and an fy above zero")
