"""Says which engine draws a viewport."""

import bpy


def is_lit(scene: bpy.types.Scene, shading: bpy.types.View3DShading) -> bool:
    """Whether it is a render engine with materials and lamps, and not Workbench."""
    return shading.type in {"MATERIAL", "RENDERED"} and scene.render.engine != "BLENDER_WORKBENCH"


def is_eevee(scene: bpy.types.Scene, shading: bpy.types.View3DShading) -> bool:
    return is_lit(scene, shading) and (shading.type == "MATERIAL" or "EEVEE" in scene.render.engine)


def has_stand_ins(scene: bpy.types.Scene, shading: bpy.types.View3DShading) -> bool:
    """Whether it is one that understands our materials."""
    return is_eevee(scene, shading) or (is_lit(scene, shading) and scene.render.engine == "CYCLES")
