"""A fit's state in the processor's memory, and the step of Adam that changes it."""

from dataclasses import dataclass, replace

import numpy as np

from ..core import jit
from ..core.arrays import Array
from ..core.splats import Splats
from ..raster import simd
from ..raster.simd import load, store
from .columns import DC, LOG_SCALE, LOGIT, MEAN, QUAT, SH_REST, STEP_COUNT, WIDTH
from .project_backward import Gradients
from .schedule import BETA1, BETA2, FLAT_ENOUGH, MAX_LOGIT, LearningRates
from .state import ABSGRAD, COVERAGE, PIXEL_SIZE, VIEWS, State

_BETA1, _BETA2 = np.float32(BETA1), np.float32(BETA2)
_LOG2_E = 1 / np.log(2)


@dataclass(frozen=True, eq=False)
class GaussianModel:
    """The arrays of a `State`, which are changed in place."""

    values: Array
    moments: Array
    sh: Array
    sh_moments: Array
    stats: Array
    # What `values` stands for, as the rasteriser takes it:
    means: Array
    scales: Array
    quats: Array
    opacities: Array

    @classmethod
    def of(cls, state: State) -> "GaussianModel":
        count = len(state["values"])
        widths = {"means": (3,), "scales": (3,), "quats": (4,), "opacities": ()}
        drawn = {name: np.empty((count, *width), np.float32) for name, width in widths.items()}
        model = cls(**state, **drawn)
        model.refresh()
        return model

    def __len__(self) -> int:
        return len(self.values)

    def with_degree(self, degree: int) -> "GaussianModel":
        """Pad the harmonics with zeros to at least this degree."""
        if (degree + 1) ** 2 <= self.sh.shape[1]:
            return self
        more = ((0, 0), (0, (degree + 1) ** 2 - self.sh.shape[1]), (0, 0))
        return replace(self, sh=np.pad(self.sh, more), sh_moments=np.pad(self.sh_moments, more))

    def live_splats(self, antialiased: bool) -> Splats:
        """View the model as `Splats`. It is not a copy: the next `update` changes them."""
        return Splats(self.means, self.scales, self.quats, self.opacities, self.sh, antialiased)

    def refresh(self) -> None:
        """Recompute the means, scales, quaternions and opacities after a change to `values`."""
        _refresh(self.values, self.means, self.scales, self.quats, self.opacities, self.sh)

    def update(self, found: Gradients, rates: LearningRates, max_dc: float) -> None:
        """A step of Adam for the splats that were drawn. Threads may update different splats."""
        inputs = found.indices, found.main, found.sh_rest, found.stats
        limits = map(np.float32, (rates.flatten_decay, rates.half_step_coverage, max_dc))
        flat_sh = self.sh.reshape(len(self), -1), self.sh_moments.reshape(len(self), -1)
        state = self.values, self.moments, *flat_sh, self.stats
        drawn = self.means, self.scales, self.quats, self.opacities, self.sh
        _update(*inputs, rates.by_column(), *limits, *state, *drawn)


@jit.inline
def _in_columns(first: int, stop: int) -> simd.F32x16:
    return (simd.lane_index() >= first) & (simd.lane_index() < stop)


@jit.inline
def _activate(
    values: Array, i: int, means: Array, scales: Array, quats: Array, opacities: Array, sh: Array
) -> None:
    """Apply the activations to one row: exp and sigmoid."""
    powers = simd.stack(1)
    row = load(values, i * WIDTH) * _LOG2_E
    powers[0] = simd.exp2(simd.minimum(simd.maximum(row, -100), 100))
    exponentials = simd.scalars(powers)
    for k in range(3):
        means[i, k], scales[i, k] = values[i, MEAN + k], exponentials[LOG_SCALE + k]
        sh[i, 0, k] = values[i, DC + k]
    for k in range(4):
        quats[i, k] = values[i, QUAT + k]
    opacities[i] = exponentials[LOGIT] / (exponentials[LOGIT] + np.float32(1))


@jit.kernel
def _refresh(
    values: Array, means: Array, scales: Array, quats: Array, opacities: Array, sh: Array
) -> None:
    for i in range(len(values)):
        _activate(values, i, means, scales, quats, opacities, sh)


@jit.kernel
def _update(
    indices: Array,
    main: Array,
    sh_rest: Array,
    stats: Array,
    rates: Array,
    flatten_decay: float,
    half_step_coverage: float,
    max_dc: float,
    values: Array,
    moments: Array,
    flat_sh: Array,
    sh_moments: Array,
    totals: Array,
    means: Array,
    scales: Array,
    quats: Array,
    opacities: Array,
    sh: Array,
) -> None:
    gains = np.empty(WIDTH, np.float32)
    limits = simd.where(
        _in_columns(LOGIT, DC), MAX_LOGIT, simd.where(_in_columns(DC, SH_REST), max_dc, np.inf)
    )
    for j in range(len(indices)):
        i, at = np.uint64(indices[j]), indices[j] * WIDTH
        gradient = load(main, j * WIDTH)
        if simd.movemask(gradient * gradient < 1e30) != 0xFFFF:
            continue  # NaN would never leave the moments
        first = gradient + (load(moments, 2 * at) - gradient) * _BETA1
        second = load(moments, 2 * at + WIDTH) * _BETA2 + gradient * gradient * (1 - _BETA2)
        store(moments, 2 * at, first)
        store(moments, 2 * at + WIDTH, second)
        step_share = stats[j, COVERAGE] / (stats[j, COVERAGE] + half_step_coverage)
        unbias = step_share * np.sqrt(moments[i, 1, STEP_COUNT]) / moments[i, 0, STEP_COUNT]
        units = simd.where(_in_columns(MEAN, LOG_SCALE), stats[j, PIXEL_SIZE] * unbias, unbias)
        gain = load(rates, 0) * units
        gain /= simd.sqrt(second) + 1e-15
        store(gains, 0, gain)

        a, b, c = scales[i, 0], scales[i, 1], scales[i, 2]
        shortest = LOG_SCALE + (0 if a <= min(b, c) else 1 if b <= c else 2)
        is_thick = min(a, b, c) > FLAT_ENOUGH * stats[j, PIXEL_SIZE]
        decay = simd.where(
            _in_columns(shortest, shortest + 1), flatten_decay * step_share * is_thick, 0
        )
        moved = load(values, at) - gain * first - decay
        store(values, at, simd.maximum(simd.minimum(moved, limits), 0 - limits))
        sh_rest_gain = gains[SH_REST]
        for k in range(np.uint64(sh_rest.shape[1])):
            to = k + np.uint64(3)
            moment = sh_rest[j, k] + (sh_moments[i, to] - sh_rest[j, k]) * _BETA1
            sh_moments[i, to] = moment
            flat_sh[i, to] -= sh_rest_gain * moment
        w, x, y, z = values[i, QUAT], values[i, QUAT + 1], values[i, QUAT + 2], values[i, QUAT + 3]
        unit = np.float32(1) / np.sqrt(w * w + x * x + y * y + z * z)
        for column in range(QUAT, LOGIT):
            values[i, column] *= unit
        _activate(values, i, means, scales, quats, opacities, sh)
        for column in (PIXEL_SIZE, ABSGRAD, COVERAGE):
            totals[i, column] += stats[j, column]
        totals[i, VIEWS] += 1
