"""What the workflows share."""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

Steps = Iterator[tuple[str, Callable[[], object]]]

ENDINGS = ("ply", "compressed.ply", "splat", "spz", "sog", "glb", "usdc")
FIT_STEPS = 100


def start(source: Path) -> Any:
    """Enable the add-on in an empty file, and give the imported capture, which a camera sees."""
    import bpy

    import gs_addon

    bpy.ops.wm.read_factory_settings(use_empty=True)
    gs_addon.register()
    use_cycles()
    bpy.ops.import_scene.gaussian_splat(filepath=str(source))
    import_camera(source)
    return bpy.context.object


def finish() -> None:
    sys.modules["gs_addon"].unregister()


def use_cycles() -> None:
    import bpy

    scene = bpy.context.scene
    scene.render.engine = "CYCLES"
    scene.cycles.samples, scene.cycles.use_denoising = 1, False


def import_camera(source: Path) -> None:
    import bpy

    capture = bpy.context.object
    bpy.ops.import_scene.gaussian_splat_cameras(filepath=str(source.with_suffix(".json")))
    activate(capture)


def activate(capture: Any) -> None:
    import bpy

    for obj in bpy.context.scene.objects:
        obj.select_set(obj == capture)
    bpy.context.view_layer.objects.active = capture


def patch_of(means: np.ndarray) -> np.ndarray:
    """The (n,) bool mask of a hundredth of the splats round one of them, and 5,000 at most."""
    distances = np.linalg.norm(means - means[len(means) // 2], axis=1)
    count = min(len(means) // 100, 5000)
    return distances < np.partition(distances, count)[count]


def dabs_on(points: np.ndarray) -> np.ndarray:
    """The (30, 4) centres and radii of a stroke across some points."""
    low, high = points.min(axis=0), points.max(axis=0)
    return np.column_stack(
        [np.linspace(low, high, 30), np.full(30, np.linalg.norm(high - low) / 4)]
    )
