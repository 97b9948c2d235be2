"""A script that uses the bpy module ends as it asks to."""

import subprocess
import sys

from support import ROOT


def test_a_script_keeps_its_exit_status(bpy):
    script = "import bpy, gs_addon, sys; gs_addon.register(); sys.exit(3)"
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, timeout=60, capture_output=True)
    assert done.returncode == 3 and b"Traceback" not in done.stderr
