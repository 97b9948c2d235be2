"""`blender -c gs_addon ...`: the command line, for users who have only Blender."""

import bpy

from ..registry import Registry


def _main(argv: list[str]) -> int:
    from ...cli import main

    return main(argv)


def register(registry: Registry) -> None:
    handle = bpy.utils.register_cli_command("gs_addon", _main)
    registry.callback(bpy.utils.unregister_cli_command, handle)
