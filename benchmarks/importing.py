"""Importing a degree-3 PLY as an object, beside Blender 5.3's importer. Each run is a process."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import gs_addon

RUNS = {1_000_000: 5, 12_000_000: 2}  # by the number of splats


def write_capture(count: int, path: Path) -> None:
    """The garden's splats with made-up harmonics, which cost an importer the same as real ones."""
    from .captures import tiled_garden

    splats = tiled_garden(count)
    sh = np.resize(
        np.random.default_rng(0).normal(0, 0.1, (4096, 16, 3)).astype("f4"), (count, 16, 3)
    )
    sh[:, 0] = splats.sh[:, 0]
    gs_addon.write(replace(splats, sh=sh), path)


def peak_bytes() -> int:
    """Linux's figure for this program alone; `getrusage` also counts the one that started it."""
    status = Path("/proc/self/status")
    return int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024 if status.exists() else 0


def measure(importer: str, path: str) -> None:
    import bpy

    bpy.ops.wm.read_factory_settings(use_empty=True)
    gs_addon.register()
    operator = bpy.ops.import_scene.gaussian_splat if importer == "ours" else bpy.ops.wm.ply_import
    before, start = peak_bytes(), time.perf_counter()
    operator(filepath=path)
    print(time.perf_counter() - start, peak_bytes() - before, file=sys.stderr, flush=True)
    os._exit(0)


def best_of(runs: int, importer: str, path: Path) -> tuple[float, ...]:
    command = [sys.executable, "-m", "benchmarks.importing", importer, str(path)]
    outputs = (subprocess.run(command, check=True, capture_output=True).stderr for _ in range(runs))
    return min(tuple(map(float, output.split()[-2:])) for output in outputs)


def main() -> None:
    from gs_addon.blender import compat

    print("Importing a degree-3 PLY: time (target: half) and added peak memory (no more)")
    with tempfile.TemporaryDirectory() as folder:
        for count, runs in RUNS.items():
            write_capture(count, path := Path(folder, "capture.ply"))
            for importer in ("ours", "Blender") if compat.HAS_NATIVE_SPLATS else ("ours",):
                taken, peak = best_of(runs, importer, path)
                print(f"  {count:>10,} {importer:8}{taken:7.2f} s{peak / 1e6:7.0f} MB", flush=True)


if __name__ == "__main__":
    measure(*sys.argv[1:])
