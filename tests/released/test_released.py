"""What a release has saved opens whole in every later one, and survives without the add-on."""

import os
import shutil

import f12
import numpy as np
import pytest
from processes import run_script
from scenery import needles, splats_of
from stored import (
    RELEASED,
    assert_new_file_renders,
    assert_release_2_is_whole,
    assert_whole,
    save_a_new_file,
)
from support import ROOT, require

import gs_addon

pytestmark = pytest.mark.every_version


@pytest.fixture(params=["format-1", "format-2"])
def blend(tmp_path, request):
    """A copy, so that the sequence must find its frames in another folder."""
    return str(shutil.copytree(RELEASED, tmp_path / "moved") / f"{request.param}.blend")


def test_a_released_file_opens_whole(bpy, blend):
    bpy.ops.wm.open_mainfile(filepath=blend)
    assert_whole(bpy)


def test_a_file_of_version_1_opens_whole(bpy):
    """0.1.0 saved format-1.blend. 1.0.0 saved this with the same script, and other node links."""
    bpy.ops.wm.open_mainfile(filepath=str(RELEASED / "1.0.0.blend"))
    assert_whole(bpy)


def test_a_file_of_version_2_opens_whole_after_a_save_without_the_addon(bpy, tmp_path):
    path = str(shutil.copytree(RELEASED, tmp_path / "moved") / "2.0.0.blend")
    gs_addon.unregister()
    try:
        bpy.ops.wm.open_mainfile(filepath=path)
        bpy.data.orphans_purge(do_recursive=True)
        bpy.ops.wm.save_mainfile()
    finally:
        gs_addon.register()
    bpy.ops.wm.open_mainfile(filepath=path)
    assert_release_2_is_whole(bpy)


@pytest.mark.everyday("format-2")
def test_a_linked_scene_keeps_its_shadows_each_time_that_it_is_loaded(bpy, blend, tmp_path):
    with bpy.data.libraries.load(blend, link=True) as (_, wanted):
        wanted.scenes = ["Scene"]
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "links.blend"))
    for _ in range(2):
        assert bpy.data.objects["Floor"].gaussian_splat.catch_shadows == 1
        assert not any("Shadows" in scene.name for scene in bpy.data.scenes)
        bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "links.blend"))


@pytest.mark.variant
def test_a_file_renders_and_saves_without_the_addon_and_loses_nothing(bpy, blend):
    bpy.ops.wm.open_mainfile(filepath=blend)
    bpy.ops.wm.save_mainfile()
    gs_addon.unregister()
    try:
        bpy.ops.wm.open_mainfile(filepath=blend)
        composited = f12.render(bpy)
        bpy.data.orphans_purge(do_recursive=True)
        bpy.ops.wm.save_mainfile()
        bpy.context.scene.render.use_compositing = False
        plain = f12.render(bpy, exr=True)[..., :3]
    finally:
        gs_addon.register()
    assert np.abs(f12.linear(composited[..., :3]) - plain * 2**-0.5).max() < 0.01
    assert plain[..., 2].max() > 0.7  # the blue mesh
    bpy.ops.wm.open_mainfile(filepath=blend)
    assert_whole(bpy)


VISIT = """
import os, sys, bpy, gs_addon, stored
released, theirs, own = sys.argv[1:]
gs_addon.register()
bpy.ops.wm.open_mainfile(filepath=released)
stored.assert_whole(bpy)
bpy.ops.wm.save_mainfile()
stored.assert_new_file_renders(bpy, theirs)
bpy.ops.wm.save_mainfile()
stored.save_a_new_file(bpy, own)
os._exit(0)
"""


def newer_python(bpy, newer):
    if bpy.app.version_string >= newer:
        pytest.skip("each pair of versions is tested from the older one")
    programs = ROOT / ".venvs" / f"blender-{newer}" / ("Scripts" if os.name == "nt" else "bin")
    python = shutil.which("python", path=programs)
    require(python, f"needs the environment of `dev.py test --blender {newer}`")
    return python


@pytest.mark.parametrize("newer", ["5.2", "5.3"])
def test_files_go_to_a_newer_blender_and_come_back(bpy, blend, tmp_path, newer):
    python = newer_python(bpy, newer)
    own, theirs = str(tmp_path / "older.blend"), str(tmp_path / "newer.blend")
    bpy.ops.wm.open_mainfile(filepath=blend)
    bpy.ops.wm.save_mainfile()
    save_a_new_file(bpy, own)
    run_script(VISIT, blend, own, theirs, python=python)
    bpy.ops.wm.open_mainfile(filepath=blend)
    assert_whole(bpy)
    assert_new_file_renders(bpy, own)
    assert_new_file_renders(bpy, theirs)


NATIVE = """
import os, sys, bpy, gs_addon, numpy, scenery
gs_addon.register()
bpy.ops.wm.open_mainfile(filepath=sys.argv[1])
obj = bpy.data.objects["capture"]
obj.gaussian_splat.renderer = "BLENDER"
bpy.ops.wm.save_mainfile()
assert obj.data.attributes["radiance:base"].data_type == "FLOAT4"
assert numpy.array_equal(scenery.splats_of(obj).opacities, scenery.needles().opacities)
os._exit(0)
"""


def test_a_capture_that_blender_draws_survives_an_older_blender(bpy, tmp_path):
    python, path = newer_python(bpy, "5.3"), str(tmp_path / "native.blend")
    f12.add(bpy, needles())
    bpy.ops.wm.save_as_mainfile(filepath=path)
    run_script(NATIVE, path, python=python)
    bpy.ops.wm.open_mainfile(filepath=path)
    obj = bpy.data.objects["capture"]
    obj.gaussian_splat.renderer = "ADDON"
    for ours, made in zip(splats_of(obj).arrays(), needles().arrays(), strict=True):
        np.testing.assert_array_equal(ours, made)
    bpy.ops.wm.save_mainfile()
    run_script(NATIVE, path, python=python)
