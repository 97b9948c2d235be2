"""Convert a splat file to the format that the new name asks for, or join several."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from .. import formats
from ..core import axes, feedback
from ..core.errors import SplatError
from ..core.splats import Splats
from ..core.transform import join, with_up_axis
from ..export import writing
from ..export.options import Options
from ..export.presets import CUSTOM, PRESETS, with_one_filter
from ..formats import validation
from ..formats.stream import Stream
from . import console, edits, options

_PRESETS = {name.lower().replace("_", "-"): preset for name, preset in PRESETS.items()}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("inputs", type=Path, nargs="+", metavar="IN")
    parser.add_argument("output", type=Path, metavar="OUT")
    options.add_level(parser)
    parser.add_argument(
        "--preset",
        type=lambda text: text.lower().replace("_", "-"),
        choices=_PRESETS,
        help="set the axes, the filter and the fields for the programs that will read OUT",
    )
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
    parser.add_argument(
        "--overwrite",
        action="store_true",
        help="let OUT replace an input, or let a join or a plain copy replace a file",
    )
    edits.add_arguments(parser)


def run(arguments: Namespace) -> None:
    output, preset = arguments.output, _PRESETS.get(arguments.preset, CUSTOM)
    arguments.output_up_axis = arguments.output_up_axis or preset.up_axis
    writing.check(output, Options(preset, file_size=arguments.max_file_size))
    if output.exists() and not arguments.overwrite:
        with validation.naming(output):
            _check_replacing(arguments)
    with console.reporting():
        if len(arguments.inputs) == 1 and not edits.are_wanted(arguments):
            # Straight from one file into the other, which for a PLY needs next to no memory.
            with _opened(arguments.inputs[0], arguments, arguments.output_up_axis) as stream:
                written = writing.write(stream, output, Options(preset))
        else:
            with feedback.subtask(0, 0.1):
                splats = _read_all(arguments)
            with feedback.subtask(0.1, 0.2):
                splats = edits.apply(splats, arguments)
            wanted = replace(edits.export_options(splats, arguments), preset=preset)
            with feedback.subtask(0.2, 1):
                written = writing.write(splats, output, wanted)
    degree = f" of degree {written.degree}" if arguments.max_file_size else ""
    print(f"{output}: {written.count:,} splats{degree}, {formats.size_of(output):,} bytes")


def _check_replacing(arguments: Namespace) -> None:
    """Refuse what looks like a slip: `convert *.ply` would destroy the last of those files."""
    (first, *others), output = arguments.inputs, arguments.output
    if options.overwritten([output], map(formats.index_of, arguments.inputs)):
        raise SplatError("it is also an input; add --overwrite to replace it")
    if others:
        raise SplatError("it exists; add --overwrite to replace it with the other files joined")
    is_changed = edits.are_wanted(arguments) or arguments.up_axis or arguments.output_up_axis
    is_alike = first.is_file() and formats.ending_of(first.name) == formats.ending_of(output.name)
    if is_alike and not is_changed:
        raise SplatError(f"it exists; add --overwrite to replace it with a copy of {first}")


@contextmanager
def _opened(
    path: Path, arguments: Namespace, up_axis: str | None, guesses: dict[str, str] | None = None
) -> Iterator[Stream]:
    """Open an input, rotated so that `up_axis` is up, or else as the output's viewers expect.

    `guesses` keeps the first up axis guessed for each format, so that tiles stay together.
    """
    with formats.opened(path, arguments.level) as stream:
        source, target = stream.details, formats.format_of(arguments.output)
        if guesses is not None and not source.states_up_axis:
            stream = stream.tagged(
                up_axis=guesses.setdefault(source.format, stream.empty().up_axis)
            )
        tagged = stream.tagged(up_axis=arguments.up_axis or stream.empty().up_axis)
        # Most viewers expect a trainer's frame, with -Y up.
        usual = "NEGATIVE_Y" if source.is_scene and not target.is_scene else tagged.empty().up_axis
        yield tagged.changed(lambda block: with_up_axis(block, up_axis or usual))


def _read_all(arguments: Namespace) -> Splats:
    parts: list[Splats] = []
    guesses: dict[str, str] = {}
    count = len(arguments.inputs)
    for index, path in enumerate(arguments.inputs):
        up_axis = parts[0].up_axis if parts else arguments.output_up_axis
        with (
            feedback.subtask(index / count, (index + 1) / count),
            _opened(path, arguments, up_axis, guesses) as stream,
        ):
            parts.append(stream.splats())
    streams = with_one_filter([Stream.of(part) for part in parts])
    return join([stream.decode(slice(0, stream.count)) for stream in streams])
