import os

# Before numpy loads. Its idle threads would spin after each call, and slow the other tests down.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import importlib.util
import sys
from concurrent.futures import Future

import pytest
from hypothesis import settings
from support import real_capture, require

import gs_addon

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

# EEVEE in bpy 5.3 crashes on Debian 12's software Vulkan, with no add-on. This leaves it OpenGL.
os.environ.setdefault("VK_DRIVER_FILES", os.devnull)
# Spares each fit a second Blender, and keeps its result the same on a machine with a GPU.
os.environ.setdefault("GS_ADDON_DEVICE", "cpu")

# On Windows, bpy cannot load once pip's USD has, since both have a usd_ms.dll.
if sys.platform == "win32" and importlib.util.find_spec("bpy"):
    importlib.import_module("bpy").utils.expose_bundled_modules()


def is_marked(item, name):
    return item.get_closest_marker(name) is not None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "bpy" in item.fixturenames:
            item.add_marker("blender")
        if "launch" in item.fixturenames:
            item.add_marker("application")
        if is_marked(item, "exhaustive"):
            item.add_marker("slow")
        everyday = item.get_closest_marker("everyday")
        if everyday and item.callspec.id not in everyday.args and not is_marked(item, "slow"):
            item.add_marker("variant")
        if is_marked(item, "variant"):
            item.add_marker("slow")


def pytest_sessionfinish(session, exitstatus):
    session.config.exit_status = int(exitstatus)


@pytest.hookimpl(trylast=True)
def pytest_unconfigure(config):
    # bpy 4.5 can hang while the interpreter exits.
    if "bpy" in sys.modules:
        sys.stdout.flush()
        os._exit(getattr(config, "exit_status", 1))


@pytest.fixture(scope="session")
def capture(tmp_path_factory):
    """Gives the path of playbot, plant or garden as a plain PLY."""
    folder = tmp_path_factory.mktemp("captures")

    def as_ply(name):
        path = folder / f"{name}.ply"
        if not path.exists():
            gs_addon.write(real_capture(name), path)
        return path

    return as_ply


@pytest.fixture
def bpy():
    """Real Blender with an empty scene and the add-on registered."""
    require(importlib.util.find_spec("bpy"), "needs bpy")
    import bpy

    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    gs_addon.register()
    yield bpy
    gs_addon.unregister()


@pytest.fixture
def with_gpu(bpy):
    """Calls a function where the `gpu` module works, and gives its result."""
    import gpu

    def inside_an_engine(work):
        # bpy 4.5 has no `gpu.init`, but gives a context to a render engine that asks for one.
        outcome = Future()

        class Engine(bpy.types.RenderEngine):
            bl_idname = bl_label = "GPU_CONTEXT"
            bl_use_gpu_context = True

            def render(self, _depsgraph):
                try:
                    outcome.set_result(work())
                except BaseException as error:  # noqa: BLE001  (raised again by `result`)
                    outcome.set_exception(error)

        bpy.utils.register_class(Engine)
        scene = bpy.data.scenes.new("context")
        scene.render.engine = Engine.bl_idname
        scene.render.resolution_x = scene.render.resolution_y = 4
        scene.camera = bpy.data.objects.new("context", bpy.data.cameras.new("context"))
        scene.collection.objects.link(scene.camera)
        bpy.ops.render.render(scene=scene.name)
        bpy.data.scenes.remove(scene)
        bpy.utils.unregister_class(Engine)
        return outcome.result(timeout=0)

    def run(work):
        from gs_addon.draw import glsl

        def work_and_release():
            try:
                return work()
            finally:
                glsl.release()
                if of_fits := sys.modules.get("gs_addon.gpu_fit.programs"):
                    of_fits.get.cache_clear()

        if not hasattr(gpu, "init"):
            return inside_an_engine(work_and_release)
        gpu.init()
        return work()

    return run
