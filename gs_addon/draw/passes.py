"""Renders a view's splats into targets, with the order and the light that the view has so far."""

from dataclasses import dataclass

from ..core.camera import Camera
from .frame_inputs import FrameInputs
from .light import pixels
from .light.view import ViewLight
from .projection import Projection
from .quality import FULL, QualityLevel
from .resources import GpuResources
from .scene_depth import SceneDepth
from .sorter import BackgroundSorter, SortOrder
from .targets import RenderTargets


@dataclass(frozen=True)
class ViewPasses:
    resources: GpuResources
    sorter: BackgroundSorter
    light: ViewLight

    def fill(
        self,
        targets: RenderTargets,
        inputs: FrameInputs,
        order: SortOrder,
        has_sums: bool = True,
        row_step: int = 1,
        scene_depth: SceneDepth | None = None,
        camera: Camera | None = None,
    ) -> None:
        """Render into targets. `camera` is a point of the lens, to use in place of the whole."""
        projection = self._projection(inputs, order, targets.quality, camera)
        has_sums &= inputs.params.has_depth
        self.resources.render(
            projection, inputs.occluders, targets, has_sums, row_step, scene_depth
        )
        if camera and targets.quality == FULL:
            self.light_pixels(targets, inputs, order, camera)

    def needs_pixel_light(self, inputs: FrameInputs) -> bool:
        return pixels.is_needed(self.light.binding_of(inputs.draw_list))

    def light_pixels(
        self,
        targets: RenderTargets,
        inputs: FrameInputs,
        order: SortOrder,
        camera: Camera | None = None,
    ) -> None:
        """Sharpen the shadows on large splats, in targets that were filled at full quality."""
        projection = self._projection(inputs, order, FULL, camera)
        binding = self.light.binding_of(projection.draw_list)
        if binding and pixels.is_needed(binding):
            pixels.light_pixels(binding, projection, targets)

    def _projection(
        self, inputs: FrameInputs, order: SortOrder, quality: QualityLevel, camera: Camera | None
    ) -> Projection:
        # Until new clouds are sorted, the old ones stay on show.
        is_sorted = inputs.draw_list.clouds == order.draw_list.clouds
        draw_list = inputs.draw_list if is_sorted else order.draw_list
        return Projection(
            draw_list,
            order.pages,
            camera or inputs.viewpoint.camera,
            quality,
            None if camera else inputs.viewpoint.aperture,
            is_stale=not self.sorter.is_exact,
            lighting=self.light.binding_of(draw_list),
        )
