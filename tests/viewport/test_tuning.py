"""Auto's choice between quads and tiles, and the prediction of a turning view."""

import numpy as np
import pytest
from support import look_at, psnr, random_splats

from gs_addon.core.instance import Instance
from gs_addon.draw.turning import Turning


@pytest.fixture
def on_hardware(bpy, monkeypatch):
    """The software driver passes for a card, and the view rests at once."""
    from gs_addon.draw import renderer, tile_check, tuning

    monkeypatch.setattr(tile_check, "is_software", lambda: False)
    monkeypatch.setattr(tuning, "_SECONDS_BETWEEN", 0)
    monkeypatch.setattr(renderer, "STILL_SECONDS", 0)


def tune(tuner, tiles, quads):
    """Run a round of trials, with these seconds for a full picture. Gives the longest."""
    for _ in range(10):
        tuner.note_render()
    longest = 0
    while trial := tuner.trial:
        full = tiles if trial.blending.name == "TILES" else quads / trial.row_step
        tuner.finish_trial(seconds := full * trial.quality.scale**2)
        longest = max(longest, seconds)
    return longest


def test_auto_takes_the_faster_and_looks_again_when_the_cost_changes(on_hardware, with_gpu):
    def work():
        from gs_addon.draw.tuning import Tuner

        tuner = Tuner()
        tuner.budget = 0.005
        for tiles, quads, blending, scale in [
            (0.003, 0.02, "TILES", 1),
            (0.009, 0.004, "QUADS", 1),
            (0.1, 0.015, "QUADS", 0.53),
            (0.009, 0.2, "TILES", 1),
        ]:
            tune(tuner, tiles, quads)
            assert (tuner.blending.name, tuner.quality.scale) == (blending, scale)
        assert tune(tuner, 0.002, 30) < 0.5  # inside giant splats, most quads are never drawn

    with_gpu(work)


def test_trials_wait_for_a_rest_and_never_show(on_hardware, with_gpu):
    def work():
        from drawing import Rig

        rig, instances = Rig("TILES"), [Instance(random_splats())]
        first = rig.draw(instances, look_at())
        inputs, renderer = rig.renderer.cached.inputs, rig.renderer
        for _ in range(10):
            inputs = inputs._replace(draw_list=type(inputs.draw_list)(instances))
            rig.capture(look_at(), lambda inputs=inputs: renderer.draw(inputs, None))
        assert renderer.tuner.trial and not renderer.is_settled
        while renderer.wants_redraw:
            assert psnr(rig.capture(look_at(), lambda: renderer.draw(inputs, None)), first) > 55
        assert renderer.is_settled

    with_gpu(work)


@pytest.mark.parametrize("fault", ["no program", "transmittance -= 0.5 * weight;"])
def test_tiles_that_fail_on_a_driver_give_way_to_quads(on_hardware, with_gpu, monkeypatch, fault):
    def work():
        from gs_addon.draw import glsl, programs, tile_check
        from gs_addon.draw.tuning import Tuner

        source = glsl.source
        broken = lambda *names: source(*names).replace("transmittance -= weight;", fault)  # noqa: E731
        monkeypatch.setattr(glsl, "source", broken)
        caches = programs.blend, tile_check.tiles_work
        try:
            [each.cache_clear() for each in caches]
            return Tuner().blending.name
        finally:
            [each.cache_clear() for each in caches]

    assert with_gpu(work) == "QUADS"


@pytest.mark.parametrize("pages", [1, 4, 30])
def test_an_order_is_sorted_for_the_middle_of_the_frames_that_use_it(pages):
    def planes(frame):
        angle = np.radians(0.5 * frame)
        return np.array([[np.cos(angle), np.sin(angle), 0, 0]])

    turning = Turning()
    for frame in range(100):
        turning.note(planes(frame), is_moving=True)
        if frame and (frame - 1) % pages == 0:
            ((x, y, _, _),) = turning.predict(pages)
            middle = frame + pages + (pages - 1) / 2
            assert np.degrees(np.arctan2(y, x)) == pytest.approx(0.5 * middle, abs=0.07 * pages)
    turning.note(planes(200), is_moving=True)
    np.testing.assert_array_equal(turning.predict(pages), planes(200))  # a jump
