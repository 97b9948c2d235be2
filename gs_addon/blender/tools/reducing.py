"""Reduces a capture, and refits it if that is asked for."""

import zlib
from dataclasses import replace

import bpy
import numpy as np
from bpy.props import BoolProperty, IntProperty

from ...core import axes, feedback
from ...core.constants import MAX_DEGREE
from ...core.errors import SplatError
from ...core.splats import Splats
from ...core.transform import join
from .. import attributes, cloud, storage
from ..bake.background import BackgroundFit
from ..objects import capture_of, find_again
from ..registry import Registry
from ..reporting import reporting
from . import base


def _state_of(obj: bpy.types.Object) -> tuple[int, ...]:
    """Changes when the user edits the splats."""
    names = ("position", storage.BASE) if storage.holds_splats(obj.data) else ()
    return tuple(zlib.crc32(attributes.view(obj.data, name).data) for name in names)


class OBJECT_OT_gaussian_splat_reduce(base.Tool, BackgroundFit, bpy.types.Operator):
    """Merge the splats that matter least to the picture, and lower the harmonics degree"""

    bl_idname = "object.gaussian_splat_reduce"
    bl_label = "Reduce Splats"
    bl_options = {"UNDO"}  # too slow to repeat at each step of a slider
    changes_splats = True

    count: IntProperty(
        name="Splats",
        description="How many splats to keep. It starts at a quarter",
        min=0,
        options={"SKIP_SAVE"},
    )
    degree: IntProperty(
        name="Harmonics Degree",
        description="Highest band of view-dependent color to keep",
        default=MAX_DEGREE,
        min=0,
        max=MAX_DEGREE,
        options={"SKIP_SAVE"},
    )
    refit: BoolProperty(
        name="Refit",
        description="Then fit the result to pictures of the original, in the background. "
        "This looks better and takes a minute or more",
    )

    def _suggest(self, data: bpy.types.PointCloud) -> None:
        if not self.properties.is_property_set("count"):
            hidden = storage.hidden_rows(data)
            self.count = max(1, (len(data.points) if hidden is None else int((~hidden).sum())) // 4)
        self.degree = min(self.degree, round(storage.coefficient_count(data) ** 0.5) - 1)

    def invoke(self, context: bpy.types.Context, _event: bpy.types.Event) -> set[str]:
        self._suggest(capture_of(context).data)
        return context.window_manager.invoke_props_dialog(self, confirm_text="Reduce")

    @reporting
    def execute(self, context: bpy.types.Context) -> set[str]:
        from ...edit.reduce import reduced

        obj = capture_of(context)
        self._suggest(obj.data)
        upward = axes.nearest(np.array(obj.matrix_world)[2, :3])  # Refit looks from above
        original, hidden = cloud.shown_and_hidden(replace(cloud.splats_of(obj), up_axis=upward))
        self._hidden = [each.up_to_degree(self.degree) for each in hidden]
        if self.count >= len(original) and self.degree == original.degree:
            raise SplatError(f"The capture has no more splats than that: {len(original):,}")
        with feedback.subtask(0, 0.95):
            smaller = reduced(original.up_to_degree(self.degree), self.count)
        with feedback.subtask(0.95, 1):
            base.rewrite(obj, join([smaller, *self._hidden]))
        self.report({"INFO"}, f"Reduced {len(original):,} splats to {len(smaller):,}")
        if not self.refit:
            return {"FINISHED"}
        from ...fit import refit

        self._target, self._written = obj.session_uid, _state_of(obj)
        return self.start(context, lambda watch: refit(smaller, original, watch=watch))

    def show(self, _context: bpy.types.Context, splats: Splats) -> None:
        obj = find_again(bpy.data.objects, self._target)
        if obj is None or _state_of(obj) != self._written:
            raise SplatError("The capture was changed meanwhile, so Refit has stopped")
        cloud.replace_splats(obj, join([splats, *self._hidden]))
        self._written = _state_of(obj)


def register(registry: Registry) -> None:
    registry.add_classes(OBJECT_OT_gaussian_splat_reduce)
