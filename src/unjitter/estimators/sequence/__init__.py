"""The method for sequences: forecast each row from all the others in five ways, and mix the forecasts.

The weights of the mixture are those under which each reading is best predicted by the rest: stacking of predictive
distributions. The manual's page on sequences describes the forecasters.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from operator import call, or_
from typing import Any, ClassVar

import numpy as np

from unjitter.estimators.mixture import Mixture, MixturePosterior
from unjitter.estimators.posterior import Posterior
from unjitter.estimators.sequence import shapes
from unjitter.estimators.sequence.cycle import find_period, forecast_cycle, learn_cycle
from unjitter.estimators.sequence.filters import learn_filters
from unjitter.estimators.sequence.level import Level
from unjitter.estimators.sequence.misses import learn_misses, masses_around
from unjitter.estimators.sequence.posterior import CYCLE, FILTER, LEVEL, RANKS, UNORDERED, SequencePosterior
from unjitter.estimators.sequence.ranks import Curve, Ranks
from unjitter.estimators.sequence.series import Series, choose_cell, fits_band
from unjitter.estimators.sequence.shares import mixture_shares, normalised
from unjitter.estimators.sequence.unordered import fit_unordered
from unjitter.likelihoods.observations import Observations
from unjitter.numerics.arrays import Bools, Floats, Ints
from unjitter.numerics.errors import InputError
from unjitter.numerics.threads import in_threads

__all__ = ["SequenceMixture", "SequencePosterior"]

_FEWEST_ROWS = 8
_STRETCHES, _STRETCH, _PERIODS_IN_A_STRETCH = 8, 2048, 16
# Where there are too few rows to tell, the level is the best guess.
_PRIOR_COUNTS = np.array([1, 6, 0.5, 0.5, 0.5])
# A forecaster with less weight is not worth its time, but for the unordered one, which catches what the others miss.
_LEAST_WEIGHT = 0.02

# Fields of the model, and for some forecasters the likelihood of each row given the others.
_Learned = tuple[dict[str, Any], dict[int, Floats]]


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
        return _fit(rows)


def _fit(rows: Observations) -> Posterior:
    cell = choose_cell(rows)
    usable = np.flatnonzero(fits_band(rows, cell))
    if len(usable) < _FEWEST_ROWS:
        return Mixture().fit(rows)
    series = Series.of(rows, cell)
    period = find_period(series)
    excerpt, span = _excerpt(len(series), period), _span(series)
    fields, likelihoods = _learn(series.take(excerpt), partial(fit_unordered, rows, usable[excerpt]), span, period)
    unordered: MixturePosterior = fields.pop("unordered")
    weights, gain = _stack(np.array([likelihoods[forecaster] for forecaster in sorted(likelihoods)]))
    # The more rows, the more there is to fit by chance, and the less to lose by doubting a small gain.
    if gain < np.log(len(excerpt) / 50):
        return unordered
    cycle_is_used = weights[:, CYCLE].any() or (weights[1, FILTER] and fields["filters"][:, 0, 0].any())
    return SequencePosterior(
        unordered.distribution,
        unordered.prior,
        unordered.spike_uncertainty,
        unordered.atom_share,
        unordered.draws,
        cell=cell,
        span=span,
        weights=weights,
        period=period if cycle_is_used else 0,
        **fields,
    )


def _span(series: Series) -> float:
    """How far a jump can go. Too short a span would credit jumps with more than all of the probability."""
    return 2 * float(np.ptp(np.quantile(series.middle, [0.002, 0.998], method="nearest")) + shapes.REACH)


def _excerpt(rows: int, period: int) -> Ints:
    """Evenly spaced stretches of a long series. More rows would take longer to learn from and teach little more."""
    length = max(_STRETCH, _PERIODS_IN_A_STRETCH * period)
    stretches = max(_STRETCHES * _STRETCH // length, 1)
    if rows <= stretches * length:
        return np.arange(rows)
    firsts = (2 * np.arange(stretches) + 1) * rows // (2 * stretches) - length // 2
    return np.ravel(firsts[:, None] + np.arange(length))


def _learn(series: Series, fit: Callable[[], MixturePosterior], span: float, period: int) -> _Learned:
    learners = (
        partial(_learn_ranks, series, fit),
        partial(_learn_forecasts, series, span, period),
        partial(_learn_level, series, span),
    )
    fields, likelihoods = zip(*in_threads(call, learners, worthwhile=len(series) > 2000), strict=True)
    return reduce(or_, fields), reduce(or_, likelihoods)


def _learn_ranks(series: Series, fit: Callable[[], MixturePosterior]) -> _Learned:
    unordered = fit()
    ranks = Ranks(series, Curve.of(unordered, series))
    transitions, held_out = ranks.learn()
    likelihoods = {UNORDERED: ranks.unordered_masses().sum(axis=1, dtype=float), RANKS: held_out}
    return {"unordered": unordered, "transitions": transitions}, likelihoods


def _learn_level(series: Series, span: float) -> _Learned:
    level = Level(series, span)
    shares = level.learn()
    return {"level": shares}, {LEVEL: level.masses(shares).sum(axis=1, dtype=float)}


def _learn_forecasts(series: Series, span: float, period: int) -> _Learned:
    """The cycle and the filter. A row that one cannot forecast has likelihood 0."""
    cycle = learn_cycle(series, span, period) if period else np.zeros((2, shapes.SHAPES))
    repeated = forecast_cycle(series, span, period, cycle)
    filters, sharpening, filtered = learn_filters(series, repeated)
    misses, likelihoods = [], {}
    for forecaster, forecast in (CYCLE, repeated), (FILTER, filtered):
        misses.append(learn_misses(series, forecast, span))
        masses = masses_around(series, forecast, span, misses[-1])
        likelihoods[forecaster] = np.where(np.isnan(forecast), 0, masses.sum(axis=1, dtype=float))
    return {
        "cycle": cycle,
        "filters": filters,
        "sharpening": sharpening,
        "forecast_errors": np.array(misses),
    }, likelihoods


def _stack(likelihoods: Floats) -> tuple[Floats, float]:
    """Weights without the filter and with it, and how much they add to the unordered log-likelihood."""
    filtered: Bools = likelihoods[FILTER] > 0
    weights = np.zeros((2, len(likelihoods)))
    weights[0, :FILTER] = mixture_shares(likelihoods[:FILTER], _PRIOR_COUNTS[:FILTER])
    weights[1] = mixture_shares(likelihoods[:, filtered], _PRIOR_COUNTS) if filtered.any() else weights[0]
    weights[:, LEVEL:] *= weights[:, LEVEL:] >= _LEAST_WEIGHT
    weights = normalised(weights)
    mixed = np.einsum("ij,ji->i", weights[filtered.astype(int)], likelihoods)
    # The unordered prior says nothing of a row far from all others, which is no sign that order matters.
    judged = likelihoods[UNORDERED] >= min(1e-10, np.median(likelihoods[UNORDERED]))
    return weights, float(np.log(mixed / likelihoods[UNORDERED])[judged].sum())
