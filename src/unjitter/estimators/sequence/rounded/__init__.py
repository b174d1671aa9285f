"""Series that were rounded, and not jittered. What is known lies in the moments at which they cross a window's edge.

Neighbours then err alike, so forecasting each row from the others would only reward "the same again". Two models of
the whole series are fitted by their likelihood instead. The manual's page on sequences describes them.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from operator import call
from typing import Any, ClassVar

import numpy as np
from scipy.special import betaincinv, expit, xlogy

from unjitter.estimators.mixture import Mixture, MixturePosterior
from unjitter.estimators.sequence import kernels
from unjitter.estimators.sequence.level import LevelChain
from unjitter.estimators.sequence.rounded.propagation import Rows
from unjitter.estimators.sequence.rounded.trend import Parameters, Smoother, learn
from unjitter.estimators.sequence.series import CELLS_PER_WINDOW, Series, fits_band
from unjitter.likelihoods.observations import Observations
from unjitter.numerics.arrays import Floats, Ints
from unjitter.numerics.threads import in_threads
from unjitter.numerics.ties import quantized

# A long series is learned from so many stretches of so many rows, and answered in blocks that have these margins.
_STRETCHES, _STRETCH, _BLOCK, _MARGIN = 4, 4096, 32768, 4096
# What each model's free parameters cost in log-likelihood, by Akaike's rule. Most of the chain's weights go unused.
_CHAIN_PRICE, _TREND_PRICE = 10, len(Parameters._fields)
# The chain wins by its jumps, which says little of how values move between crossings. So it gets at most this share.
_MOST_FOR_CHAIN = 0.6
_ROUNDS = 50  # of the chain's EM, which is slow where most rows repeat the last
_LEAST_SHARE = 0.01  # a model with less is not worth its time
# Small variances come out too small by the first factor, as the rows of a run repeat one constraint. Parameters that
# were learned from few crossings add the second, over their number.
_UNDERSTATED, _FEW_CROSSINGS = 1.3, 10
# A shift or a change of units must leave the search the same bits, so windows are placed to so many parts of a cell.
_PARTS = 1024
_INSIDE = 1e-9  # keeps a beta distribution's parameters positive


@dataclass(frozen=True, eq=False, kw_only=True)
class RoundedPosterior(MixturePosterior):
    """A mixture of two models' posteriors for each row.

    Attributes
    ----------
    cell, span, level
        The level chain's, as in `SequencePosterior`.
    trend
        The Gaussian model's `Parameters`.
    level_share
        The weight of the chain.
    inflation
        The factor by which a small variance is raised.
    """

    cell: float
    span: float
    level: Floats
    trend: Floats
    level_share: float
    inflation: float
    trusts_shape: ClassVar[bool] = False

    def moments(self, rows: Observations) -> tuple[Floats, Floats]:
        mean, variance = super().moments(rows)
        if (ordered := fits_band(rows, self.cell)).any():
            low, high = rows.windows.low[ordered], rows.windows.high[ordered]
            share, spread = self._within_windows(rows)
            mean[ordered] = np.minimum(low + share * (high - low), high)
            variance[ordered] = np.maximum(spread * (high - low) ** 2 - (rows.step or 0) ** 2 / 12, 0)
        return mean, variance

    def quantiles(self, rows: Observations, levels: Floats) -> Floats:
        """Those of the beta distribution on the window that has the row's mean and variance."""
        found = super().quantiles(rows, levels)
        if (ordered := fits_band(rows, self.cell)).any():
            low, high = rows.windows.low[ordered], rows.windows.high[ordered]
            share, spread = self._within_windows(rows)
            size = np.maximum(share * (1 - share) / spread - 1, _INSIDE)
            places = in_threads(partial(betaincinv, share * size, (1 - share) * size), levels.tolist())
            # Where little was learned, values may yet heap. As in a bin, a limit then cuts off half as much.
            further = np.outer(np.sign(levels - 0.5) * np.minimum(levels, 1 - levels) / 2, np.minimum(12 * spread, 1))
            found[:, ordered] = np.clip(low + (places + further) * (high - low), low, high)
        return found

    def _within_windows(self, rows: Observations) -> tuple[Floats, Floats]:
        """The mean and the variance of each row that fits a band, with its window as 0 to 1."""
        share, spread = _series(rows, self.cell).in_blocks(lambda block, _: self._mixed(block), _BLOCK, _MARGIN)
        # An even spread has a variance of 1/12, which stays as it is.
        raised = spread * self.inflation / (1 + (self.inflation - 1) * np.minimum(12 * spread, 1))
        return share.clip(_INSIDE, 1 - _INSIDE), raised

    def _mixed(self, series: Series) -> Floats:
        width = np.maximum(series.width, 1)
        mean, variance = Smoother(_in_windows(series)).moments(Parameters(*self.trend))
        mean, variance = 0.5 + mean * CELLS_PER_WINDOW / width, variance * (CELLS_PER_WINDOW / width) ** 2
        if share := self.level_share:
            found = np.empty((3, len(series)))
            kernels.moments(LevelChain(series, self.span).masses(self.level), *series.ends, found)
            apart = found[1] / width - mean
            variance += share * (found[2] / width**2 - variance) + share * (1 - share) * apart**2
            mean += share * apart
        return np.array([mean, variance])


