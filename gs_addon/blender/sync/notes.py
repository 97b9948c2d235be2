"""Plain copies of what a capture's object stores, which outlive the object when it is joined."""

from dataclasses import dataclass, field
from typing import Any

import bpy
import numpy as np

from ...core.arrays import Array, subsample
from ...core.instance import GRADE
from .. import attributes, compat, fade, sequence, storage
from ..objects import animates, world_matrix
from ..settings import GaussianSplatCrop

# Controls that can be baked into splats, in groups that can only be baked together.
CONTROL_GROUPS = (("opacity", "even_fade", "fade_layers"), ("size",), ("degree",), GRADE)
_CONTROLS = ("renderer", "filter", *(name for group in CONTROL_GROUPS for name in group))
_CROP_SETTINGS = ("shape", "keep", "softness", "enabled", "after_modifiers", "is_own", "offset")
_SAMPLES = 64


def _values(owner: bpy.types.PropertyGroup, names: tuple[str, ...]) -> dict[str, Any]:
    values = {name: getattr(owner, name) for name in names}
    return {name: _plain(value) for name, value in values.items()}


def _plain(value: Any) -> Any:
    if isinstance(value, bpy.types.bpy_prop_array):
        return tuple(value)
    return value.copy() if hasattr(value, "copy") else value


def _moves(crop: GaussianSplatCrop) -> bool:
    animation = crop.object.animation_data
    return bool(animation and (animation.action or animation.drivers))


@dataclass(eq=False)
class Note:
    """A capture as it was after the last update."""

    owner: int  # session ID of the object
    data: int  # and of its cloud
    count: int
    cloud_id: int
    positions: Array  # (k, 3) a sample
    is_native: bool
    name: str = ""
    to_world: Array = field(default_factory=lambda: np.eye(4))
    modifier_count: int = 0
    controls: dict[str, Any] = field(default_factory=dict)
    crops: list[tuple[int, dict[str, Any]]] = field(default_factory=list)  # by their objects' IDs
    is_animated: bool = False  # in its controls or crops
    action: tuple[int, str] | None = None  # its session ID, and the slot's identifier
    sequence: dict[str, Any] | None = None

    @classmethod
    def of(cls, obj: bpy.types.Object) -> "Note":
        """Of an original object whose cloud is at rest."""
        data = obj.data
        positions = subsample(attributes.view(data, storage.REST), _SAMPLES).copy()
        ids = obj.session_uid, data.session_uid
        note = cls(
            *ids, len(data.points), storage.cloud_id(data), positions, compat.is_native(data)
        )
        note.sequence = sequence.settings_of(obj)
        note.refresh(obj)
        return note

    def refresh(self, obj: bpy.types.Object) -> None:
        """Take in all that can change without a change of the cloud."""
        settings = obj.gaussian_splat
        self.name, self.to_world = obj.name, np.array(world_matrix(obj))
        self.modifier_count, self.controls = len(obj.modifiers), _values(settings, _CONTROLS)
        if not fade.is_fading(obj):
            self.controls["fade_layers"] = 0  # so that captures which differ in no more agree
        crops = [crop for crop in settings.crops if crop.object]
        self.is_animated = animates(obj, "gaussian_splat.") or any(map(_moves, crops))
        slot = obj.animation_data and obj.animation_data.action_slot
        self.action = (slot.id_data.session_uid, slot.identifier) if slot else None
        self.crops = [(crop.object.session_uid, _values(crop, _CROP_SETTINGS)) for crop in crops]
