"""The unordered fit beneath a sequence's."""

from dataclasses import replace

import numpy as np

from unjitter.estimators.mixture import Mixture, MixturePosterior
from unjitter.estimators.posterior import Posterior
from unjitter.likelihoods.distribution import Distribution
from unjitter.likelihoods.observations import Observations
from unjitter.numerics.arrays import Ints

# Past this many occupied widths, the default method takes longer than all the rest.
_MANY_WIDTHS = 1 << 15
# A smaller cut in the variance is not worth that time.
_LEAST_GAIN = 0.03


def fit_unordered(rows: Observations, excerpt: Ints) -> MixturePosterior:
    """The default method, or a flat prior where values are spread so thinly that it gains nothing on an excerpt."""
    low, high = rows.windows.low, rows.windows.high
    width = np.mean(high[excerpt] - low[excerpt])
    if rows.step is not None or not rows.likelihood.is_flat or len(rows) <= 2 * _MANY_WIDTHS or not width:
        return Mixture().fit(rows)
    if np.count_nonzero(np.diff(np.sort(np.floor((low - low[excerpt[0]]) / width)))) < _MANY_WIDTHS:
        return Mixture().fit(rows)
    flat = Posterior(Distribution(low.min(keepdims=True), high.max(keepdims=True), np.ones(1)))
    sample = rows.take(excerpt)
    trial = Mixture().fit(sample)
    if trial.moments(sample)[1].mean() < (1 - _LEAST_GAIN) * flat.moments(sample)[1].mean():
        return Mixture().fit(rows)
    return replace(trial, distribution=Distribution.of_values(flat.estimates(rows)), prior=flat.distribution)
