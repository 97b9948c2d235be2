"""Finds the splats in an evaluated scene, for the viewport and for renders alike."""

from collections.abc import Iterator

import bpy
import numpy as np

from ..core.instance import Instance, Look
from ..core.splats import Splats
from . import cloud, ownership
from .settings import look_of


class Reader:
    """Reads one depsgraph, and keeps each cloud's arrays until its geometry changes.

    Call `forget_updated` from every handler that reports updates of that depsgraph.
    """

    def __init__(self) -> None:
        # By the address of the evaluated cloud, which its instances share.
        self._splats: dict[int, Splats] = {}
        # By the session ID of an object: the addresses of the clouds that depend on it.
        self._addresses: dict[int, set[int]] = {}

    def forget_updated(self, depsgraph: bpy.types.Depsgraph) -> None:
        for update in depsgraph.updates:
            if update.is_updated_geometry:
                for address in self._addresses.pop(update.id.original.session_uid, ()):
                    self._splats.pop(address, None)

    def instances(
        self, depsgraph: bpy.types.Depsgraph
    ) -> Iterator[tuple[bpy.types.DepsgraphObjectInstance, Instance]]:
        """Each cloud that we draw, beside Blender's record of it, which is valid until the next."""
        used: dict[int, Splats] = {}
        looks: dict[int, Look] = {}
        for placed in depsgraph.object_instances:
            obj = placed.object
            if obj.type != "POINTCLOUD" or not placed.show_self or not cloud.holds_splats(obj.data):
                continue
            if not ownership.is_ours(obj):
                continue
            address, owner = obj.data.as_pointer(), obj.original.session_uid
            if address not in self._addresses.setdefault(owner, set()) and address not in used:
                # A freed cloud's address can come back as another object's.
                self._splats.pop(address, None)
            self._addresses[owner].add(address)
            if address not in self._splats:
                self._splats[address] = cloud.read_splats(obj.data)
            used[address] = self._splats[address]
            if owner not in looks:
                looks[owner] = look_of(obj.original.evaluated_get(depsgraph))
            matrix = np.array(placed.matrix_world, np.float64)
            yield placed, Instance(used[address], matrix, looks[owner])
        self._splats = used
