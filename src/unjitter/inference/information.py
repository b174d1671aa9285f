"""How much the rows say about the distribution function, when it is averaged over a block of their ends.

Fisher's information about the function's values at some knots is the Laplacian of a graph with an edge for each row.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from unjitter.likelihoods.distribution import Distribution
from unjitter.likelihoods.observations import Observations
from unjitter.likelihoods.tally import Tally
from unjitter.numerics.arrays import Floats, Ints, sum_by
from unjitter.numerics.sorting import sort_with_order

FINEST = 128  # blocks: a matrix of this size is inverted in about a millisecond
_SHORT_OF = 1e-3  # in blocks: a border lies just short of its round share, which a running count often equals
_WITHIN_BLOCK = 0.01  # over less than this share of a block, differences of running sums would be rounding error
_ROUNDING = 1e-14  # keeps the information invertible where a link has a billion times its neighbour's rows
_LEAST_MASS = 1e-12  # guards a division
# A level near 0 or 1 has little room to err, though no row was seen that would say so. This is the weight of that.
_PRIOR_ROWS = 0.25


class Blocks(NamedTuple):
    """Blocks of ends: the weight before each and after the last, and the covariance of the function's means on them."""

    borders: Floats
    covariance: Floats

    def variance(self, start: Floats, stop: Floats) -> Floats:
        """The variance of the function's mean over the ends between two weights, taking it as level in each block."""
        weights = np.diff(self.borders)
        sums = np.pad((self.covariance * np.outer(weights, weights)).cumsum(axis=0).cumsum(axis=1), (1, 0))
        first, last = (np.interp(at, self.borders, np.arange(len(self.borders))) for at in (start, stop))

        def upto(one: Floats, other: Floats) -> Floats:
            i, j = (np.minimum(at.astype(int), len(weights) - 1) for at in (one, other))
            u, v = one - i, other - j
            below, above = (sums[k, j] + v * (sums[k, j + 1] - sums[k, j]) for k in (i, i + 1))
            return below + u * (above - below)  # type: ignore[no-any-return]

        block = np.minimum((first + last) / 2, len(weights) - 1).astype(int)
        across = (upto(first, first) + upto(last, last) - 2 * upto(first, last)) / (stop - start) ** 2
        return np.where(np.abs(last - first) < _WITHIN_BLOCK, np.diagonal(self.covariance)[block], across)


@dataclass(frozen=True)
class Ends:
    """The rows' finite ends in ascending order, and the weight before each and after the last.

    `links[a, b]` is the weight of the rows from block `a` to block `b`: `FINEST` blocks of about equal weight, between
    one for each infinity. `tops[a]` is the index of the first end past block `a`. `rows` is the rows' total weight.
    """

    values: Floats
    before: Floats
    links: Floats
    tops: Ints
    rows: float

    @classmethod
    def of(cls, tally: Tally) -> Self:
        """The windows must be open at the low end and closed at the high end."""
        values, order = sort_with_order(np.concatenate((tally.low, tally.high)))
        first, stop = np.searchsorted(values, -np.inf, "right"), np.searchsorted(values, np.inf)
        values = values[first:stop]
        before = np.append(0, np.cumsum(np.tile(tally.counts, 2)[order[first:stop]]))
        marks = np.searchsorted(before[1:], before[-1] * (np.arange(1, FINEST) - _SHORT_OF) / FINEST)
        lasts = np.flatnonzero(np.diff(values))
        if len(lasts) < FINEST:  # a table: each of its ends is a block, however few rows are left there
            marks = np.append(lasts, np.full(FINEST - 1 - len(lasts), len(values) - 1))
        tops = np.concatenate(([0], np.searchsorted(values, values[marks], "right"), [len(values)]))
        block = np.empty(len(order), np.int32)
        block[order] = np.repeat(np.arange(FINEST + 2), np.diff(tops + first, prepend=0, append=len(order)))
        low, high = np.split(block, 2)
        links = sum_by(low * (FINEST + 2) + high, tally.counts, (FINEST + 2) ** 2).reshape(FINEST + 2, -1)
        return cls(values, before, links, tops, float(tally.counts.sum()))

    def heights(self, distribution: Distribution) -> Floats:
        """The running sum, over the ends, of weight times the distribution function."""
        levels = distribution.mass_upto(self.values)
        unknown = np.isnan(levels)
        levels[unknown] = distribution.cdf_bounds(self.values[unknown]).low
        return np.append(0, np.cumsum(np.diff(self.before) * levels))

    def place(self, weight: Floats) -> Floats:
        """The value that has so much weight of ends below it."""
        return np.interp(weight, self._middles, self.values)

    def tied(self, weight: Floats) -> Floats:
        """The weight of all the ends that equal the one at so much weight."""
        value = self.values[np.searchsorted(self.before[1:-1], weight)]
        first, stop = np.searchsorted(self.values, value), np.searchsorted(self.values, value, "right")
        return self.before[stop] - self.before[first]

    @cached_property
    def _middles(self) -> Floats:
        return (self.before[1:] + self.before[:-1]) / 2

    def blocks(self, heights: Floats, count: int) -> Blocks:
        merged = np.concatenate(([0], np.arange(1, FINEST + 2, FINEST // count)))
        links = np.add.reduceat(np.add.reduceat(self.links, merged, 0), merged, 1)
        tops = self.tops[:: FINEST // count]
        weights = np.diff(self.before[tops])
        used = weights > 0
        levels = np.diff(heights[tops])[used] / weights[used]
        nodes = np.concatenate(([True], used, [True]))
        covariance = np.linalg.inv(_information(links[nodes][:, nodes], levels, self.rows))
        return Blocks(np.append(self.before[tops[:-1]][used], self.before[-1]), covariance.astype(float))


def right_closed(tally: Tally, rows: Observations) -> Tally:
    """The same sets of values as `(low, high]`: an end of the other kind moves to the double below it."""
    holds_low, holds_high = rows.closed_ends(tally)
    low, high = (
        np.where(moves & np.isfinite(ends), np.nextafter(ends, -np.inf), ends) if moves.any() else ends
        for ends, moves in ((tally.low, holds_low), (tally.high, ~holds_high))
    )
    return tally._replace(low=low, high=high)


def _information(links: Floats, levels: Floats, rows: float) -> Floats:
    heights = np.concatenate(([0.0], levels, [1.0]))
    # Rows within one block are exact at this scale: they vouch for the mass on either side of its middle.
    sides = np.maximum(np.diff(heights), _LEAST_MASS)
    share = np.diagonal(links)[1:-1] / (sides[:-1] + sides[1:])
    links = np.triu(links, 1) + np.diag(np.append(share * sides[:-1], 0) + np.append(0, share * sides[1:]), 1)
    curvature = links / np.maximum(heights - heights[:, None], np.maximum(links, 1) / rows) ** 2
    curvature += curvature.T
    prior = _PRIOR_ROWS / np.maximum(heights * (1 - heights), 0.5 / rows) ** 2
    return (np.diag(curvature.sum(axis=1) * (1 + _ROUNDING) + prior) - curvature)[1:-1, 1:-1]  # type: ignore[no-any-return]
