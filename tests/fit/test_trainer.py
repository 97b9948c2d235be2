"""Density control, the schedule, starting points, and Refit."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import random_splats, real_capture

from gs_addon import SplatError, fit, raster
from gs_addon.core import camera_placement, feedback, pool
from gs_addon.core.camera import Camera
from gs_addon.core.camera_placement import orbit
from gs_addon.core.instance import Instance
from gs_addon.fit import densify
from gs_addon.fit.checkpoint import Checkpoint
from gs_addon.fit.cpu_backend import CpuBackend
from gs_addon.fit.neighbours import nearest_distances
from gs_addon.fit.state import ABSGRAD, COVERAGE, PIXEL_SIZE, VIEWS, splats_of, state_of

NO_POINTS = np.empty((0, 3))


def pictures(splats, cameras):
    return [fit.Target.of(c, raster.render([Instance.as_trained(splats)], c)) for c in cameras]


def around(splats, count, size):
    return pictures(
        splats,
        [
            camera_placement.framing(splats.means, s, size)
            for s in camera_placement.fibonacci_sphere(count)
        ],
    )


def test_density_control_clones_splits_and_prunes_within_the_budget():
    names = ["small", "large", "calm", "faint", "huge", "hidden", "unseen"]
    sizes = np.array([0.005, 0.05, 0.05, 0.05, 2.0, 0.05, 2.0])
    start = random_splats(7, degree=0)
    start.sh[:, 0, 0] = np.arange(7)  # tells which a result came from
    opacities = [0.75, 0.5, 0.5, 0.004, 0.5, 0.5, 0.5]
    start = replace(start, scales=np.tile(sizes[:, None], 3), opacities=opacities)

    def controlled(budget):
        state, backend = state_of(start), CpuBackend()
        state["stats"][:6, [PIXEL_SIZE, COVERAGE, VIEWS]] = 0.01, 1, 1
        state["stats"][:6, ABSGRAD] = 0.01, 0.02, 0.0001, 0.03, 0.03, 0.03
        state["stats"][5, COVERAGE] = 0.001
        backend.load(state)
        densify.densify_and_prune(backend, budget, 100, np.random.default_rng(0), budget > 5)
        splats = splats_of(backend.read("values"), backend.read("sh"))
        return {name: splats[splats.sh[:, 0, 0] == k] for k, name in enumerate(names)}

    after = controlled(100)
    assert [len(after[name]) for name in names] == [2, 2, 1, 0, 0, 0, 1]
    assert after["small"].scales == pytest.approx(0.005, rel=1e-4)
    assert after["small"].opacities == pytest.approx(0.5, rel=1e-4)
    assert after["large"].scales == pytest.approx(0.05 / 1.6, rel=1e-4)
    assert after["large"].means.mean(axis=0) == pytest.approx(start.means[1], abs=1e-6)
    assert [len(part) for part in controlled(5).values()] == [1, 2, 1, 0, 0, 0, 1]


@given(st.integers(1, 100_000))
def test_schedules_scale_with_the_steps(steps):
    settings = fit.Settings(steps)
    densify_steps = settings.densify_steps
    assert set(settings.reset_steps) <= set(densify_steps[:-1])
    assert len(settings.reset_steps) == min(steps // 6000, 4)
    assert all(step <= 0.6 * steps for step in densify_steps)
    if steps >= 100:
        assert [settings.degree_at(steps * k // 100) for k in (0, 7, 12, 99)] == [0, 1, 2, 3]
        assert [settings.shrink_at(steps * k // 100, 800) for k in (0, 15, 99)] == [4, 2, 1]


@given(st.integers(1, 300), st.integers(0, 9))
def test_nearest_distances_are_exact(count, seed):
    points = (np.random.default_rng(seed).normal(size=(count, 3)) ** 3).round(1)  # with repeats
    everything = np.linalg.norm(points[:, None] - points, axis=2)
    expected = np.sort(np.pad(everything, ((0, 0), (0, 3)), constant_values=np.inf))[:, 1:4]
    assert nearest_distances(points, 3) == pytest.approx(expected)


def test_sparse_points_are_sized_by_their_three_nearest_neighbours():
    points = np.outer([0, 1, 2, 3, 50], [1.0, 0, 0])
    start = fit.from_photos([], points, np.full((5, 3), 0.5), fit.Settings())
    assert start.scales[start.means[:, 0] == 0] == pytest.approx(np.sqrt(14 / 3))


def test_a_shrunk_target_lines_up_with_its_camera():
    splats = random_splats(30, size=0.2)
    small = around(splats, 1, 131)[0].shrunk(4)
    assert small.pixels.shape == (32, 32, 4)
    assert fit.score(replace(splats, antialiased=True), [small])[0] > 38


def test_the_result_depends_on_the_seed_and_not_on_the_cores(monkeypatch):
    targets = around(random_splats(50), 8, 96)

    def result(seed, cores):
        monkeypatch.setattr(pool, "worker_count", lambda: cores)
        settings = fit.Settings(steps=30, seed=seed)
        start = fit.from_photos(targets, NO_POINTS, NO_POINTS, settings)
        return b"".join(a.tobytes() for a in fit.Trainer(start, targets, settings).run().arrays())

    assert result(1, cores=1) == result(1, cores=5) != result(2, cores=5)


def test_a_fit_recovers_from_an_opacity_reset():
    splats = random_splats(40, degree=0, size=0.15)
    targets = around(splats, 12, 32)
    trainer = fit.Trainer(splats, targets, fit.Settings(400, 400, antialiased=False))
    densify.reset_opacity(trainer.backend)
    assert trainer.splats().opacities.max() == pytest.approx(0.01, rel=1e-4)
    assert fit.score(trainer.run(), targets)[0] > 35


def test_refit_keeps_rows_and_tags_and_can_be_stopped():
    original = replace(random_splats(400, size=0.02), up_axis="X", origin=(1.0, 2.0, 3.0))
    smaller = replace(original[:200], extras={"id": np.arange(200)})
    smaller.means[7] = np.nan
    smaller.scales[:50, 2] = 0
    before, done = smaller.mapped(np.copy), []
    with feedback.listening(progress=done.append):
        result = fit.refit(smaller, original, steps=30, watch=lambda t: t.steps_done < 15)
    assert done == sorted(done) and 0.5 < done[-2] < 0.7
    assert (result.up_axis, result.origin, result.degree) == ("X", (1, 2, 3), 1)
    assert np.array_equal(result.extras["id"], np.arange(200))
    assert 0 < np.abs(np.delete(result.means - smaller.means, 7, axis=0)).max() < 0.05
    assert not result.scales[:50, 2].any()  # discs stay discs
    assert np.array_equal(before.sh, smaller.sh)
    with pytest.raises(SplatError, match="no splats"):
        fit.refit(original[:0], original)


@pytest.mark.exhaustive
def test_the_plant_is_fitted_from_random_points():
    plant = real_capture("plant")
    targets, unseen = (
        [replace(t, has_alpha=False) for t in around(plant, n, 128)] for n in (40, 7)
    )
    scores = []
    for is_on in (True, False):
        settings = fit.Settings(steps=2000, density_control=is_on)
        start = fit.from_photos(targets, NO_POINTS, NO_POINTS, settings)
        scores.append(fit.score(fit.Trainer(start, targets, settings).run(), unseen)[0])
    assert scores[0] > 30 and scores[0] > scores[1] + 1


@pytest.mark.slow
def test_refit_improves_on_reduce():
    from gs_addon.edit.reduce import reduced

    plant = real_capture("plant")
    smaller, unseen = reduced(plant, len(plant) // 8), pictures(plant, orbit(plant, 3, 640, 480))
    refitted = fit.refit(smaller, plant, steps=400)
    assert fit.score(refitted, unseen)[0] > fit.score(smaller, unseen)[0] + 3


def test_a_checkpoint_is_as_version_1_wrote_it(tmp_path):
    """Its digest covers the names in `Settings`, so a rename would strand fits in progress."""
    target = fit.Target(Camera(2, 2, np.eye(4), 2, 2, 1, 1), np.full((2, 2, 4), 9, np.uint8))
    trainer = fit.Trainer(random_splats(3), [target], fit.Settings())
    Checkpoint(tmp_path / "saved", trainer).save()
    with np.load(tmp_path / "saved") as saved:
        assert str(saved["job"]).startswith("711278fb4b9046c8")
        assert {"steps_done", "values", "moments", "sh", "sh_moments", "tallies"} < set(saved)
