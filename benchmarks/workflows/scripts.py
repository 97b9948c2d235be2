"""The Python functions and the commands, which need no Blender."""

import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from .steps import ENDINGS, FIT_STEPS, Steps, dabs_on, patch_of


def functions(source: Path, folder: Path) -> Steps:
    yield "import gs_addon", partial(__import__, "gs_addon")
    import gs_addon

    yield "read PLY", partial(gs_addon.read, source)
    splats = gs_addon.read(source)
    for ending in ENDINGS:
        yield f"write .{ending}", partial(gs_addon.write, splats, folder / f"written.{ending}")
    for ending in ENDINGS[1:]:
        yield f"read .{ending}", partial(gs_addon.read, folder / f"written.{ending}")

    def find_floaters() -> None:
        from gs_addon.edit import floaters

        floaters.find(splats)

    def reduce() -> None:
        from gs_addon.edit import reduce

        reduce.reduced(splats, len(splats) // 4)

    def refit() -> None:
        from gs_addon import fit

        fit.refit(splats[::4], splats, steps=FIT_STEPS)

    yield "floaters.find", find_floaters
    yield "reduce.reduced", reduce
    yield f"fit.refit, {FIT_STEPS} steps", refit


def repair_functions(source: Path, folder: Path) -> Steps:
    import gs_addon
    from gs_addon.core.transform import transformed
    from gs_addon.edit import align, brushes, holes, overlap

    splats, still = gs_addon.read(source), np.eye(4)
    patch = patch_of(splats.means)
    dabs, move = dabs_on(splats.means[patch]), np.eye(4)
    move[0, 3] = dabs[0, 3]

    def stroke(to_world: np.ndarray = still) -> brushes.Stroke:
        stroke = brushes.Stroke(splats.means, to_world, 0.4)
        stroke.add(dabs)
        return stroke

    def brush(change: Callable[[], brushes.Change]) -> Callable[[], object]:
        return lambda: change().applied_to(splats)

    yield "brushes.erase", brush(lambda: brushes.erase(splats, stroke()))
    yield "brushes.paint", brush(lambda: brushes.paint(splats, stroke(), (1, 0, 0), 1, True))
    yield "brushes.clone", brush(lambda: brushes.clone(splats, stroke(), stroke(move), move))
    yield "holes.filled", partial(holes.filled, splats, patch)
    yield "transformed", partial(transformed, splats, move)
    yield "align.alignment", partial(align.alignment, splats[::2], move, splats, still)
    halves = (overlap.Placed(splats.means[first::2], still) for first in (0, 1))
    yield "overlap.shares", partial(overlap.shares, *halves)
    yield "write a streamed SOG", partial(gs_addon.write, splats, folder / "web/lod-meta.json")


def _command(*arguments: object) -> Callable[[], object]:
    line = [sys.executable, "-m", "gs_addon", *map(str, arguments)]
    return partial(subprocess.run, line, check=True, stdout=subprocess.DEVNULL)


def commands(source: Path, folder: Path) -> Steps:
    yield "--help", _command("--help")
    yield "info", _command("info", source)
    for ending in ENDINGS:
        yield f"convert to .{ending}", _command("convert", source, folder / f"converted.{ending}")
    cameras = source.with_suffix(".json")
    yield "render", _command("render", source, "--cameras", cameras, "-o", folder / "images")
    yield "compare", _command("compare", source, folder / "converted.spz")
    for edit in ("--level-ground", "--remove-floaters", "--reduce=25%"):
        yield f"convert {edit}", _command("convert", source, folder / "edited.ply", edit)
    shutil.copy(cameras, folder / "cameras.json")
    fit = _command("fit", folder, "-o", folder / "fitted.ply", "--steps", FIT_STEPS, "--hold-out=0")
    yield f"fit, {FIT_STEPS} steps", fit


def export_commands(source: Path, folder: Path) -> Steps:
    convert = partial(_command, "convert", source)
    yield "--preset web", convert(folder / "web.sog", "--preset=web")
    yield "--preset game-engine", convert(folder / "game.ply", "--preset=game-engine")
    limit = f"--max-file-size={(folder / 'web.sog').stat().st_size // 4}"
    yield "a quarter of the size", convert(folder / "small.sog", limit, "--refit-steps=0")
    yield "streamed SOG", convert(folder / "web/lod-meta.json")
