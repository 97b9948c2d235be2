"""Filters a shadow map round sixteen receivers, as percentage-closer soft shadows (Fernando 2005).

A receiver is its place in texels, its depth, its normal over its bias, and what a texel's size is
at any depth, as a constant and a factor.
"""

from typing import Any

from ..core import jit
from ..core.arrays import Array
from ..raster import simd
from ..raster.simd import F32x16
from ..raster.vectors import combine
from . import constants, lanes
from .constants import FEW_TAPS, MANY_TAPS, SEARCH_TAPS
from .lanes import Vectors


@jit.inline
def _look(depth: Array, receiver: Any, dx: F32x16, dy: F32x16, limit: F32x16) -> Any:
    """A texel near a receiver: its height over that one's plane, in biases, and its depth.

    The height is 0 unless the depth is under the limit.
    """
    x, y, z, plane, base = receiver
    column, line = simd.floor(x + dx), simd.floor(y + dy)
    height, width = depth.shape
    at = lanes.clamp(line, 0, height - 1) * width + lanes.clamp(column, 0, width - 1)
    found = simd.minimum(simd.gather(depth, at), limit)
    dx, dy = column - x + 0.5, line - y + 0.5
    rise = (plane[0] * dx + plane[1] * dy) * (base[0] + base[1] * found) + plane[2] * (found - z)
    return simd.where(found < limit, rise, 0), found


@jit.inline
def _tap(depth: Array, receiver: Any, dx: F32x16, dy: F32x16) -> tuple[F32x16, F32x16]:
    """How far a texel near a receiver blocks it, from 0 to 1, and the texel's depth.

    What counts is its height over the receiver's plane, so a wide filter needs no more bias.
    """
    rise, found = _look(depth, receiver, dx, dy, receiver[2])
    return lanes.clamp(rise - 1, 0, 1), found


@jit.inline
def _search(depth: Array, receiver: Any, taps: Array, width: F32x16, limit: F32x16) -> Any:
    """The mean of the taps whose depth is under the limit, and their mean depth."""
    count = total = simd.full(0)
    for k in range(len(taps)):
        rise, found = _look(depth, receiver, width * taps[k, 0], width * taps[k, 1], limit)
        share = lanes.clamp(rise - 1, 0, 1)
        count, total = count + share, total + share * found
    return count / len(taps), total / count


@jit.inline
def _over_disc(depth: Array, receiver: Any, taps: Array, width: F32x16) -> F32x16:
    return _search(depth, receiver, taps, width, receiver[2])[0]


@jit.inline
def _spline(place: F32x16, step: int) -> F32x16:
    t = place - simd.floor(place)
    return 0.5 + t * (1 - t) if step == 0 else 0.5 * (t * t if step > 0 else (1 - t) * (1 - t))


@jit.inline
def _over_square(depth: Array, receiver: Any) -> F32x16:
    total = simd.full(0)
    for k in range(9):
        i, j = k % 3 - 1, k // 3 - 1
        share = _tap(depth, receiver, simd.full(i), simd.full(j))[0]
        total += share * _spline(receiver[0], i) * _spline(receiver[1], j)
    return total


@jit.inline
def softened(depth: Array, receiver: Any, is_open: Any, widths: Any, orthographic: bool) -> F32x16:
    """The share of the lamp that is blocked, in the lanes that are open."""
    search, widest, radius, least, most = widths  # in texels: two searches, the lamp and the filter
    result, width, z = simd.full(0), widest, receiver[2]
    settled = lanes.clamp(least, constants.SHARP_RADIUS, constants.FEW_TAPS_RADIUS)
    is_soft = widest > settled
    if simd.movemask(is_open & is_soft):
        search = lanes.clamp(search, simd.maximum(least, constants.FEW_TAPS_RADIUS), widest)
        result, blocker = _search(depth, receiver, SEARCH_TAPS, search, z)
        # What is near the lamp has a wider penumbra. One search so wide would miss thin things.
        goes_on = is_open & is_soft & (result <= 0) & (widest > search)
        if simd.movemask(goes_on):
            limit = z - search / radius if orthographic else z * radius / (radius + search)
            share, nearer = _search(depth, receiver, FEW_TAPS, widest, limit)
            result = simd.where(goes_on, share, result)
            blocker = simd.where(goes_on, nearer, blocker)
        width = radius * (z - blocker) / (simd.full(1) if orthographic else blocker)
        width = simd.where(is_soft, lanes.clamp(width, least, most), widest)
        is_unsure = (result < 0.999) | (width > constants.FEW_TAPS_RADIUS)
        is_open = is_open & ((widest <= settled) | ((result > 0) & is_unsure))
    is_sharp = is_open & (width <= constants.SHARP_RADIUS)
    if simd.movemask(is_sharp):
        result = simd.where(is_sharp, _over_square(depth, receiver), result)
    is_open = is_open & (width > constants.SHARP_RADIUS)
    # A search alone misses the gaps in a chandelier or a bush, which would leave black specks.
    takes_few = is_open & ((width <= constants.FEW_TAPS_RADIUS) | (result >= 0.999))
    if simd.movemask(takes_few):
        result = simd.where(takes_few, _over_disc(depth, receiver, FEW_TAPS, width), result)
    is_wide = is_open & (width > constants.FEW_TAPS_RADIUS) & (result < 0.999)
    if simd.movemask(is_wide):
        result = simd.where(is_wide, _over_disc(depth, receiver, MANY_TAPS, width), result)
    return result


