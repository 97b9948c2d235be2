"""The zip in a Blender that has none of its wheels, and the package outside the checkout."""

import importlib.metadata
import os
import platform
import subprocess
import sys
import sysconfig
import tomllib
import venv
import zipfile
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, random_splats, read_png, require

import gs_addon

pytestmark = pytest.mark.slow

NOT_IN_BLENDER = ["numba", "llvmlite", "plyfile", "PyOpenGL", "OpenImageIO", "usd-core", "pillow"]
MAIN_JOB = """
import os, sys, bpy
archive, capture, picture = sys.argv[1:]
install = bpy.ops.extensions.package_install_files
install(filepath=archive, repo="user_default", enable_on_install=True)
assert "numba" not in sys.modules
bpy.data.objects.remove(bpy.data.objects["Cube"])
bpy.ops.import_scene.gaussian_splat(filepath=capture)
scene = bpy.context.scene
scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 1, False
scene.render.resolution_percentage, scene.render.filepath = 10, picture
bpy.ops.render.render(write_still=True)
assert "extensions" in sys.modules["numba"].__file__
bpy.ops.mesh.primitive_cube_add(location=(9, 0, 0))
bpy.ops.object.gaussian_splat_bake(views=4, resolution=24, samples=1, steps=2)
assert bpy.context.object.name == "Cube Splats" and len(bpy.context.object.data.points) > 100
assert "gs_addon" not in sys.modules
from bl_ext.user_default.gs_addon.gs_addon.draw import programs
assert (programs.FOLDER / "splat.vert.glsl").exists()
bpy.ops.preferences.addon_disable(module="bl_ext.user_default.gs_addon")
assert not hasattr(bpy.types.Object, "gaussian_splat")
sys.stdout.flush()
os._exit(0)
"""


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Traceback" not in done.stdout + done.stderr, done.stdout + done.stderr
    return done.stdout


def environment(folder, without=()):
    """A virtual environment that borrows this one's packages. Gives its folder of programs."""
    venv.create(folder, symlinks=True)
    hidden = {file.parts[0] for name in without for file in importlib.metadata.files(name)}
    packages = Path(sysconfig.get_path("purelib", vars={"base": folder}))
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if entry.name not in hidden:
            (packages / entry.name).symlink_to(entry)
    return folder / "bin"


def built_zip(system):
    return Path(run(sys.executable, ROOT / "dev.py", "zips", "--platform", system).strip())


@pytest.fixture
def small_ply(tmp_path):
    require(sys.platform == "linux" and platform.machine() == "x86_64", "needs Linux on x64")
    gs_addon.write(random_splats(size=0.3), tmp_path / "small.ply")
    return tmp_path / "small.ply"


@pytest.mark.extension
def test_the_zip_does_the_main_job(small_ply, tmp_path):
    programs = environment(tmp_path / "blender", without=NOT_IN_BLENDER)
    settings = os.environ | {"BLENDER_USER_RESOURCES": str(tmp_path / "user")}
    (tmp_path / "user").mkdir()
    arguments = built_zip("linux-x64"), small_ply, tmp_path / "frame.png"
    run(programs / "python", "-c", MAIN_JOB, *arguments, cwd=tmp_path, env=settings)
    colourful = np.ptp(read_png(tmp_path / "frame.png")[..., :3], axis=2) > 0.05
    assert colourful.mean() > 0.1
    assert list((tmp_path / "user").rglob("kernels/*/*/*.nbi"))


@pytest.mark.parametrize(
    ("system", "tag"), [("windows-x64", "win_amd64"), ("macos-arm64", "arm64")]
)
def test_the_other_zips_hold_their_systems_wheels(system, tag):
    with zipfile.ZipFile(built_zip(system)) as archive:
        manifest = tomllib.loads(archive.read("blender_manifest.toml").decode())
        wheels = [name for name in archive.namelist() if name.endswith(".whl")]
    assert manifest["platforms"] == [system]
    assert manifest["wheels"] == [f"./{name}" for name in wheels]
    assert all(name.endswith((f"{tag}.whl", "any.whl")) for name in wheels)
    assert sorted((name[7:].split("-")[0].lower(), name.split("-")[2]) for name in wheels) == [
        *((name, python) for name in ("llvmlite", "numba") for python in ("cp311", "cp313")),
        ("plyfile", "py3"),
        ("pyopengl", "py3"),
    ]


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_pip_installs_the_command(small_ply, tmp_path, source):
    require((ROOT / ".git").exists() or source == "wheel", "needs a git checkout")
    programs = environment(tmp_path / "pip")
    pip = programs / "python", "-m", "pip"
    wanted = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
        (wanted,) = tmp_path.glob("*.whl")
    run(*pip, "install", wanted)
    assert "200" in run(programs / "gs-addon", "info", small_ply, cwd=tmp_path)
    assert list((tmp_path / "pip").glob("lib/*/site-packages/gs_addon/shaders/splat.vert.glsl"))


def test_the_demo_leaves_a_picture_and_a_scene(tmp_path):
    run(sys.executable, "-m", "gs_addon", "demo", "-o", tmp_path, cwd=ROOT, timeout=300)
    red, green, blue = read_png(tmp_path / "demo.png")[..., :3].transpose(2, 0, 1)
    assert np.mean((red > green + 0.1) & (blue > green)) > 0.03  # blossom
    assert np.mean((green > red) & (green > blue + 0.1)) > 0.03  # grass
    assert np.mean((red > green) & (green > blue + 0.1)) > 0.003  # the ring
    assert (tmp_path / "demo.blend").stat().st_size > 1e6
