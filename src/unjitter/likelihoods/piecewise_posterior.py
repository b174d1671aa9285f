"""The posterior of each row under a likelihood of any shape.

A row's support is cut into pieces. The mass in each is taken as two equal points with its mean and variance, which is
exact for a single atom, and right to second order otherwise.
"""

from typing import Protocol, Self

import numpy as np

from unjitter.likelihoods import window_posterior
from unjitter.likelihoods.distribution import Distribution
from unjitter.likelihoods.windows import Windows
from unjitter.numerics.arrays import Floats, Index
from unjitter.numerics.threads import in_threads

_PIECES = 64
_ROWS_AT_ONCE = 1024  # their pieces then fit in the cache
_FARTHEST = 0.9  # of the way from the mean to the nearer end of its piece
_TINY = 1e-300  # guards a division


class Shape(Protocol):
    def take(self, index: Index) -> Self: ...

    def cuts(self, low: Floats, high: Floats, pieces: int) -> Floats: ...

    def log_weights(self, low: Floats, high: Floats, theta: Floats) -> Floats: ...


def describe(shape: Shape, distribution: Distribution, windows: Windows, levels: Floats) -> Floats:
    """Lines of probabilities (up to a constant), means, variances, and quantiles at each level.

    An exact row keeps its value. A row with an open end has no moments, and its quantiles are its ends.
    """
    low, high = windows.low, windows.high
    unknown = np.where(low == high, 0.0, np.nan)
    found = np.array([unknown, low + unknown, unknown, *(low if level < 0.5 else high for level in levels)])
    finite = np.isfinite(distribution.high - distribution.low) & (distribution.mass > 0)
    cells = Distribution(distribution.low[finite], distribution.high[finite], distribution.mass[finite])
    wide = np.flatnonzero((low < high) & np.isfinite(high - low))

    def fill(first: int) -> None:
        rows = wide[first : first + _ROWS_AT_ONCE]
        found[:, rows] = _describe(shape.take(rows), cells, low[rows], high[rows], levels)

    in_threads(fill, range(0, len(wide), _ROWS_AT_ONCE))
    if distribution.step is not None:
        found[2] = window_posterior.among_steps(found[2], distribution.step)
    return found


def _describe(shape: Shape, cells: Distribution, low: Floats, high: Floats, levels: Floats) -> Floats:
    cuts = shape.cuts(low, high, _PIECES)
    start, stop = cuts[:-1], cuts[1:]
    mean, variance = (
        part.reshape(start.shape) for part in window_posterior.moments(cells, Windows(start.ravel(), stop.ravel()))
    )
    upto = cells.mass_upto(cuts) if len(cells.mass) else np.zeros(cuts.shape)
    mass = np.diff(upto, axis=0)
    points, joint = _two_points(shape, low, high, cuts, mean, variance, mass)
    probability = joint.sum(axis=(0, 1))
    if (lone := ~(probability > 0)).any():
        even = _two_points(shape, low, high, cuts, (start + stop) / 2, (stop - start) ** 2 / 12, stop - start)
        points, joint = np.where(lone, even[0], points), np.where(lone, even[1], joint)
    joint /= joint.sum(axis=(0, 1))
    centre = points[0, _PIECES // 2] + (joint * (points - points[0, _PIECES // 2])).sum(axis=(0, 1))
    found, shares = [probability, centre, (joint * (points - centre) ** 2).sum(axis=(0, 1))], joint.sum(axis=0)

    passed, rows = np.cumsum(shares, axis=0), np.arange(len(low))
    for level in levels:
        piece = (passed[:-1] < level).sum(axis=0), rows
        within = (1 - (passed[piece] - level) / np.maximum(shares[piece], _TINY)).clip(0, 1)
        place = start[piece] + within * (stop[piece] - start[piece])
        if len(cells.mass):
            knots = np.column_stack((cells.low, cells.high)).ravel()
            by_mass = np.interp(upto[piece] + within * mass[piece], np.repeat(cells.cumulative, 2)[1:-1], knots)
            place = np.where(lone, place, by_mass.clip(start[piece], stop[piece]))
        found.append(place)
    return np.array(found)


def _two_points(
    shape: Shape, low: Floats, high: Floats, cuts: Floats, mean: Floats, variance: Floats, mass: Floats
) -> tuple[Floats, Floats]:
    """The points of each piece, and their masses times their likelihoods. Both stay well within the piece."""
    reach = np.minimum(np.sqrt(variance), _FARTHEST * np.minimum(mean - cuts[:-1], cuts[1:] - mean))
    points = np.array([mean - reach, mean + reach])
    return points, mass / 2 * np.exp(shape.log_weights(low, high, points))
