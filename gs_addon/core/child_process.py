"""How to run one of our scripts in a Python or a Blender of its own, with no window."""

import importlib.util
import os
import subprocess
import sys
from typing import Any

PYTHON = (sys.executable, "-P")


def python_options(**variables: str) -> dict[str, Any]:
    """What `subprocess` needs for a `PYTHON` that finds our packages, with these variables set."""
    return {
        "env": os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)} | variables,
        "stdin": subprocess.DEVNULL,
        "creationflags": getattr(subprocess, "CREATE_NO_WINDOW", 0),
    }


def has_blender() -> bool:
    return "bpy" in sys.modules or importlib.util.find_spec("bpy") is not None


def blender(with_preferences: bool = False) -> tuple[str, ...]:
    """What to put before a script that uses bpy: the application that we are in, or Python."""
    if "bpy" in sys.modules and (program := sys.modules["bpy"].app.binary_path):
        startup = () if with_preferences else ("--factory-startup",)
        return program, "--background", *startup, "--python-exit-code", "1", "--python"
    return PYTHON
