"""What the viewport shows of a capture while a tool is still at work on it.

Writing to Blender's attributes makes the viewport read, pack and upload the whole cloud again. So
a drag leaves the data alone until it ends, and shows its changes as a `Patch`.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

import bpy

from ..core.arrays import Array
from ..core.instance import Instance
from .registry import Registry

Preview: TypeAlias = Callable[[Instance], list[Instance]]

_previews: dict[int, Preview] = {}  # by the session ID of the object


def show(obj: bpy.types.Object, preview: Preview | None) -> None:
    """Draw what `preview` makes of the object's instances, or with None the object again."""
    if preview:
        _previews[obj.session_uid] = preview
    else:
        _previews.pop(obj.session_uid, None)
    redraw(obj)


def redraw(obj: bpy.types.Object) -> None:
    """Have viewports gather their instances again. Tagging the object would run its modifiers."""
    for scene in obj.users_scene:
        scene.update_tag()
    for window in bpy.context.window_manager.windows:
        for area in window.screen.areas:
            if area.type == "VIEW_3D":
                area.tag_redraw()


def is_shown(entry: bpy.types.DepsgraphObjectInstance) -> bool:
    return not entry.is_instance and entry.object.original.session_uid in _previews


def applied(entry: bpy.types.DepsgraphObjectInstance, instance: Instance) -> list[Instance]:
    if is_shown(entry):
        return _previews[entry.object.original.session_uid](instance)
    return [instance]


def moved(instance: Instance, move: Array) -> Instance:
    """The instance's splats after a (4, 4) move in its own frame. Its crops stay where they are."""
    appearance = instance.appearance
    crops = tuple(replace(c, object_to_crop=c.object_to_crop @ move) for c in appearance.crops)
    matrix, appearance = instance.object_to_world @ move, replace(appearance, crops=crops)
    return Instance(instance.splats, matrix, appearance, light_key=instance.light_key)


def _before_update(scene: bpy.types.Scene) -> None:
    """A preview may depend on any object, so no update counts as the mere move of one."""
    if _previews:
        scene.update_tag()


def _forget(*_args: object) -> None:
    _previews.clear()


def register(registry: Registry) -> None:
    registry.callback(_forget)
    registry.add_handlers(depsgraph_update_pre=_before_update, load_pre=_forget)
