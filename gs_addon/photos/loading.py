"""Checks and loads the photographs of a dataset."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..core import feedback, pool
from ..core.arrays import Array, subsample
from ..core.camera import Camera
from ..core.errors import SplatError
from ..core.splats import Splats
from ..fit.initialisation import focus_distances, from_photos
from ..fit.schedule import Settings
from ..fit.target import Target
from ..formats import images, lenses
from ..formats.dataset import Dataset, TrainingView, find_mask, unused_pictures
from ..formats.validation import listed

_HOLD_OUT = 8
_KEPT_LENSES = 4
_FEWEST_POINTS = 100  # that say how near things are


class Prepared(NamedTuple):
    start: Splats
    targets: list[Target]
    held_out: list[Target]


def prepare(dataset: Dataset, hold_out: int | None, max_size: int, settings: Settings) -> Prepared:
    """Load a dataset's pictures, and make the splats that a fit to them starts from."""
    dataset, origin = centred(replace(dataset, views=split(usable(dataset.views), hold_out)))
    targets, held_out = (
        load([view for view in dataset.views if view.is_test == is_test], max_size)
        for is_test in (False, True)
    )
    if not targets:
        raise SplatError("its lenses show nothing that can be fitted")
    start = from_photos(targets, dataset.points, dataset.colours, settings)
    start = replace(start, up_axis=dataset.up_axis, origin=tuple(origin.tolist()))
    return Prepared(start, targets, held_out)


def usable(views: Sequence[TrainingView]) -> list[TrainingView]:
    """The views that have photos, with their masks and with cameras of their photos' size.

    Everything that keeps them from being used is named at once, without decoding a picture.
    """
    present = [replace(v, mask=v.mask or find_mask(v.image)) for v in views if v.image]
    missing = [view.name for view in views if not view.image]
    unusable, mismatched, unknown, scaled = [], [], {}, []
    for view in present:
        if view.model not in lenses.MODELS:
            unknown[view.model] = f"{view.model} ({view.name})"
        camera = view.camera
        for path in filter(None, (view.image, view.mask)):
            try:
                size = images.size_of(path)
            except SplatError as error:
                unusable.append(str(error))
                continue
            if path.suffix.lower() in (".exr", ".hdr"):
                unusable.append(f"{path.name} holds linear light, not display colors")
            if not _have_one_shape(size, (camera.width, camera.height)):
                sizes = "{}x{}, its camera {}x{}".format(*size, camera.width, camera.height)
                mismatched.append(f"{path.name} is {sizes}")
            if path == view.image:
                is_same = size == (camera.width, camera.height)
                scaled.append(view if is_same else replace(view, camera=_resized(camera, *size)))
    faults = {
        "missing images": [] if present else missing,
        "unusable images": unusable,
        "images of another shape than their cameras": mismatched,
        "unknown camera models": list(unknown.values()),
    }
    if lines := [f"\n  {kind}: {listed(found)}" for kind, found in faults.items() if found]:
        raise SplatError("the dataset cannot be fitted:" + "".join(lines))
    resized = [new for old, new in zip(present, scaled, strict=True) if new is not old]
    for found, what in (
        (missing, f"are missing, and were skipped: {listed(missing)}"),
        (resized, "have been resized, and their cameras were scaled to match"),
        ([v for v in present if v.is_distorted], "have lens distortion, which was undone"),
        ([v for v in present if v.mask], "have masks, whose black pixels are ignored"),
    ):
        if found:
            feedback.warn(f"{len(found):,} of {len(views):,} photos {what}")
    if unused := unused_pictures(present):
        feedback.warn(f"these pictures belong to no camera, and were left out: {listed(unused)}")
    return scaled


def _have_one_shape(first: tuple[int, int], second: tuple[int, int]) -> bool:
    """Whether the smaller picture can be the larger one resized, with each side rounded."""
    (width, height), (large_width, large_height) = sorted([first, second])
    return abs(width * large_height - height * large_width) < large_width + large_height


def _resized(camera: Camera, width: int, height: int) -> Camera:
    return replace(camera.resized(width, height), whole=None)


def split(views: Sequence[TrainingView], every: int | None) -> list[TrainingView]:
    """Mark the views that are kept for scoring: every Nth, or by default the dataset's own."""
    tests = sum(view.is_test for view in views)
    if every is None and 0 < tests < len(views):
        feedback.warn(f"its own {tests:,} test photos are kept for scoring")
        return list(views)
    every = _HOLD_OUT if every is None else every
    is_possible = 0 < every <= len(views)
    return [replace(v, is_test=is_possible and not i % every) for i, v in enumerate(views)]


