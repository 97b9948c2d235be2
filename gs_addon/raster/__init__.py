"""The tile rasteriser, which makes every final frame. Using it loads numba.

A frame takes three steps, each on all cores and each usable alone:

    projected = project(instances, camera)
    picture = Picture.blank(camera)
    for lists in tile_lists(projected):
        blend(projected, lists, picture)

`rays` and `ray_blending` replace the first and the last where a flat screen will not do.
The pixels do not depend on the number of cores.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .blending import Picture, blend
    from .frames import contributions, contributions_of, draw, prepare, render
    from .projection import Projected, project
    from .tiles import TileLists, tile_lists

__all__ = [
    "Picture",
    "Projected",
    "TileLists",
    "blend",
    "contributions",
    "contributions_of",
    "draw",
    "prepare",
    "project",
    "render",
    "tile_lists",
]


def __getattr__(name: str) -> Any:
    """A package that imports its modules deadlocks when two threads ask for two of them at once."""
    if name not in __all__:
        raise AttributeError(name)
    return getattr(import_module(".frames", __name__), name)
