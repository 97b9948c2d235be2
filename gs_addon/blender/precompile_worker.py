"""The script that `precompile` runs. It takes the add-on's import name, its cache and a job."""

import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType


def main(package: str, folder: str, half: str) -> None:
    # numba keeps kernels by the name of their module, so that has to be the same as in Blender.
    root = str(Path(__file__).parents[2])
    sys.path.insert(0, root)
    name = package
    while name := name.rpartition(".")[0]:
        sys.modules[name] = parent = ModuleType(name)
        parent.__path__ = [root]
    vars(import_module(f"{package}.core.cache"))["root"] = Path(folder)
    getattr(import_module(f"{package}.compositing.warmup"), half)()


if __name__ == "__main__":
    main(*sys.argv[1:])
