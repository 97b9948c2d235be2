"""The tools that clean up a capture and tie it into the scene, and their sidebar panel."""

from .. import selection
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

_PARTS = (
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


def register() -> None:
    for part in _PARTS:
        part.register()


def unregister() -> None:
    for part in reversed(_PARTS):
        part.unregister()
