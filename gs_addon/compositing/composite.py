"""Draws every sample of a frame's splats over the scene's layers, and makes the passes."""

from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..core import feedback, jit, pool
from ..core.arrays import Array
from ..lighting.normals import normals
from ..lighting.pixel_light import light_pixels
from ..raster.rasterizer import Rasterized, Rasterizer
from . import splat_values
from .backdrop import Backdrop
from .layers import Layer, split
from .sampling import Sample, SampleSchedule
from .scene_passes import ScenePasses
from .snapshot import (
    ALPHA,
    CATCHING,
    COLOR,
    DEPTH,
    HOLDOUT,
    MERGED_DEPTH,
    NORMAL,
    OVER,
    LayerSnapshot,
)
from .view_tables import ViewTransform

BACKGROUND_DEPTH = np.float32(1e10)  # as in Blender's own pass
# Further passes, for `engine_passes`. Like the mattes, they are weighted by the splats' alpha.
MIST, MOTION_BEFORE, MOTION_AFTER = "mist", "motion before", "motion after"


@dataclass(frozen=True, eq=False)
class Composite:
    """Its images are (height, width, channels) float32, top row first."""

    rgba: Array  # the finished picture, scene-linear and premultiplied
    coverage: Array  # how much of each pixel the splats take up
    passes: dict[Hashable, Array]  # those that were asked for


def sort_ahead(snapshot: LayerSnapshot, view: str, rasterizer: Rasterizer) -> None:
    """Project and sort for `composite_splats`, which can be done before the scene is rendered."""
    if not snapshot.shutter:  # or more times are still to come
        camera, instances = next(iter(SampleSchedule(snapshot, view)))
        rasterizer.sort(instances, camera, snapshot.per_pixel)


def composite_splats(
    snapshot: LayerSnapshot,
    view: str,
    scene: ScenePasses,
    wanted: Collection[Hashable],
    transform: ViewTransform,
    rasterizer: Rasterizer,
) -> Composite:
    """Put the splats of one view into the scene.

    `wanted` has the names of passes and mattes, and any `Identity` whose matte is needed.
    Progress goes to `feedback`, whose listener may raise to stop the work.
    """
    schedule, layers, keys = SampleSchedule(snapshot, view), split(scene), snapshot.still.instances
    # Each set of instances whose share of a pixel is needed is a feature, the holdouts first.
    sets: dict[Hashable, Collection[object]] = (
        {HOLDOUT: snapshot.holdouts} if snapshot.holdouts else {}
    )
    sets |= {name: members for name, members in snapshot.mattes.items() if name in wanted}
    sets |= {CATCHING: snapshot.unshadowed} if CATCHING in wanted else {}
    for identity in {each for each in snapshot.identities.values() if each in wanted}:
        sets[identity] = {key for key, each in snapshot.identities.items() if each == identity}
    features = np.array([[key in each for each in sets.values()] for key in keys], np.float32)
    with_colour = any(name in wanted for name in (COLOR, ALPHA, CATCHING))
    with_depth = DEPTH in wanted or MERGED_DEPTH in wanted
    vectors: dict[str, Callable[[Sample], Array]] = {
        NORMAL: lambda sample: normals(sample.instances, sample.camera),
        MIST: partial(splat_values.mist, snapshot.mist),
        MOTION_BEFORE: lambda sample: splat_values.motion(sample, schedule.at(snapshot.time - 1)),
        MOTION_AFTER: lambda sample: splat_values.motion(sample, schedule.at(snapshot.time + 1)),
    }
    vectors = {name: values for name, values in vectors.items() if name in wanted}

    def rasterize(sample: Sample) -> list[Rasterized]:
        return rasterizer.rasterize(
            sample.instances,
            sample.camera,
            [layer.depth for layer in layers],
            features.reshape(len(keys), len(sets)),
            [partial(values, sample) for values in vectors.values()],
            with_depth=with_depth,
            per_pixel=snapshot.per_pixel,
        )

    means = [_Mean(each, transform, with_colour, len(sets) + 3 * len(vectors)) for each in layers]
    for index, sample in enumerate(schedule):
        feedback.progress(index / schedule.count)
        drawn = rasterize(sample)
        pictures = [(each.rgba, layer.depth) for each, layer in zip(drawn, layers, strict=True)]
        light_pixels(sample.instances, sample.camera, snapshot.per_pixel, rasterizer, pictures)
        for mean, splats in zip(means, drawn, strict=True):
            mean.add(splats, HOLDOUT in sets, 1 / schedule.count)

    rgba = _merged(layers, [mean.change for mean in means], per_channel=True)
    rgba += scene.rgba.reshape(-1, 4)
    coverage = _merged(layers, [mean.alpha for mean in means])
    blended = _merged(layers, [mean.features for mean in means])
    passes = {name: blended[:, index] for index, name in enumerate(sets)}
    for index, name in enumerate(vectors):
        passes[name] = blended[:, len(sets) + 3 * index :][:, :3]
    if with_colour:
        colour = _merged(layers, [mean.colour for mean in means], per_channel=True)
        spared = passes.get(CATCHING, np.float32(0)) / np.maximum(colour[:, 3], 1e-6)
        passes |= {COLOR: colour, ALPHA: colour[:, 3]}
        passes[CATCHING] = colour * (1 - spared[:, None]).clip(0, 1)
    if NORMAL in wanted:
        lengths = np.linalg.norm(passes[NORMAL], axis=1, keepdims=True)
        passes[NORMAL] = passes[NORMAL] / np.maximum(lengths, 1e-9)
    if with_depth:
        # Depths do not average, so these come from one sharp view.
        drawn = rasterize(schedule.still) if schedule.count > 1 else drawn
        passes[DEPTH], passes[MERGED_DEPTH] = _depths(scene.depth.ravel(), layers, drawn)
    size = *scene.depth.shape, -1
    images = {name: np.ascontiguousarray(image).reshape(size) for name, image in passes.items()}
    return Composite(rgba.reshape(size), coverage.reshape(size), images)


