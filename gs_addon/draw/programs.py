"""Builds the GPU programs from `shaders/`, each once."""

from gpu.types import GPUShader, GPUShaderCreateInfo, GPUStageInterfaceInfo

from . import glsl, layout

_LAYERS = "splat_colour splat_front splat_sums mesh_depth see_through_depth grade"  # samplers
PROJECTING_FILES = "records", "controls", "ellipse"

# The members of composite.frag.glsl's `frame`, each a vec4.
FRAME_FIELDS = (
    "options",  # is enlarged, goes into Blender's overlay, outline width, tests Blender's depth
    "scene_options",  # has the scene's colours, is tone mapped, gain, gamma
    "more_options",  # has a grade, see-through things, a sheet, and a `FogPicture` of this kind
    "background",
    "selected_colour",
    "active_colour",
    "depth_projection",  # clip z = x * depth + y, and clip w = z * depth + w
    "floor_plane",  # its depth in Blender's buffer over the screen, then a margin
    "view_range",  # near, far, is orthographic, and has a copy of Blender's depth
    "to_fog_x",  # the three of `FogPicture.rows_for`
    "to_fog_y",
    "to_fog_divisor",
    "fog_elsewhere",
)


@glsl.kept
def copy() -> GPUShader:
    """The compute program that copies rows into the atlas."""
    info = glsl.new_info(INT="source_row source_height target_row target_height")
    info.sampler(0, "FLOAT_2D_ARRAY", "source")
    info.image(0, "RGBA32F", "FLOAT_2D_ARRAY", "target", qualifiers={"WRITE"})
    return glsl.compute(info, "copy")


@glsl.kept
def revise() -> GPUShader:
    """The compute program that makes the rows of an edited cloud."""
    info = glsl.new_info(
        INT="source_row source_height target_row base_count count splat_texels run_count"
    )
    info.sampler(0, "FLOAT_2D_ARRAY", "source")
    info.sampler(1, "FLOAT_2D", "table")
    info.image(0, "RGBA32F", "FLOAT_2D_ARRAY", "target", qualifiers={"WRITE"})
    return glsl.compute(info, "revise")


@glsl.kept
def touch() -> GPUShader:
    """The compute program that makes a driver finish an upload."""
    info = glsl.new_info()
    info.sampler(0, "FLOAT_2D", "source")
    info.image(0, "RGBA32F", "FLOAT_2D", "target", qualifiers={"WRITE"})
    return glsl.compute(info, "touch", threads=1)


@glsl.kept
def project() -> GPUShader:
    """The compute program that turns a page of splats into ellipses on the screen."""
    return glsl.compute(projecting(), "project", *PROJECTING_FILES)


