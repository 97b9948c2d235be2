"""A script for a second Blender, which takes a fit's steps on the GPU until its input ends.

Requests and answers are pickles on standard input and output. The first request says how to import
the add-on. Each later one is a method of `Optimiser` with its arguments. An answer is a failure's
message or None, and then a result. Methods with no result are answered only if they fail.
"""

import importlib.util
import os
import pickle
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO, NoReturn

_FOLDER = Path(__file__).parents[1]


def _in_gpu_context(work: Callable[[], NoReturn]) -> None:
    import bpy
    import gpu

    if hasattr(gpu, "init"):
        gpu.init()
        work()

    class Engine(bpy.types.RenderEngine):
        """Blender 4.5 gives a context with no window only to a render engine."""

        bl_idname = bl_label = "GS_ADDON_FIT"
        bl_use_gpu_context = True

        def render(self, _depsgraph: object) -> None:  # type: ignore[override]
            work()

    bpy.utils.register_class(Engine)
    render = bpy.context.scene.render
    render.engine = Engine.bl_idname  # type: ignore[assignment]
    render.resolution_x = render.resolution_y = 4
    bpy.ops.render.render()


def _load_package(name: str, paths: list[str], cache_root: str) -> None:
    """Import the add-on under the name that it has in the first process, which pickles carry."""
    sys.path += [path for path in paths if path not in sys.path]  # an extension's wheels
    spec = importlib.util.spec_from_file_location(name, _FOLDER / "__init__.py")
    assert spec and spec.loader
    sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])
    importlib.import_module(".core.cache", name).root = Path(cache_root)  # type: ignore[attr-defined]


def _answer(answers: BinaryIO, failure: str | None, result: object = None) -> None:
    pickle.dump((failure, result), answers, protocol=5)
    answers.flush()


def _serve(requests: BinaryIO, answers: BinaryIO, package: str, allow_software: bool) -> None:
    import gpu

    name = gpu.platform.renderer_get()
    if gpu.platform.device_type_get() == "SOFTWARE" and not allow_software:
        return _answer(answers, f"Blender has only a software driver here, {name}")
    try:
        importlib.import_module(".gpu_fit.check", package).run()
        optimiser = importlib.import_module(".gpu_fit.optimiser", package).Optimiser()
        _answer(answers, None, name)
        while requests.peek(1):  # type: ignore[attr-defined]
            method, arguments = pickle.load(requests)
            if (result := getattr(optimiser, method)(*arguments)) is not None:
                _answer(answers, None, result)
    except sys.modules[package].SplatError as error:
        _answer(answers, str(error))
    except MemoryError:
        _answer(answers, "there is not enough memory for this fit")


def main() -> None:
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Blender and drivers print
    greeting, package, paths, cache_root, allow_software = pickle.load(requests)
    answers.write(greeting)

    def work() -> NoReturn:
        try:
            _load_package(package, paths, cache_root)
            _serve(requests, answers, package, allow_software)
        except Exception as error:  # noqa: BLE001  (a shader that does not compile raises just that)
            traceback.print_exc()
            _answer(answers, f"the work on the GPU failed ({error!r})")
        finally:
            os._exit(0)

    try:
        _in_gpu_context(work)
    finally:
        _answer(answers, "Blender could not open a GPU")
        os._exit(1)  # the bpy module can hang while the interpreter exits


if __name__ == "__main__":
    main()
