"""Draws one view: decides what to render again, at what quality, and when to ask for a redraw."""

import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from gpu.types import GPUFrameBuffer

from .composite import composite
from .fog import ViewFog
from .frame_inputs import FrameInputs
from .gpu_timer import GpuTimer, seconds_of
from .lens_blur import LensBlur
from .light.view import ViewLight
from .passes import ViewPasses
from .quality import DEPTH_ONLY, FULL, QualityLevel
from .resources import GpuResources
from .scene_colours import STILL_SECONDS, SceneColours
from .scene_depth import GridDepth, SceneDepth
from .sheet import SheetWriter
from .sorter import BackgroundSorter, SortOrder, ViewMotion
from .targets import Blending, RenderTargets
from .tuning import Trial, Tuner

REST_SECONDS = 0.07  # without a change, after which the view is at rest
_SLOW_SECONDS = 0.05  # between frames, at which waiting for the GPU holds nothing up


class CachedFrame(NamedTuple):
    """The last rendered splats and what they were made from. A redraw can composite them again."""

    inputs: FrameInputs
    order: SortOrder
    targets: RenderTargets
    depth_targets: RenderTargets  # holds the splats' depth, where the composite needs it
    scene_depth: SceneDepth | None = None  # that cut them
    has_pixel_light: bool = False


