"""Works out from a material's nodes whether splats show through it, and about how much.

A sheet has the exact answer. This one serves while a view has none, as when Cycles' view moves.
"""

from typing import Any, NamedTuple

import bpy
import gpu
import numpy as np

from ...draw.occluders import Fog, SeeThrough
from ..transparency import CLEAR_ROW, REFRACTED_ROW, Reading
from ..volumes import medium_of
from .shading import MeshStyle

CLEAR = SeeThrough((1, 1, 1), 1)
SMOKE = CLEAR._replace(fog=Fog((0.2, 0.2, 0.2), 0.2, is_grid=True))


class Surface(NamedTuple):
    see_through: SeeThrough | None = None  # None for an opaque one
    fog: Fog | None = None  # that can be seen


def fog_of(owner: bpy.types.Material | bpy.types.World | None, style: MeshStyle) -> Fog | None:
    """Its volume, taken as the same everywhere."""
    if not (medium := medium_of(owner, "EEVEE" if style.in_eevee else "CYCLES")):
        return None
    source = float(medium.scattering.mean() + medium.emission.mean())
    return Fog(tuple(medium.extinction.mean(axis=0).tolist()), source)


def surface_of(material: bpy.types.Material | None, style: MeshStyle) -> Surface:
    """In Cycles glass counts as opaque, since Blender's picture has the capture refracted in it."""
    tree = material.node_tree if material else None
    if not (material and isinstance(tree, bpy.types.ShaderNodeTree)):
        return Surface()
    if not (output := tree.get_output_node("EEVEE" if style.in_eevee else "CYCLES")):
        return Surface()
    fog = fog_of(material, style)
    if fog and not output.inputs["Surface"].is_linked:
        return Surface(CLEAR, fog)
    readings = [Reading(assumed, has_glass=style.in_eevee) for assumed in (0, 0.5, 1)]
    low, middle, high = (each.through(output.inputs["Surface"], ()) for each in readings)
    is_cut_out = np.allclose(low[CLEAR_ROW], 1) and not np.allclose(low, high)
    image = _alpha_image(readings[0].unknown) if is_cut_out else None
    through = high if image else middle
    *tint, share = through.sum(axis=0).clip(0, 1).tolist()
    if not (share or image):
        return Surface()
    refracting = min(float(through[REFRACTED_ROW, 3]) / (share or 1), 1)
    may_trace = material.use_raytrace_refraction and material.surface_render_method != "BLENDED"
    is_untraced = refracting > 0 and not (may_trace and style.is_traced)
    return Surface(SeeThrough(tuple(tint), share, refracting, image, is_untraced), fog)


def _alpha_image(outputs: list[Any]) -> gpu.types.GPUTexture | None:
    """The image, if all the outputs are the alpha of one that lies plainly on the UV map."""
    node = outputs[0].node
    if node.type != "TEX_IMAGE" or any(each != node.outputs["Alpha"] for each in outputs):
        return None
    is_plain = node.projection == "FLAT" and not node.inputs["Vector"].is_linked
    if not (is_plain and node.image and node.image.source in {"FILE", "GENERATED"}):
        return None
    image = node.image.original
    return gpu.texture.from_image(image) if all(image.size) else None
