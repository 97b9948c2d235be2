"""We read what other programs write, and they read what we write."""

from dataclasses import replace

import numpy as np
import pytest
from captures import DATA
from likeness import assert_alike, decoded_by_splat_transform, in_order_of, splat_transform
from support import data_path, random_splats

import gs_addon
from gs_addon.core.transform import transformed

pytestmark = pytest.mark.newest_only

HALF_TURN = np.diag([-1.0, -1, 1, 1])  # splat-transform's, between PLY and GLB
# splat-transform reads none of these. Other tests here and in test_gltf.py cover them.
UNKNOWN_TO_IT = ("khr_", "cesium", "unitCube", ".usd")
FILES = [
    path.relative_to(DATA / "data").as_posix()
    for pattern in (
        "formats/*/*",
        "captures/*.*",
        "captures/logo*/meta.json",
        "captures/garden/*/meta.json",
    )
    for path in sorted((DATA / "data").glob(pattern))
    if not any(part in path.name for part in UNKNOWN_TO_IT)
]


def assert_decoded_alike(path, folder):
    ours = gs_addon.read(path)
    ours = transformed(ours, HALF_TURN) if path.suffix == ".glb" else ours
    # For .splat we follow the original viewer, which splat-transform does not quite.
    quats = 0.007 if path.suffix == ".splat" else 1e-5
    assert_alike(ours, decoded_by_splat_transform(path, folder), quats=quats)


@pytest.mark.slow
@pytest.mark.parametrize("name", FILES)
def test_files_decode_as_in_splat_transform(tmp_path, name):
    assert_decoded_alike(data_path(f"data/{name}"), tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("level", [0, 3])
def test_levels_decode_as_in_splat_transform(tmp_path, level):
    index = data_path("data/captures/playbot/lod-meta.json")
    wanted = decoded_by_splat_transform(index, tmp_path, "--select-lod", level)
    assert_alike(gs_addon.formats.read(index, level), wanted)


@pytest.mark.everyday("ply", "sog")
@pytest.mark.parametrize("ending", ["ply", "compressed.ply", "splat", "spz", "sog", "glb"])
def test_splat_transform_reads_what_we_write(tmp_path, ending):
    path = tmp_path / f"ours.{ending}"
    gs_addon.write(replace(random_splats(700, 3), antialiased=True, up_axis="Z"), path)
    assert_decoded_alike(path, tmp_path)
    if ending not in ("splat", "glb"):
        assert gs_addon.read(tmp_path / "decoded.ply").antialiased


def test_spz_version_4_of_degree_4(tmp_path):
    gs_addon.write(random_splats(300, 4), tmp_path / "source.ply")
    splat_transform(tmp_path / "source.ply", tmp_path / "theirs.spz")
    assert_decoded_alike(tmp_path / "theirs.spz", tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["ply", "compressed.ply", "spz"])
def test_gsply_reads_what_we_write(tmp_path, ending):
    import gsply

    path = tmp_path / f"ours.{ending}"
    gs_addon.write(random_splats(700, 3), path)
    theirs = (gsply.read_spz if ending == "spz" else gsply.plyread)(str(path))
    sh = np.concatenate([theirs.sh0[:, None], theirs.shN], axis=1)
    opacities = 1 / (1 + np.exp(-theirs.opacities))
    decoded = gs_addon.Splats(theirs.means, np.exp(theirs.scales), theirs.quats, opacities, sh)
    assert_alike(gs_addon.read(path), decoded, opacities=2e-4)


@pytest.mark.parametrize(
    ("name", "limits"),
    [
        ("penguin2k.compressed.ply", {"means": 3e-3, "scales": 0.01, "quats": 3e-3, "sh": 0.02}),
        ("penguin2k.v4.spz", {"scales": 1e-4, "quats": 3e-3, "sh": 0.07}),
        (
            "penguin2k.v3.sog",
            {"means": 1e-4, "scales": 0.05, "quats": 0.02, "opacities": 0.01, "sh": 0.5},
        ),
        ("playbot10k.level0.ksplat", {"opacities": 0.004, "sh": 3.1}),
        ("playbot10k.usdc", {}),
    ],
)
def test_other_programs_files_hold_the_source_cloud(name, limits):
    folder = data_path("data/formats/one-cloud")
    source = gs_addon.read(folder / f"{name.partition('.')[0]}.ply")[:1000]
    found = in_order_of(source, gs_addon.read(folder / name))
    assert_alike(found, source, **limits)
    if "ksplat" in name:  # it truncates opacity, clamps base colours, and keeps the rest exactly
        np.testing.assert_array_equal(found.sh[:, 1:], source.sh[:, 1:])


def test_usda_matches_the_ply_it_came_from():
    folder = data_path("data/formats")
    source = gs_addon.read(folder / "third-party/test-splat.3-points-from-train.ply")
    assert_alike(gs_addon.read(folder / "one-cloud/train3.usda"), source)


def test_dot_splat_matches_the_original_converter(tmp_path):
    folder = data_path("data/formats/one-cloud")
    source = gs_addon.read(folder / "playbot10k.ply")
    gs_addon.write(source, tmp_path / "ours.splat")
    ours, golden = (
        np.fromfile(path, np.uint8).reshape(-1, 32)
        for path in (tmp_path / "ours.splat", folder / "playbot10k.golden.splat")
    )
    # Both sort with numpy, which orders equal keys differently on different processors.
    swapped = np.flatnonzero((ours[:, :12] != golden[:, :12]).any(axis=1))
    assert len(swapped) <= 8
    for first, second in swapped.reshape(-1, 2):
        keys = (
            ours[[first, second], 12:24].copy().view("<f4").prod(axis=1) * ours[[first, second], 27]
        )
        assert keys[0] == pytest.approx(keys[1], rel=2e-6)
        ours[[first, second]] = ours[[second, first]]
    np.testing.assert_array_equal(ours[:, :12], golden[:, :12])
    scales = [np.ascontiguousarray(rows[:, 12:24]).view("<f4") for rows in (ours, golden)]
    np.testing.assert_allclose(*scales, rtol=3e-7)
    # The original truncates where we round.
    assert set(np.unique(ours[:, 24:].astype(int) - golden[:, 24:])) == {0, 1}
