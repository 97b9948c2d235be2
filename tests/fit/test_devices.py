"""The GPU's back end beside the processor's, and the choice between them.

These run on whatever driver Blender finds, a software one included.
"""

import sys
from dataclasses import replace

import numpy as np
import pytest
from support import look_at, random_splats

from gs_addon import SplatError, fit, raster
from gs_addon.core import child_process, feedback
from gs_addon.core.instance import Instance
from gs_addon.fit import densify, gpu_backend
from gs_addon.fit.checkpoint import Checkpoint
from gs_addon.fit.state import NAMES

pytestmark = [
    pytest.mark.newest_only,
    pytest.mark.skipif(sys.platform == "darwin", reason="Metal cannot fit"),
]


@pytest.fixture(scope="module")
def gpu_device():
    pytest.importorskip("bpy")
    with fit.Device("gpu") as device:
        yield device.backend()


def photos(count=3):
    """Of two sizes that are no whole number of tiles, with masks and a clipped corner."""
    cloud, targets = random_splats(40, size=0.2), []
    for k in range(count):
        camera = look_at(eye=(2 * k - 2, -4, 1), width=37 - 4 * (k % 2), height=21, focal=35)
        target = fit.Target.of(camera, 1.2 * raster.render([Instance(cloud)], camera), bool(k))
        target.pixels[:3, :3] = 255
        ignored = np.zeros(target.pixels.shape[:2], bool)
        ignored[8:12, 15:35] = True
        targets.append(replace(target, ignored=ignored if k != 1 else None))
    return targets


def trainer_on(backend, **settings):
    start = random_splats(60, degree=0, seed=1, size=0.15)
    start.means[7] = np.nan
    return fit.Trainer(start, photos(), fit.Settings(**settings), True, backend)


def state(trainer):
    arrays = {name: trainer.backend.read(name).copy() for name in NAMES}
    arrays["sh"][:, 0] = 0  # which a back end need not keep up
    return arrays | {"values": arrays["values"][:, :14]}


@pytest.mark.slow
@pytest.mark.blender
@pytest.mark.parametrize("settings", [{"degree": 0}, {"polish": True, "antialiased": False}])
def test_both_back_ends_take_the_same_steps(gpu_device, settings, monkeypatch):
    monkeypatch.setattr(gpu_backend, "_KEPT_BYTES", 4000)  # one picture stays, and two do not
    ours, theirs = (trainer_on(backend, steps=7, **settings) for backend in (gpu_device, None))
    ours.run(), theirs.run()
    assert ours.loss == pytest.approx(theirs.loss, rel=1e-3)
    assert ours.exposures.settled == pytest.approx(theirs.exposures.settled, abs=1e-3)
    assert np.abs(theirs.exposures.settled).min() > 0.003
    for name, expected in state(theirs).items():
        scale = np.nanmax(np.abs(expected), axis=0)
        # Adam makes a full step of a gradient that is only rounding, so a few values may differ.
        agrees = np.isclose(state(ours)[name], expected, 0, 2e-3 * scale, equal_nan=True)
        assert agrees.mean() > 0.98, name


@pytest.mark.slow
@pytest.mark.blender
def test_both_control_density_alike_and_go_on_from_each_others_checkpoints(gpu_device, tmp_path):
    ours, theirs = (trainer_on(backend, steps=20, degree=2) for backend in (gpu_device, None))
    ours.backend.write("values", np.nan_to_num(ours.backend.read("values")))
    ours.run(lambda trainer: trainer.steps_done < 4)
    Checkpoint(tmp_path / "saved", ours).save()
    Checkpoint(tmp_path / "saved", theirs).restore()
    for trainer in (ours, theirs):
        densify.densify_and_prune(trainer.backend, 80, 37, np.random.default_rng(0), True)
        densify.densify_and_prune(trainer.backend, 80, 37, np.random.default_rng(0), False)  # idle
        densify.reset_opacity(trainer.backend)
    assert len(ours.backend) == 80
    for name, expected in state(theirs).items():
        assert np.array_equal(state(ours)[name], expected), name

    results = []
    for waits in (False, True):  # how late the reports come must not matter
        Checkpoint(tmp_path / "saved", ours := trainer_on(gpu_device, steps=20, degree=2)).restore()
        splats = ours.run(lambda t, waits=waits: t.take_reports(waits) or t.steps_done < 13)
        results.append(b"".join(array.tobytes() for array in splats.arrays()))
    assert results[0] == results[1]


@pytest.mark.exhaustive
@pytest.mark.blender
def test_many_splats_are_sorted_and_survive_the_way_to_the_gpu(gpu_device):
    cloud = replace(random_splats(9000, degree=4, size=0.01), antialiased=True)
    camera = look_at(width=40, height=24, focal=70)
    target = fit.Target.of(camera, raster.render([Instance.as_trained(cloud)], camera))
    trainer = fit.Trainer(cloud, [target], fit.Settings(1, polish=True), backend=gpu_device)
    assert np.array_equal(trainer.splats().sh, cloud.sh)
    on_processor = fit.Trainer(cloud, [target], trainer.settings)
    trainer.step(), on_processor.step()
    assert trainer.loss == pytest.approx(on_processor.loss, abs=1e-4)


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        (None, r"install gs-addon\[blender\]"),
        ((sys.executable, "-c", "raise OSError('no driver')"), "stopped.*no driver"),
    ],
)
def test_auto_says_why_it_uses_the_processor_and_gpu_refuses(monkeypatch, command, reason):
    monkeypatch.delenv("GS_ADDON_DEVICE")
    monkeypatch.setattr(child_process, "has_blender", lambda: bool(command))
    monkeypatch.setattr(child_process, "blender", lambda: command)
    with feedback.listening(warn=(warnings := []).append), fit.Device() as device:
        assert trainer_on(device.backend(), steps=1).run() and device.name == "the processor"
    with pytest.raises(SplatError, match=reason) as refusal, fit.Device("gpu") as device:
        device.backend()
    assert len(warnings) == 1 and warnings[0].endswith(str(refusal.value).split(": ", 1)[1])


@pytest.mark.exhaustive
@pytest.mark.blender
def test_auto_takes_no_software_driver(with_gpu, monkeypatch):
    import gpu

    if with_gpu(gpu.platform.device_type_get) != "SOFTWARE":
        pytest.skip("this is a real GPU")
    monkeypatch.delenv("GS_ADDON_DEVICE")
    with feedback.listening(warn=(warnings := []).append), fit.Device() as device:
        device.backend()
    assert "only a software driver" in warnings[0]
