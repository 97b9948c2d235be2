"""One render, of a still or of an animation. The methods are in the order in which they run."""

import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

import bpy

from ...compositing.snapshot import DEPTH, MERGED_DEPTH
from ...core.arrays import Array
from ...core.errors import SplatError
from .. import precompile, registry
from ..lighting.final import LayerLighting
from ..sync import visibility
from . import cameras, overrides, passes, progress, snapshot, view_transform
from .compositor import pass_scene, splicing
from .compositor.splicing import Layer
from .journal import Journal
from .layer_job import FREESTYLE, LayerJob
from .workarounds import (
    engine_hooks,
    extra_layers,
    failure,
    late_changes,
    main_thread,
    single_layer,
)


class State(Enum):
    PREPARING = auto()  # the main thread is applying the overrides
    READY = auto()  # until the first frame, which never comes if its file cannot be opened
    RENDERING = auto()  # frame after frame
    FAILED = auto()  # the user has been told, and Blender is stopping


@dataclass
class _Frame:
    layer: Layer | None = None  # that was evaluated last
    view_settings: Any = None
    jobs: dict[Layer, LayerJob] = field(default_factory=dict)
    graphs: dict[Layer, int] = field(default_factory=dict)  # the address of each one's depsgraph
    # By layer and view, until each is composited.
    scene_passes: dict[tuple[Layer, str], dict[str, Array]] = field(default_factory=dict)
    sorting: dict[Layer, Future[None]] = field(default_factory=dict)
    undelivered: set[Layer] = field(default_factory=set)


