"""From a forecast to a distribution: its errors, as a mixture of the shapes."""

import numpy as np

from unjitter.estimators.sequence import kernels, shapes
from unjitter.estimators.sequence.kernels import Singles
from unjitter.estimators.sequence.mixture_weights import Learned, mixture_weights
from unjitter.estimators.sequence.series import Series, dot, new_bands
from unjitter.numerics.arrays import Floats


def learn_errors(series: Series, forecast: Floats, span: float) -> Learned:
    """A row with no forecast has probability 0."""
    known = ~np.isnan(forecast)
    each_shape = shapes.completed(shapes.NEAR, span)
    some, forecasts = series.take(known), forecast[known]
    likelihoods = [dot(_around(some, forecasts, chances), some.likelihood) for chances in each_shape]
    weights = mixture_weights(np.array(likelihoods, float), shapes.PRIOR_COUNT)
    return Learned(weights, known * masses_around(series, forecast, span, weights).sum(axis=1, dtype=float))


def masses_around(series: Series, forecast: Floats, span: float, weights: Floats) -> Singles:
    """The chance of each cell of each row's band together with the row's reading, where it has a forecast."""
    masses = _around(series, forecast, shapes.completed(weights @ shapes.NEAR, span))
    masses *= series.likelihood
    return masses


def _around(series: Series, forecast: Floats, chances: Floats) -> Singles:
    first_error = np.clip(np.nan_to_num(series.start + 0.5 - forecast), -shapes.FARTHEST, shapes.FARTHEST)
    bands = new_bands(len(series))
    kernels.place(chances.astype(np.float32), shapes.ZERO + first_error, bands)
    return bands
