"""Compiles the files in `shaders/` with our constants, and keeps the programs until `release`."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, ParamSpec, cast

import gpu
from gpu.types import GPUShader, GPUShaderCreateInfo, GPUStageInterfaceInfo

from ..core import constants
from ..core.instance import DISPLAY_MODES
from . import layout, opengl

Variant = ParamSpec("Variant")

# A wheel carries the shaders inside the package; the extension and a checkout, beside it.
_PACKAGE = Path(__file__).parents[1]
FOLDER = _PACKAGE / "shaders" if (_PACKAGE / "shaders").is_dir() else _PACKAGE.parent / "shaders"

_CONSTANTS = {
    **{name: value for name, value in (vars(constants) | vars(layout)).items() if name.isupper()},
    **{f"DISPLAY_{mode}": index for index, mode in enumerate(DISPLAY_MODES)},
}

_kept: list[Any] = []  # the caches of programs


def kept(build: Callable[Variant, GPUShader]) -> Callable[Variant, GPUShader]:
    """Have each variant of a program built once."""
    _kept.append(cached := cache(build))
    return cast(Callable[Variant, GPUShader], cached)


def release() -> None:
    """Free every program."""
    for each in _kept:
        each.cache_clear()


def new_info(**push_constants: str) -> GPUShaderCreateInfo:
    """Each keyword is a type, and its value lists the names of push constants."""
    return with_constants(GPUShaderCreateInfo(), **push_constants)


def with_constants(info: GPUShaderCreateInfo, **push_constants: str) -> GPUShaderCreateInfo:
    for kind, names in push_constants.items():
        for name in names.split():
            info.push_constant(kind, name)  # type: ignore[arg-type]  # a keyword is a str
    return info


def source(name: str, *included: str) -> str:
    """A shader's text, after the constants, common.glsl and the files that it needs."""
    defines = "".join(f"#define {key} ({value!r})\n" for key, value in _CONSTANTS.items())
    if opengl.is_in_use():
        # In 5.3, `uniform_sampler` also writes its slot to whichever uniform has location 0.
        defines += "layout(location = 0) uniform int unused;\n"
    files = (FOLDER / f"{each}.glsl" for each in ("common", *included, name))
    return defines + "".join(file.read_text(encoding="utf-8") for file in files)


def compute(
    info: GPUShaderCreateInfo, name: str, *included: str, threads: int = layout.GROUP_SIZE
) -> GPUShader:
    """Compile `name`.comp.glsl."""
    info.local_group_size(threads, 1, 1)
    info.compute_source(source(f"{name}.comp", *included))
    return gpu.shader.create_from_info(info)


def raster(
    info: GPUShaderCreateInfo,
    varyings: GPUStageInterfaceInfo,
    name: str,
    *included: str,
    vertex: str = "",
) -> GPUShader:
    """Compile `name`.frag.glsl, with its own vertex shader unless another is named."""
    info.vertex_out(varyings)
    info.vertex_source(source(f"{vertex or name}.vert", *included))
    info.fragment_source(source(f"{name}.frag", *included))
    return gpu.shader.create_from_info(info)
