"""The best picture in a number of bytes, and the precision of the compact formats."""

from dataclasses import replace

import numpy as np
import pytest
from likeness import assert_alike, covariances, in_order_of, warnings_of
from support import psnr, random_splats, real_capture

import gs_addon
from gs_addon import SplatError, cli, formats, raster
from gs_addon.core import feedback
from gs_addon.core.camera_placement import orbit
from gs_addon.core.instance import Instance
from gs_addon.core.transform import join
from gs_addon.edit.reduce import reduced
from gs_addon.export import sizing, writing
from gs_addon.export.options import Options, bytes_of
from gs_addon.formats.sog_writer import Encoding


@pytest.fixture
def one_view(monkeypatch):
    monkeypatch.setattr(sizing, "_VIEWS", 1)


def test_sizes_as_people_write_them():
    texts = {"20MB": 20e6, "20 mb": 20e6, "1.5GiB": 1.5 * 2**30, "500k": 5e5, "900": 900}
    assert {text: bytes_of(text) for text in texts} == texts
    for text in ("", "MB", "0MB", "-1MB", "1,5MB", "20 miles", "nan", "9" * 400):
        with pytest.raises(SplatError, match="not a size"):
            bytes_of(text)


@pytest.mark.parametrize("ending", ["sog", "spz", "compressed.ply", "ply", "splat", "glb"])
def test_the_file_fills_its_size_and_no_more(tmp_path, one_view, ending):
    splats, path = random_splats(1500, 1, size=0.01), tmp_path / f"a.{ending}"
    with feedback.listening(progress=(reported := []).append):
        written = writing.write(splats, path, Options(file_size=14_000, refit_steps=2))
    assert sum(0.15 < done < 0.9 for done in set(reported)) > 3
    assert 13_000 < path.stat().st_size <= 14_000
    assert len(gs_addon.read(path)) == written.count < 1500


def test_a_large_capture_is_searched_in_pieces_and_keeps_its_limits(
    tmp_path, one_view, monkeypatch
):
    monkeypatch.setattr(sizing, "_PIECE_SPLATS", 50)
    splats, path = random_splats(3000, 2, size=0.01), tmp_path / "a.spz"
    writing.write(splats, path, Options(file_size=20_000))
    assert 19_000 < path.stat().st_size <= 20_000
    written = writing.write(splats, path, Options(count=400, degree=1, file_size=20_000))
    assert (written.count, written.degree) == (400, 1)


def test_what_fits_is_left_as_it_is_and_what_cannot_is_refused(tmp_path, capsys):
    source, plain, limited = (str(tmp_path / name) for name in ("a.ply", "b.sog", "c.sog"))
    gs_addon.write(random_splats(), source)
    assert cli.main(["convert", source, plain]) == 0
    assert cli.main(["convert", source, limited, "--max-file-size", "1MB"]) == 0
    assert cli.main(["convert", source, limited, "--max-file-size", "200"]) == 1
    assert "c.sog: even one splat takes" in capsys.readouterr().err
    assert_alike(gs_addon.read(limited), gs_addon.read(plain))


def test_a_coarse_sog_is_smaller_and_has_the_same_ellipsoids(tmp_path):
    splats = random_splats(3000, 0, size=0.01)
    formats.write(splats, tmp_path / "plain.sog")
    formats.write(splats, tmp_path / "coarse.sog", encoding=Encoding(0.5))
    assert (tmp_path / "coarse.sog").stat().st_size < 0.8 * (tmp_path / "plain.sog").stat().st_size
    read = in_order_of(splats, gs_addon.read(tmp_path / "coarse.sog"))
    errors = np.abs(covariances(read) - covariances(splats)).max(axis=(1, 2))
    assert (errors < 0.15 * splats.sizes() ** 2).all()


@pytest.mark.slow
def test_a_real_capture_looks_better_than_by_reducing_alone(tmp_path):
    plant = real_capture("plant")
    plant = plant[plant.means[:, 1] < np.percentile(plant.means[:, 1], 15)]
    gs_addon.write(reduced(plant, len(plant) // 4), tmp_path / "reduced.sog")
    size = (tmp_path / "reduced.sog").stat().st_size
    writing.write(plant, tmp_path / "sized.sog", Options(file_size=size, refit_steps=100))
    wanted, plain, sized = (
        [raster.render([Instance(splats)], camera) for camera in orbit(plant, 3, 480, 360)]
        for splats in (plant, *(gs_addon.read(tmp_path / n) for n in ("reduced.sog", "sized.sog")))
    )
    assert psnr(sized, wanted) > psnr(plain, wanted) + 3


def far_apart():
    near, far = random_splats(300, 0, 1, size=0.01), random_splats(400, 0, 2, size=0.01)
    return join([near, replace(far, means=far.means + np.array([2000, 0, 0]))])


def test_a_compressed_ply_keeps_the_detail_of_objects_far_apart(tmp_path):
    _, warned = warnings_of(gs_addon.write, splats := far_apart(), tmp_path / "a.compressed.ply")
    read = gs_addon.read(tmp_path / "a.compressed.ply")
    read = read[read.opacities > 0]
    assert not warned and len(read) == len(splats)
    assert np.abs(in_order_of(splats, read).means - splats.means).max() < 0.002


def test_detail_that_cannot_be_kept_is_warned_of(tmp_path):
    assert "too far out" in warnings_of(gs_addon.write, far_apart(), tmp_path / "a.sog")[1]
    _, warned = warnings_of(gs_addon.write, far_apart(), tmp_path / "lod-meta.json")
    assert warned.count("too far out") == 1
    specks = random_splats(300, 0, size=1e-5)
    assert "too far out" in warnings_of(gs_addon.write, specks, tmp_path / "a.compressed.ply")[1]


def test_a_sog_keeps_the_sizes_of_a_few_huge_splats(tmp_path):
    splats = random_splats(20_000, 0, size=0.01)
    scales = splats.scales.copy()
    scales[:30] *= np.geomspace(10, 1000, 30)[:, None]
    gs_addon.write(sky := replace(splats, scales=scales), tmp_path / "a.sog")
    read = in_order_of(sky[:30], gs_addon.read(tmp_path / "a.sog"))
    np.testing.assert_allclose(read.sizes(), sky[:30].sizes(), rtol=0.02)
