"""Fit splats to a folder of photos, a video, or a dataset with cameras."""

from __future__ import annotations

import signal
import sys
import time
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from .. import formats
from ..core import axes, feedback
from ..core.arrays import Array
from ..core.camera import Camera
from ..core.defaults import DEVICES
from ..core.errors import SplatError
from ..core.instance import Instance
from ..core.splats import Splats
from ..formats import validation
from . import console, options, perceptual

if TYPE_CHECKING:
    from ..fit import Device, Trainer
    from ..fit.checkpoint import Checkpoint

_SAVE_SECONDS = 5  # between checkpoints, and 50 times as long as the last one took to write
_ORBIT_VIEWS = 60
_UPRIGHT = 0.8  # cosine between the photos' up and an up axis that is believed
_LOG_SECONDS = 10  # between lines of progress, where the output is not a terminal


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "source", type=Path, metavar="SOURCE", help="a folder of photos, a video or a camera file"
    )
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT")
    for name, least, default, text in (
        ("--steps", 1, 7000, "each fits one picture, and all schedules scale with this"),
        ("--max-splats", 1, 500_000, "a hard limit on the count"),
        ("--max-size", 16, 1600, "shrink larger pictures to at most this many pixels a side"),
        ("--seed", 0, 0, "the same seed gives the same file"),
    ):
        text = f"{text} (default: {default})"
        parser.add_argument(
            name, type=options.at_least(least), default=default, metavar="N", help=text
        )
    parser.add_argument(
        "--hold-out",
        type=options.at_least(0),
        metavar="N",
        help="keep every Nth picture for scoring; 0 fits them all "
        "(default: the dataset's own test split, or else 8)",
    )
    parser.add_argument(
        "--degree",
        type=int,
        choices=range(4),
        help="of the harmonics (default: 3, if OUT holds it)",
    )
    parser.add_argument(
        "--filter",
        choices=("mip", "classic"),
        help="classic suits viewers with no anti-aliased mode (default: mip, if OUT holds it)",
    )
    parser.add_argument(
        "--device",
        choices=DEVICES,
        default="auto",
        help="auto takes a real GPU that passes a quick check, or says why not (default: auto)",
    )
    parser.add_argument("--no-density-control", action="store_true", help="keep the first splats")
    parser.add_argument(
        "--fixed-exposure", action="store_true", help="learn no correction for each photo"
    )
    parser.add_argument(
        "--orbit", type=Path, metavar="DIR", help=f"gets {_ORBIT_VIEWS} views that no photo has"
    )
    parser.add_argument("--restart", action="store_true", help="ignore OUT.checkpoint")


def run(arguments: Namespace) -> None:
    from ..fit import Device

    with Device(arguments.device) as device:
        _fit(arguments, device)


def _fit(arguments: Namespace, device: Device) -> None:
    from .. import fit
    from ..fit.checkpoint import Checkpoint
    from ..photos import loading, sources

    output, every = arguments.output, arguments.hold_out
    if every == 1:
        raise SplatError("--hold-out 1 would leave no pictures to fit")
    with validation.naming(output):
        target = formats.writable_format_of(output)
    settings = fit.Settings(
        steps=arguments.steps,
        max_splats=arguments.max_splats,
        degree=min(3, target.max_degree) if arguments.degree is None else arguments.degree,
        antialiased=arguments.filter == "mip" if arguments.filter else target.antialiasing,
        density_control=not arguments.no_density_control,
        seed=arguments.seed,
    )
    with console.reporting():
        work = output.with_name(f"{output.name}.cameras")
        dataset = sources.read(arguments.source, work, arguments.max_size, _print_stage)
    if options.overwritten([output], [dataset.points_file]):
        raise SplatError(f"{output}: it holds the dataset's own points; choose another name")
    orbit_paths = []
    if arguments.orbit:
        orbit_paths = [arguments.orbit / f"orbit_{n:03}.png" for n in range(_ORBIT_VIEWS)]
        if photo := options.overwritten(orbit_paths, (view.image for view in dataset.views)):
            raise SplatError(f"{photo}: it is one of the dataset's photos; choose another folder")
        arguments.orbit.mkdir(parents=True, exist_ok=True)
    with validation.naming(arguments.source), console.reporting():
        start, targets, held_out = loading.prepare(dataset, every, arguments.max_size, settings)
    with console.reporting():
        backend = device.backend()
    print(
        f"Fitting {len(targets)} pictures from {len(start):,} points on {device.name}", flush=True
    )

    trainer = fit.Trainer(start, targets, settings, not arguments.fixed_exposure, backend)
    checkpoint = Checkpoint(output.with_name(f"{output.name}.checkpoint"), trainer)
    if checkpoint.path.exists() and not arguments.restart:
        checkpoint.restore()
        print(f"Resuming at step {trainer.steps_done:,}", flush=True)
    splats = _train(trainer, checkpoint)
    with console.reporting():
        formats.write(splats, output)
    checkpoint.remove()
    print(f"{output}: {len(splats):,} splats, {output.stat().st_size:,} bytes")
    if held_out:
        with console.reporting():
            psnr, ssim, *more = fit.score(splats, held_out, perceptual.metrics())
        line = f"On {len(held_out)} held-out views: PSNR {psnr:.2f} dB, SSIM {ssim:.4f}"
        print(line + perceptual.described(more, ", "))
    if orbit_paths:
        with console.reporting():
            _write_orbit(
                splats, [target.camera for target in targets], dataset.mean_up(), orbit_paths
            )
        print(f"{arguments.orbit}: {len(orbit_paths)} views")


