"""Keeps the light on one view's captures up to date, without holding up its frames."""

import math
import time
from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

from ...lighting.casters import in_effect
from ...lighting.scene import Capture, LitScene, Response
from ..draw_list import DrawList
from ..frame_inputs import FrameInputs, SceneLight
from ..resources import GpuResources
from .binding import Binding, ColourTables, InstanceLight
from .preparing import Needs, Preparer, surface_needs
from .receiver import Receiver
from .shadow_maps import MapDrawer
from .sources import MeshLayers, SourceFinder, needs_of

Shared = TypeVar("Shared")


class _Budget(NamedTuple):
    """What a frame may spend on shadows. The rest keep their last state until a later frame."""

    seconds: float
    points: float  # that are filtered, which stands for the card's time since nothing waits for it


_IN_MOTION, _AT_REST = _Budget(0.008, 16e6), _Budget(0.3, 200e6)
_UNLIMITED = _Budget(math.inf, math.inf)


class _State(NamedTuple):
    draw_list: DrawList
    light: SceneLight | None

    def is_same(self, other: "_State | None") -> bool:
        return other is not None and all(a is b for a, b in zip(self, other, strict=True))

    @property
    def scene(self) -> LitScene:
        return self.light.scene if self.light else LitScene({})

    def captures(self) -> Iterator[tuple[int, Capture]]:
        """The instances that light changes, by their place in the draw list."""
        scene = self.scene
        for index, instance in enumerate(self.draw_list.instances):
            capture = scene.captures.get(instance.light_key)
            if capture and capture.instance.splats is instance.splats and capture.is_shown:
                capture = in_effect(capture, scene)
                if not capture.response.changes_nothing:
                    yield index, capture

    def needs(self) -> Needs:
        lit = [each for _, each in self.captures() if any(self.scene.lights_of(each))]
        shown = (i.splats for i in self.draw_list.instances if i.appearance.display == "NORMALS")
        clouds = [*shown, *(capture.instance.splats for capture in lit)]
        return surface_needs(clouds) | needs_of(self.scene, lit)


class ViewLight:
    def __init__(self, resources: GpuResources) -> None:
        self._resources = resources
        self._reset()

    def _reset(self) -> None:
        """Let go of everything, which frees what no other view uses."""
        self._preparer, self._mesh_layers = Preparer(self._resources), MeshLayers()
        self._wanted: _State | None = None
        self._preparing: _State | None = None
        self._prepared: tuple[_State, dict[Hashable, Any]] | None = None  # the latest that is
        self._shown: _State | None = None
        self._ready: dict[Hashable, Any] = {}  # what that was bound with
        self._bindings: WeakKeyDictionary[DrawList, Binding] = WeakKeyDictionary()
        self._receivers: list[Receiver] = []
        self._versions: list[Hashable] = []
        self._has_steps = False

    @property
    def is_pending(self) -> bool:
        """Whether the light is not yet as it will stay."""
        return self._has_steps or bool(self._preparer.job)

    @property
    def wants_redraw(self) -> bool:
        return self._has_steps or bool(self._preparer.job and self._preparer.job.done())

    def binding_of(self, draw_list: DrawList) -> Binding | None:
        """Also of an earlier draw list, which stays on show until a new one is sorted."""
        return self._bindings.get(draw_list)

    def follow(self, inputs: FrameInputs, may_wait: bool = False) -> FrameInputs:
        """The inputs with their light. New clouds wait for theirs while lit ones are on show."""
        wanted = _State(inputs.draw_list, inputs.light)
        if not (inputs.light or inputs.draw_list.has_debug_display):
            if self._wanted:
                self._reset()
            return inputs
        has_changed, self._wanted = not wanted.is_same(self._wanted), wanted
        self._prepare(wanted, has_changed, may_wait)
        state, ready = self._prepared or (wanted._replace(light=None), {})
        if wanted.draw_list.clouds == state.draw_list.clouds or not self._receivers:
            state = state._replace(draw_list=wanted.draw_list)
        if not state.is_same(self._shown) or ready is not self._ready:
            self._shown, self._ready = state, ready
            self._bind(state, ready)
        self._take_steps(_UNLIMITED if may_wait else _IN_MOTION if has_changed else _AT_REST)

        binding, versions = self.binding_of(state.draw_list), [r.version for r in self._receivers]
        if binding and versions != self._versions:
            binding = self._bindings[state.draw_list] = replace(binding)
        self._versions = versions
        return inputs._replace(draw_list=state.draw_list, lighting=binding)

    def _prepare(self, wanted: _State, has_changed: bool, may_wait: bool) -> None:
        preparer = self._preparer
        if preparer.job and self._preparing and (may_wait or preparer.job.done()):
            ready, has_changed = preparer.take(), True
            self._prepared, self._preparing = (self._preparing, ready), None
        if has_changed:
            needs = wanted.needs()
            if len(ready := preparer.found(needs)) == len(needs):
                self._prepared = wanted, ready
            elif not preparer.job:
                self._preparing = wanted
                preparer.start(needs)
                if may_wait:
                    self._prepare(wanted, has_changed, may_wait)

    def _bind(self, state: _State, ready: dict[Hashable, Any]) -> None:
        resources, instances = self._resources, state.draw_list.instances
        found = {
            index: InstanceLight(Response(), ready[instance.splats], None)
            for index, instance in enumerate(instances)
            if instance.appearance.display == "NORMALS" and instance.splats in ready
        }
        drawer = self._shared(MapDrawer, MapDrawer)
        finder = SourceFinder(state.scene, ready, drawer, resources.tree_atlas, self._mesh_layers)
        receivers = dict[Hashable, Receiver]()
        for index, capture in state.captures():
            surface, receiver = ready.get(capture.instance.splats), None
            if any(state.scene.lights_of(capture)):
                if not surface:
                    continue
                key = surface, state.light and state.light.origin, instances[index].light_key
                if key not in receivers:
                    make = partial(Receiver, resources, drawer, surface, capture)
                    receivers[key] = self._shared(key, make)
                    receivers[key].follow(capture, finder)
                receiver = receivers[key]
            found[index] = InstanceLight(capture.response, surface, receiver)
        self._receivers = list(receivers.values())
        if found:
            colours = state.light.colours if state.light else None
            tables = self._shared((ColourTables, colours), partial(ColourTables, colours))
            self._bindings[state.draw_list] = Binding(resources, tables, found, len(instances))
        else:
            self._bindings.pop(state.draw_list, None)

    def _shared(self, key: Hashable, make: Callable[[], Shared]) -> Shared:
        if (found := self._resources.shared_light.get(key)) is None:
            found = self._resources.shared_light[key] = make()
        return found

    def _take_steps(self, budget: _Budget) -> None:
        """The most urgent first. Shadows that have no last state may take as long as at rest."""
        steps = [(step, receiver) for receiver in self._receivers for step in receiver.steps()]
        steps.sort(key=lambda each: each[0][:3], reverse=True)
        started, points = time.perf_counter(), 0
        while steps:
            step, receiver = steps[-1]
            limit = budget if step.has_old else max(budget, _AT_REST)
            if points and (points > limit.points or time.perf_counter() - started > limit.seconds):
                break
            step.run(receiver.points)
            points += steps.pop()[0].length
        self._has_steps = bool(steps)
