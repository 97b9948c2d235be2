"""Both back ends' analytic gradients against finite differences of the float64 reference."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import reference_model
from support import look_at, random_splats

from gs_addon import raster
from gs_addon.core.camera import Camera
from gs_addon.core.instance import Appearance, Instance
from gs_addon.fit import Target, columns
from gs_addon.fit.backend import Step
from gs_addon.fit.cpu_backend import forward
from gs_addon.fit.loss import loss
from gs_addon.fit.project_backward import project_backward
from gs_addon.fit.rasterize_backward import rasterize_backward
from gs_addon.fit.schedule import BETA1, LearningRates
from gs_addon.fit.state import state_of

pytestmark = pytest.mark.newest_only

GROUPS = {
    "position": slice(columns.MEAN, columns.LOG_SCALE),
    "log scale": slice(columns.LOG_SCALE, columns.QUAT),
    "quaternion": slice(columns.QUAT, columns.LOGIT),
    "opacity": slice(columns.LOGIT, columns.DC),
    "harmonics": slice(columns.DC, None),
}


def on_the_processor(splats, camera, grad_pixel):
    projected, runs, picture = forward(splats, camera)
    sums = rasterize_backward(projected, runs, picture, grad_pixel)
    found = project_backward(splats, projected, sums, slice(0, len(splats)))
    rows = np.zeros((len(splats), columns.DC + splats.sh[0].size))
    rows[found.indices] = np.hstack([found.main[:, : columns.SH_REST], found.sh_rest])
    return rows


def after_the_forward_pass(splats, target, alpha_weight=0.0):
    from gs_addon.gpu_fit.optimiser import Optimiser

    optimiser, rates = Optimiser(), LearningRates(*[0.0] * 8)
    optimiser.load(state_of(splats))
    optimiser.set_target(0, target)
    optimiser.prepare(Step(0, target, rates, 0, splats.antialiased, alpha_weight, np.inf))
    optimiser.passes.forward()
    return optimiser


def on_the_gpu(splats, camera, grad_pixel):
    """Reads the gradients from Adam's first moments, so that the shaders are those of any fit."""
    from gs_addon.gpu_fit.memory import allocate

    optimiser = after_the_forward_pass(splats, Target.of(camera, grad_pixel))
    size = camera.width, camera.height
    optimiser.passes.arguments["grad_picture"] = allocate(*size, "RGBA32F", grad_pixel)
    optimiser.passes.backward()
    optimiser.passes.update()
    main = optimiser.read("moments")[:, 0, : columns.SH_REST]
    rest = optimiser.read("sh_moments")[:, 1:].reshape(len(splats), -1)
    return np.hstack([main, rest]) * np.prod(size) / (1 - BETA1)


def loss_on_the_gpu(picture, pixels, alpha_weight):
    from gs_addon.gpu_fit.memory import allocate, download

    height, width, _ = picture.shape
    target = Target(Camera(width, height, np.eye(4), 1, 1, 0, 0), pixels)
    passes = after_the_forward_pass(random_splats(1), target, alpha_weight).passes
    passes.arguments["picture"] = allocate(width, height, "RGBA32F", picture)
    passes.loss(reports := allocate(2, 1, "RGBA32F"), 0)
    gradient = download(passes.arguments["grad_picture"]).reshape(picture.shape)
    return download(reports)[3], gradient / (width * height)


@pytest.fixture(params=["cpu", pytest.param("gpu", marks=[pytest.mark.blender, pytest.mark.slow])])
def backend(request):
    if request.param == "cpu":
        return SimpleNamespace(gradients=on_the_processor, loss=loss)
    with_gpu = request.getfixturevalue("with_gpu")
    return SimpleNamespace(
        gradients=lambda *arguments: with_gpu(lambda: on_the_gpu(*arguments)),
        loss=lambda *arguments: with_gpu(lambda: loss_on_the_gpu(*arguments)),
    )


def reference_picture(splats, values, camera):
    cloud = SimpleNamespace(  # Splats would round to float32
        means=values[:, GROUPS["position"]],
        scales=np.exp(values[:, GROUPS["log scale"]]),
        quats=values[:, GROUPS["quaternion"]],
        opacities=1 / (1 + np.exp(-values[:, columns.LOGIT])),
        sh=values[:, GROUPS["harmonics"]].reshape(splats.sh.shape),
        degree=splats.degree,
    )
    return reference_model.render(
        [Instance(cloud, appearance=Appearance(antialiased=splats.antialiased))], camera
    )


def assert_gradients_agree(backend, splats, camera, checked):
    """Every parameter of the checked splats, for a random mix of all pixels and channels."""
    grad_pixel = np.random.default_rng(1).normal(size=(camera.height, camera.width, 4))
    ours = backend.gradients(splats, camera, grad_pixel.astype(np.float32))[checked]
    parts = splats.means, np.log(splats.scales), splats.quats, -np.log(1 / splats.opacities - 1)
    values = np.column_stack([*parts, splats.sh.reshape(len(splats), -1)]).astype(np.float64)
    middle = reference_picture(splats, values, camera)
    expected = np.empty_like(ours)
    for row, column in np.ndindex(ours.shape):
        moved = values.copy()
        moved[checked[row], column] += 1e-8
        change = reference_picture(splats, moved, camera) - middle
        expected[row, column] = (change * grad_pixel).sum() / 1e-8
    for name, group in GROUPS.items():
        scale = np.abs(expected[:, group]).max(axis=1, keepdims=True)
        error = np.abs(ours - expected)[:, group]
        assert (error <= 2e-3 * scale + 2e-6).all(), name
    return expected


