"""Draws a viewport with its splats off screen, at the render size."""

import bpy
import gpu
import numpy as np
from mathutils import Matrix

from ...core.arrays import Array
from ...draw.frame_inputs import FrameInputs, Viewpoint
from ...draw.renderer import ViewportRenderer
from ...draw.targets import read_pixels
from ..stand_ins import viewport as stand_ins
from . import handlers, shading, sheets
from .plain_volumes import PlainVolumes


class OffscreenRenderer:
    def __init__(self, context: bpy.types.Context) -> None:
        render = context.scene.render
        self.size = [
            max(1, side * render.resolution_percentage // 100)
            for side in (render.resolution_x, render.resolution_y)
        ]
        self._scene_id = context.scene.session_uid
        self._sheet_kind: stand_ins.SheetKind | None = None
        self._volumes = PlainVolumes()
        self._session = handlers.open_session()
        self.renderer = ViewportRenderer(self._session.resources, self._session.worker)

    def render(self, context: bpy.types.Context) -> Array:
        """Draw (height, width, 4) display values with straight alpha, top row first."""
        depsgraph, space = context.evaluated_depsgraph_get(), context.space_data
        region = context.region if context.region.type == "WINDOW" else context.area.regions[-1]
        viewpoint = self._viewpoint(context, region.data or space.region_3d, depsgraph)
        stand_ins.finish(context)
        depsgraph = context.evaluated_depsgraph_get()
        inputs = self._session.scene_cache(depsgraph).frame_inputs(
            depsgraph, space, viewpoint, is_overlay=False
        )
        target = gpu.types.GPUOffScreen(*self.size)
        blending = context.scene.gaussian_splat_view.blending
        try:
            has_sheet = self._fill_sheet(inputs, blending)
            if inputs.params.has_plain_volumes:
                self._volumes.draw(context, region, inputs, self.renderer.fog)
            target.draw_view3d(
                context.scene,
                context.view_layer,
                space,
                region,
                Matrix(viewpoint.view),
                Matrix(viewpoint.projection),
                do_color_management=True,
                draw_background=not context.scene.render.film_transparent,
            )
            with target.bind():
                if has_sheet:
                    self.renderer.show(has_sheet=True)
                elif inputs.draw_list.count:
                    self.renderer.draw_finished(inputs, blending)
                pixels = read_pixels(gpu.state.active_framebuffer_get(), *self.size)[::-1]
        finally:
            target.free()
            if sheet := stand_ins.sheet_of(self._scene_id, self, self._sheet_kind):
                sheet.hide()
        pixels[..., :3] /= np.where(pixels[..., 3:] > 0, pixels[..., 3:], 1)
        return pixels

    def close(self) -> None:
        stand_ins.provide_sheet(self._scene_id, self, None)
        if bpy.app.background:  # where no timer will
            stand_ins.remove_all()

    def _fill_sheet(self, inputs: FrameInputs, blending: str) -> bool:
        """Render the splats onto a sheet, if EEVEE needs one."""
        if not (inputs.params.is_eevee and inputs.params.to_light and inputs.draw_list.count):
            return False
        self._sheet_kind = (self.size[0], self.size[1]), sheets.is_live(inputs)
        if not (sheet := stand_ins.provide_sheet(self._scene_id, self, self._sheet_kind)):
            return False
        bpy.context.evaluated_depsgraph_get()  # evaluating a new image drops its texture
        self.renderer.finish(inputs, blending)
        writer = self.renderer.sheet_writer()
        assert writer
        if sheets.is_live(inputs):
            writer.write([gpu.texture.from_image(image) for image in sheet.images])
        else:
            sheet.upload(writer.read(sheet.sizes))
        return True

    def _viewpoint(
        self,
        context: bpy.types.Context,
        view: bpy.types.RegionView3D,
        depsgraph: bpy.types.Depsgraph,
    ) -> Viewpoint:
        (width, height), render, space = self.size, context.scene.render, context.space_data
        camera = space.camera if space.use_local_camera else context.scene.camera
        if view.view_perspective == "CAMERA" and camera:
            camera = camera.evaluated_get(depsgraph)
            projection = camera.calc_matrix_camera(
                depsgraph,
                x=width,
                y=height,
                scale_x=render.pixel_aspect_x,
                scale_y=render.pixel_aspect_y,
            )
            pose = camera.matrix_world.normalized().inverted_safe()
            aperture = shading.aperture_in(space, view, depsgraph)
            return Viewpoint(np.array(pose), np.array(projection), width, height, aperture)
        # As in Blender's own viewport render, the longer side keeps its field of view.
        projection = np.array(view.window_matrix)
        focal = min(projection[0, 0], projection[1, 1]) * max(width, height)
        projection[0, 0], projection[1, 1] = focal / width, focal / height
        return Viewpoint(np.array(view.view_matrix), projection, width, height)
