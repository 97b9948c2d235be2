"""What the add-on has attached to Blender, kept with the way to take each piece off again."""

from collections.abc import Callable
from contextlib import ExitStack
from types import ModuleType
from typing import Any

import bpy


class Registry(ExitStack):
    """`close` undoes everything, last first. `callback` adds a clean-up step of any other kind."""

    def add_parts(self, *modules: ModuleType) -> None:
        for module in modules:
            module.register(self)

    def add_classes(self, *classes: type) -> None:
        for cls in classes:
            bpy.utils.register_class(cls)
            self.callback(bpy.utils.unregister_class, cls)

    def add_settings(self, owner: type, name: str, group: type) -> None:
        """Register a property group, and give every `owner` one under `name`."""
        self.add_classes(group)
        setattr(owner, name, bpy.props.PointerProperty(type=group))
        self.callback(delattr, owner, name)

    def add_handlers(self, **handlers: Callable[..., None]) -> None:
        """Each keyword is a list in `bpy.app.handlers`."""
        for name, handler in handlers.items():
            listed = getattr(bpy.app.handlers, name)
            listed.append(handler)
            self.callback(listed.remove, handler)

    def add_menu_entries(self, menu: Any, draw: Callable[..., None], first: bool = False) -> None:
        (menu.prepend if first else menu.append)(draw)
        self.callback(menu.remove, draw)

    def own_timers(self, *timers: Callable[[], float | None]) -> None:
        """Stop these on closing, whenever they were started."""

        @self.callback
        def stop() -> None:
            for timer in filter(bpy.app.timers.is_registered, timers):
                bpy.app.timers.unregister(timer)
