"""An edited cloud is made on the GPU from the one before it."""

from dataclasses import replace

import numpy as np
from support import look_at, random_splats

from gs_addon.core.instance import Instance, Patch
from gs_addon.core.transform import join


def test_an_edit_and_its_undo_upload_only_what_changed(with_gpu, monkeypatch):
    first, camera = random_splats(20_000, degree=1), look_at()
    first = replace(first, scales=first.scales / 8)
    ball = np.linalg.norm(first.means - first.means[0], axis=1) < 0.3
    assert 50 < ball.sum() < 2000
    painted = replace(first, sh=np.where(ball[:, None, None], 1, first.sh))
    moved = replace(painted, means=painted.means + 0.5 * ball[:, None])
    cloned = join([moved[~ball], first[ball][::2]])
    edits = [painted, moved, moved[~ball], cloned, moved[:], first[:]]

    def work():
        from drawing import Rig

        monkeypatch.setattr("gs_addon.draw.atlas._STAGING_ROWS", 16)
        rig, fresh = Rig("QUADS"), Rig("QUADS")
        with rig.worker, fresh.worker:
            rig.draw([Instance(first)], camera)
            whole = rig.resources.atlas.uploaded_bytes
            for splats in edits:
                before = rig.resources.atlas.uploaded_bytes
                picture = rig.draw([Instance(splats)], camera)
                assert rig.resources.atlas.uploaded_bytes - before < 150 * ball.sum() < whole / 4
                fresh.renderer.sorter.order = None
                assert np.array_equal(picture, fresh.draw([Instance(splats)], camera))

    with_gpu(work)


def test_a_growing_stroke_does_not_move_the_atlas(with_gpu):
    splats, camera = random_splats(40_000), look_at()
    splats = replace(splats, scales=splats.scales / 100)

    def work():
        from drawing import Rig

        rig = Rig("QUADS")
        with rig.worker:
            textures = []
            for count in (100, 1000, 2000, 4000):
                rig.draw([Instance(splats, patch=Patch(np.arange(count), splats[:count]))], camera)
                textures.append(rig.resources.atlas.texture)
            assert all(texture is textures[0] for texture in textures)

    with_gpu(work)
