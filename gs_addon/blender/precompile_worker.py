"""The script that `precompile` runs. It takes the add-on's import name, its cache and its jobs."""

import gc
import os
import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType


def main(package: str, folder: str, urgent: str, later: str) -> None:
    # numba keeps kernels by the name of their module, so that has to be the same as in Blender.
    root = str(Path(__file__).parents[2])
    sys.path.insert(0, root)
    name = package
    while name := name.rpartition(".")[0]:
        sys.modules[name] = parent = ModuleType(name)
        parent.__path__ = [root]
    vars(import_module(f"{package}.core.cache"))["root"] = Path(folder)
    gc.disable()  # the process is short-lived, and numba makes many objects
    warmup = import_module(f"{package}.compositing.warmup")
    for jobs in (urgent, later):
        for job in filter(None, jobs.split(",")):
            getattr(warmup, job)()
        if hasattr(os, "nice"):
            os.nice(10)


if __name__ == "__main__":
    main(*sys.argv[1:])