def fit_rounded(rows: Observations, cell: float) -> MixturePosterior:
    """The unordered default, unless a model of the order explains the readings better."""
    unordered, whole = Mixture().fit(rows), _series(rows, cell)
    excerpt = _excerpt(whole)
    series, span = whole.take(excerpt), whole.span
    windows = _in_windows(series)
    windows.steps[1:][np.diff(excerpt) > 1] = 0
    chain = LevelChain(series, span)
    learners: list[Callable[[], Any]] = [partial(learn, windows), partial(chain.learn_weights, _ROUNDS)]
    (trend, trend_score), level = in_threads(call, learners)
    trend_score, level_score = trend_score - _TREND_PRICE, chain.log_likelihood(level) - _CHAIN_PRICE

    counts = np.unique(series.middle, return_counts=True)[1]
    if xlogy(counts, counts / len(series)).sum() - len(counts) > max(trend_score, level_score):
        return unordered
    share = _MOST_FOR_CHAIN * float(expit(level_score - trend_score))
    return RoundedPosterior.extending(
        unordered,
        cell=cell,
        span=span,
        level=level,
        trend=np.array(trend),
        level_share=share * (share >= _LEAST_SHARE),
        inflation=_UNDERSTATED + _FEW_CROSSINGS / max(int(np.count_nonzero(np.diff(series.middle))), 1),
    )


def _series(rows: Observations, cell: float) -> Series:
    series = Series.of(rows, cell)
    return replace(series, middle=quantized(series.middle, _PARTS), width=quantized(series.width, _PARTS))


def _in_windows(series: Series) -> Rows:
    """The first row, like any with a step of 0, starts afresh."""
    steps = np.diff(series.times, prepend=series.times[0])
    return Rows(series.middle / CELLS_PER_WINDOW, np.maximum(series.width, 1) / CELLS_PER_WINDOW / 2, steps)


def _excerpt(series: Series) -> Ints:
    """Stretches around evenly ranked crossings: one with no crossing would teach that nothing moves."""
    if len(series) <= _STRETCHES * _STRETCH:
        return np.arange(len(series))
    crossings = np.append(np.flatnonzero(np.diff(series.middle)), len(series) // 2)
    middles = np.quantile(crossings, (np.arange(_STRETCHES) + 0.5) / _STRETCHES, method="lower")
    firsts = (middles - _STRETCH // 2).clip(0, len(series) - _STRETCH)
    return np.unique(firsts[:, None] + np.arange(_STRETCH))
