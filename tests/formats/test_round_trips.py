import gzip
import os
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from likeness import assert_alike, in_order_of, warnings_of
from support import data_path, look_at, psnr, random_splats

import gs_addon
from gs_addon import SplatError, formats
from gs_addon.core import axes, feedback
from gs_addon.core.transform import join, transformed, with_up_axis
from gs_addon.formats.stream import Stream

BYTE = 0.5 / 255 + 1e-6
# Half a step of each format, for the ranges of `random_splats`.
LIMITS = {
    "ply": {},
    "glb": {},
    "usdc": {},
    "usda": {},
    "usdz": {},
    "compressed.ply": {
        "means": 1e-3,
        "scales": 4e-3,
        "quats": 3e-3,
        "opacities": BYTE,
        "sh": 0.016,
    },
    "splat": {"quats": 0.01, "opacities": BYTE, "sh": 0.007},
    "spz": {"means": 1.3e-4, "scales": 0.032, "quats": 3e-3, "opacities": BYTE, "sh": 0.067},
    "sog": {"means": 4e-5, "scales": 0.1, "quats": 0.009, "opacities": BYTE, "sh": 0.04},
}


def through(splats, path):
    gs_addon.write(splats, path)
    return gs_addon.read(path)


@pytest.mark.everyday(*LIMITS.keys() - {"usdc", "usdz"})
@pytest.mark.parametrize("ending", LIMITS)
@given(
    count=st.sampled_from([1, 2, 255, 256, 257, 300]),
    degree=st.integers(0, 4),
    seed=st.integers(0, 99),
    antialiased=st.booleans(),
    up_axis=st.sampled_from(axes.UP_AXES),
)
def test_what_is_written_reads_back(
    tmp_path_factory, ending, count, degree, seed, antialiased, up_axis
):
    from pxr import Usd

    may_be_upper = ending != "usdz" or Usd.GetVersion() >= (0, 26)  # not in Blender 4.5's USD
    name = f"Übung 猫.{ending.upper() if seed % 2 and may_be_upper else ending}"
    if ending in ("usdc", "usdz") and os.name == "nt" and Usd.GetVersion() < (0, 26):
        name = name.replace("Übung 猫", "plain")
    path = tmp_path_factory.getbasetemp() / name
    splats = replace(random_splats(count, degree, seed), antialiased=antialiased, up_axis=up_axis)
    read, warned = warnings_of(through, splats, path)
    target = formats.format_of(path)
    if target.is_scene:
        read = with_up_axis(read, up_axis)
    assert_alike(
        in_order_of(splats, read), splats.up_to_degree(target.max_degree), **LIMITS[ending]
    )
    assert len(read) == count
    assert read.up_axis == up_axis or "is up" in warned
    assert read.antialiased == antialiased or "anti-aliasing" in warned
    assert read.degree == degree or "harmonics above" in warned


@pytest.mark.parametrize("ending", ["ply", "compressed.ply", "splat", "spz", "sog", "glb", "usdc"])
def test_clouds_of_many_blocks_keep_their_rows_together(tmp_path, ending):
    splats = replace(random_splats(70_001, 0), up_axis="Y")
    splats = replace(splats, opacities=splats.means[:, 0] / 2 + 0.5, scales=np.exp(splats.means))
    read = through(splats, tmp_path / f"many.{ending}")
    assert len(read) == len(splats)
    np.testing.assert_allclose(read.opacities, read.means[:, 0] / 2 + 0.5, atol=0.004)
    np.testing.assert_allclose(np.log(read.scales), read.means, atol=0.04)


@pytest.mark.parametrize("ending", LIMITS)
def test_flat_opaque_and_invisible_splats_survive(tmp_path, ending):
    splats = replace(random_splats(3, 1), up_axis="Y", opacities=[0, 1, 1])
    splats.scales[:, 2] = 0
    read = in_order_of(splats, through(splats, tmp_path / f"edges.{ending}"))
    np.testing.assert_allclose(read.opacities, [0, 1, 1], atol=1e-9)
    assert read.scales[:, 2].max() < 5e-5


@pytest.mark.parametrize("ending", ["ply", "glb", "usdc"])
def test_survey_coordinates_keep_their_detail(tmp_path, ending):
    splats = replace(random_splats(50), origin=(500_123.0, 5_400_456.0, 310.0), up_axis="Z")
    read = with_up_axis(through(splats, tmp_path / f"site.{ending}"), "Z")
    wanted = splats.means + np.array(splats.origin)
    np.testing.assert_allclose(read.means + np.array(read.origin), wanted, rtol=0, atol=1e-6)


def test_a_lost_offset_and_lost_fields_are_named(tmp_path):
    splats = replace(random_splats(5), origin=(5e6, 0.0, 0.0), extras={"label": np.arange(5)})
    _, warned = warnings_of(gs_addon.write, splats, tmp_path / "site.spz")
    assert "5000000" in warned and "label" in warned


def test_spz_makes_room_for_far_splats_or_refuses(tmp_path):
    splats = random_splats(3)
    splats.means[0] = (2048, -70_000.5, 3)
    read, warned = warnings_of(through, splats, tmp_path / "far.spz")
    np.testing.assert_allclose(read.means, splats.means, atol=1 / 128)
    assert "steps of" in warned
    splats.means[0, 0] = 1e7
    with pytest.raises(SplatError, match=r"far\.spz: SPZ cannot hold"):
        gs_addon.write(splats, tmp_path / "far.spz")
    assert_alike(gs_addon.read(tmp_path / "far.spz"), read)
    assert [path.name for path in tmp_path.iterdir()] == ["far.spz"]


