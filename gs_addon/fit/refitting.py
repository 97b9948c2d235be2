"""Fits a reduced cloud to pictures of the one that it came from."""

from dataclasses import replace

import numpy as np

from .. import raster
from ..core import axes, feedback
from ..core.camera import Camera
from ..core.camera_placement import looking_at
from ..core.defaults import REFIT_STEPS
from ..core.errors import SplatError
from ..core.instance import Instance
from ..core.splats import Splats
from .devices import Device
from .schedule import Settings
from .target import Target
from .trainer import Trainer, Watch, score

_SIZE, _FOCAL = 512, 800  # pixels
_STEPS_PER_VIEW = 3
_MAX_VIEWS = 1000
# Captures are trained, and look best, where a pixel is one to three of their splats' widths.
_FINEST, _COARSEST = 1.0, 3.0
_NEARBY = 32  # splats of the sample, which give that width at a place
_LOWEST = -0.2  # the sine of a camera's elevation
_VIEWS_PER_OVERVIEW = 3
_FULL_PACE_ERROR = 0.01  # root mean square; from a closer start, full steps would only add noise
_SLOWEST = 0.1
_RENDER_SHARE = 0.25  # of the progress


def refit(
    reduced: Splats,
    original: Splats,
    *,
    steps: int = REFIT_STEPS,
    seed: int = 0,
    watch: Watch | None = None,
    device: str = "auto",
) -> Splats:
    """Fit `reduced` to renders of `original`. Its splats keep their order, tags and extras.

    `device` is "auto", "gpu" or "cpu", as for `Device`.
    """
    if steps < 1:
        raise SplatError("Refit needs at least one step")
    if not (len(reduced) and len(original)):
        raise SplatError("there are no splats to refit")
    settings = Settings(
        steps,
        len(reduced),
        reduced.degree,
        reduced.antialiased,
        density_control=False,
        seed=seed,
        polish=True,
    )
    cameras = training_views(original, min(steps // _STEPS_PER_VIEW + 1, _MAX_VIEWS), seed)
    with Device(device) as chosen:
        with feedback.subtask(0, _RENDER_SHARE):
            targets = _pictures(original, cameras)
        backend = chosen.backend(len(reduced), reduced.degree)
        trainer = Trainer(reduced, targets, settings, backend=backend)
        trainer.pace = _pace(reduced, targets)
        with feedback.subtask(_RENDER_SHARE, 1):
            splats = trainer.run(watch)
    scales = np.where(reduced.scales == 0, 0, splats.scales)  # discs stay flat
    return replace(splats, scales=scales)


def _pictures(splats: Splats, cameras: list[Camera]) -> list[Target]:
    targets: list[Target] = []
    for camera in cameras:
        feedback.progress(len(targets) / len(cameras))
        targets.append(Target.of(camera, raster.render([Instance.as_trained(splats)], camera)))
    return targets


def _pace(start: Splats, targets: list[Target]) -> float:
    """The share of the learning rates that suits a start with this much error."""
    with feedback.unmeasured():
        psnr, _ = score(start, targets[: 4 * _VIEWS_PER_OVERVIEW])
    return float(np.clip(10 ** (-psnr / 20) / _FULL_PACE_ERROR, _SLOWEST, 1))


def training_views(splats: Splats, count: int, seed: int) -> list[Camera]:
    """Aim cameras at random splats, so that they gather where the detail is.

    Every third one stands back to see most of the capture, where thin splats add up differently.
    """
    rng = np.random.default_rng(seed)
    sample = splats[rng.integers(len(splats), size=10_000)]
    sample = sample[np.isfinite(sample.means + sample.scales).all(axis=1)]
    if not len(sample):
        raise SplatError("there are no splats to refit")
    means = sample.means.astype(np.float64)
    widths = np.median(sample.scales, axis=1)
    upright = axes.rotation(splats.up_axis)
    centre = np.median(means, axis=0)
    radius = np.percentile(np.linalg.norm(means - centre, axis=1), 80)
    cameras = []
    for index, point in enumerate(rng.choice(means, count)):
        z, angle = rng.uniform(_LOWEST, 1), rng.uniform(0, 2 * np.pi)
        side = np.array([np.sqrt(1 - z * z) * np.cos(angle), np.sqrt(1 - z * z) * np.sin(angle), z])
        nearby = np.argsort(np.linalg.norm(means - point, axis=1))[:_NEARBY]
        width = float(np.median(widths[nearby]) or sample.scales.max() or 1)
        distance = _FOCAL * width * _FINEST * (_COARSEST / _FINEST) ** rng.random()
        if index % _VIEWS_PER_OVERVIEW == 1:
            point = centre + (point - centre) / 3
            distance = max(distance, radius * rng.uniform(2, 3.5))
        camera = looking_at(upright[:3, :3] @ point, side, distance, _SIZE, _FOCAL)
        cameras.append(replace(camera, world_to_view=camera.world_to_view @ upright))
    return cameras
