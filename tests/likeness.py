"""Compares clouds that may differ in order, and in how they name the same ellipsoid."""

import os
import shutil
import subprocess

import numpy as np
from reference_model import rotations
from support import require

import gs_addon
from gs_addon.core import feedback


def covariances(splats):
    shapes = rotations(splats.quats.astype(np.float64)) * splats.scales[:, None, :]
    return shapes @ shapes.transpose(0, 2, 1)


def in_order_of(wanted, splats):
    """For each wanted splat, the nearest. For a few thousand."""
    a, b = wanted.means.astype(np.float64), splats.means.astype(np.float64)
    return splats[np.argmin(np.square(b).sum(axis=1) - 2 * a @ b.T, axis=1)]


def assert_alike(actual, wanted, means=1e-6, scales=1e-5, quats=1e-5, opacities=1e-6, sh=1e-5):
    """Scales are compared as ratios, and quaternions up to their sign."""
    assert (len(actual), actual.degree) == (len(wanted), wanted.degree)
    signs = np.where((actual.quats * wanted.quats).sum(axis=1, keepdims=True) < 0, -1, 1)
    check = np.testing.assert_allclose
    check(actual.means, wanted.means, rtol=1e-6, atol=means, err_msg="means")
    check(actual.scales, wanted.scales, rtol=scales, atol=1e-6, err_msg="scales")
    check(actual.quats * signs, wanted.quats, rtol=0, atol=quats, err_msg="quats")
    check(actual.opacities, wanted.opacities, rtol=0, atol=opacities, err_msg="opacities")
    check(actual.sh, wanted.sh, rtol=0, atol=sh, err_msg="sh")


def warnings_of(work, *arguments):
    """The result of a call, and what it warned of as one text."""
    heard = []
    with feedback.listening(warn=heard.append):
        return work(*arguments), "\n".join(heard)


def splat_transform(*arguments):
    """Run PlayCanvas's converter, which SPLAT_TRANSFORM or PATH must lead to."""
    program = os.environ.get("SPLAT_TRANSFORM") or shutil.which("splat-transform")
    require(program, "needs npm's @playcanvas/splat-transform")
    subprocess.run([program, "-q", "-w", *map(str, arguments)], check=True, timeout=120)


def decoded_by_splat_transform(path, folder, *options):
    splat_transform(path, *options, folder / "decoded.ply")
    return gs_addon.read(folder / "decoded.ply")
