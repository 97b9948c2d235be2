"""Splats in a plain F12. Start at `session`, which follows one render from beginning to end.

A Render Layers node in the user's compositor reads a pass scene, whose render engine is ours. So
Blender renders the user's scene, then calls our `engine`, then composites. `compositor` keeps those
nodes, and `workarounds` holds what Blender has no plain way to do.
"""

from ..registry import Registry
from . import engine, handlers, panel, settings
from .compositor import sync
from .compositor.sync import ensure, remove
from .workarounds import main_thread, stale_layers

__all__ = ["ensure", "register", "remove"]


def register(registry: Registry) -> None:
    registry.add_parts(settings, engine, main_thread, stale_layers, sync, handlers, panel)
