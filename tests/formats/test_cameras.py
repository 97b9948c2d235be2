import json
import sys

import numpy as np
import pytest
from camera_files import LENS, SIZE, TO_WORLD, WRITERS, write_colmap_text

from gs_addon import SplatError
from gs_addon.formats import images
from gs_addon.formats.cameras import read_cameras, read_dataset
from gs_addon.formats.dataset import find_file


@pytest.mark.parametrize("write", WRITERS)
def test_every_layout_gives_the_same_cameras(tmp_path, write):
    (tmp_path / "images").mkdir()
    images.write(tmp_path / "images/my photo.png", np.zeros((*SIZE[::-1], 3)))
    for path in (write(tmp_path), tmp_path):
        dataset = read_dataset(path)
        (view,) = dataset.views
        camera = view.camera
        assert (view.name, view.image) == ("my photo", tmp_path / "images/my photo.png")
        assert (camera.width, camera.height, camera.fx, camera.fy, camera.cx, camera.cy) == (
            *SIZE,
            *LENS,
        )
        np.testing.assert_allclose(camera.world_to_view @ TO_WORLD, np.eye(4), atol=1e-12)
    if "colmap" in write.__name__:
        assert (dataset.points.tolist(), dataset.colours.tolist()) == ([[1, 2, 3]], [[1, 0, 0.2]])


def test_nerf_synthetic_takes_its_size_from_the_photo(tmp_path):
    frames = [
        {"file_path": f"./{part}/r_0", "transform_matrix": np.eye(4).tolist()} for part in "ab"
    ]
    path = tmp_path / "transforms_train.json"
    path.write_text(json.dumps({"camera_angle_x": np.pi / 2, "frames": frames}))
    with pytest.raises(SplatError, match="no picture size"):
        read_cameras(path)
    for part in "ab":
        (tmp_path / part).mkdir()
        images.write(tmp_path / part / "r_0.png", np.zeros((6, 8, 4)))
    first, _second = read_cameras(tmp_path).values()
    assert (first.width, first.height, first.fx, first.fy) == pytest.approx((8, 6, 4, 4))


def test_distortion_is_reported(tmp_path):
    write_colmap_text(tmp_path).write_text("7 SIMPLE_RADIAL 64 48 50 32 24 0.1\n")
    (view,) = read_dataset(tmp_path).views
    assert (view.model, view.distortion, view.camera.fy) == ("SIMPLE_RADIAL", {"k1": 0.1}, 50)


@pytest.mark.parametrize("write", WRITERS)
def test_cut_files_are_named(tmp_path, write):
    path = write(tmp_path)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(SplatError, match=path.name):
        read_cameras(path)


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"fx": 0}, "fx"), ({"width": 1e9}, "width"), ({"rotation": [[0] * 3] * 3}, "rotation")],
)
def test_impossible_cameras(tmp_path, change, cause):
    path = WRITERS[0](tmp_path)
    path.write_text(json.dumps([json.loads(path.read_text())[0] | change]))
    with pytest.raises(SplatError, match=f"'my photo'.*{cause}"):
        read_cameras(path)


def test_images_keep_colour_under_transparent_pixels(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (5, 7, 4), np.uint8)
    pixels[0, :, 3] = 0
    images.write(tmp_path / "写真.png", pixels)
    np.testing.assert_array_equal(images.read(tmp_path / "写真.png", np.uint8), pixels)
    np.testing.assert_allclose(images.read(tmp_path / "写真.png"), pixels / 255, atol=1e-6)


def test_names_differ_by_more_than_case(tmp_path):
    path = WRITERS[0](tmp_path)
    (entry,) = json.loads(path.read_text())
    path.write_text(json.dumps([entry | {"img_name": name} for name in ("a", "A", "a_3", "a")]))
    assert list(read_cameras(path)) == ["a", "A_1", "a_3", "a_3_3"]
    path.write_text(json.dumps([entry, entry | {"fx": None}]))
    with pytest.raises(SplatError, match="camera number 2 has a bad value"):
        read_cameras(path)


def test_colmap_errors_name_the_file_at_fault(tmp_path):
    path = write_colmap_text(tmp_path)
    path.with_name("rigs.txt").write_text("# Rig list")
    assert len(read_cameras(path.with_name("rigs.txt"))) == 1
    listing = path.with_name("images.txt")
    listing.write_text(listing.read_text().replace("my photo", "café"), "cp1252")
    with pytest.raises(SplatError, match=r"images\.txt: .*its text is not UTF-8"):
        read_cameras(path)


@pytest.mark.skipif(sys.platform == "win32", reason="making links takes a privilege")
@pytest.mark.parametrize("write", WRITERS)
def test_the_photos_may_be_on_another_drive(tmp_path, write):
    dataset, drive = tmp_path / "dataset", tmp_path / "drive"
    dataset.mkdir()
    drive.mkdir()
    (dataset / "images").symlink_to(drive)
    (drive / "my photo.png").touch()
    (tmp_path / "private.png").touch()
    assert read_dataset(write(dataset)).views[0].image == dataset / "images/my photo.png"
    for name in ("../private.png", "images/../private.png", str(tmp_path / "private")):
        assert find_file(dataset, name) is None