@jit.inline
def raised(p: Vectors, up: Vectors, sizes: Any, lens: Any) -> Any:
    """The point over a receiver that `in_corner` tries, from its place and normal in a map's view.

    Gives its offset and its filter's radius in texels, and the limits that `_low_tap` takes.
    """
    (thickness, bias, texel, least), (focal, orthographic, radius) = sizes, lens
    q = combine(p, 1.0, up, constants.CORNER_BIASES * bias + constants.CORNER_TEXELS * texel)
    after = simd.full(focal) if orthographic else focal / q[2]
    x, y, _ = combine(q, after, p, -1 / texel)
    soft = simd.minimum(radius / (texel * (focal * constants.CORNER_SOFT_RADIUS)), 1)
    behind = soft * constants.CORNER_SOFT_DEPTH + (1 - soft) * constants.CORNER_HARD_DEPTH
    fade = constants.CORNER_FADE * thickness + 1e-20
    top = constants.CORNER_HEIGHT * (1 + (1 + soft) * texel / bias)
    width = simd.maximum(least, constants.SHARP_RADIUS)
    return x, y, width, (q[2] + behind * texel + 0.75 * fade, 1 / fade, 1 / top)


@jit.inline
def _low_tap(depth: Array, receiver: Any, dx: F32x16, dy: F32x16, limits: Any) -> F32x16:
    """As `_tap`, but from half a bias on, and fading out towards a depth and a height."""
    furthest, over_fade, over_top = limits
    rise, found = _look(depth, receiver, dx, dy, furthest)
    share = simd.minimum(2 * rise - 1, 2 - rise * over_top)
    return lanes.clamp(simd.minimum(share, (furthest - found) * over_fade), 0, 1)


@jit.inline
def in_corner(depth: Array, receiver: Any, blocked: F32x16, point: Any) -> F32x16:
    """How far the foot of a wall blocks a receiver, which the bias hides from `_tap`.

    The same wall blocks the `raised` point. `blocked` is what is known so far, which spares most
    receivers the work.
    """
    (dx, dy, width, limits), total = point, simd.full(0)
    is_near = blocked + _low_tap(depth, receiver, dx, dy, limits) > 0
    is_open = is_near & (blocked < 1 - constants.STRAY_SHARE)
    for k in range(len(FEW_TAPS) if simd.movemask(is_open) else 0):
        x, y = dx + width * FEW_TAPS[k, 0], dy + width * FEW_TAPS[k, 1]
        total += _low_tap(depth, receiver, x, y, limits)
    # A wall blocks more than half of the taps, and a stray splat fewer.
    return simd.where(is_open, lanes.smooth(total * (2 / len(FEW_TAPS)) - 1), 0)


@jit.inline
def by_wall(depth: Array, receiver: Any, is_open: Any, air: Any, lens: Any) -> F32x16:
    """How surely something near shades the air in front of a pixel's point.

    `air` has that point in a map's view, the way from there in steps, a step and a texel.
    """
    (p, way, step, texel), (focal, orthographic, radius), zero = air, lens, simd.full(0)
    q = combine(p, 1.0, way, step)
    x, y, _ = combine(q, simd.full(focal) if orthographic else focal / q[2], p, -1 / texel)
    plane = zero, zero, -1 / (constants.AIR_BIAS * step)
    receiver = receiver[0] + x, receiver[1] + y, q[2], plane, receiver[4]
    is_open = is_open & (_tap(depth, receiver, zero, zero)[0] > 0)
    if not simd.movemask(is_open):
        return zero
    # Or sooner, since a penumbra that is wider than a step must keep its light.
    over_reach = simd.maximum(radius / (texel * focal), 1 / constants.AIR_REACH) / step
    width, total, near = simd.maximum(constants.AIR_WIDTH * step / texel, 1), zero, zero
    for k in range(len(FEW_TAPS)):
        share, found = _tap(depth, receiver, width * FEW_TAPS[k, 0], width * FEW_TAPS[k, 1])
        total += share
        near += share * lanes.clamp(2 - (q[2] - found) * over_reach, 0, 1)
    total = (total / len(FEW_TAPS) - constants.AIR_SHADED) / (1 - constants.AIR_SHADED)
    near /= len(FEW_TAPS) * constants.AIR_NEAR
    return simd.where(is_open, lanes.smooth(total) * lanes.smooth(near), 0)
