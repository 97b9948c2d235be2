"""Builds the programs in `shaders/fit`, each once, and runs them."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import gpu
from gpu.types import GPUShaderCreateInfo

from ..core.metrics import SSIM_WINDOW, ssim_terms
from ..draw import programs
from ..draw.layout import TILE_THREADS
from ..draw.tiles import TileIndex
from ..fit import columns, exposure, loss, rasterize_backward, schedule, state
from ..raster.projection import TO_BASE_2
from . import harmonics, layout


class _Interface(NamedTuple):
    """Each string is a list of names, and each name may be followed by a colon and its type."""

    included: str = ""
    constants: str = ""
    reads: str = ""  # samplers; one with brackets has layers
    writes: str = ""  # images
    has_job: bool = True
    walks_tiles: bool = False


_TARGET = "photo mask"
_INTERFACES = {
    "write": _Interface("", "span:IVEC3", "lines", "table[]", has_job=False),
    "read": _Interface("", "span:IVEC3", "table[]", "lines", has_job=False),
    "take": _Interface("", "rows layers:IVEC3", "sources old[] others[]", "table[]", has_job=False),
    "pick": _Interface("", "rows four:IVEC4", "old[]", "table[]", has_job=False),
    "widen": _Interface("", "rows layers:IVEC2", "old[]", "table[]", has_job=False),
    "project": _Interface("geometry", "", "values[] sh[]", "gaussians[] items:RG32F"),
    "histogram": _Interface("sort", "shift", "items visible", "digit_counts:R32F"),
    "scatter": _Interface(
        "sort", "shift", "items visible digit_counts", "sorted:RG32F now_visible:R32F"
    ),
    "arrange": _Interface(
        "../ellipse ../tiles",
        "count",
        "items visible gaussians[]",
        "ellipses paints:RGBA32UI",
        has_job=False,
    ),
    "forward": _Interface(
        "target batch", "", f"gaussians[] {_TARGET}", "picture", walks_tiles=True
    ),
    "similarity": _Interface("target window", "", "picture photo", "partials[] tile_losses:R32F"),
    "loss": _Interface("target window", "", f"picture partials[] {_TARGET}", "grad_picture"),
    "report": _Interface("target", "slot", f"picture tile_losses {_TARGET}", "reports"),
    "backward": _Interface(
        "sums batch", "", "gaussians[] picture grad_picture", "sums:R32UI", walks_tiles=True
    ),
    "update": _Interface(
        "geometry sums adam",
        "",
        "gaussians[]",
        "sums:R32UI values[] moments[] sh[] sh_moments[] stats[]",
    ),
}
_WALK_SAMPLERS = 4


class Program:
    """A compute program, whose inputs and outputs are given by name."""

    def __init__(self, name: str) -> None:
        interface, info = _INTERFACES[name], GPUShaderCreateInfo()
        for key, value in _defines().items():
            info.define(key, value)
        for each in interface.reads.split():
            info.define(f"HAS_{each.strip('[]').upper()}", "1")
        setters = _declare(info, interface)
        finish = programs.tile_program if interface.walks_tiles else programs.group_program
        included = (f"fit/{file}" for file in ("common", *interface.included.split()))
        self._shader = finish(info, f"fit/{name}", *included)
        self._setters: dict[str, Callable[[str, Any], None]] = {
            key: getattr(self._shader, method) for key, method in setters.items()
        }

    def run(self, lanes: int, **arguments: object) -> None:
        """Run on at least this many lanes."""
        self.run_groups(-(-lanes // TILE_THREADS), 1, **arguments)

    def run_groups(self, across: int, down: int, **arguments: object) -> None:
        self._bind(arguments)
        gpu.compute.dispatch(self._shader, max(across, 1), down, 1)

    def walk(self, index: TileIndex, **arguments: object) -> None:
        """Run on every tile, with its splats."""
        self._bind(arguments)
        index.walk(self._shader)

    def _bind(self, arguments: dict[str, object]) -> None:
        self._shader.bind()
        for name, setter in self._setters.items():
            setter(name, arguments[name])


@cache
def get(name: str) -> Program:
    return Program(name)


def _declare(info: Any, interface: _Interface) -> dict[str, str]:
    """Declare a program's arguments, and give the name of the method that sets each."""
    setters = {}
    if interface.has_job:
        members = [f"vec4 {name};" for name in layout.JOB_VECTORS]
        members += [f"float {name};" for name in layout.JOB_FLOATS]
        info.typedef_source(f"struct Job {{ {' '.join(members)} }};")
        info.uniform_buf(0, "Job", "job")
        info.define("HAS_JOB", "1")
        setters["job"] = "uniform_block"
    for each in interface.constants.split():
        name, _, kind = each.partition(":")
        info.push_constant(kind or "INT", name)
        setters[name] = "uniform_int"
    for slot, each in enumerate(interface.reads.split(), _WALK_SAMPLERS * interface.walks_tiles):
        info.sampler(slot, "FLOAT_2D_ARRAY" if "[]" in each else "FLOAT_2D", each.strip("[]"))
        setters[each.strip("[]")] = "uniform_sampler"
    for slot, each in enumerate(interface.writes.split()):
        name, _, kind = each.strip("[]").partition(":")
        shape = "UINT_2D" if "UI" in kind else "FLOAT_2D_ARRAY" if "[]" in each else "FLOAT_2D"
        info.image(slot, kind or "RGBA32F", shape, name, qualifiers={"READ", "WRITE"})
        setters[name] = "image"
    return setters


@cache
def _defines() -> dict[str, str]:
    """The constants that the shaders share with the processor's kernels, and their own."""
    c1, c2, _, _ = ssim_terms(0, 0, 0, 0)
    numbers = {"SSIM_C1": c1, "SSIM_C2": c2, "TO_BASE_2": TO_BASE_2}
    for prefix, module in (
        ("COLUMN_", columns),
        ("SUM_", rasterize_backward),
        ("STAT_", state),
        ("ADAM_", schedule),
        ("EXPOSURE_", exposure),
        ("FIT_", layout),
        ("", loss),
    ):
        for name, value in vars(module).items():
            if name[0].isupper() and isinstance(value, int | float):
                numbers[prefix + name] = value
    # A group may need 32 kB anywhere. NVIDIA's have 48.
    numbers["ROUND_HITS"] = 8 if gpu.platform.device_type_get() == "NVIDIA" else 4
    return {name: f"({value!r})" for name, value in numbers.items()} | {
        "SSIM_WEIGHTS": ", ".join(map(repr, SSIM_WINDOW.tolist())),
        "SSIM_TAPS": str(len(SSIM_WINDOW)),
        "HARMONICS_CASES": harmonics.switch_cases(),
    }
