"""One view layer on one frame: its stand-ins before the engine runs, and its splats afterwards."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import bpy
import numpy as np

from ...compositing import cryptomatte
from ...compositing.snapshot import SPECULAR_RAYS, LayerSnapshot, TimeSample
from ...core import feedback, pool
from ...core.arrays import Array
from ..lighting.final import LayerLighting
from ..stand_ins import cards, store
from ..stand_ins.kinds import SheetKind
from ..stand_ins.sheets import Place, SheetObjects, glass_camera_of, probes_of
from . import passes, progress
from .layer_setup import LayerSetup

if TYPE_CHECKING:
    from ...compositing.composite import Composite
    from ...compositing.scene_passes import ScenePasses
    from ...compositing.sheet import Sheet
    from ...compositing.view_tables import ViewTransform
    from ...raster.rasterizer import Rasterizer

FREESTYLE = "FREESTYLE"  # the role of the evaluation that lines are drawn from


class Stage:
    """The stand-ins of one scene, for the length of a render."""

    def __init__(self, scene: bpy.types.Scene) -> None:
        self.store = store.Store(scene, for_render=True)
        self.cards, self.sheets = cards.CardObjects(self.store), SheetObjects(self.store)

    def clear(self) -> None:
        for obj in self.store.collection.objects:
            self.store.set_shown(obj, False)


class LayerJob:
    def __init__(
        self,
        snapshot: LayerSnapshot,
        setup: LayerSetup,
        transform: ViewTransform,
        rasterizers: dict[str, Rasterizer],
        lighting: LayerLighting,
    ) -> None:
        """`rasterizers`, by view, are kept from frame to frame."""
        self.snapshot, self.setup = snapshot, setup
        self.finished: dict[str, dict[Hashable, Array]] = {}  # our own passes, by view
        self._transform, self._rasterizers, self._lighting = transform, rasterizers, lighting
        self._sheets: dict[Place, Sheet | None] = {}
        self._of_probes: dict[Place, Sheet] = {}
        self._groups: list[cards.Group] | None = None

    def _rasterizer(self, view: str) -> Rasterizer:
        from ...raster.rasterizer import Rasterizer

        return self._rasterizers.setdefault(view, Rasterizer())

    def sort_ahead(self) -> None:
        """On a thread of ours, while the user's engine renders: load the kernels, and sort."""
        from ...compositing.composite import sort_ahead

        for view in self.snapshot.still.cameras:
            sort_ahead(self.snapshot, view, self._rasterizer(view))

    def add_motion(self, time: float, sample: TimeSample) -> None:
        """The engine has stepped to another time."""
        from ...compositing.sheet import following

        snapshot = self.snapshot = replace(
            self.snapshot, samples={**self.snapshot.samples, time: sample}
        )
        still = snapshot.still.instances
        then = [sample.instances.get(key, instance) for key, instance in still.items()]
        has_moved = any(
            a.splats is not b.splats or not np.array_equal(a.object_to_world, b.object_to_world)
            for a, b in zip(still.values(), then, strict=True)
        )
        for place, sheet in self._sheets.items() if has_moved and snapshot.shutter else ():
            if sheet and place.kind == SheetKind.SEE_THROUGH:
                self._sheets[place] = following(sheet, then, snapshot.per_pixel)

    def staging(self, stage: Stage, role: str, time: float, exposure: float) -> Callable[[], None]:
        """Work for the main thread, which gives a render of this role its stand-ins at a time."""
        snapshot, still = self.snapshot, self.snapshot.still
        kinds = [SheetKind.OCCLUDER] if role == FREESTYLE else self.setup.sheets.get(role, [])
        places = [Place(kind, view) for kind in kinds for view in still.cameras]
        casters = {**still.instances, **still.off_camera}
        missing = [place for place in places if place not in self._sheets]
        if missing or self._groups is None:  # both have long steps that use only one core
            pool.run(
                operator.call, [partial(self._make_sheets, missing), partial(self._make_shared)]
            )
        sheets = {place: sheet for place in places if (sheet := self._sheets[place])}
        sheets |= self._of_probes if role != FREESTYLE else {}

        sample = snapshot.samples.get(time, still)
        matrices = [
            sample.instances.get(key, instance).object_to_world for key, instance in casters.items()
        ]
        groups = self._groups if self._groups and role != FREESTYLE else []
        moves = {
            identity: sample.instances[key].object_to_world
            @ np.linalg.pinv(still.instances[key].object_to_world)
            for key, identity in snapshot.identities.items()
            if sample is not still and key in sample.instances and self.setup.has_parts
        }

        def show() -> None:
            camera, probes = glass_camera_of(sheets), probes_of(sheets)
            stage.cards.show(groups, matrices, self._transform, camera, probes=probes)
            stage.sheets.show(sheets, moves, exposure)

        return show

    def _make_shared(self) -> None:
        """The cards and the probes' sheets, which serve every role and view."""
        from ...compositing import probes
        from ...compositing.sheet import SheetMaker
        from ...raster.rasterizer import Rasterizer

        if self._groups is not None:
            return
        snapshot, still, scene = self.snapshot, self.snapshot.still, self.snapshot.surroundings
        casters = [
            cards.Caster(
                instance,
                snapshot.rays[key],
                key not in still.off_camera,
                snapshot.shadow_links[key],
            )
            for key, instance in {**still.instances, **still.off_camera}.items()
        ]
        self._groups = [] if scene.is_empty else cards.groups_of(casters)
        kind = SheetKind.REFLECTED if snapshot.engine == "CYCLES" else SheetKind.PROBED
        camera = next(iter(still.cameras.values()))
        seen = [each.instance for each in casters if each.rays >= SPECULAR_RAYS]
        for index, probe in enumerate(probes.probes_of(scene.reflectors, camera) if seen else ()):
            sheet = SheetMaker(snapshot, probe, Rasterizer(), self._transform, seen).lifelike()
            if sheet.faces.any():
                self._of_probes[Place(kind, str(index))] = sheet

    def _make_sheets(self, places: list[Place]) -> None:
        from ...compositing.sheet import SheetMaker

        snapshot, scene = self.snapshot, self.snapshot.surroundings
        makers: dict[Hashable, SheetMaker] = {}
        for place in places:
            kind, view = place
            keys = list(snapshot.still.instances)
            if kind == SheetKind.FOR_GLASS:
                keys = [
                    k
                    for k in keys
                    if "transmission" in snapshot.rays[k] and k not in snapshot.holdouts
                ]
            needs = {
                SheetKind.SEE_THROUGH: not scene.is_empty,
                SheetKind.FOR_GLASS: scene.has_glass,
            }
            self._sheets[place] = None
            if not (needs.get(kind, True) and keys and snapshot.has_splats):
                continue
            if (known := (view, len(keys))) not in makers:
                instances = [snapshot.still.instances[key] for key in keys]
                makers[known] = SheetMaker(
                    snapshot, view, self._rasterizer(view), self._transform, instances
                )
            maker = makers[known]
            if kind == SheetKind.SEE_THROUGH:
                sheet = maker.see_through()
            elif kind == SheetKind.OPAQUE:
                sheet = maker.opaque()
            elif kind == SheetKind.OCCLUDER:
                sheet = maker.lifelike(0.5)
            else:
                sheet = maker.lifelike()
                if self.setup.has_parts:
                    sheet = maker.in_parts(sheet, [snapshot.identities[key] for key in keys])
            self._sheets[place] = sheet

    def _composite(
        self, view: str, images: dict[str, Array], wanted: set[Hashable]
    ) -> tuple[Composite, ScenePasses, Sheet | None]:
        from ...compositing.composite import composite_splats
        from ...compositing.scene_passes import interpret

        views, snapshot = list(self.snapshot.still.cameras), self._lighting.blurred(self.snapshot)
        sheet = self._sheets.get(Place(SheetKind.SEE_THROUGH, view)) or self._sheets.get(
            Place(SheetKind.OPAQUE, view)
        )
        scene = interpret(images, snapshot, snapshot.still.cameras[view], sheet)
        for name in [name for name in images if name.startswith("sheet ")]:
            del images[name]  # 90 MB at 1080p
        with feedback.subtask(views.index(view) / len(views), (views.index(view) + 1) / len(views)):
            done = composite_splats(
                snapshot, view, scene, wanted, self._transform, self._rasterizer(view)
            )
        return done, scene, sheet

    def finish_result(
        self, result: bpy.types.RenderResult, layer: str, wanted: set[str], sheet_names: list[str]
    ) -> None:
        """Put the splats into Cycles' own result, unless that is still to be written from tiles."""
        for view in self.snapshot.still.cameras:
            images = passes.read_result(result, layer, view)
            if not (images["depth"].any() or images["rgba"].any()):
                return
            merged = progress.on_another_thread(
                partial(self._merged, view, images, wanted, sheet_names)
            )
            passes.write_result(result, layer, view, merged)
        for kind in ("Object", "Asset"):
            if f"crypto {kind.lower()}" in self.setup.passes:  # Cycles has not seen the captures
                names = bpy.data.objects.keys()
                result.stamp_data_add_field(*cryptomatte.manifest(f"{layer}.Crypto{kind}", names))

    def _merged(
        self, view: str, images: dict[str, Array], wanted: set[str], sheet_names: list[str]
    ) -> dict[str, Array]:
        from ...compositing import engine_passes

        snapshot, camera = self.snapshot, self.snapshot.still.cameras[view]
        names = {name for name in images if name.rstrip(" 0123456789") in self.setup.passes}
        done, scene, sheet = self._composite(
            view, images, engine_passes.needs_of(names, snapshot) | wanted
        )
        self.finished[view] = {name: done.passes[name] for name in wanted & done.passes.keys()}
        return engine_passes.merged(
            images, names, done, scene, snapshot, camera, sheet, sheet_names
        )

    def over(self, view: str, images: dict[str, Array], wanted: set[str]) -> dict[Hashable, Array]:
        """Our passes, with which the compositor puts the splats into another engine's picture."""
        from ...compositing.composite import as_over

        done, _, _ = self._composite(view, images, {*wanted})
        return {name: done.passes[name] for name in wanted & done.passes.keys()} | as_over(
            done, images["rgba"]
        )
