"""The helper scenes' render engine."""

from itertools import product

import bpy
import numpy as np

from ...core import feedback
from ...core.errors import SplatError
from ..registry import Registry
from . import cameras, failure, helper, job, result_file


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
        if current.wants_blanks:
            current.blanks[source] = self.get_result()
        else:
            current.blanks.pop(source, None)
            fill(self.get_result(), current, source, layer)


def fill(
    result: bpy.types.RenderResult, current: job.Job, source: bpy.types.Scene, layer: str
) -> None:
    """Draw a view layer's splats into its helper's result."""
    if current.error:
        raise current.error
    key = source, layer
    take = current.frame.takes.get(key)
    needs_depth = current.wanted[key] & {helper.DEPTH, helper.MERGED_DEPTH} if take else False
    if not (take and (take.has_splats or needs_depth)):  # the blank result is the right one
        return
    from ...raster.film.sorter import Sorter
    from . import frame

    views = cameras.view_names(source.render)
    if (key, views[0]) not in current.frame.passes:
        _read_passes(current, source, views)
    render = current.scene.render
    left, top, width, height = cameras.border_of(render)
    # Unless the picture is cropped, Blender's results are larger than what was rendered.
    is_padded = render.use_border and not render.use_crop_to_border
    border = np.s_[top : top + height, left : left + width]
    for index, view in enumerate(views):
        with feedback.stage(index / len(views), (index + 1) / len(views)):
            passes = current.frame.passes.pop((key, view))
            if is_padded:
                passes = {name: image[border].copy() for name, image in passes.items()}
            sorter = current.sorters.setdefault((key, view), Sorter())
            images = frame.draw(take, view, passes, current.wanted[key], sorter)
        for name, image in images.items():
            if (width, height) != (result.resolution_x, result.resolution_y):
                size = result.resolution_y, result.resolution_x, image.shape[2]
                whole = np.zeros(size, np.float32)
                whole[border] = image
                image = whole
            if target := result.layers[layer].passes.find_by_name(name, view):
                target.rect.foreach_set(np.ascontiguousarray(image[::-1]).ravel())


def _read_passes(current: job.Job, source: bpy.types.Scene, views: list[str]) -> None:
    """Of all the scene's layers at once, because Blender can only save them all."""
    twins = current.frame.twins
    layers = [layer for scene, layer in current.frame.takes if scene == source]
    names = layers + [twin for (scene, _), twin in twins.items() if scene == source]
    found = result_file.read(source, current.slot, list(product(names, views)))
    for layer, view in product(layers, views):
        passes = current.frame.passes[(source, layer), view] = found[layer, view]
        if twin := twins.get((source, layer)):
            passes["meshes"] = found[twin, view]["rgba"]


def register(registry: Registry) -> None:
    registry.add_classes(GaussianSplatEngine)
