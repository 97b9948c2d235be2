"""Bake to Splats."""

from __future__ import annotations

from typing import TYPE_CHECKING

import bpy
import numpy as np
from bpy.props import BoolProperty, EnumProperty, FloatProperty, IntProperty

from ...core import feedback
from ...core.errors import SplatError
from ...core.splats import Splats
from .. import cloud
from ..reporting import reporting
from .background import BackgroundFit, running
from .growing import GrowingCapture

if TYPE_CHECKING:
    from ...fit import Watch

_RENDER_SHARE = 0.4  # of the progress bar
_MAX_PIXELS = 1 << 31  # in all views together, each of four bytes


class OBJECT_OT_gaussian_splat_bake(BackgroundFit, bpy.types.Operator):
    """Render the selected objects from many sides, and fit splats that look the same"""

    bl_idname = "object.gaussian_splat_bake"
    bl_label = "Bake to Splats"
    bl_options = {"UNDO"}

    coverage: EnumProperty(
        name="Seen From",
        description="Where the result will be looked at from",
        items=[
            ("AROUND", "All Around", "Every side of the objects"),
            ("ABOVE", "Above", "Every side but from below, for things that stand on the ground"),
            ("INSIDE", "Inside", "Near the 3D cursor and looking every way, for rooms"),
        ],
    )
    radius: FloatProperty(
        name="Radius",
        description="How far from the 3D cursor the cameras may stand. Keep it clear of objects",
        default=1,
        min=0.001,
        subtype="DISTANCE",
    )
    views: IntProperty(
        name="Views",
        description="Number of pictures to render. Shiny objects need more",
        default=80,
        min=4,
        soft_max=400,
        max=2000,
    )
    resolution: IntProperty(
        name="Resolution",
        description="Width and height of each picture",
        default=400,
        min=16,
        soft_max=1024,
        max=4096,
        subtype="PIXEL",
    )
    samples: IntProperty(
        name="Samples",
        description="Render samples for each picture, in Cycles and EEVEE",
        default=16,
        min=1,
        soft_max=1024,
    )
    steps: IntProperty(
        name="Steps",
        description="Number of fitting steps. More take longer and give finer detail",
        default=7000,
        min=1,
        soft_max=30_000,
    )
    max_splats: IntProperty(
        name="Max Splats",
        description="The result never has more splats than this",
        default=100_000,
        min=16,
        soft_max=1_000_000,
    )
    degree: IntProperty(
        name="Harmonics Degree",
        description="Detail of color that changes with the view, such as gloss. 0 is smallest",
        default=3,
        min=0,
        max=3,
    )
    antialiased: BoolProperty(
        name="Anti-Aliased",
        description="Fit with the Mip filter. Turn off for viewers that only have the classic one",
        default=True,
    )
    hide_originals: BoolProperty(
        name="Hide Originals",
        description="Hide the baked objects in the viewport and in renders, or they cut the splats",
        default=True,
    )

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("A fit is running" if running else "Select objects in Object Mode")
        return not running and context.mode == "OBJECT" and bool(context.selected_objects)

    def invoke(self, context: bpy.types.Context, _event: bpy.types.Event) -> set[str]:
        return context.window_manager.invoke_props_dialog(self, confirm_text="Bake")

    def draw(self, _context: bpy.types.Context) -> None:
        layout = self.layout
        layout.use_property_split, layout.use_property_decorate = True, False
        layout.prop(self, "coverage")
        if self.coverage == "INSIDE":
            layout.prop(self, "radius")
        for group in (
            "views resolution samples",
            "steps max_splats degree",
            "antialiased hide_originals",
        ):
            column = layout.column(align=True)
            for name in group.split():
                column.prop(self, name)

    @reporting
    def execute(self, context: bpy.types.Context) -> set[str]:
        from ... import fit
        from . import subject
        from .training_views import TrainingViewRenderer

        if self.views * self.resolution**2 > _MAX_PIXELS:
            raise SplatError("The pictures would take over 8 GB. Lower Views or Resolution")
        objects, points = subject.enclosing_points(context, context.selected_objects)
        if self.coverage == "INSIDE":
            cursor = np.array(context.scene.cursor.location)
            cameras = subject.cameras_inside(
                points, self.views, self.resolution, cursor, self.radius
            )
        else:
            from_below = self.coverage == "AROUND"
            cameras = subject.cameras_around(points, self.views, self.resolution, from_below)
        self._centre = centre = (points.min(axis=0) + points.max(axis=0)) / 2
        name = f"{(context.object if context.object in objects else objects[0]).name} Splats"
        self._result = GrowingCapture(name, context.scene)
        self._originals = {obj.session_uid for obj in objects}
        # A start on the surfaces has no floaters, and Esc must not find the splats faded.
        settings = fit.Settings(
            self.steps, self.max_splats, self.degree, self.antialiased, opacity_resets=False
        )
        views = TrainingViewRenderer(context, objects, cameras, self.samples)

        def work(watch: Watch | None) -> Splats:
            with fit.Device() as device:
                with feedback.subtask(0, _RENDER_SHARE):
                    renders = views.render()
                    targets, start = fit.from_renders(renders, len(cameras), centre, settings)
                with feedback.subtask(_RENDER_SHARE, 1):
                    trainer = fit.Trainer(start, targets, settings, backend=device.backend())
                    return trainer.run(watch)

        return self.start(context, work)

    def show(self, context: bpy.types.Context, splats: Splats) -> None:
        self._result.show(context, splats, self._set_up)

    def _set_up(
        self, context: bpy.types.Context, scene: bpy.types.Scene, baked: bpy.types.Object
    ) -> None:
        baked.location, baked[cloud.UP_AXIS] = self._centre, "Z"
        layer = context.view_layer if scene == context.scene else scene.view_layers[0]
        layer.update()
        for obj in list(layer.objects):
            if obj.session_uid in self._originals:
                obj.select_set(False, view_layer=layer)
                if self.hide_originals:
                    obj.hide_set(True, view_layer=layer)
                    obj.hide_render = True
        if context.mode == "OBJECT":
            baked.select_set(True, view_layer=layer)
            layer.objects.active = baked