def centred(dataset: Dataset) -> tuple[Dataset, Array]:
    """The dataset with near planes that suit its scale, and the origin that was taken off it.

    That is zero, except for survey coordinates, which float32 cannot hold.
    """
    cameras = [view.camera for view in dataset.views]
    reach = float(np.median(focus_distances(cameras)))
    middle = np.mean([camera.eye for camera in cameras], axis=0)
    origin = middle.round() if np.abs(middle).max() > 200 * reach else np.zeros(3)
    finite = np.isfinite(dataset.points + dataset.colours).all(axis=1)
    points, colours = dataset.points[finite] - origin, dataset.colours[finite]
    cameras = [camera.recentred(origin) for camera in cameras]
    # Along a street or through rooms, things come far nearer than the walk's length suggests.
    near = min(reach / 100, _clearance(cameras, points) / 10)
    views = [
        replace(view, camera=replace(camera, near=near))
        for view, camera in zip(dataset.views, cameras, strict=True)
    ]
    return replace(dataset, views=views, points=points, colours=colours), origin


def _clearance(cameras: list[Camera], points: Array) -> float:
    """How close the cameras come to the (n, 3) points, apart from a few strays of either."""
    if len(points) < _FEWEST_POINTS:
        return math.inf
    some = subsample(points, 20_000)
    distances = [np.linalg.norm(some - camera.eye, axis=1) for camera in subsample(cameras, 64)]
    return float(np.percentile(np.percentile(distances, 0.2, axis=1), 10)) or math.inf


def load(views: Sequence[TrainingView], max_size: int) -> list[Target]:
    """Load the photos as pinhole pictures, of which a very wide lens gives several.

    Each is shrunk by the least whole factor that leaves no side of it over `max_size`.
    """
    known: dict[Hashable, list[lenses.Pinhole]] = {}  # by lens, of which most datasets have one

    def one(view: TrainingView) -> list[Target]:
        photo = _photo(view)
        photo = photo.shrunk(math.ceil(max(photo.pixels.shape[:2]) / max_size))
        if not view.is_distorted:
            return [photo]
        c = photo.camera
        key = view.model, *view.distortion.items(), c.width, c.height, c.fx, c.fy, c.cx, c.cy
        pinholes = known.get(key) or lenses.pinholes(replace(view, camera=replace(c, whole=None)))
        if len(known) < _KEPT_LENSES:
            known[key] = pinholes
        pictures = (_undistorted(photo, pinhole) for pinhole in pinholes)
        return [each.shrunk(math.ceil(max(each.pixels.shape[:2]) / max_size)) for each in pictures]

    targets: list[Target] = []
    for first in range(0, len(views), pool.worker_count()):
        feedback.progress(first / len(views))
        targets += chain(*pool.run(one, views[first : first + pool.worker_count()]))
    return targets


def _photo(view: TrainingView) -> Target:
    assert view.image
    pixels = images.read(view.image, np.uint8)
    rgba = np.zeros((*pixels.shape[:2], 4), np.uint8)
    rgba[..., :3] = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., :1]
    has_alpha = pixels.shape[2] in (2, 4) and bool(pixels[..., -1].min() < 255)
    if has_alpha:
        rgba[..., 3] = 255
        rgba = ((rgba * pixels[..., -1:].astype(np.uint16) + 127) // 255).astype(np.uint8)
    ignored = _ignored(view.mask, *rgba.shape[:2]) if view.mask else None
    return Target(view.camera, rgba, has_alpha, ignored)


def _ignored(path: Path, height: int, width: int) -> Array:
    """The (height, width) pixels that a mask of any size shows black or transparent."""
    mask = images.read(path)
    shown = mask[..., : 3 if mask.shape[2] > 2 else 1].max(axis=2)
    if mask.shape[2] in (2, 4) and mask[..., -1].min() < 0.5:
        shown = mask[..., -1]
    rows, columns = (
        ((np.arange(count) + 0.5) * side / count).astype(int)
        for count, side in zip((height, width), shown.shape, strict=True)
    )
    # JPEG leaves noise in the black, and some masks have only the values 0 and 1.
    is_black = shown <= (shown.max() / 2 if images.is_lossy(path) else 0)
    return is_black[rows[:, None], columns]


def _undistorted(photo: Target, pinhole: lenses.Pinhole) -> Target:
    """Cut a pinhole picture from a photo. What the lens did not see is ignored."""
    ignored = pinhole.is_outside
    if photo.ignored is not None:
        ignored = ignored | photo.ignored.take(pinhole.corners).any(axis=0)
    to_view = pinhole.camera.world_to_view @ photo.camera.world_to_view
    camera = replace(pinhole.camera, world_to_view=to_view, near=photo.camera.near)
    return Target(
        camera, pinhole.sample(photo.pixels), photo.has_alpha, ignored if ignored.any() else None
    )
