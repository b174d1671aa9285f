"""The likelihood of masses that are spread evenly over cells, for windows that may end anywhere."""

from typing import NamedTuple, Self

import numpy as np

from unjitter.estimators.mixture.binned_likelihood import weighted_pieces
from unjitter.estimators.mixture.bins import Bins
from unjitter.estimators.mixture.standardized import SAME_PLACE, StandardizedWindows
from unjitter.numerics.arrays import HUGE, Floats, Ints, sum_by
from unjitter.solvers.ranges import UNIT_WEIGHTS, Ranges

# An end this close to a knot, in units, differs from it only by rounding.
_ON_KNOT = 2 * SAME_PLACE
# Terms down to this share of the largest keep enough digits in one running sum.
_ONE_SUM = 1e-7


class CellLikelihood(NamedTuple):
    """Each piece of each window covers the cells in `whole`, and `fractions` of the two `end_cells`.

    Pieces ascend. `row` says whose each is, and `factor` is its weight in the likelihood.
    """

    whole: Ranges
    end_cells: Ints
    fractions: Floats
    factor: Floats
    row: Ints
    rows: Bins

    @classmethod
    def of(cls, rows: Bins, knots: Floats, windows: StandardizedWindows) -> Self:
        low, high, factor = (part.ravel() for part in weighted_pieces(rows, windows.likelihood))
        row = np.arange(len(low))
        if len(low) > len(rows.low):
            order = np.argsort(low, kind="stable")
            low, high, factor, row = low[order], high[order], factor[order], order % len(rows.low)
        low, high, knots = (ends.clip(-HUGE, HUGE) for ends in (low, high, knots))
        widths = np.diff(knots)
        first = np.searchsorted(knots[1:-1], low + _ON_KNOT)
        last = np.maximum(np.searchsorted(knots[1:-1], high - _ON_KNOT), first)
        head = ((np.minimum(knots[first + 1], high) - low) / widths[first]).clip(0, 1)
        tail = ((high - knots[last]) / widths[last]).clip(0, 1) * (last > first)
        if windows.likelihood.is_flat:  # only the mass of its cell matters to a row within one, and so to an exact row
            head[first == last] = 1
        start, stop = (first + 1).astype(np.uint32), np.maximum(last, first + 1).astype(np.uint32)
        whole = Ranges(start, stop, UNIT_WEIGHTS, len(widths), len(start))
        return cls(whole, np.array([first, last]), np.array([head, tail]), factor=factor, row=row, rows=rows)

    def probability(self, mass: Floats) -> Floats:
        """Of each row, up to a constant."""
        pieces = self.whole.row_probability(mass) + (self.fractions * mass[self.end_cells]).sum(axis=0)
        return np.maximum(sum_by(self.row, self.factor * pieces), 1 / HUGE)

    def log(self, mass: Floats) -> float:
        return float((self.rows.counts * np.log(self.probability(mass / mass.sum()))).sum())

    def mean_posterior(self, mass: Floats) -> Floats:
        """One EM step: where the true values of the rows that are not exact lie."""
        return mass * self.cover(self.rows.inexact / self.probability(mass))

    def cover(self, values: Floats) -> Floats:
        """For each cell, the sum over the rows of their value times their likelihood there."""
        ratios = self.factor * values[self.row]
        score = sum_by(self.end_cells.ravel(), (self.fractions * ratios).ravel(), self.whole.cells)
        # A running sum would lose ordinary rows beside a very unlikely one, so each range of sizes has its own.
        ratios = ratios * (self.whole.first < self.whole.stop)
        while (largest := ratios.max()) > 0:
            alike = ratios * (ratios >= _ONE_SUM * largest)
            covering = self.whole.cover(alike)
            score += covering * (covering > _ONE_SUM * largest / 2)  # anything less is rounding error
            ratios -= alike
        return score
