"""Works out, from an engine's passes, what lies in front of the splats and what lies behind.

Each pixel is `front + transmittance × back`, where the transmittance is that from the camera to
the sheet. Cycles tells that from one render. EEVEE needs one with the sheet and one without.
Workbench has no way to measure a sheet, so there the world stands in for it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ..core import jit, pool
from ..core.arrays import Array
from ..core.camera import Camera
from ..core.errors import SplatError
from .depth_gaps import without_gaps
from .sheet import Sheet
from .snapshot import SHEET_HOLDOUT, SHEET_INDEX, LayerSnapshot

UNSEEN = 2e-3  # a smaller share of a pixel is rounding
_FOG_DOUBT = 0.25  # see `_take_sheet_out`


@dataclass(frozen=True, eq=False)
class ScenePasses:
    """The scene without splats: float32, top row first, premultiplied and scene-linear."""

    rgba: Array  # (height, width, 4)
    depth: Array  # (height, width), infinite where there is only the world
    # The others are None where nothing was measured, and all of `rgba` is then `back`.
    back: Array | None = None  # (height, width, 4)
    transmittance: Array | None = None  # (height, width, 4)
    sheet_depth: Array | None = None  # (height, width): where `back` starts, or 0
    hidden: Array | None = None  # (height, width): the share that the sheet took from Cycles


def interpret(
    passes: Mapping[str, Array], snapshot: LayerSnapshot, camera: Camera, sheet: Sheet | None
) -> ScenePasses:
    """`passes` are (height, width, channels), and named as `blender.render.passes` names them."""
    if "rgba" not in passes or "depth" not in passes:
        raise SplatError(
            f"The render engine {snapshot.engine} gave no depth to cut the splats with"
        )
    if passes["rgba"].shape[:2] != (camera.height, camera.width):
        raise SplatError("The size of the render changed while it ran")
    depth = passes.get("open depth", passes["depth"])[..., 0]
    # EEVEE in 4.5 gives the world about the depth of the clip end.
    is_mesh = (depth > 0) & (depth < min(camera.far * 0.99, 1e9))
    if sheet and "sheet light" in passes:
        is_mesh &= passes["index"][..., 0] != SHEET_INDEX
    depth = np.where(is_mesh, depth, np.float32(np.inf))
    if sheet and "sheet light" in passes:
        if snapshot.surroundings.has_media:
            depth = without_gaps(depth, passes["index"][..., 0] != SHEET_INDEX, sheet.depth)
        scene = _from_cycles(passes, depth, sheet, snapshot)
        has_clear_meshes = snapshot.transparent and snapshot.surroundings.has_catchers
        return _through_catchers(scene) if has_clear_meshes else scene
    if sheet and "sheet rgba" in passes:
        return _from_eevee(passes, depth, sheet, snapshot)
    if snapshot.engine == "BLENDER_WORKBENCH" and (snapshot.transparent or "sheet rgba" in passes):
        return _from_workbench(passes, depth, snapshot.has_log_alpha)
    return ScenePasses(passes.get("open rgba", passes["rgba"]), depth)


def _from_cycles(
    passes: Mapping[str, Array], depth: Array, sheet: Sheet, snapshot: LayerSnapshot
) -> ScenePasses:
    world = np.array([*snapshot.surroundings.background, not snapshot.transparent], np.float32)
    fixed = snapshot.surroundings.has_media, world
    inputs = [passes[name] for name in ("rgba", "sheet light", "sheet colour", "sheet opacity")]
    inputs += [passes.get("noisy", passes["rgba"]), sheet.picture, sheet.depth]
    rgba, back, transmittance = outputs = [np.empty_like(passes["rgba"]) for _ in range(3)]
    outputs.append(hidden := np.empty_like(depth))
    parts = pool.split(len(depth), 16, per_core=4)
    pool.run(lambda rows: _take_sheet_out(*fixed, *(a[rows] for a in (*inputs, *outputs))), parts)
    if "noisy" in passes and not snapshot.surroundings.has_media:
        pool.run(
            lambda rows: _denoise(rows.start, rows.stop, rgba, hidden, transmittance, back), parts
        )
        rgba = back
    return ScenePasses(rgba, depth, back, transmittance, sheet.depth, hidden)


@jit.inline
def _is_mostly(share: float) -> float:
    """0 up to a half, and 1 from three quarters."""
    return min(max(4 * share - 2, 0.0), 1.0)


@jit.kernel
def _denoise(
    top: int, bottom: int, rgba: Array, hidden: Array, transmittance: Array, out: Array
) -> None:
    """Cycles gives few rays to what a sheet nearly hides, and cannot denoise that alone."""
    height, width = hidden.shape
    for y in range(top, bottom):
        for x in range(width):
            if not (0.5 < hidden[y, x] < 1 - UNSEEN / 4):
                continue
            red = green = blue = total = 0.0
            for other_y in range(max(y - 3, 0), min(y + 4, height)):
                for other_x in range(max(x - 3, 0), min(x + 4, width)):
                    weight = max(transmittance[other_y, other_x, 3] - hidden[other_y, other_x], 0.0)
                    red += weight * rgba[other_y, other_x, 0]
                    green += weight * rgba[other_y, other_x, 1]
                    blue += weight * rgba[other_y, other_x, 2]
                    total += weight
            mix = _is_mostly(hidden[y, x]) * (transmittance[y, x, 3] > 1 - UNSEEN)
            for c, summed in enumerate((red, green, blue)):
                out[y, x, c] += mix * (summed / max(total, 1e-9) - out[y, x, c])


def _through_catchers(scene: ScenePasses) -> ScenePasses:
    """On transparent film a shadow catcher is clear, so splats show under its shadows."""
    assert scene.back is not None and scene.transmittance is not None
    is_caught = (scene.depth < np.inf) & (scene.rgba[..., 3] < 1 - UNSEEN)
    clear = (1 - scene.transmittance) * ((1 - scene.rgba[..., 3]) * is_caught)[..., None]
    seen = scene.transmittance + clear
    back = scene.back * scene.transmittance / np.maximum(seen, 1e-6)
    depth = np.where(is_caught, np.float32(np.inf), scene.depth)
    return replace(scene, depth=depth, back=back, transmittance=seen)


@jit.kernel
def _take_sheet_out(
    has_media: bool,
    world: Array,
    rendered: Array,
    light: Array,
    colour: Array,
    opacity: Array,
    noisy: Array,
    picture: Array,
    sheet_depth: Array,
    rgba: Array,
    back: Array,
    transmittance: Array,
    taken: Array,
) -> None:
    """The light group holds the sheet's light as it arrived, and the AOVs hold it as it left.

    Both come from the same samples, so their ratio has no noise from the sheet's picture. What is
    left of a pixel is in part in front and in part behind, and is taken to have one colour. If that
    guess is wrong, only the small difference between the sheet's opacity and the splats' shows it.
    """
    for y in range(rendered.shape[0]):
        for x in range(rendered.shape[1]):
            # The share of the samples that met the sheet with no nearly opaque surface before it.
            met = opacity[y, x, 1]
            hides = opacity[y, x, 0] / met if met > 0 else picture[y, x, 3]
            mean = 1.0
            if sheet_depth[y, x] > 0:
                mean = 0.0
                for c in range(3):
                    given = colour[y, x, c] / met if met > 0 else picture[y, x, c]
                    transmittance[y, x, c] = min(light[y, x, c] / max(given, 1e-9), 1.0)
                    mean += transmittance[y, x, c] / 3
            else:  # there is no sheet, or only its rim, and either no splats or nothing in front
                hides = opacity[y, x, 0]
                transmittance[y, x, 0] = transmittance[y, x, 1] = transmittance[y, x, 2] = 1
            transmittance[y, x, 3], taken[y, x] = mean, mean * hides
            for c in range(4):
                hidden = transmittance[y, x, c] * hides
                rest = rendered[y, x, c] - (light[y, x, c] if c < 3 else hidden)
                if c < 3 and mean <= 1 - UNSEEN and rest < 0 < light[y, x, c]:
                    # Noise let too much of the sheet through, and a denoiser has mended that.
                    transmittance[y, x, c] *= max(rendered[y, x, c], 0) / light[y, x, c]
                    hidden, rest = transmittance[y, x, c] * hides, 0.0
                elif c < 3 and mean > 1 - UNSEEN:
                    # A denoiser's error grows with the sheet's light, and noise with the rest.
                    exact = noisy[y, x, c] - light[y, x, c]
                    trust = light[y, x, c] / (light[y, x, c] + abs(exact) + abs(rest) + 1e-9)
                    rest += (exact - rest) * trust * _is_mostly(hidden)
                if has_media and c < 3:
                    # Glowing fog is in front and yet hides nothing, so a small rest proves little.
                    back[y, x, c] = rest / (1 - hidden + _FOG_DOUBT * hidden)
                    rgba[y, x, c] = rest + hidden * back[y, x, c]
                else:
                    is_known = hidden < 1 - UNSEEN / 4
                    rgba[y, x, c] = back[y, x, c] = rest / (1 - hidden) if is_known else world[c]


def _from_eevee(
    passes: Mapping[str, Array], depth: Array, sheet: Sheet, snapshot: LayerSnapshot
) -> ScenePasses:
    """The opaque sheet is partly a holdout, and an AOV holds its light as it left."""
    covered, given = passes["sheet rgba"], passes["sheet colour"]
    seen, met = (1 - covered[..., 3:]) / SHEET_HOLDOUT, given[..., 3:]
    seen = np.minimum(seen, 2 - seen)  # the scene's own holdouts take away twice as much
    if not (snapshot.shutter or snapshot.aperture):  # which blur the picture, but no AOV
        seen = np.minimum(seen, met / max(met.max(), 1 - SHEET_HOLDOUT) + UNSEEN * (met > 0))
    seen = np.where(seen > 1 - 2 * UNSEEN, np.float32(1), seen.clip(0))
    if (snapshot.shutter or snapshot.aperture) and "open rgba" not in passes:
        seen = seen.clip(UNSEEN)  # a blur lets some of the background into pixels of full alpha
    front = covered - seen * np.where(met > 0.1, given / np.maximum(met, 0.1), sheet.picture)
    front[..., 3:] += seen * SHEET_HOLDOUT
    if not snapshot.surroundings.has_media:
        front *= seen < 1
    # Only the user's own layer, with its lifelike sheet, has the capture in glass and mirrors.
    rgba = np.where(seen > 2 * UNSEEN, passes.get("open rgba", passes["rgba"]), passes["rgba"])
    return _with_front(rgba, depth, front, seen, sheet.depth)


def _from_workbench(passes: Mapping[str, Array], depth: Array, has_log_alpha: bool) -> ScenePasses:
    meshes = passes.get("sheet rgba", passes["rgba"])
    alpha = np.log2(1 + meshes[..., 3:]) if has_log_alpha else meshes[..., 3:]
    # Its sums are of half floats, which can leave a solid mesh at 0.99.
    seen = np.where(alpha > 0.98, np.float32(0), 1 - alpha)
    front = np.dstack([meshes[..., :3], 1 - seen])
    return _with_front(passes["rgba"], depth, front, seen, np.full_like(depth, 1e30))


def _with_front(
    rgba: Array, depth: Array, front: Array, seen: Array, sheet_depth: Array
) -> ScenePasses:
    back = np.where(seen > 0, (rgba - front) / np.maximum(seen, 1e-6), 0).astype(np.float32)
    return ScenePasses(rgba, depth, back, seen.repeat(4, axis=2), sheet_depth)
