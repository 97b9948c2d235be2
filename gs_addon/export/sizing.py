"""Finds the best picture that fits in a number of bytes.

Bytes can go to more splats, to higher harmonics, and in a SOG to finer values and a larger palette.
Each choice of the last three leaves room for some count. A search tries choices on a part of the
capture, by writing files and rendering what they read back as. The best one is then refitted.
"""

import math
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .. import formats, raster
from ..core import feedback
from ..core.arrays import Array
from ..core.errors import SplatError
from ..core.instance import Instance
from ..core.morton import morton_order
from ..core.splats import Splats
from ..edit.reduce import Reducer
from ..fit import Trainer, Watch, refit
from ..fit.refitting import training_views
from ..formats import palette
from ..formats.sog_writer import Encoding, importance_of, palette_of
from .options import Options

_COARSENESS = (0.25, 0.35, 0.5, 0.7, 1, 1.4, 2, 2.8, 4)
_SPLATS_PER_CENTROID = (3, 8, 24, 72, 216)
_LEFT_BY_REFIT = 0.35  # of the squared error of merging, on real captures
_UNSEEN = 1e-7  # a squared error, so that a perfect view does not outweigh the others
_PALETTE_FROM = 0.15  # of the refit
_STEPS_PER_SHARING = 8
_PIECES, _PIECE_SPLATS = 12, 12_000  # of a large capture, on which the search runs
_VIEWS = 9
_FULL_ENOUGH = 0.99
_USUAL_TRIALS = 12  # for the progress


class _Choice(NamedTuple):
    degree: int
    coarseness: int = 0  # indices into the tables above
    palette: int = 0


class _Trials:
    """Writes trial files, whose warnings the final one will repeat."""

    def __init__(self, path: Path, options: Options) -> None:
        self.path, self._preset = path, options.preset
        self.merging_weight = _LEFT_BY_REFIT if options.refit_steps else 1
        self.is_sog = formats.format_of(path).writer == "sog_writer"

    def settings(self, choice: _Choice | None, count: int) -> dict[str, Any]:
        """The writer's options for this many splats. With no choice, they are the usual ones."""
        if not (choice and self.is_sog):
            return {}
        palette_size = count // _SPLATS_PER_CENTROID[choice.palette] + 1
        return {"encoding": Encoding(_COARSENESS[choice.coarseness], palette_size)}

    def size(self, splats: Splats, settings: dict[str, Any]) -> int:
        with feedback.listening(warn=lambda _message: None), feedback.unmeasured():
            formats.write(self._preset.padded(splats), self.path, **settings)
        return self.path.stat().st_size


def within_size(
    splats: Splats, original: Splats, name: str, options: Options, watch: Watch | None
) -> tuple[Splats, dict[str, Any]]:
    """Give the splats, and the writer's settings, that look most like `original` in this size.

    The size is that of a file called `name`. Splats that fit as they are stay as they are.
    """
    assert options.file_size
    limit, most = options.file_size, min(options.count or len(splats), len(splats))
    reducer = Reducer(splats)
    with tempfile.TemporaryDirectory() as folder:
        trials = _Trials(Path(folder, name), options)
        with feedback.unmeasured():  # or the first trial's end would count as that of the whole
            if (least := trials.size(splats[:1].up_to_degree(0), {})) > limit:
                raise SplatError(f"even one splat takes {least:,} bytes in this format")
            rows = _part_of(splats)
            part, scale = splats[rows], len(rows) / len(splats)
            # The part tells roughly whether the whole can fit, which spares writing a huge file.
            may_fit = trials.size(part, {}) * most / len(rows) < 1.5 * limit
        choice, result = None, splats
        with feedback.subtask(0, 0.05):
            fits = may_fit and trials.size(result := reducer.to(most), {}) <= limit
        if not fits:
            with feedback.subtask(0.05, 0.2):
                choice, share = _search(part, original[rows], limit * scale, most * scale, trials)
            with feedback.subtask(0.2, 0.25):
                guess = min(math.ceil(share * len(splats)), most)
                result = _filled(reducer, guess, most, limit, trials, choice)
        settings = trials.settings(choice, len(result))
        if options.refit_steps and result.sh.shape != original.sh.shape:
            if settings and result.degree:
                watch = _keeping_to_palette(settings["encoding"], watch)
            with feedback.subtask(0.25, 0.95):
                result = refit(result, original, steps=options.refit_steps, watch=watch)
        result = _trimmed(result, limit, trials, settings)
    return result, settings


def _keeping_to_palette(encoding: Encoding, watch: Watch | None) -> Watch:
    """Have a refit train the palette itself, so that the other values make up for its errors."""
    members: list[Array] = []  # weights and labels

    def keep(trainer: Trainer) -> bool:
        done, steps = trainer.steps_done, trainer.settings.steps
        goes_on = (not watch or watch(trainer)) and done < steps
        if done >= _PALETTE_FROM * steps and (done % _STEPS_PER_SHARING == 0 or not goes_on):
            splats = trainer.splats()
            with feedback.unmeasured():
                if not members:
                    members.extend([importance_of(splats), palette_of(splats, encoding)[1]])
                rest = splats.sh[:, 1:]
                vectors = np.ascontiguousarray(rest).reshape(len(rest), -1)
                rest[:] = palette.share(vectors, *members).reshape(rest.shape)
            trainer.backend.write("sh", splats.sh)
        return goes_on

    return keep


