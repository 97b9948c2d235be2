"""The new object in which a fit shows its splats."""

from collections.abc import Callable

import bpy

from ...core.splats import Splats
from .. import cloud, render
from ..objects import find_again

SetUp = Callable[[bpy.types.Context, bpy.types.Scene, bpy.types.Object], None]


class GrowingCapture:
    """It is made for the first splats, and again if the user has undone or deleted it."""

    def __init__(self, name: str, scene: bpy.types.Scene) -> None:
        self._name, self._scene = name, scene.session_uid
        self._object: int | None = None

    def show(self, context: bpy.types.Context, splats: Splats, set_up: SetUp) -> None:
        """Put these splats in the object. `set_up` is called where that had to be made."""
        if capture := find_again(bpy.data.objects, self._object):
            cloud.replace_splats(capture, splats)
            return
        scene = find_again(bpy.data.scenes, self._scene) or context.scene
        capture = cloud.new_object(self._name, splats, scene.collection)
        self._object = capture.session_uid
        render.ensure(scene)
        set_up(context, scene, capture)
