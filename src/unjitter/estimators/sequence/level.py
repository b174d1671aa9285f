"""A hidden level that moves by steps, from which each true value departs for one row only."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import median_filter

from unjitter.estimators.sequence import kernels, shapes
from unjitter.estimators.sequence.chain import Moves, Pass, both_passes, kinds_of_gap
from unjitter.estimators.sequence.kernels import BAND, Singles
from unjitter.estimators.sequence.series import Series, band_start, dot
from unjitter.estimators.sequence.shares import fading, learn_shares
from unjitter.numerics.arrays import Floats, Ints

_TABLE = len(shapes.DIFFERENCES)
_ROUNDS = 25


@dataclass(frozen=True, eq=False)
class Level:
    """The chain on a series. Its `shares` are two lines of shares of the shapes: for steps, and for departures."""

    series: Series
    span: float

    def learn(self) -> Floats:
        return learn_shares(self._expected_counts, np.array([shapes.START, shapes.START]), _ROUNDS)

    def masses(self, shares: Floats) -> Singles:
        """The chance, given all other rows, of each cell of each row's band together with the row's reading."""
        _, forward, backward = self._passes(shares)
        level = np.multiply(forward.before, backward.before, out=forward.before)
        # Some of the chance lies outside the band. Stepping over the row finds the total.
        total = np.ones(len(level), np.float32)
        gaps, kind = kinds_of_gap(self.series.times[2:] - self.series.times[:-2])
        over = _moves(shapes.summed(shares[0], gaps, self.span), self._start[2:] - self._start[:-2], kind)
        total[1:-1] = dot(over.apply(forward.after[:-2], backward.before[2:]), backward.after[2:])
        level /= np.maximum(total, np.einsum("ij->i", level))[:, None]
        value = _moves(self._departures(shares), self.series.start - self._start).apply(level, forward.after)
        value *= self.series.likelihood
        return value

    def forecast(self, shares: Floats, longest_gap: int) -> Floats:
        """Each row's level, from the rows before and after it. NaN if neither is within the longest gap."""
        _, forward, backward = self._passes(shares)
        weights, sums = np.zeros((2, len(self.series)))
        linked = np.diff(self.series.times) <= longest_gap
        for bands, source, target in (forward.after, np.s_[:-1], np.s_[1:]), (backward.after, np.s_[1:], np.s_[:-1]):
            found = np.empty((3, len(bands)))
            kernels.moments(bands, np.zeros(len(bands)), np.full(len(bands), float(BAND)), found)
            weight = linked / found[2, source]
            weights[target] += weight
            sums[target] += weight * (self._start + found[1])[source]
        return sums / np.where(weights > 0, weights, np.nan)

    @cached_property
    def _start(self) -> Floats:
        """The level's band follows a running median, so that it stays put while a value strays."""
        return band_start(median_filter(self.series.centre, 5, mode="mirror"))

    @cached_property
    def _room(self) -> Singles:
        """Bands that each pass overwrites. Fresh memory would take as long as the arithmetic."""
        return np.empty((5, len(self.series), BAND), np.float32)

    @cached_property
    def _gaps(self) -> tuple[Ints, Ints]:
        return kinds_of_gap(np.diff(self.series.times))

    def _departures(self, shares: Floats) -> Floats:
        return shapes.completed(shares[1] @ shapes.NEAR, self.span)

    def _passes(self, shares: Floats) -> tuple[Singles, Pass, Pass]:
        (gaps, kind), shift = self._gaps, np.diff(self._start)
        steps = shapes.summed(shares[0], gaps, self.span)
        to_level = _moves(self._departures(shares)[::-1], self._start - self.series.start)
        likelihood = to_level.apply(self.series.likelihood, self._room[4])
        forward, backward = _moves(steps, shift, kind), _moves(steps[:, ::-1], -shift, kind)
        return likelihood, *both_passes(likelihood, forward, backward, self._room)

    def _expected_counts(self, shares: Floats) -> Floats:
        """How often each shape was used. A gap of several steps counts once, as the average of its steps."""
        likelihood, forward, backward = self._passes(shares)
        (gaps, kind), total = self._gaps, dot(forward.before[1:], backward.after[1:])
        level = np.multiply(forward.before, backward.before, out=forward.before)
        steps = _gradient(forward.after[:-1], backward.after[1:], total, np.diff(self._start), kind)
        departures = _gradient(level, self.series.likelihood, dot(level, likelihood), self.series.start - self._start)
        by_shape = (
            np.einsum("gsd,gd->s", shapes.summed(shares[0], gaps, self.span, shapes.NEAR), steps),
            shapes.completed(shapes.NEAR, self.span) @ departures[0],
        )
        counts: Floats = shares * np.array(by_shape)
        return counts + shapes.PRIOR_COUNT * fading(len(level))


def _first(shift: Floats) -> Ints:
    return shapes.ZERO - np.clip(shift, -shapes.FARTHEST, shapes.FARTHEST).astype(np.int64)


def _moves(chances: Floats, shift: Floats, kind: Ints | int = 0) -> Moves:
    """Moves to bands that start `shift` cells higher, by differences with the given kind of `chances`."""
    return Moves(chances[..., ::-1].astype(np.float32).ravel(), kind * _TABLE + _first(shift), -1)


def _gradient(old: Singles, new: Singles, total: Singles, shift: Floats, kind: Ints | int = 0) -> Floats:
    """The gradient of the log-likelihood with respect to each kind of chances of such moves."""
    sums = np.zeros((np.max(kind) + 1, _TABLE))
    kernels.tally(old, new, np.reciprocal(total), kind * _TABLE + _first(shift), sums.ravel())
    return sums[:, ::-1]