def _part_of(splats: Splats) -> Array:
    """The rows of some compact pieces from all over the capture, or of all of a small one."""
    if len(splats) <= _PIECES * _PIECE_SPLATS:
        return np.arange(len(splats))
    runs = np.array_split(morton_order(splats.means), _PIECES)
    return np.concatenate([run[:_PIECE_SPLATS] for run in runs])


def _search(
    splats: Splats, original: Splats, limit: float, most: float, trials: _Trials
) -> tuple[_Choice, float]:
    """Find the choice with the least error, and the share of the splats that it has room for."""
    cameras = training_views(original, _VIEWS, seed=1)
    reducer, top = Reducer(splats), min(splats.degree, formats.format_of(trials.path).max_degree)
    count = max(round(most / 2), 1)

    def pictures_of(cloud: Splats) -> Array:
        instance = Instance.as_trained(cloud)
        return np.array([raster.render([instance], c)[..., :3].clip(0, 1) for c in cameras])

    wanted = pictures_of(original)

    @cache
    def tried(choice: _Choice) -> tuple[float, int]:
        nonlocal count
        feedback.progress(min(tried.cache_info().currsize / _USUAL_TRIALS, 1))
        with feedback.unmeasured():
            for _ in range(4):
                merged = reducer.to(count).up_to_degree(choice.degree)
                ratio = limit / trials.size(merged, trials.settings(choice, len(merged)))
                count = int(np.clip(count * ratio, 1, max(round(most), 1)))
                if abs(count - len(merged)) <= 0.05 * count:
                    break
            pictures = pictures_of(merged)
            rounding = 0.0
            if trials.is_sog:
                rounding = _errors(pictures_of(formats.read(trials.path)), pictures)
            if count != len(merged):
                pictures = pictures_of(reducer.to(count).up_to_degree(choice.degree))
        errors = trials.merging_weight * _errors(pictures, wanted) + rounding
        return float(np.mean(np.log(errors + _UNSEEN))), count

    best = _Choice(top, _COARSENESS.index(1), 1) if trials.is_sog else _Choice(top)
    # In a SOG any harmonics cost a label for each splat, so none may win where fewer do not.
    best = min(best._replace(degree=0), best, key=tried)
    while True:
        better = (c for c in _next_to(best, top, trials.is_sog) if tried(c) < tried(best))
        if (found := next(better, None)) is None:
            break
        best = found
    return best, tried(best)[1] / len(splats)


def _errors(pictures: Array, wanted: Array) -> Any:
    """The mean squared error of each view."""
    return np.square(pictures - wanted).mean(axis=(1, 2, 3), dtype=float)


def _next_to(choice: _Choice, top_degree: int, is_sog: bool) -> Iterator[_Choice]:
    for step in (1, -1) if is_sog else ():
        if 0 <= choice.coarseness + step < len(_COARSENESS):
            yield choice._replace(coarseness=choice.coarseness + step)
        if choice.degree and 0 <= choice.palette + step < len(_SPLATS_PER_CENTROID):
            yield choice._replace(palette=choice.palette + step)
    for degree in (choice.degree - 1, choice.degree + 1):
        if 0 <= degree <= top_degree:
            yield choice._replace(degree=degree)


def _filled(
    reducer: Reducer, count: int, most: int, limit: int, trials: _Trials, choice: _Choice
) -> Splats:
    """Reduce to nearly as many splats as fit, and at most `most`, starting from a guess."""
    for _ in range(4):
        splats = reducer.to(count).up_to_degree(choice.degree)
        share = trials.size(splats, trials.settings(choice, len(splats))) / limit
        if share <= 1 and (share >= _FULL_ENOUGH or count == most):
            break
        count = int(np.clip(count / share * (1 + _FULL_ENOUGH) / 2, 1, most))
    return splats


def _trimmed(splats: Splats, limit: int, trials: _Trials, settings: dict[str, Any]) -> Splats:
    """Merge a few more splats for as long as the file is too large."""
    # As an extra, harmonics come from one member of a merge, and so stay on their palette.
    carrier = replace(splats.up_to_degree(0), extras={**splats.extras, "": splats.sh[:, 1:]})
    reducer, tries = Reducer(carrier), 0
    while (size := trials.size(splats, settings)) > limit:
        if len(splats) == 1:
            raise SplatError(f"even one splat takes {size:,} bytes in this format")
        tries += 1
        with feedback.unmeasured():
            merged = reducer.to(max(int(len(splats) * (0.999 * limit / size) ** tries), 1))
        extras = dict(merged.extras)
        splats = replace(merged, sh=np.hstack([merged.sh, extras.pop("")]), extras=extras)
    return splats
