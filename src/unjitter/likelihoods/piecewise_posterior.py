"""The posterior of each row under a likelihood of any shape.

A row's support is cut into pieces. Each is weighed by the likelihood at the mean of the mass within it, which is
exact for a single atom, and right to first order otherwise.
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
        found[2] = np.maximum(found[2] - distribution.step**2 / 12, 0)
    return found


def _describe(shape: Shape, cells: Distribution, low: Floats, high: Floats, levels: Floats) -> Floats:
    cuts = shape.cuts(low, high, _PIECES)
    start, stop = cuts[:-1], cuts[1:]
    mean, variance = (
        part.reshape(start.shape) for part in window_posterior.moments(cells, Windows(start.ravel(), stop.ravel()))
    )
    upto = cells.mass_upto(cuts) if len(cells.mass) else np.zeros(cuts.shape)
    mass = np.diff(upto, axis=0)
    joint = mass * np.exp(shape.log_weights(low, high, mean))
    probability = joint.sum(axis=0)
    if (lone := ~(probability > 0)).any():
        mean = np.where(lone, (start + stop) / 2, mean)
        variance = np.where(lone, (stop - start) ** 2 / 12, variance)
        joint = np.where(lone, (stop - start) * np.exp(shape.log_weights(low, high, mean)), joint)
    shares = joint / joint.sum(axis=0)
    centre = low + (shares * (mean - low)).sum(axis=0)
    found = [probability, centre, (shares * (variance + (mean - centre) ** 2)).sum(axis=0)]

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
