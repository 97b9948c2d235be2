"""The background scene that holds stand-ins, and the data that goes with it."""

from collections.abc import Collection
from typing import Any

import bpy
import numpy as np

from ...compositing.snapshot import RAYS
from ...core.arrays import Array
from ..render.workarounds import stale_layers
from ..updates import updates_of

_MARK = "gaussian_splat_stand_in"  # a custom property of all our data: its store's `owner`
VIEWPORT = "VIEWPORT"  # the `owner` of all stores that are not for a render
_NAME = "~Gaussian Splat Stand-ins"  # sorts last, because scripts take `scenes[0]` for the user's
# Cycles puts a mesh with one user among all other faces, where it slows down even the rays that
# cannot see it: sevenfold, for the camera's. So each gets a second user, scaled down by this much.
SPECK = 1e-6
_KINDS = ("scenes", "collections", "objects", "meshes", "materials", "images", "node_groups")


def is_ours(block: bpy.types.ID) -> bool:
    return _MARK in block


class Store:
    """Only the main thread may use this."""

    def __init__(self, host: bpy.types.Scene, for_render: bool) -> None:
        self.host, self._for_render = host, for_render
        self.scene = bpy.data.scenes.new(_NAME)
        self.scene[_MARK] = self.owner = self.scene.name if for_render else VIEWPORT
        self.collection: bpy.types.Collection = self.new("collections", _NAME)
        self.scene.collection.children.link(self.collection)
        self.attach()

    def attach(self) -> None:
        """Go in front of any background scene of the user's."""
        if self.host.background_set != self.scene:
            self.scene.background_set = self.host.background_set
            self.host.background_set = self.scene
            stale_layers.refresh()

    def new(self, kind: str, *arguments: object, **options: object) -> Any:
        """Add a block to one of the collections of `bpy.data`."""
        return self.mark(getattr(bpy.data, kind).new(*arguments, **options))

    def mark(self, block: Any) -> Any:
        block[_MARK] = self.owner
        return block

    def new_object(self, name: str, is_linked: bool = True, mesh: Any = None) -> bpy.types.Object:
        obj = self.new("objects", name, mesh or self.new("meshes", name))
        if is_linked:
            obj.hide_viewport, obj.hide_render = self._for_render, not self._for_render
            self.collection.objects.link(obj)
            stale_layers.refresh()
        return obj

    def set_shown(self, obj: bpy.types.Object, is_shown: bool) -> None:
        name = "hide_render" if self._for_render else "hide_viewport"
        if getattr(obj, name) == is_shown:
            setattr(obj, name, not is_shown)
            stale_layers.refresh()

    def parent_named(self, name: str) -> bpy.types.Object:
        return bpy.data.objects.get(name) or self.new("objects", name, None)


def remove(owner: str) -> None:
    """Delete the data of the stores with this `owner`."""
    blocks = (block for kind in _KINDS for block in getattr(bpy.data, kind) if is_ours(block))
    doomed = [block for block in blocks if block[_MARK] == owner and block.is_editable]
    for scene in bpy.data.scenes if doomed else ():
        while (behind := scene.background_set) and behind in doomed and scene not in doomed:
            scene.background_set = behind.background_set
    if doomed:
        remove_blocks(doomed)


def remove_blocks(blocks: list[Any]) -> None:
    bpy.data.batch_remove(blocks)
    stale_layers.refresh()


def has_only_our_updates(depsgraph: bpy.types.Depsgraph) -> bool:
    """Whether nothing but stand-ins has changed in a depsgraph's last update."""
    changed = [update.original for update in updates_of(depsgraph, with_shading=True)]
    return bool(changed) and all(map(is_ours, changed))


def assign(owner: Any, **values: object) -> None:
    """Set only what differs, since each assignment makes an engine start again."""
    for name, value in values.items():
        if getattr(owner, name) != value:
            setattr(owner, name, value)


def set_rays(obj: bpy.types.Object, rays: Collection[str]) -> None:
    assign(obj, **{f"visible_{ray}": ray in rays for ray in ("camera", *RAYS)})
    # EEVEE's bounce light and mirrors come from its probes.
    assign(obj, hide_probe_volume="diffuse" not in rays)
    assign(obj, hide_probe_sphere="glossy" not in rays, hide_probe_plane="glossy" not in rays)


def set_material(obj: bpy.types.Object, material: bpy.types.Material) -> None:
    if not obj.data.materials:
        obj.data.materials.append(material)
    assign(obj.material_slots[0], material=material)


def fill_mesh(mesh: Any, vertices: Array, quads: Array) -> None:
    """Replace a mesh's geometry with (n, 3) vertices and the (m, 4) corners of its faces."""
    mesh.clear_geometry()
    mesh.vertices.add(len(vertices))
    mesh.loops.add(quads.size)
    mesh.polygons.add(len(quads))
    if len(vertices):
        mesh.attributes["position"].data.foreach_set("vector", np.ravel(vertices).astype("f"))
    if len(quads):
        mesh.attributes[".corner_vert"].data.foreach_set("value", np.ravel(quads).astype("i"))
        mesh.polygons.foreach_set("loop_start", np.arange(0, quads.size, 4, dtype="i"))
    mesh.update(calc_edges=True)
