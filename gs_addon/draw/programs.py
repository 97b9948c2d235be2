"""Builds the GPU programs from `shaders/`, each once."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import gpu
from gpu.types import GPUShader, GPUShaderCreateInfo, GPUStageInterfaceInfo

from ..core import constants
from ..core.instance import DISPLAY_MODES
from . import layout, opengl

# A wheel carries the shaders inside the package; the extension and a checkout, beside it.
_PACKAGE = Path(__file__).parents[1]
FOLDER = _PACKAGE / "shaders" if (_PACKAGE / "shaders").is_dir() else _PACKAGE.parent / "shaders"

_CONSTANTS = {
    **{name: value for name, value in (vars(constants) | vars(layout)).items() if name.isupper()},
    **{f"DISPLAY_{mode}": index for index, mode in enumerate(DISPLAY_MODES)},
}

_LAYERS = "splat_colour splat_front splat_sums mesh_depth see_through_depth grade"  # samplers
PROJECTING_FILES = "records", "controls", "ellipse"

_kept: list[Any] = []  # the caches of programs that other modules build

# The members of composite.frag.glsl's `frame`, each a vec4.
FRAME_FIELDS = (
    "options",  # is enlarged, goes into Blender's overlay, outline width, tests Blender's depth
    "scene_options",  # has the scene's colours, is tone mapped, gain, gamma
    "more_options",  # has a grade, see-through things, a sheet, and volumes drawn by Workbench
    "background",
    "selected_colour",
    "active_colour",
    "depth_projection",  # clip z = x * depth + y, and clip w = z * depth + w
    "floor_plane",  # its depth in Blender's buffer over the screen, then a margin
)


@cache
def copy() -> GPUShader:
    """The compute program that copies rows into the atlas."""
    info = _info(INT="source_row source_height target_row target_height")
    info.sampler(0, "FLOAT_2D_ARRAY", "source")
    info.image(0, "RGBA32F", "FLOAT_2D_ARRAY", "target", qualifiers={"WRITE"})
    return _compute(info, "copy")


@cache
def revise() -> GPUShader:
    """The compute program that makes the rows of an edited cloud."""
    info = _info(INT="source_row source_height target_row base_count count splat_texels run_count")
    info.sampler(0, "FLOAT_2D_ARRAY", "source")
    info.sampler(1, "FLOAT_2D", "table")
    info.image(0, "RGBA32F", "FLOAT_2D_ARRAY", "target", qualifiers={"WRITE"})
    return _compute(info, "revise")


@cache
def touch() -> GPUShader:
    """The compute program that makes a driver finish an upload."""
    info = _info()
    info.sampler(0, "FLOAT_2D", "source")
    info.image(0, "RGBA32F", "FLOAT_2D", "target", qualifiers={"WRITE"})
    return _compute(info, "touch", threads=1)


@cache
def project() -> GPUShader:
    """The compute program that turns a page of splats into ellipses on the screen."""
    return _compute(projecting(), "project", *PROJECTING_FILES)


def projecting() -> GPUShaderCreateInfo:
    """What every form of project.comp.glsl takes, which is the first three samplers."""
    info = _info(
        VEC4="intrinsics",
        VEC3="clip_range quality",
        VEC2="size lens",
        INT="count output_row instance_count atlas_height",
    )
    info.sampler(0, "FLOAT_2D_ARRAY", "atlas")
    info.sampler(1, "FLOAT_2D", "table")
    info.sampler(2, "FLOAT_2D", "order")
    info.image(0, "RGBA32F", "FLOAT_2D", "ellipses", qualifiers={"WRITE"})
    info.image(1, "RGBA32UI", "UINT_2D", "paints", qualifiers={"WRITE"})
    return info


@cache
def quad(has_sums: bool, see_through: bool, debug_display: bool) -> GPUShader:
    """The program that blends ellipses as quads. See-through meshes need the sums."""
    info = _info(VEC3="clip_range", VEC2="size", FLOAT="alpha_cutoff", INT="row_step")
    _read_projected(info)
    info.vertex_in(0, "VEC3", "corner")
    info.fragment_out(0, "VEC4", "splat_colour")
    varyings = GPUStageInterfaceInfo("gs_quad")
    varyings.smooth("VEC2", "offset")
    varyings.flat("VEC4", "colour")
    if see_through:
        _read_see_through(info, 2)
        info.fragment_out(2, "VEC4", "splat_front")
    if has_sums:
        info.define("HAS_SUMS", "1")
        varyings.flat("FLOAT", "depth")
        info.fragment_out(1, "VEC4", "splat_sums")
    if debug_display:
        info.define("DEBUG_DISPLAY", "1")
        varyings.flat("INT", "display")
    return _raster(info, varyings, "quad", "ellipse")


@cache
def bin_splats() -> GPUShader:
    """The compute program that makes the tile rasteriser's masks."""
    info = _info(VEC2="band_size")
    info.image(0, "RGBA32UI", "UINT_2D", "band_masks", qualifiers={"WRITE"})
    info.image(1, "R32UI", "UINT_2D", "cell_masks", qualifiers={"WRITE"})
    return _on_tiles(info, "bin")


