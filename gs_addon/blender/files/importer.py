"""File > Import > Gaussian Splat."""

from pathlib import Path

import bpy
from bpy.props import EnumProperty
from bpy_extras.io_utils import ImportHelper
from mathutils import Matrix

from ... import formats
from ...core import axes
from ...core.errors import SplatError
from .. import cloud


class IMPORT_SCENE_OT_gaussian_splat(bpy.types.Operator, ImportHelper):
    """Import Gaussian splat captures"""

    bl_idname = "import_scene.gaussian_splat"
    bl_label = "Import Gaussian Splat"
    bl_options = {"REGISTER", "UNDO"}

    up_axis: EnumProperty(
        name="Up Axis",
        items=[("AUTO", "Automatic", "")] + [(a, axes.label(a), "") for a in axes.UP_AXES],
    )

    def execute(self, context: bpy.types.Context) -> set[str]:
        path = Path(bpy.path.abspath(self.filepath))
        try:
            splats = formats.read(path)
        except SplatError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        obj = cloud.new_object(path.stem, splats, context.collection)
        obj.matrix_world = Matrix(
            axes.turn(splats.up_axis if self.up_axis == "AUTO" else self.up_axis)
        )
        for other in context.selected_objects:
            other.select_set(False)
        obj.select_set(True)
        context.view_layer.objects.active = obj
        return {"FINISHED"}


register, unregister = bpy.utils.register_classes_factory((IMPORT_SCENE_OT_gaussian_splat,))