def projecting() -> GPUShaderCreateInfo:
    """What every form of project.comp.glsl takes, which is the first three samplers."""
    info = glsl.new_info(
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


@glsl.kept
def quad(has_sums: bool, see_through: bool, debug_display: bool) -> GPUShader:
    """The program that blends ellipses as quads. See-through meshes need the sums."""
    info = glsl.new_info(VEC3="clip_range", VEC2="size", FLOAT="alpha_cutoff", INT="row_step")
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
    return glsl.raster(info, varyings, "quad", "ellipse")


@glsl.kept
def bin_splats() -> GPUShader:
    """The compute program that makes the tile rasteriser's masks."""
    info = glsl.new_info(VEC2="band_size")
    info.image(0, "RGBA32UI", "UINT_2D", "band_masks", qualifiers={"WRITE"})
    info.image(1, "R32UI", "UINT_2D", "cell_masks", qualifiers={"WRITE"})
    return _on_tiles(info, "bin")


@glsl.kept
def blend(see_through: bool, debug_display: bool) -> GPUShader:
    """The compute program that blends ellipses in tiles, and can also draw the display modes."""
    info = glsl.new_info(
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
    glsl.with_constants(info, IVEC2="tiles_per_band")
    info.sampler(2, "UINT_2D", "band_masks")
    info.sampler(3, "UINT_2D", "cell_masks")
    return _on_tiles(info, name, "walk", *included)


def group_program(info: GPUShaderCreateInfo, name: str, *included: str) -> GPUShader:
    """Finish a compute program whose groups are as large as a tile's, and have group memory."""
    info.define("GROUP_MEMORY", "shared")
    return glsl.compute(info, name, *included, threads=layout.TILE_THREADS)


@glsl.kept
def occluder(see_through: bool) -> GPUShader:
    """The program that draws the meshes' depth, or any `MeshPass` of see-through ones."""
    info = _on_faces(see_through)
    info.fragment_out(0, "VEC4", "mesh")
    info.depth_write("ANY")
    varyings = GPUStageInterfaceInfo("gs_occluder")
    varyings.smooth("FLOAT", "depth")
    varyings.flat("VEC4", "flags")
    if see_through:
        info.define("SEE_THROUGH", "1")
        info.sampler(1, "FLOAT_2D", "alpha_image")
        info.vertex_in(1, "VEC3", "normal")
        info.vertex_in(2, "VEC2", "uv")
        varyings.smooth("VEC3", "world_normal")
        varyings.smooth("VEC3", "to_viewer")
        varyings.smooth("VEC2", "image_place")
    return glsl.raster(info, varyings, "occluder")


@glsl.kept
def fog() -> GPUShader:
    """The program that integrates volumes from their faces."""
    info = _on_faces(see_through=True)
    for slot, sampler in enumerate(_LAYERS.split(), 1):
        info.sampler(slot, "FLOAT_2D", sampler)
    info.fragment_out(0, "VEC4", "fog_depths")
    info.fragment_out(1, "VEC4", "fog_spans")
    varyings = GPUStageInterfaceInfo("gs_fog")
    varyings.smooth("FLOAT", "face_depth")
    varyings.smooth("VEC3", "to_viewer")
    varyings.flat("FLOAT", "handedness")
    return glsl.raster(info, varyings, "fog", "layers")


@glsl.kept
def haze() -> GPUShader:
    """The program that averages Blender's picture, the sheet and the fog over blocks."""
    info = glsl.new_info()
    for slot, name in enumerate(("mean_shown", "mean_light", "mean_depths")):
        info.fragment_out(slot, "VEC4", name)
    samplers = f"{_LAYERS} see_through_tint scene_colours fog_depths"
    return _on_screen(info, "haze", samplers, "layers")


@glsl.kept
def box() -> GPUShader:
    """The program that draws a box's nearest depth over all of the screen that it may cover."""
    info = glsl.new_info(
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
    return glsl.raster(info, varyings, "box")


@glsl.kept
def sheet() -> GPUShader:
    """The compute program that fills one of a sheet's textures."""
    info = glsl.new_info(VEC3="clip_range", IVEC2="target_size", INT="sheet_part")
    samplers = f"{_LAYERS} table"
    for slot, sampler in enumerate(samplers.split()):
        info.sampler(slot, "FLOAT_2D", sampler)
    info.image(0, "RGBA32F", "FLOAT_2D", "target", qualifiers={"WRITE"})
    return glsl.compute(info, "sheet", "layers")


@glsl.kept
def scene_depth() -> GPUShader:
    """The program that adds a copy of Blender's depth to the meshes'."""
    info = glsl.new_info(VEC4="to_clip", VEC3="grid_plane clip_range", INT="has_see_through")
    info.fragment_out(0, "VEC4", "mesh")
    info.depth_write("ANY")
    return _on_screen(info, "scene_depth", "blender_depth see_through_depth", "floor_grid")


@glsl.kept
def accumulate() -> GPUShader:
    """The program that adds up the samples of a lens."""
    info = glsl.new_info(FLOAT="share")
    info.fragment_out(0, "VEC4", "splat_colour")
    info.fragment_out(1, "VEC4", "splat_sums")
    info.fragment_out(2, "VEC4", "splat_front")
    return _on_screen(info, "accumulate", "sample_colour sample_sums sample_front")


@glsl.kept
def composite() -> GPUShader:
    """The program that blends the finished splats over Blender's picture."""
    info = glsl.new_info(INT="is_erasing")
    info.typedef_source(f"struct Frame {{ {' '.join(f'vec4 {f};' for f in FRAME_FIELDS)} }};")
    info.uniform_buf(0, "Frame", "frame")
    info.fragment_out(0, "VEC4", "result")
    info.depth_write("ANY")
    samplers = f"{_LAYERS} depth_alpha see_through_tint scene_colours"
    samplers += " fog_depths fog_spans fog_picture blender_depth"
    return _on_screen(info, "composite", samplers, "layers", "through_fog", "floor_grid")


def _on_faces(see_through: bool) -> GPUShaderCreateInfo:
    info = glsl.new_info(
        MAT4="world_to_clip", VEC4="depth_plane", VEC3="clip_range", INT="first_instance"
    )
    info.sampler(0, "FLOAT_2D", "table")
    info.vertex_in(0, "VEC3", "position")
    if see_through:
        info.typedef_source("struct Clearness { vec4 viewer; vec4 let_through; vec4 options; };")
        info.uniform_buf(0, "Clearness", "clearness")
    return info


def _read_projected(info: GPUShaderCreateInfo) -> None:
    info.sampler(0, "FLOAT_2D", "ellipses")
    info.sampler(1, "UINT_2D", "paints")


def _read_see_through(info: GPUShaderCreateInfo, slot: int) -> None:
    info.define("SEE_THROUGH", "1")
    info.sampler(slot, "FLOAT_2D", "see_through_depth")


def _on_tiles(info: GPUShaderCreateInfo, name: str, *included: str) -> GPUShader:
    glsl.with_constants(info, IVEC2="cells", INT="count")
    _read_projected(info)
    return group_program(info, name, "ellipse", "tiles", *included)


def _on_screen(info: GPUShaderCreateInfo, name: str, samplers: str, *included: str) -> GPUShader:
    for slot, sampler in enumerate(samplers.split()):
        info.sampler(slot, "FLOAT_2D", sampler)
    info.vertex_in(0, "VEC2", "corner")
    varyings = GPUStageInterfaceInfo("gs_screen")
    varyings.smooth("VEC2", "uv")
    return glsl.raster(info, varyings, name, *included, vertex="screen")
