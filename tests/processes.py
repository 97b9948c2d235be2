"""Runs scripts in processes of their own, and measures what a process uses."""

import os
import subprocess
import sys
from pathlib import Path

from support import ROOT, require


def run_script(code, *arguments, python=sys.executable):
    """Gives what it prints. It can import the package, and the modules beside this one."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([".", "tests"])}
    environment.pop("OCIO", None)  # which may be another Blender's
    command = [python, "-c", code, *arguments]
    return subprocess.check_output(command, cwd=ROOT, env=environment, text=True, timeout=300)


def usage(process="self"):
    """Megabytes of memory, and the number of threads."""
    status = Path("/proc", str(process), "status")
    require(status.exists(), "needs Linux's /proc")
    fields = dict(line.split(":", 1) for line in status.read_text().splitlines())
    return int(fields["VmRSS"].split()[0]) // 1024, int(fields["Threads"])
