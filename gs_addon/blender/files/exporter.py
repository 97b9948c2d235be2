"""File > Export > Gaussian Splat."""

from dataclasses import replace
from pathlib import Path

import bpy
import numpy as np
from bpy.props import BoolProperty, EnumProperty, StringProperty
from bpy_extras.io_utils import ExportHelper

from ... import formats
from ...core import axes, feedback
from ...core.arrays import Array
from ...core.bake import baked
from ...core.errors import SplatError
from ...core.splats import Splats
from ...core.transform import join, transformed, with_up_axis
from ...formats import guards
from .. import cloud, sequence, up_axis
from ..registry import Registry
from ..reporting import reporting
from ..settings import look_of

_FORMATS = [
    ("PLY", "PLY (.ply)", "Lossless, and read by every program"),
    ("COMPRESSED_PLY", "Compressed PLY (.compressed.ply)", "For PlayCanvas and SuperSplat"),
    ("SOG", "SOG (.sog)", "The smallest, for the web"),
    ("SPZ", "SPZ (.spz)", "Small, for the web and game engines"),
    ("SPLAT", "Splat (.splat)", "For simple web viewers, without view-dependent color"),
    ("GLB", "glTF (.glb)", "Lossless, with the KHR_gaussian_splatting extension"),
    ("USDC", "USD (.usdc)", "Lossless, as a ParticleField3DGaussianSplat"),
]


def _ending(file_format: str) -> str:
    return "." + file_format.lower().replace("_", ".")


def _format_changed(operator: bpy.types.OperatorProperties, context: bpy.types.Context) -> None:
    """Keep the name in the file browser in step."""
    if params := getattr(context.space_data, "params", None):
        name = params.filename
        old = next((e for e in formats.ENDINGS if name.lower().endswith(e)), "")
        params.filename = name[: len(name) - len(old)] + _ending(operator.file_format)


class EXPORT_SCENE_OT_gaussian_splat(bpy.types.Operator, ExportHelper):
    """Export the selected splats as one file, with their transforms baked in"""

    bl_idname = "export_scene.gaussian_splat"
    bl_label = "Export Gaussian Splat"
    bl_options = {"PRESET"}

    filter_glob: StringProperty(default="*" + ";*".join(formats.SUFFIXES), options={"HIDDEN"})
    file_format: EnumProperty(
        name="Format",
        description="Format to write, unless the file name has the ending of another",
        items=_FORMATS,
        update=_format_changed,
    )
    up_axis: up_axis.option("The axes of the file that the capture came from")
    apply_controls: BoolProperty(
        name="Apply Controls",
        description="Bake in each object's crops, opacity, size, degree and color",
        default=True,
    )

    @property
    def filename_ext(self) -> str:
        return _ending(self.file_format)

    def check(self, _context: bpy.types.Context) -> bool:
        if not Path(self.filepath).name or self.filepath.lower().endswith(formats.ENDINGS):
            return False
        self.filepath += self.filename_ext
        return True

    @reporting
    def execute(self, context: bpy.types.Context) -> set[str]:
        if not Path(self.filepath).suffix:
            self.check(context)
        path = Path(bpy.path.abspath(self.filepath))
        with guards.naming(path):
            formats.writable_format_of(path)
        with feedback.stage(0, 0.2):
            splats = _selection(context, self.up_axis, self.apply_controls)
        with feedback.stage(0.2, 1):
            count = formats.write(splats, path)
        self.report({"INFO"}, f"Exported {count:,} splats to {path.name}")
        return {"FINISHED"}


def _selection(context: bpy.types.Context, file_up_axis: str, apply_controls: bool) -> Splats:
    """As the viewport shows it: after modifiers, and with whatever a selected object instances."""
    depsgraph = context.evaluated_depsgraph_get()
    clouds: dict[tuple[int, int], Splats] = {}
    parts = []
    for placed in depsgraph.object_instances:
        obj, owner = placed.object, (placed.parent or placed.object).original
        if not (placed.show_self and cloud.holds_splats(obj.data) and owner.select_get()):
            continue
        key = obj.data.as_pointer(), obj.original.session_uid
        if key not in clouds:
            clouds[key] = _splats_to_export(obj, depsgraph, apply_controls)
        parts.append((owner != context.object, clouds[key], np.array(placed.matrix_world)))
    if not parts:
        raise SplatError("Select the Gaussian splat objects to export")
    parts.sort(key=lambda part: part[0])  # the active object sets the axes and the filter
    if len({splats.antialiased for _, splats, _ in parts}) > 1:
        feedback.warn("The objects use different filters, and a file can name only one")
    file_up_axis = parts[0][1].up_axis if file_up_axis == "AUTO" else file_up_axis
    joined = join([_in_file_axes(splats, matrix, file_up_axis) for _, splats, matrix in parts])
    if not len(joined):
        raise SplatError("There is nothing to export: the selection is empty or wholly cropped")
    return joined


def _splats_to_export(
    obj: bpy.types.Object, depsgraph: bpy.types.Depsgraph, apply_controls: bool
) -> Splats:
    source = obj.original.evaluated_get(depsgraph)  # of an instance, too
    look, frame = look_of(source), sequence.splats_at(source, depsgraph)
    splats = cloud.splats_of(obj) if frame is None else frame
    splats = replace(
        splats,
        antialiased=look.antialiased,
        up_axis=up_axis.of(source),
        # Blender's own hidden attributes, such as the selection, start with a dot.
        extras={name: values for name, values in splats.extras.items() if name[0] != "."},
    )
    return baked(splats, look) if apply_controls else splats


def _in_file_axes(splats: Splats, matrix_world: Array, file_up_axis: str) -> Splats:
    matrix = axes.turn("Z", file_up_axis) @ matrix_world
    # Blender's quarter turns are off by a rounding error, and should cancel exactly.
    linear = matrix[:3, :3]
    if np.allclose(linear, np.rint(linear), rtol=0, atol=1e-6) and np.linalg.det(np.rint(linear)):
        linear[:] = np.rint(linear)
    origin = with_up_axis(splats[:0], file_up_axis).origin
    return replace(transformed(splats, matrix), up_axis=file_up_axis, origin=origin)


def _menu(self: bpy.types.Menu, _context: bpy.types.Context) -> None:
    text = "Gaussian Splat (.ply/.spz/.sog/.splat/...)"
    self.layout.operator(EXPORT_SCENE_OT_gaussian_splat.bl_idname, text=text)


def register(registry: Registry) -> None:
    registry.add_classes(EXPORT_SCENE_OT_gaussian_splat)
    registry.add_menu_entries(bpy.types.TOPBAR_MT_file_export, _menu)
