"""Keeps cards and sheets in each scene that is shown in Material Preview or Rendered shading.

They are taken out for saving, undo, file browsers and exporters, so that nothing else gets them.
"""

import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack

import bpy

from ...core.errors import SplatError
from ...core.instance import Instance
from .. import lit, ownership
from ..evaluated import Reader
from ..lighting import live, reading
from ..registry import Registry
from ..render import contents, surroundings, view_transform
from ..render.session import sessions
from . import cards, exports, store
from .view_sheet import ViewSheet

_POLL_SECONDS, _POLL_SECONDS_IN_USE = 0.25, 0.06
_SECONDS_BEFORE_LIGHT = 0.4  # without a change, since lighting cards would slow a drag down

SheetKind = tuple[tuple[int, int], bool]  # a size in pixels, and whether it is written on the GPU


class _StandIns:
    """Those of one scene."""

    def __init__(self, scene: bpy.types.Scene) -> None:
        self.is_stale, self.reader = True, Reader()
        self.light, self.changed_at = live.CardLight(self.reader), 0.0
        self.store = store.Store(scene, for_render=False)
        self.sheets: dict[Hashable, tuple[SheetKind, ViewSheet]] = {}  # by their user
        self._objects = cards.CardObjects(self.store)
        self._pending: Future[tuple[list[cards.Caster], list[cards.Group]]] | None = None
        self._shown: tuple[list[cards.Caster], list[cards.Group]] = [], []
        self._executor = ThreadPoolExecutor(1, "gs_addon.cards")
        _in_use.callback(self._executor.shutdown, wait=False, cancel_futures=True)

    def update(self, scene: bpy.types.Scene, graph: bpy.types.Depsgraph) -> None:
        """Making cards takes a moment, so that is done on another thread, one job at a time."""
        if self._pending and self._pending.done():
            made, self._pending = self._pending, None
            self._shown = made.result()
        is_early = time.monotonic() - self.changed_at < _SECONDS_BEFORE_LIGHT
        if self.is_stale and not (self._pending or (is_early and reading.has_lit_captures(graph))):
            self.is_stale = False
            found = {
                reading.key_of(each): cards.Caster(
                    each.instance, ownership.rays_of(each.placed) - {"camera"}
                )
                for each in self.reader.instances(graph)
            }
            self._pending = self._executor.submit(_lit_cards, found, self.light.job(graph))
        casters, groups = self._shown
        colours = view_transform.ViewSettings.on_screen(scene)._replace(is_data=True)
        matrices = [caster.instance.object_to_world for caster in casters]
        self.store.attach()
        self._objects.show(groups, matrices, view_transform.converters(colours))

    def finish(self, scene: bpy.types.Scene, graph: bpy.types.Depsgraph) -> None:
        self.changed_at = 0.0
        while self.is_stale or self._pending:
            wait([self._pending] if self._pending else [])
            self.update(scene, graph)


def _lit_cards(
    casters: dict[Hashable, cards.Caster], relight: Callable[[], dict[Hashable, Instance]]
) -> tuple[list[cards.Caster], list[cards.Group]]:
    relit = relight()
    shown = [each._replace(instance=relit.get(key, each.instance)) for key, each in casters.items()]
    return shown, cards.groups_of(shown)


_scenes: dict[int, _StandIns] = {}  # by session ID
_needs: dict[int, bool] = {}  # whether a scene has captures and more, until anything changes
_in_use = ExitStack()  # what ends with the stand-ins


def _needs_stand_ins(scene: bpy.types.Scene) -> bool:
    if scene.session_uid not in _needs:
        has_splats = scene.is_editable and contents.has_splats(scene)
        _needs[scene.session_uid] = has_splats and surroundings.may_have_any(scene)
    return _needs[scene.session_uid]


def _stand_ins_of(scene: bpy.types.Scene) -> _StandIns:
    if not _scenes:
        _in_use.enter_context(exports.call_before_exports(remove_all))
    if scene.session_uid not in _scenes:
        _scenes[scene.session_uid] = _StandIns(scene)
    return _scenes[scene.session_uid]


def _lit_windows() -> dict[int, bpy.types.Window]:
    found = {}
    for window in bpy.context.window_manager.windows:
        for space in (area.spaces.active for area in window.screen.areas):
            if getattr(space, "active_operator", None):  # it may be an exporter
                return {}
            if not isinstance(space, bpy.types.SpaceView3D):
                continue
            if lit.has_stand_ins(scene := window.scene, space.shading) and _needs_stand_ins(scene):
                found[scene.session_uid] = window
    return found


def _poll() -> float:
    if sessions or not (_scenes or bpy.data.pointclouds):
        return _POLL_SECONDS
    windows = _lit_windows()
    if _scenes.keys() - windows.keys():
        remove_all()
    for window in windows.values():
        try:
            if graph := window.view_layer.depsgraph:
                _stand_ins_of(window.scene).update(window.scene, graph)
        except ReferenceError:  # a script has deleted some of our data
            remove_all()
        except SplatError:  # which the viewport has reported already
            continue
    return _POLL_SECONDS_IN_USE if _scenes else _POLL_SECONDS


def finish(context: bpy.types.Context) -> None:
    """Wait for the right cards, for a picture that is saved rather than navigated."""
    scene, graph = context.scene, context.evaluated_depsgraph_get()
    if lit.has_stand_ins(scene, context.space_data.shading) and _needs_stand_ins(scene):
        _stand_ins_of(scene).finish(scene, graph)


def sheet_of(scene_id: int, user: Hashable, kind: SheetKind | None) -> ViewSheet | None:
    """The sheet that `provide_sheet` has made, if it is still there."""
    known = _scenes[scene_id].sheets.get(user) if scene_id in _scenes else None
    return known[1] if known and known[0] == kind and known[1].is_whole else None


def provide_sheet(scene_id: int, user: Hashable, kind: SheetKind | None) -> ViewSheet | None:
    """Give a user a sheet of this kind, or none. There are none while the scene has no cards."""
    if (kept := _scenes.get(scene_id)) and not sessions:
        if user in kept.sheets and not kept.sheets[user][1].is_whole:
            remove_all()
            return None
        if user in kept.sheets and kept.sheets[user][0] != kind:
            kept.sheets.pop(user)[1].remove()
        if kind and user not in kept.sheets:
            kept.sheets[user] = kind, ViewSheet(kept.store, *kind)
    return sheet_of(scene_id, user, kind)


def remove_all(*_: object) -> None:
    """They come back with the next poll."""
    _scenes.clear()
    _needs.clear()
    _in_use.close()
    store.remove(store.VIEWPORT)


def _updated(scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph) -> None:
    if depsgraph.mode != "VIEWPORT" or not (_needs or _scenes):
        return
    if not store.has_only_our_updates(depsgraph):
        _needs.clear()
        if kept := _scenes.get(scene.original.session_uid):
            kept.reader.forget_updated(depsgraph)
            kept.light.reader.note_updates(depsgraph)
            kept.is_stale, kept.changed_at = True, time.monotonic()


def register(registry: Registry) -> None:
    if not bpy.app.background:
        bpy.app.timers.register(_poll, persistent=True)
        registry.own_timers(_poll)
    events = "save_pre load_pre load_post undo_pre undo_post redo_pre redo_post"
    registry.add_handlers(**dict.fromkeys(events.split(), remove_all))
    registry.add_handlers(depsgraph_update_post=_updated, frame_change_post=_updated)
    registry.callback(remove_all)
