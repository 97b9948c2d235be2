"""Render a generated splat tree with a mesh through it, and keep the picture and the scene."""

import importlib.util
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..core.errors import SplatError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", type=Path, default=Path("demo"), metavar="DIR", help="default: demo"
    )


def run(arguments: Namespace) -> None:
    if importlib.util.find_spec("bpy") is None:
        raise SplatError("The demo needs Blender. On Python 3.11 or 3.13, run: pip install bpy")
    from ..blender import demo

    folder = arguments.output.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"demo.{ending}" for ending in ("ply", "png", "blend")]
    demo.make(*paths)
    print(*paths, sep="\n")
