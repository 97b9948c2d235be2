"""The tools that clean up a capture and tie it into the scene, and their sidebar panel."""

from .. import selection

_PARTS = (selection,)


def register() -> None:
    for part in _PARTS:
        part.register()


def unregister() -> None:
    for part in reversed(_PARTS):
        part.unregister()
