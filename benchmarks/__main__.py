"""`python -m benchmarks [name ...]` prints each figure beside its baseline, from the same run."""

import argparse
import subprocess
import sys
from pathlib import Path


def names() -> list[str]:
    modules = sorted(Path(__file__).parent.glob("*.py"))
    return [path.stem for path in modules if "\ndef main(" in path.read_text(encoding="utf-8")]


parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("names", nargs="*", metavar="name", help=f"of {', '.join(names())}; or all")
chosen = parser.parse_args().names or names()
if unknown := set(chosen) - set(names()):
    parser.error(f"there is no benchmark called {', '.join(sorted(unknown))}")

failures = 0
for name in chosen:
    print(f"\n== {name}", flush=True)
    # A process each, so that none inherits another's memory or Blender state. bpy can hang at exit.
    code = f"import os, benchmarks.{name} as b; b.main(); os._exit(0)"
    failures += subprocess.run([sys.executable, "-u", "-c", code], check=False).returncode != 0
sys.exit(failures)
