"""Covers a gap in a picture of a surface with pieces from elsewhere in it.

As in image quilting (Efros and Freeman 2001), each piece comes from where the surroundings are
most like its own. As in seamless cloning (Pérez et al. 2003), a smooth correction joins it to them.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..core import pool
from ..core.arrays import Array, subsample
from . import fields

FEATHER, RIM = 3, 8  # pixels over which a piece fades, and that are compared round it
_SMALLEST_PIECE = 24  # pixels
_MAX_FLAWS = 0.02  # the share of a piece's source that may be missing or of another material
_MAX_NOVELTY = 0.1  # in display values. Beyond it, a pixel is of another material
_MAX_MISFIT = 0.8  # of a single piece at the rim
_WORTH_A_SEAM = 0.8  # halves take a piece's place if they match with less than this of its cost
_SHADE = 2.5  # pixels of blur that leave a surface's shade and tint, without its pattern
_MATERIAL = [0, 1, 2, 4]  # the channels of a quilt's looks that tell one from another
_CHORDS = 32  # directions in which a shade may cross the gap
_MOTTLING = 0.015  # in display values, by which a shade may differ from all of those


class Piece(NamedTuple):
    share: Array  # (side, side) of each pixel, from 0 to 1
    shift: Array  # (2,) rows and columns from the piece to its source
    correction: Array  # (side, side, 4) to add to its colours and heights


class _Match(NamedTuple):
    cost: float
    shift: Array
    is_sound: bool


class _Chords:
    """The shades that belong in a convex gap: those that run across it from rim to rim.

    A kerb or the edge of the light does that. A shadow that came with a piece does not, and nor
    does the tint that is left when a piece of one colour is bent to meet another.
    """

    def __init__(self, shades: Array, gap: Array) -> None:
        """`shades` is (side, side, channels) with the colours first, and `gap` is a bool mask."""
        wide, places = fields.grown(gap, FEATHER), np.argwhere(gap)[:, None]
        turns = np.exp(1j * np.pi * np.arange(2 * _CHORDS) / _CHORDS)
        steps, lengths = np.column_stack([turns.real, turns.imag]), np.ones((len(places), 1))

        def ends(lengths: Array) -> tuple[Array, Array]:
            at = np.rint(places + lengths[..., None] * steps).astype(int).clip(0, len(gap) - 1)
            return at[..., 0], at[..., 1]

        for stride in 2 ** np.arange(6, -1, -1):
            lengths = lengths + stride * wide[ends(lengths + stride)]
        first, second = np.split(shades.astype(np.float32)[ends(lengths)], 2, axis=1)
        to_first, to_second = np.split(lengths, 2, axis=1)
        along = (to_first / (to_first + to_second)).astype(np.float32)
        self._gap, self._shades = gap, first + along[..., None] * (second - first)
        # A chord whose ends differ tells little of its middle.
        self._doubts = (
            2
            * along
            * (1 - along)
            * (_unlikeness((second - first)[..., :3]) + (second - first)[..., 3] ** 2 / 9)
        )

    def likeliest(self) -> Array:
        """The (n, channels) values of the gap's pixels, from the chords whose ends agree best."""
        weights = (self._doubts + _MOTTLING**2) ** -2
        return np.einsum("nk,nkc->nc", weights / weights.sum(axis=1, keepdims=True), self._shades)

    def corrections(self, piece: Array, shades: Array) -> Array:
        """What to add to the (n, 3) shades of the pixels of a bool mask inside the gap."""
        rows = piece[self._gap]
        steps = self._shades[rows, :, :3] - shades[:, None].astype(np.float32)
        costs = _unlikeness(steps) + self._doubts[rows]
        weights = (costs + _MOTTLING**2) ** -3
        step = np.einsum("nk,nkc->nc", weights / weights.sum(axis=1, keepdims=True), steps)
        size = _unlikeness(step)[:, None]
        return step * size / (size + _MOTTLING**2)


def _unlikeness(differences: Array) -> Array:
    """The squared lengths of (..., 3) differences of colours."""
    red, green, blue = np.moveaxis(differences, -1, 0)
    # A change of tint shows more than one of brightness, so it counts twice.
    return (4 * (red**2 + green**2 + blue**2) - (red + green + blue) ** 2) / 3


