"""The tools that clean up a capture and tie it into the scene, and their sidebar panel."""

from .. import selection
from ..registry import Registry
from . import (
    cleaning,
    crops,
    deforming,
    gestures,
    guard,
    light,
    panel,
    placing,
    proxy,
    reducing,
    selecting,
    shadows,
    toolbar,
)


def register(registry: Registry) -> None:
    registry.add_parts(
        selection,
        guard,
        crops,
        selecting,
        gestures,
        toolbar,
        cleaning,
        reducing,
        placing,
        deforming,
        proxy,
        shadows,
        light,
        panel,
    )
