"""The helper scenes' render engine."""

import bpy
import numpy as np

from ...core import feedback
from ...core.errors import SplatError
from ..registry import Registry
from . import cache_file, cameras, coverage, failure, helper, job


class _CancelledError(Exception):
    pass


class GaussianSplatEngine(bpy.types.RenderEngine):
    bl_idname = helper.ENGINE
    bl_label = "Gaussian Splats (Internal)"

    def update_render_passes(self, scene: bpy.types.Scene, layer: bpy.types.ViewLayer) -> None:
        self.register_pass(scene, layer, "Combined", 4, "RGBA", "COLOR")
        for name, (channels, kind) in helper.passes(scene).items():
            self.register_pass(scene, layer, name, len(channels), channels, kind)

    def render(self, depsgraph: bpy.types.Depsgraph) -> None:
        try:
            with feedback.listening(progress=self._progress):
                self._render_layer(depsgraph.scene, depsgraph.view_layer.name)
        except _CancelledError:
            pass
        except Exception as error:  # noqa: BLE001
            if job.current() and helper.source_of(depsgraph.scene):
                failure.report(error)
                failure.stop_render()
            else:
                self.report({"ERROR"}, str(error))

    def _progress(self, done: float) -> None:
        if self.test_break():
            raise _CancelledError
        self.update_progress(done)
        self.update_stats("", f"Gaussian splats, {done:.0%}")

    def _render_layer(self, scene: bpy.types.Scene, layer: str) -> None:
        source, current = helper.source_of(scene), job.current()
        if current and not source:  # the scene of `failure.stop_render`
            raise SplatError("The render was stopped, because its splats failed")
        if not (source and current):
            raise SplatError("The Gaussian Splats engine only serves the compositor")
        for name, (channels, _) in helper.passes(scene).items():
            if name in current.wanted.get((source, layer), ()):
                self.add_pass(name, len(channels), channels, layer=layer)
        self.end_result(self.begin_result(0, 0, 1, 1, layer=layer))  # which allocates the passes
        if current.wants_blank_results:
            current.blank_results[source] = self.get_result()
        else:
            current.blank_results.pop(source, None)
            fill(self.get_result(), current, source, layer)


def fill(
    result: bpy.types.RenderResult, current: job.Job, source: bpy.types.Scene, layer: str
) -> None:
    """Draw a view layer's splats into a helper's result."""
    if current.error:
        raise current.error
    take = current.takes.get((source, layer))
    if not take:  # that layer was not rendered
        return
    from ...raster.film.sorter import Sorter
    from . import frame

    views = cameras.view_names(source.render)
    left, top, _, _ = cameras.border_of(current.scene.render)
    for index, view in enumerate(views):
        with feedback.stage(index / len(views), (index + 1) / len(views)):
            cached = cache_file.read(current.folder, source.name, layer, view)
            if twin := coverage.twin_of(source, layer):
                again = cache_file.read(current.folder, source.name, twin, view)
                cached |= {"meshes": again["rgba"]} if again else {}  # not under Single Layer
            sorter = current.sorters.setdefault((source, layer, view), Sorter())
            images = frame.draw(take, view, cached, current.wanted[source, layer], sorter)
        for name, image in images.items():
            height, width, channels = image.shape
            if (width, height) != (result.resolution_x, result.resolution_y):
                whole = np.zeros((result.resolution_y, result.resolution_x, channels), np.float32)
                whole[top : top + height, left : left + width] = image
                image = whole
            if target := result.layers[layer].passes.find_by_name(name, view):
                target.rect.foreach_set(np.ascontiguousarray(image[::-1]).ravel())


def register(registry: Registry) -> None:
    registry.add_classes(GaussianSplatEngine)