@cache
def blend(see_through: bool, debug_display: bool) -> GPUShader:
    """The compute program that blends ellipses in tiles, and can also draw the display modes."""
    info = _info(
        VEC2="pixel_size", IVEC2="pixels", FLOAT="alpha_cutoff", INT="is_first_pass is_stale"
    )
    info.sampler(4, "FLOAT_2D", "mesh_depth")
    info.image(0, "RGBA16F", "FLOAT_2D", "splat_colour", qualifiers={"READ", "WRITE"})
    info.image(1, "RG16F", "FLOAT_2D", "splat_sums", qualifiers={"READ", "WRITE"})
    if see_through:
        _read_see_through(info, 5)
        info.image(2, "RGBA16F", "FLOAT_2D", "splat_front", qualifiers={"READ", "WRITE"})
    if debug_display:
        info.define("DEBUG_DISPLAY", "1")
    return tile_program(info, "blend")


def tile_program(info: GPUShaderCreateInfo, name: str, *included: str) -> GPUShader:
    """Finish a compute program that uses walk.glsl, which takes the first four samplers."""
    with_constants(info, IVEC2="tiles_per_band")
    info.sampler(2, "UINT_2D", "band_masks")
    info.sampler(3, "UINT_2D", "cell_masks")
    return _on_tiles(info, name, "walk", *included)


def group_program(info: GPUShaderCreateInfo, name: str, *included: str) -> GPUShader:
    """Finish a compute program whose groups are as large as a tile's, and have group memory."""
    info.define("GROUP_MEMORY", "shared")
    return _compute(info, name, *included, threads=layout.TILE_THREADS)


@cache
def occluder(see_through: bool) -> GPUShader:
    """The program that draws the meshes' depth, or any `MeshPass` of see-through ones."""
    info = _info(MAT4="world_to_clip", VEC4="depth_plane", VEC3="clip_range", INT="first_instance")
    info.sampler(0, "FLOAT_2D", "table")
    info.vertex_in(0, "VEC3", "position")
    info.fragment_out(0, "VEC4", "mesh")
    info.depth_write("ANY")
    varyings = GPUStageInterfaceInfo("gs_occluder")
    varyings.smooth("FLOAT", "depth")
    varyings.flat("VEC4", "flags")
    if see_through:
        info.define("SEE_THROUGH", "1")
        info.typedef_source("struct Clearness { vec4 viewer; vec4 let_through; vec4 options; };")
        info.uniform_buf(0, "Clearness", "clearness")
        info.sampler(1, "FLOAT_2D", "alpha_image")
        info.vertex_in(1, "VEC3", "normal")
        info.vertex_in(2, "VEC2", "uv")
        varyings.smooth("VEC3", "world_normal")
        varyings.smooth("VEC3", "to_viewer")
        varyings.smooth("VEC2", "image_place")
    return _raster(info, varyings, "occluder")


@cache
def box() -> GPUShader:
    """The program that draws a box's nearest depth over all of the screen that it may cover."""
    info = _info(
        MAT4="world_to_clip",
        VEC4="depth_plane",
        VEC3="clip_range",
        VEC2="box_margin",
        INT="first_instance",
    )
    info.sampler(0, "FLOAT_2D", "table")
    info.vertex_in(0, "VEC2", "corner")
    info.fragment_out(0, "VEC4", "mesh")
    info.depth_write("ANY")
    varyings = GPUStageInterfaceInfo("gs_box")
    varyings.flat("FLOAT", "depth")
    return _raster(info, varyings, "box")


@cache
def sheet() -> GPUShader:
    """The compute program that fills one of a sheet's textures."""
    info = _info(VEC3="clip_range", IVEC2="target_size", INT="sheet_part")
    samplers = f"{_LAYERS} table"
    for slot, sampler in enumerate(samplers.split()):
        info.sampler(slot, "FLOAT_2D", sampler)
    info.image(0, "RGBA32F", "FLOAT_2D", "target", qualifiers={"WRITE"})
    return _compute(info, "sheet", "layers")


