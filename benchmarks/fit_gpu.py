"""Fitting on the GPU, from each command's start to its end. It needs bpy and a real GPU.

`python -m benchmarks.fit_gpu [photos|peer|unposed|large]` runs one part. The photographs are
`photos/fox-colmap` and `photos/fox/images` in GS_TEST_DATA. For `peer`, GS_GSPLAT_PYTHON names a
Python that has gsplat. GS_FIT_STEPS shortens every part.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from plyfile import PlyData, PlyElement

from gs_addon import fit, raster
from gs_addon.core import camera_placement, pool
from gs_addon.core.arrays import Array
from gs_addon.core.camera import Camera
from gs_addon.core.harmonics import colour_of
from gs_addon.core.instance import Instance
from gs_addon.formats import cameras, images
from gs_addon.photos import loading
from tests.captures import DATA

from .captures import tiled_garden

_FOX = DATA / "photos/fox-colmap"
_LARGE_COUNT, _LARGE_VIEWS, _LARGE_SIZE = 3_000_000, 200, (1600, 1066)
_TEST_VIEWS = 8
_CLEARANCE = 5  # metres


def _steps(usual: int) -> str:
    return os.environ.get("GS_FIT_STEPS", str(usual))


def _timed(title: str, *command: object) -> None:
    """Run a command, and print its time and the most video memory that was in use meanwhile."""
    print(title, flush=True)
    query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits", "-l", "1"]
    readings: list[int] = []
    with subprocess.Popen(query if shutil.which(query[0]) else "true", stdout=-1) as monitor:
        threading.Thread(target=readings.extend, args=[map(int, monitor.stdout or ())]).start()
        began = time.perf_counter()
        subprocess.run([*map(str, command)], check=False)
        seconds = time.perf_counter() - began
        monitor.kill()
    print(f"  {seconds:.1f} s, at most {max(readings, default=0):,} MiB", flush=True)


def _fit(title: str, source: Path, output: Path, steps: int, *options: object) -> None:
    command = sys.executable, "-m", "gs_addon", "fit", source, "-o", output, "--device", "gpu"
    _timed(title, *command, "--steps", _steps(steps), *options)


def photos(folder: Path) -> None:
    _fit("The fox, posed (target: 30.7 dB in 28 s)", _FOX, folder / "posed.ply", 7000)


def peer(folder: Path) -> None:
    if not (python := os.environ.get("GS_GSPLAT_PYTHON")):
        return
    start, fitted, held_out = loading.prepare(
        cameras.read_dataset(_FOX), None, 1600, fit.Settings()
    )
    all_cameras = [target.camera for target in fitted + held_out]
    np.savez(
        folder / "fox.npz",
        fitted=[len(fitted)],
        photos=np.array([target.pixels[..., :3] for target in fitted + held_out]),
        views=np.array([c.world_to_view for c in all_cameras], np.float32),
        lenses=np.array([[[c.fx, 0, c.cx], [0, c.fy, c.cy], [0, 0, 1]] for c in all_cameras], "f4"),
        means=start.means,
        scales=start.scales,
        sh=start.sh,
    )
    script = Path(__file__).with_name("gsplat_peer.py")
    _timed("gsplat on the same pictures", python, "-P", script, folder / "fox.npz", _steps(7000))


def unposed(folder: Path) -> None:
    title = "The fox's bare photos at the same size (target: within 0.5 dB)"
    _fit(title, DATA / "photos/fox/images", folder / "bare.ply", 7000, "--max-size", 960)


def garden_cameras(means: Array, count: int) -> list[Camera]:
    """Views from above towards random splats, with every fourth from afar, and none in a tree."""
    rng, (width, height) = np.random.default_rng(0), _LARGE_SIZE
    some, views = means[::50].astype(float), list[Camera]()
    while len(views) < count:
        angle, rise = rng.uniform(0, 2 * np.pi), rng.uniform(0.5, 1.2)
        side = np.array([np.cos(angle) * np.cos(rise), np.sin(angle) * np.cos(rise), np.sin(rise)])
        distance = rng.uniform(10, 20) if len(views) % 4 else 30
        square = camera_placement.looking_at(rng.choice(some), side, distance, width, 0.8 * width)
        if np.linalg.norm(some - square.eye, axis=1).min() > _CLEARANCE:
            views.append(replace(square, height=height, cy=height / 2))
    return views


def write_garden(folder: Path) -> None:
    """Write a dataset whose points are all the splats' centres, so that it starts at full size."""
    garden, count = tiled_garden(_LARGE_COUNT), _LARGE_VIEWS + _TEST_VIEWS
    (folder / "images").mkdir(parents=True)
    colours = (255 * colour_of(garden.sh[:, 0]).clip(0, 1)).astype(np.uint8)
    points = np.rec.fromarrays([*garden.means.T, *colours.T], names="x,y,z,red,green,blue")
    PlyData([PlyElement.describe(points, "vertex")]).write(folder / "points3d.ply")
    views = garden_cameras(garden.means, count)

    def frame(index: int) -> dict[str, object]:
        name, picture = f"images/{index:03}.png", raster.render([Instance(garden)], views[index])
        images.write(folder / name, picture[..., :3])
        to_world = np.linalg.inv(views[index].world_to_view) * (1, -1, -1, 1)
        return {"file_path": name, "transform_matrix": to_world.tolist()}

    c, frames = views[0], pool.run(frame, range(count))
    lens = {"w": c.width, "h": c.height, "fl_x": c.fx, "fl_y": c.fy, "cx": c.cx, "cy": c.cy}
    tests = [each["file_path"] for each in frames[_LARGE_VIEWS:]]
    root = lens | {"frames": frames, "test_filenames": tests, "ply_file_path": "points3d.ply"}
    (folder / "transforms.json").write_text(json.dumps(root))


def large(folder: Path) -> None:
    if not (folder / "garden").exists():
        write_garden(folder / "garden")
    title = "The garden, 200 views at 1600 px (target: ten minutes, 8 GB)"
    _fit(title, folder / "garden", folder / "garden.ply", 30_000, "--max-splats", _LARGE_COUNT)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for part in (photos, peer, unposed, large):
            if part.__name__ in sys.argv or len(sys.argv) == 1:
                part(Path(folder))


if __name__ == "__main__":
    main()
