"""The objects of the sheets that stand in for captures. `compositing.sheet` makes the arrays."""

from collections.abc import Hashable, Mapping
from itertools import combinations
from typing import TYPE_CHECKING, Any, NamedTuple

import bpy
import numpy as np
from mathutils import Matrix

from ...compositing import cryptomatte
from ...compositing.snapshot import SHEET_INDEX, SHEET_LIGHT, SPECULAR_RAYS, Identity
from ...core.arrays import Array
from ...core.camera import Camera
from . import shaders, store
from .kinds import SheetKind

if TYPE_CHECKING:
    from ...compositing.probes import Probe
    from ...compositing.sheet import Sheet

_NAME = "Gaussian Splat Sheet"


class Place(NamedTuple):
    kind: SheetKind
    view: str  # or the number of a probe


class _Slot:
    """The picture and the material of one sheet, and an object for each of its parts."""

    def __init__(self, owner: store.Store, kind: SheetKind) -> None:
        self._store, self._kind = owner, kind
        options = {"alpha": True, "float_buffer": True, "is_data": True}
        self.image = owner.new("images", _NAME, 1, 1, **options)
        self.image.alpha_mode = "CHANNEL_PACKED"
        self.material = shaders.new_material(owner)
        self.settings: Hashable = None  # that its material was made for
        self._sheet: Sheet | None = None
        self._speck: bpy.types.Object | None = None
        self.objects: dict[Any, bpy.types.Object] = {}

    def _add_object(self, identity: Identity | None) -> None:
        obj = self._store.new_object(cryptomatte.alias_of(identity.name) if identity else _NAME)
        store.set_material(obj, self.material)
        if self._kind == SheetKind.SEE_THROUGH:
            obj.lightgroup, obj.pass_index = SHEET_LIGHT, SHEET_INDEX
        if identity and identity.asset != identity.name:
            obj.parent = self._store.parent_named(cryptomatte.alias_of(identity.asset))
        self.objects[identity] = obj
        if self._kind in {SheetKind.SEE_THROUGH, SheetKind.FOR_GLASS, SheetKind.REFLECTED}:
            self._speck = self._store.new_object(_NAME, mesh=obj.data)
            self._speck.scale = (store.SPECK,) * 3
            store.set_rays(self._speck, {"diffuse"})

    def show(self, sheet: "Sheet | None", moves: Mapping[Identity, Array]) -> None:
        parts: dict[Any, Array] = {**sheet.parts} if sheet else {}
        if sheet and not parts:
            parts[None] = sheet.faces
        for identity in parts.keys() - self.objects.keys():
            self._add_object(identity)
        for identity, obj in self.objects.items():
            self._store.set_shown(obj, identity in parts)
        if self._speck:
            self._store.set_shown(self._speck, bool(sheet))
        if not sheet:
            return
        rays = {"transmission" if self._kind == SheetKind.FOR_GLASS else "camera"}
        for identity, faces in parts.items():
            obj = self.objects[identity]
            store.set_rays(obj, SPECULAR_RAYS if sheet.probe else rays)
            if not (self._sheet and sheet.vertices is self._sheet.vertices):
                store.fill_mesh(obj.data, *sheet.quads(faces))
            to_world = moves.get(identity, np.eye(4)) @ np.linalg.inv(sheet.camera.world_to_view)
            store.assign(obj, matrix_world=Matrix(to_world.tolist()))
        if sheet is not self._sheet:
            size = {"generated_width": sheet.camera.width, "generated_height": sheet.camera.height}
            store.assign(self.image, **size)
            self.image.pixels.foreach_set(sheet.picture[::-1].ravel())
            self.image.update_tag()
        self._sheet = sheet


class SheetObjects:
    """Keeps a store's objects in line with some sheets. Only the main thread may use this."""

    def __init__(self, owner: store.Store) -> None:
        self._store = owner
        self._slots: dict[Place, _Slot] = {}

    @property
    def names(self) -> list[str]:
        return [obj.name for slot in self._slots.values() for obj in slot.objects.values()]

    def show(
        self, sheets: Mapping[Place, "Sheet"], moves: Mapping[Identity, Array], exposure: float
    ) -> None:
        """`moves` are those of parts since the frame. The film multiplies light by `exposure`."""
        eyes = {place.view: sheet.camera.eye for place, sheet in sheets.items() if not sheet.probe}
        gaps = (float(np.linalg.norm(a - b)) for a, b in combinations(eyes.values(), 2))
        eye_distance, gain = round(min(gaps, default=0) / 2, 4), 1 / max(exposure, 1e-6)
        glass, probes = glass_camera_of(sheets), probes_of(sheets)
        for place, sheet in sheets.items():
            if place not in self._slots:
                self._slots[place] = _Slot(self._store, place.kind)
            slot, camera = self._slots[place], sheet.camera
            settings = sheet.probe, camera.orthographic, camera.frame, eye_distance, gain
            if settings != slot.settings and sheet.probe:
                own_gain = gain if place.kind == SheetKind.REFLECTED else None
                shaders.for_probe(slot.material, sheet.probe, slot.image, own_gain, glass, probes)
            elif settings != slot.settings:
                shaders.for_sheet(slot.material, place.kind, camera, slot.image, eye_distance, gain)
            slot.settings = settings
        for place, slot in self._slots.items():
            slot.show(sheets.get(place), moves if len(eyes) == 1 else {})  # views go by the origin


def glass_camera_of(sheets: Mapping[Place, "Sheet"]) -> Camera | None:
    return next(
        (each.camera for place, each in sheets.items() if place.kind == SheetKind.FOR_GLASS), None
    )


def probes_of(sheets: Mapping[Place, "Sheet"]) -> list["Probe"]:
    return [each.probe for each in sheets.values() if each.probe]
