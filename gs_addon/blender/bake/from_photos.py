"""File > Import > Gaussian Splat from Photos."""

from __future__ import annotations

import tempfile
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import bpy
from bpy.props import BoolProperty, EnumProperty, StringProperty

from ...core import feedback
from ...core.errors import SplatError
from ...core.splats import Splats
from ...formats import validation
from ...formats.dataset import PHOTO_FOLDERS, Dataset, is_photo
from .. import up_axis
from ..files import arrival, cameras
from ..objects import select_only
from ..registry import Registry
from ..reporting import reporting
from .background import BackgroundFit, running, show_stage
from .growing import GrowingCapture

if TYPE_CHECKING:
    from ...fit import Watch

_POSING_SHARE = 0.25  # of the progress bar
_LOADING_SHARE = 0.03


class Quality(NamedTuple):
    max_size: int  # pixels along a picture's longer side
    steps: int
    max_splats: int


QUALITIES = {
    "DRAFT": Quality(640, 2000, 100_000),
    "STANDARD": Quality(1024, 7000, 300_000),
    "HIGH": Quality(2048, 15_000, 1_000_000),
}


class IMPORT_SCENE_OT_gaussian_splat_photos(BackgroundFit, bpy.types.Operator):
    """Make a Gaussian splat capture from a folder of photos, a video, or a dataset with cameras"""

    bl_idname = "import_scene.gaussian_splat_photos"
    bl_label = "Splat from Photos"
    bl_options = {"UNDO"}

    filepath: StringProperty(subtype="FILE_PATH", options={"HIDDEN", "SKIP_SAVE"})
    filter_folder: BoolProperty(default=True, options={"HIDDEN"})
    filter_image: BoolProperty(default=True, options={"HIDDEN"})
    filter_movie: BoolProperty(default=True, options={"HIDDEN"})
    filter_glob: StringProperty(default="*.json;*.bin;*.txt;*.xml;*.csv", options={"HIDDEN"})
    quality: EnumProperty(
        name="Quality",
        description="How much detail to fit, and so how long it takes",
        items=[
            ("DRAFT", "Draft", "A quick look at whether the photos work"),
            ("STANDARD", "Standard", "Suits most objects"),
            ("HIGH", "High", "The finest detail, in several times as long"),
        ],
        default="STANDARD",
    )

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("A fit is running" if running else "Switch to Object Mode")
        return not running and context.mode == "OBJECT"

    def invoke(self, context: bpy.types.Context, _event: bpy.types.Event) -> set[str]:
        if self.filepath:
            return self.execute(context)
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def draw(self, _context: bpy.types.Context) -> None:
        self.layout.label(text="Open a folder of photos, or pick a video")
        self.layout.prop(self, "quality", expand=True)

    @reporting
    def execute(self, context: bpy.types.Context) -> set[str]:
        from ... import fit
        from ...photos import loading, sources

        if not self.filepath:
            raise SplatError("Choose a folder of photos, a video or a camera file")
        source = _source_of(Path(bpy.path.abspath(self.filepath)))
        quality, scratch = QUALITIES[self.quality], bpy.app.tempdir
        # Esc must not find the splats faded by a reset.
        settings = fit.Settings(quality.steps, quality.max_splats, opacity_resets=False)
        name = source.stem if source.is_dir() or sources.is_video(source) else source.parent.name
        self._result = GrowingCapture(name, context.scene)
        found: list[Dataset] = []
        stages: list[str] = []
        self._datasets, self._stages = found, stages  # the thread must not touch the operator

        def stage(text: str) -> None:
            stages.append(text)
            show_stage(text)

        def work(watch: Watch | None) -> Splats:
            posed = _POSING_SHARE * sources.needs_posing(source)
            temporary = tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True)
            with temporary as folder, fit.Device() as device:
                with feedback.subtask(0, posed):
                    dataset = sources.read(source, Path(folder), quality.max_size, stage)
                show_stage("Loading photos")
                with feedback.subtask(posed, posed + _LOADING_SHARE), validation.naming(source):
                    start, targets, _ = loading.prepare(dataset, 0, quality.max_size, settings)
                found.append(dataset)
                with feedback.subtask(posed + _LOADING_SHARE, 1):
                    return fit.Trainer(start, targets, settings, True, device.backend()).run(watch)

        return self.start(context, work)

    def show(self, context: bpy.types.Context, splats: Splats) -> None:
        self._result.show(context, splats, partial(self._set_up, splats.up_axis))

    def _set_up(
        self, up: str, context: bpy.types.Context, scene: bpy.types.Scene, capture: bpy.types.Object
    ) -> None:
        up_axis.stand_upright(capture, up)
        capture[cameras.PRODUCER] = "gs-addon"
        with context.temp_override(scene=scene, collection=scene.collection):
            rig = cameras.add_cameras(
                context, self._datasets[0], capture, capture.name, not scene.camera
            )
        for layer in scene.view_layers:  # their outlines would cover the capture
            layer.layer_collection.children[rig.users_collection[0].name].hide_viewport = True
        if scene == context.scene and context.mode == "OBJECT":
            select_only(context, [capture])
            if self.options.is_invoke:
                # From a side that no photo shows, a capture is only a smear.
                first = self._datasets[0].views[:1]
                with feedback.listening(warn=lambda text: self.report({"WARNING"}, text)):
                    arrival.show(context, capture, first, is_guessed=False)

    def finish(self, context: bpy.types.Context, result: Splats) -> None:
        self.show(context, result)
        self.report({"INFO"}, ". ".join([*self._stages[-1:], f"Fitted {len(result):,} splats"]))


def _source_of(path: Path) -> Path:
    """A photo stands for its folder, and a dataset's `images` for the dataset."""
    if is_photo(path):
        path = path.parent
    return path.parent if path.is_dir() and path.name == PHOTO_FOLDERS[0] else path


def _menu(self: bpy.types.Menu, _context: bpy.types.Context) -> None:
    operator = IMPORT_SCENE_OT_gaussian_splat_photos.bl_idname
    self.layout.operator(operator, text="Gaussian Splat from Photos")


def register(registry: Registry) -> None:
    registry.add_classes(IMPORT_SCENE_OT_gaussian_splat_photos)
    registry.add_menu_entries(bpy.types.TOPBAR_MT_file_import, _menu)
