"""How to run a script in a Blender of its own, with no window and none of the user's settings."""

import importlib.util
import sys

PYTHON = (sys.executable, "-P")


def command() -> tuple[str, ...] | None:
    """What to put before the script: the application that we are in, or Python if it has bpy."""
    if "bpy" in sys.modules and (program := sys.modules["bpy"].app.binary_path):
        return program, "--background", "--factory-startup", "--python-exit-code", "1", "--python"
    return PYTHON if "bpy" in sys.modules or importlib.util.find_spec("bpy") else None
