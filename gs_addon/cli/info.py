"""Describe splat files."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import numpy as np

from .. import formats
from ..core import axes
from ..core.extent import bounds
from ..core.splats import Splats
from . import console


def add_level_argument(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--level",
        type=int,
        default=0,
        metavar="N",
        help="level of detail to read from a streamed SOG (default: 0, the finest)",
    )


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("files", type=Path, nargs="+", metavar="FILE")
    add_level_argument(parser)


def run(arguments: Namespace) -> None:
    for path in arguments.files:
        with console.reporting():
            splats = formats.read(path, arguments.level)
        print(path)
        facts = {"Format": formats.format_of(formats.index_of(path)).name} | _facts(splats)
        for label, text in facts.items():
            print(f"  {label + ':':18}{text}")


def _facts(splats: Splats) -> dict[str, str]:
    facts = {
        "Splats": f"{len(splats):,}",
        "Harmonics degree": str(splats.degree),
        "Up axis": axes.label(splats.up_axis),
        "Anti-aliased": "yes" if splats.antialiased else "no",
        "Memory": f"{sum(array.nbytes for array in splats.arrays()) / 1e6:,.1f} MB",
    }
    if len(splats):
        sample = splats[:: len(splats) // 100_000 + 1]
        facts["Bounds"] = " to ".join(_point(end, 5) for end in bounds(splats.means))
        facts["Median size"] = f"{np.median(sample.scales.max(axis=1)):.3g}"
        facts["Median opacity"] = f"{np.median(sample.opacities):.2f}"
    if any(splats.origin):
        facts["Survey offset"] = _point(np.array(splats.origin), 12)
    if splats.extras:
        facts["Extra fields"] = ", ".join(splats.extras)
    return facts


def _point(point: np.ndarray, digits: int) -> str:
    return "(" + ", ".join(f"{value:.{digits}g}" for value in point) + ")"
