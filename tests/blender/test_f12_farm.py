"""A saved file, rendered by processes that have no screen, no GPU and nowhere to keep kernels."""

import os
import re
import shutil
import subprocess
import sys

import f12
import numpy as np
import pytest
from processes import run_script
from support import ROOT, random_splats, read_png

NO_GPU_DRIVERS = {"VK_DRIVER_FILES": os.devnull, "__EGL_VENDOR_LIBRARY_FILENAMES": os.devnull}
WORKER = """
import os, sys, bpy, gs_addon
blend, output, start, end = sys.argv[1:]
gs_addon.register()
bpy.ops.wm.open_mainfile(filepath=blend)
scene = bpy.context.scene
scene.frame_start, scene.frame_end, scene.render.filepath = int(start), int(end), output
bpy.ops.render.render(animation=True)
os._exit(0)
"""


@pytest.mark.slow
def test_two_workers_at_once_and_a_read_only_install_give_the_same_pixels(bpy, tmp_path):
    scene = f12.stage(bpy, samples=4, view="AgX", world=(0.1, 0.1, 0.2))
    obj = f12.add(bpy, random_splats())
    panel = f12.panel(bpy, y=0, turn=0.3)
    for frame in (1, 4):
        obj.rotation_euler.z, panel.location.x = frame / 4, frame / 4
        obj.keyframe_insert("rotation_euler", frame=frame)
        panel.keyframe_insert("location", frame=frame)
    scene.frame_end, scene.render.filepath = 4, str(tmp_path / "one/#")
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    bpy.ops.render.render(animation=True)

    # Permissions do not stop root, so a file stands where the cache folder would go.
    install = tmp_path / "install"
    shutil.copytree(ROOT / "gs_addon", install / "gs_addon", ignore=shutil.ignore_patterns("*.pyc"))
    installed = sorted(install.rglob("*"))
    read_only = {"XDG_CACHE_HOME": str(tmp_path / "shot.blend"), "PYTHONDONTWRITEBYTECODE": "1"}
    environment = {key: value for key, value in os.environ.items() if "DISPLAY" not in key}
    environment |= NO_GPU_DRIVERS
    command = [sys.executable, "-c", WORKER, tmp_path / "shot.blend", tmp_path / "two/#"]
    workers = [
        subprocess.Popen([*command, "1", "2"], cwd=ROOT, env=environment),
        subprocess.Popen([*command, "3", "4"], cwd=install, env=environment | read_only),
    ]
    assert [worker.wait(300) for worker in workers] == [0, 0]
    assert sorted(install.rglob("*")) == installed
    for frame in range(1, 5):
        one, two = (read_png(tmp_path / f"{run}/{frame}.png") for run in ("one", "two"))
        assert one[..., 1].max() > 0.6
        np.testing.assert_array_equal(two, one)


WITHOUT_A_GPU = """
import os, bpy, f12, gs_addon, shot
gs_addon.register()
for use_compositing in (True, False):
    bpy.ops.wm.read_homefile(use_empty=True)
    scene = f12.stage(bpy)
    f12.add(bpy, shot.SPLATS)
    bpy.context.view_layer.update()
    if not use_compositing:
        shot.add_invert(scene)
    # As a file from version 1.0.0 has it.
    scene.render.compositor_device, scene.render.use_compositing = "GPU", use_compositing
    shot.assert_shows(f12.render(bpy), shot.expected())
    assert scene.render.compositor_device == "GPU"
os._exit(0)
"""


def test_cycles_on_the_cpu_needs_no_gpu_driver(bpy, monkeypatch):
    for name, value in NO_GPU_DRIVERS.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("DISPLAY", raising=False)
    run_script(WITHOUT_A_GPU)


def test_each_kind_of_processor_has_its_own_kernels(monkeypatch):
    from llvmlite import binding

    from gs_addon.core import cache

    folders = [cache.folder_for.__wrapped__("core") for _ in range(2)]
    monkeypatch.setattr(binding, "get_host_cpu_name", lambda: "another")
    folders.append(cache.folder_for.__wrapped__("core"))
    fewer = binding.get_host_cpu_features()
    fewer.popitem()
    monkeypatch.setattr(binding, "get_host_cpu_features", lambda: fewer)
    folders.append(cache.folder_for.__wrapped__("core"))
    assert folders[0] == folders[1] and len(set(folders)) == 3


ENABLE_WITH_ANOTHER_NUMPY = """
import os, sys, bpy, numpy, gs_addon
numpy.__version__ = sys.argv[1]
try:
    gs_addon.register()
except ImportError as error:
    print(error, flush=True)
os._exit(0)
"""


@pytest.mark.variant
@pytest.mark.parametrize("version", ["1.15.4", "9.0.0"])
def test_a_numpy_that_numba_refuses_is_named_on_enabling(bpy, version):
    assert f"NumPy {version}" in run_script(ENABLE_WITH_ANOTHER_NUMPY, version)


COUNT_KERNELS = """
import gc, os, bpy, f12, gs_addon, numba, support
from gs_addon.blender import precompile
from gs_addon.compositing import warmup

def count():
    kernels = (each for each in gc.get_objects() if type(each) is numba.core.registry.CPUDispatcher)
    print("kernels", sum(len(kernel.signatures) for kernel in kernels), flush=True)

gs_addon.register()
for job in precompile.PLAIN:
    getattr(warmup, job)()
count()
f12.stage(bpy, view="AgX", world=(1, 1, 1))
controls = f12.add(bpy, support.random_splats(degree=3)).gaussian_splat
f12.panel(bpy)
bpy.ops.render.render()
count()

for job in precompile.FURTHER:
    getattr(warmup, job)()
count()
controls.scene_light = controls.catch_shadows = 1
controls.crops.add().object = f12.link(bpy, "Crop", None)
controls.crops[0].softness = 0.2
f12.link(bpy, "Lamp", bpy.data.lights.new("Lamp", "POINT"))
bpy.ops.mesh.primitive_uv_sphere_add(location=(1, -2, 0), radius=0.5)
bpy.context.object.data.materials.append(chrome := bpy.data.materials.new("Chrome"))
inputs = f12.nodes_of(bpy, chrome)["Principled BSDF"].inputs
inputs["Metallic"].default_value, inputs["Roughness"].default_value = 1, 0
bpy.ops.render.render()
count()
os._exit(0)
"""


@pytest.mark.slow
def test_a_plain_or_lit_render_needs_no_kernel_beyond_those_compiled_ahead(bpy):
    counts = map(int, re.findall(r"kernels (\d+)", run_script(COUNT_KERNELS)))
    for_plain, after_plain, for_lit, after_lit = counts
    assert after_lit == for_lit > after_plain == for_plain > 5


@pytest.mark.slow
def test_another_process_compiles_once_under_the_extensions_name(bpy, tmp_path, monkeypatch):
    from gs_addon.blender import precompile
    from gs_addon.core import cache

    monkeypatch.setattr(cache, "root", tmp_path)
    monkeypatch.setattr(precompile, "_PACKAGE", name := "bl_ext.user_default.gs_addon.gs_addon")
    monkeypatch.setattr(precompile, "_workers", workers := [])
    for _ in range(2):
        precompile.start(["colours"])
    assert [worker.wait() for worker in workers] == [0]
    assert name.encode() in next(tmp_path.rglob("backdrop*.nbc")).read_bytes()
