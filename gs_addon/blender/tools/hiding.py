"""Hides the selected splats, and reveals them again.

They stay in the cloud, marked by `storage.HIDDEN`, so they go wherever Blender takes the capture.
"""

import bpy
import numpy as np
from bpy.props import BoolProperty

from ...core.errors import SplatError
from .. import selection, storage
from ..objects import capture_of, leave_edit_mode
from ..registry import Registry
from ..reporting import reporting
from . import base


class OBJECT_OT_gaussian_splat_hide(base.ForKeys, bpy.types.Operator):
    """Hide the selected splats, in renders and exports too, until they are revealed"""

    bl_idname = "object.gaussian_splat_hide"
    bl_label = "Hide Splats"

    unselected: BoolProperty(
        name="Unselected", description="Hide all other splats instead", options={"SKIP_SAVE"}
    )

    @reporting
    def execute(self, context: bpy.types.Context) -> set[str]:
        obj = capture_of(context)
        leave_edit_mode()
        hidden = storage.hidden_rows(obj.data)
        shown = np.ones(len(obj.data.points), bool) if hidden is None else ~hidden
        mask = shown & (base.selected(obj) != self.unselected)
        if not (mask.any() and (shown & ~mask).any()):
            raise SplatError("That would hide all the splats or none")
        storage.set_hidden(obj.data, np.flatnonzero(mask), True)
        selection.put(obj, shown & ~mask & self.unselected)
        self.report({"INFO"}, f"Hid {np.count_nonzero(mask):,} splats")
        return {"FINISHED"}


class OBJECT_OT_gaussian_splat_reveal(base.ForKeys, bpy.types.Operator):
    """Bring back the hidden splats, and select them"""

    bl_idname = "object.gaussian_splat_reveal"
    bl_label = "Show Hidden Splats"
    lacking = "No splats are hidden"

    @classmethod
    def has_work(cls, obj: bpy.types.Object) -> bool:
        return storage.hidden_rows(obj.data) is not None

    @reporting
    def execute(self, context: bpy.types.Context) -> set[str]:
        obj = capture_of(context)
        leave_edit_mode()
        hidden = storage.hidden_rows(obj.data)
        assert hidden is not None
        storage.set_hidden(obj.data, np.flatnonzero(hidden), False)
        selection.put(obj, hidden)
        return {"FINISHED"}


def register(registry: Registry) -> None:
    registry.add_classes(OBJECT_OT_gaussian_splat_hide, OBJECT_OT_gaussian_splat_reveal)
