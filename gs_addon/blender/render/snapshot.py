"""Copies what compositing needs out of an evaluated scene, which is gone before our engine runs."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import bpy

from ...compositing.snapshot import Identity, LayerSnapshot, MistCurve, TimeSample
from .. import compat, ownership, registry, sequence, storage
from ..evaluated import Found, Reader
from ..lighting.final import LayerLighting
from ..lighting.reading import key_of, response_of
from ..objects import owner_of
from ..stand_ins import linking
from . import cameras, surroundings
from .compositor import pass_scene

_MIST_POWERS = {"LINEAR": 1.0, "QUADRATIC": 2.0, "INVERSE_QUADRATIC": 0.5}
_SHUTTER_OPENS = {"START": 0.0, "CENTER": -0.5, "END": -1.0}


class AnimationReader(Reader):
    """Reads a cloud that nothing changes only once, however many depsgraphs a render has."""

    def __init__(self, fixed_clouds: dict[int, Any], lighting: LayerLighting) -> None:
        super().__init__()
        self._lighting = lighting
        # Other people's handlers may rewrite any cloud.
        events = "frame_change_pre", "frame_change_post", "render_pre"
        self._fixed = {} if registry.has_foreign_handlers(*events) else fixed_clouds

    def instances(self, depsgraph: bpy.types.Depsgraph, among: Any = None) -> Iterator[Found]:
        return map(self._lighting.applied, super().instances(depsgraph, among))

    def get(self, obj: bpy.types.Object, *more: object) -> Any:
        original = obj.original
        if original.type != "POINTCLOUD" or original.modifiers or original.data.animation_data:
            return super().get(obj, *more)
        if original.data.session_uid not in self._fixed:
            self._fixed[original.data.session_uid] = super().get(obj, *more)
        return self._fixed[original.data.session_uid]


def shows_splats(depsgraph: bpy.types.Depsgraph) -> bool:
    used = (each.original for each in depsgraph.ids) if bpy.data.pointclouds else ()
    return any(map(storage.holds_splats, used)) and any(
        "camera" in _rays_of(found, depsgraph) for found in Reader().instances(depsgraph)
    )


def take(
    depsgraph: bpy.types.Depsgraph,
    camera: bpy.types.Object,
    output: bpy.types.RenderSettings,
    reader: Reader,
) -> LayerSnapshot:
    """A view layer at the frame itself. `output` gives the size and the border."""
    scene, layer = depsgraph.scene_eval, depsgraph.view_layer
    render, settings, time = scene.render, scene.gaussian_splat_render, time_of(depsgraph)
    instances, mattes, holdouts, unshadowed = {}, defaultdict(set), set(), set()
    clouds = set()
    off_camera, rays, identities, shadow_links = {}, {}, {}, {}
    links = linking.of_scene(scene.original)
    for found in reader.instances(depsgraph):
        seen_by = _rays_of(found, depsgraph)
        rays[key := key_of(found)] = seen_by - {"camera"}
        shadow_links[key] = links.get(owner_of(found.placed).session_uid, frozenset())
        if "camera" not in seen_by:
            off_camera[key] = found.instance
            continue
        instances[key], identities[key] = found.instance, _identity_of(found)
        mattes[pass_scene.matte_name(found.source)].add(key)
        if found.placed.object.is_holdout or owner_of(found.placed).holdout_get(view_layer=layer):
            holdouts.add(key)
            off_camera[key] = found.instance  # as other rays see it
            black = replace(found.instance.appearance, tint=(0.0, 0.0, 0.0))
            instances[key] = replace(found.instance, appearance=black, pixel_light=None)
        if not response_of(found.source.evaluated_get(depsgraph)).catch_shadows:
            unshadowed.add(key)
        clouds.add(found.placed.object.data)
    for data in clouds if render.engine == "BLENDER_WORKBENCH" else ():
        ownership.remove_size(data)  # which a modifier may have given it

    shutter = None
    if render.use_motion_blur and layer.use_motion_blur and render.engine != "BLENDER_WORKBENCH":
        length = render.motion_blur_shutter
        opens = time + _SHUTTER_OPENS[render.motion_blur_position] * length
        shutter = opens, opens + length
    views = cameras.views_of(camera, depsgraph, output)
    return LayerSnapshot(
        time,
        {time: TimeSample(views, instances, off_camera)},
        shutter,
        cameras.aperture_of(camera, depsgraph),
        per_pixel=settings.order == "PIXELS",
        supersampling=settings.supersampling,
        max_blur_samples=settings.max_blur_samples,
        mattes=dict(mattes),
        holdouts=holdouts,
        unshadowed=unshadowed if len(unshadowed) < len(instances) else (),
        rays=rays,
        shadow_links=shadow_links,
        identities=identities,
        surroundings=surroundings.of(depsgraph, next(iter(views.values()))),
        engine=render.engine,
        transparent=render.film_transparent,
        has_log_alpha=compat.WORKBENCH_AVERAGES_LOG_ALPHA,
        alpha_threshold=layer.pass_alpha_threshold,
        mist=_mist_curve(scene.world),
    )


def motion_step(
    snapshot: LayerSnapshot,
    depsgraph: bpy.types.Depsgraph,
    camera: bpy.types.Object,
    output: bpy.types.RenderSettings,
    reader: Reader,
) -> TimeSample:
    """The time that an engine has stepped to, for motion blur or the Vector pass."""
    instances, frame, is_cycles = {}, snapshot.still, snapshot.engine == "CYCLES"
    for found in reader.instances(depsgraph):
        key, owner = key_of(found), owner_of(found.placed)
        still = frame.instances.get(key) or frame.off_camera.get(key)
        if still and (not is_cycles or owner.cycles.use_motion_blur):
            # The rows of a sequence's files are unrelated, even where there are equally many.
            is_rigid = sequence.is_sequence(found.source)
            is_rigid |= is_cycles and not owner.cycles.use_deform_motion
            splats = (still if is_rigid else found.instance).splats
            instances[key] = replace(found.instance, splats=splats)
    return TimeSample(cameras.views_of(camera, depsgraph, output), instances)


def time_of(depsgraph: bpy.types.Depsgraph) -> float:
    return depsgraph.scene.frame_current + depsgraph.scene.frame_subframe


def _rays_of(found: Found, depsgraph: bpy.types.Depsgraph) -> frozenset[str]:
    rays = ownership.rays_of(found.placed)
    is_indirect = owner_of(found.placed).indirect_only_get(view_layer=depsgraph.view_layer)
    return rays - {"camera"} if is_indirect else rays


def _identity_of(found: Found) -> Identity:
    obj = asset = found.placed.object.original
    while asset.parent:
        asset = asset.parent
    return Identity(obj.name, asset.name, obj.pass_index)


def _mist_curve(world: bpy.types.World | None) -> MistCurve:
    if not world:
        return MistCurve(0.0, 100.0)
    mist = world.mist_settings
    return MistCurve(mist.start, max(mist.depth, 1e-9), _MIST_POWERS[mist.falloff])
