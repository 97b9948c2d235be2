"""Seconds for each feature through each interface: new, cold and warm, from 10,000 to 12 M splats.

GS_WORKFLOWS picks among those of `workflows`. The viewport's needs a real GPU, so it runs only
when named. GS_MOST_SPLATS leaves out the larger sizes, and GS_SECONDS ends a workflow early.
"""

import json
import logging
import os
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from .workflows import WORKFLOWS

# No feature was tuned on these. The penguin has harmonics of degree 3, and St Peter has none.
CAPTURES = (("penguin.spz", 10_000), ("penguin.spz", 1_000_000), ("st-peter.sog", 12_000_000))
COLUMNS = ("new", "cold", "10 k", "1 M", "12 M")


def write_capture(name: str, count: int, folder: Path) -> Path:
    """A PLY, and beside it a cameras.json with one view of 1080p."""
    import numpy as np

    import gs_addon
    from gs_addon.core.camera_placement import orbit

    from .captures import FOLDER, tiled

    splats = tiled(replace(gs_addon.read(FOLDER / name), up_axis="NEGATIVE_Y"), count)
    gs_addon.write(splats, path := folder / f"{count}.ply")
    (view,) = orbit(splats, 1, 1920, 1080)
    to_world = np.linalg.inv(view.world_to_view)
    lens = {"width": view.width, "height": view.height, "fx": view.fx, "fy": view.fy}
    pose = {"position": to_world[:3, 3].tolist(), "rotation": to_world[:3, :3].tolist()}
    path.with_suffix(".json").write_text(json.dumps([{"img_name": "view", **lens, **pose}]))
    return path


def _clocks() -> tuple[float, float]:
    """Seconds on the wall, and of the processor for this process and its children."""
    return time.perf_counter(), sum(os.times()[:4])


def _timed(work: Callable[[], object]) -> str:
    started = _clocks()
    try:
        work()
    except Exception:  # noqa: BLE001, since the later steps can still be timed
        traceback.print_exc()
        return "fails"
    wall, busy = (now - then for now, then in zip(_clocks(), started, strict=True))
    return f"{wall:.2f} ({busy:.1f})"


def time_workflow(workflow: str, report: str, *sources: str) -> None:
    """In a process of its own, which must not have imported gs_addon yet."""
    logging.disable(logging.WARNING)  # about what a format cannot hold
    for source in sources:
        with tempfile.TemporaryDirectory() as folder, Path(report).open("a", 1, "utf-8") as lines:
            for name, work in WORKFLOWS[workflow](Path(source), Path(folder)):
                print(f"{name}\t{_timed(work)}", file=lines)
    os._exit(0)  # bpy can hang at exit


def measure(workflow: str, sources: list[Path]) -> dict[str, list[str]]:
    """Each step's row of the table. The rows are short if the workflow fails or time runs out."""
    deadline = time.monotonic() + float(os.environ.get("GS_SECONDS", "1e6"))
    with tempfile.TemporaryDirectory() as caches:
        # As after installing: Blender's and numpy's bytecode is there, but none of ours or numba's.
        environment = os.environ | {"XDG_CACHE_HOME": caches, "PYTHONPYCACHEPREFIX": caches}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        (report := Path(caches, "times")).touch()

        def python(*arguments: object) -> None:
            command, left = [sys.executable, *map(str, arguments)], deadline - time.monotonic()
            subprocess.run(
                command, env=environment, check=True, stdout=subprocess.DEVNULL, timeout=left
            )

        with suppress(subprocess.SubprocessError):  # the process has printed its error
            python(
                "-c", "import argparse, concurrent.futures, logging, bpy, numpy, os; os._exit(0)"
            )
            python("-m", "benchmarks.features", workflow, report, sources[0])
            python("-m", "benchmarks.features", workflow, report, sources[0], *sources)
        rows: dict[str, list[str]] = {}
        for line in report.read_text(encoding="utf-8").splitlines():
            name, seconds = line.split("\t")
            rows.setdefault(name, []).append(seconds)
        return rows


def main() -> None:
    print("new: the first run after installing. cold: in a new process. Both on 10,000 splats.")
    print("Seconds on the wall, and in brackets those of the processor.")
    usual = ",".join(name for name in WORKFLOWS if name != "viewport")
    most = float(os.environ.get("GS_MOST_SPLATS", "inf"))
    with tempfile.TemporaryDirectory() as folder:
        sources = [write_capture(name, n, Path(folder)) for name, n in CAPTURES if n <= most]
        for workflow in os.environ.get("GS_WORKFLOWS", usual).split(","):
            rows = {f"\n{workflow:34}": list(COLUMNS)} | measure(workflow, sources)
            for name, cells in rows.items():
                print(f"{name:34}" + "".join(f"{cell:>15}" for cell in cells))


if __name__ == "__main__":
    time_workflow(*sys.argv[1:])
