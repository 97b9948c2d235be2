"""The real viewport with very few splats, very large ones, and very many objects."""

import f12
import numpy as np
import reference_model
from support import look_at, psnr, random_splats

from gs_addon.core.instance import Instance

CAMERA = look_at(width=960, height=540, focal=700)


def test_no_splats_and_then_one_around_the_camera(app):
    app.run("add_splats(splats); look_through(camera)", splats=random_splats(0), camera=CAMERA)
    assert app.screenshot().max() < 0.02
    app.run("add_splats(splats)", splats=f12.flat([(0, 0, 0)], (0.2, 0.8, 0.3), 1000))
    assert np.abs(app.screenshot() - (0.2, 0.8, 0.3)).max() < 0.02


def test_a_hundred_clouds_and_a_thousand_instances(app):
    clouds = [random_splats(2, seed % 4, seed, size=0.01) for seed in range(100)]
    places = np.random.default_rng(0).uniform(-0.5, 0.5, (900, 3))
    app.run(
        """
        first, *_ = [add_splats(cloud) for cloud in clouds]
        for place in places:
            bpy.context.collection.objects.link(twin := first.copy())
            twin.location = place
        look_through(camera)
        """,
        clouds=clouds,
        places=places,
        camera=CAMERA,
    )
    moved = [Instance(clouds[0], np.eye(4) + np.outer([*at, 0], [0, 0, 0, 1])) for at in places]
    wanted = reference_model.render([*map(Instance, clouds), *moved], app.get("viewport_camera()"))
    assert psnr(app.screenshot(), wanted[..., :3]) > 45
