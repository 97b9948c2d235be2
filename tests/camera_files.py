"""One camera, written in each layout. Each writer returns the file to open."""

import json
import struct

import numpy as np
from reference_model import rotations

SIZE, LENS = (64, 48), (70.0, 60.0, 30.0, 27.0)
QUAT, SHIFT = np.array([0.8, 0.4, -0.2, 0.4]), (0.1, -0.2, 4.0)
TO_WORLD = np.linalg.inv(
    np.vstack([np.column_stack([*rotations(QUAT[None]), SHIFT]), [0, 0, 0, 1]])
)


def write_inria(folder):
    entry = dict(zip(("width", "height", "fx", "fy", "cx", "cy"), SIZE + LENS, strict=True))
    entry |= {"position": TO_WORLD[:3, 3].tolist(), "rotation": TO_WORLD[:3, :3].tolist()}
    (folder / "cameras.json").write_text(json.dumps([entry | {"img_name": "my photo"}]))
    return folder / "cameras.json"


def write_nerfstudio(folder):
    root = dict(zip(("w", "h", "fl_x", "fl_y", "cx", "cy"), SIZE + LENS, strict=True))
    matrix = TO_WORLD @ np.diag([1, -1, -1, 1])
    frame = {"file_path": "images\\my photo.png", "transform_matrix": matrix.tolist()}
    (folder / "transforms.json").write_text(json.dumps(root | {"frames": [frame]}))
    return folder / "transforms.json"


def write_colmap_text(folder):
    model = folder / "sparse/0"
    model.mkdir(parents=True)
    pose = " ".join(map(str, [*QUAT, *SHIFT]))
    (model / "images.txt").write_text(f"# Image list\n3 {pose} 7 my photo.png\n1.5 2e-3 -1\n")
    (model / "points3D.txt").write_text("# 3D point list\n1 1 2 3 255 0 51 0.4 3 0\n")
    (model / "cameras.txt").write_text(
        f"# Camera list\n7 PINHOLE {' '.join(map(str, SIZE + LENS))}\n"
    )
    return model / "cameras.txt"


def write_colmap_binary(folder):
    model = folder / "sparse/0"
    model.mkdir(parents=True)
    image = struct.pack("<QI7dI", 1, 3, *QUAT, *SHIFT, 7) + b"my photo.png\0"
    (model / "images.bin").write_bytes(image + struct.pack("<Qddq", 1, 1.5, 2.5, -1))
    (model / "points3D.bin").write_bytes(
        struct.pack("<QQ3d3BdQII", 1, 1, 1, 2, 3, 255, 0, 51, 0.4, 1, 3, 0)
    )
    (model / "cameras.bin").write_bytes(struct.pack("<QIiQQ4d", 1, 7, 1, *SIZE, *LENS))
    return model / "cameras.bin"


WRITERS = [write_inria, write_nerfstudio, write_colmap_text, write_colmap_binary]
