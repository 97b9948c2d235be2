"""Keeps what one round of work has worked out for the next, and drops what that does not use."""

import pickle
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, TypeVar

from ..core.instance import Appearance

Value = TypeVar("Value")


class Memo:
    def __init__(self) -> None:
        self._kept: dict[Hashable, Any] = {}
        self._used: set[Hashable] = set()

    def keep(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """What `make` asks for in turn stays too, for as long as its result is in use."""
        if key not in self._kept:
            outer, self._used = self._used, set()
            self._kept[key] = make(), self._used
            self._used = outer
        value, needs = self._kept[key]
        self._used |= {key, *needs}
        return value

    def end_round(self) -> None:
        self._kept, self._used = {key: self._kept[key] for key in self._used}, set()


def key_of(appearance: Appearance) -> bytes:
    return pickle.dumps(replace(appearance, display="SPLATS"))
