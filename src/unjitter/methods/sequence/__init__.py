"""The method for sequences: forecast each row from all the others in five ways, and mix the forecasts.

The weights of the mixture are those under which each reading is best predicted by the rest: the stacking of Yao,
Vehtari, Simpson and Gelman (2018). The manual's page on sequences describes the forecasters.
"""

from typing import Any

import numpy as np

from unjitter.core.arrays import Bools, Floats
from unjitter.core.rows import Rows
from unjitter.core.threads import in_threads
from unjitter.methods.auto import fit_auto
from unjitter.methods.model import Model
from unjitter.methods.sequence import shapes
from unjitter.methods.sequence.cycle import find_period, forecast_cycle, learn_cycle
from unjitter.methods.sequence.filters import learn_filters
from unjitter.methods.sequence.level import Level
from unjitter.methods.sequence.misses import learn_misses, masses_around
from unjitter.methods.sequence.model import FILTER, LEVEL, UNORDERED, SequenceModel
from unjitter.methods.sequence.ranks import Curve, Ranks
from unjitter.methods.sequence.series import Series, choose_cell, fits_band
from unjitter.methods.sequence.shares import mixture_shares, normalised

__all__ = ["SequenceModel", "fit_sequence"]

_FEWEST_ROWS = 8
_STRETCHES, _STRETCH, _PERIODS_IN_A_STRETCH = 8, 2048, 16
# Order must raise the log-likelihood by more than it does by chance.
_LEAST_GAIN = 4.0
# A forecaster with less weight is not worth its time, but for the two that catch what all others miss.
_LEAST_WEIGHT = 0.02
_PRIOR_COUNTS = np.full(5,.1)


def fit_sequence(rows: Rows) -> Model:
    """Learn how each value depends on its neighbours. Where order teaches nothing, return the unordered default.

    Examples
    --------
    >>> from unjitter.core.rows import from_readings
    >>> truth = np.repeat([0.0, 0.6, 0.2, 1.1], 100)
    >>> rows = from_readings(truth + np.random.default_rng(0).random(400), (0.0, 1.0))
    >>> estimates, _ = fit_sequence(rows).moments(rows)
    >>> print(np.median(np.abs(estimates - truth)) < 0.02)
    True
    """
    unordered, cell = fit_auto(rows), choose_cell(rows)
    if not cell or fits_band(rows, cell).sum() < _FEWEST_ROWS:
        return unordered
    series = Series.of(rows, cell)
    span = max(float(np.ptp(np.quantile(series.middle, [0.02, 0.98], method="nearest"))), 2.0 * shapes.REACH)
    period = find_period(series)
    excerpt = _excerpt(series, period)
    ranks = Ranks(excerpt, Curve.of(unordered, series))
    learners = (lambda: _learn_chains(excerpt, span, ranks), lambda: _learn_forecasts(excerpt, span, period))
    (chains, by_chain), (forecasts, by_forecast) = in_threads(lambda learn: learn(), learners, len(excerpt) > 1000)
    likelihoods = np.vstack([by_chain, by_forecast])
    weights, gain = _stack(likelihoods)
    if gain < _LEAST_GAIN:
        return unordered
    return SequenceModel(**vars(unordered), cell=cell, span=span, weights=weights, period=period, **chains, **forecasts)


def _excerpt(series: Series, period: int) -> Series:
    """Evenly spaced stretches of a long series. More rows would take longer to learn from and teach little more."""
    length = max(_STRETCH, _PERIODS_IN_A_STRETCH * period)
    stretches = max(_STRETCHES * _STRETCH // length, 1)
    if len(series) <= stretches * length:
        return series
    firsts = (2 * np.arange(stretches) + 1) * len(series) // (2 * stretches) - length // 2
    return series.take((firsts[:, None] + np.arange(length)).ravel())


def _learn_chains(series: Series, span: float, ranks: Ranks) -> tuple[dict[str, Any], list[Floats]]:
    """Fields of the model, and the likelihood of each row given the others under the first three forecasters."""
    chain = Level(series, span)
    level = chain.learn()
    transitions, held_out = ranks.learn()
    likelihoods = [masses.sum(axis=1, dtype=float) for masses in (ranks.unordered_masses(), chain.masses(level))]
    return {"level": level, "transitions": transitions}, [*likelihoods, held_out]


def _learn_forecasts(series: Series, span: float, period: int) -> tuple[dict[str, Any], list[Floats]]:
    """The same for the cycle and the filter. A row that one cannot forecast has likelihood 0."""
    cycle = learn_cycle(series, span, period) if period else np.zeros((2, shapes.SHAPES))
    repeated = forecast_cycle(series, span, period, cycle)
    filters, sharpening, filtered = learn_filters(series, repeated)
    misses, likelihoods = [], []
    for forecast in repeated, filtered:
        misses.append(learn_misses(series, forecast, span))
        masses = masses_around(series, forecast, span, misses[-1])
        likelihoods.append(np.where(np.isnan(forecast), 0, masses.sum(axis=1, dtype=float)))
    return {"cycle": cycle, "filters": filters, "sharpening": sharpening, "misses": np.array(misses)}, likelihoods


def _stack(likelihoods: Floats) -> tuple[Floats, float]:
    """Weights without the filter and with it, and how much they add to the unordered log-likelihood."""
    filtered: Bools = likelihoods[FILTER] > 0
    weights = np.zeros((2, len(likelihoods)))
    weights[0, :FILTER] = mixture_shares(likelihoods[:FILTER], _PRIOR_COUNTS[:FILTER])
    weights[1] = mixture_shares(likelihoods[:, filtered], _PRIOR_COUNTS) if filtered.any() else weights[0]
    weights[:, LEVEL + 1 :] *= weights[:, LEVEL + 1 :] >= _LEAST_WEIGHT
    weights = normalised(weights)
    mixed = np.einsum("ij,ji->i", weights[filtered.astype(int)], likelihoods)
    return weights, float(np.log(mixed / likelihoods[UNORDERED]).sum())
