"""Photos and videos that come with no cameras."""

import struct

import numpy as np
import pytest
from photo_shoot import CAMERAS, COUNT, SIZE, write_photos, write_video
from PIL import Image

from gs_addon.cli import main
from gs_addon.formats.cameras import read_cameras
from gs_addon.photos import video


def fit(source, output):
    return main(["fit", str(source), "-o", str(output), "--steps", "20", "--max-size", "50"])


@pytest.mark.variant
def test_a_phones_photos_are_posed_upright_and_only_once(tmp_path, capsys):
    photos = write_photos(tmp_path / "photos", sideways=True)
    (photos / "broken.jpg").write_text("not a picture")
    (photos / "IMG_1.HEIC").touch()
    before = sorted(photos.iterdir())
    assert fit(photos, tmp_path / "out.ply") == 0
    printed = capsys.readouterr()
    assert f"Placed {COUNT} of {COUNT + 1} photos" in printed.out
    assert "broken.jpg" in printed.err and "IMG_1.HEIC" in printed.err
    assert sorted(photos.iterdir()) == before

    found = np.array([camera.eye for camera in read_cameras(tmp_path / "out.ply.cameras").values()])
    ours, true = (
        np.linalg.norm(e - e[0], axis=1) for e in (found, np.array([c.eye for c in CAMERAS]))
    )
    assert ours / ours[-1] == pytest.approx(true / true[-1], abs=0.02)
    assert np.ptp(found[:, 1]) < 0.05 * ours[-1] and found[0, 1] < 0  # level, and above the middle

    first = (tmp_path / "out.ply").read_bytes()
    assert fit(photos, tmp_path / "out.ply") == 0
    assert "Placing cameras" not in capsys.readouterr().out
    assert (tmp_path / "out.ply").read_bytes() == first


def test_what_cannot_be_posed_gets_advice_and_nothing_is_overwritten(tmp_path, capsys):
    assert fit(tmp_path, tmp_path / "out.ply") == 1
    assert "no camera file and no photos" in capsys.readouterr().err
    for index in range(3):
        Image.new("RGB", (64, 64)).save(tmp_path / f"{index}.png")
    assert fit(tmp_path, tmp_path / "out.ply") == 1
    assert "none of the 3 photos could be placed. Walk round" in capsys.readouterr().err

    (frames := tmp_path / "out.ply.cameras/images").mkdir()
    assert fit(frames, tmp_path / "out.ply") == 1
    assert "would replace" in capsys.readouterr().err and frames.exists()

    (mine := tmp_path / "mine.ply.cameras/images").mkdir(parents=True)
    assert fit(tmp_path, tmp_path / "mine.ply") == 1
    assert "is in the way" in capsys.readouterr().err and mine.exists()


def test_frames_are_sharp_and_a_pause_gives_few():
    places = np.concatenate([np.arange(100), np.full(200, 100), np.arange(101, 201)])
    sharpness = np.where(np.arange(400) % 2, 1.0, 9.0)
    chosen = np.array(video.choose(sharpness, places[:, None].astype(float)))
    assert 90 <= len(chosen) <= 100 and (sharpness[chosen] == 9).all()
    assert np.diff(places[chosen]).max() <= 4 and (places[chosen] == 100).sum() <= 1


def test_blender_decodes_a_video_upright_and_in_its_own_colours(bpy, tmp_path):
    files = sorted(write_photos(tmp_path / "photos").iterdir())
    clip = write_video(bpy, tmp_path / "clip.mp4", files, (SIZE, 120))
    data = bytearray(clip.read_bytes())
    at = data.rindex(b"tkhd") + 44  # the matrix by which a phone says that it was held upright
    data[at : at + 20] = struct.pack(">5i", 0, 1 << 16, 0, -1 << 16, 0)
    clip.write_bytes(data)
    video.extract(clip, tmp_path / "frames", 150)
    for frame, file in zip(sorted((tmp_path / "frames").iterdir()), files, strict=True):
        wanted = (
            Image.open(file).crop((0, 40, SIZE, 160)).rotate(-90, expand=True).resize((90, 150))
        )
        assert np.abs(np.array(Image.open(frame), float) - wanted).mean() < 10


@pytest.mark.slow
def test_a_damaged_video_is_named(bpy, tmp_path, capsys):
    (tmp_path / "clip.mp4").write_text("not a video")
    assert fit(tmp_path / "clip.mp4", tmp_path / "out.ply") == 1
    assert "cannot read this video" in capsys.readouterr().err
