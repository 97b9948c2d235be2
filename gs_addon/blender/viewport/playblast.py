"""Viewport renders with splats. Blender's own call no draw handler, so they leave splats out."""

from __future__ import annotations

import tempfile
from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import bpy
from bpy.props import BoolProperty

from ...core.errors import SplatError
from ..registry import Registry
from ..reporting import reporting
from . import handlers

if TYPE_CHECKING:
    from ...core.arrays import Array

IMAGE_NAME = "Viewport Render"


class VIEW3D_OT_gaussian_splat_playblast(bpy.types.Operator):
    bl_idname = "view3d.gaussian_splat_playblast"
    bl_label = "Viewport Render with Splats"

    animation: BoolProperty(
        name="Animation",
        description="Render the frame range, and not only this frame",
        options={"SKIP_SAVE"},
    )

    @classmethod
    def description(
        cls, _context: bpy.types.Context, properties: bpy.types.OperatorProperties
    ) -> str:
        if properties.animation:
            return "Render the frame range as this viewport shows it, to the scene's output"
        return "Take a snapshot of this viewport at the render size"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return context.area is not None and context.area.type == "VIEW_3D"

    @reporting
    def execute(self, context: bpy.types.Context) -> set[str]:
        from .offscreen import OffscreenRenderer

        if self.animation:
            for _ in _animate(context):
                pass
        else:
            with closing(OffscreenRenderer(context)) as offscreen:
                _show(context, _store(offscreen.render(context)))
        return {"FINISHED"}

    def invoke(self, context: bpy.types.Context, _event: bpy.types.Event) -> set[str]:
        if not self.animation:
            return self.execute(context)
        self._frames = _animate(context)
        self._timer = context.window_manager.event_timer_add(0.001, window=context.window)
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        try:
            if event.type == "TIMER":
                context.workspace.status_text_set(f"Frame {next(self._frames)}. Esc to stop")
            if event.type != "ESC":
                return {"RUNNING_MODAL"}
        except StopIteration:
            self.report({"INFO"}, f"Saved to {context.scene.render.filepath}")
        except (SplatError, RuntimeError) as error:
            self.report({"ERROR"}, str(error))
        self.cancel(context)
        return {"FINISHED"}

    def cancel(self, context: bpy.types.Context) -> None:
        self._frames.close()
        context.window_manager.event_timer_remove(self._timer)
        context.workspace.status_text_set(None)


def _store(pixels: Array) -> bpy.types.Image:
    """Put (height, width, 4) pixels, top row first, into the Viewport Render image."""
    height, width = pixels.shape[:2]
    image = bpy.data.images.get(IMAGE_NAME)
    if image is None or image.source != "GENERATED" or image.packed_file:
        image = bpy.data.images.new(IMAGE_NAME, width, height, alpha=True)
    image.generated_width, image.generated_height = width, height
    image.pixels.foreach_set(pixels[::-1].ravel())
    image.update()
    return image


def _show(context: bpy.types.Context, image: bpy.types.Image) -> None:
    if bpy.app.background:
        return
    bpy.ops.render.view_show("INVOKE_DEFAULT")
    for window in context.window_manager.windows:
        for space in (area.spaces.active for area in window.screen.areas):
            if not isinstance(space, bpy.types.SpaceImageEditor):
                continue
            if space.image and space.image.type == "RENDER_RESULT":
                space.image = image


def _animate(context: bpy.types.Context) -> Generator[int, None, None]:
    """Draw the frame range, yielding each frame's number, and save the frames at the end."""
    from ...formats import images
    from .offscreen import OffscreenRenderer

    scene, offscreen = context.scene, OffscreenRenderer(context)
    preview = (scene.frame_preview_start, scene.frame_preview_end)
    first, last = preview if scene.use_preview_range else (scene.frame_start, scene.frame_end)
    current, paths = scene.frame_current, list[Path]()
    with tempfile.TemporaryDirectory(dir=bpy.app.tempdir) as folder:
        try:
            for frame in range(first, last + 1, scene.frame_step):
                scene.frame_set(frame)
                path = Path(folder) / f"{frame - first:06}.png"
                images.write(path, offscreen.render(bpy.context))
                paths += [path] * scene.frame_step
                yield frame
        finally:
            offscreen.close()
            scene.frame_set(current)
        _save_as_output(scene, paths, first, last)


def _save_as_output(scene: bpy.types.Scene, paths: list[Path], first: int, last: int) -> None:
    """Write pictures with the scene's output settings and sound, through a copy's sequencer."""
    output = scene.copy()
    try:
        for obj in list(output.collection.objects):
            output.collection.objects.unlink(obj)
        for child in list(output.collection.children):
            output.collection.children.unlink(child)
        output.animation_data_clear()
        output.frame_start, output.frame_end = first, last
        render, view = output.render, output.view_settings
        render.use_sequencer, render.use_compositing, render.use_border = True, False, False
        render.use_multiview, render.dither_intensity = False, 0
        # The pictures hold display values already.
        view.view_transform, view.look, view.exposure, view.gamma = "Standard", "None", 0, 1
        view.use_curve_mapping = view.use_white_balance = False
        strips = (output.sequence_editor or output.sequence_editor_create()).strips
        channel = 1 + max((strip.channel for strip in strips), default=0)
        strip = strips.new_image("Viewport", str(paths[0]), channel, first)
        strip.blend_type = "REPLACE"
        for path in paths[1:]:
            strip.elements.append(path.name)
        bpy.ops.render.render(animation=True, scene=output.name)
    finally:
        bpy.data.scenes.remove(output)


def _draw_in_view_menu(menu: bpy.types.Menu, _context: bpy.types.Context) -> None:
    if handlers.session:
        name = VIEW3D_OT_gaussian_splat_playblast.bl_idname
        menu.layout.separator()
        menu.layout.operator(name, text="Viewport Render Image with Splats", icon="RENDER_STILL")
        menu.layout.operator(
            name, text="Viewport Render Animation with Splats", icon="RENDER_ANIMATION"
        ).animation = True


def register(registry: Registry) -> None:
    registry.add_classes(VIEW3D_OT_gaussian_splat_playblast)
    registry.add_menu_entries(bpy.types.VIEW3D_MT_view, _draw_in_view_menu)
