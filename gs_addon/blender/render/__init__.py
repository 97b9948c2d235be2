"""Splats in a plain F12.

A helper scene, whose render engine is ours, is read by a Render Layers node in the user's
compositor tree. So Blender renders the user's scene, then calls our engine, then composites.

`upkeep` keeps the `helper` and the nodes in the `tree`. For the length of a render, `job` switches
on the passes that we need, and records a `take` of each view layer. The `engine` draws that over
the passes that Blender left in its `cache_file`.
`single_layer` covers renders that skip the helper, and `coverage` those whose passes miss edges.
"""

from ..registry import Registry
from . import engine, job, main_thread, panel, settings, single_layer, upkeep
from .upkeep import ensure, remove

__all__ = ["ensure", "register", "remove"]


def register(registry: Registry) -> None:
    registry.add_parts(settings, engine, main_thread, job, single_layer, upkeep, panel)
