"""The method for sequences: forecast each row from all the others in five ways, and mix the forecasts.

The weights of the mixture are those under which each reading is best predicted by the rest: stacking of predictive
distributions. The manual's page on sequences describes the forecasters.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from operator import call
from typing import Any, ClassVar

import numpy as np

from unjitter.estimators.mixture import Mixture, MixturePosterior
from unjitter.estimators.posterior import Posterior
from unjitter.estimators.sequence.cycle import find_period, forecast_cycle, learn_cycle
from unjitter.estimators.sequence.filters import Filters, learn_filters
from unjitter.estimators.sequence.forecast_errors import learn_errors
from unjitter.estimators.sequence.level import LevelChain
from unjitter.estimators.sequence.mixture_weights import Learned, mixture_weights, normalised
from unjitter.estimators.sequence.posterior import CYCLE, FILTER, LEVEL, UNORDERED, SequencePosterior
from unjitter.estimators.sequence.ranks import GridCdf, RankChain
from unjitter.estimators.sequence.rounded import RoundedPosterior, fit_rounded
from unjitter.estimators.sequence.series import Series, choose_cell, fits_band
from unjitter.estimators.sequence.unordered import fit_unordered
from unjitter.likelihoods.observations import Observations
from unjitter.numerics.arrays import Floats, Ints
from unjitter.numerics.errors import InputError
from unjitter.numerics.threads import in_threads

__all__ = ["RoundedPosterior", "SequenceMixture", "SequencePosterior"]

# Fewer rows show no order; and below the second number, threads cost more than they save.
_FEWEST_ROWS, _ROWS_FOR_THREADS = 8, 2000
# A long series is learned from evenly spaced stretches. More rows would take longer and teach little more.
_STRETCHES, _STRETCH, _PERIODS_IN_A_STRETCH = 8, 2048, 16
# Where there are too few rows to tell, the level is the best guess.
_PRIOR_COUNTS = np.array([1, 6, 0.5, 0.5, 0.5])
# A forecaster with less weight is not worth its time, but for the unordered one, which catches what the others miss.
_LEAST_WEIGHT = 0.02
# Order must gain the log of the rows over this: more rows offer more to fit by chance, and lose less by caution.
_ROWS_AT_NO_GAIN = 50
# The unordered prior gives less than this to a row far from all others, which is no sign that order matters.
_ISOLATED = 1e-10


@dataclass(frozen=True)
class SequenceMixture:
    """Learn how each value depends on its neighbours. Where order teaches nothing, return the unordered default.

    References
    ----------
    Y. Yao, A. Vehtari, D. Simpson and A. Gelman (2018), Using stacking to average Bayesian predictive distributions.

    Examples
    --------
    >>> from unjitter.likelihoods.observations import from_readings
    >>> truth = np.repeat([0.0, 0.6, 0.2, 1.1], 100)
    >>> rows = from_readings(truth + np.random.default_rng(0).random(400), (0.0, 1.0))
    >>> estimates, _ = SequenceMixture().fit(rows).moments(rows)
    >>> print(np.median(np.abs(estimates - truth)) < 0.02)
    True
    """

    name: ClassVar[str] = "auto"

    def fit(self, rows: Observations) -> Posterior:
        if rows.windows.weights is not None:
            raise InputError("a sequence cannot have weights: each row is one moment in time")
        if rows.likelihood.has_heavy_tails:  # a band that held a whole window would have no cells for its core
            raise InputError("the tails of this noise are too heavy for a sequence: leave out sequence")
        cell = choose_cell(rows)
        usable = np.flatnonzero(fits_band(rows, cell))
        if len(usable) < _FEWEST_ROWS:
            return Mixture().fit(rows)
        if rows.is_rounded:
            return fit_rounded(rows, cell)
        whole = Series.of(rows, cell)
        period, span = find_period(whole), whole.span
        excerpt = _excerpt(len(whole), period)
        series = whole.take(excerpt)
        learners: list[Callable[[], Any]] = [
            partial(_learn_ranks, series, rows, usable[excerpt]),
            partial(_learn_forecasts, series, span, period),
            LevelChain(series, span).learn,
        ]
        learned = in_threads(call, learners, worthwhile=len(series) > _ROWS_FOR_THREADS)
        (unordered, unordered_probability, ranks), (cycle, filters, errors), level = learned
        others = [forecaster.row_probability for forecaster in (level, ranks, *errors)]
        weights, gain = _stack(np.array([unordered_probability, *others]))
        if gain < np.log(len(series) / _ROWS_AT_NO_GAIN):
            return unordered  # type: ignore[no-any-return]
        cycle_is_used = weights[:, CYCLE].any() or (weights[1, FILTER] and filters.taps_and_limits[:, 0, 0].any())
        return SequencePosterior.extending(
            unordered,
            cell=cell,
            span=span,
            weights=weights,
            level=level.parameters,
            transitions=ranks.parameters,
            period=period if cycle_is_used else 0,
            cycle=cycle,
            filters=filters.taps_and_limits,
            sharpening=filters.sharpening,
            forecast_errors=np.array([error.parameters for error in errors]),
        )


def _excerpt(rows: int, period: int) -> Ints:
    length = max(_STRETCH, _PERIODS_IN_A_STRETCH * period)
    stretches = max(_STRETCHES * _STRETCH // length, 1)
    if rows <= stretches * length:
        return np.arange(rows)
    firsts = (2 * np.arange(stretches) + 1) * rows // (2 * stretches) - length // 2
    return np.ravel(firsts[:, None] + np.arange(length))


def _learn_ranks(series: Series, rows: Observations, excerpt: Ints) -> tuple[MixturePosterior, Floats, Learned]:
    """The unordered fit, each row's probability under it, and the chain on its ranks."""
    unordered = fit_unordered(rows, excerpt)
    chain = RankChain(series, GridCdf.of(unordered, series))
    return unordered, chain.unordered_masses().sum(axis=1, dtype=float), chain.learn()


def _learn_forecasts(series: Series, span: float, period: int) -> tuple[Floats, Filters, list[Learned]]:
    """The cycle, the filters, and the errors of the forecasts of each."""
    cycle = learn_cycle(series, span, period)
    cycle_forecast = forecast_cycle(series, span, period, cycle)
    filters = learn_filters(series, cycle_forecast)
    return cycle, filters, [learn_errors(series, forecast, span) for forecast in (cycle_forecast, filters.forecast)]


def _stack(likelihoods: Floats) -> tuple[Floats, float]:
    """Weights without the filter and with it, and how much they add to the unordered log-likelihood."""
    has_filter = likelihoods[FILTER] > 0
    weights = np.zeros((2, len(likelihoods)))
    weights[0, :FILTER] = mixture_weights(likelihoods[:FILTER], _PRIOR_COUNTS[:FILTER])
    weights[1] = mixture_weights(likelihoods[:, has_filter], _PRIOR_COUNTS) if has_filter.any() else weights[0]
    weights[:, LEVEL:] *= weights[:, LEVEL:] >= _LEAST_WEIGHT
    weights = normalised(weights)
    mixed = np.einsum("ij,ji->i", weights[has_filter.astype(int)], likelihoods)
    judged = likelihoods[UNORDERED] >= min(_ISOLATED, np.median(likelihoods[UNORDERED]))
    return weights, float(np.log(mixed / likelihoods[UNORDERED])[judged].sum())
