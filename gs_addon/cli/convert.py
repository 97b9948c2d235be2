"""Convert a splat file to the format that the new name asks for, or join several."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from .. import formats
from ..core import axes, feedback
from ..core.splats import Splats
from ..core.transform import join, with_up_axis
from ..formats import guards
from . import console, info


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("inputs", type=Path, nargs="+", metavar="IN")
    parser.add_argument("output", type=Path, metavar="OUT")
    info.add_level_argument(parser)
    parser.add_argument(
        "--up-axis",
        type=str.upper,
        choices=axes.UP_AXES,
        metavar="AXIS",
        help=f"which way is up in IN, where the file is wrong: {', '.join(axes.UP_AXES)}",
    )
    parser.add_argument(
        "--output-up-axis",
        type=str.upper,
        choices=axes.UP_AXES,
        metavar="AXIS",
        help="turn the splats so that this way is up in OUT",
    )


def run(arguments: Namespace) -> None:
    with guards.naming(arguments.output):
        target = formats.writable_format_of(arguments.output)
    with console.reporting():
        with feedback.stage(0, 0.3):
            splats = _read_all(arguments, target)
        with feedback.stage(0.3, 1):
            formats.write(splats, arguments.output)
    print(f"{arguments.output}: {len(splats):,} splats, {arguments.output.stat().st_size:,} bytes")


def _read_all(arguments: Namespace, target: formats.Format) -> Splats:
    parts: list[Splats] = []
    up_axis, count = arguments.output_up_axis, len(arguments.inputs)
    for index, path in enumerate(arguments.inputs):
        with feedback.stage(index / count, (index + 1) / count):
            splats = formats.read(path, arguments.level)
        splats = replace(splats, up_axis=arguments.up_axis or splats.up_axis)
        # Viewers expect a trainer's frame, with -Y up, unless the format fixes another.
        leaves_scene = formats.format_of(formats.index_of(path)).is_scene and not target.is_scene
        up_axis = up_axis or ("NEGATIVE_Y" if leaves_scene else splats.up_axis)
        parts.append(with_up_axis(splats, up_axis))
    if len({part.antialiased for part in parts}) > 1:
        feedback.warn("only some of the files are anti-aliased; the result follows the first")
    return join(parts)
