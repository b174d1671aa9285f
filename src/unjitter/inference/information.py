"""How much the rows say about the distribution function, when it is averaged over a block of their ends.

Fisher's information about the function's values at some knots is the Laplacian of a graph with an edge for each row.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from unjitter.core.arrays import Floats
from unjitter.core.distribution import Distribution
from unjitter.core.sorting import sort_with_order
from unjitter.core.tally import Tally

FINEST = 128


@dataclass(frozen=True)
class Ends:
    """The rows' finite ends in ascending order, and the weight before each and after the last.

    `links[a, b]` is the weight of the rows from block `a` to block `b`: `FINEST` blocks of about equal weight, between
    one for each infinity. `tops[a]` is the index of the first end past block `a`.
    """

    values: Floats
    before: Floats
    links: Floats
    tops: Floats
    total: float

    @classmethod
    def of(cls, tally: Tally) -> Self:
        # An exact value is a window that opens just below it.
        low = np.where(tally.low == tally.high, np.nextafter(tally.low, -np.inf), tally.low)
        values, order = sort_with_order(np.concatenate((low, tally.high)))
        first, stop = np.searchsorted(values, -np.inf, "right"), np.searchsorted(values, np.inf)
        weights = np.tile(tally.counts, 2)[order[first:stop]]
        values, before = values[first:stop], np.append(0, np.cumsum(weights))
        marks = np.searchsorted(before[1:], before[-1] * (np.arange(1, FINEST) - 1e-3) / FINEST)
        tops = np.searchsorted(values, values[marks], "right") if len(values) else marks
        tops = np.concatenate(([0], tops, [len(values)]))
        block = np.empty(len(order), np.int32)
        block[order] = np.repeat(np.arange(FINEST + 2), np.diff(tops + first, prepend=0, append=len(order)))
        pairs = block[: len(low)] * (FINEST + 2) + block[len(low) :]
        links = np.bincount(pairs, tally.counts, (FINEST + 2) ** 2).reshape(FINEST + 2, -1)
        return cls(values, before, links, tops, float(tally.counts.sum()))


@dataclass(frozen=True)
class Blocks:
    """Blocks of ends: each one's middle by weight, the mean of the function over it, and the means' covariance."""

    middles: Floats
    levels: Floats
    covariance: Floats

    @classmethod
    def of(cls, ends: Ends, heights: Floats, count: int) -> Self:
        """`heights` is the running sum, over the ends, of weight times the distribution function."""
        merged = np.concatenate(([0], np.arange(1, FINEST + 2, FINEST // count)))
        links = np.add.reduceat(np.add.reduceat(ends.links, merged, 0), merged, 1)
        tops = ends.tops[:: FINEST // count]
        weights = np.diff(ends.before[tops])
        used = weights > 0
        levels = np.diff(heights[tops])[used] / weights[used]
        nodes = np.concatenate(([True], used, [True]))
        covariance = np.linalg.inv(_information(links[nodes][:, nodes], levels, ends.total))
        return cls((ends.before[tops[:-1]] + weights / 2)[used], levels, covariance)


def _information(links: Floats, levels: Floats, total: float) -> Floats:
    heights = np.concatenate(([0.0], levels, [1.0]))
    # Rows within one block are exact at this scale: they vouch for the mass on either side of its middle.
    within, sides = np.diagonal(links), np.diff(heights)
    share = within[1:-1] / np.maximum(sides[:-1] + sides[1:], 1e-300)
    along = np.append(share * sides[:-1], 0) + np.append(0, share * sides[1:])
    # One more row's worth, spread as the mass is, ties the graph to the ground.
    links = np.triu(links, 1) + np.diag(along + np.maximum(sides, 0.1 / total), 1)
    conductance = links / np.maximum(heights - heights[:, None], np.maximum(links, 1) / total) ** 2
    conductance += conductance.T
    return (np.diag(conductance.sum(axis=1)) - conductance)[1:-1, 1:-1]  # type: ignore[no-any-return]


def running_heights(ends: Ends, distribution: Distribution) -> Floats:
    return np.append(0, np.cumsum(np.diff(ends.before) * np.nan_to_num(distribution.cdf(ends.values), nan=0.5)))
