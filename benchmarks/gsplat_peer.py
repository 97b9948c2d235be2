"""Fits the pictures in an .npz with gsplat, for `fit_gpu`. It needs only PyTorch and gsplat.

The rates and the strategy are gsplat's defaults, with the schedule scaled to the steps. SSIM is in
plain PyTorch. Its arguments are the file and the number of steps.
"""

import sys
import time
from importlib import import_module
from typing import Any

import numpy as np

torch, gsplat = import_module("torch"), import_module("gsplat")

_RATES = {"scales": 5e-3, "quats": 1e-3, "opacities": 5e-2, "dc": 2.5e-3, "rest": 2.5e-3 / 20}
_POSITION_RATE = 1.6e-4  # of the scene's size
_FULL_STEPS = 30_000


def _ssim(x: Any, y: Any) -> Any:
    bell = torch.exp(-(torch.arange(-5, 6, device="cuda") ** 2) / 4.5)
    window = (bell / bell.sum()).expand(15, 1, 1, 11)
    planes = torch.cat([x, y, x * x, y * y, x * y], 2).permute(2, 0, 1)[None].contiguous()
    for kernel in (window, window.transpose(2, 3)):
        planes = torch.nn.functional.conv2d(planes, kernel, groups=15)
    a, b, aa, bb, ab = planes[0].split(3)
    luminance = (2 * a * b + 1e-4) / (a * a + b * b + 1e-4)
    return (luminance * (2 * (ab - a * b) + 9e-4) / (aa + bb - a * a - b * b + 9e-4)).mean()


def fit(path: str, steps: int) -> None:
    data = {name: torch.from_numpy(array).cuda() for name, array in np.load(path).items()}
    count, views, share = len(data["means"]), int(data["fitted"]), steps / _FULL_STEPS
    eyes = data["views"].inverse()[:views, :3, 3]
    size = 1.1 * float((eyes - eyes.mean(0)).norm(dim=1).max())
    start = {
        "means": data["means"],
        "scales": data["scales"].log(),
        "quats": torch.rand(count, 4),
        "opacities": torch.full((count,), 0.1).logit(),
        "dc": data["sh"],
        "rest": torch.zeros(count, 15, 3),
    }
    splats = torch.nn.ParameterDict({k: torch.nn.Parameter(v.cuda()) for k, v in start.items()})
    rates = _RATES | {"means": _POSITION_RATE * size}
    adams = {k: torch.optim.Adam([splats[k]], rates[k], eps=1e-15, fused=True) for k in rates}
    decay = torch.optim.lr_scheduler.ExponentialLR(adams["means"], 0.01 ** (1 / steps))
    strategy = gsplat.DefaultStrategy(
        refine_start_iter=int(500 * share),
        refine_stop_iter=int(15_000 * share),
        reset_every=int(3000 * share),
    )
    state = strategy.initialize_state(size)

    def draw(view: int, degree: int) -> tuple[Any, Any, Any]:
        photo = data["photos"][view] / 255
        pictures, _, info = gsplat.rasterization(
            *(splats["means"], splats["quats"], splats["scales"].exp()),
            *(splats["opacities"].sigmoid(), torch.cat([splats["dc"], splats["rest"]], 1)),
            *(data["views"][view][None], data["lenses"][view][None], *photo.shape[1::-1]),
            sh_degree=degree,
            packed=False,
        )
        return pictures[0], photo, info

    began, rng = time.perf_counter(), np.random.default_rng(0)
    order = np.concatenate([rng.permutation(views) for _ in range(steps // views + 1)])
    for step in range(steps):
        picture, photo, info = draw(int(order[step]), min(int(step / (1000 * share)), 3))
        strategy.step_pre_backward(splats, adams, state, step, info)
        (0.8 * (picture - photo).abs().mean() + 0.2 * (1 - _ssim(picture, photo))).backward()
        for adam in adams.values():
            adam.step()
            adam.zero_grad()
        decay.step()
        strategy.step_post_backward(splats, adams, state, step, info)
    torch.cuda.synchronize()
    seconds = time.perf_counter() - began
    with torch.no_grad():
        pairs = (draw(view, 3) for view in range(views, len(data["photos"])))
        errors = [float(((ours.clamp(0, 1) - photo) ** 2).mean()) for ours, photo, _ in pairs]
    psnr = np.mean(-10 * np.log10(errors))
    print(f"  {psnr:.2f} dB, {len(splats['means']):,} splats, {seconds:.1f} s in its steps alone")


if __name__ == "__main__":
    fit(sys.argv[1], int(sys.argv[2]))