@cache
def scene_depth() -> GPUShader:
    """The program that adds a copy of Blender's depth to the meshes'."""
    info = _info(VEC4="to_clip", VEC3="grid_plane clip_range", INT="has_see_through")
    info.fragment_out(0, "VEC4", "mesh")
    info.depth_write("ANY")
    return _on_screen(info, "scene_depth", "blender_depth see_through_depth")


@cache
def accumulate() -> GPUShader:
    """The program that adds up the samples of a lens."""
    info = _info(FLOAT="share")
    info.fragment_out(0, "VEC4", "splat_colour")
    info.fragment_out(1, "VEC4", "splat_sums")
    info.fragment_out(2, "VEC4", "splat_front")
    return _on_screen(info, "accumulate", "sample_colour sample_sums sample_front")


@cache
def composite() -> GPUShader:
    """The program that blends the finished splats over Blender's picture."""
    info = _info(INT="is_erasing")
    info.typedef_source(f"struct Frame {{ {' '.join(f'vec4 {f};' for f in FRAME_FIELDS)} }};")
    info.uniform_buf(0, "Frame", "frame")
    info.fragment_out(0, "VEC4", "result")
    info.depth_write("ANY")
    samplers = f"{_LAYERS} depth_alpha see_through_tint scene_colours"
    return _on_screen(info, "composite", samplers, "layers")


def kept(build: Callable[..., GPUShader]) -> Callable[..., GPUShader]:
    """Have another module's program built once, and freed by `release`."""
    _kept.append(cached := cache(build))
    return cached


def finished(
    info: GPUShaderCreateInfo,
    name: str,
    *included: str,
    varyings: GPUStageInterfaceInfo | None = None,
) -> GPUShader:
    """Finish another module's program, which computes unless it has varyings."""
    return _raster(info, varyings, name, *included) if varyings else _compute(info, name, *included)


def release() -> None:
    """Free every program."""
    computing = copy, touch, project, bin_splats, blend, sheet
    for program in (*_kept, *computing, quad, occluder, box, scene_depth, accumulate, composite):
        program.cache_clear()


def _info(**push_constants: str) -> GPUShaderCreateInfo:
    return with_constants(GPUShaderCreateInfo(), **push_constants)


def with_constants(info: GPUShaderCreateInfo, **push_constants: str) -> GPUShaderCreateInfo:
    for kind, names in push_constants.items():
        for name in names.split():
            info.push_constant(kind, name)  # type: ignore[arg-type]  # a keyword is a str
    return info


def _read_projected(info: GPUShaderCreateInfo) -> None:
    info.sampler(0, "FLOAT_2D", "ellipses")
    info.sampler(1, "UINT_2D", "paints")


def _read_see_through(info: GPUShaderCreateInfo, slot: int) -> None:
    info.define("SEE_THROUGH", "1")
    info.sampler(slot, "FLOAT_2D", "see_through_depth")


def _source(name: str, *included: str) -> str:
    """A shader's text, after the constants, common.glsl and the files that it needs."""
    defines = "".join(f"#define {key} ({value!r})\n" for key, value in _CONSTANTS.items())
    if opengl.is_in_use():
        # In 5.3, `uniform_sampler` also writes its slot to whichever uniform has location 0.
        defines += "layout(location = 0) uniform int unused;\n"
    files = (FOLDER / f"{each}.glsl" for each in ("common", *included, name))
    return defines + "".join(file.read_text(encoding="utf-8") for file in files)


def _compute(
    info: GPUShaderCreateInfo, name: str, *included: str, threads: int = layout.GROUP_SIZE
) -> GPUShader:
    info.local_group_size(threads, 1, 1)
    info.compute_source(_source(f"{name}.comp", *included))
    return gpu.shader.create_from_info(info)


def _on_tiles(info: GPUShaderCreateInfo, name: str, *included: str) -> GPUShader:
    with_constants(info, IVEC2="cells", INT="count")
    _read_projected(info)
    return group_program(info, name, "ellipse", "tiles", *included)


def _raster(
    info: GPUShaderCreateInfo,
    varyings: GPUStageInterfaceInfo,
    name: str,
    *included: str,
    vertex: str = "",
) -> GPUShader:
    info.vertex_out(varyings)
    info.vertex_source(_source(f"{vertex or name}.vert", *included))
    info.fragment_source(_source(f"{name}.frag", *included))
    return gpu.shader.create_from_info(info)


def _on_screen(info: GPUShaderCreateInfo, name: str, samplers: str, *included: str) -> GPUShader:
    for slot, sampler in enumerate(samplers.split()):
        info.sampler(slot, "FLOAT_2D", sampler)
    info.vertex_in(0, "VEC2", "corner")
    varyings = GPUStageInterfaceInfo("gs_screen")
    varyings.smooth("VEC2", "uv")
    return _raster(info, varyings, name, *included, vertex="screen")
