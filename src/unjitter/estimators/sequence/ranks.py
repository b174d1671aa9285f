"""The distribution of all values, and a Markov chain on its `BAND` equal parts.

The chain learns which values follow which, whatever the rule. Within a part, values keep the shape of the distribution.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.ndimage import gaussian_filter

from unjitter.estimators.mixture import MixturePosterior
from unjitter.estimators.sequence import kernels
from unjitter.estimators.sequence.chain import Moves, Pass, both_passes
from unjitter.estimators.sequence.kernels import BAND, LEAST, Singles
from unjitter.estimators.sequence.mixture_weights import Learned, normalised, run_em
from unjitter.estimators.sequence.series import FARTHEST_CELL, Series, dot, new_bands
from unjitter.likelihoods.distribution import Distribution
from unjitter.numerics.arrays import Floats

# Enough rounds for EM. The prior count keeps every transition possible, and adds about one row in all.
_ROUNDS, _PRIOR_COUNT = 20, 0.0003
# With few rows, neighbouring parts pool their counts: over this many parts, divided by the rows.
_BLUR = 150
# The halves take turns in this many pieces, so that each sees every stage of a series that changes.
_PIECES = 8
# A piece of the prior with less mass was not seen; and the chance that a cell keeps where the prior has none.
_UNSEEN, _LEAST_CHANCE = 1e-12, 1e-14
# A value on a window's end, as on a bound, is inside it whatever rounding did.
_SLACK = 1e-6


class GridCdf(NamedTuple):
    """A distribution function on a series's grid, as a broken line."""

    knots: Floats
    ranks: Floats

    @classmethod
    def of(cls, unordered: MixturePosterior, series: Series) -> Self:
        """The prior where rows were seen. Its margins are only for new rows."""
        prior, seen = unordered.prior, unordered.distribution
        kept = seen.cdf(prior.high) - seen.cdf(prior.low) > _UNSEEN
        kept |= prior.low == prior.high
        values = Distribution(prior.low[kept], prior.high[kept], prior.mass[kept]) if kept.any() else seen
        knots = (np.column_stack([values.low, values.high]).ravel() - series.origin) / series.cell
        knots = np.clip(knots, -2 * FARTHEST_CELL, 2 * FARTHEST_CELL)
        return cls(np.concatenate([[-3 * FARTHEST_CELL], knots, [np.inf]]), np.repeat(values.cumulative, 2))


@dataclass(frozen=True, eq=False)
class RankChain:
    """The chain on a series. `transitions[i, j]` is the chance that a value in part `i` is followed by one in `j`."""

    series: Series
    cdf: GridCdf

    def unordered_masses(self) -> Singles:
        """The chance of each cell of each row's band together with the row's reading, if order means nothing."""
        masses = np.empty_like(self.series.likelihood)
        np.subtract(self._edges[:, 1:], self._edges[:, :-1], out=masses, casting="same_kind")
        masses *= self.series.cell_weights
        masses += _LEAST_CHANCE * self.series.likelihood
        return masses

    def masses(self, transitions: Floats) -> Singles:
        """The same, given all other rows."""
        forward, backward = self._passes(transitions)
        chances = np.multiply(forward.predicted, backward.predicted, out=forward.predicted)
        masses = forward.filtered
        kernels.gather(chances, self._edges, masses)
        masses *= self.series.cell_weights / np.einsum("ij->i", chances)[:, None]
        return masses

    def learn(self) -> Learned:
        """The transitions, and each row's likelihood under transitions learned from the other half of the rows.

        Thousands of free chances would flatter the rows that they were learned from.
        """
        rows = len(self.series)
        odd = np.arange(rows) * _PIECES // rows % 2 == 1
        halves = [RankChain(self.series.take(half), self.cdf) for half in (odd, ~odd)]
        learned = [run_em(half._expected_counts, np.ones((BAND, BAND)), _ROUNDS) for half in halves]
        held_out = [self.masses(transitions).sum(axis=1, dtype=float) for transitions in learned]
        counts = halves[0]._expected_counts(learned[0]) + halves[1]._expected_counts(learned[1])
        return Learned(normalised(counts), np.where(odd, held_out[1], held_out[0]))

    @cached_property
    def _scratch(self) -> Singles:
        return np.empty((4, len(self.series), BAND), np.float32)

    @cached_property
    def _edges(self) -> Floats:
        """The rank of each edge of the cells in each window."""
        start = self.series.start
        low, high = self.series.ends[0] - _SLACK, self.series.ends[1] + _SLACK
        edges = np.empty((len(start), BAND + 1))
        kernels.rank_edges(*self.cdf, np.searchsorted(self.cdf.knots, start + low) - 1, start, low, high, edges)
        return edges

    @cached_property
    def _likelihood(self) -> Singles:
        overlaps = new_bands(len(self.series))
        kernels.overlaps(BAND * self._edges[:, 0], BAND * self._edges[:, -1], overlaps)
        if not self.series.row_likelihood.is_flat:
            medians = np.interp(np.arange(0.5, BAND) / BAND, self.cdf.ranks, self.cdf.knots)
            overlaps *= self.series.weights_at(medians)
        overlaps += LEAST
        return overlaps

    def _passes(self, transitions: Floats) -> tuple[Pass, Pass]:
        gaps, kind = self.series.gaps
        powers = np.array([np.linalg.matrix_power(transitions, gap) for gap in gaps], np.float32)
        powers = powers.reshape(-1, BAND, BAND)
        forward, backward = (Moves(table.ravel(), kind * BAND**2, BAND) for table in (powers.swapaxes(1, 2), powers))
        return both_passes(self._likelihood, forward, backward, self._scratch)

    def _expected_counts(self, transitions: Floats) -> Floats:
        forward, backward = self._passes(transitions)
        adjacent = np.diff(self.series.times) == 1
        later = backward.filtered[1:]
        sums = np.zeros((BAND, BAND), np.float32)
        later *= (adjacent / dot(forward.predicted[1:], later))[:, None]
        kernels.add_outer_products(forward.filtered[:-1], later, sums)
        return gaussian_filter(transitions * sums, _BLUR / len(self.series)) + _PRIOR_COUNT  # type: ignore[no-any-return]
