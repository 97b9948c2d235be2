"""The cards that stand in for captures in shadows, mirrors and bounce light."""

import pickle
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakKeyDictionary

import bpy
import numpy as np

from ...compositing.snapshot import SPECULAR_RAYS
from ...core.arrays import Array
from ...core.camera import Camera
from ...core.instance import Appearance, Instance
from ...core.splats import Splats
from ..tools.graph import Graph, add_modifier
from . import linking, shaders, store

if TYPE_CHECKING:
    from ...compositing.cards import Cards
    from ...compositing.probes import Probe
    from ...compositing.view_tables import ViewTransform

BUDGET = 200_000  # cards for all of a scene's clouds together. Instances share theirs.
_LEAST = 64  # for any one cloud
_TRANSFORM = "transform"  # an attribute of the points that cards are instanced on

# For each cloud that is in use, its cards as they were last needed, by appearance and budget.
_made: WeakKeyDictionary[Splats, dict[Hashable, "Cards"]] = WeakKeyDictionary()


class Caster(NamedTuple):
    instance: Instance
    rays: frozenset[str]  # those that see it
    is_in_sheet: bool = False  # which rays through glass see instead, if there is one
    links: linking.Links = frozenset()


@dataclass(eq=False)
class Group:
    """Instances that share their cards."""

    first: Caster
    cards: "Cards | None" = None
    members: list[int] = field(default_factory=list)  # their places among the casters


def _key_of(appearance: Appearance) -> bytes:
    """Rounded, since a crop that moves with its capture is not quite the same in each frame."""
    crops = (replace(c, object_to_crop=c.object_to_crop.round(4) + 0.0) for c in appearance.crops)
    return pickle.dumps(replace(appearance, crops=tuple(crops), display="SPLATS"))


def groups_of(casters: Iterable[Caster]) -> list[Group]:
    """Sort casters into groups, and make the cards that are not at hand. Any thread can do this."""
    from ...compositing.cards import cards_of
    from ...core.appearance import apply_appearance

    groups: dict[tuple[Splats, bytes, Hashable], Group] = {}
    for index, caster in enumerate(casters):
        instance = caster.instance
        if caster.rays and instance.appearance.opacity and len(instance.splats):
            key = instance.splats, _key_of(instance.appearance), caster[1:]
            groups.setdefault(key, Group(caster)).members.append(index)
    total = sum(len(splats) for splats, _ in {key[:2] for key in groups})
    needed: dict[Splats, dict[Hashable, Cards]] = {}
    for (splats, appearance, *_), group in groups.items():
        # In halves, so that a cloud keeps its cards while others come and go.
        budget = max(BUDGET >> int(np.ceil(np.log2(total / len(splats)))), _LEAST)
        recipe, known = (appearance, budget), needed.setdefault(splats, {})
        group.cards = known.get(recipe) or _made.get(splats, {}).get(recipe)
        if group.cards is None:
            plain = replace(group.first.instance.appearance, degree=0)
            group.cards = cards_of(apply_appearance(splats, plain), budget)
        known[recipe] = group.cards
    _made.update(needed)
    return list(groups.values())


