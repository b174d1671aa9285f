"""Turnbull's cells for truncated rows, with Frydman's (1994) extra ends: a limit can close or open a cell too."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from unjitter.likelihoods.windows import Windows, tie_slack
from unjitter.numerics.arrays import Bools, Floats, Ints
from unjitter.numerics.sorting import sort_with_order
from unjitter.solvers.ranges import Ranges

# A fit may leave nothing within the limits of this share of the rows, as Kaplan and Meier's often does at its far end.
STRAGGLERS = 0.05


class Maximum(NamedTuple):
    mass: Floats
    log_likelihood: float
    gap: float


@dataclass
class NoMaximumError(Exception):
    """The rows do not weigh the values up to `value` against those above. One side alone may have a maximum."""

    value: float
    exists_above: bool


class TruncatedCells(NamedTuple):
    """Cells from `low` to `high`, and for each row the range of those in its window and of those within its limits."""

    low: Floats
    high: Floats
    rows: Ranges
    limits: Ranges

    @classmethod
    def of(cls, windows: Windows, limits: Windows) -> Self:
        values, places = _places(windows, limits)
        start, end, least, most = places
        start, end = np.maximum(start, least), np.minimum(end, most)
        # Only where a window or the stretch past a limit opens, and the next thing is that one closes, can mass lie.
        size = 2 * len(values) + 1
        opens, closes = np.zeros((2, size + 1), bool)
        opens[start] = opens[most + 1] = closes[end] = closes[least - 1] = True
        marked = np.flatnonzero((opens | closes)[:size])
        opens, closes = opens[marked], closes[marked]
        last = np.flatnonzero(closes & (opens | np.append(False, (opens & ~closes)[:-1])))
        first, last = marked[last - ~opens[last]], marked[last]
        covered = np.cumsum(np.bincount(start, minlength=size + 1) - np.bincount(end + 1, minlength=size + 1))[last] > 0
        first, last = first[covered], last[covered]

        before = np.zeros(size + 1, np.uint32)
        before[last + 1] = 1
        before = np.cumsum(before, dtype=np.uint32)
        order = sort_with_order(start.astype(float))[1]
        weights = np.ones(len(order)) if windows.weights is None else windows.weights[order]
        ranges = (
            Ranges(before[low[order]], before[high[order] + 1], weights, len(last), windows.total)
            for low, high in ((start, end), (least, most))
        )
        ends = np.concatenate(([-np.inf], values, [np.inf]))
        return cls(ends[(first + 1) // 2], ends[last // 2 + 1], *ranges)

    def mirrored(self) -> Self:
        """The same rows, with every value negated."""
        order = sort_with_order(-self.rows.stop.astype(float))[1]
        cells = np.uint32(self.rows.cells)
        ranges = (
            each._replace(first=cells - each.stop[order], stop=cells - each.first[order], weights=each.weights[order])
            for each in (self.rows, self.limits)
        )
        return type(self)(-self.high[::-1], -self.low[::-1], *ranges)

    def from_cell(self, cell: int) -> Self:
        """The rows that lie wholly in this cell and the later ones, given that."""
        return self.only(self.rows.first >= cell, np.arange(self.rows.cells) >= cell) if cell else self

    def only(self, rows: Bools, cells: Bools) -> Self:
        chosen, weights = np.flatnonzero(cells), self.rows.weights[rows]
        ranges = (
            Ranges(each.first[rows], each.stop[rows], weights, each.cells, float(weights.sum())).renumber(chosen)
            for each in (self.rows, self.limits)
        )
        return type(self)(self.low[cells], self.high[cells], *ranges)

    def log_likelihood(self, mass: Floats) -> float:
        chances = self.rows.row_probability(mass) / self.limits.row_probability(mass)
        return float((self.rows.weights * np.log(chances)).sum())


def _places(windows: Windows, limits: Windows) -> tuple[Floats, Ints]:
    """The distinct finite ends; and four lines, of the first and last place in each window and within each limits.

    Place `2k + 1` is the `k`-th of those ends, and the even places are the stretches around them.
    """
    ends = np.concatenate((windows.low, windows.high, limits.low, limits.high))
    finite = np.flatnonzero(np.isfinite(ends))
    values, order = sort_with_order(ends[finite])
    rounding, scale, narrowest = windows.ties
    new = np.diff(values, prepend=-np.inf) > tie_slack(values, scale, narrowest, rounding)
    values = values[new]
    places = np.where(ends > 0, 2 * len(values), 0)
    places[finite[order]] = 2 * np.cumsum(new) - 1
    lines = places.reshape(4, -1)
    for each, (first, last) in ((windows, lines[:2]), (limits, lines[2:])):
        is_open = (first < last) & (each.closed != "both") & (True if each.cut is None else ~each.cut)
        if each.closed == "left":
            last -= is_open & (last % 2 == 1)
        else:
            first += is_open & (first % 2 == 1)
    return values, lines
