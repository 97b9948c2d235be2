"""Lets stand-ins go before a script runs an exporter.

Blender's exporters take background scenes along, and no handler tells that one is about to run. So
while there are stand-ins, `bpy.ops` gives exporters that first call a function of ours.
"""

from collections.abc import Callable
from contextlib import ExitStack
from types import ModuleType
from typing import Any

import bpy


class _Exporter:
    def __init__(self, operator: Any, before: Callable[[], None]) -> None:
        self._operator, self._before = operator, before

    def __call__(self, *arguments: object, **options: object) -> Any:
        self._before()
        return self._operator(*arguments, **options)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._operator, name)


def call_before_exports(before: Callable[[], None]) -> ExitStack:
    """Closing the result leaves `bpy.ops` as it was."""
    operators = vars(bpy.ops)
    plain = operators["__getattr__"]

    def category_named(category: str) -> ModuleType:
        module = plain(category)
        operator_named = module.__getattr__

        def wrapped(name: str) -> Any:
            operator = operator_named(name)
            return _Exporter(operator, before) if "export" in category + name else operator

        module.__getattr__ = wrapped
        return module

    operators["__getattr__"] = category_named
    undo = ExitStack()
    undo.callback(operators.update, __getattr__=plain)
    return undo
