"""Builds the programs in `shaders/light/`, each once."""

from gpu.types import GPUShader, GPUShaderCreateInfo, GPUStageInterfaceInfo

from .. import glsl, programs
from . import layout


@glsl.kept
def ellipsoids() -> GPUShader:
    """The compute program that draws splats' casters into all of a lamp's maps."""
    info = _with_light(glsl.new_info(MAT4="cloud_to_world", INT="count map_index"), "table casters")
    info.define("GROUP_MEMORY", "shared")
    info.image(0, "R32I", "INT_2D_ARRAY", "maps", qualifiers={"READ", "WRITE"})
    return glsl.compute(info, *_files("ellipsoids", "maps", "ellipsoids"))


@glsl.kept
def ellipsoid_quads() -> GPUShader:
    """The program that draws them into one map as quads, which works on every back end."""
    varyings = GPUStageInterfaceInfo("gs_ellipsoid")
    for name in ("terms_s", "terms_t", "terms_n", "terms_depth", "origin_near"):
        varyings.flat("VEC3", name)
    info = _into_map(glsl.new_info(MAT4="cloud_to_world", INT="map_index"))
    return glsl.raster(info, varyings, *_files("ellipsoids", "maps", "ellipsoids"))


@glsl.kept
def triangles() -> GPUShader:
    """The program that draws a mesh's copies into one map."""
    varyings = GPUStageInterfaceInfo("gs_triangle")
    varyings.smooth("FLOAT", "view_depth")
    info = _into_map(glsl.new_info(INT="map_index first_copy"))
    return glsl.raster(info, varyings, *_files("triangles", "maps"))


@glsl.kept
def layer() -> GPUShader:
    """The compute program that copies what those have drawn into a map."""
    info = _with_light(glsl.new_info(INT="map_index"))
    info.sampler(0, "FLOAT_2D", "source")
    info.image(0, "R32I", "INT_2D_ARRAY", "target", qualifiers={"WRITE"})
    return glsl.compute(info, *_files("layer"))


@glsl.kept
def nearest() -> GPUShader:
    """The compute program that finds the least depth in each map."""
    info = glsl.new_info()
    info.sampler(0, "INT_2D_ARRAY", "source")
    info.image(0, "R32I", "INT_2D_ARRAY", "target", qualifiers={"WRITE"})
    return glsl.compute(info, "light/nearest")


@glsl.kept
def visibility() -> GPUShader:
    """The compute program that filters a lamp's maps for each point."""
    info = _on_points("target_layer channels are_pixels", VEC4="seen_from")
    info.sampler(2, "INT_2D_ARRAY", "maps")
    info.sampler(3, "INT_2D_ARRAY", "nearest")
    info.image(0, "R8", "FLOAT_2D_ARRAY", "target", qualifiers={"WRITE"})
    return glsl.compute(info, *_files("visibility", "points", "maps"))


@glsl.kept
def volumes() -> GPUShader:
    """The compute program that finds how much of a lamp's light volumes leave each point."""
    info = _on_points("target_layer volume_count")
    info.sampler(2, "FLOAT_2D", "densities")
    info.image(0, "R8", "FLOAT_2D_ARRAY", "target", qualifiers={"WRITE"})
    return glsl.compute(info, *_files("volumes", "points"))


@glsl.kept
def rays() -> GPUShader:
    """The compute program that traces each point's rays to a part of the sky."""
    info = _on_points("target_layer channels ray_count line_length has_one_side")
    info.sampler(2, "FLOAT_2D", "scene_tree")
    info.sampler(3, "FLOAT_2D_ARRAY", "shape_trees")
    info.image(0, "R8", "FLOAT_2D_ARRAY", "target", qualifiers={"WRITE"})
    return glsl.compute(info, *_files("rays", "points"))


@glsl.kept
def mean() -> GPUShader:
    """The compute program that averages the world's light over neighbours."""
    info = _on_points("point_texels target_height window_length")
    info.sampler(2, "FLOAT_2D_ARRAY", "sky_sums")
    info.image(0, "RGBA32F", "FLOAT_2D_ARRAY", "target", qualifiers={"WRITE"})
    return glsl.compute(info, *_files("mean", "points", "sharing"))


@glsl.kept
def pick() -> GPUShader:
    """The compute program that copies the points for which the world's light is worked out."""
    info = _on_points("spacing target_height")
    info.image(0, "RGBA32F", "FLOAT_2D_ARRAY", "target", qualifiers={"WRITE"})
    return glsl.compute(info, *_files("pick", "points"))


