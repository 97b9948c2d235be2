"""Renders a bake's training views in a second Blender.

Rendering there leaves this one responsive, and none of the user's settings is ever changed.
"""

import json
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import bpy
import numpy as np

from ...core import child_process, feedback
from ...core.arrays import Array
from ...core.camera import Camera
from ...core.errors import SplatError
from ...formats import exr_passes, images
from ..render.contents import rendered_in
from . import auto_run, render_worker, subject

_SCRIPT = Path(render_worker.__file__)


class TrainingViewRenderer:
    """Saves a copy of the file, on the main thread, and has it rendered from any thread."""

    def __init__(
        self,
        context: bpy.types.Context,
        objects: Sequence[bpy.types.Object],
        cameras: Sequence[Camera],
        samples: int,
    ) -> None:
        _refuse_unsaved_images()
        self._cameras = cameras
        self._temporary = tempfile.TemporaryDirectory(
            dir=bpy.app.tempdir, ignore_cleanup_errors=True
        )
        self._folder = Path(self._temporary.name)
        names = [obj.name_full for obj in objects]
        compared = {obj.name_full for obj in (*objects, *subject.rendered_objects(context))}
        request = {
            "scene": context.scene.name_full,
            "layer": context.view_layer.name,
            "objects": names,
            "rendered": [obj.name_full for obj in rendered_in(context.view_layer.layer_collection)],
            "exr_settings": exr_passes.BLENDER_FORMAT,
            "size": cameras[0].width,
            "samples": samples,
            "views": [_describe(camera) for camera in cameras],
            "scripts": auto_run.is_allowed(),
            "drivers": [
                name for name, each in render_worker.python_drivers().items() if each.is_valid
            ],
            "shapes": render_worker.shapes(context.evaluated_depsgraph_get(), compared),
        }
        (self._folder / "request.json").write_text(json.dumps(request))
        copy = str(self._folder / "scene.blend")
        bpy.ops.wm.save_as_mainfile(filepath=copy, copy=True, compress=False, relative_remap=True)
        program = child_process.blender(with_preferences=True)
        self._command = [*program, str(_SCRIPT), "--", str(self._folder)]

    def render(self) -> Iterator[tuple[Camera, Array, Array]]:
        """Yield each camera, its (h, w, 4) premultiplied display values and (h, w) view depths."""
        log = self._folder / "log.txt"
        with self._temporary, log.open("wb") as output:
            process = subprocess.Popen(
                self._command, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
            try:
                for index, camera in enumerate(self._cameras):
                    exr = self._folder / f"{index}.exr"
                    while True:
                        feedback.progress(index / len(self._cameras))  # which raises on Esc
                        has_ended = process.poll() is not None
                        if exr.exists():
                            break
                        if has_ended:
                            raise SplatError(_cause(log))
                        time.sleep(0.05)
                    rgba = images.read(exr.with_suffix(".png"))
                    rgba[..., :3] *= rgba[..., 3:]
                    yield camera, rgba, _take_depths(exr)
            finally:
                process.kill()
                process.wait()


def _take_depths(exr: Path) -> Array:
    """Read the (h, w) depth pass, which is empty if the engine made none, and delete the file."""
    passes = exr_passes.read(exr, lambda name: name.endswith(".Depth"))
    exr.unlink()
    return next(iter(passes.values()), np.empty((0, 0, 1)))[..., 0]


def _refuse_unsaved_images() -> None:
    """Refuse changed images, which the copy would lack, unless only an editor shows them."""
    changed = [image for image in bpy.data.images if image.is_dirty]
    for image, users in bpy.data.user_map(subset=changed).items():
        if not all(isinstance(user, bpy.types.Screen | bpy.types.WindowManager) for user in users):
            raise SplatError(f'Save or pack the image "{image.name}" first: it has changes')


def _describe(camera: Camera) -> dict[str, object]:
    return {
        "matrix": (np.linalg.inv(camera.world_to_view) * (1, -1, -1, 1)).tolist(),
        "focal": camera.fx / camera.width,
        "clip": [camera.near, camera.far],
    }


def _cause(log: Path) -> str:
    if (refusal := log.with_name(render_worker.ERROR_FILE)).exists():
        return refusal.read_text("utf-8")
    lines = log.read_text(errors="replace").strip().splitlines()
    last = next((line for line in reversed(lines) if "Error" in line), "Blender stopped early")
    return f"Rendering the views failed: {last}"
