"""`gs-addon fit`, on small datasets drawn by the rasteriser."""

import json
import re
import signal
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import ROOT, random_splats

import gs_addon
from gs_addon import raster
from gs_addon.cli import main
from gs_addon.core import camera_placement
from gs_addon.core.instance import Instance
from gs_addon.core.transform import quats_of
from gs_addon.fit.backend import Rearrangement
from gs_addon.fit.gpu_backend import GpuBackend

SIZE, FOCAL = 40, 50.0
CLOUD = random_splats(12, degree=0, size=0.25)
CAMERAS = [
    camera_placement.looking_at(np.zeros(3), side, 4, SIZE, FOCAL)
    for side in camera_placement.fibonacci_sphere(24)
]


def write_pictures(folder, alpha=False):
    (folder / "images").mkdir()
    for index, camera in enumerate(CAMERAS):
        rgba = raster.render([Instance(CLOUD)], camera).clip(0, 1)
        if alpha:  # with junk where it is transparent
            rgba[..., :3] = np.where(
                rgba[..., 3:] > 0.002, rgba[..., :3] / (rgba[..., 3:] + 1e-9), 1
            )
        pixels = np.rint(rgba.clip(0, 1) * 255).astype(np.uint8)
        Image.fromarray(pixels if alpha else pixels[..., :3]).save(
            folder / f"images/{index:02}.png"
        )


def write_inria(folder, shift=0.0):
    poses = [np.linalg.inv(camera.world_to_view) for camera in CAMERAS]
    lens = {"width": SIZE, "height": SIZE, "fx": FOCAL, "fy": FOCAL}
    entries = [
        {
            "img_name": f"{i:02}",
            "position": (p[:3, 3] + shift).tolist(),
            "rotation": p[:3, :3].tolist(),
        }
        for i, p in enumerate(poses)
    ]
    (folder / "cameras.json").write_text(json.dumps([entry | lens for entry in entries]))


def write_nerf(folder, **each):
    frames = [
        {
            "file_path": f"./images/{index:02}",
            "transform_matrix": (np.linalg.inv(camera.world_to_view) * (1, -1, -1, 1)).tolist(),
            **each,
        }
        for index, camera in enumerate(CAMERAS)
    ]
    root = {"camera_angle_x": 2 * np.arctan(SIZE / 2 / FOCAL), "frames": frames}
    (folder / "transforms.json").write_text(json.dumps(root))


def write_colmap(folder, binary=False, lens="PINHOLE 40 40 50 50 20 20"):
    model = folder / "sparse/0"
    model.mkdir(parents=True)
    matrices = np.array([camera.world_to_view for camera in CAMERAS])
    poses = np.hstack([quats_of(matrices[:, :3, :3]), matrices[:, :3, 3]]).tolist()
    points = np.repeat(CLOUD.means, 9, axis=0) + np.random.default_rng(0).normal(0, 0.15, (108, 3))
    if binary:
        records = {
            "cameras": [struct.pack("<IIQQ4d", 1, 1, SIZE, SIZE, FOCAL, FOCAL, 20, 20)],
            "images": [
                struct.pack("<I7dI7sQ", i, *pose, 1, b"%02d.png" % i, 0)
                for i, pose in enumerate(poses)
            ],
            "points3D": [struct.pack("<Q3d3BdQ", 1, *p, 128, 128, 128, 0, 0) for p in points],
        }
        for name, rows in records.items():
            (model / f"{name}.bin").write_bytes(struct.pack("<Q", len(rows)) + b"".join(rows))
        return
    (model / "cameras.txt").write_text(f"1 {lens}\n")
    lines = (f"{i} {' '.join(map(str, pose))} 1 {i:02}.png\n\n" for i, pose in enumerate(poses))
    (model / "images.txt").write_text("".join(lines))
    (model / "points3D.txt").write_text(
        "".join(f"1 {x} {y} {z} 128 128 128 0\n" for x, y, z in points)
    )


def fit(folder, *options, output="out.ply"):
    return main(["fit", str(folder), "-o", str(folder / output), *map(str, options)])


def scores(text):
    return map(float, re.search(r"3 held-out views: PSNR (.+) dB, SSIM (.+)", text).groups())


QUICK = ("--steps", 800, "--max-splats", 400)


@pytest.mark.everyday("COLMAP binary")
@pytest.mark.parametrize(
    ("write", "points"),
    [
        (write_inria, 400),
        (write_nerf, 400),
        (write_colmap, 108),
        (lambda f: write_colmap(f, True), 108),
    ],
    ids=["cameras.json", "transforms.json", "COLMAP text", "COLMAP binary"],
)
def test_each_kind_of_dataset_is_fitted(tmp_path, capsys, write, points):
    write_pictures(tmp_path)
    write(tmp_path)
    assert fit(tmp_path, *QUICK) == 0
    printed = capsys.readouterr()
    assert f"Fitting 21 pictures from {points} points" in printed.out
    assert "Step 800 of 800" in printed.err
    psnr, ssim = scores(printed.out)
    assert psnr > 30 and ssim > 0.95
    splats = gs_addon.read(tmp_path / "out.ply")
    assert len(splats) <= 400 and splats.degree == 3 and splats.antialiased
    assert not list(tmp_path.glob("*checkpoint*"))


