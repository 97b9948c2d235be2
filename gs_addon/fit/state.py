"""What a back end keeps for each splat: its parameters, Adam's moments, and some statistics."""

from collections.abc import Mapping

import numpy as np

from ..core.arrays import Array
from ..core.splats import Splats
from .columns import DC, LOG_SCALE, LOGIT, MEAN, QUAT, SH_REST, WIDTH

# The names of its float32 arrays, which have a row a splat.
NAMES = (
    "values",  # (n, 16), as in `columns`
    "moments",  # (n, 2, 16): running means of the gradients, and of their squares
    "sh",  # (n, (degree + 1)², 3); the first harmonic that counts is that in `values`
    "sh_moments",  # like `sh`: running means of the higher harmonics' gradients
    "stats",  # (n, 4) sums over the steps since density control last looked, with these columns:
)
PIXEL_SIZE = 0  # the size of a pixel at the splat's depth
ABSGRAD = 1  # each pixel's absolute gradient of the 2D centre, summed, per half picture
COVERAGE = 2  # alpha × transmittance, summed over the picture
VIEWS = 3  # 1 for each step that drew the splat

State = Mapping[str, Array]


def state_of(splats: Splats) -> State:
    """The state in which a fit of these splats starts."""
    count = len(splats)
    values = np.zeros((count, WIDTH), np.float32)
    values[:, MEAN:LOG_SCALE] = splats.means
    values[:, LOG_SCALE:QUAT] = np.log(np.maximum(splats.scales, 1e-12))
    with np.errstate(invalid="ignore"):
        values[:, QUAT:LOGIT] = splats.quats / np.linalg.norm(splats.quats, axis=1, keepdims=True)
    values[:, LOGIT] = logit(splats.opacities)
    values[:, DC:SH_REST] = splats.sh[:, 0]
    return {
        "values": values,
        "moments": np.zeros((count, 2, WIDTH), np.float32),
        "sh": splats.sh.copy(),
        "sh_moments": np.zeros(splats.sh.shape, np.float32),
        "stats": np.zeros((count, 4), np.float32),
    }


def splats_of(values: Array, sh: Array) -> Splats:
    """Copy the splats out of those two arrays of a state."""
    return Splats(
        means=values[:, MEAN:LOG_SCALE].copy(),
        scales=np.exp(values[:, LOG_SCALE:QUAT]),
        quats=values[:, QUAT:LOGIT].copy(),
        opacities=sigmoid(values[:, LOGIT]),
        sh=np.concatenate([values[:, None, DC:SH_REST], sh[:, 1:]], axis=1),
    )


def logit(opacities: Array | float) -> Array:
    kept = np.clip(opacities, 1e-4, 1 - 1e-4)
    return np.log(kept / (1 - kept))


def sigmoid(logits: Array) -> Array:
    return 1 / (1 + np.exp(-logits))
