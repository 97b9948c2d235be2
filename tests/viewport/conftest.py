"""Runs a test's drawing with a GPU context, in the bpy module with no window."""

import pytest


@pytest.fixture(params=["QUADS", "TILES"])
def with_rig(request, with_gpu):
    """Calls a function with a `drawing.Rig` for each way to blend, and gives its result."""

    def run(work):
        def work_with_rig():
            from drawing import Rig

            rig = Rig(request.param)
            with rig.worker:
                return work(rig)

        return with_gpu(work_with_rig)

    return run


@pytest.fixture
def draw(with_rig):
    return lambda *arguments, **options: with_rig(lambda rig: rig.draw(*arguments, **options))