@glsl.kept
def sums(highlights: bool) -> GPUShader:
    """The compute program that sums the diffuse light on each point, or its highlights."""
    info = _on_points("point_texels target_row target_height")
    for slot, name in enumerate(("visibilities", "few", "sky_sums"), 2):
        info.sampler(slot, "FLOAT_2D_ARRAY", name)
    info.image(0, "RGBA32F", "FLOAT_2D_ARRAY", "target", qualifiers={"WRITE"})
    if highlights:
        info.define("HIGHLIGHTS", "1")
    return glsl.compute(info, *_files("sums", "points", "sharing", "lamps"))


@glsl.kept
def project(for_pixels: bool) -> GPUShader:
    """As `programs.project`, but with light, or with what `pixels` needs to know."""
    info = _with_colours(programs.projecting(), first_slot=3)
    info.define("LIT", "1")
    if for_pixels:
        info.define("FOR_PIXELS", "1")
        info.push_constant("INT", "chosen")
        info.image(2, "RGBA32UI", "UINT_2D", "details", qualifiers={"WRITE"})
    files = "light/common", "light/recolour", "light/splats"
    return glsl.compute(info, "project", *programs.PROJECTING_FILES, *files)


@glsl.kept
def pixels(finds_surface: bool) -> GPUShader:
    """The compute program that finds each pixel's surface, or the colours that take its light."""
    info = glsl.new_info(
        VEC4="intrinsics",
        IVEC2="pixels",
        INT="points_height is_orthographic is_first_pass is_last_pass",
    )
    if finds_surface:
        info.define("FINDS_SURFACE", "1")
    info.sampler(4, "FLOAT_2D", "mesh_depth")
    info.sampler(5, "UINT_2D", "details")
    for slot, name in enumerate(("points", "colours")):
        info.image(slot, "RGBA32F", "FLOAT_2D_ARRAY", name, qualifiers={"READ", "WRITE"})
    return programs.tile_program(
        _with_light(info), "light/pixels", "light/common", "light/pixel_points"
    )


@glsl.kept
def trade(see_through: bool) -> GPUShader:
    """The compute program that corrects a picture for the light of its pixels."""
    info = _with_colours(glsl.new_info(IVEC2="pixels", INT="points_height is_orthographic"), 0)
    info.sampler(3, "FLOAT_2D_ARRAY", "points")
    info.sampler(4, "FLOAT_2D_ARRAY", "colours")
    for slot, name in enumerate(("splat_colour", *["splat_front"] * see_through)):
        info.image(slot, "RGBA16F", "FLOAT_2D", name, qualifiers={"READ", "WRITE"})
    if see_through:
        info.define("SEE_THROUGH", "1")
    return glsl.compute(info, "light/trade", "light/common", "light/recolour", "light/pixel_points")


def _files(name: str, *included: str) -> list[str]:
    return [f"light/{each}" for each in (name, "common", *included)]


def _with_light(info: GPUShaderCreateInfo, tables: str = "") -> GPUShaderCreateInfo:
    for name, value in layout.defines().items():
        info.define(name, f"({value!r})")
    for slot, name in enumerate(tables.split()):
        info.sampler(slot, "FLOAT_2D", name)
    if tables:
        info.define("HAS_TABLE", "1")
    return info


def _with_colours(info: GPUShaderCreateInfo, first_slot: int) -> GPUShaderCreateInfo:
    info.sampler(first_slot, "FLOAT_2D", "light_table")
    info.sampler(first_slot + 1, "FLOAT_2D", "colour_tables")
    info.sampler(first_slot + 2, "FLOAT_2D_ARRAY", "sums")
    return _with_light(info)


def _on_points(integers: str, **others: str) -> GPUShaderCreateInfo:
    info = glsl.new_info(MAT4="cloud_to_world", **others, INT=f"points_row count {integers}")
    info.sampler(1, "FLOAT_2D_ARRAY", "points")
    return _with_light(info, "table")


def _into_map(info: GPUShaderCreateInfo) -> GPUShaderCreateInfo:
    info.vertex_in(0, "VEC3", "position")
    info.fragment_out(0, "VEC4", "stored")
    info.depth_write("ANY")
    return _with_light(info, "table casters")