class _Slot:
    """An object with the cards, and one in the scene that instances them on its points."""

    def __init__(self, owner: store.Store, tree: bpy.types.NodeTree) -> None:
        self._is_folded = owner.owner == store.VIEWPORT
        self.source = owner.new_object("Gaussian Splat Cards", is_linked=False)
        self.placer = owner.new_object("Gaussian Splat Instances")
        add_modifier(self.placer, tree, Cards=self.source)
        self.material = shaders.new_material(owner)
        if self._is_folded:
            shaders.for_folded_cards(self.material)
        self.sheets: Hashable = None  # what its material gives way to
        self.cards: Cards | None = None
        self.transform: ViewTransform | None = None
        self.matrices = np.empty((0, 4, 4))
        self.links: linking.Links = frozenset()

    def set_cards(self, cards: "Cards", transform: "ViewTransform") -> None:
        if cards is self.cards and transform is self.transform:
            return
        self.cards, self.transform, mesh = cards, transform, self.source.data
        count, light = len(cards.corners), cards.colours.copy()
        transform.to_linear(light)
        corners = vertices = cards.corners.reshape(-1, 3)
        if self._is_folded:
            # Workbench and the overlays have no ray visibility. So each card is a point for them,
            # which its material opens.
            vertices = cards.corners.mean(axis=1).repeat(4, axis=0)
        store.fill_mesh(mesh, vertices, np.arange(4 * count).reshape(-1, 4))
        if self._is_folded:
            offsets = mesh.attributes.new(shaders.TO_CORNER, "FLOAT_VECTOR", "POINT")
            offsets.data.foreach_set("vector", (corners - vertices).astype("f").ravel())
        light = np.column_stack([light.clip(0), np.ones(count, "f")])
        mesh.attributes.new(shaders.LIGHT, "FLOAT_COLOR", "FACE").data.foreach_set(
            "color", light.ravel()
        )

    def give_way_to(self, glass: Camera | None, probes: Sequence["Probe"]) -> None:
        sheets = glass and (glass.orthographic, glass.frame), *probes
        if sheets != self.sheets and not self._is_folded:
            self.sheets = sheets
            shaders.for_cards(self.material, glass, probes)

    def set_matrices(self, matrices: Array) -> None:
        if len(matrices) == 1:
            matrices = np.array([matrices[0], matrices[0] @ np.diag([store.SPECK] * 3 + [1])])
        if not np.array_equal(matrices, self.matrices):
            self.matrices, mesh = matrices, self.placer.data
            store.fill_mesh(mesh, matrices[:, :3, 3], np.empty((0, 4), int))
            columns = np.ascontiguousarray(matrices.transpose(0, 2, 1), "f")
            mesh.attributes.new(_TRANSFORM, "FLOAT4X4", "POINT").data.foreach_set(
                "value", columns.ravel()
            )


class CardObjects:
    """Keeps a store's objects in line with some groups. Only the main thread may use this."""

    def __init__(self, owner: store.Store) -> None:
        self._store = owner
        self._slots: list[_Slot] = []
        self._tree = owner.new("node_groups", "Gaussian Splat Instances", "GeometryNodeTree")
        graph = Graph(self._tree)
        points, source = graph.input("Geometry", "Geometry"), graph.input("Cards", "Object")
        cards = graph.add("GeometryNodeObjectInfo", source)[-1]
        placed = graph.add("GeometryNodeInstanceOnPoints", points, None, cards)[0]
        matrices = graph.read(_TRANSFORM, "FLOAT4X4")[0]
        placed = graph.add("GeometryNodeSetInstanceTransform", placed, None, matrices)[0]
        graph.output("Geometry", "Geometry", placed)

    def show(
        self,
        groups: list[Group],
        matrices: list[Array],
        transform: "ViewTransform",
        camera: Camera | None = None,
        probes: Sequence["Probe"] = (),
    ) -> None:
        """`matrices` has one for each caster. `camera` is that of the sheet for glass, if any."""
        self._slots += [_Slot(self._store, self._tree) for _ in groups[len(self._slots) :]]
        for slot, group in zip(self._slots, groups, strict=False):
            assert group.cards
            slot.set_cards(group.cards, transform)
            slot.set_matrices(np.nan_to_num(np.array([matrices[index] for index in group.members])))
            drawn_by = probes if group.first.rays >= SPECULAR_RAYS else ()
            slot.give_way_to(camera if group.first.is_in_sheet else None, drawn_by)
            store.set_material(slot.source, slot.material)
            store.set_rays(slot.placer, group.first.rays)
            linking.assign(slot.placer, slot.links, group.first.links)
            slot.links = group.first.links
        for index, slot in enumerate(self._slots):
            self._store.set_shown(slot.placer, index < len(groups))