class ViewportRenderer:
    """The sorter, tuner and render targets of one view."""

    def __init__(self, resources: GpuResources, worker: ThreadPoolExecutor) -> None:
        self.sorter = BackgroundSorter(resources.atlas, worker)
        self.light = ViewLight(resources)
        self.fog = ViewFog()
        self.tuner = Tuner()
        self.cached: CachedFrame | None = None
        self.render_count = 0
        self.resources = resources
        self._passes = ViewPasses(resources, self.sorter, self.light)
        self._timer = GpuTimer()
        self._scene_colours, self._grid = SceneColours(), GridDepth()
        self._targets: dict[tuple[QualityLevel, Blending], RenderTargets] = {}
        self._compiled: set[tuple[object, ...]] = set()  # kinds of render that have run before
        self._lens_blur: LensBlur | None = None  # of the cached frame
        self._sharp: RenderTargets | None = None  # the cached frame without its blur
        self._inputs: FrameInputs | None = None
        self._changed_at = -REST_SECONDS
        self._has_changed = False  # with the last update
        self._slow_frames = 0  # in a row

    def update(self, inputs: FrameInputs, budget: float | None, blending: str = "AUTO") -> None:
        """Render what `show` will composite, without waiting for a sort.

        `budget` is the seconds that rendering may take in motion, or None to keep full quality.
        `blending` is AUTO or names a `Blending`. Other geometry needs Blender's picture bound.
        """
        inputs, tuner = self.light.follow(inputs), self.tuner
        tuner.budget, tuner.wanted = budget, blending
        self._has_changed = changed = not (self._inputs and inputs.same_as(self._inputs))
        motion = ViewMotion.RESTING if self._is_still_for(REST_SECONDS) else ViewMotion.PAUSED
        self._inputs = inputs
        if changed:
            motion = ViewMotion.MOVING
            self._slow_frames = self._slow_frames + 1 if self._is_still_for(_SLOW_SECONDS) else 0
            self._changed_at = time.perf_counter()
            self._scene_colours.expect(inputs)
        elif self._is_refining_due:
            self._refine()
        self.sorter.advance(inputs.draw_list, inputs.viewpoint.camera, motion)
        if reading := self._timer.take():
            tuner.observe(*reading)
        if self.cached and self.sorter.is_pending and not changed:
            return  # rendering now would only hold up the right order
        if order := self.sorter.order:
            is_resting = motion is ViewMotion.RESTING
            quality = FULL if is_resting else tuner.quality
            self.cached = self._render(inputs, order, quality, is_resting or self._slow_frames > 2)
            if changed:
                tuner.note_render()

    def finish(self, inputs: FrameInputs, blending: str = "AUTO") -> None:
        """As `update`, but in the right order and at full quality, however long that takes."""
        inputs, self.tuner.wanted = self.light.follow(inputs, may_wait=True), blending
        order = self.sorter.finish(inputs.draw_list, inputs.viewpoint.camera)
        self.cached = self._render(inputs, order, FULL, may_wait=False)
        while self._lacks_scene_depth or self._lacks_pixel_light or self._lacks_lens_blur:
            self._refine()

    def show(self, scene: GPUFrameBuffer | None = None, has_sheet: bool = False) -> None:
        """Composite over the active frame buffer. `scene` holds the colours behind an overlay."""
        if self.cached:
            inputs, _order, targets, depth_targets = self.cached[:4]
            self._scene_colours.note_sheet(has_sheet and scene is not None)
            if scene and not self._has_changed and self._scene_colours.is_due:
                picture = self._scene_colours.read(inputs, scene)
                if has_sheet:
                    self.fog.measure(self.resources, targets, inputs, picture)
            is_all_on_sheet = has_sheet and not inputs.occluders.has_untraced_glass
            fog = None if is_all_on_sheet else self.fog.estimate(targets, inputs)
            self._grid.follow(inputs, may_read=self._is_idle and not self._has_changed)
            behind = self._scene_colours.texture, has_sheet, fog, self._grid.texture
            composite(self.resources, targets, depth_targets, inputs, *behind)
        if self._has_changed:
            self._changed_at = time.perf_counter()  # again, since a slow frame is not a rest

    def draw(self, inputs: FrameInputs, budget: float | None, blending: str = "AUTO") -> None:
        self.update(inputs, budget, blending)
        self.show()

    def draw_finished(self, inputs: FrameInputs, blending: str = "AUTO") -> None:
        self.finish(inputs, blending)
        self.show()

    def sheet_writer(self) -> SheetWriter | None:
        """For the splats that `show` will composite, if the view needs a sheet."""
        if not (self.cached and (to_light := self.cached.inputs.params.to_light)):
            return None
        inputs, order, targets = self.cached[:3]
        camera = inputs.viewpoint.camera
        if inputs.viewpoint.aperture:  # the engine blurs a sheet itself
            if not self._sharp:
                self._sharp = RenderTargets(targets.full_size, targets.quality, targets.blending)
                self._passes.fill(self._sharp, inputs, order, camera=camera)
            targets = self._sharp
        return SheetWriter(targets, camera, self.resources.grade_texture(to_light))

    @property
    def quality(self) -> QualityLevel:
        return self.cached.targets.quality if self.cached else FULL

    @property
    def is_settled(self) -> bool:
        """Whether the picture is as good as it will get, and nothing is left to try out."""
        is_waiting = self.sorter.is_pending or self._scene_colours.is_missing or self._can_refine
        return not (is_waiting or self.light.is_pending) and self.quality == FULL

    @property
    def is_final(self) -> bool:
        """Whether the view is still, and its splats are rendered as they will stay."""
        return self._is_idle and not (self._lacks_scene_depth or self._lacks_pixel_light)

    @property
    def wants_redraw(self) -> bool:
        """Whether a redraw now would bring the view nearer to being settled."""
        is_resting = self._is_still_for(REST_SECONDS) and not self.sorter.is_pending
        return (
            self.sorter.has_result
            or self.light.wants_redraw
            or (self.quality != FULL and is_resting)
            or (self._scene_colours.is_missing and self._scene_colours.is_due)
            or self._is_refining_due
        )

    @property
    def _lacks_scene_depth(self) -> bool:
        if not self.cached or self.cached.inputs.viewpoint.aperture:  # which would move it
            return False
        return self.cached.inputs.params.has_other_geometry and not self.cached.scene_depth

    @property
    def _lacks_pixel_light(self) -> bool:
        """Each sample of a lens gets it by itself."""
        if not self.cached or self.cached.has_pixel_light or self.cached.inputs.viewpoint.aperture:
            return False
        return self._passes.needs_pixel_light(self.cached.inputs)

    @property
    def _lacks_lens_blur(self) -> bool:
        is_done = self._lens_blur and self._lens_blur.is_done
        return bool(self.cached and self.cached.inputs.viewpoint.aperture and not is_done)

    @property
    def _can_refine(self) -> bool:
        lacks_any = self._lacks_scene_depth or self._lacks_pixel_light or self._lacks_lens_blur
        return lacks_any or self._grid.is_missing or bool(self.tuner.trial)

    @property
    def _is_idle(self) -> bool:
        is_sorted = not (self.sorter.is_pending or self.light.is_pending)
        return self._is_still_for(STILL_SECONDS) and is_sorted and self.quality == FULL

    @property
    def _is_refining_due(self) -> bool:
        return self._is_idle and self._can_refine

    def _is_still_for(self, seconds: float) -> bool:
        return time.perf_counter() - self._changed_at >= seconds

    def _render(
        self, inputs: FrameInputs, order: SortOrder, quality: QualityLevel, may_wait: bool
    ) -> CachedFrame:
        """Render the splats, unless the cached frame is already as good."""
        last, trial = self.cached, Trial(self.tuner.blending, quality)
        if last and not (inputs.same_as(last.inputs) and order is last.order):
            last = None
        if last and last.targets.blending is not trial.blending:
            last = None
        if last and quality.scale <= last.targets.quality.scale:
            return last
        self._lens_blur = self._sharp = None
        targets = depth_targets = self._targets_for(inputs, trial)
        if _has_coarse_depth(inputs, trial):
            coarse = trial._replace(quality=DEPTH_ONLY)
            depth_targets = last.targets if last else self._targets_for(inputs, coarse)

        needs_depth = inputs.has_geometry_behind_floor and not inputs.viewpoint.aperture
        scene_depth = SceneDepth(inputs) if needs_depth else None

        def render() -> None:
            has_sums = depth_targets is targets
            self._passes.fill(targets, inputs, order, has_sums, scene_depth=scene_depth)
            if depth_targets is not targets and not last:
                self._passes.fill(depth_targets, inputs, order)

        if self._is_first_of_its_kind(inputs, trial):
            render()
        else:
            controller = self.tuner.controller
            is_urgent = controller.needs_timing and quality == controller.quality
            wait = targets.wait if may_wait else None
            self._timer.run(render, wait, trial, is_urgent and bool(self.tuner.budget))
        self.render_count += 1
        return CachedFrame(inputs, order, targets, depth_targets, scene_depth)

    def _refine(self) -> None:
        """Do one of the things that only a still view has time for."""
        assert self.cached
        inputs, order, targets = self.cached[:3]
        if self._lacks_scene_depth:
            self.cached = self.cached._replace(scene_depth=SceneDepth(inputs))
            self._passes.fill(targets, inputs, order, scene_depth=self.cached.scene_depth)
        elif self._lacks_pixel_light:
            self.cached = self.cached._replace(has_pixel_light=True)
            self._passes.light_pixels(targets, inputs, order)
            self.render_count += 1
        elif self._lacks_lens_blur and (aperture := inputs.viewpoint.aperture):
            blur = self._lens_blur or LensBlur(targets, inputs.viewpoint.camera, aperture)
            screen, fill = self.resources.screen, self._passes.fill
            blur.advance(screen, lambda each, eye: fill(each, inputs, order, camera=eye))
            self._lens_blur = blur
            if blur.is_done:
                self.cached = CachedFrame(inputs, order, blur.targets, blur.targets)
        elif self.tuner.trial:
            self._run_trial(self.tuner.trial, inputs, order)

    def _run_trial(self, trial: Trial, inputs: FrameInputs, order: SortOrder) -> None:
        """Time a way to render, on targets that are never shown."""
        size = inputs.viewpoint.width, inputs.viewpoint.height
        targets = RenderTargets(size, trial.quality, trial.blending)

        def render() -> None:
            has_sums = not _has_coarse_depth(inputs, trial)
            self._passes.fill(targets, inputs, order, has_sums, trial.row_step)

        if self._is_first_of_its_kind(inputs, trial):
            render()
        self.tuner.finish_trial(seconds_of(render, targets.wait))

    def _is_first_of_its_kind(self, inputs: FrameInputs, trial: Trial) -> bool:
        """Whether this render may have to compile a program, which would spoil its timing."""
        variant = inputs.occluders.has_see_through, inputs.draw_list.has_debug_display
        kind = (*trial[:2], inputs.params.has_depth, bool(inputs.lighting), *variant)
        is_first = kind not in self._compiled
        self._compiled.add(kind)
        return is_first

    def _targets_for(self, inputs: FrameInputs, trial: Trial) -> RenderTargets:
        """Find or make the targets for a way to render, and drop those that are out of use."""
        size, key = (
            (inputs.viewpoint.width, inputs.viewpoint.height),
            (trial.quality, trial.blending),
        )
        self._targets = {
            kind: targets
            for kind, targets in self._targets.items()
            if targets.quality in (FULL, DEPTH_ONLY, self.tuner.controller.quality)
            and (targets.full_size, targets.blending) == (size, trial.blending)
        }
        if key not in self._targets:
            self._targets[key] = RenderTargets(size, *key)
        return self._targets[key]


def _has_coarse_depth(inputs: FrameInputs, trial: Trial) -> bool:
    """Summing depth adds half to full-size quads, and overlays can do with a coarse sum."""
    needs_exact = inputs.params.has_other_geometry or inputs.occluders.has_see_through
    is_for_overlays = inputs.params.has_overlay_depth and not needs_exact
    return is_for_overlays and trial[:2] == (Blending.QUADS, FULL)
