"""File > Export > Gaussian Splat."""

from functools import partial
from pathlib import Path

import bpy
from bpy.props import BoolProperty, EnumProperty, FloatProperty, IntProperty, StringProperty
from bpy_extras.io_utils import ExportHelper

from ... import formats
from ...core import feedback
from ...core.constants import MAX_DEGREE
from ...core.defaults import REFIT_STEPS
from ...core.errors import SplatError
from ...core.splats import Splats
from ...export import writing
from ...export.options import Options
from ...export.presets import CUSTOM, PRESETS, Preset
from .. import up_axis
from ..bake.background import BackgroundFit
from ..registry import Registry
from ..reporting import reporting
from . import export_dialog, export_frames
from .export_selection import Selection

_NOTHING_SELECTED = "Select the Gaussian splat objects to export"
_STREAMED = "STREAMED_SOG"


def _name_of(ending: str) -> str:
    return ending[1:].replace(".", "_").upper()


_ENDINGS = {_name_of(each.endings[0]): each.endings[0] for each in formats.WRITABLE}
_FORMATS = [(_name_of(each.endings[0]), *each.menu_entry) for each in formats.WRITABLE] + [
    (_STREAMED, "Streamed SOG", "A folder with levels of detail, for large scenes in PlayCanvas")
]
_PRESETS = [(name, p.label, p.description) for name, p in {"CUSTOM": CUSTOM, **PRESETS}.items()]


def _stem(name: str) -> str:
    return name[: len(name) - len(formats.ending_of(name))]


def _format_changed(operator: bpy.types.OperatorProperties, context: bpy.types.Context) -> None:
    """Keep the name in the file browser in step."""
    if params := getattr(context.space_data, "params", None):
        params.filename = _stem(params.filename) + _ENDINGS.get(operator.file_format, "")


def _preset_changed(operator: bpy.types.OperatorProperties, context: bpy.types.Context) -> None:
    if hasattr(context.space_data, "params") and (preset := PRESETS.get(operator.preset)):
        operator.file_format, operator.up_axis = _name_of(preset.ending), preset.up_axis or "AUTO"


