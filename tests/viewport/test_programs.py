"""Every GPU program keeps to what all drivers grant."""

import ctypes
import inspect
import sys
from itertools import product

import pytest


@pytest.mark.skipif(sys.platform == "win32", reason="flushes the C library's output")
def test_no_program_has_more_than_128_bytes_of_push_constants(with_gpu, monkeypatch, capfd):
    """Blender counts them as they are declared, so nothing has to be compiled."""
    from gs_addon.draw import glsl, programs
    from gs_addon.draw.light import programs as light_programs
    from gs_addon.gpu_fit import programs as fit_programs

    def printed():
        ctypes.CDLL(None).fflush(None)
        return capfd.readouterr().out

    class Uncompiled:
        uniform_block = uniform_int = uniform_sampler = image = None

    def check():
        glsl.new_info(MAT4="one two", INT="three")
        assert "128 bytes" in printed()
        for module in (programs, light_programs):
            builds = [each for each in vars(module).values() if hasattr(each, "cache_clear")]
            assert len(builds) > 10
            for build in builds:
                count = len(inspect.signature(build).parameters)
                for variant in product((False, True), repeat=count):
                    build.__wrapped__(*variant)
                    assert not printed(), (build, variant)
        for name in fit_programs._INTERFACES:
            fit_programs.Program(name)
            assert not printed(), name

    for stage in ("compute", "raster"):
        monkeypatch.setattr(glsl, stage, lambda *_, **__: Uncompiled)
    with_gpu(check)