class Quilt:
    def __init__(self, picture: Array, sound: Array, gap: Array) -> None:
        """`picture` is (side, side, 5) colours, heights and alpha. The others are bool masks."""
        self._values, self._sound, self._gap = picture[..., :4], sound, gap
        colours = fields.extended(picture[..., :3], sound, 2, reach=5)
        detail = (picture[..., :3] - colours).sum(axis=2, keepdims=True)
        # Detail lines up patterns. Without its strength, a blurred source would match best.
        strength = fields.extended(np.abs(detail), sound, 3.5, reach=8)
        self._looks = np.dstack([picture[..., :3], detail, 6 * strength, picture[..., 4]])

        around = sound & fields.grown(gap, 2 * RIM)
        novelty = _novelty(np.dstack([colours, 2 * strength]), around)
        remoteness = 1 - np.minimum(20 * fields.blurred(gap * 1.0, len(gap) / 8), 1)
        costs, flaws = 60 * (novelty + 0.1 * remoteness) ** 2, ~sound | (novelty > _MAX_NOVELTY)
        self._search = fields.Search(self._looks, costs, flaws)

        self._expected, near = np.zeros_like(self._looks), fields.window_of(gap, 2 * RIM)
        self._expected[near] = fields.extended(self._looks[near], around[near], 6)
        self._expected[..., 3], self._expected[..., 5] = 0, 1
        self._chords = _Chords(fields.extended(self._looks[..., _MATERIAL], sound, _SHADE), gap)
        self._expected[gap.nonzero()[0][:, None], gap.nonzero()[1][:, None], _MATERIAL] = (
            self._chords.likeliest()
        )
        self._known, self._result, self._shown = sound, self._values.copy(), self._looks.copy()

    def pieces(self, whole: bool | None = None) -> Iterator[Piece]:
        """`whole` asks for one piece or for several. Otherwise there is one if it fits the rim."""
        # A kerb or a pattern of tiles is best continued in one piece, from however far away.
        single = self._match(self._gap, caution=0.05)
        if whole is None:
            whole = single.is_sound and self._misfit(single.shift) < _MAX_MISFIT
        if whole:
            yield self._lay(self._gap, single.shift)
            return
        waiting = [self._gap]
        while waiting:
            # From the rim inwards, so that each piece has something to match.
            piece = waiting.pop(int(np.argmax([self._rim(each).sum() for each in waiting])))
            halves = _halves(piece)
            uncut, *parts = pool.run(self._match, [piece, *halves])
            lengths = [self._rim(half).sum() + 1 for half in halves]
            cost = np.average([each.cost for each in parts], weights=lengths) if halves else np.inf
            if halves and (not uncut.is_sound or cost < _WORTH_A_SEAM * uncut.cost):
                waiting += halves
            else:
                yield self._lay(piece, uncut.shift)

    def _rim(self, piece: Array) -> Array:
        return fields.grown(piece, RIM) & self._known

    def _misfit(self, shift: Array) -> float:
        """How much the gap's rim differs from a source's: 0 if not at all, and 1 if unrelated."""
        rim = self._rim(self._gap) & np.roll(self._sound, -shift, (0, 1))
        own, other = self._looks[rim, :4], np.roll(self._looks, -shift, (0, 1))[rim, :4]
        if not rim.any():
            return 1
        return float(np.square(own - other).mean() / (own.var(0) + other.var(0) + 1e-4).mean())

    def _match(self, piece: Array, caution: float = 1) -> _Match:
        """`caution` weighs the source's being near and plain against its continuing the rim."""
        rim, side = self._rim(piece), len(piece)
        weights = rim / max(rim.sum(), 1) + (0.2 + 0.2 * caution) * piece / piece.sum()
        wanted = np.where(rim[..., None], self._shown, self._expected)
        differences, costs, flaws = self._search.compare(
            wanted, weights, fields.grown(piece, FEATHER)
        )
        costs = differences + caution * costs + 0.5 * flaws
        costs[flaws > flaws.min() + 3 * _MAX_FLAWS] = np.inf
        best = np.unravel_index(costs.argmin(), costs.shape)
        shift = (np.array(best) + side // 2) % side - side // 2
        return _Match(costs[best], shift, flaws.min() <= _MAX_FLAWS)

    def _lay(self, piece: Array, shift: Array) -> Piece:
        near = fields.window_of(piece, RIM + FEATHER)
        source = np.ix_(
            *(
                (np.arange(len(piece))[at] + by) % len(piece)
                for at, by in zip(near, shift, strict=True)
            )
        )
        values, inside = self._values[source], piece[near]
        rim = self._rim(piece)[near] & self._sound[source]
        bend = fields.extended(self._result[near] - values, rim, 4)
        known = inside | self._known[near]
        for _ in range(3):  # each round leaves some of what is narrower than the blur
            colours = np.where(inside[..., None], values + bend, self._result[near])[..., :3]
            shades = fields.extended(colours, known, _SHADE, 5)
            errors = np.zeros_like(shades)
            errors[inside] = self._chords.corrections(piece, shades[inside])
            bend[..., :3] += fields.extended(errors, known, _SHADE / 2, 0) * known[..., None]

        self._result[piece], self._shown[piece] = (
            (values + bend)[inside],
            self._looks[source][inside],
        )
        self._shown[piece, :3] = self._result[piece, :3]
        self._known = self._known | piece
        laid = Piece(np.zeros(piece.shape), shift, np.zeros_like(self._values))
        laid.share[near], laid.correction[near] = fields.blurred(inside * 1.0, FEATHER / 2.5), bend
        return laid


def _novelty(materials: Array, around: Array) -> Array:
    """(side, side): how unlike all of a bool mask each pixel is, as a patch of sun would be."""
    flat = materials.reshape(around.size, -1).astype(np.float32)
    palette = subsample(flat[around.ravel()], 192)
    squares = (np.square(palette).sum(axis=1) - 2 * flat @ palette.T).min(axis=1)
    return np.sqrt((squares + np.square(flat).sum(axis=1)).clip(0)).reshape(around.shape)


def _halves(piece: Array) -> list[Array]:
    """A (side, side) bool piece cut across its length, or nothing if it is small already."""
    places = np.argwhere(piece)
    extent = np.ptp(places, axis=0)
    if extent.max() <= _SMALLEST_PIECE:
        return []
    axis = extent.argmax()
    first = np.indices(piece.shape, sparse=True)[axis] < places[:, axis].mean()
    return [piece & first, piece & ~first]
