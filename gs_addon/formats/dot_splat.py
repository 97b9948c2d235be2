"""antimatter15's .splat: 32 bytes a splat, no header and no harmonics."""

from pathlib import Path

import numpy as np

from ..core.errors import SplatError
from ..core.splats import Splats
from . import coding, guards
from .gather import gather

_RECORD = np.dtype([("mean", "<f4", 3), ("scale", "<f4", 3), ("rgba", "u1", 4), ("quat", "u1", 4)])


def read(path: Path) -> Splats:
    count, spare = divmod(path.stat().st_size, _RECORD.itemsize)
    if spare:
        raise SplatError("the file is truncated or not a .splat: its size is no multiple of 32")
    guards.check_count(count)

    def decode(part: slice) -> Splats:
        rows = np.fromfile(path, _RECORD, part.stop - part.start, offset=32 * part.start)
        rgba = coding.BYTE_FRACTIONS.take(rows["rgba"])
        quats = rows["quat"].astype(np.float32) - 128
        return Splats(
            rows["mean"], rows["scale"], quats, rgba[:, 3], coding.dc_of(rgba[:, None, :3])
        )

    return gather(count, decode)