def _write_orbit(splats: Splats, cameras: list[Camera], up: Array, paths: list[Path]) -> None:
    from .. import raster
    from ..formats import images
    from ..photos.orbit import orbit

    # The photos' own up leans with their tilt, so the axis is better wherever it is plausible.
    axis = axes.direction(splats.up_axis)
    views = orbit(cameras, axis if axis @ up > _UPRIGHT * np.linalg.norm(up) else up, len(paths))
    for index, (camera, path) in enumerate(zip(views, paths, strict=True)):
        feedback.progress(index / len(paths))
        with feedback.unmeasured():
            images.write(path, raster.render([Instance.as_trained(splats)], camera)[..., :3])


def _print_stage(stage: str) -> None:
    print(f"{stage:40}", flush=True)  # wide enough to cover the progress bar


def _train(trainer: Trainer, checkpoint: Checkpoint) -> Splats:
    def save() -> tuple[int, float]:
        """Give the step that was saved, and the time at which to save again."""
        began = time.monotonic()
        checkpoint.save()
        return trainer.steps_done, began + max(_SAVE_SECONDS, 50 * (time.monotonic() - began))

    saved, save_due = save()  # a folder that cannot be written to shows now, not at the end
    began, first, steps = time.monotonic(), trainer.steps_done, trainer.settings.steps
    log_due = began
    interrupts: list[int] = []
    interval, end = (0.2, "\r") if sys.stderr.isatty() else (_LOG_SECONDS, "\n")

    def watch(trainer: Trainer) -> bool:
        nonlocal save_due, log_due, saved
        now, done = time.monotonic(), trainer.steps_done
        if now >= log_due or done == steps:
            log_due, speed = now + interval, (done - first) / max(now - began, 1e-3)
            line = f"Step {done:,} of {steps:,}: {len(trainer.backend):,} splats, "
            line += f"loss {trainer.loss:.4f}, {speed:.1f} steps/s"
            print(f"{line:79}", end="\n" if done == steps else end, file=sys.stderr, flush=True)
        is_stopped = bool(interrupts)
        if now >= save_due or is_stopped:
            saved, save_due = save()
        return not is_stopped

    # Ctrl+C waits for the end of the step, when the splats are whole.
    previous = signal.signal(signal.SIGINT, lambda number, _frame: interrupts.append(number))
    try:
        splats = trainer.run(watch)
    except SplatError as error:  # of the GPU
        advice = f"the same command goes on from step {saved:,}, also with --device cpu"
        raise SplatError(f"{error}; {advice}") from error
    finally:
        signal.signal(signal.SIGINT, previous or signal.SIG_DFL)
    if interrupts and saved == trainer.steps_done:
        raise SplatError(f"stopped at step {saved:,}; the same command goes on from there")
    return splats
