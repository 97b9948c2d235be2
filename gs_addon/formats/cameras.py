"""The cameras that a capture was trained from."""

import json
from pathlib import Path

import numpy as np

from ..core.camera import Camera
from . import guards


def read_cameras(path: str | Path) -> dict[str, Camera]:
    """By the name of each one's picture, in the file's order and axes."""
    path = Path(path)
    with guards.reading(path):
        cameras = {}
        for entry in json.loads(path.read_bytes()):
            to_world = np.eye(4)
            to_world[:3] = np.column_stack([entry["rotation"], entry["position"]])
            width, height = entry["width"], entry["height"]
            cameras[entry["img_name"]] = Camera(
                width,
                height,
                np.linalg.inv(to_world),
                entry["fx"],
                entry["fy"],
                width / 2,
                height / 2,
            )
        return cameras