@pytest.mark.parametrize(("degree", "antialiased"), [(0, False), (1, True), (3, True), (4, False)])
def test_gradients_match_finite_differences(backend, degree, antialiased):
    splats = replace(random_splats(8, degree, seed=degree, size=0.2), antialiased=antialiased)
    camera = replace(look_at(width=45, height=38, focal=60), fy=52.0, cx=20.0)
    expected = assert_gradients_agree(backend, splats, camera, [0, 3, 5])
    assert np.abs(expected).max(axis=0).min() > 1e-4


def test_gradients_with_early_exit_and_clamped_alpha(backend):
    splats = random_splats(9, 0, size=0.3)
    depths = np.linspace(-0.8, 0.8, 9)
    splats = replace(
        splats,
        means=np.column_stack([splats.means[:, 0] * 0.1, depths, splats.means[:, 2] * 0.1]),
        scales=np.vstack([splats.scales[:7] + 0.5, splats.scales[7], [0.01, 0.02, 0.01]]),
        opacities=np.full(9, 0.9995),
    )
    camera = look_at(eye=(0, -4, 0), width=40, height=40, focal=60)
    _, _, picture = forward(splats, camera)
    assert (picture.transmittance < 1e-4).sum() > 100
    expected = assert_gradients_agree(backend, splats, camera, list(range(9)))
    assert expected[7].any() and not expected[8].any()  # partly and wholly behind the exit


def test_gradients_with_a_clamped_jacobian_and_a_clamped_colour(backend):
    splats = random_splats(3, 1, size=0.6)
    sh = splats.sh.copy()
    sh[2, 0, 1] = -4
    means = np.array([[1.9, 0, 0.1], [0.2, 0.3, -2.0], [0, 0.5, 0]])
    splats = replace(splats, means=means, sh=sh, opacities=np.full(3, 0.8))
    camera = look_at(eye=(0, -4, 0), width=40, height=40, focal=60)
    expected = assert_gradients_agree(backend, splats, camera, [0, 1, 2])
    assert expected[:, 0].all() and expected[2, columns.DC + 1] == 0


def test_lists_in_several_runs_give_the_same_sums():
    splats, camera = random_splats(300), look_at()
    projected, (run,), picture = forward(splats, camera)
    cut = 7
    halves = [
        raster.TileLists(0, run.starts[: cut + 1], run.entries[: run.starts[cut]], [(0, cut)]),
        raster.TileLists(
            cut,
            run.starts[cut:] - run.starts[cut],
            run.entries[run.starts[cut] :],
            [(0, len(run.starts) - 1 - cut)],
        ),
    ]
    whole, split = (
        project_backward(
            splats,
            projected,
            rasterize_backward(projected, runs, picture, picture.rgba),
            slice(0, 300),
        )
        for runs in ([run], halves)
    )
    assert np.array_equal(whole.main, split.main)


def reference_loss(x, y, alpha_weight):
    bell = np.exp(-(np.arange(-5, 6) ** 2) / 4.5)

    def blur(image):
        for axis in (0, 1):
            distance = np.subtract.outer(*[np.arange(image.shape[axis])] * 2)
            matrix = np.where(abs(distance) <= 5, np.exp(-(distance**2) / 4.5), 0) / bell.sum()
            image = np.moveaxis(np.tensordot(matrix, image, (1, axis)), 0, axis)
        return image

    mx, my = blur(x), blur(y)
    variances, covariance = blur(x * x + y * y) - mx**2 - my**2, blur(x * y) - mx * my
    ssim = (2 * mx * my + 1e-4) * (2 * covariance + 9e-4)
    ssim /= (mx**2 + my**2 + 1e-4) * (variances + 9e-4)
    by_channel = (0.8 * abs(x - y) + 0.2 * (1 - ssim)).mean(axis=(0, 1))
    return by_channel @ [1 / 3, 1 / 3, 1 / 3, alpha_weight]


@pytest.mark.parametrize(("height", "width"), [(1, 1), (7, 3), (70, 67), (66, 205)])
def test_the_loss_and_its_gradient(backend, height, width):
    rng = np.random.default_rng(0)
    target = rng.integers(0, 256, (height, width, 4), np.uint8)
    picture = (target / 255 * 0.7 + rng.uniform(0, 0.3, target.shape)).astype(np.float32)
    picture[:, 115:] = target[:, 115:] = 0  # patches with nothing in them are skipped
    value, gradient = backend.loss(picture, target, 0.2)
    x, y = picture.astype(np.float64), target / 255
    assert value == pytest.approx(reference_loss(x, y, 0.2), rel=1e-4)
    for _ in range(5):
        step = rng.normal(size=x.shape) * 1e-8
        change = (reference_loss(x + step, y, 0.2) - reference_loss(x - step, y, 0.2)) / 2
        assert (gradient * step).sum() == pytest.approx(change, rel=2e-3, abs=1e-15)
