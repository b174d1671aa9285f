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
from unjitter.estimators.sequence.chain import Moves, Pass, both_passes, kinds_of_gap
from unjitter.estimators.sequence.kernels import BAND, LEAST, Singles
from unjitter.estimators.sequence.series import Series, dot, new_bands
from unjitter.estimators.sequence.shares import learn_shares, normalised
from unjitter.likelihoods.distribution import Distribution
from unjitter.numerics.arrays import Floats

_ROUNDS = 20
# With few rows, neighbouring parts pool their counts: over this many parts, divided by the rows.
_BLUR = 150
_PIECES = 8
_PRIOR_COUNT = 0.0003
# A value on a window's end, as on a bound, is inside it whatever rounding did.
_SLACK = 1e-6


class Curve(NamedTuple):
    """A distribution function on a series's grid, as a broken line."""

    knots: Floats
    ranks: Floats

    @classmethod
    def of(cls, unordered: MixturePosterior, series: Series) -> Self:
        """The prior where rows were seen. Its margins are only for new rows."""
        prior, seen = unordered.prior, unordered.distribution
        kept = seen.cdf(prior.high) - seen.cdf(prior.low) > 1e-12
        kept |= prior.low == prior.high
        values = Distribution(prior.low[kept], prior.high[kept], prior.mass[kept]) if kept.any() else seen
        knots = np.clip((np.column_stack([values.low, values.high]).ravel() - series.origin) / series.cell, -2e15, 2e15)
        return cls(np.concatenate([[-3e15], knots, [np.inf]]), np.repeat(values.cumulative, 2))


@dataclass(frozen=True, eq=False)
class Ranks:
    """The chain on a series. `transitions[i, j]` is the chance that a value in part `i` is followed by one in `j`."""

    series: Series
    curve: Curve

    def unordered_masses(self) -> Singles:
        """The chance of each cell of each row's band together with the row's reading, if order means nothing."""
        masses = np.empty_like(self.series.likelihood)
        np.subtract(self._edges[:, 1:], self._edges[:, :-1], out=masses, casting="same_kind")
        masses *= self.series.lean
        masses += 1e-14 * self.series.likelihood
        return masses

    def masses(self, transitions: Floats) -> Singles:
        """The same, given all other rows."""
        forward, backward = self._passes(transitions)
        chances, masses = np.multiply(forward.before, backward.before, out=forward.before), forward.after
        kernels.gather(chances, self._edges, masses)
        masses *= self.series.lean / np.einsum("ij->i", chances)[:, None]
        return masses

    def learn(self) -> tuple[Floats, Floats]:
        """The transitions, and each row's likelihood under transitions learned from the other half of the rows.

        Thousands of free chances would flatter the rows that they were learned from.
        """
        rows = len(self.series)
        odd = np.arange(rows) * _PIECES // rows % 2 == 1
        halves = [Ranks(self.series.take(half), self.curve) for half in (odd, ~odd)]
        learned = [learn_shares(half._expected_counts, np.ones((BAND, BAND)), _ROUNDS) for half in halves]
        held_out = [self.masses(transitions).sum(axis=1, dtype=float) for transitions in learned]
        counts = halves[0]._expected_counts(learned[0]) + halves[1]._expected_counts(learned[1])
        return normalised(counts), np.where(odd, held_out[1], held_out[0])

    @cached_property
    def _room(self) -> Singles:
        return np.empty((4, len(self.series), BAND), np.float32)

    @cached_property
    def _edges(self) -> Floats:
        """The rank of each edge of the cells in each window."""
        start, (low, high) = self.series.start, self.series.ends
        low, high = low - _SLACK, high + _SLACK
        edges = np.empty((len(start), BAND + 1))
        kernels.rank_edges(*self.curve, np.searchsorted(self.curve.knots, start + low) - 1, start, low, high, edges)
        return edges

    @cached_property
    def _likelihood(self) -> Singles:
        shares = new_bands(len(self.series))
        kernels.overlaps(BAND * self._edges[:, 0], BAND * self._edges[:, -1], shares)
        if not self.series.row_likelihood.is_flat:
            medians = np.interp(np.arange(0.5, BAND) / BAND, self.curve.ranks, self.curve.knots)
            shares *= self.series.lean_at(medians)
        shares += LEAST
        return shares

    def _passes(self, transitions: Floats) -> tuple[Pass, Pass]:
        gaps, kind = kinds_of_gap(np.diff(self.series.times))
        powers = np.array([np.linalg.matrix_power(transitions, gap) for gap in gaps], np.float32)
        powers = powers.reshape(-1, BAND, BAND)
        forward, backward = (Moves(table.ravel(), kind * BAND**2, BAND) for table in (powers.swapaxes(1, 2), powers))
        return both_passes(self._likelihood, forward, backward, self._room)

    def _expected_counts(self, transitions: Floats) -> Floats:
        forward, backward = self._passes(transitions)
        adjacent = np.diff(self.series.times) == 1
        later, sums = backward.after[1:], np.zeros((BAND, BAND), np.float32)
        later *= (adjacent / dot(forward.before[1:], later))[:, None]
        kernels.tally_pairs(forward.after[:-1], later, sums)
        return gaussian_filter(transitions * sums, _BLUR / len(self.series)) + _PRIOR_COUNT  # type: ignore[no-any-return]
