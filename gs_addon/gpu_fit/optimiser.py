"""Holds a fit's state in video memory, and does there what `fit.gpu_backend` asks."""

import numpy as np
from gpu.types import GPUUniformBuf

from ..core.arrays import Array
from ..core.errors import SplatError
from ..draw import opengl
from ..fit.backend import Rearrangement, Report, Step
from ..fit.columns import WIDTH
from ..fit.gpu_backend import MAX_UNREPORTED
from ..fit.state import State
from ..fit.target import Target
from .layout import JOB_FLOATS, JOB_VECTORS, MAX_SPLATS
from .memory import NO_MEMORY, Table, allocate, download, upload_sources
from .passes import Passes
from .view import View

_ROW_FLOATS = 104  # for each splat, in the tables and the passes, without its harmonics


class Optimiser:
    """Its methods are a `Backend`'s, but a step's target is the one set for its view."""

    def __init__(self) -> None:
        self.passes = Passes()
        self._tables: dict[str, Table] = {}
        self._views: dict[int, View] = {}
        self._reports = allocate(2, MAX_UNREPORTED, "RGBA32F")
        # On Vulkan, steps wait in a queue until something is read, and each needs its own.
        size = 16 * len(JOB_VECTORS) + 4 * len(JOB_FLOATS)
        self._jobs = [GPUUniformBuf(bytes(size)) for _ in range(MAX_UNREPORTED)]  # type: ignore[arg-type]
        self._has_gains: list[bool] = []  # for each step since the last reports

    def try_out(self, count: int, degree: int) -> bool:
        """Raise an error unless this many splats fit in video memory. It keeps none of that."""
        harmonics = (degree + 1) ** 2
        _refuse_too_many(count, harmonics)
        widths = _ROW_FLOATS // 2, _ROW_FLOATS // 2, 3 * harmonics, 3 * harmonics
        tables = [Table.zeros((count, width)) for width in widths]
        self._wait()
        return bool(tables)

    def load(self, state: State) -> None:
        _refuse_too_many(*state["sh"].shape[:2])
        self._tables = {name: Table.of(array) for name, array in state.items()}

    def read(self, name: str) -> Array:
        return self._tables[name].read()

    def read_columns(self, columns: tuple[int, ...]) -> Array:
        return self._tables["values"].columns(columns).read()

    def read_rows(self, rows: Array) -> Array:
        return self._tables["values"].taken(len(rows), upload_sources(rows)).read()

    def write(self, name: str, array: Array) -> None:
        self._tables[name].write(array)

    def rearrange(self, change: Rearrangement) -> None:
        count, tables = len(change.sources), self._tables
        harmonics = tables["sh"].shape[1]
        _refuse_too_many(count, harmonics)
        sources = upload_sources(change.sources, change.children)
        self.passes.let_go()
        tables["stats"] = Table.zeros((count, 4))
        for name, replaced, others in (
            ("values", WIDTH, Table.of(change.values)),
            ("moments", WIDTH, None),
            ("sh", 0, None),
            ("sh_moments", 3 * harmonics, None),
        ):
            tables[name] = tables[name].taken(count, sources, replaced, others)
            self._wait()  # only then does Vulkan free an old table

    def set_target(self, view: int, target: Target) -> None:
        self._views[view] = View(target)

    def optimise(self, step: Step) -> None:
        self.prepare(step)
        self.passes.forward()
        self.passes.loss(self._reports, len(self._has_gains))
        self.passes.backward()
        self.passes.update()
        self._has_gains.append(step.gains is not None)

    def prepare(self, step: Step) -> None:
        """Get the passes ready for a step."""
        tables, view = self._tables, self._views[step.view]
        count, harmonics, _ = tables["sh"].shape
        if (step.degree + 1) ** 2 > harmonics:
            harmonics = (step.degree + 1) ** 2
            _refuse_too_many(count, harmonics)
            for name in ("sh", "sh_moments"):
                tables[name] = tables[name].widened((count, harmonics, 3))
        rates = step.rates.by_column().reshape(4, 4).tolist()
        vectors = view.vectors | {f"rates_{k}": four for k, four in enumerate(rates)}
        vectors["gains"] = (1, 1, 1, 1) if step.gains is None else step.gains.tolist()
        floats = view.floats | {
            "splats": count,
            "harmonics": harmonics,
            "antialiased": step.antialiased,
            "alpha_weight": step.alpha_weight,
            "flatten_decay": step.rates.flatten_decay,
            "half_step_coverage": step.rates.half_step_coverage,
            "max_dc": min(step.max_dc, 1e30),
        }
        numbers = [number for name in JOB_VECTORS for number in vectors[name]]
        job = self._jobs[len(self._has_gains)]
        job.update(np.array(numbers + [floats[name] for name in JOB_FLOATS], np.float32))  # type: ignore[arg-type]
        self.passes.prepare(tables, view, job)

    def reports(self) -> list[Report]:
        """Wait for the steps so far, of which there may be up to `MAX_UNREPORTED`."""
        rows = download(self._reports).reshape(-1, 2, 4).astype(float)
        has_gains, self._has_gains = self._has_gains, []
        return [
            Report(float(row[0, 3]), row[:, :3] if is_wanted and row[1, 3] else None)
            for row, is_wanted in zip(rows, has_gains, strict=False)
        ]

    def _wait(self) -> None:
        download(self._reports)


def _refuse_too_many(count: int, harmonics: int) -> None:
    if count > MAX_SPLATS:
        raise SplatError(f"the GPU can fit at most {MAX_SPLATS:,} splats")
    # NVIDIA's OpenGL grants any amount, and then crawls.
    if opengl.is_in_use() and 4 * count * (_ROW_FLOATS + 6 * harmonics) > opengl.video_memory():
        raise SplatError(NO_MEMORY)
