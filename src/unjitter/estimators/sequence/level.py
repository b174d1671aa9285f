"""A hidden level that moves by steps, from which each true value departs for one row only."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import median_filter

from unjitter.estimators.sequence import kernels, shapes
from unjitter.estimators.sequence.chain import Moves, Pass, both_passes
from unjitter.estimators.sequence.kernels import BAND, Singles
from unjitter.estimators.sequence.mixture_weights import Learned, prior_strength, run_em
from unjitter.estimators.sequence.series import Series, band_start, dot, kinds_of_gap
from unjitter.numerics.arrays import Floats, Ints

_TABLE = len(shapes.DIFFERENCES)
# Enough for EM with momentum to settle.
_ROUNDS = 25
# The level's band follows a median of this many rows, so that it stays put while a value or two stray.
_MEDIAN_ROWS = 5


@dataclass(frozen=True, eq=False)
class LevelChain:
    """The chain on a series. Its `weights` are two mixtures of the shapes: for steps, and for departures."""

    series: Series
    span: float

    def learn(self) -> Learned:
        weights = self.learn_weights()
        return Learned(weights, self.masses(weights).sum(axis=1, dtype=float))

    def learn_weights(self, rounds: int = _ROUNDS) -> Floats:
        return run_em(self._expected_counts, np.array([shapes.START, shapes.START]), rounds)

    def log_likelihood(self, weights: Floats) -> float:
        """Of all the readings but the first, given that one."""
        likelihood, forward, _ = self._passes(weights)
        return float(np.log(dot(forward.predicted[1:], likelihood[1:])).sum(dtype=float))

    def masses(self, weights: Floats) -> Singles:
        """The chance, given all other rows, of each cell of each row's band together with the row's reading."""
        _, forward, backward = self._passes(weights)
        level = np.multiply(forward.predicted, backward.predicted, out=forward.predicted)
        # Some of the chance lies outside the band. Stepping over the row finds the total.
        total = np.ones(len(level), np.float32)
        gaps, kind = kinds_of_gap(self.series.times[2:] - self.series.times[:-2])
        over = _moves(shapes.summed(weights[0], gaps, self.span), self._start[2:] - self._start[:-2], kind)
        total[1:-1] = dot(over.apply(forward.filtered[:-2], backward.predicted[2:]), backward.filtered[2:])
        level /= np.maximum(total, np.einsum("ij->i", level))[:, None]
        value = _moves(self._departures(weights), self.series.start - self._start).apply(level, forward.filtered)
        value *= self.series.likelihood
        return value

    def forecast(self, weights: Floats, longest_gap: int) -> Floats:
        """Each row's level, from the rows before and after it. NaN if neither is within the longest gap."""
        _, forward, backward = self._passes(weights)
        precisions, sums = np.zeros((2, len(self.series)))
        linked = np.diff(self.series.times) <= longest_gap
        earlier, later = np.s_[:-1], np.s_[1:]
        for bands, source, target in (forward.filtered, earlier, later), (backward.filtered, later, earlier):
            found = np.empty((3, len(bands)))
            kernels.moments(bands, np.zeros(len(bands)), np.full(len(bands), float(BAND)), found)
            precision = linked / found[2, source]
            precisions[target] += precision
            sums[target] += precision * (self._start + found[1])[source]
        return sums / np.where(precisions > 0, precisions, np.nan)

    @cached_property
    def _start(self) -> Floats:
        return band_start(median_filter(self.series.centre, _MEDIAN_ROWS, mode="mirror"))

    @cached_property
    def _scratch(self) -> Singles:
        """Bands that each pass overwrites. Fresh memory would take as long as the arithmetic."""
        return np.empty((5, len(self.series), BAND), np.float32)

    def _departures(self, weights: Floats) -> Floats:
        return shapes.completed(weights[1] @ shapes.NEAR, self.span)

    def _passes(self, weights: Floats) -> tuple[Singles, Pass, Pass]:
        gaps, kind = self.series.gaps
        shift = np.diff(self._start)
        steps = shapes.summed(weights[0], gaps, self.span)
        to_level = _moves(self._departures(weights)[::-1], self._start - self.series.start)
        likelihood = to_level.apply(self.series.likelihood, self._scratch[4])
        forward, backward = _moves(steps, shift, kind), _moves(steps[:, ::-1], -shift, kind)
        return likelihood, *both_passes(likelihood, forward, backward, self._scratch)

    def _expected_counts(self, weights: Floats) -> Floats:
        """How often each shape was used. A gap of several steps counts once, as the average of its steps."""
        likelihood, forward, backward = self._passes(weights)
        gaps, kind = self.series.gaps
        total = dot(forward.predicted[1:], backward.filtered[1:])
        level = np.multiply(forward.predicted, backward.predicted, out=forward.predicted)
        steps = _gradient(forward.filtered[:-1], backward.filtered[1:], total, np.diff(self._start), kind)
        departures = _gradient(level, self.series.likelihood, dot(level, likelihood), self.series.start - self._start)
        by_shape = (
            np.einsum("gsd,gd->s", shapes.summed(weights[0], gaps, self.span, shapes.NEAR), steps),
            shapes.completed(shapes.NEAR, self.span) @ departures[0],
        )
        counts: Floats = weights * np.array(by_shape)
        return counts + shapes.PRIOR_COUNT * prior_strength(len(level))


def _first(shift: Floats) -> Ints:
    return shapes.ZERO - np.clip(shift, -shapes.FARTHEST, shapes.FARTHEST).astype(np.int64)


def _moves(chances: Floats, shift: Floats, kind: Ints | int = 0) -> Moves:
    """Moves to bands that start `shift` cells higher, by differences with the given kind of `chances`."""
    return Moves(chances[..., ::-1].astype(np.float32).ravel(), kind * _TABLE + _first(shift), -1)


def _gradient(old: Singles, new: Singles, total: Singles, shift: Floats, kind: Ints | int = 0) -> Floats:
    """The gradient of the log-likelihood with respect to each kind of chances of such moves."""
    sums = np.zeros((np.max(kind) + 1, _TABLE))
    kernels.add_gradient(old, new, np.reciprocal(total), kind * _TABLE + _first(shift), sums.ravel())
    return sums[:, ::-1]