class RenderSession:
    def __init__(self, scene: bpy.types.Scene, outer_scenes: list[bpy.types.Scene]) -> None:
        """`outer_scenes` are those whose sequencer is rendering this one as a strip."""
        self.scene, self.state = scene, State.PREPARING
        self.plan = overrides.Plan()
        self.error: Exception | None = None  # kept until the render can be stopped
        self._outer_scenes = outer_scenes
        self._unspliced: set[Layer] = set()  # those whose picture is used without our nodes
        self._journal = Journal(scene)
        self._cleanup = ExitStack()
        self._has_late_changes = False
        self._background = ThreadPoolExecutor(1, "gs_addon.render")
        self._slot = 0  # of the Render Result
        self._placeholders: dict[bpy.types.Scene, bpy.types.RenderResult] = {}
        self._frame = _Frame()
        # These keep what does not change from frame to frame.
        self._fixed_clouds: dict[int, Any] = {}
        self._rasterizers: dict[Layer, dict[str, Any]] = {}
        self._lighting: dict[Layer, LayerLighting] = {}

    def prepare(self) -> None:
        """Have the main thread change the user's settings and nodes to what the splats need."""
        blocks_interface = main_thread.is_current()

        def change() -> None:
            with self._journal:
                self.plan = overrides.apply(self._journal, self.scene)
            if self.plan.wanted:
                self._add_workarounds(blocks_interface)
                self._slot = passes.shown_slot()

        try:
            if overrides.are_needed(self.scene):
                precompile.start(precompile.PLAIN)
                self._cleanup.callback(main_thread.call_eventually, self._journal.undo)
                main_thread.call(change)
            self._unspliced = splicing.unspliced_layers(
                self.scene, count_light=not self.plan.wanted
            )
        except Exception as error:  # noqa: BLE001
            self.error = error
        self.state = State.READY

    def _add_workarounds(self, blocks_interface: bool) -> None:
        if blocks_interface or single_layer.is_chosen(self.scene):
            single_layer.render_placeholders(self.scene)
            listening = single_layer.listening(self.scene, blocks_interface, self._fill)
            self._cleanup.enter_context(listening)
        for cycles in {
            engine_hooks.class_of(s) for s, _ in self.plan.wanted if s.render.engine == "CYCLES"
        }:
            # A render in tiles has no pixels until the frame is finished.
            for method in ("render", "render_frame_finish"):
                self._cleanup.enter_context(engine_hooks.after(cycles, method, self._after_cycles))
        if registry.has_foreign_handlers("frame_change_post"):
            self._has_late_changes = True
            self._cleanup.enter_context(late_changes.awaited())

    def start_frame(self) -> None:
        """Blender is starting a frame. Stop it if anything has gone wrong since the last."""
        self.check_frame()
        if self.state is not State.FAILED:
            self.state = State.RENDERING
        self._frame = _Frame()
        if self.error:
            self.fail(self.error)

    def on_evaluated(self, depsgraph: bpy.types.Depsgraph) -> None:
        """Blender has evaluated a view layer, for the frame or for a step of its motion blur."""
        if pass_scene.is_pass_scene(depsgraph.scene):
            return
        role, name = extra_layers.role_of(depsgraph.view_layer)
        layer = self._frame.layer = depsgraph.scene.original, name
        if self._has_late_changes:
            late_changes.evaluate(layer[0], depsgraph)
        visibility.hide_clouds(depsgraph, depsgraph.ids)
        # Only the steps of motion blur evaluate a depsgraph again.
        rendered, graphs = (layer[0], depsgraph.view_layer.name), self._frame.graphs
        is_step = graphs.get(rendered) == depsgraph.as_pointer()
        graphs.setdefault(rendered, depsgraph.as_pointer())
        call = main_thread.call_in_step if is_step else main_thread.call
        try:
            if layer in self.plan.setups and not self.error:
                self._record(depsgraph, layer, role, call)
            else:  # such as another scene that the compositor reads
                for stage in self.plan.stages.values():
                    call(stage.clear)
        except Exception as error:  # noqa: BLE001
            self.error = error
        is_served = layer in self.plan.setups and layer[0].render.engine == "CYCLES"
        if layer in self._unspliced and not is_served and snapshot.shows_splats(depsgraph):
            self._frame.undelivered.add(layer)

    def _record(
        self, depsgraph: bpy.types.Depsgraph, layer: Layer, role: str, call: Callable[..., None]
    ) -> None:
        """Copy the splats out of a view layer, and `call` for its stand-ins to follow them."""
        frame, camera = self._frame, cameras.used(layer[0], self._outer_scenes)
        if not camera:
            raise SplatError(f'The scene "{layer[0].name}" has no camera')
        lighting = self._lighting.setdefault(layer, LayerLighting())
        reader = snapshot.AnimationReader(self._fixed_clouds, lighting)
        inputs = depsgraph, camera, self.scene.render, reader
        time, scene = snapshot.time_of(depsgraph), depsgraph.scene_eval
        if is_new := layer not in frame.jobs:
            if layer[0] == self.scene or not frame.view_settings:
                frame.view_settings = view_transform.ViewSettings.of(
                    scene if layer[0] == self.scene else self.scene
                )
            transform, kept = (
                view_transform.converters(frame.view_settings),
                self._rasterizers.setdefault(layer, {}),
            )
            lighting.update(depsgraph, camera, reader, frame.view_settings)
            frame.jobs[layer] = LayerJob(
                snapshot.take(*inputs), self.plan.setups[layer], transform, kept, lighting
            )
        job = frame.jobs[layer]
        if time not in job.snapshot.samples and role == extra_layers.OWN:
            job.add_motion(time, snapshot.motion_step(job.snapshot, *inputs))
            if job.snapshot.shutter:
                lighting.add_motion(time, depsgraph)
        # Freestyle comes last, with a depsgraph of its own.
        graph = frame.graphs[layer[0], depsgraph.view_layer.name]
        if scene.render.use_freestyle and (job.finished or graph != depsgraph.as_pointer()):
            role = FREESTYLE
        if stage := self.plan.stages.get(layer[0]):
            exposure = scene.cycles.film_exposure if scene.render.engine == "CYCLES" else 1
            call(job.staging(stage, role, time, exposure))
        elif role == extra_layers.SHEET:
            scene.render.film_transparent = True  # each layer is rendered from a copy of the scene
        if is_new and (
            job.snapshot.has_splats or self.plan.wanted.get(layer, set()) & {DEPTH, MERGED_DEPTH}
        ):
            frame.undelivered |= {layer} & self.plan.wanted.keys()
            frame.sorting[layer] = self._background.submit(job.sort_ahead)

    def _after_cycles(self, cycles: bpy.types.RenderEngine, *_: object) -> None:
        """Cycles has rendered a layer or all. Finish its picture, before strokes go on top."""
        frame = self._frame
        if cycles.is_preview or self.error or not frame.layer:
            return
        for layer, sorting in frame.sorting.items():
            job, stage = frame.jobs[layer], self.plan.stages.get(layer[0])
            if layer[0] == frame.layer[0] and not (job.finished or cycles.test_break()):
                try:
                    sorting.result()
                    with progress.shown_by(cycles):
                        wanted = self.plan.wanted.get(layer, set())
                        job.finish_result(
                            cycles.get_result(),
                            layer[1],
                            wanted,
                            stage.sheets.names if stage else [],
                        )
                except Exception as error:  # noqa: BLE001
                    error.add_note(traceback.format_exc())
                    self.error = error.with_traceback(None)  # which would keep the engine alive

    def on_engine(self, result: bpy.types.RenderResult, layer: Layer) -> None:
        """Our engine has allocated the result of a pass scene."""
        if self.state is State.PREPARING:
            self._placeholders[layer[0]] = result
        else:
            self._placeholders.pop(layer[0], None)  # which Blender has freed
            self._deliver(result, layer)

    def _fill(self) -> None:
        """Blender is about to composite. Fill the results that it has not rendered again."""
        for layer in self.plan.wanted:
            if result := self._placeholders.get(layer[0]):
                try:
                    self._deliver(result, layer)
                except Exception as error:  # noqa: BLE001
                    self.error = error  # the render cannot be stopped from here
                    failure.paint(result.layers[layer[1]])

    def _deliver(self, result: bpy.types.RenderResult, layer: Layer) -> None:
        """Composite a view layer's splats over its passes, and write them to the result."""
        frame, views = self._frame, cameras.view_names(layer[0].render)
        if self.error:
            raise self.error
        if layer not in frame.undelivered:
            return
        frame.sorting[layer].result()
        job = frame.jobs[layer]
        if not job.finished and (layer, views[0]) not in frame.scene_passes:
            layers = {
                each: frame.jobs[each].setup.extra_layers
                for each in frame.undelivered & frame.jobs.keys()
            }
            frame.scene_passes |= passes.read_saved(layer[0], layers, self._slot, self.scene.render)
        for view in views:
            images = job.finished.get(view)
            if images is None:
                images = job.over(
                    view, frame.scene_passes.pop((layer, view)), self.plan.wanted[layer]
                )
            passes.write(result, layer[1], view, images, self.scene.render)
        frame.undelivered.remove(layer)

    def check_frame(self) -> None:
        """The last check, once Blender has finished a frame: all its splats have to be in it."""
        for layer in self._frame.undelivered:
            advice = ". Use its Image in the compositor, and keep a capture in the scene itself"
            problem = f'The splats of the view layer "{layer[1]}" did not reach the picture'
            self.error = self.error or SplatError(
                problem + advice * (layer not in self.plan.wanted)
            )

    def fail(self, error: Exception) -> None:
        """Tell the user, once, and stop the render."""
        if self.state is not State.FAILED:
            self.state = State.FAILED
            failure.report(error)
        failure.stop_render()

    def end(self) -> None:
        """Undo all that `prepare` did, whether the render has finished, failed or been stopped."""
        sessions.remove(self)
        self._background.shutdown(cancel_futures=True)
        # Hooks and tracebacks refer back to the session, which may last until a garbage collection.
        self.error, self._frame, self._fixed_clouds, self._rasterizers = None, _Frame(), {}, {}
        self.plan, self._lighting = overrides.Plan(), {}
        self._cleanup.close()


# Every render that is under way, with splats or without. A scene strip's comes after its editor's.
sessions: list[RenderSession] = []