def test_alpha_is_honoured(tmp_path, capsys):
    write_pictures(tmp_path, alpha=True)
    write_nerf(tmp_path)
    assert fit(tmp_path, *QUICK, "--filter", "classic") == 0
    fitted = gs_addon.read(tmp_path / "out.ply")
    ours, theirs = (raster.render([Instance(s)], CAMERAS[8]) for s in (fitted, CLOUD))
    assert np.abs(ours - theirs).mean(axis=(0, 1)).max() < 0.015


def test_masked_pixels_are_ignored(tmp_path):
    write_pictures(tmp_path)
    write_nerf(tmp_path, mask_path="mask.png")
    mask = np.full((SIZE, SIZE), 255, np.uint8)
    mask[:12, :20] = 0
    Image.fromarray(mask).save(tmp_path / "mask.png")
    for path in (tmp_path / "images").iterdir():
        Image.fromarray(np.where(mask[..., None], Image.open(path), np.uint8(255))).save(path)
    assert fit(tmp_path, *QUICK, "--filter", "classic") == 0
    fitted = gs_addon.read(tmp_path / "out.ply")
    ours, theirs = (raster.render([Instance(s)], CAMERAS[5]) for s in (fitted, CLOUD))
    assert np.abs(ours - theirs)[:12, :20, :3].mean() < 0.03


@pytest.mark.variant
def test_survey_coordinates_keep_their_detail(tmp_path, capsys):
    write_pictures(tmp_path)
    write_inria(tmp_path, shift=5e6)
    assert fit(tmp_path, *QUICK) == 0
    assert next(scores(capsys.readouterr().out)) > 30
    fitted = gs_addon.read(tmp_path / "out.ply")
    assert np.median(fitted.means, axis=0).astype(float) + fitted.origin == pytest.approx(
        5e6, abs=1
    )


def test_a_format_with_no_harmonics_or_mip_filter_is_fitted_without(tmp_path, capsys):
    write_pictures(tmp_path)
    write_inria(tmp_path)
    assert fit(tmp_path, "--steps", 20, "--max-size", 16, output="out.splat") == 0
    assert "warning" not in capsys.readouterr().err


def test_every_fault_is_named_before_any_work(tmp_path, capsys):
    write_pictures(tmp_path)
    write_colmap(
        tmp_path,
    )
    (tmp_path / "images/04.png").write_text("not a picture")
    Image.new("RGB", (20, 30)).save(tmp_path / "images/05.png")
    assert fit(tmp_path) == 1
    printed = capsys.readouterr()
    assert printed.out == "" and not list(tmp_path.glob("out*"))
    for fault in ("04.png is not a", "05.png is 20x30, its camera 40x40"):
        assert fault in printed.err


@pytest.mark.parametrize(("output", "cause"), [("no/out.ply", "folder"), ("out.obj", "endings")])
def test_a_bad_output_is_refused_first(tmp_path, capsys, output, cause):
    assert fit(tmp_path, output=output) == 1
    assert cause in capsys.readouterr().err


@pytest.mark.variant
def test_a_killed_fit_resumes_to_the_same_file(tmp_path, capsys):
    write_pictures(tmp_path)
    write_colmap(tmp_path)
    options = [*map(str, QUICK), "--seed", "3"]
    assert fit(tmp_path, *options, output="whole.ply") == 0
    # This one saves soon after it starts, and then waits to be killed.
    script = """if True:
        import itertools, sys, time, types
        from gs_addon.cli import fit, main
        from gs_addon.fit.checkpoint import Checkpoint
        save = Checkpoint.save
        def save_and_wait(self):
            save(self)
            if self._trainer.steps_done:
                print("saved", flush=True)
                time.sleep(60)
        Checkpoint.save = save_and_wait
        # Its clock moves on at each look, so that the save falls at the same step on any machine.
        fit.time = types.SimpleNamespace(monotonic=itertools.count(0, 0.02).__next__)
        main(sys.argv[1:])"""
    command = [sys.executable, "-c", script, "fit", tmp_path, "-o", tmp_path / "out.ply", *options]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as process:
        assert "saved\n" in process.stdout
        process.kill()
    assert not (tmp_path / "out.ply").exists()

    assert fit(tmp_path, *QUICK, "--seed", 4) == 1
    assert "other pictures or options" in capsys.readouterr().err
    assert fit(tmp_path, *options) == 0
    assert 0 < int(re.search(r"Resuming at step (\d+)", capsys.readouterr().out)[1]) < 800
    assert (tmp_path / "out.ply").read_bytes() == (tmp_path / "whole.ply").read_bytes()


