"""The tools that clean up a capture and tie it into the scene, with their sidebar and menu."""

from .. import previews, selection
from ..registry import Registry
from . import (
    aligning,
    brush,
    cleaning,
    crops,
    deforming,
    gestures,
    hiding,
    keys,
    light,
    lighting,
    menu,
    moving,
    node_menu,
    placing,
    proxy,
    reducing,
    selecting,
    sidebar,
    toolbar,
)


def register(registry: Registry) -> None:
    registry.add_parts(
        selection,
        previews,
        crops,
        selecting,
        gestures,
        brush,
        toolbar,
        moving,
        hiding,
        keys,
        cleaning,
        reducing,
        placing,
        aligning,
        deforming,
        node_menu,
        proxy,
        light,
        lighting,
        sidebar,
        menu,
    )
