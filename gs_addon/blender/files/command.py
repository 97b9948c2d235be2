"""`blender -c gs_addon ...`: the command line, for users who have only Blender."""

import bpy

_handles: list[object] = []


def _main(argv: list[str]) -> int:
    from ...cli import main

    return main(argv)


def register() -> None:
    _handles.append(bpy.utils.register_cli_command("gs_addon", _main))


def unregister() -> None:
    bpy.utils.unregister_cli_command(_handles.pop())