def test_ctrl_c_saves_and_a_damaged_checkpoint_is_named(tmp_path, capsys):
    from gs_addon.core import feedback

    write_pictures(tmp_path)
    write_colmap(tmp_path)
    with feedback.listening(
        progress=lambda done: done == 0.5 and signal.raise_signal(signal.SIGINT)
    ):
        assert fit(tmp_path, "--steps", 20) == 1
    assert "stopped at step 11" in capsys.readouterr().err
    checkpoint = tmp_path / "out.ply.checkpoint"
    checkpoint.write_bytes(checkpoint.read_bytes()[:500])
    assert fit(tmp_path, "--steps", 20) == 1
    assert "is damaged" in capsys.readouterr().err
    assert fit(tmp_path, "--steps", 20, "--restart") == 0


def test_the_result_never_replaces_the_datasets_points(tmp_path, capsys):
    write_nerf(tmp_path, w=SIZE, h=SIZE)
    gs_addon.write(CLOUD, points := tmp_path / "points3d.ply")
    assert main(["fit", str(tmp_path), "-o", str(points)]) == 1
    assert "own points" in capsys.readouterr().err


def test_each_photos_exposure_and_white_balance_are_learnt(tmp_path):
    write_pictures(tmp_path)
    write_colmap(tmp_path)
    logarithms = np.random.default_rng(0).uniform(-0.12, 0.12, (len(CAMERAS), 4))
    gains = np.exp(logarithms[:, :3] + 1.5 * logarithms[:, 3:])
    gains /= np.exp(np.log(gains).mean(axis=0))
    for path, gain in zip(sorted((tmp_path / "images").iterdir()), gains, strict=True):
        Image.fromarray((Image.open(path) * gain).clip(0, 255).round().astype(np.uint8)).save(path)
    errors = []
    for options in ([], ["--fixed-exposure"]):
        assert fit(tmp_path, *QUICK, "--hold-out", 0, "--filter", "classic", *options) == 0
        clouds = gs_addon.read(tmp_path / "out.ply"), CLOUD
        ours, true = (np.array([raster.render([Instance(s)], c) for c in CAMERAS]) for s in clouds)
        errors.append(np.mean((ours - true)[..., :3] ** 2))
    assert errors[0] < errors[1] / 2


def test_the_orbit_shows_the_subject_from_new_sides(tmp_path):
    write_pictures(tmp_path)
    write_colmap(tmp_path)
    assert fit(tmp_path, "--steps", 40, "--orbit", tmp_path / "orbit") == 0
    frames = np.array([Image.open(path) for path in sorted(tmp_path.glob("orbit/*"))], float)
    photos = np.array([Image.open(path) for path in tmp_path.glob("images/*")], float)
    assert frames.shape == (60, SIZE, SIZE, 3)
    assert frames.mean(axis=(1, 2, 3)) == pytest.approx(np.full(60, photos.mean()), rel=0.5)
    steps = np.abs(frames - np.roll(frames, 1, axis=0)).mean(axis=(1, 2, 3))
    assert steps.min() > 0 and steps.max() < np.abs(frames[0] - frames[30]).mean()


@pytest.mark.exhaustive
@pytest.mark.skipif(sys.platform != "linux", reason="limits another process's memory")
def test_running_out_of_video_memory_gives_a_message_and_keeps_the_checkpoint(
    with_gpu, tmp_path, capsys, monkeypatch
):
    """A software driver's video memory is that of its process, which can be limited."""
    import resource

    import gpu

    if with_gpu(gpu.platform.device_type_get) != "SOFTWARE":
        pytest.skip("this is a real GPU")
    write_pictures(tmp_path)
    write_colmap(tmp_path)
    optimise = GpuBackend.optimise

    def with_too_many_splats(backend, step):
        if step.degree == 2:
            backend.read("stats")  # waits
            pid = backend._process.pid
            used = int(Path(f"/proc/{pid}/statm").read_text().split()[0]) * resource.getpagesize()
            resource.prlimit(pid, resource.RLIMIT_AS, (used + 100_000_000,) * 2)
            none = np.zeros(0, int)
            backend.rearrange(Rearrangement(np.zeros(2_000_000, "i4"), none, np.zeros((0, 16))))
        optimise(backend, step)

    monkeypatch.setattr(GpuBackend, "optimise", with_too_many_splats)
    assert fit(tmp_path, "--steps", 20, "--device", "gpu") == 1
    message = capsys.readouterr().err
    step = re.search(r"not enough video memory.*goes on from step (\d)", message)[1]
    assert fit(tmp_path, "--steps", 20, "--device", "cpu") == 0
    assert f"Resuming at step {step}" in capsys.readouterr().out