class _Mean:
    """The running mean of the samples, with a row for each of one layer's pixels."""

    def __init__(
        self, layer: Layer, transform: ViewTransform, with_colour: bool, features: int
    ) -> None:
        count = len(layer.rgba)
        self.change = np.zeros((count, 4), np.float32)  # that the splats make to the layer
        self.alpha = np.zeros((count, 1), np.float32)
        self.colour = np.zeros((count * with_colour, 4), np.float32)  # of the splats alone
        self.features = np.zeros((count, features), np.float32)
        self._pixels = layer.pixels
        self._scene = Backdrop(layer.rgba, transform)
        self._nothing = Backdrop(np.zeros_like(self.colour), transform)

    def add(self, splats: Rasterized, has_holdouts: bool, share: float) -> None:
        rgba, features = splats.rgba[self._pixels], splats.features[self._pixels]
        held_out = features[:, 0] if has_holdouts else None
        self._scene.add_over(rgba, held_out, share, self.change)
        self._nothing.add_over(rgba, held_out, share, self.colour)

        def add_rest(rows: slice) -> None:
            self.alpha[rows] += rgba[rows, 3:] * np.float32(share)
            self.features[rows] += features[rows] * np.float32(share)

        pool.run(add_rest, pool.split(len(rgba)))


def _merged(layers: list[Layer], parts: list[Array], per_channel: bool = False) -> Array:
    """The weighted sum of a (pixels, channels) array of each layer, in the place of the first."""
    for layer, part in zip(layers, parts, strict=True):
        if layer.weights is not None:
            part *= layer.weights if per_channel else layer.weights[:, 3:]
        if part is not parts[0]:
            parts[0][layer.pixels] += part
    return parts[0]


def _depths(behind: Array, layers: list[Layer], drawn: list[Rasterized]) -> tuple[Array, Array]:
    """The splats' depth and the merged one, each from the layer in which they show most."""
    depth, most = np.full_like(behind, np.inf), np.zeros_like(behind)
    alpha = np.zeros_like(behind)
    for layer, splats in zip(layers, drawn, strict=True):
        own = splats.rgba[layer.pixels, 3]
        shown = own if layer.weights is None else own * layer.weights[:, 3]
        is_most = shown > most[layer.pixels]
        for image, values in ((depth, splats.depth[layer.pixels]), (most, shown), (alpha, own)):
            image[layer.pixels] = np.where(is_most, values, image[layer.pixels])
    merged = np.where(alpha >= 0.5, np.minimum(depth, behind), behind)
    return np.minimum(depth, BACKGROUND_DEPTH), np.minimum(merged, BACKGROUND_DEPTH)


def as_over(done: Composite, rendered: Array) -> dict[Hashable, Array]:
    """The `OVER` and `HOLDOUT` passes that turn the engine's picture into the finished one.

    The compositor multiplies that picture by 1 - `HOLDOUT`, and puts `OVER` over it. This uses up
    the finished picture.
    """
    holdout = np.empty_like(done.coverage)
    arrays = [
        each.reshape(-1, each.shape[2]) for each in (done.rgba, rendered, done.coverage, holdout)
    ]
    pool.run(lambda rows: _solve_over(*(each[rows] for each in arrays)), pool.split(len(arrays[0])))
    return {OVER: done.rgba, HOLDOUT: holdout}


@jit.kernel
def _solve_over(picture: Array, rendered: Array, coverage: Array, holdout: Array) -> None:
    for i in range(len(picture)):
        # Keep as much of the engine's picture as shows, or as both alphas allow.
        wanted, own = min(max(picture[i, 3], 0.0), 1.0), rendered[i, 3]
        kept = min(max(1.0 - coverage[i, 0], 0.0), 1.0)
        kept = min(kept, wanted / own) if own > 1e-6 else kept
        kept = min(kept, (1 - wanted) / (1 - own)) if own < 0.9999 else kept
        alpha = wanted - kept * own
        holdout[i, 0] = max(1 - kept / (1 - alpha), 0.0) if alpha < 0.999999 else 0
        for c in range(3):
            picture[i, c] -= rendered[i, c] * kept
        is_empty = picture[i, 0] == picture[i, 1] == picture[i, 2] == 0
        picture[i, 3] = max(alpha, 0.0 if is_empty else 1e-7)  # Alpha Over skips what has none