@pytest.mark.parametrize(
    ("ending", "coefficient"), [("spz", 0), ("spz", 2), ("splat", 0), ("compressed.ply", 2)]
)
def test_values_out_of_range_are_clamped_and_counted(tmp_path, ending, coefficient):
    splats = random_splats(20)
    splats.sh[:2, coefficient] = [[50], [-50]]
    read, warned = warnings_of(through, splats, tmp_path / f"loud.{ending}")
    values = in_order_of(splats, read).sh[:2, coefficient]
    assert (values[0] > 0.9).all() and (values[1] < -0.9).all()
    assert "2 splats have" in warned


def test_an_interrupted_export_leaves_the_old_file(tmp_path):
    path = tmp_path / "kept.ply"
    gs_addon.write(random_splats(5), path)
    before = path.read_bytes()

    def interrupt(done):
        if done > 0.1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), feedback.listening(progress=interrupt):
        gs_addon.write(random_splats(50), path)
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("a.ksplat", "not written"),
        ("a.obj", "none of the endings"),
        ("no/a.ply", "folder does not"),
    ],
)
def test_impossible_targets_are_named(tmp_path, name, cause):
    with pytest.raises(SplatError, match=cause):
        gs_addon.write(random_splats(5), tmp_path / name)


def test_writing_drops_unusable_splats_and_refuses_none(tmp_path):
    splats = random_splats(5)
    splats.means[2, 1] = np.nan
    read, warned = warnings_of(through, splats, tmp_path / "a.spz")
    assert len(read) == 4 and "dropped 1 of 5" in warned
    with pytest.raises(SplatError, match="no splats"):
        gs_addon.write(splats[:0], tmp_path / "a.ply")


def test_a_sog_keeps_its_harmonics_when_written_again(tmp_path):
    first = through(random_splats(3000, 1), tmp_path / "first.sog")
    second = through(first, tmp_path / "second.sog")
    np.testing.assert_allclose(in_order_of(first, second).sh, first.sh, atol=1e-6)


def test_sog_is_as_small_and_as_good_as_splat_transforms(tmp_path):
    from gs_addon import raster
    from gs_addon.core.instance import Instance

    folder = data_path("data/formats/one-cloud")
    source = gs_addon.read(folder / "playbot10k.ply")
    ours, theirs = tmp_path / "ours.sog", folder / "playbot10k.v2.sog"
    gs_addon.write(source, ours)
    camera = look_at((1.5, -1.5, 2), (0, -0.5, 0), 480, 360, 400.0)
    wanted, our_picture, their_picture = (
        raster.render([Instance(splats)], camera)[..., :3]
        for splats in (source, gs_addon.read(ours), gs_addon.read(theirs))
    )
    assert ours.stat().st_size <= theirs.stat().st_size
    assert psnr(our_picture, wanted) >= psnr(their_picture, wanted)


def test_joined_streams_give_what_joined_clouds_do(tmp_path):
    """Their blocks end anywhere, also in the middle of a compressed chunk."""
    clouds = [random_splats(count, degree) for count, degree in [(5000, 2), (0, 0), (300, 1)]]
    clouds[2] = replace(clouds[2], extras={"label": np.arange(300)})
    clouds.append(through(random_splats(9000, 0), tmp_path / "last.compressed.ply"))
    with formats.opened(tmp_path / "last.compressed.ply") as last:
        joined = Stream.joined([*map(Stream.of, clouds[:3]), last]).splats()
    for actual, wanted in zip(joined.arrays(), join(clouds).arrays(), strict=True):
        np.testing.assert_allclose(actual, wanted, atol=1e-6)


def test_a_left_handed_spz_is_not_mirrored(tmp_path):
    path = tmp_path / "unity.spz"
    right_handed = through(random_splats(20), path)
    data = gzip.decompress(path.read_bytes())
    path.write_bytes(gzip.compress(data[:-4] + (8).to_bytes(4, "little")))  # right, up, front
    read = gs_addon.read(path)
    assert read.up_axis == "Y"
    assert_alike(read, transformed(right_handed, np.diag([-1, 1, 1, 1])))


def test_spz_warns_of_tiny_splats_and_not_of_thin_ones(tmp_path):
    splats = replace(random_splats(3), scales=[[1, 1, 0], [1e-6] * 3, [1, 1, 1e-9]])
    assert "1 splats have sizes" in warnings_of(gs_addon.write, splats, tmp_path / "a.spz")[1]


def test_picking_many_rows():
    splats, rows = random_splats(1000), np.random.default_rng(0).integers(-1000, 1000, 200_000)
    np.testing.assert_array_equal(splats[rows].sh, splats.sh[rows])
    with pytest.raises(IndexError):
        splats[np.append(rows, 1000)]


@pytest.mark.parametrize("wrong", [{"up_axis": "-Y"}, {"extras": {"label": np.arange(4)}}])
def test_splats_that_contradict_themselves_cannot_be_made(wrong):
    with pytest.raises(ValueError, match=r"up_axis|label"):
        replace(random_splats(5), **wrong)