class EXPORT_SCENE_OT_gaussian_splat(BackgroundFit, bpy.types.Operator, ExportHelper):
    """Export the selected splats as one file, with their transforms baked in"""

    bl_idname = "export_scene.gaussian_splat"
    bl_label = "Export Gaussian Splat"
    bl_options = {"PRESET"}

    filter_glob: StringProperty(default="*" + ";*".join(formats.SUFFIXES), options={"HIDDEN"})
    preset: EnumProperty(
        name="For",
        description="Programs that will read the file, which sets its format, axes and filter",
        items=_PRESETS,
        update=_preset_changed,
    )
    file_format: EnumProperty(
        name="Format",
        description="Format to write, unless the file name has the ending of another",
        items=_FORMATS,
        update=_format_changed,
    )
    up_axis: up_axis.option("The axes of the file that the capture came from")
    apply_controls: BoolProperty(
        name="Apply Controls",
        description="Bake in each object's crops, opacity, size, degree, color and light",
        default=True,
    )
    count: IntProperty(
        name="Max Splats",
        description="Merge down to this many splats in the file, or keep them all with 0",
        min=0,
        options={"SKIP_SAVE"},
    )
    degree: IntProperty(
        name="Max Degree",
        description="Highest band of view-dependent color to write",
        default=MAX_DEGREE,
        min=0,
        max=MAX_DEGREE,
    )
    max_file_size: FloatProperty(
        name="Max File Size (MB)",
        description="Choose the count, degree and precision, and refit, for the best picture in "
        "this many million bytes. 0 sets no limit",
        min=0,
        max=1e6,
        step=100,
    )
    refit: BoolProperty(
        name="Refit",
        description="Fit a lower count or degree to pictures of the original. "
        "This looks better and takes a minute or more",
    )
    refit_steps: IntProperty(
        name="Steps",
        description="Length of the refit, or 0 for none",
        default=REFIT_STEPS,
        min=0,
    )
    animation: BoolProperty(
        name="Animation",
        description="Write a numbered file for each frame, after modifiers",
        options={"SKIP_SAVE"},
    )
    frame_start: IntProperty(
        name="Frame Start", description="First frame to write", min=0, options={"SKIP_SAVE"}
    )
    frame_end: IntProperty(
        name="End", description="Last frame to write", min=0, options={"SKIP_SAVE"}
    )
    frame_step: IntProperty(
        name="Step", description="Frames from one file to the next", default=1, min=1
    )

    _contents: export_dialog.Contents | None = None  # while the dialog is open

    @property
    def filename_ext(self) -> str:
        return _ENDINGS.get(self._format(), "")

    def _preset(self) -> Preset:
        return PRESETS.get(self.preset, CUSTOM)

    def _format(self) -> str:
        if self.preset in PRESETS and not self.properties.is_property_set(
            "file_format", ghost=False
        ):
            return _name_of(self._preset().ending)
        return str(self.file_format)

    def _path(self) -> Path:
        """The file to write. A streamed SOG's is the index in the folder of the chosen name."""
        path = Path(bpy.path.abspath(self.filepath))
        if formats.ending_of(path.name):
            return path
        if self._format() == _STREAMED:
            return path / formats.STREAMED_INDEX
        return (
            path if path.suffix or not path.name else path.with_name(path.name + self.filename_ext)
        )

    def _options(self) -> Options:
        size = max(round(self.max_file_size * 1e6), 1) if self.max_file_size else None
        steps = self.refit_steps if self.refit or size else 0
        return Options(self._preset(), self.count or None, self.degree, size, steps)

    def _use_scene_frames(self, scene: bpy.types.Scene) -> None:
        for name in ("frame_start", "frame_end"):
            if not self.properties.is_property_set(name):
                setattr(self, name, getattr(scene, name))

    def check(self, _context: bpy.types.Context) -> bool:
        name = Path(self.filepath).name
        if not name or not self.filename_ext or formats.ending_of(name):
            return False
        self.filepath += self.filename_ext
        return True

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        selection = Selection(context)
        if not selection.has_splats(context):  # said before the user has chosen a name
            self.report({"ERROR"}, _NOTHING_SELECTED)
            return {"CANCELLED"}
        self._use_scene_frames(context.scene)
        self._contents = export_dialog.Contents.of(selection, context)
        return super().invoke(context, event)

    def draw(self, context: bpy.types.Context) -> None:
        export_dialog.draw(self, context, self._contents, self._path(), self._options())

    @reporting
    def execute(self, context: bpy.types.Context) -> set[str]:
        path, options, selection = self._path(), self._options(), Selection(context)
        target = writing.check(path, options)
        axis = (self.up_axis == "AUTO" and options.preset.up_axis) or self.up_axis
        splats_in = partial(selection.splats, context, apply_controls=self.apply_controls)
        if others := selection.others(context):
            feedback.warn(f"Left out {export_dialog.geometry_of(others)}")
        if hidden := selection.hidden_count(context):
            feedback.warn(f"Left out {hidden:,} hidden splats")
        if self.animation:
            if target is formats.STREAMED_SOG:
                raise SplatError("A streamed SOG holds one frame; choose SOG for an animation")
            self._use_scene_frames(context.scene)
            if not (frames := range(self.frame_start, self.frame_end + 1, self.frame_step)):
                raise SplatError("The last frame comes before the first")
            try:
                export_frames.write(context.scene, frames, splats_in, axis, path, options)
            finally:
                selection.restore()
            first = export_frames.path_at(path, frames[0]).name
            self.report({"INFO"}, f"Exported {len(frames):,} frames, from {first}")
            return {"FINISHED"}
        with feedback.subtask(0, 0.1):
            splats = splats_in(axis)
        if splats is None:
            empty = "There is nothing to export: the selection is empty or wholly cropped"
            raise SplatError(empty if selection.has_splats(context) else _NOTHING_SELECTED)
        self._name = path.parent.name if target is formats.STREAMED_SOG else path.name
        with feedback.subtask(0.1, 1):
            if options.refit_steps or options.file_size:  # on a thread, with a copy of the splats
                return self.start(context, partial(writing.write, splats.splats(), path, options))
            self.finish(context, writing.write(splats, path, options))
        return {"FINISHED"}

    def show(self, _context: bpy.types.Context, _splats: Splats) -> None:
        """A refit for a file leaves the scene as it is."""

    def finish(self, _context: bpy.types.Context, written: writing.Written) -> None:
        degree = f" of degree {written.degree}" if self.max_file_size else ""
        self.report({"INFO"}, f"Exported {written.count:,} splats{degree} to {self._name}")

    def cancel(self, context: bpy.types.Context) -> None:
        if hasattr(self, "_job"):  # Blender also calls this when the dialog is dismissed
            super().cancel(context)


def _menu(self: bpy.types.Menu, _context: bpy.types.Context) -> None:
    text = "Gaussian Splat (.ply/.spz/.sog/.splat/...)"
    self.layout.operator(EXPORT_SCENE_OT_gaussian_splat.bl_idname, text=text)


def register(registry: Registry) -> None:
    registry.add_classes(EXPORT_SCENE_OT_gaussian_splat)
    registry.add_menu_entries(bpy.types.TOPBAR_MT_file_export, _menu)
